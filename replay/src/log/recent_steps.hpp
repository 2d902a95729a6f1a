#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/save/bytes.hpp>
#include <vector>

namespace mka {

/// Caches the payloads of the latest steps, including discarded ones, so that a redo can append
/// them again. Two buffers of 1 MiB alternate.
class RecentSteps {
 public:
  struct Step {
    std::uint64_t number = 0;
    std::uint64_t previous_fingerprint = 0;
    std::uint64_t next_fingerprint = 0;
    ByteSpan commands = {};  ///< The payloads of its frames, valid until a step is added.
    ByteSpan result = {};    ///< Without the section of `change_log`.
    ByteSpan change_log = {};
  };

  void add_commands(ByteSpan payload);
  void add_result(std::uint64_t number, std::uint64_t previous_fingerprint,
                  std::uint64_t next_fingerprint, ByteSpan payload, ByteSpan change_log);

  /// Returns the cached steps that lead to state `number` with `fingerprint`, newest first.
  std::vector<Step> find_steps_leading_to(std::uint64_t number, std::uint64_t fingerprint) const;

 private:
  struct Entry {
    Step step;  ///< Without its payloads, which follow each other in `bytes`.
    std::size_t commands_offset;
    std::size_t result_offset;
    std::size_t change_log_offset;
    std::size_t end;
  };
  struct Buffer {
    Bytes bytes;
    std::vector<Entry> entries;
  };

  std::array<Buffer, 2> buffers_;  // The newer one first.
};

}  // namespace mka
