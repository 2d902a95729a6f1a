#include <algorithm>
#include <format>
#include <mka/diff/recording_diff.hpp>
#include <mka/internal/enumerators.hpp>
#include <mka/internal/replay/command_text.hpp>
#include <mka/internal/replay/recorded_calls.hpp>
#include <mka/internal/text.hpp>
#include <numeric>
#include <utility>

#include <mka/internal/divergence/analysis.hpp>
#include <mka/internal/divergence/columns.hpp>

namespace mka {

static_assert(covers_enum(difference_kind_traits));

namespace {

using namespace diff;

/// A position in a recording, with the digest that the step digests reconstruct for it.
struct RecordingCursor {
  explicit RecordingCursor(const Recording& file)
      : recording(&file), reader(file), digest(file.get_start_state().digest()) {
    current.step = file.get_first_step();
    current.fingerprint = digest.fingerprint;
  }

  void advance() {
    if (recording->is_replaced(current.step))
      digest = recording->open_keyframe(recording->get_keyframe_index(current.step)).digest();
    reader.read_next(current);
    advance_digest(current.digest, digest);
    names.add_names(current.digest);
    has_change_logs = has_change_logs || !current.digest.change_log.empty();
    // Peers may receive a step's commands in any order, so compare them in execution order.
    executed.clear();
    for (std::size_t index = 0; index < current.commands.size(); ++index) {
      executed.emplace_back(current.commands[index], current.outcomes[index]);
    }
    std::ranges::stable_sort(executed, {}, [](const ExecutedCommand& entry) {
      return std::pair(entry.first.player, entry.first.sequence);
    });
  }

  using ExecutedCommand = std::pair<Command, Outcome>;

  const Recording* recording;
  StepReader reader;
  Digest digest;
  RecordedStep current;
  std::vector<ExecutedCommand> executed;
  WriterNames names;
  bool has_change_logs = false;  ///< If so, `digest` lacks the logged columns.
};

bool have_same_state(const RecordingCursor& a, const RecordingCursor& b) {
  return a.current.fingerprint == b.current.fingerprint;
}

bool have_same_commands(const RecordingCursor& a, const RecordingCursor& b) {
  return std::ranges::equal(a.executed, b.executed, {}, &RecordingCursor::ExecutedCommand::first,
                            &RecordingCursor::ExecutedCommand::first);
}

bool have_same_results(const RecordingCursor& a, const RecordingCursor& b) {
  return have_same_state(a, b) && a.executed == b.executed;
}

bool have_same_length(const RecordingCursor& a, const RecordingCursor& b) {
  return a.recording->get_first_step() == b.recording->get_first_step() &&
         a.recording->get_last_step() == b.recording->get_last_step();
}

using EqualityTest = bool (*)(const RecordingCursor&, const RecordingCursor&);

/// Groups the `present` cursors by `are_equal` in `diff`. Returns false, and changes nothing, if
/// all are equal.
bool split_into_groups(std::span<const RecordingCursor> cursors,
                       std::span<const std::size_t> present, EqualityTest are_equal,
                       RecordingDiff& diff) {
  const auto equals_first = [&](std::size_t index) {
    return are_equal(cursors[present[0]], cursors[index]);
  };
  if (std::ranges::all_of(present, equals_first)) return false;
  for (std::size_t index = 0; index < cursors.size(); ++index) {
    if (!std::ranges::contains(present, index)) {
      diff.absent.push_back(index);
      continue;
    }
    const auto own = std::ranges::find_if(diff.groups, [&](const auto& group) {
      return are_equal(cursors[group[0]], cursors[index]);
    });
    (own == diff.groups.end() ? diff.groups.emplace_back() : *own).push_back(index);
  }
  std::ranges::stable_sort(diff.groups, std::greater(),
                           [](const auto& group) { return group.size(); });
  if (2 * diff.groups[0].size() > present.size()) {
    for (const auto& group : std::span(diff.groups).subspan(1)) diff.outliers.append_range(group);
    std::ranges::sort(diff.outliers);
  }
  diff.step = cursors[present[0]].current.step;
  return true;
}

/// Returns the index of the keyframe with the result of `step`, which must follow the first step.
std::optional<std::size_t> find_result_keyframe(const Recording& recording, std::uint64_t step) {
  const auto index = find_next_keyframe(recording, step);
  return index && recording.get_keyframes()[*index].step == step ? index : std::nullopt;
}

/// Copies the columns that `state` lacks from the keyframe of its step, if that one is intact.
void copy_keyframe_columns(const Recording& recording, LoggedState& state,
                           std::vector<DesyncNote>& notes) try {
  const std::vector<ColumnRef> missing_columns = state.list_missing_columns();
  if (missing_columns.empty() || state.get_step() == recording.get_first_step()) return;
  const auto index = find_result_keyframe(recording, state.get_step());
  if (!index) return;
  const Save keyframe = recording.open_keyframe(*index);
  if (keyframe.schema().tables != state.schema().tables ||
      keyframe.digest().fingerprint != state.get_digest().fingerprint)
    return;
  Workers caller(1);
  keyframe.verify(caller);
  for (const ColumnRef column : missing_columns) {
    // Without a hash, the step's log has only deltas, which cannot prove a cell's writer.
    if (state.has_hash(column)) state.copy_column(keyframe, column);
  }
} catch (const Error& error) {
  if (error.kind() == ErrorKind::system) throw;
  notes.push_back({NoteKind::keyframe_comparison_failed, {error.cause()}});
}

/// The states of two recordings at their first difference, from their change logs and keyframes.
class LoggedPair {
 public:
  LoggedPair(const RecordingCursor& a, const RecordingCursor& b, bool were_equal_before)
      : histories_{RecordedHistory(*a.recording), RecordedHistory(*b.recording)} {
    const std::uint64_t step = a.current.step;
    for (RecordedHistory& history : histories_)
      history.seek(std::max(step, history.get_recording().get_first_step() + 1) - 1);
    // A replacement of one state may have made them differ.
    has_common_start_ = were_equal_before && get_state(0).get_digest().fingerprint ==
                                                 get_state(1).get_digest().fingerprint;
    for (const std::size_t run : {0U, 1U}) {
      for (const ColumnRef column : get_state(run).list_missing_columns()) {
        if (has_common_start_ && get_state(1 - run).has_cells(column))
          get_state(run).copy_column(get_state(1 - run), column);
      }
    }
    for (RecordedHistory& history : histories_) {
      if (history.get_state().get_step() < step) history.advance({}, were_equal_before);
    }
  }

  /// Replaces the digests of `inputs` with complete ones, and adds the cells.
  void set_inputs(const WriterNames& names, DivergenceInputs& inputs) {
    std::vector<std::string> unknown_names;
    for (RecordedHistory& history : histories_) {
      if (can_have_history(history.get_recording()))
        copy_keyframe_columns(history.get_recording(), history.get_state(), inputs.notes);
    }
    digests_ = {get_state(0).get_digest(), get_state(1).get_digest()};
    auto& runs = inputs.logged_runs.emplace();
    for (const std::size_t run : {0U, 1U}) {
      const LoggedState& state = get_state(run);
      const RecordedStep& step = histories_[run].get_last_step();
      for (const ColumnRef column : mask_unknown_hashes(state, digests_[1 - run], digests_[run])) {
        std::string name = inputs.schema.format_column_name(column);
        if (!std::ranges::contains(unknown_names, name)) unknown_names.push_back(std::move(name));
      }
      inputs.digests[run] = &digests_[run];
      if (inputs.step_digests) (*inputs.step_digests)[run] = &step.digest;
      runs[run] = {&state, state.list_missing_columns(),
                   has_common_start_ ? &state.get_last_changes() : nullptr,
                   make_recorded_history(histories_[run].get_recording(), step, names)};
    }
    if (!unknown_names.empty())
      inputs.notes.push_back({NoteKind::missing_hashes, {join_strings(unknown_names, ", ")}});
  }

 private:
  LoggedState& get_state(std::size_t run) { return histories_[run].get_state(); }

  std::array<RecordedHistory, 2> histories_;
  std::array<Digest, 2> digests_;
  bool has_common_start_ = false;
};

/// Analyzes the divergence of `a` and `b` at their current step.
Desync analyze_cursors(const RecordingCursor& a, const RecordingCursor& b, bool were_equal_before) {
  const Recording& first = *a.recording;
  WriterNames names = a.names;
  names.add_names(b.names);
  std::optional<LoggedPair> logged;
  DivergenceInputs inputs{.schema = first.get_schema(),
                          .runs = {first.get_name(), b.recording->get_name()},
                          .step = a.current.step,
                          .calendar = first.get_start_clock().calendar,
                          .resolve_writer = [&](const StepDigest::Writer& writer) {
                            return resolve_recorded_writer(first, a.current, names, writer);
                          }};
  if (first.get_schema().tables == b.recording->get_schema().tables) {
    inputs.digests = {&a.digest, &b.digest};
    if (were_equal_before && a.current.digest.has_details && b.current.digest.has_details)
      inputs.step_digests = {&a.current.digest, &b.current.digest};
    const bool has_stored_states =
        !were_equal_before || (find_result_keyframe(first, inputs.step) &&
                               find_result_keyframe(*b.recording, inputs.step));
    if (a.has_change_logs || b.has_change_logs || (has_stored_states && can_have_history(first)))
      logged.emplace(a, b, were_equal_before).set_inputs(names, inputs);
  } else {
    inputs.notes = {{NoteKind::other_recorded_columns}};
  }
  if (were_equal_before &&
      !(a.current.digest.calls.is_empty() && b.current.digest.calls.is_empty())) {
    const std::uint64_t from = std::max(first.get_first_step(), b.recording->get_first_step());
    inputs.calls = {read_call_profile(first, from, inputs.step),
                    read_call_profile(*b.recording, from, inputs.step)};
  }
  Desync desync = analyze_divergence(std::move(inputs));
  const bool has_origin =
      desync.external_write || (desync.divergence_source && is_attached_schema(first.get_schema()));
  if (desync.columns.size() > 1 && !has_origin) desync.notes.push_back({NoteKind::no_stage_plan});
  return desync;
}

void add_details(const RecordingCursor& a, const RecordingCursor& b, RecordingDiff& diff) {
  const auto [in_a, in_b] = diff.kind == DifferenceKind::commands
                                ? std::ranges::mismatch(a.executed, b.executed, {},
                                                        &RecordingCursor::ExecutedCommand::first,
                                                        &RecordingCursor::ExecutedCommand::first)
                                : std::ranges::mismatch(a.executed, b.executed);
  const auto format_entry = [&](const RecordingCursor& cursor, auto entry) {
    if (entry == cursor.executed.end()) return std::string();
    return format_command_line(cursor.recording->get_schema(), diff.step, entry->first,
                               entry->second);
  };
  if (diff.kind == DifferenceKind::commands) {
    diff.commands = {format_entry(a, in_a), format_entry(b, in_b)};
    return;
  }
  const bool is_after_step = diff.kind == DifferenceKind::results;
  // A replacement of the previous state is not the work of any routine in this step.
  const bool is_after_replacement =
      is_after_step &&
      (a.recording->is_replaced(diff.step - 1) || b.recording->is_replaced(diff.step - 1)) &&
      a.recording->get_fingerprint(diff.step - 1) != b.recording->get_fingerprint(diff.step - 1);
  diff.desync = analyze_cursors(a, b, is_after_step && !is_after_replacement);
  if (is_after_replacement)
    diff.desync->notes.push_back({NoteKind::state_replaced, {diff.step - 1}});
  if (is_after_step && in_a != a.executed.end()) {
    diff.desync->mismatched_command = static_cast<std::size_t>(
        std::ranges::find(a.current.commands, in_a->first) - a.current.commands.begin());
  }
}

std::vector<SetupDifference> find_setup_differences(std::span<const Recording> recordings) {
  std::vector<SetupDifference> differences;
  using enum SetupDifference::Kind;
  const auto compare_property = [&](SetupDifference::Kind kind, const auto& get_property) {
    const auto other = std::ranges::find_if(recordings, [&](const Recording& recording) {
      return get_property(recording) != get_property(recordings[0]);
    });
    if (other == recordings.end()) return;
    differences.push_back({kind, static_cast<std::size_t>(other - recordings.begin())});
  };
  compare_property(seed,
                   [](const Recording& recording) { return recording.get_start_clock().seed; });
  const auto compare_identity = [&](SetupDifference::Kind kind, auto member) {
    compare_property(kind, [&](const Recording& file) { return file.get_identity().*member; });
  };
  compare_identity(settings, &Identity::settings);
  compare_identity(mods, &Identity::mods);
  compare_identity(content, &Identity::content);
  compare_identity(rules_version, &Identity::rules_version);
  compare_identity(build, &Identity::build);
  return differences;
}

void require_one_game(std::span<const Recording> recordings) {
  const Recording& first = recordings[0];
  for (const Recording& recording : recordings) {
    if (recording.get_identity().game != first.get_identity().game ||
        recording.get_schema().commands != first.get_schema().commands) {
      throw Error(
          ErrorKind::incompatible,
          std::format("its game or its command schema differs from that of {}", first.get_name()),
          "Compare recordings of one game", recording.get_name());
    }
  }
}

/// The steps that at least two recordings contain.
struct Overlap {
  StepRange range;  ///< From the first shared state to the last.
  std::uint64_t step_count = 0;
};

Overlap compute_overlap(std::vector<Recording> recordings) {
  std::ranges::stable_sort(recordings, {}, &Recording::get_first_step);
  Overlap overlap{{recordings[1].get_first_step(), recordings[1].get_first_step()}};
  std::uint64_t covered_end = recordings[0].get_last_step();
  for (const Recording& recording : std::span(recordings).subspan(1)) {
    if (recording.get_first_step() > covered_end) {
      throw Error(ErrorKind::usage,
                  std::format("it shares no step with the recordings that start before it: it "
                              "starts at step {}, and they end at step {}",
                              recording.get_first_step(), covered_end),
                  {"See which steps each one holds", Advice::list_contents}, recording.get_name());
    }
    const std::uint64_t from = std::max(overlap.range.to, recording.get_first_step());
    overlap.range.to = std::max(from, std::min(covered_end, recording.get_last_step()));
    overlap.step_count += overlap.range.to - from;
    covered_end = std::max(covered_end, recording.get_last_step());
  }
  return overlap;
}

DifferenceKind find_first_difference(std::vector<RecordingCursor>& cursors, StepRange range,
                                     RecordingDiff& diff) {
  std::vector<std::size_t> present;
  for (std::uint64_t step = range.from; step <= range.to; ++step) {
    std::erase_if(present, [&](std::size_t index) {
      return cursors[index].recording->get_last_step() < step;
    });
    for (const std::size_t index : present) cursors[index].advance();
    if (split_into_groups(cursors, present, have_same_commands, diff))
      return DifferenceKind::commands;
    if (split_into_groups(cursors, present, have_same_results, diff))
      return DifferenceKind::results;
    for (std::size_t index = 0; index < cursors.size(); ++index) {
      if (std::max(range.from, cursors[index].recording->get_first_step()) != step) continue;
      while (cursors[index].current.step < step) cursors[index].advance();
      present.push_back(index);
    }
    if (split_into_groups(cursors, present, have_same_state, diff)) return DifferenceKind::start;
  }
  present.resize(cursors.size());
  std::iota(present.begin(), present.end(), std::size_t{0});
  return split_into_groups(cursors, present, have_same_length, diff) ? DifferenceKind::length
                                                                     : DifferenceKind::none;
}

}  // namespace

RecordingDiff diff_recordings(std::span<const Recording> recordings) {
  if (recordings.size() < 2)
    throw Error(ErrorKind::usage, "a comparison requires at least two recordings");
  require_one_game(recordings);
  const Overlap overlap = compute_overlap({recordings.begin(), recordings.end()});
  RecordingDiff diff{.shared_step_count = overlap.step_count,
                     .setup_differences = find_setup_differences(recordings)};
  std::vector<RecordingCursor> cursors(recordings.begin(), recordings.end());
  diff.kind = find_first_difference(cursors, overlap.range, diff);
  if (get_traits(diff.kind).is_divergence) {
    add_details(cursors[diff.groups[0][0]], cursors[diff.groups[1][0]], diff);
  }
  return diff;
}

}  // namespace mka
