#include <boost/test/unit_test.hpp>
#include <charconv>
#include <cstring>
#include <mka/diff/state_diff.hpp>
#include <mka/replay/player.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/probe.hpp>
#include <random>
#include <unordered_map>

#include "attach/games.hpp"

namespace mka::test::describe_test {
namespace {

struct Unit {
  std::uint8_t side = 0;
  std::int64_t id = 0;
  std::int16_t hp = 0;
  char name[8] = {};
  Unit* target = nullptr;
  std::int32_t kills = 0;
};

struct Army {
  std::vector<Unit> units;
  std::unordered_map<int, int> gold;
};

Describe<Unit> describe_army(Attach<Army>& game) {
  return game.state()
      .value("gold", &Army::gold)
      .table("units", &Army::units, key("id", &Unit::id))
      .field("side", &Unit::side)
      .field("hp", &Unit::hp)
      .text("name", &Unit::name)
      .pointer("target", &Unit::target, "units");
}

void resize_army(Army& army, std::size_t count) {
  army.units.resize(count);
  for (std::size_t row = 0; row < count; ++row)
    army.units[row].id = 10 * static_cast<std::int64_t>(row);
}

/// Returns a game of 1,000 units after `change` has modified them and one step has run.
template <class Change>
std::unique_ptr<Simulation> step_modified_army(const Change& change) {
  auto game = define_attached_game<Army>(describe_army)->create(1, {});
  resize_army(state_of<Army>(*game), 1'000);
  change(state_of<Army>(*game));
  game->step();
  return game;
}

void leave_army_unchanged(Army& /*army*/) {}

/// Defines a game that is not restorable, and has one input of opaque bytes.
void define_driven_game(Attach<Army>& game) {
  describe_army(game);
  game.start([](std::uint64_t seed) {
    Army army;
    resize_army(army, static_cast<std::size_t>(seed));
    return army;
  });
  game.input("heal", [](Army& army, std::span<const std::byte> bytes) {
    for (const std::byte unit : bytes) ++army.units.at(std::to_integer<std::size_t>(unit)).hp;
    return !bytes.empty();
  });
  game.step([](Army& army) { army.gold[0] += army.units[1].hp; });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(describing)

BOOST_AUTO_TEST_CASE(padding_unused_text_and_addresses_do_not_affect_the_fingerprint) {
  const auto step_with_padding = [](int fill_byte) {
    return step_modified_army([fill_byte](Army& army) {
      std::memset(static_cast<void*>(&army.units[3]), fill_byte, sizeof(Unit));
      army.units[3].side = 1;
      army.units[3].id = -1;
      army.units[3].hp = 2;
      std::strcpy(army.units[3].name, "Bo");
      army.units[3].target = &army.units[4];
    });
  };
  const auto a = step_with_padding(0x11);
  BOOST_TEST(a->fingerprint() == step_with_padding(0x77)->fingerprint());
  BOOST_TEST(a->fingerprint() != step_modified_army(leave_army_unchanged)->fingerprint());
  const ColumnRef target = a->schema().column_named("units", "target");
  BOOST_TEST(cell_text(*a, target, read_cell(*a, target, 3)) == "40");
}

BOOST_AUTO_TEST_CASE(one_erased_element_is_one_missing_row) {
  const auto erased =
      step_modified_army([](Army& army) { army.units.erase(army.units.begin() + 4); });
  const StateDiff diff = diff_states(*step_modified_army(leave_army_unchanged), *erased);
  BOOST_TEST_REQUIRE(diff.tables.size() == 1U);
  BOOST_TEST(diff.tables[0].only_in_a == 1U);
  BOOST_TEST(diff.tables[0].columns.empty());
  BOOST_TEST(diff.tables[0].details.at(0).key == "id 40");
}

BOOST_AUTO_TEST_CASE(only_the_order_of_a_sequence_affects_the_fingerprint) {
  BOOST_TEST(step_modified_army([](Army& army) {
               std::swap(army.units[1], army.units[2]);
             })->fingerprint() != step_modified_army(leave_army_unchanged)->fingerprint());
  const auto get_gold_fingerprint = [](int first, int stride, std::size_t buckets) {
    return step_modified_army([=](Army& army) {
             army.gold.rehash(buckets);
             for (int count = 0; count < 50; ++count) army.gold[first + count * stride] = 1;
           })
        ->fingerprint();
  };
  BOOST_TEST(get_gold_fingerprint(0, 1, 7) == get_gold_fingerprint(49, -1, 500));
}

BOOST_AUTO_TEST_CASE(a_duplicate_id_or_dangling_pointer_is_reported_with_its_location) {
  const auto get_error = [](auto change) {
    return catch_error_message(ErrorKind::game, [&] { step_modified_army(change); });
  };
  BOOST_TEST(contains(get_error([](Army& army) { army.units[900].id = 70; }),
                      "in step 1, units has id 70 twice, in rows 7 and 900"));
  static Unit unlisted_unit;
  BOOST_TEST(contains(get_error([](Army& army) { army.units[5].target = &unlisted_unit; }),
                      "units.target of id 50: the pointer refers to no item of table units"));
  BOOST_TEST(
      contains(get_error([](Army& army) { army.units[5].target = army.units.data() + 1'000; }),
               "refers to no item"));
}

BOOST_AUTO_TEST_CASE(an_invalid_description_is_reported_with_its_cause) {
  const auto get_error = [](auto declare) {
    return catch_error_message(ErrorKind::usage, [&] { define_attached_game<Army>(declare); });
  };
  BOOST_TEST(contains(get_error([](Attach<Army>& /*game*/) {}), "is empty"));
  BOOST_TEST(
      contains(get_error([](Attach<Army>& game) { describe_army(game).field("hp", &Unit::kills); }),
               "'units.hp' is declared twice"));
  BOOST_TEST(contains(get_error([](Attach<Army>& game) {
                        describe_army(game).pointer("foe", &Unit::target, "foes");
                      }),
                      "'foes'"));
  BOOST_TEST(contains(
      get_error([](Attach<Army>& game) { describe_army(game).field("foe", &Unit::target); }),
      "'pointer'"));
}

BOOST_AUTO_TEST_CASE(a_description_that_would_omit_state_is_rejected) {
  const auto get_error = [](auto declare) {
    return catch_error_message(ErrorKind::usage, [&] { define_attached_game<Army>(declare); });
  };
  BOOST_TEST(
      contains(get_error([](Attach<Army>& game) { game.state().table("units", &Army::units); }),
               "no field"));
  BOOST_TEST(contains(get_error([](Attach<Army>& game) {
                        game.state().table("units", pool(&Army::units, &Unit::side),
                                           key("id", &Unit::id));
                      }),
                      "already has keys"));
  BOOST_TEST(contains(get_error([](Attach<Army>& game) {
                        game.command<int>("move", [](Army& /*army*/, int /*unit*/) {});
                        game.command<int>("attack", [](Army& /*army*/, int /*unit*/) {});
                      }),
                      "same type as an earlier command"));
}

BOOST_AUTO_TEST_CASE(a_loaded_pool_retains_its_free_slots) {
  const auto definition = define_attached_game<Army>([](Attach<Army>& game) {
    game.state().table("units", pool(&Army::units, &Unit::side)).field("hp", &Unit::hp);
    game.restorable();
  });
  const auto game = definition->create(1, {});
  resize_army(state_of<Army>(*game), 10);
  state_of<Army>(*game).units[4].side = 1;
  game->step();
  BOOST_TEST(
      state_of<Army>(*load_game(*definition, write_memory_save(*game)).simulation).units.size() ==
      10U);
}

BOOST_AUTO_TEST_CASE(a_value_that_cannot_be_written_back_fails_a_load_even_through_a_migration) {
  const auto define_release = [](bool is_later) {
    return define_attached_game<Army>([is_later](Attach<Army>& game) {
      auto units =
          game.state().table("units", &Army::units).field("hp", [](Unit& unit) { return unit.hp; });
      if (is_later) units.field("kills", &Unit::kills);
      units.derived("hp");
      game.restorable();
    });
  };
  const auto game = define_release(false)->create(1, {});
  state_of<Army>(*game).units.push_back({.hp = 5});
  game->step();
  for (const bool is_later : {false, true}) {
    BOOST_TEST(
        contains(catch_error_message(
                     ErrorKind::game,
                     [&] { load_game(*define_release(is_later), write_memory_save(*game)); }),
                 "units.hp"));
  }
}

BOOST_AUTO_TEST_CASE(the_incremental_fingerprint_is_correct_as_tables_grow_and_shrink) {
  const auto game = define_attached_game<Army>(describe_army)->create(1, {});
  Army& army = state_of<Army>(*game);
  std::mt19937 random(1);
  for (const std::size_t rows :
       {0, 1, 1'024, 1'025, 1'023, 17'000, 16'384, 3'000, 3'000, 2'048, 0, 3'000}) {
    resize_army(army, rows);
    for (Unit& unit : army.units) {
      if (random() % 3 == 0) *std::to_chars(unit.name, unit.name + 7, random() % 50'000).ptr = '\0';
    }
    game->step();
    BOOST_TEST(game->fingerprint() == compute_digest(*game, game->workers()).fingerprint);
    BOOST_TEST(!find_validation_error(*game));
  }
}

BOOST_AUTO_TEST_CASE(an_old_save_migrates_after_a_field_is_added) {
  const auto old = step_modified_army([](Army& army) {
    army.units[2].hp = 9;
    army.units[2].target = &army.units[7];
  });
  const auto current_definition = define_attached_game<Army>([](Attach<Army>& game) {
    describe_army(game).field("kills", &Unit::kills);
    game.migration("hit points are doubled", [](Snapshot& state) {
      const ColumnRef hp = state.schema().column_named("units", "hp");
      for (std::size_t row = 0; row < state.rows(hp.table); ++row)
        state.set(hp, row, 2 * state.get(hp, row));
    });
    game.restorable();
  });
  const LoadedGame loaded = load_game(*current_definition, write_memory_save(*old));
  BOOST_TEST(contains(loaded.notes.back(), "added units.kills"));
  const Army& army = state_of<Army>(*loaded.simulation);
  BOOST_TEST(army.units[2].hp == 18);
  BOOST_TEST(army.units[2].target == &army.units[7]);
}

BOOST_AUTO_TEST_CASE(a_driven_game_is_replayed_from_its_start) {
  const Catalog catalog{{{"driven", "", attach(define_driven_game)}}};
  const auto definition = catalog.define("driven");
  const auto game = definition->create(5, {});
  MemorySink sink;
  Recorder recorder(sink, *game, {.keyframe_interval = 4, .new_game = true});
  const std::array bytes{std::byte{1}, std::byte{1}, std::byte{3}};
  for (std::size_t step = 1; step <= 10; ++step) {
    const std::array commands{input_for(*definition, "heal", std::span(bytes).first(step % 4))};
    recorder.begin_step(commands);
    const auto outcomes = game->step(commands);
    if (step == 9) probe_of(*game).poke(game->schema().column_named("units", "hp"), 4, 6);
    recorder.end_step(outcomes);
  }
  recorder.finish();
  const Recording recording(memory_source(sink.bytes));

  Player player(recording, definition, {}, 8);
  BOOST_TEST(player.get_current_step() == 0U);
  BOOST_TEST(!player.seek(8));
  BOOST_TEST(!player.seek(6));
  BOOST_TEST(state_of<Army>(player.world()).units[1].hp == 8);
  BOOST_TEST(player.seek(10).value().step == 9U);
  BOOST_TEST(contains(catch_error_message(ErrorKind::usage,
                                          [&] { load_game(catalog, recording.get_start_state()); }),
                      "restorable"));

  const Command invalid_command = input_for(*definition, "heal", std::array{std::byte{200}});
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::game, [&] { game->step({&invalid_command, 1}); }),
               "command 'heal' failed in step 11"));
  BOOST_TEST(game->is_in_mid_step());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::describe_test
