#ifndef _WIN32

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <format>
#include <mka/error.hpp>
#include <mutex>
#include <sstream>
#include <utility>

#include "platform/child.hpp"

extern char** environ;  // NOLINT: POSIX leaves declaring it to the program.

namespace mka::detail {
namespace {

using StringList = std::vector<std::string>;

int require_success(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

/// Returns a close-on-exec duplicate of `number`, above the descriptors that shell scripts use.
Descriptor duplicate_descriptor(int number) {
  return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, 10));
}

struct Pipe {
  Descriptor read;
  Descriptor write;
};

Pipe make_pipe() {
  std::array ends{-1, -1};
  require_success(pipe(ends.data()));
  const Pipe originals{Descriptor(ends[0]), Descriptor(ends[1])};
  Pipe duplicates{duplicate_descriptor(ends[0]), duplicate_descriptor(ends[1])};
  require_success(duplicates.read.get());
  require_success(duplicates.write.get());
  return duplicates;
}

/// Blocks SIGPIPE on this thread for its lifetime, and discards a pending one.
class SigpipeBlocker {
 public:
  SigpipeBlocker() {
    sigemptyset(&sigpipe_set_);
    sigaddset(&sigpipe_set_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_set_, &previous_mask_);
  }
  ~SigpipeBlocker() {
    sigset_t pending{};
    sigpending(&pending);
    int signal_number = 0;
    if (sigismember(&pending, SIGPIPE) == 1) sigwait(&sigpipe_set_, &signal_number);
    pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr);
  }

 private:
  sigset_t sigpipe_set_{};
  sigset_t previous_mask_{};
};

class PipeChannel final : public Channel {
 public:
  PipeChannel(Descriptor in, Descriptor out) : in_(std::move(in)), out_(std::move(out)) {}

  std::size_t read(std::span<std::byte> bytes) override {
    while (true) {
      const ssize_t read_count = ::read(in_.get(), bytes.data(), bytes.size());
      if (read_count >= 0 || errno != EINTR)
        return read_count < 0 ? 0 : static_cast<std::size_t>(read_count);
    }
  }

  void write(std::span<const std::byte> bytes) override {
    const SigpipeBlocker guard;
    while (!bytes.empty()) {
      const ssize_t written_count = ::write(out_.get(), bytes.data(), bytes.size());
      if (written_count < 0 && errno != EINTR) return;
      if (written_count > 0) bytes = bytes.subspan(static_cast<std::size_t>(written_count));
    }
  }

  void close_output() override { out_ = Descriptor(); }

 private:
  Descriptor in_;
  Descriptor out_;
};

std::shared_ptr<Channel> make_pipe_channel(Descriptor in, Descriptor out) {
  return std::make_shared<PipeChannel>(std::move(in), std::move(out));
}

/// A process that ignores SIGCHLD cannot read its children's exit statuses. While an instance
/// exists, the signal has its default action instead.
class SigchldOverride {
 public:
  SigchldOverride() {
    const std::scoped_lock lock(mutex);
    ++use_count;
    struct sigaction action{};
    sigaction(SIGCHLD, nullptr, &action);
    if (action.sa_handler != SIG_IGN && (action.sa_flags & SA_NOCLDWAIT) == 0) return;
    previous_action = action;
    if (action.sa_handler == SIG_IGN) action.sa_handler = SIG_DFL;
    action.sa_flags &= ~SA_NOCLDWAIT;
    sigaction(SIGCHLD, &action, nullptr);
  }
  SigchldOverride(const SigchldOverride&) = delete;
  ~SigchldOverride() {
    const std::scoped_lock lock(mutex);
    if (--use_count > 0 || !previous_action) return;
    sigaction(SIGCHLD, &*previous_action, nullptr);
    previous_action.reset();
    // The program expects its other children to be reaped automatically.
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  }

 private:
  static inline std::mutex mutex;
  static inline int use_count = 0;
  static inline std::optional<struct sigaction> previous_action;
};

std::vector<char*> make_pointer_array(StringList& arguments) {
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  return pointers;
}

constexpr int null_device = -1;

/// Starts `arguments` with `streams` as its standard streams. A `group` of 0 creates a process
/// group, and no `group` inherits the parent's.
pid_t spawn_process(StringList arguments, StringList environment, const std::array<int, 3>& streams,
                    std::optional<pid_t> group) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (int number = 0; const int stream : streams) {
    if (stream == null_device) {
      posix_spawn_file_actions_addopen(&files, number, "/dev/null", O_RDWR, 0);
    } else if (stream != number) {
      posix_spawn_file_actions_adddup2(&files, stream, number);
    }
    ++number;
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (group) {
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawnattr_setpgroup(&attributes, *group);
  }
  pid_t child = 0;
  const int code =
      posix_spawnp(&child, arguments[0].c_str(), &files, &attributes,
                   make_pointer_array(arguments).data(), make_pointer_array(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (code != 0) throw std::system_error(code, std::generic_category());
  return child;
}

void reap_child(pid_t child) {
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

/// A shell that leads the child's process group, and kills the group at the end of a pipe that only
/// the parent holds open. The kernel closes the pipe however the parent ends, so this needs no
/// signal handler, and works after SIGKILL.
class Watchdog {
 public:
  Watchdog() {
    Pipe pipe = make_pipe();
    id_ = spawn_process(
        {"/bin/sh", "-c", "trap '' HUP INT TERM; read pid; read end; kill -KILL $pid 0"}, {},
        {pipe.read.get(), null_device, null_device}, 0);
    // Under an emulator the call may return before the group exists, which the child needs.
    setpgid(id_, id_);
    keep_alive_pipe_ = make_pipe_channel(Descriptor(), std::move(pipe.write));
  }
  Watchdog(const Watchdog&) = delete;
  ~Watchdog() {
    kill(-id_, SIGKILL);
    reap_child(id_);
  }

  pid_t get_group_id() const { return id_; }
  /// Makes the watchdog also kill `child`, which is outside its group.
  void register_child(pid_t child) {
    const std::string line = std::format("{}\n", child);
    keep_alive_pipe_->write(std::as_bytes(std::span(line)));
  }
  /// Forks into the group. Returns the child's id, or 0 in the child, which never destroys this.
  pid_t fork_into_group() {
    std::fflush(nullptr);
    const pid_t child = require_success(fork());
    // Both processes call it, since either may run first.
    setpgid(child, id_);
    if (child == 0) keep_alive_pipe_.reset();
    return child;
  }

 private:
  pid_t id_ = 0;
  std::shared_ptr<Channel> keep_alive_pipe_;
};

class PosixChild final : public Child {
 public:
  /// The child inherits `extras` under their own numbers.
  PosixChild(const ProcessOptions& options, StringList environment,
             const std::array<int, 3>& streams, const std::array<int, 2>& extras)
      : uses_shell_(options.arguments.empty() && !options.fork_main) {
    if (options.fork_main) {
      id_ = watchdog_.fork_into_group();
      return;
    }
    // This follows the start of the watchdog, which would otherwise inherit them too.
    for (const int extra : extras) {
      if (extra >= 0) require_success(fcntl(extra, F_SETFD, 0));
    }
    const bool is_in_parent_group = options.input == ProcessInput::inherited;
    id_ = spawn_process(
        uses_shell_ ? StringList{"/bin/sh", "-c", options.shell_line} : options.arguments,
        std::move(environment), streams,
        is_in_parent_group ? std::nullopt : std::optional(watchdog_.get_group_id()));
    if (is_in_parent_group) watchdog_.register_child(id_);
  }
  ~PosixChild() override {
    if (is_reaped_) return;
    kill(id_, SIGKILL);
    reap_child(id_);
  }

  bool is_current_process() const { return id_ == 0; }

  std::optional<ExitStatus> poll() override {
    // The child is left unreaped, so that its process id cannot be reused.
    siginfo_t end{};
    is_reaped_ = waitid(P_PID, static_cast<id_t>(id_), &end, WEXITED | WNOHANG | WNOWAIT) != 0;
    if (is_reaped_) return ExitStatus{};
    if (end.si_pid == 0) return std::nullopt;
    const auto number = static_cast<std::uint32_t>(end.si_status);
    if (end.si_code != CLD_EXITED) return ExitStatus{ExitStatus::Kind::signalled, number};
    // The shell reports its command's signal as exit code 128 + the signal number.
    if (uses_shell_ && number > 128 && number < 128 + NSIG) {
      return ExitStatus{ExitStatus::Kind::signalled, number - 128};
    }
    return ExitStatus{ExitStatus::Kind::exited, number};
  }

 private:
  SigchldOverride sigchld_override_;
  Watchdog watchdog_;
  bool uses_shell_;
  bool is_reaped_ = false;
  pid_t id_ = 0;
};

StringList build_environment(const std::map<std::string, std::string>& extra) {
  StringList all;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!extra.contains(text.substr(0, text.find('=')))) all.push_back(text);
  }
  for (const auto& [name, value] : extra) all.push_back(std::format("{}={}", name, value));
  return all;
}

/// An exception that escapes terminates the fork, which must never return into the parent's code.
[[noreturn]] void run_fork_main(const ProcessOptions& options, const std::array<int, 3>& streams,
                                Channel& channel) noexcept {
  for (int number = 0; const int stream : streams)
    dup2(stream == null_device ? open("/dev/null", O_RDWR | O_CLOEXEC) : stream, number++);
  options.fork_main(channel);
  std::fflush(nullptr);
  // Not `_Exit`, which would keep a sanitizer from failing the process for what it has found.
  _exit(0);
}

bool is_pipe(int number) {
  struct stat status{};
  return fstat(number, &status) == 0 && S_ISFIFO(status.st_mode);
}

}  // namespace

bool can_fork() { return true; }

ChildHandles start_child(const ProcessOptions& options, std::unique_lock<std::mutex>& lock) {
  const auto make_pipe_if = [](bool is_required) { return is_required ? make_pipe() : Pipe(); };
  Pipe input = make_pipe_if(options.input == ProcessInput::piped);
  Pipe output = make_pipe_if(has_output(options, ProcessOutput::piped));
  Pipe capture = make_pipe_if(has_output(options, ProcessOutput::captured));
  const auto select_stream = [&](ProcessOutput kind, int inherited_stream) {
    if (kind == ProcessOutput::piped) return output.write.get();
    if (kind == ProcessOutput::captured) return capture.write.get();
    if (kind == ProcessOutput::to_stderr) return STDERR_FILENO;
    return kind == ProcessOutput::hidden ? null_device : inherited_stream;
  };
  const std::array streams{
      options.input == ProcessInput::inherited ? STDIN_FILENO : input.read.get(),
      select_stream(options.output, STDOUT_FILENO), select_stream(options.errors, STDERR_FILENO)};

  ChildHandles handles;
  auto variables = options.environment;
  Pipe to_child = make_pipe_if(!options.channel_variable.empty());
  Pipe from_child = make_pipe_if(!options.channel_variable.empty());
  if (!options.channel_variable.empty()) {
    variables[options.channel_variable] =
        std::format("{} {}", to_child.read.get(), from_child.write.get());
    handles.channel = make_pipe_channel(std::move(from_child.read), std::move(to_child.write));
  }
  auto child =
      std::make_unique<PosixChild>(options, build_environment(variables), streams,
                                   std::array{to_child.read.get(), from_child.write.get()});
  if (child->is_current_process()) {
    lock.unlock();
    handles.channel.reset();
    run_fork_main(options, streams,
                  *make_pipe_channel(std::move(to_child.read), std::move(from_child.write)));
  }
  handles.child = std::move(child);
  handles.pipes = make_pipe_channel(std::move(output.read), std::move(input.write));
  if (capture.read.get() >= 0)
    handles.capture = make_pipe_channel(std::move(capture.read), Descriptor());
  return handles;
}

std::string quote_for_shell(std::string_view argument) {
  constexpr std::string_view safe_characters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@";
  if (!argument.empty() && argument.find_first_not_of(safe_characters) == std::string_view::npos) {
    return std::string(argument);
  }
  std::string quoted = "'";
  for (const char character : argument)
    quoted += character == '\'' ? "'\\''" : std::string(1, character);
  return quoted + "'";
}

std::shared_ptr<Channel> acquire_standard_channel() {
  Descriptor in = duplicate_descriptor(STDIN_FILENO);
  Descriptor out = duplicate_descriptor(STDOUT_FILENO);
  if (in.get() < 0 || out.get() < 0) {
    throw Error(ErrorKind::system, "standard input or output is closed");
  }
  dup2(STDERR_FILENO, STDOUT_FILENO);
  // Outside the terminal's foreground group, printing to it could otherwise stop the process.
  std::signal(SIGTTOU, SIG_IGN);
  return make_pipe_channel(std::move(in), std::move(out));
}

std::shared_ptr<Channel> acquire_inherited_channel(const std::string& variable) {
  const char* text = std::getenv(variable.c_str());
  int in = -1;
  int out = -1;
  if (text == nullptr || !(std::istringstream(text) >> in >> out)) return nullptr;
  unsetenv(variable.c_str());
  if (!is_pipe(in) || !is_pipe(out)) return nullptr;
  for (const int end : {in, out}) fcntl(end, F_SETFD, FD_CLOEXEC);
  return make_pipe_channel(Descriptor(in), Descriptor(out));
}

}  // namespace mka::detail

#endif
