// Measures a desync repair and a late join in a running live session.

#include <algorithm>
#include <mka/diff/live.hpp>
#include <mka/save/save.hpp>
#include <mka/state/probe.hpp>

#include "bench.hpp"
#include "games.hpp"

namespace mka::bench {
namespace {

std::unique_ptr<Simulation> create_scale_simulation(std::uint64_t seed) {
  return Catalog{corpus::list_games()}.define("scale", {})->create(seed, {.threads = 1});
}

Bytes copy_bytes(ByteSpan bytes) { return {bytes.begin(), bytes.end()}; }

bool has_event(LiveSession& session, LiveEvent::Kind kind) {
  bool found = false;
  while (const auto event = session.next_event()) {
    require_true(!event->error, event->text);
    found = found || event->kind == kind;
  }
  return found;
}

/// Delivers all pending bytes from `guest` to `host`, and then from `host` to `guest`.
void run_round_trip(LiveSession& guest, LiveSession& host) {
  host.receive(1, guest.outgoing(0));
  guest.receive(0, host.outgoing(1));
}

void benchmark_repair() {
  const auto host_world = create_scale_simulation(1);
  const auto guest_world = create_scale_simulation(1);
  LiveSession host(*host_world, LiveRole::host);
  LiveSession guest(*guest_world, LiveRole::guest);
  host.add_peer(1);
  guest.add_peer(0);
  const auto run_steps = [&](int steps, bool exchanges_messages) {
    for (int step = 0; step < steps; ++step) {
      host.step();
      guest.step();
      if (exchanges_messages) run_round_trip(guest, host);
    }
  };
  while (!guest.can_step()) run_round_trip(guest, host);
  const std::uint64_t initial_check_bytes = guest.traffic(0).check_bytes;
  run_steps(30, true);
  report_ratio(
      "In sync, a step",
      {"both directions",
       static_cast<double>(guest.traffic(0).check_bytes - initial_check_bytes) / 30, Unit::bytes},
      {"allowed", 16, Unit::bytes}, make_max_ratio(1));

  probe_of(*guest_world).poke(guest_world->schema().column_named("pops", "size"), 1'234'567, 1);
  run_steps(6, false);
  int round_trip_count = 0;
  const double seconds = measure_seconds([&] {
    for (; round_trip_count < 100 && (round_trip_count == 0 || host.is_busy());
         ++round_trip_count) {
      run_round_trip(guest, host);
    }
  });
  require_true(has_event(guest, LiveEvent::Kind::repaired), "the guest is repaired");
  require_true(guest_world->fingerprint() == host_world->fingerprint(), "the peers agree again");

  MemorySink save;
  write_save(*host_world, save, host_world->workers());
  const std::string label = "Repairing one divergent cell of scale, detected 5 steps later";
  report_ratio(
      label, {"both directions", static_cast<double>(guest.traffic(0).repair_bytes), Unit::bytes},
      {"a save", static_cast<double>(save.bytes.size()), Unit::bytes}, make_max_ratio(0.005));
  report_ratio("Its round trips", {"measured", static_cast<double>(round_trip_count), Unit::count},
               {"allowed", 8, Unit::count}, make_max_ratio(1));
  report_measurement("Its time, including resimulated steps", {"both peers", seconds});
}

/// Returns the host's maximum frame time during a join, minus `normal_frame_seconds`. A frame is
/// one step plus the session's work for the guest. Stores the join traffic in `bytes`.
double measure_max_pause(LiveSession& host, const Simulation& world, double normal_frame_seconds,
                         Measurement& bytes) {
  const auto joiner = create_scale_simulation(2);
  LiveSession guest(*joiner, LiveRole::guest);
  guest.add_peer(0);
  double max_seconds = 0;
  for (bool is_first = true; !guest.can_step(); is_first = false) {
    const Bytes received = copy_bytes(guest.outgoing(0));
    ByteSpan sent;
    max_seconds = std::max(max_seconds, measure_seconds([&] {
                             host.step();
                             if (is_first) host.add_peer(1);
                             host.receive(1, received);
                             sent = host.outgoing(1);
                           }));
    guest.receive(0, sent);
    has_event(guest, LiveEvent::Kind::joined);
  }
  require_true(joiner->fingerprint() == world.fingerprint(), "the joiner has the host's state");
  bytes.value = static_cast<double>(guest.traffic(0).join_bytes);
  host.remove_peer(1);
  return max_seconds - normal_frame_seconds;
}

void benchmark_join() {
  const auto world = create_scale_simulation(1);
  const auto baseline = create_scale_simulation(1);
  LiveSession host(*world, LiveRole::host);
  const auto steps = time_workloads(
      {{"a step", [&] { baseline->step(); }}, {"with a session", [&] { host.step(); }}},
      {.round_count = 31, .warm_up_round_count = 3});
  report_ratio("A step of scale, checkpointed and checked", steps[1], steps[0]);

  Measurement bytes{"both directions", 0, Unit::bytes};
  std::vector<double> pauses(3);
  for (double& pause : pauses) pause = measure_max_pause(host, *world, steps[1].value, bytes);
  report_ratio("The host's pause when someone joins scale", {"the longest", compute_median(pauses)},
               steps[0], make_max_ratio(2));
  MemorySink save;
  write_save(*world, save, world->workers());
  report_ratio("Joining scale without shared state", bytes,
               {"a save", static_cast<double>(save.bytes.size()), Unit::bytes});
}

const Benchmark live_repair{"live/repair", "Repairing a desync in a running game",
                            benchmark_repair};
const Benchmark live_join{"live/join", "Joining a running game", benchmark_join};

}  // namespace
}  // namespace mka::bench
