// Recovery of recordings that were concatenated, duplicated or converted to CRLF.

#include <mka/replay/cut.hpp>
#include <mka/replay/repair.hpp>

#include "games.hpp"
#include "replay/recorded.hpp"

namespace recovery_test {

using namespace mka;
using namespace mka::test;

namespace {

constexpr std::size_t header_bytes = 28;

Bytes slice_bytes(const Bytes& bytes, std::uint64_t first, std::uint64_t end) {
  return {bytes.data() + first, bytes.data() + end};
}

Bytes operator+(Bytes bytes, const Bytes& more) {
  bytes.insert(bytes.end(), more.begin(), more.end());
  return bytes;
}

Bytes convert_to_crlf(const Bytes& bytes, bool skips_existing_crlf) {
  Bytes text;
  for (const std::byte byte : bytes) {
    const bool is_skipped = skips_existing_crlf && !text.empty() && text.back() == std::byte{'\r'};
    if (byte == std::byte{'\n'} && !is_skipped) text.push_back(std::byte{'\r'});
    text.push_back(byte);
  }
  return text;
}

Bytes read_format1_file(const char* name) {
  const SourcePtr source = real_file_system().open(Path(MKA_FORMAT_1) / name);
  Bytes buffer;
  const ByteSpan bytes = source->read(0, static_cast<std::size_t>(source->size()), buffer);
  return {bytes.begin(), bytes.end()};
}

std::vector<std::uint64_t> list_fingerprints(const Recording& recording) {
  std::vector<std::uint64_t> all{recording.get_start_state().fingerprint()};
  StepReader reader(recording);
  for (RecordedStep step; reader.read_next(step);) all.push_back(step.fingerprint);
  return all;
}

struct RecoveryFixture : TemporaryDirectory {
  Workers workers{1};
  RecordedGame a = record_game(Ledger().create_rules(), 10, 4);
  RecordedGame b = record_game(Ledger{.opening_balance = 5}.create_rules(), 10, 4);

  /// Salvages `bytes`, and expects each output to be a step range of one of `originals`.
  SalvagedRecording salvage_bytes(const Bytes& bytes, const std::vector<Bytes>& originals) {
    SalvagedRecording result =
        salvage_recording(memory_source(bytes), get_path("out.mkr"), workers);
    for (const auto& output : result.outputs) {
      const auto recovered = list_fingerprints(Recording(output.path));
      BOOST_TEST(std::ranges::any_of(originals, [&](const Bytes& original) {
        const auto all = list_fingerprints(Recording(memory_source(original)));
        return !std::ranges::search(all, recovered).empty();
      }));
      std::filesystem::remove(output.path);
    }
    return result;
  }

  bool is_recovered_intact(const Bytes& bytes, const Bytes& original) {
    const SalvagedRecording result = salvage_bytes(bytes, {original});
    const Recording intact(memory_source(original));
    return result.losses.empty() && result.outputs.size() == 1 &&
           result.outputs[0].range == StepRange{intact.get_first_step(), intact.get_last_step()};
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(recovery, RecoveryFixture)

BOOST_AUTO_TEST_CASE(a_recording_after_a_prefix_of_another_is_recovered_separately) {
  for (std::size_t size = 1; size < a.bytes.size(); size += 97) {
    const auto result = salvage_bytes(slice_bytes(a.bytes, 0, size) + b.bytes, {a.bytes, b.bytes});
    BOOST_TEST((result.outputs.back().range == StepRange{0, 10}), "after " << size << " bytes");
  }
}

BOOST_AUTO_TEST_CASE(steps_of_another_game_are_not_joined_across_a_gap) {
  for (std::size_t step = 0; step < 10; ++step) {
    const Bytes joined = slice_bytes(a.bytes, 0, a.end_offsets[step]) + Bytes(50) +
                         slice_bytes(b.bytes, b.end_offsets[step], b.bytes.size());
    const auto result = salvage_bytes(joined, {a.bytes, b.bytes});
    BOOST_TEST((result.outputs.at(0).range == StepRange{0, step}));
    BOOST_TEST(!result.losses.empty());
  }
}

BOOST_AUTO_TEST_CASE(steps_are_joined_across_a_zeroed_keyframe) {
  const RecordedGame without_keyframes = record_game(Ledger().create_rules(), 4, 0);
  const std::uint64_t result_end =
      a.end_offsets[3] + without_keyframes.end_offsets[4] - without_keyframes.end_offsets[3];
  Bytes bytes = a.bytes;
  std::fill(bytes.data() + result_end, bytes.data() + a.end_offsets[4], std::byte{0});
  BOOST_TEST((salvage_bytes(bytes, {a.bytes}).outputs.at(0).range == StepRange{0, 10}));
}

BOOST_AUTO_TEST_CASE(a_retried_download_is_recovered_intact) {
  for (std::size_t size = 1; size <= a.bytes.size(); size += 89) {
    BOOST_TEST(is_recovered_intact(slice_bytes(a.bytes, 0, size) + a.bytes, a.bytes),
               size << " bytes");
  }
  BOOST_TEST(is_recovered_intact(a.bytes + a.bytes, a.bytes));
  BOOST_TEST(
      is_recovered_intact(a.bytes + slice_bytes(a.bytes, 0, a.end_offsets[5] + 40), a.bytes));
  const Bytes overlapping = slice_bytes(a.bytes, 0, a.end_offsets[6] + header_bytes + 1) +
                            slice_bytes(a.bytes, a.end_offsets[5], a.bytes.size());
  BOOST_TEST(is_recovered_intact(overlapping, a.bytes));
}

BOOST_AUTO_TEST_CASE(
    a_retried_download_is_recovered_when_its_first_byte_completes_a_truncated_header) {
  // A header ends in a checksum, so its last byte occasionally equals a recording's first byte.
  std::size_t found_count = 0;
  for (int attempt = 0; attempt < 1'000 && found_count < 3; ++attempt) {
    const RecordedGame recorded =
        record_game(Ledger{.opening_balance = attempt}.create_rules(), 10, 4);
    for (std::size_t step = 0; step < 10; ++step) {
      const auto size = static_cast<std::size_t>(recorded.end_offsets[step]) + header_bytes - 1;
      if (recorded.bytes[size] != recorded.bytes[0]) continue;
      BOOST_TEST(is_recovered_intact(slice_bytes(recorded.bytes, 0, size) + recorded.bytes,
                                     recorded.bytes));
      ++found_count;
    }
  }
  BOOST_TEST(found_count >= 3U);
}

BOOST_AUTO_TEST_CASE(crlf_conversion_is_reversed_only_in_converted_files) {
  BOOST_TEST(is_recovered_intact(convert_to_crlf(a.bytes, false), a.bytes));
  BOOST_TEST(contains(
      check_recording(memory_source(convert_to_crlf(a.bytes, false)), workers).cause, "CRLF"));
  const Bytes old = read_format1_file("minimal.mkr");
  BOOST_TEST(is_recovered_intact(convert_to_crlf(old, false), old));
  BOOST_TEST(is_recovered_intact(convert_to_crlf(old, true), old));
  // A file this small occasionally has no LF except in the CRLF that starts each keyframe.
  for (int attempt = 0; attempt < 100; ++attempt) {
    const Bytes small = record_game(Ledger().create_rules(), 1, 1).bytes;
    BOOST_REQUIRE(check_recording(memory_source(small), workers).status == CheckStatus::ok);
  }
}

BOOST_AUTO_TEST_CASE(format_1_is_cut_and_salvaged_and_never_spliced) {
  const Bytes old = read_format1_file("minimal.mkr");
  const Recording recording(memory_source(old));
  BOOST_TEST((recording.get_format_version() == 1U));
  BOOST_TEST((a.open_recording().get_format_version() == recording_format_version));
  const Catalog catalog{corpus::list_games()};
  const StepRange range{3, recording.get_last_step()};
  write_cut(recording, catalog, get_path("cut.mkr"), {.range = range});
  const Verification verification =
      verify_recording(Recording(get_path("cut.mkr")), catalog.define(recording.get_identity()));
  BOOST_TEST(verification.passed());
  BOOST_TEST(verification.checked_step_count == range.get_step_count());

  BOOST_TEST(is_recovered_intact(slice_bytes(old, 0, old.size() / 2) + old, old));
  const Bytes day = read_format1_file("realm-day.mkr");
  const Bytes week = read_format1_file("realm-week.mkr");
  const std::uint64_t start_end = Recording(memory_source(day)).get_keyframes()[0].bytes;
  const Bytes prefix = slice_bytes(day, 0, start_end + 3'000);
  BOOST_TEST(salvage_bytes(prefix + week, {day, week}).recording_count == 2U);
  salvage_bytes(prefix + slice_bytes(week, 100, week.size()), {day, week});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace recovery_test
