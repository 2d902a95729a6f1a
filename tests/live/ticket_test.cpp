#include <boost/test/unit_test.hpp>
#include <games.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/diff/report.hpp>
#include <mka/diff/ticket.hpp>
#include <mka/replay/repair.hpp>

#include "diff/mine_game.hpp"
#include "live_games.hpp"
#include "temporary_directory.hpp"

namespace mka::test {
namespace {

Bytes write_ticket_bytes(TestPeer& peer) {
  MemorySink ticket;
  write_ticket(peer.get_first_desync(),
               peer.recorder ? memory_source(peer.recording.bytes) : nullptr, ticket);
  return ticket.bytes;
}

std::string format_report_text(const Desync& desync) {
  std::string text = headline(desync);
  for (const Fact& field : facts(desync)) text += "\n" + field.label + " " + field.text;
  for (const DesyncNote& note : desync.notes) text += "\n" + format_note(note);
  return text;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(ticket)

BOOST_AUTO_TEST_CASE(each_ticket_contains_the_live_report) {
  SessionFixture session(make_mine_catalog(Defect::none).define("mining"), {.is_recording = true});
  session.add_guest(create_game_instance(make_mine_catalog(Defect::system).define("mining")));
  session.run_until_idle();
  session.run_steps(defect_step + 8);
  session.run_until_idle();
  for (const std::size_t peer : {0U, 1U}) {
    const Ticket read = read_ticket(memory_source(write_ticket_bytes(session[peer]), "desync.mkt"));
    BOOST_TEST(read.desync.local_run == 1 - peer);
    BOOST_TEST(format_report_text(read.desync.report) ==
               format_report_text(session[peer].get_first_desync().report));
    BOOST_TEST(read.desync.report.columns.at(0).cells.at(0).row == faulty_mine_row);
    BOOST_TEST(read.desync.report.columns.size() == 3U);
    // The recording goes on across the repair.
    BOOST_TEST(Recording(read.recording).get_last_step() == session.get_step());

    const auto get_replay_note = [&](const Catalog& catalog) {
      return format_note(bisect(read, catalog).notes.back());
    };
    BOOST_TEST(get_replay_note(make_mine_catalog(Defect::none)) ==
               "Replayed here, the recording gives the host's state.");
    BOOST_TEST(get_replay_note(make_mine_catalog(Defect::system)) ==
               "Replayed here, the recording gives the guest's state.");
    BOOST_TEST(get_replay_note(make_mine_catalog(Defect::variable)) ==
               "Replayed here, the recording gives neither peer's state.");
    BOOST_TEST(get_replay_note(Catalog()).starts_with("The ticket's recording was not replayed"));
  }
}

BOOST_AUTO_TEST_CASE(a_ticket_unpacks_to_saves_that_load) {
  SessionFixture session(define_caravan_game(), {.is_recording = true});
  session.start_with_guests(1);
  session[1].schedule_pokes({3}, "camels", "load", 1);
  session.run_steps(12);
  const Ticket read = read_ticket(memory_source(write_ticket_bytes(session[1])));
  const TemporaryDirectory directory;
  const std::vector<Path> files = unpack_ticket(read, directory.get_path(""));
  BOOST_TEST_REQUIRE(files.size() == 3U);
  const auto host =
      define_caravan_game()->load(Save(directory.get_path("host.mks")), {.threads = 1});
  BOOST_TEST(host->fingerprint() == session.get_expected_fingerprint(3));
  BOOST_TEST(Save(directory.get_path("guest.mks")).fingerprint() == read.desync.fingerprints[0]);
  BOOST_TEST(Recording(directory.get_path("recording.mkr")).get_fingerprint(12) ==
             session.get_expected_fingerprint(12));
  BOOST_CHECK_THROW(unpack_ticket(read, directory.get_path("")), Error);
}

BOOST_AUTO_TEST_CASE(a_ticket_is_not_reported_as_a_corrupt_save_or_recording) {
  SessionFixture session(define_caravan_game(), {.is_recording = true});
  session.start_with_guests(1);
  session[1].schedule_pokes({3}, "camels", "load", 1);
  session.run_steps(12);
  const SourcePtr ticket = memory_source(write_ticket_bytes(session[1]));
  Workers workers(1);
  for (const CheckResult& result :
       {check_save(ticket, workers), check_recording(ticket, workers)}) {
    BOOST_TEST(result.cause.starts_with("this is a desync ticket"));
  }
}

BOOST_AUTO_TEST_CASE(a_ticket_without_cells_or_recording_still_has_the_step) {
  SessionFixture session(define_small_realm(), {.live = {.kept_steps = 1}, .delay = 4});
  session.start_with_guests(1);
  session[1].schedule_pokes({2}, "pops", "wealth", 3);
  session.run_steps(20);
  const Ticket read = read_ticket(memory_source(write_ticket_bytes(session.get_host())));
  BOOST_TEST(!read.recording);
  BOOST_TEST(!read.desync.states[0]);
  BOOST_TEST(bisect(read, Catalog{corpus::list_games()}).step == 2U);
}

BOOST_AUTO_TEST_CASE(a_corrupt_ticket_is_rejected_with_its_file_name) {
  SessionFixture session(define_small_realm());
  session.start_with_guests(1);
  session[1].schedule_pokes({2}, "pops", "wealth", 3);
  session.run_steps(12);
  const Bytes intact = write_ticket_bytes(session[1]);
  const auto is_rejected = [](Bytes bytes) {
    try {
      read_ticket(memory_source(std::move(bytes), "desync.mkt"));
    } catch (const Error& error) {
      return error.file() == "desync.mkt" && !error.next_step().empty();
    }
    return false;
  };
  BOOST_TEST(!is_rejected(intact));
  for (std::size_t sample = 0; sample <= 40; ++sample) {
    const std::size_t offset = (intact.size() - 1) * sample / 40;
    Bytes changed = intact;
    changed[offset] ^= std::byte{4};
    BOOST_TEST(is_rejected(changed), "a wrong byte at " << offset);
    changed.resize(offset);
    BOOST_TEST(is_rejected(changed), "a cut at " << offset);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test
