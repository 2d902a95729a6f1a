#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <cstdlib>
#include <format>
#include <mka/catalog.hpp>
#include <mka/replay/recorder.hpp>
#include <utility>
#include <vector>

#include "log/change_recorder.hpp"
#include "log/log_writer.hpp"
#include "recording_file.hpp"

namespace mka {
namespace {

std::uint32_t get_history_budget(const RecorderOptions& options) {
  const char* const value = std::getenv("MKA_HISTORY_BUDGET");
  const std::string text =
      boost::trim_copy(std::string(value == nullptr ? "" : value), std::locale::classic());
  if (text.empty()) return options.history_budget;
  if (const auto budget = parse_cell(Type::u32, text); budget && *budget <= max_history_budget)
    return static_cast<std::uint32_t>(*budget);
  throw Error(
      ErrorKind::usage, std::format("MKA_HISTORY_BUDGET is '{}'", text),
      std::format(
          "Set it to a multiple of the diagnostics' size from 1 to {}, or to 0 to log no cells",
          max_history_budget));
}

}  // namespace

class Recorder::State {
 public:
  State(std::unique_ptr<RecordingFile> file, ByteSink* sink, Simulation& world,
        const RecorderOptions& options)
      : file_(std::move(file)),
        world_(world),
        options_(options),
        log_(file_ ? *file_ : *sink, world.schema(),
             {.is_new_game = options.new_game, .is_watched = options.watched}),
        digest_builder_(world),
        restore_count_(world.get_restore_count()) {
    digest_builder_.reset_writer_names();
    log_.append_keyframe(world_, world_.workers());
    log_.flush();
    next_keyframe_step_ = log_.get_last_step() + options.keyframe_interval;
    reset_fingerprint_cache();
    if (const std::uint32_t budget = get_history_budget(options); budget > 0) {
      if (auto change_log = world.create_change_log())
        change_recorder_.emplace(world, std::move(change_log), budget);
    }
    if (file_ && options.live) backup_path_ = file_->commit();
  }

  Simulation& get_world() { return world_; }
  const std::optional<Path>& get_backup_path() const { return backup_path_; }
  std::uint64_t get_bytes_written() const { return log_.get_bytes_written(); }

  /// Returns the rewound steps to append again to reach the current state, newest first. Returns an
  /// empty vector if the state is on the active branch, and nothing if it was never recorded.
  std::optional<std::vector<RecentSteps::Step>> find_redo_steps() {
    const auto is_on_active_branch = [&](std::uint64_t step, std::uint64_t fingerprint) {
      return step >= first_cached_step_ && step <= log_.get_last_step() &&
             get_cached_fingerprint(step) == fingerprint;
    };
    std::vector<RecentSteps::Step> steps;
    if (is_on_active_branch(world_.clock().step, world_.fingerprint())) return steps;
    if (world_.has_repair_after(restore_count_)) return std::nullopt;
    for (const auto& step :
         recent_.find_steps_leading_to(world_.clock().step, world_.fingerprint())) {
      steps.push_back(step);
      if (!is_on_active_branch(step.number - 1, step.previous_fingerprint)) continue;
      // A redo would hide that desync, so a repair to a predicted state is a replacement.
      if (world_.clock().step <= log_.get_last_step() && has_diverged_from(step)) break;
      return steps;
    }
    return std::nullopt;
  }

  /// Returns whether the active branch ran the commands of `rewound_step` from the same state, and
  /// got another result.
  bool has_diverged_from(const RecentSteps::Step& rewound_step) {
    const auto active = recent_.find_steps_leading_to(rewound_step.number,
                                                      get_cached_fingerprint(rewound_step.number));
    return !active.empty() && std::ranges::equal(active.front().commands, rewound_step.commands);
  }

  void record_pending_restore() {
    if (!log_.is_between_steps() || world_.get_restore_count() == restore_count_ ||
        world_.is_in_mid_step())
      return;
    const std::uint64_t step = world_.clock().step;
    const std::uint64_t fingerprint = world_.fingerprint();
    const bool is_cached = step >= first_cached_step_ && step <= log_.get_last_step();
    if (const auto steps = find_redo_steps()) {
      const std::uint64_t fork_step = step - steps->size();
      if (fork_step < log_.get_last_step())
        log_.append_rewind(fork_step, get_cached_fingerprint(fork_step));
      for (auto redo_step = steps->rbegin(); redo_step != steps->rend(); ++redo_step) {
        log_.append_step(*redo_step);
        cache_fingerprint(redo_step->next_fingerprint);
      }
      // A redo may repeat a gap of any age, and does not repeat the keyframe that ended it.
      if (change_recorder_) change_recorder_->on_restore(steps->empty() ? fork_step : 0);
      digest_builder_.restart(steps->empty() ? fork_step : 0);
      // Reschedule a discarded or skipped keyframe, in phase with the interval.
      const std::uint64_t interval = options_.keyframe_interval;
      next_keyframe_step_ = std::max(next_keyframe_step_, step + 1);
      if (interval != 0)
        next_keyframe_step_ = step + 1 + (next_keyframe_step_ - step - 1) % interval;
    } else {
      log_.append_replacement(world_, fingerprint, world_.workers());
      if (change_recorder_) {
        change_recorder_->on_restore(std::max<std::uint64_t>(step, 1) - 1);
        change_recorder_->on_keyframe();
      }
      next_keyframe_step_ = step + options_.keyframe_interval;
      get_cached_fingerprint(step) = fingerprint;
      if (!is_cached) reset_fingerprint_cache();
      digest_builder_.restart(0);
    }
    restore_count_ = world_.get_restore_count();
    if (options_.live) log_.flush();
  }

  void begin_step(std::span<const Command> commands) {
    record_pending_restore();
    require_step(log_.get_last_step());
    log_.append_commands(commands, [this](ByteSpan payload) { recent_.add_commands(payload); });
    digest_builder_.begin_step();
    if (options_.live) log_.flush();
  }

  void end_step(std::span<const Outcome> outcomes) {
    require_step(log_.get_last_step() + 1);
    const SynchronizationPause pause(world_);
    StepDigest& digest = digest_builder_.end_step();
    if (change_recorder_) {
      change_recorder_->add_change_log(digest, get_cached_fingerprint(log_.get_last_step()),
                                       log_.get_bytes_written());
    }
    const std::size_t section_bytes = log_.append_result(
        outcomes, world_.fingerprint(), digest, [this, &digest](ByteSpan payload) {
          recent_.add_result(log_.get_last_step() + 1, get_cached_fingerprint(log_.get_last_step()),
                             world_.fingerprint(), payload, digest.change_log);
        });
    if (change_recorder_) change_recorder_->count_section(section_bytes);
    if (options_.live) log_.flush();
    cache_fingerprint(world_.fingerprint());
    if (options_.keyframe_interval != 0 && log_.get_last_step() == next_keyframe_step_)
      write_keyframe();
  }

  void write_keyframe() {
    digest_builder_.reset_writer_names();
    const auto skip_cause = log_.try_append_keyframe(world_, world_.workers());
    log_.flush();
    if (change_recorder_ && !skip_cause) change_recorder_->on_keyframe();
    // Each attempt validates the whole state, so retries back off.
    const std::uint64_t interval = options_.keyframe_interval;
    retry_delay_ =
        skip_cause ? std::min(std::max<std::uint64_t>(2 * retry_delay_, 1), interval) : 0;
    next_keyframe_step_ = log_.get_last_step() + (skip_cause ? retry_delay_ : interval);
    if (!skip_cause || std::exchange(has_warned_of_skip_, true)) return;
    print_warning(
        std::format("the state at step {} is too corrupt to store as a keyframe: {}. The steps are "
                    "still recorded",
                    log_.get_last_step(), *skip_cause));
  }

  void finish() {
    record_pending_restore();
    log_.finish();
    const auto file = std::move(file_);
    if (file && options_.live) file->confirm_ownership();
    if (file && !options_.live) backup_path_ = file->commit();
  }

 private:
  /// A longer rewind is indistinguishable from a repair, and is stored as a keyframe.
  static constexpr std::size_t max_cached_fingerprints = 4'096;

  std::uint64_t& get_cached_fingerprint(std::uint64_t step) {
    return fingerprints_[static_cast<std::size_t>(step % max_cached_fingerprints)];
  }

  void cache_fingerprint(std::uint64_t fingerprint) {
    get_cached_fingerprint(log_.get_last_step()) = fingerprint;
    if (log_.get_last_step() - first_cached_step_ == max_cached_fingerprints) ++first_cached_step_;
  }

  void reset_fingerprint_cache() {
    first_cached_step_ = log_.get_last_step();
    get_cached_fingerprint(log_.get_last_step()) = world_.fingerprint();
  }

  void require_step(std::uint64_t step) const {
    if (world_.clock().step == step) return;
    throw Error(ErrorKind::usage,
                std::format("the world is at step {}, and the recording expects it at step {}",
                            world_.clock().step, step),
                "Run every step through the recorder");
  }

  std::unique_ptr<RecordingFile> file_;
  std::optional<Path> backup_path_;
  Simulation& world_;
  RecorderOptions options_;
  LogWriter log_;
  RecentSteps recent_;
  StepDigestBuilder digest_builder_;
  std::optional<ChangeRecorder> change_recorder_;
  std::uint64_t restore_count_;
  std::uint64_t next_keyframe_step_ = 0;
  std::uint64_t retry_delay_ = 0;
  bool has_warned_of_skip_ = false;
  std::vector<std::uint64_t> fingerprints_ = std::vector<std::uint64_t>(max_cached_fingerprints);
  std::uint64_t first_cached_step_ = 0;
};

Recorder::Recorder(const Path& path, Simulation& world, const RecorderOptions& options,
                   FileSystem& files)
    : state_(std::make_unique<State>(std::make_unique<RecordingFile>(path, files), nullptr, world,
                                     options)) {}

Recorder::Recorder(ByteSink& sink, Simulation& world, const RecorderOptions& options)
    : state_(std::make_unique<State>(nullptr, &sink, world, options)) {}

Recorder::Recorder(Recorder&&) noexcept = default;
Recorder& Recorder::operator=(Recorder&&) noexcept = default;
Recorder::~Recorder() = default;

std::span<const Outcome> Recorder::step(std::span<const Command> commands) {
  begin_step(commands);
  const auto outcomes = state_->get_world().step(commands);
  end_step(outcomes);
  return outcomes;
}

void Recorder::begin_step(std::span<const Command> commands) { state_->begin_step(commands); }
void Recorder::end_step(std::span<const Outcome> outcomes) { state_->end_step(outcomes); }
void Recorder::write_keyframe() { state_->write_keyframe(); }
void Recorder::catch_up() { state_->record_pending_restore(); }
bool Recorder::has_recorded_state() const { return state_->find_redo_steps().has_value(); }
void Recorder::finish() { state_->finish(); }
const std::optional<Path>& Recorder::kept() const { return state_->get_backup_path(); }
std::uint64_t Recorder::get_bytes_written() const { return state_->get_bytes_written(); }

}  // namespace mka
