// Random bytes would never pass a checksum, so this runs an in-process session of a host and
// guests. The input selects which messages of one peer are corrupted, and at which offsets. Other
// inputs are passed to an endpoint as raw bytes, or applied as edits to a desync ticket.

#include <algorithm>
#include <mka/diff/report.hpp>
#include <mka/diff/ticket.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <vector>

#include "fuzz.hpp"
#include "tests/live/session_fixture.hpp"

namespace mka::fuzz {
namespace {

using test::SessionFixture;

struct Edit {
  std::size_t frame = 0;  ///< Index among the frames of the corrupting peer.
  std::size_t action = 0;
  std::size_t position = 0;
  std::byte value = {};
};

std::vector<Edit> read_edits(ByteCursor in) {
  std::vector<Edit> edits;
  while (in.get_remaining_size() >= 5 && edits.size() < 64) {
    const auto read_number = [&](std::size_t width) {
      return static_cast<std::size_t>(in.read_number(width));
    };
    edits.push_back({read_number(1) % 64, read_number(1) % 8, read_number(2),
                     static_cast<std::byte>(read_number(1))});
  }
  return edits;
}

void install_corruption(test::FakePipe& pipe, const std::vector<Edit>& edits) {
  const auto frames = std::make_shared<std::size_t>(0);
  pipe.edit_frame = [=](diff::LiveFrame& frame) {
    ++*frames;
    for (const Edit& edit : edits) {
      if (edit.frame + 1 == *frames) frame.number += static_cast<std::uint64_t>(edit.value);
    }
  };
  pipe.edit_message = [=, earlier = std::vector<Bytes>()](Bytes& message) mutable {
    earlier.push_back(message);
    for (const Edit& edit : edits) {
      if (edit.frame + 1 != *frames || message.empty()) continue;
      if (edit.action == 0) message.resize(edit.position % message.size());
      if (edit.action == 1) message = earlier[edit.position % earlier.size()];
      if (edit.action > 1) message[edit.position % message.size()] = edit.value;
    }
  };
}

const test::GamePtr& get_game() {
  static const test::GamePtr realm = test::define_corpus_game("realm", {{"size", "2"}});
  return realm;
}

void check_report(const LiveDesync& desync) {
  require(!headline(desync.report).empty() && facts(desync.report).size() < 1'000,
          "a report is empty or too long");
}

void run_with_corrupting_peer(std::uint64_t option_bits, const std::vector<Edit>& edits) {
  const auto has_option = [&](int bit) { return (option_bits >> bit & 1) != 0; };
  SessionFixture fixture(
      get_game(), {.live = {.kept_steps = has_option(0) ? 2U : 16U,
                            .max_state_bytes = 1 << 22,
                            .authority = has_option(1) ? Authority::majority : Authority::host},
                   .delay = 1});
  fixture.start_with_guests(1);
  test::TestPeer& guest =
      fixture.add_guest(has_option(2) ? get_game()->create(3, {.threads = 1}) : nullptr);
  install_corruption(has_option(3) ? guest.to_host : guest.from_host, edits);
  const bool does_host_diverge = has_option(4);
  (does_host_diverge ? fixture.get_host() : guest).schedule_pokes({7}, "provinces", "land", 1);
  fixture.run_steps(12);
  fixture.run_until_idle();

  // A single corrupting peer is never a majority.
  require(does_host_diverge || (fixture.is_in_sync(0) && fixture.is_in_sync(1)),
          "corruption affected another peer");
  for (const std::size_t peer_index : {0U, 1U, 2U}) {
    const Simulation& world = *fixture[peer_index].world;
    require(!find_validation_error(world) &&
                compute_digest(world, world.workers()).fingerprint == world.fingerprint(),
            "a world is invalid or has a stale fingerprint");
    for (const LiveEvent& event : fixture[peer_index].events) {
      require(!event.text.empty(), "an event has no text");
      if (!event.desync) continue;
      check_report(*event.desync);
      MemorySink ticket;
      if (peer_index == 2 || event.peer == 2) write_ticket(*event.desync, nullptr, ticket);
    }
  }
}

Bytes make_ticket() {
  SessionFixture fixture(get_game());
  fixture.start_with_guests(1);
  fixture[1].schedule_pokes({2}, "provinces", "land", 1);
  fixture.run_steps(12);
  MemorySink ticket;
  write_ticket(fixture[1].get_first_desync(), nullptr, ticket);
  return ticket.bytes;
}

/// Corrupts a bundle's metadata and repairs its checksum. The embedded saves have their own fuzzer.
void read_corrupted_ticket(const std::vector<Edit>& edits) {
  constexpr std::size_t header_bytes = 12;
  constexpr std::size_t sizes_bytes = 32;
  static const Bytes original = make_ticket();
  Bytes bytes = original;
  const auto sizes = std::span(bytes).last(sizes_bytes + 8).first(sizes_bytes);
  const auto metadata = std::span(bytes).subspan(
      header_bytes, static_cast<std::size_t>(load_little_endian<std::uint64_t>(sizes.data())));
  for (const Edit& edit : edits) {
    const auto target = edit.action == 0 ? sizes : metadata;
    target[edit.position % target.size()] = edit.value;
  }
  store_little_endian(sizes.data() + sizes_bytes, hash_bytes(metadata) + hash_bytes(sizes));
  check_report(read_ticket(memory_source(std::move(bytes))).desync);
}

void receive_raw_input(ByteSpan input, LiveRole role) {
  const auto world = get_game()->create(1, {.threads = 1});
  const std::uint64_t before = world->fingerprint();
  LiveSession session(*world, role);
  session.add_peer(1);
  session.receive(1, diff::Framing().flush_output());
  session.receive(1, input);
  session.outgoing(1);
  require(world->fingerprint() == before, "raw input changed the world");
}

}  // namespace

void test_input(std::span<const std::byte> input) {
  ByteCursor in(input);
  const std::uint64_t option_bits = in.read_number(1);
  if (option_bits >> 5 == 7) return read_corrupted_ticket(read_edits(in));
  if (option_bits >> 5 != 6) return run_with_corrupting_peer(option_bits, read_edits(in));
  receive_raw_input(in.get_remaining_bytes(),
                    option_bits % 2 == 0 ? LiveRole::host : LiveRole::guest);
}

}  // namespace mka::fuzz
