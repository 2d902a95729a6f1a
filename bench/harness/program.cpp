#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <format>
#include <fstream>
#include <sstream>

#include "bench.hpp"

namespace mka::bench {
namespace {

std::string read_file(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

void run_program(std::vector<std::string> command_line, const std::vector<std::string>& arguments,
                 int exit_code) {
  command_line.insert(command_line.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv;
  std::string command;
  for (auto& argument : command_line) {
    argv.push_back(argument.data());
    command += argument + ' ';
  }
  argv.push_back(nullptr);

  const auto output = get_scratch_path("program.out");
  const auto errors = get_scratch_path("program.err");
  constexpr int open_flags = O_WRONLY | O_CREAT | O_TRUNC;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), open_flags, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(), open_flags, 0600);
  pid_t child = 0;
  const int spawn_error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  require_true(spawn_error == 0,
               std::format("the program '{}' must be executable", command_line[0]));

  int status = 0;
  const bool exited = waitpid(child, &status, 0) == child && WIFEXITED(status);
  require_true(exited && WEXITSTATUS(status) == exit_code,
               std::format("{}must exit with {}\n{}", command, exit_code, read_file(errors)));
}

}  // namespace

void run_mka(const std::vector<std::string>& arguments, int exit_code) {
  run_program({MKA_PROGRAM}, arguments, exit_code);
}

std::string read_last_output() { return read_file(get_scratch_path("program.out")); }

Measurement measure_peak_memory(const std::vector<std::string>& arguments, int exit_code) {
  // A child inherits its parent's peak memory, so GNU time, which is small, is the direct parent.
  const auto peak_kib = get_scratch_path("program.peak");
  run_program({"time", "--quiet", "--format=%M", "--output", peak_kib, MKA_PROGRAM}, arguments,
              exit_code);
  return {"peak memory", std::stod(read_file(peak_kib)) * 1024, Unit::bytes};
}

}  // namespace mka::bench
