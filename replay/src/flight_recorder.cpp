#include <array>
#include <exception>
#include <format>
#include <mka/internal/process_events.hpp>
#include <mka/replay/flight_recorder.hpp>
#include <mka/replay/recorder.hpp>
#include <utility>

#include "flight_files.hpp"

namespace mka {
namespace {

/// A file holds this many steps beyond `FlightOptions::steps` before the other one is replaced, so
/// that a report is still complete after an undo of up to this many steps.
constexpr std::uint64_t undo_margin_steps = 4'096;

}  // namespace

/// Acts as the recorder's sink, so that it can enforce the budget on every write.
class FlightRecorder::State final : private ByteSink {
 public:
  State(Simulation& world, FlightOptions options, FileSystem& files)
      : world_(world), options_(std::move(options)), files_(files), flight_(acquire_files()) {
    start_file();
    if (!can_fit_two_files()) throw make_budget_error();
  }

  /// Writes the end frame, by which the next flight recorder recognizes a clean exit.
  ~State() override {
    if (!recorder_ || has_write_failed_ || std::uncaught_exceptions() > initial_exception_count_)
      return;
    if (is_inherited()) return;
    try {
      record_pending_restore();
      recorder_->finish();
    } catch (const std::exception&) {
      return;  // The files count as a crash, and are only retained longer.
    }
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  /// Returns whether this process is a child of `fork`, in which the files are the parent's.
  bool is_inherited() const { return fork_generation_ != detail::get_fork_generation(); }
  /// Returns a recorder of the same world in another slot.
  std::unique_ptr<State> create_successor() const {
    return std::make_unique<State>(world_, options_, files_);
  }

  std::span<const Outcome> record_step(std::span<const Command> commands) {
    record_pending_restore();
    // A failed step must remain the last one in the file, and the recorder rejects further steps. A
    // state that is too corrupt to save cannot start a file.
    if (!recorder_ || has_write_failed_ ||
        (!is_within_step_ && is_file_full() && !find_validation_error(world_))) {
      start_file();
    } else if (is_keyframe_due_) {
      recorder_->write_keyframe();
    }
    is_keyframe_due_ = false;
    recorder_->begin_step(commands);
    is_within_step_ = true;
    const auto outcomes = world_.step(commands);
    is_within_step_ = false;
    recorder_->end_step(outcomes);
    last_step_ = world_.clock().step;
    is_keyframe_due_ = (last_step_ - first_steps_[file_index_]) % options_.steps == 0;
    return outcomes;
  }

  StepRange write_report(const Path& output) {
    if (is_inherited()) return write_flight_report(flight_, output, files_, nullptr);
    record_pending_restore();
    return write_flight_report(flight_, output, files_, is_within_step_ ? nullptr : &world_);
  }

 private:
  /// Locks a slot, and archives the previous game's files in it.
  FlightFiles acquire_files() {
    if (options_.steps == 0)
      throw Error(ErrorKind::usage, "FlightOptions::steps is 0, and must be at least 1");
    const detail::LockFile directory_lock = lock_flight_directory(options_.folder);
    FlightFiles current = FlightFiles::acquire_slot(options_.folder, files_, slot_lock_);
    clean_exit_bytes_ = current.archive_last_game();
    return current;
  }

  /// After a restore to a state within the current file, the recorder records it. Any other state
  /// starts a new file, so that the earlier steps are retained.
  void record_pending_restore() {
    if (is_within_step_ || world_.get_restore_count() == restore_count_) return;
    const std::uint64_t step = world_.clock().step;
    if (recorder_ && !has_write_failed_ && step >= first_steps_[file_index_] &&
        (step <= last_step_ || recorder_->has_recorded_state())) {
      recorder_->catch_up();
    } else {
      start_file();
    }
    restore_count_ = world_.get_restore_count();
    last_step_ = step;
    is_keyframe_due_ = false;
  }

  bool can_fit_two_files() const { return start_bytes_ <= options_.budget_bytes / 5 * 2; }

  bool is_file_full() const {
    const std::uint64_t budget = options_.budget_bytes;
    // If two files no longer fit in the budget, only one is retained at a time.
    const std::uint64_t limit = can_fit_two_files() ? budget / 2 : start_bytes_ / 2 + budget / 2;
    const std::uint64_t step_count = world_.clock().step - first_steps_[file_index_];
    const bool can_fit_keyframe = file_bytes_[file_index_] + 2 * start_bytes_ < limit;
    return (step_count >= options_.steps && step_count - options_.steps >= undo_margin_steps) ||
           (is_keyframe_due_ && !can_fit_keyframe) ||
           (file_bytes_[file_index_] > start_bytes_ && file_bytes_[file_index_] >= limit);
  }

  void start_file() {
    const std::uint64_t step = world_.clock().step;
    // If this function throws, the retry must replace the same file, not the intact one.
    if (recorder_ && step > first_steps_[file_index_]) file_index_ = 1 - file_index_;
    recorder_.reset();
    file_.reset();
    discard_file(file_index_);
    if (file_bytes_[1 - file_index_] != 0 && first_steps_[1 - file_index_] >= step)
      discard_file(1 - file_index_);
    file_ = files_.create(flight_.get_paths()[file_index_]);
    first_steps_[file_index_] = last_step_ = step;
    recorder_.emplace(
        static_cast<ByteSink&>(*this), world_,
        RecorderOptions{.keyframe_interval = 0, .history_budget = options_.history_budget});
    start_bytes_ = file_bytes_[file_index_];
  }

  void discard_file(std::size_t file_index) {
    files_.remove(flight_.get_paths()[file_index]);
    file_bytes_[file_index] = 0;
  }

  void append(ByteSpan bytes) override {
    has_write_failed_ = true;
    const std::uint64_t required_bytes = file_bytes_[file_index_] + bytes.size();
    if (required_bytes > options_.budget_bytes) throw make_budget_error();
    if (clean_exit_bytes_ != 0 &&
        required_bytes + file_bytes_[1 - file_index_] + clean_exit_bytes_ > options_.budget_bytes) {
      flight_.remove_clean_exit_files();
      clean_exit_bytes_ = 0;
    }
    if (required_bytes + file_bytes_[1 - file_index_] > options_.budget_bytes)
      discard_file(1 - file_index_);
    file_bytes_[file_index_] = required_bytes;
    file_->append(bytes);
    has_write_failed_ = false;
  }

  Error make_budget_error() const {
    return {ErrorKind::usage,
            std::format("a budget of {} bytes is too small for this world", options_.budget_bytes),
            "Allow at least two and a half times the size of a save", format_path(options_.folder)};
  }

  Simulation& world_;
  FlightOptions options_;
  FileSystem& files_;
  std::optional<detail::LockFile> slot_lock_;
  std::uint64_t clean_exit_bytes_ = 0;
  FlightFiles flight_;  // Its initializer sets the two members above.
  std::array<std::uint64_t, 2> file_bytes_ = {};
  std::size_t file_index_ = 0;
  std::array<std::uint64_t, 2> first_steps_ = {};
  std::uint64_t last_step_ = 0;
  std::uint64_t restore_count_ = world_.get_restore_count();
  std::uint64_t start_bytes_ = 0;
  bool is_within_step_ = false;
  bool is_keyframe_due_ = false;
  bool has_write_failed_ = false;
  unsigned fork_generation_ = detail::get_fork_generation();
  int initial_exception_count_ = std::uncaught_exceptions();
  std::unique_ptr<OutputFile> file_;
  std::optional<Recorder> recorder_;
};

FlightRecorder::FlightRecorder(Simulation& world, FlightOptions options, FileSystem& files)
    : state_(std::make_unique<State>(world, std::move(options), files)) {}

FlightRecorder::FlightRecorder(FlightRecorder&&) noexcept = default;
FlightRecorder& FlightRecorder::operator=(FlightRecorder&&) noexcept = default;
FlightRecorder::~FlightRecorder() = default;

std::span<const Outcome> FlightRecorder::step(std::span<const Command> commands) {
  if (state_->is_inherited()) state_ = state_->create_successor();
  return state_->record_step(commands);
}

StepRange FlightRecorder::write(const Path& output) const { return state_->write_report(output); }

StepRange write_flight(const Path& directory, const Path& output, FileSystem& files) {
  const detail::LockFile directory_lock = lock_flight_directory(directory);
  return write_flight_report(FlightFiles::choose_for_report(directory, files), output, files,
                             nullptr);
}

}  // namespace mka
