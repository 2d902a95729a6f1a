#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Child processes. All text is UTF-8.

namespace mka::detail {

struct ExitStatus {
  /// `unknown` means that other code in this program collected the child's status first.
  enum class Kind : std::uint8_t { exited, signalled, unknown };

  Kind kind = Kind::unknown;
  std::uint32_t number = 0;  ///< The exit code or the signal.

  bool is_success() const { return kind == Kind::exited && number == 0; }
  /// Returns text such as "exit code 3" or "signal 11".
  std::string to_string() const;
  bool operator==(const ExitStatus&) const = default;
};

/// A byte stream to and from another process. One thread may read while another writes or stops it.
class Channel {
 public:
  virtual ~Channel() = default;

  /// Blocks until data is available. Returns the number of bytes read, or 0 at the end of the
  /// stream.
  virtual std::size_t read(std::span<std::byte> bytes) = 0;
  /// Writes all of `bytes`. Write errors are ignored, since `read` reports the end of the stream.
  virtual void write(std::span<const std::byte> bytes) = 0;
  /// Closes the output, so that the peer reads the end of the stream. Must not overlap a `write`.
  virtual void close_output() {}
  /// If this object owns the peer, waits for up to `grace`, and then kills the peer and its
  /// descendants. Returns the exit status if the peer ended by itself.
  virtual std::optional<ExitStatus> stop(std::chrono::milliseconds /*grace*/) {
    return std::nullopt;
  }
};

/// Returns a channel on this process's standard input and output, and redirects further output to
/// standard error.
std::shared_ptr<Channel> acquire_standard_channel();
/// Returns the child's end of the extra channel, or null if the environment variable `variable`
/// names none. Only the first call succeeds, and the child's own children don't inherit it.
std::shared_ptr<Channel> acquire_inherited_channel(const std::string& variable);

/// Returns `argument` quoted for `ProcessOptions::shell_line`.
std::string quote_for_shell(std::string_view argument);

enum class ProcessInput : std::uint8_t {
  empty,
  piped,  ///< Written through `Process::get_pipes`.
  /// The parent's input. To read a terminal, a POSIX child must stay in the parent's process group.
  /// It therefore receives Ctrl-C, and its descendants are not killed with it.
  inherited,
};

enum class ProcessOutput : std::uint8_t {
  inherited,
  hidden,
  captured,   ///< Stored for `Process::get_captured_output`.
  piped,      ///< Read through `Process::get_pipes`.
  to_stderr,  ///< Redirected to the parent's standard error.
};

struct ProcessOptions {
  /// The program, which is searched for in PATH, and its arguments.
  std::vector<std::string> arguments = {};
  /// Used if there are no `arguments`: a line for `sh`, or a Windows command line.
  std::string shell_line = {};
  /// Added to the parent's environment, overriding variables of the same name.
  std::map<std::string, std::string> environment = {};
  ProcessInput input = ProcessInput::empty;
  ProcessOutput output = ProcessOutput::inherited;
  ProcessOutput errors = ProcessOutput::inherited;
  /// If not empty, the child inherits an extra channel, which this environment variable identifies.
  std::string channel_variable = {};
  /// If set, the child is a fork that calls this with its end of the extra channel, and then ends
  /// without running exit handlers. It requires `can_fork()` and a `channel_variable`. A fork has
  /// only the calling thread, so no other thread may hold a lock.
  std::function<void(Channel& channel)> fork_main = {};
};

bool can_fork();

/// A child process. It and its descendants are killed when this object is destroyed or the parent
/// ends, even by a signal. Thread-safe. As a `Channel`, it is the extra channel if there is one,
/// and `get_pipes()` otherwise.
class Process final : public Channel {
 public:
  static constexpr std::size_t max_captured_bytes = 1 << 20;

  /// Throws a `system` error if the program can't be started.
  explicit Process(const ProcessOptions& options);
  Process(Process&&) noexcept;
  Process& operator=(Process&&) noexcept;
  ~Process() override;

  std::size_t read(std::span<std::byte> bytes) override;
  void write(std::span<const std::byte> bytes) override;
  void close_output() override;
  std::optional<ExitStatus> stop(std::chrono::milliseconds grace = {}) override;

  /// Returns the channel to the child's piped input and from its piped output.
  const std::shared_ptr<Channel>& get_pipes() const;

  /// Returns the exit status, or nothing if the child still runs after `timeout` or `stop` killed
  /// it.
  std::optional<ExitStatus> wait(std::chrono::milliseconds timeout);
  /// Returns the first `max_captured_bytes` of the captured output, which is complete after `stop`.
  std::string get_captured_output() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mka::detail
