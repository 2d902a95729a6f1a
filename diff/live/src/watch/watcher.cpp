#include <atomic>
#include <boost/algorithm/string/trim.hpp>
#include <cstdlib>
#include <exception>
#include <format>
#include <functional>
#include <mka/catalog.hpp>
#include <mka/detail/diff/watcher.hpp>
#include <mka/internal/debug/target.hpp>
#include <mka/internal/process_events.hpp>
#include <mka/internal/replay/series.hpp>
#include <optional>
#include <utility>

#include <mka/internal/watch/reports.hpp>
#include "platform/exit_status.hpp"
#include "watch/tick_reporter.hpp"

namespace mka {
namespace {

using namespace diff;

std::string get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// Returns null unless `compare_programs` started this program. The channel serves one watcher
/// after another, and is never destroyed, since `exit` still uses it.
detail::Channel* get_compare_channel() {
  static const unsigned owner_generation = detail::get_fork_generation();
  static const auto* const channel = [] {
    auto inherited = detail::acquire_inherited_channel(compare_channel_variable);
    if (inherited) {
      set_exit_status_handler([](std::optional<int> status) {
        if (detail::get_fork_generation() == owner_generation)
          send_exit(*get_compare_channel(), status);
      });
    }
    return new std::shared_ptr<detail::Channel>(std::move(inherited));
  }();
  return channel->get();
}

Path get_recording_path(const WatchOptions& options) {
  const std::string path = get_environment_variable("MKA_RECORD");
  return path.empty() ? options.record : Path(path);
}

std::uint64_t get_keyframe_interval(const WatchOptions& options) {
  const std::string text =
      boost::trim_copy(get_environment_variable("MKA_KEYFRAMES"), std::locale::classic());
  if (text.empty()) return options.keyframe_interval;
  if (const auto interval = parse_cell(Type::u64, text)) return *interval;
  throw Error(ErrorKind::usage, "MKA_KEYFRAMES is '" + text + "'",
              "Set it to a number of ticks, or to 0 for none but the start");
}

}  // namespace

class TickWatcher::State {
 public:
  explicit State(const WatchOptions& options) : on_error_(options.on_error) {}

  /// Runs `work` unless the watching has ended. If it throws, the watching ends.
  template <class Work>
  void run_guarded(const Work& work) {
    if (!is_active_) return;
    try {
      work();
    } catch (const Error& error) {
      record_failure(error);
    } catch (const std::exception& error) {
      record_failure({ErrorKind::system, error.what()});
    }
  }

  void start(const WatchOptions& options, const std::function<Game()>& attach_game) {
    debug_target_ = DebugTarget::create_for_watch();
    // Two compared programs would record to the one file.
    if (channel_ == nullptr && !debug_target_) recorder_.emplace(get_recording_path(options));
    game_ = attach_game();
    if (recorder_) {
      recorder_->start(*game_.simulation, {.keyframe_interval = get_keyframe_interval(options),
                                           .history_budget = options.history_budget});
    }
    if (channel_ != nullptr) reporter_.emplace(*channel_, *game_.simulation).report_state();
    if (debug_target_) debug_target_->report_state(*game_.simulation);
    game_.set_part_observer(get_part_observer());
  }

  void tick() {
    if (recorder_) {
      recorder_->record_step();
    } else {
      game_.simulation->step({}, get_part_observer());
      reporter_ ? reporter_->report_state() : debug_target_->report_state(*game_.simulation);
    }
    game_.set_part_observer(get_part_observer());
  }

  void set_max_rewind(std::uint64_t tick_count) {
    if (reporter_) reporter_->set_max_rewind(tick_count);
    if (debug_target_) debug_target_->set_max_rewind(tick_count);
  }

  void rewind_to(std::uint64_t tick) {
    if (const std::uint64_t current_tick = game_.simulation->clock().step; tick > current_tick) {
      throw Error(
          ErrorKind::usage,
          std::format("the game rewound to tick {}, but it is only at tick {}", tick, current_tick),
          "Pass the number of ticks that the watch had counted when the state was saved");
    }
    game_.accept_restore(tick);
    game_.simulation->get_call_counter().discard_pending_calls();
    if (recorder_) recorder_->record_restore();
    if (reporter_) reporter_->discard_rewound_states();
    if (!debug_target_) return;
    debug_target_->report_state(*game_.simulation);
    game_.set_part_observer(get_part_observer());
  }

  void finalize(detail::ExitGuard::Reason reason) {
    run_guarded([&] {
      if (recorder_ && finishes_recording_) recorder_->finish();
      if (reporter_) reporter_->finish(!finishes_recording_);
      if (debug_target_) debug_target_->finish();
    });
    is_active_ = false;
    // `exit` may have been called from within a tick, so it frees nothing.
    reason == detail::ExitGuard::Reason::exit ? report_failure({}) : release_game();
  }

  /// Call it outside the guard's finalizer, since the game's handler may call `exit`.
  void report_failure() { report_failure(on_error_); }

  void leave_unfinished_if_unwinding() {
    if (std::uncaught_exceptions() > initial_exception_count_) finishes_recording_ = false;
  }

 private:
  StepObserver* get_part_observer() {
    if (reporter_) return &*reporter_;
    return debug_target_ ? debug_target_->get_observer() : nullptr;
  }

  void release_game() {
    recorder_.reset();
    reporter_.reset();
    game_ = {};
  }

  void record_failure(const Error& error) {
    is_active_ = false;
    failure_ = error;
    if (channel_ != nullptr) send_failure(*channel_, error);
    if (debug_target_) debug_target_->report_failure(error);
    release_game();
    detail::discard_file_size_signal();
  }

  void report_failure(const std::function<void(const Error&)>& handler) {
    if (!failure_) return;
    const Error error = *std::exchange(failure_, std::nullopt);
    if (handler) return handler(error);
    // `compare_programs` prints the failure that it was sent.
    if (channel_ != nullptr) return;
    print_warning(std::string("the game is no longer recorded: ") + error.what());
    detail::discard_file_size_signal();
  }

  std::function<void(const Error&)> on_error_;
  detail::Channel* channel_ = get_compare_channel();
  Game game_;
  std::optional<SeriesRecorder> recorder_;
  std::optional<TickReporter> reporter_;
  std::unique_ptr<DebugTarget> debug_target_;
  std::optional<Error> failure_;
  bool is_active_ = true;
  std::atomic<bool> finishes_recording_ = true;
  int initial_exception_count_ = std::uncaught_exceptions();
};

TickWatcher::TickWatcher(const WatchOptions& options,
                         const std::function<Game(PartWrapper)>& attach_game) {
  if (get_compare_channel() == nullptr && get_debug_channel() == nullptr &&
      get_recording_path(options).empty()) {
    return;
  }
  const detail::DeferredSignals deferred_signals;
  fork_generation_ = detail::get_fork_generation();
  state_ = std::make_shared<State>(options);
  guard_ = detail::ExitGuard(
      [state = state_](detail::ExitGuard::Reason reason) { state->finalize(reason); });
  const PartWrapper wrap_part = [guard = guard_,
                                 state = state_.get()](const std::function<void()>& work) {
    guard.run([&] {
      state->run_guarded(work);
      state->report_failure();
    });
  };
  guard_.run([&] {
    state_->run_guarded([&] { state_->start(options, [&] { return attach_game(wrap_part); }); });
    state_->report_failure();
  });
}

TickWatcher::~TickWatcher() {
  if (state_) state_->leave_unfinished_if_unwinding();
  finish();
}

// Another thread's `exit` may have destroyed this object. Only `guard_` may be used outside `run`.
template <class Work>
void TickWatcher::run_on_state(const Work& work) {
  const detail::DeferredSignals deferred_signals;
  const bool is_open = guard_.run([&] {
    state_->run_guarded([&] { work(*state_); });
    state_->report_failure();
  });
  if (is_open || fork_generation_ == detail::get_fork_generation()) return;
  fork_generation_ = detail::get_fork_generation();
  print_warning("the ticks of a forked child are not watched. Create its Watch after fork");
}

void TickWatcher::process_tick() {
  run_on_state([](State& state) { state.tick(); });
}

void TickWatcher::set_max_rewind(std::uint64_t tick_count) {
  if (state_) run_on_state([&](State& state) { state.set_max_rewind(tick_count); });
}

void TickWatcher::rewind_to(std::uint64_t tick) {
  if (state_) run_on_state([&](State& state) { state.rewind_to(tick); });
}

void TickWatcher::finish() {
  if (guard_.close()) state_->report_failure();
}

}  // namespace mka
