// Usage: hosted [--increment N] MKA_ARGUMENT...
//        hosted --fighter-session TAUNT_STEP BONUS
// With the variable CALLS, it ignores MKA_ARGUMENT and runs each line of that as a command. It
// first recreates the directory `scratch`, and passes the variable PROGRAM as `argv[0]`.
// With the variable NO_THREAD, it starts no thread, and `jobs` cannot step.
// With the variable DATA, it first changes to that directory.
// The game `jobs` steps on a thread that `main` starts and joins. With the variable LOG, each step
// of it and each normal exit appends a line to that file.

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <mka/cli.hpp>
#include <semaphore>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "games.hpp"

namespace {

using hosted::Total;

std::binary_semaphore job_posted{0};
std::binary_semaphore job_finished{0};
Total* job_argument = nullptr;  // Null ends the thread.
std::thread job_thread;         // Aborts the process at exit, unless `main` has joined it.

void append_to_log(std::string_view line) {
  if (const char* path = std::getenv("LOG")) std::ofstream(path, std::ios::app) << line << '\n';
}

void define_jobs(mka::Attach<Total>& game) {
  game.start(hosted::create_initial_total);
  game.step([](Total& total) {
    append_to_log("step");
    if (std::getenv("HANG") != nullptr) std::this_thread::sleep_for(std::chrono::minutes(2));
    job_argument = &total;
    job_posted.release();
    job_finished.acquire();
  });
  game.restorable();
}

int run_mka(int argc, char** argv) {
  return mka::cli::run(argc, argv,
                       {{"jobs", "", mka::attach(define_jobs)},
                        {"waits", "", mka::attach(hosted::define_timed_waits)},
                        {"affinity", "", mka::attach(hosted::define_affinity)},
                        {"crew", "", mka::attach(hosted::define_crew)},
                        {"fighter", "", mka::attach(hosted::define_fighter)},
                        {"input", "", mka::attach(hosted::define_large_input)}});
}

/// Builds the arguments of each call itself. The default `argv[0]` has other games.
int run_each_line(const std::string& script) {
  std::filesystem::remove_all("scratch");
  std::filesystem::create_directory("scratch");
  const char* const program = std::getenv("PROGRAM");
  int exit_code = 0;
  std::istringstream lines(script);
  for (std::string line; exit_code == 0 && std::getline(lines, line);) {
    std::cout << "Running " << line << '\n' << std::flush;
    std::istringstream stream((program != nullptr ? program : "mka") + (' ' + line));
    std::vector<std::string> expected_message(std::istream_iterator<std::string>(stream), {});
    std::vector<char*> pointers;
    pointers.reserve(expected_message.size());
    for (std::string& word : expected_message) pointers.push_back(word.data());
    exit_code = run_mka(static_cast<int>(pointers.size()), pointers.data());
  }
  append_to_log("calls ended");
  return exit_code;
}

}  // namespace

int main(int argc, char** argv) {
  std::atexit([] { append_to_log("exit"); });
  if (argc == 4 && std::string_view(argv[1]) == "--fighter-session") {
    hosted::record_fighter_session(std::stoul(argv[2]), std::stoi(argv[3]));
    return 0;
  }
  int increment = 1;
  if (argc > 2 && std::string_view(argv[1]) == "--increment") {
    increment = std::stoi(argv[2]);
    argv[2] = argv[0];
    argv += 2;
    argc -= 2;
  }
  const auto run_jobs = [increment] {
    for (job_posted.acquire(); job_argument != nullptr; job_posted.acquire()) {
      job_argument->value += increment;
      job_finished.release();
    }
  };
  if (std::getenv("NO_THREAD") == nullptr) job_thread = std::thread(run_jobs);
  if (const char* directory = std::getenv("DATA")) std::filesystem::current_path(directory);
  const char* const calls = std::getenv("CALLS");
  const int exit_code = calls != nullptr ? run_each_line(calls) : run_mka(argc, argv);
  job_argument = nullptr;
  job_posted.release();
  if (job_thread.joinable()) job_thread.join();
  return std::getenv("FAIL_AT_EXIT") != nullptr && exit_code == 0 ? 66 : exit_code;
}
