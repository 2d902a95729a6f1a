#include <atomic>
#include <map>
#include <mka/state/cell_texts.hpp>
#include <mka/state/snapshot.hpp>
#include <set>
#include <thread>

#include "libmka/small_games.hpp"

namespace step_test {

using namespace mka;
using namespace mka::test;

namespace {

struct Town : Table<"towns"> {
  using Gold = Column<Town, "gold", std::uint64_t>;
  using Visits = Column<Town, "visits", std::uint32_t>;
  using Share = Column<Town, "share", double>;
  using Name = Column<Town, "name", Text>;
  using Zoom = Column<Town, "zoom", std::uint8_t, local>;
};
struct Walker : Table<"walkers", dynamic> {
  using At = Column<Walker, "town", Ref<Town>, group_key>;
  using Visits = Column<Walker, "visits", std::uint32_t>;
};

struct Note {
  std::uint32_t number = 0;
  static constexpr auto record = describe("note", "number");
};
struct Memo {
  std::uint32_t number = 0;
  static constexpr auto record = describe("memo", "number");
};
struct Total {
  double sum = 0;
  void merge(const Total& partial) { sum += partial.sum; }
  static constexpr auto record = describe("total", "sum");
};

constexpr std::array step_lengths{StepLength{}, StepLength{StepUnit::day, 3},
                                  StepLength{StepUnit::week}, StepLength{StepUnit::month}};

void declare_towns(Game& game, std::size_t rows) {
  game.table<Town::Gold, Town::Visits, Town::Share, Town::Name, Town::Zoom>({.rows = rows});
}

/// Walkers are created, destroyed and regrouped every day, and their table outgrows its capacity.
void define_walkers(Game& game) {
  declare_towns(game, 100);
  game.table<Walker::At, Walker::Visits>();
  game.system("arrive", Every::day, [](Now now, Random<"arrive"> rng, Create<Walker::At> create) {
    for (std::uint32_t draw = 0; draw < 6U * now.days; ++draw)
      create({static_cast<std::uint32_t>(rng.pick(the_world, 100, draw))});
  });
  game.system("roam", Every::day,
              [](Rows<Walker> walkers, Random<"roam"> rng, WriteSome<Walker::At> at,
                 Destroy<Walker> destroy) {
                for (auto walker : walkers) {
                  if (rng.chance(walker, 1, 10))
                    at[walker] = {static_cast<std::uint32_t>(rng.pick(walker, 100, 1))};
                  if (rng.chance(walker, 1, 200, 2)) destroy(walker);
                }
              });
  game.system("visit", {Every::month, 8}, [](Rows<Walker> walkers, Write<Walker::Visits> visits) {
    for (auto walker : walkers) ++visits[walker];
  });
  game.system("tour", Every::month, [](Rows<Town> towns, Write<Town::Visits> visits) {
    for (auto town : towns) ++visits[town];
  });
}

std::map<std::uint64_t, std::uint64_t> read_visits_by_id(const World& world) {
  std::map<std::uint64_t, std::uint64_t> visits;
  const auto counts = read_column_cells(world, "walkers", "visits");
  std::size_t row = 0;
  for (const std::uint64_t id : read_column_cells(world, "walkers", "id"))
    visits[id] = counts[row++];
  return visits;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(stepping)

BOOST_AUTO_TEST_CASE(runs_its_phases_in_order_and_commands_by_player_then_sequence) {
  std::string log;
  const auto rules = build_rules([&](Game& game) {
    for (const auto& [name, point] : {std::pair{"end", Point::step_end},
                                      {"ran", Point::after_systems},
                                      {"fired", Point::after_timers},
                                      {"ordered", Point::after_commands},
                                      {"start", Point::step_start},
                                      {"load", Point::load}}) {
      game.hook(name, point, [&log, label = name] { log.append(label).append(" "); });
    }
    game.start("arm", [](Now now, Timers<Memo> timers) { timers.set(now.date, {}); });
    game.timer([&](Memo) { log += "timer "; });
    game.system("work", Every::step, [&](Emit<Memo> emit) {
      emit(1U);
      log += "system ";
    });
    game.on("hear", [&](Memo) { log += "event "; });
    game.command([&](Note note, Now now) {
      log += std::to_string(now.player) + ":" + std::to_string(note.number) + " ";
      return note.number != 2;
    });
  });
  World world(rules, 1, {.threads = 1});
  world.step();
  log.clear();
  const auto outcomes = world.step(std::array{make_command(*rules, Note{1}, 7, 0),
                                              make_command(*rules, Note{2}, 3, 5),
                                              make_command(*rules, Note{3}, 3, 4)});
  BOOST_TEST(log == "start 3:3 3:2 7:1 ordered timer fired system event ran end ");
  BOOST_CHECK(std::ranges::equal(
      outcomes, std::array{Outcome::accepted, Outcome::rejected, Outcome::accepted}));
  log.clear();
  const World loaded(rules, world);
  BOOST_TEST(log == "load ");
}

BOOST_AUTO_TEST_CASE(fires_timers_in_order_of_setting_and_never_on_the_same_day) {
  std::string log;
  const auto rules = build_rules([&](Game& game) {
    game.calendar(Date::of(1, 1, 1), {StepUnit::day, 2});
    game.start("arm", [](Now now, Timers<Note> notes, Timers<Memo> memos) {
      memos.set(now.date + 2, {1});
      notes.set(now.date + 2, {2});
      const TimerId cancelled = notes.set(now.date + 2, {3});
      memos.set(now.date + 2, {4});
      notes.set(now.date - 9, {5});
      BOOST_TEST(notes.cancel(cancelled));
      BOOST_TEST(!notes.cancel(cancelled));
      BOOST_TEST(!notes.cancel({}));
    });
    game.timer([&](Memo memo, Now now) {
      log += std::to_string(memo.number) + "@" + std::to_string(now.step) + " ";
    });
    game.timer([&](Note note, Now now, Timers<Memo> memos) {
      log += std::to_string(note.number) + "@" + std::to_string(now.step) + " ";
      if (note.number == 2) memos.set(now.date, {6});
    });
  });
  World world(rules, 1);
  for (int step = 0; step < 9; ++step) {
    world.step();
    world = World(rules, world);
  }
  BOOST_TEST(log == "5@2 1@4 2@4 4@4 6@6 ");
}

BOOST_AUTO_TEST_CASE(runs_each_frequency_as_often_as_the_step_length_allows) {
  using Tally = std::array<std::pair<int, int>, 5>;  // Runs and days, for each frequency.
  const std::array<Tally, 4> expected{{{{{365, 365}, {365, 365}, {53, 371}, {12, 365}, {1, 365}}},
                                       {{{1095, 365}, {365, 365}, {53, 371}, {12, 365}, {1, 365}}},
                                       {{{53, 371}, {53, 371}, {53, 371}, {13, 396}, {2, 730}}},
                                       {{{12, 365}, {12, 365}, {12, 365}, {12, 365}, {1, 365}}}}};
  for (std::size_t length = 0; length < step_lengths.size(); ++length) {
    Tally tally{};
    World world(build_rules([&](Game& game) {
                  game.calendar(Date::of(1, 1, 1), step_lengths[length]);
                  for (std::size_t every = 0; every < tally.size(); ++every) {
                    game.system("s" + std::to_string(every), static_cast<Every>(every),
                                [&tally, every](Now now) {
                                  ++tally[every].first;
                                  tally[every].second += now.days;
                                });
                  }
                }),
                1, {.threads = 1});
    while (world.clock().date().year() == 1) world.step();
    BOOST_CHECK_MESSAGE(tally == expected[length], "step length " << length);
  }
}

BOOST_AUTO_TEST_CASE(handles_each_entity_once_a_month_while_rows_move_and_tables_grow) {
  for (const StepLength length : step_lengths) {
    World world(build_rules([&](Game& game) {
                  // From here, week steps land on the first of a month several times.
                  game.calendar(Date::of(1, 12, 1) - 26 * 7, length);
                  define_walkers(game);
                }),
                3, {.threads = 3});
    std::map<std::uint64_t, std::uint64_t> before;
    int last_month = 0;
    std::size_t compared = 0;
    for (; world.clock().date() <= Date::of(2, 10, 1); world.step()) {
      const Date date = world.clock().date();
      const int month = date.year() * 12 + date.month();
      if (date.day() != 1 || month == last_month) continue;
      const auto after = read_visits_by_id(world);
      for (const auto& [id, visits] : before) {
        if (!after.contains(id)) continue;
        BOOST_TEST_REQUIRE(after.at(id) - visits == static_cast<std::uint64_t>(month - last_month));
        ++compared;
      }
      const auto tours = read_column_cells(world, "towns", "visits");
      if (last_month != 0)
        BOOST_TEST(*std::ranges::max_element(tours) - *std::ranges::min_element(tours) <= 1U);
      before = after;
      last_month = month;
    }
    BOOST_TEST(compared > 100U);
    BOOST_TEST(is_digest_consistent(world));
  }
}

BOOST_AUTO_TEST_CASE(amortizes_monthly_work_evenly) {
  std::atomic<std::size_t> handled = 0;
  World world(build_rules([&](Game& game) {
                declare_towns(game, 1);
                game.table<Walker::At>();
                game.start("fill", [](Create<Walker::At> create) {
                  for (int count = 0; count < 31'000; ++count) create({});
                });
                game.system("count", Every::month,
                            [&](Rows<Walker> walkers) { handled += walkers.size(); });
              }),
              1);
  for (int day = 0; day < 31; ++day) {
    world.step();
    const std::size_t handled_count = handled.exchange(0);
    BOOST_TEST(handled_count > 750U);
    BOOST_TEST(handled_count < 1'250U);
  }
}

BOOST_AUTO_TEST_CASE(delivers_messages_and_reductions_in_one_order_on_any_schedule) {
  std::vector<std::uint32_t> received;
  const auto rules = build_rules([&](Game& game) {
    declare_towns(game, 3'000);
    game.system("send", {Every::day, 7},
                [](Rows<Town> towns, Random<"size"> rng, Send<Note> note, Send<Memo> memo,
                   Reduce<Total> total) {
                  for (auto town : towns) {
                    note(2 * town.ref().row);
                    memo(2 * town.ref().row + 1);
                    total->sum += 1.0 / static_cast<double>(rng.between(town, 1, 1'000'000));
                  }
                });
    game.system("read", Every::day,
                [](Rows<Town> towns, Read<Town::Share> share, Write<Town::Gold> gold) {
                  for (auto town : towns)
                    gold[town] = std::bit_cast<std::uint64_t>(share[Ref<Town>{}]);
                });
    game.message([&](Note note) { received.push_back(note.number); });
    game.message([&](Memo memo) { received.push_back(memo.number); });
    game.message([](Total total, WriteAny<Town::Share> share) { share[Ref<Town>{}] = total.sum; });
  });
  BOOST_TEST(rules->plan.stages.size() == 2U);
  std::set<std::uint64_t> fingerprints;
  for (const unsigned threads : {1, 2, 16}) {
    World world(rules, 1, {.threads = threads, .schedule = threads});
    received.clear();
    world.step();
    BOOST_TEST(received.size() == 6'000U);
    BOOST_TEST(std::ranges::is_sorted(received));
    BOOST_TEST(read_column_cells(world, "towns", "gold").back() != 0U);
    fingerprints.insert(world.fingerprint());
  }
  BOOST_TEST(fingerprints.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_schedule_really_changes_the_order_of_batches) {
  std::vector<std::size_t> order;
  const auto rules = build_rules([&](Game& game) {
    declare_towns(game, 64);
    game.system("note", {Every::day, 1},
                [&](Rows<Town> towns) { order.push_back(towns[0].index()); });
  });
  const auto record_batch_order = [&](std::uint64_t schedule) {
    order.clear();
    World(rules, 1, {.threads = 1, .schedule = schedule}).step();
    return order;
  };
  BOOST_CHECK(record_batch_order(1) == record_batch_order(1));
  BOOST_CHECK(record_batch_order(1) != record_batch_order(2));
}

BOOST_AUTO_TEST_CASE(rethrows_the_first_exception_with_its_system_and_step) {
  const auto rules = build_rules([&](Game& game) {
    declare_towns(game, 5'000);
    game.system("audit", {Every::day, 16}, [](Rows<Town> towns, Now now) {
      for (auto town : towns) {
        if (now.step == 2 && town.index() % 100 == 77)
          throw std::runtime_error("town " + std::to_string(town.index()));
      }
    });
  });
  for (const unsigned threads : {1, 4}) {
    World world(rules, 1, {.threads = threads, .schedule = 9});
    world.step();
    world.step();
    BOOST_TEST(catch_error_message(ErrorKind::game, [&] { world.step(); }) ==
               "system 'audit' failed in step 3: town 77.");
    BOOST_TEST(contains(catch_error_message(ErrorKind::usage, [&] { world.step(); }),
                        "failed in an earlier step"));
  }
}

BOOST_AUTO_TEST_CASE(stops_at_a_reference_out_of_range_and_at_endless_events) {
  const auto catch_step_error = [](const auto& add) {
    World world(build_rules([&](Game& game) {
                  declare_towns(game, 5);
                  game.table<Walker::At>();
                  add(game);
                }),
                1);
    return catch_error_message(ErrorKind::game, [&] { world.step(); });
  };
  BOOST_TEST(contains(catch_step_error([](Game& game) {
                        game.system("s", Every::day,
                                    [](Create<Walker::At> create) { create({5}); });
                      }),
                      "in step 1, walkers.town at row 0 was set to row 5"));
  BOOST_TEST(contains(catch_step_error([](Game& game) {
                        game.system("s", Every::day, [](Emit<Note> emit) { emit(); });
                        game.on("echo", [](Note, Emit<Note> emit) { emit(); });
                      }),
                      "event 'note' exceeds 10000 rounds of cascading events"));
}

BOOST_AUTO_TEST_CASE(sets_dirty_bits_and_misses_an_untracked_write) {
  bool writes_untracked = false;
  World world(build_rules([&](Game& game) {
                declare_towns(game, 40'000);
                game.system("mint", Every::day,
                            [&](Rows<Town> towns, Now now, WriteSome<Town::Gold> gold) {
                              for (auto town : towns) {
                                if (town.index() == 20'000 + now.step)
                                  (&++gold[town])[5'000] += writes_untracked ? 1 : 0;
                              }
                            });
              }),
              1, {.threads = 1});
  world.step();
  world.step();
  const ColumnRef gold = world.schema().column_named("towns", "gold");
  BOOST_TEST(probe_of(world).changed(gold, 20'001));
  BOOST_TEST(!probe_of(world).changed(gold, 20'000));
  BOOST_TEST(!probe_of(world).changed({gold.table, 1}, 20'001));
  BOOST_TEST(is_digest_consistent(world));
  writes_untracked = true;
  world.step();
  BOOST_TEST(!is_digest_consistent(world));
}

BOOST_AUTO_TEST_CASE(saves_text_and_local_columns_but_hashes_only_the_text) {
  const auto build_naming_rules = [](const std::string& second) {
    return build_rules([&](Game& game) {
      declare_towns(game, 3);
      game.start("name", [second](Entities<Town> towns, WriteText text, WriteAny<Town::Name> name) {
        name[towns[0]] = text.add("Ösel");
        name[towns[1]] = text.add(second);
        name[towns[2]] = text.add(text[name.get(towns[0])]);
      });
    });
  };
  World world(build_naming_rules("Reval"), 1);
  BOOST_TEST(world.fingerprint() != World(build_naming_rules("Revel"), 1).fingerprint());
  world.local<Town::Zoom>()[1] = 9;
  World loaded(world.rules(), Snapshot(world));
  BOOST_TEST(loaded.fingerprint() == world.fingerprint());
  BOOST_TEST(loaded.local<Town::Zoom>()[1] == 9);
  const auto names = read_column_cells(loaded, "towns", "name");
  BOOST_TEST(read_text(loaded, names[0]) == "Ösel");
  BOOST_TEST(read_text(loaded, names[1]) == "Reval");
  BOOST_TEST(names[2] == names[0]);
}

BOOST_AUTO_TEST_CASE(reports_a_broken_invariant) {
  World world(build_rules([](Game& game) {
                game.invariant("young", [](Now now) {
                  return now.step < 2 ? std::nullopt : std::optional<std::string>("too old");
                });
              }),
              1);
  world.step();
  BOOST_TEST(!world.check_invariants());
  world.step();
  const BrokenInvariant broken = world.check_invariants().value();
  BOOST_TEST(broken.name == "young");
  BOOST_TEST(broken.detail == "too old");
}

BOOST_AUTO_TEST_CASE(draws_the_same_number_for_a_row_and_its_id) {
  std::atomic<int> mismatch_count = 0;
  std::atomic<int> collision_count = 0;
  World world(build_rules([&](Game& game) {
                define_walkers(game);
                game.system(
                    "draw", Every::day, [&](Rows<Walker> walkers, Random<"a"> a, Random<"b"> b) {
                      for (auto walker : walkers) {
                        const auto number = a.between(walker, 0, 1 << 30);
                        mismatch_count += number != a.between(walker.id(), 0, 1 << 30) ? 1 : 0;
                        collision_count += number == b.between(walker, 0, 1 << 30) ||
                                                   number == a.between(walker, 0, 1 << 30, 1)
                                               ? 1
                                               : 0;
                      }
                    });
              }),
              1);
  for (int step = 0; step < 30; ++step) world.step();
  BOOST_TEST(mismatch_count == 0);
  BOOST_TEST(collision_count == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace step_test
