#include <mka/replay/flight_recorder.hpp>
#include <mka/replay/repair.hpp>
#include <random>

#include "replay/recorded.hpp"
#include "savefmt/faulty_file_system.hpp"

namespace corruption_test {

using namespace mka;
using namespace mka::test;

namespace {

constexpr std::size_t header_bytes = 28;  // The size of a frame header, and of the end frame.

const RecordedGame& get_small_game() {
  static const RecordedGame recorded = record_game(Ledger().create_rules(), 10, 4);
  return recorded;
}

struct CorruptionFixture : TemporaryDirectory {
  Workers workers{1};

  CheckResult check_bytes(const Bytes& bytes) {
    return check_recording(memory_source(bytes), workers);
  }

  /// Salvages `bytes`, and expects each output to be a finished recording that replays like the
  /// original.
  SalvagedRecording salvage_bytes(const Bytes& bytes) {
    SalvagedRecording result =
        salvage_recording(memory_source(bytes), get_path("out.mkr"), workers);
    for (const auto& [file, range] : result.outputs) {
      const Recording output(file);
      const Verification verification = verify_recording(output, get_small_game().rules);
      BOOST_TEST(output.is_salvaged());
      BOOST_TEST((output.get_completion_status() == CompletionStatus::finished));
      BOOST_TEST(verification.passed());
      BOOST_TEST(verification.checked_step_count == range.get_step_count());
      BOOST_TEST(verification.fingerprint == get_small_game().fingerprints.at(range.to));
      std::filesystem::remove(file);
    }
    return result;
  }

  std::uint64_t measure_directory_bytes() const {
    std::uint64_t bytes = 0;
    for (const Path& file : real_file_system().list_files(get_path(""))) bytes += file_size(file);
    return bytes;
  }
};

Bytes flip_bit_at(std::size_t offset) {
  Bytes bytes = get_small_game().bytes;
  bytes[offset] ^= std::byte(1U << offset % 8);
  return bytes;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(corruption, CorruptionFixture)

BOOST_AUTO_TEST_CASE(a_file_truncated_at_any_byte_is_unfinished_and_replays_its_complete_steps) {
  BOOST_REQUIRE(check_bytes(get_small_game().bytes).status == CheckStatus::ok);
  std::uint64_t last = 0;
  for (std::size_t size = 0; size < get_small_game().bytes.size(); ++size) {
    const Bytes bytes(get_small_game().bytes.begin(), get_small_game().bytes.begin() + size);
    BOOST_REQUIRE(check_bytes(bytes).status ==
                  (size > 0 && size < 4 ? CheckStatus::not_mka : CheckStatus::truncated));
    if (size < get_small_game().end_offsets[0]) {
      BOOST_REQUIRE(catch_error_message(ErrorKind::damaged, [&] {
                      const Recording none(memory_source(bytes));
                    }) != "no error");
      continue;
    }
    const Recording recording(memory_source(bytes));
    BOOST_REQUIRE(recording.get_completion_status() == CompletionStatus::unfinished);
    BOOST_REQUIRE(recording.get_last_step() >= last);
    last = recording.get_last_step();
    BOOST_REQUIRE(last == 10 || size < get_small_game().end_offsets[last + 1]);
    const Verification result = verify_recording(recording, get_small_game().rules);
    BOOST_TEST_REQUIRE(result.passed());
    BOOST_TEST_REQUIRE(result.checked_step_count == last);
    BOOST_REQUIRE(result.fingerprint == get_small_game().fingerprints[last]);
  }
  BOOST_TEST(last == 10U);
}

BOOST_AUTO_TEST_CASE(a_change_to_any_byte_is_corruption_and_never_a_divergence) {
  for (std::size_t offset = 0; offset < get_small_game().bytes.size(); ++offset) {
    BOOST_TEST_INFO_SCOPE("byte " << offset);
    const Bytes bytes = flip_bit_at(offset);
    const bool is_in_end_frame = offset >= get_small_game().bytes.size() - header_bytes;
    BOOST_REQUIRE(check_bytes(bytes).status ==
                  (is_in_end_frame ? CheckStatus::truncated : CheckStatus::damaged));
    const std::string message = catch_error_message(ErrorKind::damaged, [&] {
      const Recording recording(memory_source(bytes));
      const Verification result = verify_recording(recording, get_small_game().rules);
      BOOST_REQUIRE(!result.divergence);
      if (const auto error = result.error ? result.error : recording.find_completion_error())
        throw Error(*error);
    });
    BOOST_REQUIRE(message != "no error");
  }
}

BOOST_AUTO_TEST_CASE(trailing_garbage_or_zeros_make_a_recording_unfinished) {
  std::mt19937 random(1);
  for (const std::size_t prefix_bytes :
       {get_small_game().end_offsets[6], get_small_game().end_offsets[6] + 9,
        std::uint64_t{get_small_game().bytes.size()}}) {
    Bytes bytes(get_small_game().bytes.begin(), get_small_game().bytes.begin() + prefix_bytes);
    bytes.resize(prefix_bytes + 5'000);
    const bool is_complete = prefix_bytes == get_small_game().bytes.size();
    BOOST_TEST((check_bytes(bytes).status ==
                (is_complete ? CheckStatus::stray_bytes : CheckStatus::zero_filled)));
    std::generate(bytes.begin() + prefix_bytes, bytes.end(), [&] { return std::byte(random()); });
    const Recording recording(memory_source(bytes));
    BOOST_TEST((recording.get_completion_status() == CompletionStatus::unfinished));
    BOOST_TEST(recording.get_last_step() == (is_complete ? 10U : 6U));
  }
}

BOOST_AUTO_TEST_CASE(missing_or_spliced_steps_are_corruption) {
  Bytes dropped = get_small_game().bytes;
  dropped.erase(dropped.begin() + get_small_game().end_offsets[5],
                dropped.begin() + get_small_game().end_offsets[6]);
  BOOST_TEST(
      (Recording(memory_source(dropped)).get_completion_status() == CompletionStatus::corrupt));

  const RecordedGame other = record_game(Ledger{.bonus_start_step = 2}.create_rules(), 10, 4);
  Bytes spliced(get_small_game().bytes.begin(),
                get_small_game().bytes.begin() + get_small_game().end_offsets[5]);
  spliced.insert(spliced.end(), other.bytes.begin() + other.end_offsets[5], other.bytes.end());
  const Recording recording(memory_source(spliced));
  BOOST_TEST((recording.get_completion_status() == CompletionStatus::corrupt));
  BOOST_TEST(recording.get_last_step() == 5U);
}

BOOST_AUTO_TEST_CASE(a_later_format_is_too_new_and_not_corrupt) {
  Bytes bytes = get_small_game().bytes;
  bytes[8] = std::byte{recording_format_version + 1};
  const std::uint64_t checksum = hash_bytes(std::span(bytes).first(16));
  for (std::size_t index = 0; index < 4; ++index)
    bytes[16 + index] = std::byte(checksum >> 8 * index);
  BOOST_TEST((check_bytes(bytes).status == CheckStatus::too_new));
  BOOST_TEST(contains(catch_error_message(ErrorKind::incompatible, [&] { salvage_bytes(bytes); }),
                      "version " + std::to_string(recording_format_version + 1)));
}

BOOST_AUTO_TEST_CASE(salvage_recovers_steps_before_the_corruption_and_after_the_next_keyframe) {
  const SalvagedRecording result = salvage_bytes(flip_bit_at(get_small_game().end_offsets[1] + 5));
  BOOST_REQUIRE(result.outputs.size() == 2U);
  BOOST_TEST((result.outputs[0].range == StepRange{0, 1}));
  BOOST_TEST((result.outputs[1].range == StepRange{4, 10}));
  BOOST_TEST(result.outputs[1].path == get_path("out.from-4.mkr"));
  BOOST_TEST(result.losses == std::vector<std::string>{"steps 2 to 4"});

  const SalvagedRecording keyframe =
      salvage_bytes(flip_bit_at(get_small_game().end_offsets[4] - 40));
  BOOST_TEST((keyframe.outputs.at(0).range == StepRange{0, 10}));
  BOOST_TEST(contains(keyframe.losses.at(0), "keyframe at step 4"));

  for (const std::size_t header : {0, 9, 25})
    BOOST_TEST(salvage_bytes(flip_bit_at(header)).losses.empty());
}

BOOST_AUTO_TEST_CASE(salvage_reports_every_lost_step) {
  // Each iteration writes and syncs files, so only a sample of the offsets is tested.
  for (std::size_t offset = get_small_game().end_offsets[0]; offset < get_small_game().bytes.size();
       offset += 23) {
    const SalvagedRecording result = salvage_bytes(flip_bit_at(offset));
    std::uint64_t recovered_step_count = 0;
    for (const auto& output : result.outputs) recovered_step_count += output.range.get_step_count();
    const bool reports_lost_steps = std::ranges::any_of(
        result.losses, [](const std::string& loss) { return loss.starts_with("steps "); });
    BOOST_TEST(recovered_step_count >= 6U, "byte " << offset);
    BOOST_TEST((reports_lost_steps == (recovered_step_count < 10)), "byte " << offset);
  }
}

BOOST_AUTO_TEST_CASE(a_failed_write_preserves_the_earlier_steps) {
  for (std::size_t failing_index = 0;; ++failing_index) {
    std::filesystem::remove(get_path("full.mkr"));
    FaultyFileSystem files;
    files.failing_operation_index = failing_index;
    World world(Ledger().create_rules(), 1);
    std::optional<Recorder> recorder;
    std::uint64_t confirmed = 0;
    const std::string failure = catch_error_message(ErrorKind::system, [&] {
      recorder.emplace(get_path("full.mkr"), world, RecorderOptions{.keyframe_interval = 2}, files);
      for (; confirmed < 5; ++confirmed) recorder->step();
      recorder->finish();
    });
    BOOST_REQUIRE((failure != "no error") == files.has_failed());
    if (!files.has_failed()) break;
    if (!recorder) continue;
    BOOST_CHECK_THROW(recorder->step(), Error);
    const Recording recording(get_path("full.mkr"));
    BOOST_TEST(recording.get_last_step() >= confirmed);
    BOOST_TEST((recording.get_completion_status() == (files.operations[failing_index] != "append"
                                                          ? CompletionStatus::finished
                                                          : CompletionStatus::unfinished)));
    BOOST_TEST(verify_recording(recording, world.rules()).passed());
  }
}

BOOST_AUTO_TEST_CASE(a_flight_recorder_retains_the_latest_steps) {
  World world(Ledger().create_rules(), 1);
  FlightRecorder flight(world, {.folder = get_path(""), .steps = 7});
  for (std::uint64_t step = 1; step <= 30; ++step) {
    flight.step(std::array{make_deposit(1, 3)});
    const StepRange range = flight.write(get_path("last.mkr"));
    BOOST_TEST(range.to == step);
    BOOST_TEST((range.get_step_count() >= std::min<std::uint64_t>(step, 7)));
    BOOST_TEST(range.get_step_count() <= 14U);
    const Verification result = verify_recording(Recording(get_path("last.mkr")), world.rules());
    BOOST_TEST(result.passed());
    BOOST_TEST(result.checked_step_count == range.get_step_count());
    BOOST_TEST(result.fingerprint == world.fingerprint());
  }
}

BOOST_AUTO_TEST_CASE(a_flight_recorder_never_exceeds_its_budget) {
  World world(Ledger().create_rules(), 1);
  const std::uint64_t budget = 8 * get_small_game().end_offsets[0];
  FlightRecorder flight(world, {.folder = get_path(""), .steps = 1'000, .budget_bytes = budget});
  for (std::size_t step = 0; step < 300; ++step) {
    flight.step(std::vector(step % 17 * 10, make_deposit(1, 1)));
    BOOST_REQUIRE(measure_directory_bytes() <= budget);
  }
  BOOST_TEST(flight.write(get_path("last.mkr")).to == 300U);
  BOOST_TEST(verify_recording(Recording(get_path("last.mkr")), world.rules()).passed());

  const FlightOptions undersized_options{.folder = get_path(""),
                                         .budget_bytes = 2 * get_small_game().end_offsets[0]};
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::usage,
                                   [&] { const FlightRecorder none(world, undersized_options); }),
               "too small"));
}

BOOST_AUTO_TEST_CASE(a_crash_report_ends_in_the_failed_step) {
  {
    World world(Ledger().create_rules(), 1);
    FlightRecorder flight(world, {.folder = get_path(""), .steps = 4});
    for (int step = 0; step < 12; ++step) flight.step();
    BOOST_CHECK_THROW(flight.step(std::array{make_deposit(0, throwing_amount)}), Error);
    BOOST_CHECK_THROW(flight.step(), Error);
  }
  BOOST_TEST((write_flight(get_path(""), get_path("crash.mkr")) == StepRange{8, 12}));
  Player player(Recording(get_path("crash.mkr")), Ledger().create_rules());
  BOOST_TEST(!player.seek(12));
  BOOST_TEST(contains(catch_error_message(ErrorKind::game, [&] { player.step(); }),
                      "the vault is on fire"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace corruption_test
