#include "debug/debugger.hpp"

#include <algorithm>
#include <charconv>
#include <csignal>
#include <format>
#include <functional>
#include <future>
#include <sstream>

#include "debug/stack_frames.hpp"

namespace mka::diff {
namespace {

using DebuggerCommands = std::vector<std::string>;

/// Ends each response. gdb prints it on request, and lldb echoes it as a comment.
constexpr std::string_view response_end = "# mka-response-end\n";

/// Starts the first debugger that exists, with the options that `make_options(is_lldb)` returns.
detail::Process start_debugger(const std::string& program,
                               const std::function<detail::ProcessOptions(bool)>& make_options) {
  std::string causes;
  for (const std::string& name :
       program.empty() ? DebuggerCommands{"gdb", "lldb"} : DebuggerCommands{program}) {
    detail::ProcessOptions options =
        make_options(name.substr(name.find_last_of("/\\") + 1).contains("lldb"));
    options.arguments.insert(options.arguments.begin(), name);
    try {
      return detail::Process(options);
    } catch (const Error& error) {
      causes += (causes.empty() ? "" : "; ") + error.cause();
    }
  }
  throw Error(ErrorKind::system, "no debugger could be started: " + causes, "Install gdb or lldb");
}

void add_startup_commands(bool is_lldb, const DebuggerCommands& commands,
                          detail::ProcessOptions& options) {
  for (const std::string& command : commands)
    options.arguments.insert(options.arguments.end(), {is_lldb ? "-o" : "-ex", command});
}

detail::ProcessOptions make_batch_options(bool is_lldb) {
  using detail::ProcessOutput;
  detail::ProcessOptions options{.environment = {{"DEBUGINFOD_URLS", ""}, {"LC_ALL", "C"}},
                                 .input = detail::ProcessInput::piped,
                                 .output = ProcessOutput::piped,
                                 .errors = ProcessOutput::piped};
  if (is_lldb) {
    options.arguments = {"--batch", "--no-lldbinit", "--no-use-colors"};
    add_startup_commands(
        true,
        {R"(settings set frame-format "#${frame.index} ${function.name} (){ at ${line.file.fullpath}:${line.number}}\n")",
         "settings set stop-line-count-before 0", "settings set stop-line-count-after 0",
         "settings set stop-disassembly-display never",
         // Unlike typed commands, those of a file wait until the target has stopped.
         "command source -e false -c false /dev/stdin"},
        options);
  } else {
    options.arguments = {"-quiet", "-nx"};
    add_startup_commands(
        false,
        {"set prompt", "set confirm off", "set width 0", "set height 0",
         "set print frame-arguments presence", "set print frame-info location",
         "set print address off", "set print thread-events off", "set filename-display absolute",
         "set auto-load off", "handle all nostop noprint pass"},
        options);
  }
  return options;
}

std::string format_store_command(bool is_lldb, std::uint64_t address, unsigned char byte) {
  return is_lldb ? std::format("memory write -s 1 {:#x} {:#x}", address, byte)
                 : std::format("set var *(unsigned char*){:#x} = {:#x}", address, byte);
}

DebuggerCommands list_attach_commands(bool is_lldb, const ReadyReport& report) {
  const std::string release =
      format_store_command(is_lldb, report.state_address + offsetof(TraceState, is_attached), 1);
  if (is_lldb) return {std::format("process attach -p {}", report.process_id), release};
  return {std::format("attach {}", report.process_id), "set language c", "set $mka_hits = 0",
          release};
}

/// gdb ignores a write that leaves the expression's value unchanged, so its expression includes a
/// counter that each hit increments. gdb falls back to single steps if the expression has an
/// assignment, or if the memory is not mapped yet and is not the last operand that it evaluates.
DebuggerCommands list_watch_commands(bool is_lldb, const Watchpoint& watchpoint) {
  if (is_lldb) {
    return {std::format("watchpoint set expression -w write -s {} -- {:#x}", watchpoint.size,
                        watchpoint.address)};
  }
  const char* const type = watchpoint.size == 8   ? "long long"
                           : watchpoint.size == 4 ? "int"
                           : watchpoint.size == 2 ? "short"
                                                  : "char";
  return {
      std::format("watch $mka_hits + 0 * !*({}*){:#x} if ++$mka_hits", type, watchpoint.address),
      "set $mka_hits = $mka_hits + 1"};
}

std::string join_commands(const DebuggerCommands& commands) {
  std::string lines;
  for (const std::string& command : commands) lines += command + '\n';
  return lines;
}

/// Returns the number that follows each occurrence of `prefix` in `output`.
std::vector<std::uint64_t> find_numbers_after(std::string_view output, std::string_view prefix) {
  std::vector<std::uint64_t> numbers;
  for (std::size_t offset = 0; (offset = output.find(prefix, offset)) != std::string_view::npos;) {
    offset += prefix.size();
    std::uint64_t number = 0;
    if (std::from_chars(output.data() + offset, output.data() + output.size(), number).ec ==
        std::errc()) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

[[noreturn]] void throw_debugger_error(std::string_view action, std::string output) {
  constexpr std::size_t shown_bytes = 400;
  output.erase(0, output.size() - std::min(output.size(), shown_bytes));
  std::ranges::replace(output, '\n', ' ');
  throw Error(ErrorKind::system, std::format("the debugger could not {}: {}", action, output),
              "Check that it may trace programs and set hardware watchpoints here");
}

}  // namespace

Debugger::Debugger(const std::string& program, std::chrono::seconds timeout)
    : timeout_(timeout), process_(start_debugger(program, [this](bool is_lldb) {
        is_lldb_ = is_lldb;
        return make_batch_options(is_lldb);
      })) {}

std::string Debugger::run_commands(const std::string& commands) {
  const std::string input =
      commands + (is_lldb_ ? std::string(response_end) : "echo # mka-response-end\\n\n");
  process_.write(std::as_bytes(std::span(input)));
  // A pipe cannot be read with a timeout on every system.
  auto response = std::async(std::launch::async, [this] {
    std::string output;
    std::array<char, 4'096> buffer{};
    for (std::size_t size = 1; size != 0 && !output.contains(response_end);) {
      size = process_.read(std::as_writable_bytes(std::span(buffer)));
      output.append(buffer.data(), size);
      std::erase(output, '\r');
    }
    return output;
  });
  if (response.wait_for(timeout_) != std::future_status::ready) {
    process_.stop();
    throw Error(ErrorKind::system,
                std::format("the traced step made no progress for {} s", timeout_.count()),
                {"If it is only slow, allow it more time", Advice::wait_longer});
  }
  std::string output = response.get();
  if (!output.contains(response_end)) throw_debugger_error("continue", output);
  // lldb may append a late event, such as that of `detach`.
  output.resize(output.find(response_end));
  return output;
}

void Debugger::attach(const ReadyReport& report) {
  const std::string output = run_commands(
      join_commands(list_attach_commands(is_lldb_, report)) +
      std::format("{}{:#x}\n", is_lldb_ ? "breakpoint set -a " : "break *", report.stop_address));
  if (!output.contains("Breakpoint 1") || output.contains("ptrace: ") ||
      output.contains("attach failed")) {
    throw_debugger_error("attach to the game", output);
  }
}

void Debugger::set_watchpoints(std::span<const Watchpoint> watchpoints) {
  std::string commands;
  for (const std::uint64_t number : watchpoint_numbers_)
    commands += std::format("{}delete {}\n", is_lldb_ ? "watchpoint " : "", number);
  for (const Watchpoint& watchpoint : watchpoints)
    commands += join_commands(list_watch_commands(is_lldb_, watchpoint));
  const std::string output = run_commands(commands);
  watchpoint_numbers_ =
      find_numbers_after(output, is_lldb_ ? "created: Watchpoint " : "Hardware watchpoint ");
  if (watchpoint_numbers_.size() != watchpoints.size())
    throw_debugger_error("set a hardware watchpoint", output);
}

Debugger::Stop Debugger::resume() {
  while (true) {
    const std::string output = run_commands("continue\n");
    if (output.contains("Could not insert")) throw_debugger_error("set a watchpoint", output);
    Stop stop{Stop::Reason::watchpoint};
    for (const std::uint64_t number :
         find_numbers_after(output, is_lldb_ ? "reason = watchpoint " : "Hardware watchpoint ")) {
      const auto found = std::ranges::find(watchpoint_numbers_, number);
      if (found != watchpoint_numbers_.end())
        stop.watchpoints.push_back(static_cast<std::size_t>(found - watchpoint_numbers_.begin()));
    }
    if (!stop.watchpoints.empty()) return stop;
    if (output.contains(is_lldb_ ? "reason = breakpoint 1." : "Breakpoint 1,"))
      return {Stop::Reason::breakpoint};
    // The next `continue` delivers the signal to the game.
    if (!output.contains(is_lldb_ ? "reason = signal " : "received signal ")) return {};
  }
}

void Debugger::detach() {
  set_watchpoints({});
  run_commands("detach\n");
}

std::string Debugger::read_memory(std::uint64_t address, std::uint64_t size) {
  if (size == 0) return {};
  std::istringstream lines(
      run_commands(is_lldb_ ? std::format("memory read -s 1 -f x -c {} {:#x}\n", size, address)
                            : std::format("x/{}xb {:#x}\n", size, address)));
  std::string bytes;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("0x")) continue;
    std::istringstream numbers(line.substr(line.rfind(':') + 1));
    for (std::string number; numbers >> number && number.size() == 4 && number.starts_with("0x");)
      bytes += static_cast<char>(std::stoi(number, nullptr, 16));
  }
  return bytes.size() == size ? bytes : std::string();
}

void Debugger::write_memory(std::uint64_t address, const std::string& bytes) {
  std::string commands;
  for (const char byte : bytes)
    commands += format_store_command(is_lldb_, address++, static_cast<unsigned char>(byte)) + '\n';
  run_commands(commands);
}

// A watchpoint stops after the instruction that wrote, which may be on the next line or outside an
// inlined function. So the program counter is moved into that instruction for the backtrace.
std::vector<StackFrame> Debugger::read_write_stack() {
  return parse_backtrace(
      run_commands(is_lldb_ ? "register write pc `$pc - 1`\nthread backtrace -c 200\n"
                              "register write pc `$pc + 1`\n"
                            : "set var $pc = $pc - 1\nbacktrace 200\nset var $pc = $pc + 1\n"));
}

void run_interactive_debugger(const std::string& program, const ReadyReport& report,
                              std::span<const Watchpoint> watchpoints, std::size_t index,
                              std::size_t hit_number) {
  detail::Process debugger = start_debugger(program, [&](bool is_lldb) {
    DebuggerCommands commands = list_attach_commands(is_lldb, report);
    // One instruction may hit several watchpoints, so the count is valid only with all of them.
    for (std::size_t other = 0; other < watchpoints.size(); ++other) {
      commands.append_range(list_watch_commands(is_lldb, watchpoints[other]));
      const std::size_t ignore_count = other == index ? hit_number - 1 : 1'000'000'000;
      if (ignore_count == 0) continue;
      commands.push_back(is_lldb
                             ? std::format("watchpoint ignore -i {} {}", ignore_count, other + 1)
                             : std::format("ignore $bpnum {}", ignore_count));
    }
    commands.append_range(is_lldb ? DebuggerCommands{"continue", "thread backtrace --count 8"}
                                  : DebuggerCommands{"set language auto", "continue", "backtrace 8",
                                                     "info line *($pc - 1)"});
    detail::ProcessOptions options{.input = detail::ProcessInput::inherited};
    if (!is_lldb) options.arguments = {"-quiet"};
    add_startup_commands(is_lldb, commands, options);
    return options;
  });
  // From here on, the debugger handles Ctrl-C.
  const auto handler = std::signal(SIGINT, SIG_IGN);
  while (!debugger.wait(std::chrono::hours(1))) {
  }
  std::signal(SIGINT, handler);
}

}  // namespace mka::diff
