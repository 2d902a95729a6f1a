#include "frame/relaunch.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/algorithm/hex.hpp>
#include <chrono>
#include <filesystem>
#include <memory>
#include <mka/detail/state/digest.hpp>
#include <mka/error.hpp>
#include <mka/save/file_system.hpp>
#include <span>
#include <sstream>
#include <system_error>
#include <utility>

#include "platform/command_line.hpp"

namespace mka::cli {
namespace {

/// "run", then a space, "x" and the hexadecimal bytes of each argument. Without arguments it is a
/// request for the response to a probe.
constexpr const char* relaunch_variable = "MKA_RELAUNCH";
constexpr const char* probe_channel_variable = "MKA_PROBE_CHANNEL";
constexpr std::chrono::seconds probe_timeout{60};

/// The arguments of the command to run. Empty for a probe.
using RelaunchRequest = std::vector<std::string>;

std::optional<RelaunchRequest> extract_relaunch_request() try {
  std::istringstream text(extract_environment_variable(relaunch_variable));
  RelaunchRequest request;
  if (std::string prefix; !(text >> prefix)) return std::nullopt;
  for (std::string token; text >> token;)
    request.push_back(boost::algorithm::unhex(token.substr(1)));
  return request;
} catch (const boost::algorithm::hex_decode_error&) {
  return std::nullopt;
}

/// Returns the parent's request, if any. The variable is removed before `main` runs, so that
/// programs which `main` starts don't inherit it.
const std::optional<RelaunchRequest>& get_relaunch_request() {
  static const auto* const request = new std::optional<RelaunchRequest>(extract_relaunch_request());
  return *request;
}
[[maybe_unused]] const bool is_relaunched = get_relaunch_request().has_value();

std::atomic<bool> has_called_run = false;

/// Returns whether `command` holds each of `arguments`. It may hold more, which `main` consumed.
bool contains_arguments(const std::vector<std::string>& command,
                        const std::vector<std::string>& arguments) {
  return std::ranges::all_of(arguments, [&](const std::string& argument) {
    return std::ranges::contains(command.begin() + 1, command.end(), argument);
  });
}

/// Returns whether `program` may be this process's executable, or the script that it interprets.
bool may_be_own_program(const std::string& program) {
  const Path path = utf8_path(program);
  for (const std::vector<std::string>& command : list_own_command_lines()) {
    for (const std::string& token : command) {
      const Path own_path = utf8_path(token);
      std::error_code ignored;
      if (std::filesystem::equivalent(path, own_path, ignored)) return true;
      // The system searches PATH for a name without a directory.
      if (!path.has_parent_path() && path.stem() == own_path.stem()) return true;
    }
  }
  return false;
}

detail::ProcessOptions create_child_options(std::vector<std::string> command,
                                            const std::vector<std::string>& arguments) {
  std::string request = "run";
  for (const std::string& argument : arguments) request += " x" + boost::algorithm::hex(argument);
  return {.arguments = std::move(command), .environment = {{relaunch_variable, request}}};
}

}  // namespace

Relauncher::Relauncher(std::vector<std::string> argument_vector,
                       const std::vector<GameEntry>& games)
    : argument_vector_(std::move(argument_vector)), is_first_call_(!has_called_run.exchange(true)) {
  if (argument_vector_.empty()) argument_vector_.emplace_back("mka");
  for (const GameEntry& game : games) game_names_ += '\n' + game.name;
}

int Relauncher::dispatch_call(
    const std::function<int(const std::vector<std::string>&)>& run_command) const {
  const std::optional<RelaunchRequest>& request = get_relaunch_request();
  if (!request) return run_command(argument_vector_);
  if (!is_first_call_) return 0;
  if (!request->empty()) {
    std::vector<std::string> argument_vector = *request;
    argument_vector.insert(argument_vector.begin(), argument_vector_.front());
    return run_command(argument_vector);
  }
  if (const auto channel = detail::acquire_inherited_channel(probe_channel_variable)) {
    const std::string response = format_probe_response();
    channel->write(std::as_bytes(std::span(response)));
  }
  return 0;
}

std::string Relauncher::format_probe_response() const {
  std::error_code ignored;
  const std::string text = format_path(std::filesystem::current_path(ignored)) + game_names_;
  // Hashing bounds the size, so that the write cannot block on a full pipe.
  return hash_text(hash_bytes(std::as_bytes(std::span(text))));
}

bool Relauncher::passes_probe(const CommandLine& command) const try {
  detail::ProcessOptions options = create_child_options(command, {});
  options.output = options.errors = detail::ProcessOutput::hidden;
  options.channel_variable = probe_channel_variable;
  detail::Process probe(options);
  probe.stop(probe_timeout);
  std::array<char, 64> response{};
  const std::size_t size = probe.read(std::as_writable_bytes(std::span(response)));
  return std::string(response.data(), size) == format_probe_response();
} catch (const Error&) {
  return false;
}

const Relauncher::CommandLine& Relauncher::get_own_command() const {
  const std::scoped_lock lock(own_command_mutex_);
  if (own_command_) return *own_command_;
  for (CommandLine& command : list_own_command_lines()) {
    if (is_first_call_ && contains_arguments(command, get_arguments()) && passes_probe(command))
      return own_command_.emplace(std::move(command));
  }
  return own_command_.emplace();
}

std::optional<detail::ProcessOptions> Relauncher::find_child_options(
    const std::vector<std::string>& arguments) const {
  const std::string& program = argument_vector_.front();
  if (get_own_command().empty() &&
      (may_be_own_program(program) || !passes_probe({program, "--version"}))) {
    return std::nullopt;
  }
  return get_child_options(arguments);
}

detail::ProcessOptions Relauncher::get_child_options(
    const std::vector<std::string>& arguments) const {
  CommandLine command = get_own_command();
  if (command.empty()) {
    command.push_back(argument_vector_.front());
    command.insert(command.end(), arguments.begin(), arguments.end());
  }
  return create_child_options(std::move(command), arguments);
}

Launcher Relauncher::create_worker_launcher(WorkerMessages messages) const {
  return [this, messages](const Launcher::Environment& variables) {
    detail::ProcessOptions options = get_child_options({"serve"});
    options.environment.insert(variables.begin(), variables.end());
    const bool is_shown = messages == WorkerMessages::shown;
    options.output = is_shown ? detail::ProcessOutput::to_stderr : detail::ProcessOutput::hidden;
    options.errors = is_shown ? detail::ProcessOutput::inherited : detail::ProcessOutput::hidden;
    options.channel_variable = worker_channel_variable;
    return std::make_shared<detail::Process>(options);
  };
}

}  // namespace mka::cli
