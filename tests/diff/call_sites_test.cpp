// Tests `count_call` and generator marks, from a running game to each kind of report.

#include <boost/test/unit_test.hpp>
#include <mka/attach.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/diff/recording_diff.hpp>
#include <mka/diff/ticket.hpp>
#include <mka/replay/cut.hpp>
#include <mka/replay/flight_recorder.hpp>
#include <mka/replay/join.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/state/kept_state.hpp>
#include <random>
#include <source_location>
#include <thread>

#include "mine_game.hpp"
#include "temporary_directory.hpp"

namespace call_sites_test {
namespace {

using namespace mka;

constexpr std::uint64_t faulty_step = 6;

enum class Fault : std::uint8_t {
  none,
  extra_draw,
  last_draw,
  other_value,
  on_worker,
  between_steps
};

struct Arena {
  std::uint64_t rng = 1;
  std::uint64_t tick = 0;
  std::uint64_t damage = 0;
};

std::uint64_t draw_random(std::uint64_t& rng, std::uint64_t bound,
                          const std::source_location& caller = std::source_location::current()) {
  rng = rng * 48'271 + 1;
  count_call(caller, bound);
  return (rng >> 8) % bound;
}

constexpr std::uint32_t sound_line = std::source_location::current().line() + 2;
void play_sound(Arena& arena, int count) {
  for (int sound = 0; sound < count; ++sound) draw_random(arena.rng, 4);
}
void roll_damage(Arena& arena, std::uint64_t bound) {
  arena.damage += draw_random(arena.rng, bound);
}
void spawn_particle(std::uint64_t& rng) { draw_random(rng, 2); }

void run_arena_step(Arena& arena, Fault planted) {
  const Fault fault = ++arena.tick == faulty_step ? planted : Fault::none;
  play_sound(arena, fault == Fault::extra_draw ? 3 : 2);
  if (fault == Fault::on_worker) std::thread([&] { play_sound(arena, 1); }).join();
  end_part("sound");
  roll_damage(arena, fault == Fault::other_value ? 999 : 1'000);
  end_part("combat");
  if (fault == Fault::last_draw) play_sound(arena, 1);
}

Catalog make_arena_catalog(Fault fault) {
  GameSource source;
  source.define = [fault](const GameRequest& request) {
    Attach<Arena> game(request.name);
    game.state()
        .value("rng", &Arena::rng)
        .generator("rng")
        .value("tick", &Arena::tick)
        .value("damage", &Arena::damage);
    game.start([](std::uint64_t /*seed*/) { return Arena(); });
    game.step([fault](Arena& arena) { run_arena_step(arena, fault); });
    game.restorable();
    return std::move(game).finish();
  };
  return {{{"arena", "", source}}};
}

std::unique_ptr<Simulation> create_arena(Fault fault) {
  return make_arena_catalog(fault).define("arena")->create(1, {.threads = 1});
}

/// A faulty run also draws between all steps, from a generator that is not state, as a bot may.
SourcePtr record_arena(Fault fault, bool rolls_back = false) {
  const auto world = create_arena(fault);
  MemorySink sink;
  Recorder recorder(sink, *world);
  for (std::uint64_t cosmetic_rng = 0; world->clock().step < faulty_step;) {
    if (fault != Fault::none) draw_random(cosmetic_rng, 3);
    if (fault == Fault::between_steps && world->clock().step + 1 == faulty_step)
      spawn_particle(state_of<Arena>(*world).rng);
    if (rolls_back) {
      const auto checkpoint = world->keep();
      recorder.step();
      spawn_particle(state_of<Arena>(*world).rng);
      world->restore(*checkpoint);
    }
    recorder.step();
  }
  recorder.finish();
  return memory_source(std::move(sink.bytes), "arena.mkr");
}

Desync bisect_arena(const SourcePtr& file) {
  return bisect(Recording(file), make_arena_catalog(Fault::none), {.world = {.threads = 1}})
      .value();
}

/// Checks that the first run made one extra call from `play_sound`, and that nothing else differs.
void check_extra_sound(const Desync& desync) {
  BOOST_TEST(desync.step == faulty_step);
  BOOST_REQUIRE_EQUAL(desync.calls.size(), 1U);
  const DifferingCalls expected{
      "call_sites_test.cpp", "play_sound", {{{sound_line}, {sound_line}}}, {3, 2}};
  BOOST_TEST((desync.calls[0] == expected),
             desync.calls[0].function << " made " << desync.calls[0].counts[0]);
}

std::uint32_t count_step_calls(const Simulation& world) {
  std::uint32_t count = 0;
  for (const CallProfile::Entry& entry : world.get_call_counter().get_profile().entries)
    count += entry.in_step.count;
  return count;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(call_sites)

BOOST_AUTO_TEST_CASE(bisect_and_diff_name_the_site_of_an_extra_draw) {
  for (const Fault fault : {Fault::extra_draw, Fault::on_worker}) {
    const SourcePtr file = record_arena(fault);
    check_extra_sound(bisect_arena(file));
    check_extra_sound(
        diff_recordings(std::vector{Recording(file), Recording(record_arena(Fault::none))})
            .desync.value());
  }
}

BOOST_AUTO_TEST_CASE(two_builds_name_the_site_of_an_extra_draw) {
  check_extra_sound(bisect_sides(record_arena(Fault::none),
                                 {test::make_thread_launcher(make_arena_catalog(Fault::extra_draw)),
                                  test::make_thread_launcher(make_arena_catalog(Fault::none))})
                        .desync.value());
}

BOOST_AUTO_TEST_CASE(a_ticket_names_the_site_of_an_extra_draw) {
  const auto host = create_arena(Fault::none);
  const auto guest = create_arena(Fault::extra_draw);
  LiveSession host_session(*host, LiveRole::host);
  LiveSession guest_session(*guest, LiveRole::guest);
  host_session.add_peer(1);
  guest_session.add_peer(0);
  for (std::uint64_t step = 0; step <= faulty_step; ++step) {
    for (int round = 0; round < 10; ++round) {
      host_session.receive(1, guest_session.outgoing(0));
      guest_session.receive(0, host_session.outgoing(1));
    }
    if (step == faulty_step) break;
    host_session.step({});
    guest_session.step({});
  }
  LiveEvent event;
  while (!event.desync) event = guest_session.next_event().value();
  MemorySink ticket;
  write_ticket(*event.desync, nullptr, ticket);
  const Desync desync = read_ticket(memory_source(std::move(ticket.bytes))).desync.report;
  check_extra_sound(desync);
  BOOST_TEST(desync.columns.at(0).get_name() == "world.damage");
}

BOOST_AUTO_TEST_CASE(equal_counts_with_other_values_are_reported) {
  const Desync desync = bisect_arena(record_arena(Fault::other_value));
  BOOST_REQUIRE_EQUAL(desync.calls.size(), 1U);
  BOOST_TEST(desync.calls[0].function == "roll_damage");
  BOOST_TEST(desync.calls[0].counts[0] == desync.calls[0].counts[1]);
}

BOOST_AUTO_TEST_CASE(calls_between_steps_are_reported_with_a_write_between_steps) {
  const Desync desync = bisect_arena(record_arena(Fault::between_steps));
  const auto particle =
      std::ranges::find(desync.calls, "spawn_particle", &DifferingCalls::function);
  BOOST_REQUIRE(particle != desync.calls.end());
  BOOST_TEST(particle->is_before_step);
  BOOST_TEST(particle->counts[0] == 1U);
  BOOST_TEST(desync.has_note(NoteKind::generator_differed_before_step));
}

BOOST_AUTO_TEST_CASE(a_restore_discards_the_calls_before_it) {
  const SourcePtr file = record_arena(Fault::extra_draw, true);
  check_extra_sound(bisect_arena(file));
  RecordedStep step;
  BOOST_REQUIRE(StepReader(Recording(file), faulty_step - 1).read_next(step));
  BOOST_TEST(std::ranges::none_of(step.digest.calls.entries, &StepCalls::Entry::is_before_step));
}

BOOST_AUTO_TEST_CASE(a_flight_report_retains_the_calls) {
  const test::TemporaryDirectory directory;
  const auto world = create_arena(Fault::extra_draw);
  FlightRecorder recorder(*world, {.folder = directory.get_path(""), .steps = 2});
  while (world->clock().step < faulty_step) recorder.step();
  BOOST_TEST(recorder.write(directory.get_path("flight.mkr")).from > 0U);
  check_extra_sound(bisect_arena(real_file_system().open(directory.get_path("flight.mkr"))));
}

BOOST_AUTO_TEST_CASE(a_cut_between_keyframes_and_a_join_retain_the_calls) {
  const test::TemporaryDirectory directory;
  const Recording original(record_arena(Fault::extra_draw));
  const auto cut_range = [&](const std::string& name, StepRange range) {
    write_cut(original, make_arena_catalog(Fault::none), directory.get_path(name),
              {.range = range});
    return real_file_system().open(directory.get_path(name));
  };
  const SourcePtr end = cut_range("end.mkr", {3, faulty_step});
  check_extra_sound(bisect_arena(end));
  const Path joined = directory.get_path("joined.mkr");
  join_recordings(std::vector{Recording(cut_range("start.mkr", {0, 3})), Recording(end)}, joined);
  check_extra_sound(bisect_arena(real_file_system().open(joined)));
}

BOOST_AUTO_TEST_CASE(different_calls_alone_are_no_divergence) {
  const auto world = create_arena(Fault::none);
  MemorySink sink;
  Recorder recorder(sink, *world);
  for (std::uint64_t cosmetic_rng = 0; world->clock().step < faulty_step; recorder.step())
    spawn_particle(cosmetic_rng);
  recorder.finish();
  const std::vector files{Recording(memory_source(sink.bytes)),
                          Recording(record_arena(Fault::none))};
  BOOST_TEST((diff_recordings(files).kind == DifferenceKind::none));
}

BOOST_AUTO_TEST_CASE(a_generator_is_the_headline_only_if_nothing_else_differs) {
  const Desync desync = bisect_arena(record_arena(Fault::extra_draw));
  BOOST_TEST(desync.columns.at(0).get_name() == "world.damage");
  BOOST_TEST(desync.divergence_source.value().routine.value().name == "combat");
  BOOST_TEST(desync.has_note(NoteKind::generator_differed_earlier));
  BOOST_TEST(!desync.has_note(NoteKind::transient_difference));
  BOOST_TEST(bisect_arena(record_arena(Fault::last_draw)).columns.at(0).get_name() == "world.rng");
}

BOOST_AUTO_TEST_CASE(a_standard_engine_is_a_generator_without_a_mark) {
  const layout::Item item = layout::make_item_layout<std::minstd_rand>({});
  BOOST_TEST(item.columns.at(0).is_generator);
}

BOOST_AUTO_TEST_CASE(concurrent_worker_threads_lose_no_call) {
  Attach<Arena> game("arena");
  game.state().value("tick", &Arena::tick);
  game.start([](std::uint64_t /*seed*/) { return Arena(); });
  game.step([](Arena& /*arena*/) {
    std::array<std::thread, 4> workers;
    for (std::thread& worker : workers) {
      worker = std::thread([] {
        Arena own;
        play_sound(own, 500);
      });
    }
    for (std::thread& worker : workers) worker.join();
  });
  const auto world = std::move(game).finish()->create(1, {.threads = 1});
  const auto counting = world->get_call_counter().enable();
  for (int step = 0; step < 3; ++step) {
    world->step();
    BOOST_TEST(count_step_calls(*world) == 2'000U);
    BOOST_TEST(!world->get_call_counter().get_profile().is_partial);
  }
  // The workers may now belong to the game of another thread.
  std::unique_ptr<Simulation> other_game;
  std::thread([&] { other_game = create_arena(Fault::none); }).join();
  world->step();
  BOOST_TEST(count_step_calls(*world) == 0U);
  BOOST_TEST(world->get_call_counter().get_profile().is_partial);
}

BOOST_AUTO_TEST_CASE(games_on_two_threads_count_only_their_own_calls) {
  std::array<int, 2> mismatch_counts = {};
  const auto run_game = [](int* mismatch_count) {
    const auto world = create_arena(Fault::none);
    const auto counting = world->get_call_counter().enable();
    for (int step = 0; step < 300; ++step) {
      world->step();
      if (count_step_calls(*world) != 3) ++*mismatch_count;
    }
  };
  std::thread other(run_game, mismatch_counts.data());
  run_game(&mismatch_counts[1]);
  other.join();
  BOOST_TEST(mismatch_counts[0] + mismatch_counts[1] == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace call_sites_test
