#include <algorithm>
#include <format>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/internal/text.hpp>
#include <mka/state/rows.hpp>
#include <utility>

namespace mka {
namespace {

constexpr std::uint32_t first_change_log_format = 3;
constexpr std::size_t max_listed_gaps = 6;

/// Returns the columns that `step` changes without logging their cells.
std::vector<ColumnRef> list_unlogged_columns(const Schema& schema, const ChangeCodec& codec,
                                             const StepDigest& step) {
  std::vector<ColumnRef> columns;
  if (step.change_log.empty()) {
    for (const StepDigest::Column& entry : step.columns) {
      if (schema.tables[entry.column.table].kind != TableKind::clock)
        columns.push_back(entry.column);
    }
    return columns;
  }
  columns = codec.decode_missing_columns(step.change_log);
  std::erase_if(columns, [&](ColumnRef column) { return step.find(column) == nullptr; });
  return columns;
}

/// Returns the gaps in the steps of `range` for which `is_counted(step)` is true.
template <class Predicate>
std::vector<HistoryGap> collect_gaps(const Recording& recording, StepRange range,
                                     const Predicate& is_counted) try {
  const ChangeCodec codec(recording.get_schema());
  std::map<ColumnRef, HistoryGap> gaps;
  StepReader reader(recording, range.from);
  RecordedStep step;
  for (std::uint64_t last = range.from; last < range.to && reader.read_next(step); ++last) {
    if (!is_counted(step.step)) continue;
    for (const ColumnRef column :
         list_unlogged_columns(recording.get_schema(), codec, step.digest)) {
      HistoryGap& gap = gaps.try_emplace(column, HistoryGap{column, step.step}).first->second;
      gap.last_step = step.step;
      ++gap.step_count;
    }
  }
  std::vector<HistoryGap> list;
  list.reserve(gaps.size());
  for (const auto& [column, gap] : gaps) list.push_back(gap);
  return list;
} catch (const Error& error) {
  throw error.with_file(recording.get_name());
}

bool has_keyframe_at(const Recording& recording, std::uint64_t step) {
  return recording.get_keyframes()[recording.get_keyframe_index(step)].step == step;
}

/// Returns advice that names the readable steps before and after `gaps`.
std::string format_gap_advice(const Recording& recording, std::span<const HistoryGap> gaps) {
  if (gaps.empty()) return "Use a step that has an intact keyframe";
  const std::uint64_t end = std::ranges::min(gaps, {}, &HistoryGap::first_step).first_step - 1;
  const std::uint64_t last_gap_step = std::ranges::max(gaps, {}, &HistoryGap::last_step).last_step;
  const auto& keyframes = recording.get_keyframes();
  const std::uint64_t start = keyframes[recording.get_keyframe_index(end)].step;
  std::string advice = start == end ? std::format("Use step {}", end)
                                    : std::format("Use steps {} to {}", start, end);
  if (const std::size_t next = recording.get_keyframe_index(last_gap_step - 1) + 1;
      next < keyframes.size())
    advice += std::format(", or start at the keyframe of step {}", keyframes[next].step);
  return advice;
}

}  // namespace

void WriterNames::add_names(const StepDigest& step_digest) {
  for (const std::string& name : step_digest.writer_names) add_name(name);
}

void WriterNames::add_names(const WriterNames& other) {
  for (const auto& [id, names] : other.names_) names_[id].insert(names.begin(), names.end());
}

std::set<std::string> WriterNames::find_names(std::uint16_t id) const {
  const auto entry = names_.find(id);
  return entry == names_.end() ? std::set<std::string>() : entry->second;
}

RecordedHistory::RecordedHistory(Recording recording) : recording_(std::move(recording)) {}

/// Returns false if keyframe `index` is unreadable, and the steps before it can replace it.
bool RecordedHistory::try_load_keyframe(std::size_t index) try {
  const Save keyframe = recording_.open_keyframe(index);
  const std::uint64_t step = recording_.get_keyframes()[index].step;
  if (keyframe.schema().tables != recording_.get_schema().tables &&
      is_attached_schema(recording_.get_schema()))
    throw Error(ErrorKind::damaged,
                std::format("the keyframe at step {} has another schema", step));
  auto state = std::make_unique<LoggedState>(keyframe, keyframe.digest());
  if (state->get_step() != step) {
    throw Error(ErrorKind::damaged,
                std::format("the keyframe at step {} contains the state of step {}", step,
                            state->get_step()));
  }
  state_ = std::move(state);
  reader_.emplace(recording_, step, &state_->schema());
  has_pending_keyframe_ = false;
  return true;
} catch (const Error& error) {
  if (index == 0 || recording_.get_keyframes()[index].is_replacement ||
      error.kind() == ErrorKind::system)
    throw error.with_file(recording_.get_name());
  return false;
}

/// Loads the current step's keyframe, if it replaces the state or supplies missing cells.
void RecordedHistory::apply_keyframe() {
  if (!std::exchange(has_pending_keyframe_, false)) return;
  const std::uint64_t step = state_->get_step();
  if (recording_.is_replaced(step) || !state_->list_missing_columns().empty())
    try_load_keyframe(recording_.get_keyframe_index(step));
}

LoggedState& RecordedHistory::seek(std::uint64_t step, const ProgressCallback& on_progress) {
  require_step_range(recording_, {step, step});
  for (std::size_t index = recording_.get_keyframe_index(step);; --index) {
    const std::uint64_t keyframe_step = recording_.get_keyframes()[index].step;
    const bool can_continue =
        state_ && state_->get_step() >= keyframe_step && state_->get_step() <= step;
    if (can_continue || try_load_keyframe(index)) break;
  }
  while (state_->get_step() < step) {
    advance();
    if (on_progress) on_progress(state_->get_step(), step);
  }
  apply_keyframe();
  return *state_;
}

LoggedState& RecordedHistory::advance(const LoggedState::CaptureCallback& on_capture,
                                      bool expands_digest) {
  const std::uint64_t next_step = state_->get_step() + 1;
  require_step_range(recording_, {next_step, next_step});
  try {
    apply_keyframe();
    reader_->read_next(step_);
    writer_names_.add_names(step_.digest);
    if (expands_digest) {
      step_.digest = state_->apply_and_expand_step(step_, on_capture);
    } else {
      state_->apply_step(step_, on_capture);
    }
  } catch (const Error& error) {
    state_.reset();
    throw error.with_file(recording_.get_name());
  } catch (...) {
    state_.reset();
    throw;
  }
  has_pending_keyframe_ = has_keyframe_at(recording_, next_step);
  return *state_;
}

std::vector<ColumnRef> list_column_with_keys(const Schema& schema, ColumnRef column) {
  std::vector<ColumnRef> columns{column};
  for (std::size_t key = 0; key < count_identifying_columns(schema.tables[column.table]); ++key)
    columns.push_back({column.table, key});
  return columns;
}

bool can_have_history(const Recording& recording) {
  return recording.get_format_version() >= first_change_log_format &&
         is_attached_schema(recording.get_schema());
}

std::vector<HistoryGap> find_history_gaps(const Recording& recording, StepRange range) {
  return collect_gaps(recording, range, [](std::uint64_t /*step*/) { return true; });
}

std::vector<HistoryGap> find_blocking_gaps(const Recording& recording, StepRange range,
                                           std::span<const ColumnRef> columns) {
  const Keyframe& start = recording.get_keyframes()[recording.get_keyframe_index(range.from)];
  // A keyframe supplies the cells that its own step omits.
  std::vector<HistoryGap> gaps =
      collect_gaps(recording, {start.step, range.to},
                   [&](std::uint64_t step) { return !has_keyframe_at(recording, step); });
  std::erase_if(gaps, [&](const HistoryGap& gap) {
    return !columns.empty() && !std::ranges::contains(columns, gap.column);
  });
  return gaps;
}

bool has_complete_history(const Recording& recording, StepRange range) {
  return can_have_history(recording) && find_blocking_gaps(recording, range).empty();
}

std::string format_history_gaps(const Schema& schema, std::span<const HistoryGap> gaps) {
  std::vector<std::string> texts;
  for (const auto& [column, first_step, last_step, step_count] : gaps) {
    const std::string name = schema.format_column_name(column);
    if (step_count == 1) {
      texts.push_back(std::format("{} in step {}", name, first_step));
    } else if (step_count == last_step - first_step + 1) {
      texts.push_back(std::format("{} in steps {} to {}", name, first_step, last_step));
    } else {
      texts.push_back(
          std::format("{} in {} steps from {} to {}", name, step_count, first_step, last_step));
    }
  }
  return format_list(texts, max_listed_gaps);
}

Error make_history_error(const Recording& recording, std::span<const HistoryGap> gaps,
                         const Error& game_error) {
  const std::string missing =
      gaps.empty() ? "changes that an omitted or corrupt keyframe would supply"
                   : "the changes of " + format_history_gaps(recording.get_schema(), gaps);
  return {game_error.kind(),
          std::format("the recording is missing {}, and cannot be replayed: {}", missing,
                      game_error.cause()),
          std::format("{}{}. To log every change, record with a larger "
                      "history budget, such as MKA_HISTORY_BUDGET=100",
                      format_gap_advice(recording, gaps),
                      recording.is_watched() ? "" : ", or use a program that contains the game"),
          recording.get_name()};
}

}  // namespace mka
