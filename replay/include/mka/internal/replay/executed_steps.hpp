#pragma once

#include <cstdint>
#include <memory>
#include <mka/replay/recording.hpp>
#include <optional>
#include <vector>

namespace mka {

/// A complete step that the recorded game ran.
struct ExecutedStep {
  std::uint64_t step = 0;
  std::vector<Command> commands = {};
  std::uint64_t fingerprint = 0;
  bool is_discarded = false;  ///< A later rewind or replacement has undone it.
};

/// Reads the steps of a recording's last segment in file order, including the discarded ones that
/// `StepReader` skips. If a step's number does not exceed its predecessor's, the game was rewound
/// between them.
class ExecutedStepReader {
 public:
  explicit ExecutedStepReader(const Recording& recording);
  ~ExecutedStepReader();
  ExecutedStepReader(const ExecutedStepReader&) = delete;
  ExecutedStepReader& operator=(const ExecutedStepReader&) = delete;

  /// Returns std::nullopt at the end.
  std::optional<ExecutedStep> read_next();

 private:
  struct Cursor;
  std::unique_ptr<Cursor> cursor_;
};

}  // namespace mka
