#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace mka {

/// The category of an error. Each value is also the command line's exit code for it.
enum class ErrorKind : std::uint8_t {
  game = 1,          ///< The game's own code failed while it ran.
  usage = 2,         ///< An invalid call, declaration or text input.
  damaged = 3,       ///< A corrupt or truncated file, or one in an unknown format.
  incompatible = 4,  ///< Another game, schema, mod set or format version.
  system = 5,        ///< An operating system call failed.
};

/// The suggested action after an error. A game can act on it or format it for its players; the
/// command line turns it into a command. Worker processes exchange these numbers.
enum class Advice : std::uint8_t {
  none,
  check,
  salvage,
  migrate,
  list_contents,
  list_rows,
  list_commands,
  record,
  load_save,
  replay_to_save,
  cut,
  bisect,
  audit,
  shrink,
  give_mods,
  wait_longer,
  replace_rows,
  use_original_program,
};

/// A hint on how to resolve an error. `text` names no program or flag, and has no full stop.
struct NextStep {
  NextStep() = default;
  NextStep(std::string message, Advice kind = Advice::none)
      : text(std::move(message)), advice(kind) {}
  NextStep(const char* message, Advice kind = Advice::none) : text(message), advice(kind) {}

  bool empty() const { return text.empty(); }

  std::string text;
  Advice advice = Advice::none;
};

/// The exception type of all MKA errors. `what()` returns "FILE: CAUSE. NEXT STEP."
class Error : public std::runtime_error {
 public:
  /// `cause` includes the location of the error, and has no full stop.
  Error(ErrorKind kind, std::string cause, NextStep next = {}, std::string file = {});

  ErrorKind kind() const { return kind_; }
  const std::string& cause() const { return cause_; }
  const NextStep& next() const { return next_; }
  const std::string& next_step() const { return next_.text; }
  Advice advice() const { return next_.advice; }
  const std::string& file() const { return file_; }

  /// Returns a copy that names `file`, unless this error already names a file.
  Error with_file(const std::string& file) const;

 private:
  ErrorKind kind_;
  std::string cause_;
  NextStep next_;
  std::string file_;
};

}  // namespace mka
