#include "sim_recorder.hpp"

#include <mka.h>

#include <atomic>
#include <mka/catalog.hpp>
#include <utility>

namespace {

std::atomic<std::uint32_t> process_history_budget = mka::default_history_budget;

}  // namespace

void mka_set_history_budget(uint32_t budget) { process_history_budget = budget; }

namespace mka::capi {

std::uint32_t get_history_budget() { return process_history_budget; }

void SimRecorder::start(const Path& path, Simulation& game) {
  recorder_ = std::make_unique<Recorder>(path, game,
                                         RecorderOptions{.history_budget = get_history_budget()});
  guard_ = detail::ExitGuard([this](detail::ExitGuard::Reason reason) {
    try {
      if (recorder_) recorder_->finish();
    } catch (const std::exception& error) {
      if (reason == detail::ExitGuard::Reason::exit) return print_warning(error.what());
      finish_failure_ = std::current_exception();
    }
  });
}

std::optional<Error> SimRecorder::step(Simulation& game, std::span<const Command> commands) {
  std::optional<Error> write_failure;
  const auto run_recorder_call = [&](const auto& write) {
    try {
      if (recorder_) write();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::system) throw;
      write_failure = error;
      recorder_.reset();
    }
  };
  const bool is_guarded = guard_.run([&] {
    run_recorder_call([&] { recorder_->begin_step(commands); });
    const auto outcomes = game.step(commands);
    run_recorder_call([&] { recorder_->end_step(outcomes); });
  });
  if (!is_guarded) game.step(commands);
  return write_failure;
}

void SimRecorder::finish() {
  guard_.close();
  recorder_.reset();
  if (finish_failure_) std::rethrow_exception(std::exchange(finish_failure_, nullptr));
}

}  // namespace mka::capi
