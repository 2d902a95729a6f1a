#include <algorithm>
#include <map>
#include <mka/diff/shrink.hpp>
#include <mka/state/command_wire.hpp>
#include <utility>

#include "worker/replay_worker.hpp"

namespace mka {
namespace {

using namespace diff;

/// Returns the script of all of `recording`, including an incomplete last step.
Script make_full_script(const Recording& recording) {
  recording.require_no_replacement("shrinking");
  Script script{recording.get_first_step(), recording.get_first_step(), {}};
  RecordedStep step;
  for (StepReader reader(recording); reader.read_next(step);) {
    script.to = step.step;
    script.steps.insert(script.steps.end(), step.commands.size(), step.step);
  }
  return script;
}

std::vector<std::size_t> list_retained_commands(const Script& script) {
  std::vector<std::size_t> retained;
  for (std::size_t command = 0; command < script.steps.size(); ++command) {
    if (script.steps[command] != 0 && script.steps[command] <= script.to)
      retained.push_back(command);
  }
  return retained;
}

/// Without a limit, text that fails only because of its length would cost one process per
/// character.
constexpr std::uint64_t max_attempts_per_field = 200;

/// Splits `contents` into the units that can be dropped: list items, bytes or UTF-8 characters.
std::vector<std::string_view> split_field(const ColumnInfo& field, std::string_view contents) {
  std::vector<std::string_view> pieces;
  while (!contents.empty()) {
    std::size_t size = is_pooled(field.type) ? 1 : get_cell_width(field.type);
    while (field.type == Type::string && size < contents.size() && (contents[size] & 0xC0) == 0x80)
      ++size;
    pieces.push_back(contents.substr(0, size));
    contents.remove_prefix(size);
  }
  return pieces;
}

/// Returns `command` with the contents of `field` replaced by the concatenated `pieces`.
Command replace_field(const RecordInfo& kind, const Command& command, std::size_t field,
                      std::span<const std::string_view> pieces) {
  std::string joined;
  for (const std::string_view piece : pieces) joined += piece;
  Command result{command.player, command.sequence, command.kind};
  FieldReader reader(command);
  for (std::size_t index = 0; index < kind.fields.size(); ++index) {
    if (has_contents(kind.fields[index])) {
      const std::string_view contents = reader.read_contents();
      set_field_contents(result, index, index == field ? joined : contents);
    } else {
      set_field(result, index, reader.read_value());
    }
  }
  return result;
}

/// The result of running and recording a script.
struct AttemptResult {
  SourcePtr recording;
  std::optional<FailureSignature> signature;
  std::uint64_t step = 0;  ///< The step of the failure.
};

class Shrinker {
 public:
  Shrinker(const SourcePtr& recording, const Launcher& launcher, const Catalog& catalog,
           const ShrinkOptions& options)
      : file_(recording),
        spec_{"attempt", launcher, options.audit.workers, {options.world}},
        catalog_(catalog),
        options_(options),
        audit_(options.audit),
        script_(make_full_script(file_.recording)) {
    audit_.locates_source = false;
  }

  ShrinkResult run() {
    best_ = record_script(file_, script_);
    uses_audit_ = !best_.signature;
    if (uses_audit_) audit_attempt(best_);
    if (!best_.signature) {
      throw Error(ErrorKind::usage, "it breaks no invariant, doesn't crash, and passes the audit",
                  {"To shorten a recording that only diverges, cut it", Advice::cut},
                  file_.recording.get_name());
    }
    truncate_at_failure();
    drop_commands();
    if (shorten_commands()) drop_commands();
    close_gaps();
    trim_start();
    return {best_.recording, best_.signature->format_description(), attempt_count_};
  }

 private:
  AttemptResult record_script(const SharedRecording& file, const Script& script) const {
    ReplayWorker worker(file, spec_, {.last = script.to});
    worker.await_start();
    Bytes recorded_bytes;
    AttemptResult result;
    try {
      const std::string broken = worker.record_script(script, recorded_bytes);
      if (!broken.empty()) result.signature = {FailureSignature::Kind::invariant, broken};
      result.step = worker.get_position();
    } catch (const Error&) {
      if (!worker.get_failure_signature()) throw;
      result.signature = worker.get_failure_signature();
      result.step = std::min(worker.get_position() + 1, script.to);
    }
    if (!recorded_bytes.empty()) result.recording = memory_source(std::move(recorded_bytes));
    return result;
  }

  void audit_attempt(AttemptResult& result) {
    const auto finding = audit(result.recording, spec_.launcher, catalog_, audit_).finding;
    if (!finding) return;
    if (!audit_.only) audit_.only = finding->trial;
    result.signature = {FailureSignature::Kind::trial,
                        std::string(get_trial_info(finding->trial).name)};
    result.step = finding->step;
  }

  /// Accepts `script` if its recording has the same failure signature, and returns whether it does.
  bool try_script(Script script) {
    if (options_.on_progress) options_.on_progress(attempt_count_, 0);
    ++attempt_count_;
    AttemptResult result = record_script(file_, script);
    if (result.recording == nullptr) return false;
    if (uses_audit_ && !result.signature) audit_attempt(result);
    if (result.signature != best_.signature) return false;
    if (!uses_audit_ && script.from != file_.recording.get_first_step()) {
      // It must also fail when it is loaded at its new start.
      const SharedRecording cut(result.recording);
      if (record_script(cut, make_full_script(cut.recording)).signature != best_.signature)
        return false;
    }
    script_ = std::move(script);
    best_ = std::move(result);
    truncate_at_failure();
    return true;
  }

  void truncate_at_failure() {
    if (best_.step >= script_.to) return;
    Script shorter = script_;
    shorter.to = best_.step;
    if (uses_audit_) try_script(std::move(shorter));
    if (!uses_audit_) script_.to = best_.step;
  }

  /// Delta debugging: tries to drop ranges of commands, halving their size down to single commands.
  void drop_commands() {
    for (std::size_t size = list_retained_commands(script_).size(); size > 0;) {
      bool dropped = false;
      std::vector<std::size_t> retained = list_retained_commands(script_);
      for (std::size_t first = 0; first < retained.size();) {
        Script reduced = script_;
        for (std::size_t index = first; index < std::min(first + size, retained.size()); ++index) {
          reduced.steps[retained[index]] = 0;
        }
        if (try_script(std::move(reduced))) {
          dropped = true;
          retained = list_retained_commands(script_);
        } else {
          first += size;
        }
      }
      if (size > 1 || !dropped) size = size == 1 ? 0 : (size + 1) / 2;
    }
  }

  /// Shortens the lists, text and bytes of the commands that are left. Returns whether any changed.
  bool shorten_commands() {
    RecordedStep step;
    std::size_t command_index = 0;
    for (StepReader reader(file_.recording); reader.read_next(step);) {
      for (Command& command : step.commands) {
        const auto& fields = file_.recording.get_schema().commands[command.kind].fields;
        for (std::size_t field = 0; field < fields.size(); ++field) {
          const bool retained =
              script_.steps[command_index] != 0 && script_.steps[command_index] <= script_.to;
          if (retained && (is_pooled(fields[field].type) || fields[field].items == any_length)) {
            command = shorten_field(command_index, command, field);
          }
        }
        ++command_index;
      }
    }
    return !edits_.empty();
  }

  /// Tries to drop ever smaller ranges of the pieces of `field`, as `drop_commands` does for
  /// commands.
  Command shorten_field(std::size_t command_index, const Command& command, std::size_t field) {
    const RecordInfo& kind = file_.recording.get_schema().commands[command.kind];
    auto pieces =
        split_field(kind.fields[field], make_field_reader(kind, command, field).read_contents());
    const std::uint64_t last_attempt = attempt_count_ + max_attempts_per_field;
    for (std::size_t size = pieces.size(); size > 0;) {
      const std::size_t before = pieces.size();
      for (std::size_t first = 0; first < pieces.size() && attempt_count_ < last_attempt;) {
        auto reduced = pieces;
        reduced.erase(
            reduced.begin() + static_cast<std::ptrdiff_t>(first),
            reduced.begin() + static_cast<std::ptrdiff_t>(std::min(first + size, reduced.size())));
        if (try_edit(command_index, replace_field(kind, command, field, reduced))) {
          pieces = std::move(reduced);
        } else {
          first += size;
        }
      }
      if (size > 1 || pieces.size() == before) size = size == 1 ? 0 : (size + 1) / 2;
    }
    return replace_field(kind, command, field, pieces);
  }

  bool try_edit(std::size_t command_index, Command command) {
    auto edits = edits_;
    edits[command_index] = std::move(command);
    Script script = script_;
    script.edited.clear();
    std::vector<Command> commands;
    for (const auto& [edited, replacement] : edits) {
      script.edited.push_back(edited);
      commands.push_back(replacement);
    }
    const Bytes message = CommandWire(file_.recording.get_schema()).encode(commands);
    script.edits.resize(message.size());
    std::ranges::copy(message, std::as_writable_bytes(std::span(script.edits)).begin());
    if (!try_script(std::move(script))) return false;
    edits_ = std::move(edits);
    return true;
  }

  /// Tries each command in the step of the one before it, then in the step after that.
  void close_gaps() {
    const std::vector<std::size_t> retained = list_retained_commands(script_);
    for (std::size_t index = 1; index < retained.size(); ++index) {
      const std::uint64_t gap = script_.steps[retained[index]] - script_.steps[retained[index - 1]];
      for (std::uint64_t new_gap = 0; new_gap < std::min<std::uint64_t>(gap, 2); ++new_gap) {
        Script closer = script_;
        for (const std::size_t later : std::span(retained).subspan(index))
          closer.steps[later] -= gap - new_gap;
        std::fill(closer.steps.begin() + static_cast<std::ptrdiff_t>(retained.back()) + 1,
                  closer.steps.end(), 0);
        if (try_script(std::move(closer))) break;
      }
    }
  }

  /// Finds the latest start that still fails, by binary search. It stays before the first retained
  /// command, since a later start would hide that command's effect in the start state.
  void trim_start() {
    const std::vector<std::size_t> retained = list_retained_commands(script_);
    const std::uint64_t first_required_step =
        retained.empty() ? script_.to : script_.steps[retained[0]];
    std::uint64_t too_late = first_required_step;
    for (std::uint64_t from = first_required_step - 1; too_late > script_.from + 1;
         from = script_.from + (too_late - script_.from) / 2) {
      Script later = script_;
      later.from = from;
      if (!try_script(std::move(later))) too_late = from;
      too_late = std::min(too_late, script_.to);
    }
  }

  SharedRecording file_;
  WorkerSpec spec_;
  const Catalog& catalog_;
  const ShrinkOptions& options_;
  AuditOptions audit_;
  Script script_;
  std::map<std::size_t, Command> edits_;  // The edits of `script_`, by command index.
  AttemptResult best_;
  bool uses_audit_ = false;
  std::uint64_t attempt_count_ = 0;
};

}  // namespace

ShrinkResult shrink(const SourcePtr& recording, const Launcher& launcher, const Catalog& catalog,
                    const ShrinkOptions& options) {
  return Shrinker(recording, launcher, catalog, options).run();
}

}  // namespace mka
