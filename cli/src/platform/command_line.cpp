#include "platform/command_line.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mka/save/file_system.hpp>
#include <system_error>
#include <utility>

#ifdef _WIN32
#include <windows.h>
#elif defined(__APPLE__)
#include <crt_externs.h>
#include <mach-o/dyld.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace mka::cli {

std::string extract_environment_variable(const char* name) {
  const char* const text = std::getenv(name);
  if (text == nullptr) return {};
  std::string value = text;
#ifdef _WIN32
  _putenv_s(name, "");
#else
  unsetenv(name);
#endif
  return value;
}

#ifdef _WIN32

namespace {

std::vector<std::string> read_wide_command_line() {
  int count = 0;
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
  std::vector<std::string> arguments;
  for (int index = 0; index < count; ++index) arguments.push_back(format_path(wide[index]));
  LocalFree(wide);
  return arguments;
}

/// Converts UTF-8 `text` as the C runtime converts an argument of `main`.
std::string convert_to_ansi(const std::string& text) {
  const std::wstring wide = utf8_path(text).native();
  const int size = WideCharToMultiByte(CP_ACP, 0, wide.c_str(), -1, nullptr, 0, nullptr, nullptr);
  if (size <= 0) return text;
  std::string ansi(static_cast<std::size_t>(size), '\0');
  WideCharToMultiByte(CP_ACP, 0, wide.c_str(), -1, ansi.data(), size, nullptr, nullptr);
  ansi.pop_back();  // Removes the null terminator.
  return ansi;
}

}  // namespace

// The `argv` of `main` has been through the ANSI code page, which loses characters. So arguments
// that match the end of the command line are taken from there, and any others as UTF-8.
std::vector<std::string> decode_arguments(int argc, char** argv) {
  std::vector<std::string> arguments(argv, argv + argc);
  const std::vector<std::string> wide = read_wide_command_line();
  if (arguments.empty() || arguments.size() > wide.size()) return arguments;
  const auto first_argument = wide.end() - (argc - 1);
  const auto matches = [](const std::string& from_system, const std::string& input) {
    return from_system == input || convert_to_ansi(from_system) == input;
  };
  if (!std::equal(first_argument, wide.end(), arguments.begin() + 1, matches)) return arguments;
  std::copy(first_argument, wide.end(), arguments.begin() + 1);
  arguments.front() = wide.front();
  return arguments;
}

std::vector<std::vector<std::string>> list_own_command_lines() {
  std::vector<std::string> arguments = read_wide_command_line();
  std::wstring program(32'768, L'\0');
  program.resize(GetModuleFileNameW(nullptr, program.data(), static_cast<DWORD>(program.size())));
  if (arguments.empty() || program.empty()) return {};
  arguments.front() = format_path(program);
  return {arguments};
}

#else

namespace {

Path get_current_directory() {
  std::error_code ignored;
  return std::filesystem::current_path(ignored);
}

const Path& get_initial_directory() {
  static const auto* const directory = new Path(get_current_directory());
  return *directory;
}
[[maybe_unused]] const bool has_initial_directory = !get_initial_directory().empty();

#ifdef __APPLE__

std::vector<std::vector<std::string>> read_command_lines() {
  std::vector<std::string> arguments = decode_arguments(*_NSGetArgc(), *_NSGetArgv());
  std::string program(4'096, '\0');
  auto size = static_cast<std::uint32_t>(program.size());
  if (arguments.empty() || _NSGetExecutablePath(program.data(), &size) != 0) return {};
  arguments.front() = (get_initial_directory() / program.c_str()).string();
  return {arguments};
}

#else

std::vector<std::string> read_null_terminated_strings(const char* path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<std::string> arguments;
  for (std::string argument; std::getline(file, argument, '\0');) arguments.push_back(argument);
  return arguments;
}

/// Returns an absolute path of the running executable, or an empty one. It prefers the symbolic
/// link that started it, by which an interpreter finds its virtual environment.
Path find_own_executable(const std::string& program_name) {
  std::error_code error;
  Path executable = std::filesystem::read_symlink("/proc/self/exe", error);
  std::vector<std::string> names{program_name};
#ifdef __linux__
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the system returns the pointer as an integer.
  if (const auto* name = reinterpret_cast<const char*>(getauxval(AT_EXECFN)))
    names.emplace_back(name);
#endif
  for (const std::string& name : names) {
    Path path = get_initial_directory() / name;
    if (std::filesystem::equivalent(path, executable, error)) return path;
  }
  return executable;
}

std::vector<std::vector<std::string>> read_command_lines() {
  // QEMU emulates the second file, and leaves its own arguments in the first. Where the kernel
  // started it through binfmt_misc, only the second can be run.
  std::vector<std::string> emulator_arguments =
      read_null_terminated_strings("/proc/thread-self/cmdline");
  std::vector<std::string> arguments = read_null_terminated_strings("/proc/self/cmdline");
  std::vector<std::vector<std::string>> lines;
  if (!emulator_arguments.empty() && emulator_arguments != arguments)
    lines.push_back(std::move(emulator_arguments));
  if (arguments.empty()) return lines;
  arguments.front() = find_own_executable(arguments.front()).string();
  if (!arguments.front().empty()) lines.push_back(std::move(arguments));
  return lines;
}

#endif

}  // namespace

std::vector<std::string> decode_arguments(int argc, char** argv) { return {argv, argv + argc}; }

std::vector<std::vector<std::string>> list_own_command_lines() {
  std::vector<std::vector<std::string>> lines = read_command_lines();
  if (get_current_directory() == get_initial_directory()) return lines;
  // `main` has changed the working directory, so it may need to start in the first one again.
  for (const std::vector<std::string>& arguments : read_command_lines()) {
    lines.push_back({"/bin/sh", "-c", R"(cd "$0" && exec "$@")", get_initial_directory().string()});
    lines.back().insert(lines.back().end(), arguments.begin(), arguments.end());
  }
  return lines;
}

#endif

}  // namespace mka::cli
