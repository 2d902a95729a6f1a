#include <boost/test/unit_test.hpp>
#include <mka/internal/cell_packer.hpp>
#include <mka/state/snapshot.hpp>

#include "live_games.hpp"
#include "session/transfer.hpp"

namespace mka::test {
namespace {

/// A session whose guest diverged in step 2, before any message reports it. No more steps run, so
/// the guest's state must not change unless the repair completes.
struct BeforeRepair {
  explicit BeforeRepair(unsigned seed = 1, LiveOptions live = {})
      : session(get_game(), {.live = std::move(live), .delay = 3, .seed = seed}) {
    session.start_with_guests(1);
    session[1].schedule_pokes({2}, "pops", "wealth", 3);
    session.run_steps(4);
    divergent_fingerprint = session[1].world->fingerprint();
  }

  static const GamePtr& get_game() {
    static const GamePtr realm = define_small_realm();
    return realm;
  }

  bool is_guest_unchanged() {
    const Simulation& world = *session[1].world;
    return world.fingerprint() == divergent_fingerprint &&
           compute_digest(world, world.workers()).fingerprint == divergent_fingerprint;
  }

  void expect_guest_error(const std::string& cause) {
    session.run_until_idle();
    BOOST_TEST_INFO_SCOPE(session[1].get_error_message());
    BOOST_TEST(session[1].get_error_message().starts_with("the host: " + cause));
    BOOST_TEST(is_guest_unchanged());
    BOOST_TEST(session.get_host().get_error_message().contains(cause));
  }

  SessionFixture session;
  std::uint64_t divergent_fingerprint = 0;
};

/// Returns the number of bytes that the host sends in a complete repair.
std::uint64_t measure_repair_bytes() {
  BeforeRepair fixture;
  const std::uint64_t start = fixture.session[1].from_host.sent_byte_count;
  while (fixture.session[1].count_events(Event::repaired) == 0 &&
         fixture.session.get_tick_count() < 200) {
    fixture.session.tick(false);
  }
  BOOST_TEST_REQUIRE(fixture.session.is_in_sync(1));
  return fixture.session[1].from_host.sent_byte_count - start;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(invalid_peer)

BOOST_AUTO_TEST_CASE(a_truncated_repair_leaves_the_guest_unchanged) {
  const std::uint64_t length = measure_repair_bytes();
  for (std::uint64_t sample = 0; sample <= 12; ++sample) {
    BeforeRepair test;
    const std::uint64_t end =
        test.session[1].from_host.sent_byte_count + (length - 1) * sample / 12;
    test.session[1].from_host.corrupt_bytes = [end](Bytes& bytes, std::uint64_t offset) {
      if (offset + bytes.size() > end)
        bytes.resize(static_cast<std::size_t>(end - std::min(offset, end)));
    };
    test.session.run_until_idle();
    test.session.disconnect(1);
    test.session.tick(false);
    BOOST_TEST(test.is_guest_unchanged());
    BOOST_TEST(test.session.get_host().get_first_desync().report.step == 2U);
    BOOST_TEST(!test.session.get_host().live->is_busy());
    BOOST_TEST(test.session.get_host().live->confirmed_step() == 4U);
  }
}

BOOST_AUTO_TEST_CASE(a_changed_lost_or_extra_byte_closes_the_link_and_leaves_the_guest_unchanged) {
  const std::uint64_t length = measure_repair_bytes();
  for (unsigned seed = 0; seed < 24; ++seed) {
    BeforeRepair test(seed);
    // Well before the end, so that enough follows a lost byte to fill its frame.
    const std::uint64_t corrupt_offset =
        test.session[1].from_host.sent_byte_count + (length - 60) * seed / 24;
    test.session[1].from_host.corrupt_bytes = [=](Bytes& bytes, std::uint64_t offset) {
      if (corrupt_offset < offset || corrupt_offset >= offset + bytes.size()) return;
      const auto iterator = bytes.begin() + static_cast<std::ptrdiff_t>(corrupt_offset - offset);
      if (seed % 3 == 0) *iterator ^= std::byte{0x10};
      if (seed % 3 == 1) bytes.erase(iterator);
      if (seed % 3 == 2) bytes.insert(iterator, ~*iterator);
    };
    test.session.run_until_idle();
    BOOST_TEST_INFO_SCOPE("seed " << seed << ": " << test.session[1].get_error_message());
    BOOST_TEST(test.is_guest_unchanged());
    // A lost byte is detected only when more bytes arrive, and the host may be awaiting a response.
    if (seed % 3 != 1)
      BOOST_TEST(test.session[1].get_error_message().starts_with("the host: it sent"));
  }
}

BOOST_FIXTURE_TEST_CASE(cells_with_a_mismatched_fingerprint_are_rejected, BeforeRepair) {
  session[1].from_host.edit_frame = [](diff::LiveFrame& frame) {
    auto* const cells = frame.body.AsCells();
    if (cells == nullptr) return;
    const std::vector<std::uint64_t> zeros(cells->count);
    cells->packed = diff::to_wire_bytes(detail::CellPacker().pack_cells(
        Type::fixed, reinterpret_cast<const std::byte*>(zeros.data()), zeros.size()));
  };
  expect_guest_error("it sent cells that do not match the fingerprint");
}

BOOST_FIXTURE_TEST_CASE(cells_past_the_end_of_their_chunk_are_rejected, BeforeRepair) {
  session[1].from_host.edit_frame = [](diff::LiveFrame& frame) {
    if (auto* const cells = frame.body.AsCells()) cells->first = 0xFFFF'FFFF;
  };
  expect_guest_error("it sent cells that were not requested");
}

BOOST_FIXTURE_TEST_CASE(malformed_commands_are_rejected_before_the_state_is_applied, BeforeRepair) {
  session[1].from_host.edit_frame = [](diff::LiveFrame& frame) {
    if (auto* const step = frame.body.AsStep()) step->commands.push_back(0xFF);
  };
  expect_guest_error("it sent commands that can't be read");
}

BOOST_FIXTURE_TEST_CASE(an_oversized_state_is_rejected_immediately, BeforeRepair) {
  session[1].from_host.edit_frame = [](diff::LiveFrame& frame) {
    if (auto* const sync = frame.body.AsSync()) sync->outline->rows[0] = max_rows;
  };
  expect_guest_error("it offered a state of more than");
}

BOOST_FIXTURE_TEST_CASE(a_duplicate_chunk_request_is_rejected, BeforeRepair) {
  session[1].to_host.edit_frame = [](diff::LiveFrame& frame) {
    auto* const want = frame.body.AsWant();
    if (want == nullptr) return;
    want->chunks.assign(2, {0, 0, 0});
    want->hashes.clear();
  };
  session.run_until_idle();
  BOOST_TEST(session.get_host().get_error_message().starts_with(
      "guest 1: it sent a request for cells that"));
}

BOOST_AUTO_TEST_CASE(an_invalid_state_is_rejected_despite_a_matching_fingerprint) {
  SessionFixture session(define_small_realm());
  session.run_steps(3);
  // The host claims a state in which a pop lives in no province.
  Snapshot invalid(*session.get_host().world);
  const ColumnRef home{invalid.schema().table_named("pops"), 1};
  invalid.set(home, 0, 1'000'000);
  const Digest digest = compute_digest(invalid, session.get_host().world->workers());
  const auto number = std::ranges::count_if(diff::list_shared_columns(invalid.schema()),
                                            [&](ColumnRef column) { return column < home; });
  TestPeer& guest = session.add_guest(create_game_instance(define_small_realm(), 99));
  const std::uint64_t before = guest.world->fingerprint();
  // No hash matches, so that the column is sent even where both games start alike.
  guest.to_host.edit_frame = [](diff::LiveFrame& frame) {
    if (auto* const want = frame.body.AsWant()) std::ranges::fill(want->hashes, 0);
  };
  guest.from_host.edit_frame = [&](diff::LiveFrame& frame) {
    if (auto* const sync = frame.body.AsSync()) {
      sync->outline->fingerprint = digest.fingerprint;
      std::ranges::fill(sync->outline->hashes, 0);
    }
    auto* const cells = frame.body.AsCells();
    if (cells == nullptr || cells->column != static_cast<std::uint32_t>(number)) return;
    cells->packed = diff::to_wire_bytes(detail::CellPacker().pack_cells(
        invalid.schema()[home].type, invalid.cells(home).data(), cells->count));
  };
  session.run_until_idle();
  BOOST_TEST_INFO_SCOPE(guest.get_error_message());
  BOOST_TEST(guest.get_error_message().starts_with("the host: its state cannot be restored"));
  BOOST_TEST(guest.world->fingerprint() == before);
}

BOOST_AUTO_TEST_CASE(an_unresponsive_guest_is_dropped) {
  SessionFixture session(define_small_realm(), {.live = {.patience_steps = 10}});
  session.start_with_guests(2);
  session[1].to_host.is_stalled = true;
  session.run_steps(20);
  session.run_until_idle();
  BOOST_TEST(session.get_host().get_error_message().starts_with(
      "guest 1: it has fallen more than 10 steps"));
  BOOST_TEST(session[2].get_error_message() == "");
  BOOST_TEST(session[2].live->confirmed_step() == 20U);
}

BOOST_AUTO_TEST_CASE(foreign_bytes_are_rejected_and_peer_text_is_sanitized) {
  const auto world = create_game_instance(define_small_realm());
  LiveSession host(*world, LiveRole::host);
  host.add_peer(1);
  host.receive(1, std::as_bytes(std::span(std::string_view("GET"))));
  BOOST_TEST(host.next_event().value().text.starts_with(
      "guest 1: it sent bytes that are not the handshake"));

  diff::live::ByeT bye;
  bye.cause = "\x1b[2J" + std::string(100'000, 'a');
  diff::Framing sender;
  sender.send(bye);
  host.add_peer(2);
  host.receive(2, sender.flush_output());
  const std::string text = host.next_event().value().text;
  BOOST_TEST(text.contains("?[2Jaaa"));
  BOOST_TEST(text.size() < 2'100U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test
