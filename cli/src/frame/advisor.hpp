#pragma once

#include <memory>
#include <mka/catalog.hpp>
#include <mka/error.hpp>
#include <mka/replay/recording.hpp>
#include <optional>
#include <string>

namespace mka::cli {

/// Decides which subcommands of this program can work on a file, and words next steps accordingly.
/// That depends on whether the program has the file's game, on whether that is watched or
/// restorable, and on whether a recording holds its history. Thread-safe.
class Advisor {
 public:
  explicit Advisor(Catalog catalog = {});

  /// Returns what to do instead of `next`, as formatted text, if its subcommand cannot work on
  /// `recording`.
  std::optional<std::string> find_alternative(const NextStep& next,
                                              const Recording& recording) const;
  /// Returns whether this program can show every state of `recording`.
  bool can_read_states(const Recording& recording) const;

  /// Returns `next.text`, followed by the subcommand or flag that implements `next.advice`. If that
  /// cannot work on the file at the path `file`, returns an alternative.
  std::string format_next_step(const NextStep& next, const std::string& file) const;
  /// Returns a copy of `error` whose next step is formatted by `format_next_step`.
  Error add_command_hint(const Error& error) const;

 private:
  /// Returns null if the program has no game that is compatible with `recording`.
  std::shared_ptr<const Definition> find_game(const Recording& recording) const;
  std::optional<std::string> find_replay_alternative(const NextStep& next,
                                                     const Recording& recording) const;
  std::optional<std::string> find_save_alternative(const NextStep& next,
                                                   const SourcePtr& source) const;
  std::optional<std::string> find_file_alternative(const NextStep& next,
                                                   const std::string& file) const;

  Catalog catalog_;
};

}  // namespace mka::cli
