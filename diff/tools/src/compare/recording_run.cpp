// A side of a comparison that is a series of recordings, one for each watch.

#include <format>
#include <map>
#include <mka/internal/divergence/logged_cells.hpp>
#include <mka/internal/replay/recorded_calls.hpp>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/internal/replay/series.hpp>
#include <mka/replay/segments.hpp>
#include <utility>

#include "compare/compared_run.hpp"

namespace mka::diff {
namespace {

Recording open_single_segment(const SourcePtr& file) {
  Recording recording(file);
  if (open_gameplay_segments(recording).size() == 1) return recording;
  throw Error(ErrorKind::usage, "the recording restarts, so its steps are not one run",
              "Cut out the segment to compare", recording.get_name());
}

class RecordingRun final : public ComparedRun {
 public:
  explicit RecordingRun(const SourcePtr& first_file) : first_(open_single_segment(first_file)) {}

  bool advance(const ComparedRun* leader) override {
    if (leader != nullptr) {
      // The leader has ended a watch early if the recording has more steps of it.
      if (advance_oldest_watch(
              [&](std::uint64_t number) { return !leader->is_watch_open(number); }))
        return true;
      const std::uint64_t number = leader->get_state().watch_number;
      if (number > watch_count_ && open_next_watch()) return true;
      if (advance_oldest_watch([&](std::uint64_t other) { return other == number; })) return true;
    }
    if (advance_oldest_watch([](std::uint64_t) { return true; }) || open_next_watch()) return true;
    if (!has_steps_) require_steps(first_);
    return false;
  }

  const RunState& get_state() const override { return state_; }
  bool is_watch_open(std::uint64_t watch_number) const override {
    return open_watches_.contains(watch_number);
  }
  const Schema& get_schema() const override { return current_->get_recording().get_schema(); }
  const Identity& get_identity() const override { return current_->get_recording().get_identity(); }

  std::uint64_t get_column_hash(ColumnRef column) override {
    const LoggedState& state = current_->get_state();
    if (state.has_hash(column)) return state.get_digest()[column].hash;
    throw Error(ErrorKind::damaged,
                std::format("the recording lacks the hash of {} at step {}",
                            get_schema().format_column_name(column), state_.step),
                "Compare the recording that it was cut from", current_->get_recording().get_name());
  }

  // Reads the step again, since expanding the diagnostics of every step would be slow.
  StepDetails read_details() override {
    const Recording& recording = current_->get_recording();
    const auto history = std::make_shared<RecordedHistory>(recording);
    history->seek(state_.is_initial ? state_.step : state_.step - 1);
    LoggedState& state = state_.is_initial ? history->get_state() : history->advance({}, true);
    StepDetails details{.digest = state.get_digest(),
                        .calendar = recording.get_start_clock().calendar,
                        .state = {history, &state},
                        .missing_columns = state.list_missing_columns()};
    const RecordedStep& step = history->get_last_step();
    if (!state_.is_initial && step.digest.changes.coverage != ChangeCoverage::none)
      details.history = make_recorded_history(recording, step, history->get_writer_names());
    if (!state_.is_initial) details.calls = read_call_profile(recording, 0, state_.step);
    const std::size_t keyframe = recording.get_keyframe_index(state_.step);
    if (recording.get_keyframes()[keyframe].step == state_.step &&
        (state_.is_initial || !recording.is_replaced(state_.step))) {
      const auto save = std::make_shared<const Save>(recording.open_keyframe(keyframe));
      details.digest = save->digest();
      details.state = save;
      details.missing_columns.clear();
    }
    return details;
  }

 private:
  /// Advances the oldest watch that `is_selected` accepts and that has a further step. Closes the
  /// selected watches before it, each of which must be intact.
  template <class Predicate>
  bool advance_oldest_watch(const Predicate& is_selected) {
    for (auto entry = open_watches_.begin(); entry != open_watches_.end();) {
      const auto& [number, history] = *entry;
      if (!is_selected(number)) {
        ++entry;
      } else if (history->get_state().get_step() < history->get_recording().get_last_step()) {
        const std::uint64_t step = history->advance().get_step();
        state_ = {number, step, history->get_last_step().fingerprint, false};
        current_ = history;
        has_steps_ = true;
        return true;
      } else {
        if (const auto corruption = history->get_recording().find_corruption())
          throw Error(*corruption);
        entry = open_watches_.erase(entry);
      }
    }
    return false;
  }

  bool open_next_watch() {
    const SourcePtr file = last_file_ ? open_next_in_series(last_file_) : first_.get_source();
    if (!file) return false;
    const Recording recording = last_file_ ? open_single_segment(file) : first_;
    last_file_ = file;
    current_ = open_watches_[++watch_count_] = std::make_shared<RecordedHistory>(recording);
    current_->seek(recording.get_first_step());
    state_ = {watch_count_, recording.get_first_step(), recording.get_start_state().fingerprint(),
              true};
    return true;
  }

  Recording first_;
  SourcePtr last_file_;
  std::map<std::uint64_t, std::shared_ptr<RecordedHistory>> open_watches_;  // By watch number.
  std::uint64_t watch_count_ = 0;
  bool has_steps_ = false;
  std::shared_ptr<RecordedHistory> current_;
  RunState state_;
};

}  // namespace

std::unique_ptr<ComparedRun> open_recording_run(const SourcePtr& first_file) {
  return std::make_unique<RecordingRun>(first_file);
}

}  // namespace mka::diff
