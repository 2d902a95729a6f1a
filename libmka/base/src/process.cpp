#include <algorithm>
#include <array>
#include <cassert>
#include <condition_variable>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/process.hpp>
#include <mutex>
#include <thread>
#include <utility>

#include "platform/child.hpp"

namespace mka::detail {
namespace {

using namespace std::chrono_literals;

/// Reads a child's output on its own thread, so that the child never blocks on a full pipe.
class OutputCapture {
 public:
  explicit OutputCapture(std::shared_ptr<Channel> channel)
      : reader_([shared = shared_, from = std::move(channel)] { read_all(*from, *shared); }) {}
  ~OutputCapture() { finish(); }

  std::string get_text() const {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->text;
  }

  void finish() {
    if (!reader_.joinable()) return;
    std::unique_lock lock(shared_->mutex);
    const bool has_ended =
        shared_->changed.wait_for(lock, 2s, [this] { return shared_->has_ended; });
    lock.unlock();
    // A daemon that left the child's group may still hold the pipe open.
    has_ended ? reader_.join() : reader_.detach();
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    std::string text;
    bool has_ended = false;
  };

  static void read_all(Channel& channel, Shared& shared) {
    std::array<char, 4'096> buffer{};
    for (std::size_t read_count = 1; read_count != 0;) {
      read_count = channel.read(std::as_writable_bytes(std::span(buffer)));
      const std::scoped_lock lock(shared.mutex);
      shared.text.append(buffer.data(),
                         std::min(read_count, Process::max_captured_bytes - shared.text.size()));
      shared.has_ended = read_count == 0;
    }
    shared.changed.notify_all();
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::thread reader_;
};

ChildHandles start_process(const ProcessOptions& options) {
  assert(!options.fork_main || (can_fork() && !options.channel_variable.empty()));
  static std::mutex start_mutex;
  std::unique_lock lock(start_mutex);
  try {
    return start_child(options, lock);
  } catch (const std::system_error& error) {
    std::string name = options.arguments.empty() ? options.shell_line : options.arguments[0];
    if (options.fork_main) name = "fork";
    throw Error(ErrorKind::system,
                std::format("'{}' can't be started: {}", name, error.code().message()));
  }
}

}  // namespace

std::string ExitStatus::to_string() const {
  if (kind == Kind::unknown) return "an unknown exit code";
  if (kind == Kind::signalled) return std::format("signal {}", number);
  // Windows reports a crash as a large code, conventionally written in hexadecimal.
  return number < 256 ? std::format("exit code {}", number)
                      : std::format("exit code {:#x}", number);
}

struct Process::State {
  std::mutex mutex;
  std::optional<ExitStatus> exit_status;
  std::optional<OutputCapture> capture;
  ChildHandles handles;  ///< Last, so that the child is killed before `capture` waits for it.
};

Process::Process(const ProcessOptions& options) : state_(std::make_unique<State>()) {
  state_->handles = start_process(options);
  if (!state_->handles.channel) state_->handles.channel = state_->handles.pipes;
  if (state_->handles.capture) state_->capture.emplace(state_->handles.capture);
}

Process::Process(Process&&) noexcept = default;
Process& Process::operator=(Process&&) noexcept = default;
Process::~Process() = default;

const std::shared_ptr<Channel>& Process::get_pipes() const { return state_->handles.pipes; }

std::size_t Process::read(std::span<std::byte> bytes) {
  return state_->handles.channel->read(bytes);
}
void Process::write(std::span<const std::byte> bytes) { state_->handles.channel->write(bytes); }
void Process::close_output() { state_->handles.channel->close_output(); }

std::optional<ExitStatus> Process::wait(std::chrono::milliseconds timeout) {
  const auto start_time = std::chrono::steady_clock::now();
  while (true) {
    const auto elapsed = std::chrono::duration_cast<std::chrono::milliseconds>(
        std::chrono::steady_clock::now() - start_time);
    {
      const std::scoped_lock lock(state_->mutex);
      Child* child = state_->handles.child.get();
      if (child != nullptr && !state_->exit_status) state_->exit_status = child->poll();
      if (child == nullptr || state_->exit_status || elapsed >= timeout) return state_->exit_status;
    }
    std::this_thread::sleep_for(std::clamp<std::chrono::milliseconds>(elapsed / 32, 1ms, 20ms));
  }
}

std::optional<ExitStatus> Process::stop(std::chrono::milliseconds grace) {
  wait(grace);
  const std::scoped_lock lock(state_->mutex);
  state_->handles.child.reset();
  if (state_->capture) state_->capture->finish();
  return state_->exit_status;
}

std::string Process::get_captured_output() const {
  return state_->capture ? state_->capture->get_text() : "";
}

}  // namespace mka::detail
