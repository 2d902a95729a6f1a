// Recordings, with their frames' checksums repaired. The saves inside have a fuzzer of their own.

#include <algorithm>
#include <mka/internal/byte_cursor.hpp>
#include <mka/internal/replay/command_text.hpp>
#include <mka/replay/repair.hpp>

#include "fuzz.hpp"
#include "games.hpp"
#include "replay/src/log/frame.hpp"

namespace mka::fuzz {
namespace {

constexpr std::uint64_t max_steps = 20;

std::uint32_t store_checksum(std::byte* first, std::size_t size) {
  const auto checksum = static_cast<std::uint32_t>(hash_bytes({first, size - 4}));
  store_number(first + size - 4, 4, checksum);
  return checksum;
}

/// Recomputes links and checksums. Invalid markers are not repaired, so that the recovery paths are
/// reached too.
Bytes repair_checksums(ByteSpan input) {
  Bytes bytes(input.begin(), input.end());
  if (bytes.size() < preamble_bytes) return bytes;
  LinkChain links({.version = static_cast<std::uint32_t>(load_number(bytes.data() + 8, 4)),
                   .flags = {},
                   .checksum = store_checksum(bytes.data(), preamble_bytes)});
  for (std::size_t offset = preamble_bytes; offset + frame_header_bytes <= bytes.size();) {
    std::byte* const header = bytes.data() + offset;
    offset += frame_header_bytes;
    const auto length = std::min<std::size_t>(load_number(header + 4, 4), bytes.size() - offset);
    const auto kind = static_cast<FrameKind>(header[3]);
    store_number(header + 12, 4, links.get_expected_link(kind));
    store_number(header + 16, 8, hash_bytes({header + frame_header_bytes, length}));
    links.add_frame(kind, store_checksum(header, frame_header_bytes));
    offset += length;
  }
  return bytes;
}

void check_salvage(const SourcePtr& source, Workers& workers) {
  for (const auto& output :
       salvage_recording(source, write_scratch_file("out.mkr", {}), workers).outputs) {
    const CheckResult result = check_recording(real_file_system().open(output.path), workers);
    require(result.status == CheckStatus::ok, "a salvaged recording fails its check");
    std::filesystem::remove(output.path);
  }
}

void replay_recording(const Recording& recording) {
  Player player(recording, definition_for(recording, {corpus::list_games()}), {.threads = 1});
  for (std::uint64_t count = 0; count < max_steps && player.get_next_step() != nullptr; ++count) {
    for (const Command& command : player.get_next_step()->commands) {
      const CommandScript script(recording.get_schema(),
                                 format_command_line(recording.get_schema(), 1, command));
      require(script.get_commands(1).front() == command,
              "a recorded command differs after a text round trip");
    }
    player.step();
  }
  player.seek(recording.get_last_step());
}

}  // namespace

void test_input(std::span<const std::byte> input) {
  static Workers workers(1);
  const SourcePtr source = memory_source(repair_checksums(input));
  if (check_recording(source, workers).status != CheckStatus::ok) check_salvage(source, workers);
  replay_recording(Recording(source));
}

}  // namespace mka::fuzz
