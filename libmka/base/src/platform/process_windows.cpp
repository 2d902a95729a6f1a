#ifdef _WIN32

#include <io.h>

#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <format>
#include <mka/error.hpp>
#include <sstream>
#include <utility>

#include "platform/child.hpp"

// Last, since its macros conflict with common identifiers.
#include <windows.h>

namespace mka::detail {
namespace {

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

void require_success(bool is_success) {
  if (!is_success)
    throw std::system_error(static_cast<int>(GetLastError()), std::system_category());
}

std::wstring to_wide_string(std::string_view text) {
  std::wstring result(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  result.resize(static_cast<std::size_t>(
      MultiByteToWideChar(CP_UTF8, 0, text.data(), size, result.data(), size)));
  return result;
}

/// Returns null if `handle` is invalid, as the standard handles of a program without a console are.
Handle duplicate_handle(HANDLE handle, bool inherited) {
  HANDLE copy = nullptr;
  if (handle == INVALID_HANDLE_VALUE) return nullptr;
  DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &copy, 0,
                  inherited ? TRUE : FALSE, DUPLICATE_SAME_ACCESS);
  return Handle(copy);
}

struct Pipe {
  Handle read;
  Handle write;
};

Pipe make_pipe_if(bool is_required) {
  HANDLE read = nullptr;
  HANDLE write = nullptr;
  if (is_required) require_success(CreatePipe(&read, &write, nullptr, 65'536) != 0);
  return {Handle(read), Handle(write)};
}

/// Handles have no text mode, so bytes are not translated.
class PipeChannel final : public Channel {
 public:
  PipeChannel(Handle in, Handle out) : in_(std::move(in)), out_(std::move(out)) {}

  std::size_t read(std::span<std::byte> bytes) override {
    DWORD read_count = 0;
    const auto size = static_cast<DWORD>(bytes.size());
    return ReadFile(in_.get(), bytes.data(), size, &read_count, nullptr) != 0 ? read_count : 0;
  }

  void write(std::span<const std::byte> bytes) override {
    for (DWORD written_count = 0; !bytes.empty(); bytes = bytes.subspan(written_count)) {
      const auto size = static_cast<DWORD>(bytes.size());
      if (WriteFile(out_.get(), bytes.data(), size, &written_count, nullptr) == 0) return;
    }
  }

  void close_output() override { out_.reset(); }

 private:
  Handle in_;
  Handle out_;
};

std::shared_ptr<Channel> make_pipe_channel(Handle in, Handle out) {
  return std::make_shared<PipeChannel>(std::move(in), std::move(out));
}

/// The child runs in a job object. The system kills a job's processes when its last handle is
/// closed, which happens however the parent ends.
class WindowsChild final : public Child {
 public:
  WindowsChild(std::wstring line, std::wstring environment, STARTUPINFOW startup)
      : job_(CreateJobObjectW(nullptr, nullptr)) {
    require_success(job_ != nullptr);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    require_success(SetInformationJobObject(job_.get(), JobObjectExtendedLimitInformation, &limits,
                                            sizeof limits) != 0);
    PROCESS_INFORMATION child{};
    require_success(CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE,
                                   CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT,
                                   environment.data(), nullptr, &startup, &child) != 0);
    process_.reset(child.hProcess);
    const Handle thread(child.hThread);
    if (AssignProcessToJobObject(job_.get(), process_.get()) == 0) {
      const DWORD error_code = GetLastError();
      TerminateProcess(process_.get(), 1);
      throw std::system_error(static_cast<int>(error_code), std::system_category());
    }
    ResumeThread(thread.get());
  }
  ~WindowsChild() override {
    TerminateJobObject(job_.get(), 1);
    WaitForSingleObject(process_.get(), INFINITE);
  }

  std::optional<ExitStatus> poll() override {
    if (WaitForSingleObject(process_.get(), 0) != WAIT_OBJECT_0) return std::nullopt;
    DWORD code = 0;
    GetExitCodeProcess(process_.get(), &code);
    return ExitStatus{ExitStatus::Kind::exited, code};
  }

 private:
  Handle job_;
  Handle process_;
};

/// Returns the parent's environment block plus `extra`. Each entry and the block are
/// null-terminated. Names are case-insensitive.
std::wstring build_environment(const std::map<std::string, std::string>& extra) {
  std::wstring block;
  wchar_t* parent_block = GetEnvironmentStringsW();
  for (const wchar_t* entry = parent_block; *entry != 0; entry += std::wcslen(entry) + 1) {
    bool is_overridden = false;
    for (const auto& variable : extra) {
      const std::wstring start = to_wide_string(variable.first + "=");
      is_overridden = is_overridden || _wcsnicmp(entry, start.c_str(), start.size()) == 0;
    }
    if (!is_overridden) block.append(entry).push_back(0);
  }
  FreeEnvironmentStringsW(parent_block);
  for (const auto& [name, value] : extra) {
    block.append(to_wide_string(std::format("{}={}", name, value))).push_back(0);
  }
  return block + L'\0';
}

std::wstring build_command_line(const ProcessOptions& options) {
  std::string line;
  for (const std::string& argument : options.arguments) {
    line += (line.empty() ? "" : " ") + quote_for_shell(argument);
  }
  return to_wide_string(line.empty() ? options.shell_line : line);
}

}  // namespace

bool can_fork() { return false; }

ChildHandles start_child(const ProcessOptions& options, std::unique_lock<std::mutex>& /*lock*/) {
  Pipe input = make_pipe_if(options.input == ProcessInput::piped);
  Pipe output = make_pipe_if(has_output(options, ProcessOutput::piped));
  Pipe capture = make_pipe_if(has_output(options, ProcessOutput::captured));
  Pipe to_child = make_pipe_if(!options.channel_variable.empty());
  Pipe from_child = make_pipe_if(!options.channel_variable.empty());
  const Handle null_device(CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE,
                                       FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr, OPEN_EXISTING,
                                       0, nullptr));
  std::vector<Handle> inherited;
  const auto inherit_handle = [&](HANDLE handle) {
    return inherited.emplace_back(duplicate_handle(handle, true)).get();
  };
  const auto select_stream = [&](ProcessOutput kind, DWORD standard_handle_id) {
    if (kind == ProcessOutput::piped) return output.write.get();
    if (kind == ProcessOutput::captured) return capture.write.get();
    if (kind == ProcessOutput::hidden) return null_device.get();
    return GetStdHandle(kind == ProcessOutput::to_stderr ? STD_ERROR_HANDLE : standard_handle_id);
  };
  STARTUPINFOW startup{};
  startup.cb = sizeof startup;
  startup.dwFlags = STARTF_USESTDHANDLES;
  startup.hStdInput = options.input == ProcessInput::inherited
                          ? inherit_handle(GetStdHandle(STD_INPUT_HANDLE))
                          : inherit_handle((input.read ? input.read : null_device).get());
  startup.hStdOutput = inherit_handle(select_stream(options.output, STD_OUTPUT_HANDLE));
  startup.hStdError = inherit_handle(select_stream(options.errors, STD_ERROR_HANDLE));

  ChildHandles handles;
  auto variables = options.environment;
  if (!options.channel_variable.empty()) {
    variables[options.channel_variable] =
        std::format("{} {}", HandleToLong(inherit_handle(to_child.read.get())),
                    HandleToLong(inherit_handle(from_child.write.get())));
    handles.channel = make_pipe_channel(std::move(from_child.read), std::move(to_child.write));
  }
  handles.child = std::make_unique<WindowsChild>(build_command_line(options),
                                                 build_environment(variables), startup);
  handles.pipes = make_pipe_channel(std::move(output.read), std::move(input.write));
  if (capture.read) handles.capture = make_pipe_channel(std::move(capture.read), nullptr);
  return handles;
}

/// Backslashes are doubled only before a quotation mark, as the C runtime reads them.
std::string quote_for_shell(std::string_view argument) {
  if (!argument.empty() && argument.find_first_of(" \t\n\"&|<>^()") == std::string_view::npos) {
    return std::string(argument);
  }
  std::string quoted = "\"";
  std::size_t backslashes = 0;
  for (const char character : argument) {
    if (character == '"') quoted.append(backslashes + 1, '\\');
    backslashes = character == '\\' ? backslashes + 1 : 0;
    quoted += character;
  }
  return quoted.append(backslashes, '\\') + '"';
}

std::shared_ptr<Channel> acquire_standard_channel() {
  Handle in = duplicate_handle(GetStdHandle(STD_INPUT_HANDLE), false);
  Handle out = duplicate_handle(GetStdHandle(STD_OUTPUT_HANDLE), false);
  if (!in || !out) throw Error(ErrorKind::system, "standard input or output is closed");
  if (_fileno(stderr) < 0 || _dup2(_fileno(stderr), _fileno(stdout)) != 0) {
    std::freopen("NUL", "wb", stdout);
  }
  // A crash must end the process without showing a dialog.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  return make_pipe_channel(std::move(in), std::move(out));
}

std::shared_ptr<Channel> acquire_inherited_channel(const std::string& variable) {
  const char* text = std::getenv(variable.c_str());
  long in = 0;
  long out = 0;
  if (text == nullptr || !(std::istringstream(text) >> in >> out)) return nullptr;
  _putenv_s(variable.c_str(), "");
  for (const long end : {in, out}) {
    if (GetFileType(LongToHandle(end)) != FILE_TYPE_PIPE) return nullptr;
    SetHandleInformation(LongToHandle(end), HANDLE_FLAG_INHERIT, 0);
  }
  return make_pipe_channel(Handle(LongToHandle(in)), Handle(LongToHandle(out)));
}

}  // namespace mka::detail

#endif
