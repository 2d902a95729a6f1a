// A watched game that runs a script: lifetime-game ACTION...
//
//   start, static-start  Creates a watch: on the heap, or as a static object.
//   finish               Destroys the heap watch.
//   ticks N              Runs N ticks, each of which adds 1 to the state.
//   add N                Adds N to the state.
//   max-rewind N         Declares the longest rewind.
//   rewind TICK N        Sets the state to N, and reports a rewind to TICK.
//   part-tick N          Runs a marked tick, whose part `late` adds N to the state.
//   invalid-start        Creates a watch whose description is refused.
//   many-parts           Ends more differently named parts than a game may have.
//   fork                 Forks a child that ticks and calls exit, and waits for it.
//   exit-on-thread       Ticks for ever, while another thread calls exit within a tick.
//   exit-on-signal       Raises a signal within a tick. Its handler calls exit.
//   tick-at-exit N       Has an exit handler run 3 ticks. The part `late` adds N to the state.
//   static-tick N        The same, in the destructor of a static object.
//   create FILE          Creates an empty file.
//   await FILE           Waits until the file exists.
//   exit N, kill         Ends the process.
//   fork-until FILE      Forks a child that lives until the file exists, and waits for its start.
//
// `lifetime-game mka COMMAND...` runs an MKA command with the same game, driven.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mka/attach.hpp>
#include <mka/cli.hpp>
#include <mka/watch.hpp>
#include <string>
#include <thread>
#include <vector>

namespace {

struct Treasury {
  int gold = 0;
};

Treasury treasury;
std::unique_ptr<mka::Watch> heap_watch;
mka::Watch* current_watch = nullptr;
/// If set, the next read of the state calls it.
std::atomic<void (*)()> on_next_read = nullptr;

void describe(mka::Describe<Treasury>& state) {
  state.field("gold", [](const Treasury& read) {
    if (auto* const callback = on_next_read.exchange(nullptr)) callback();
    return read.gold;
  });
}

void describe_twice(mka::Describe<Treasury>& state) {
  state.field("gold", &Treasury::gold).field("gold", &Treasury::gold);
}

void run_ticks(int tick_count) {
  for (int tick = 0; tick < tick_count; ++tick) {
    ++treasury.gold;
    current_watch->tick();
  }
}

void start_watch(void (*description)(mka::Describe<Treasury>&)) {
  heap_watch.reset();
  heap_watch = std::make_unique<mka::Watch>("treasury", treasury, description);
  current_watch = heap_watch.get();
}

void run_child() {
  if (fork() == 0) {
    alarm(60);  // Bounds a hang.
    run_ticks(2);
    std::exit(0);
  }
  int status = 0;
  wait(&status);
  std::printf("child status %d\n", status);
}

void exit_on_thread() {
  // `exit` must not free the watch that this thread goes on using.
  if (heap_watch) current_watch = heap_watch.release();
  on_next_read = [] {
    std::thread([] { std::exit(0); }).detach();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  };
  while (true) {
    run_ticks(1);
    mka::end_part("update");
  }
}

void exit_on_signal() {
  std::signal(SIGTERM, [](int) { std::exit(0); });  // NOLINT: games do this, though it is unsafe.
  on_next_read = [] { std::raise(SIGTERM); };
  run_ticks(100);
}

void run_marked_tick(int increment) {
  mka::begin_tick();
  treasury.gold += increment;
  mka::end_part("late");
  current_watch->tick();
}

int late_increment = 0;

void run_late_ticks() {
  for (int tick = 0; tick < 3; ++tick) run_marked_tick(late_increment);
}

struct TicksWhenDestroyed {
  ~TicksWhenDestroyed() { run_late_ticks(); }
};

void wait_for_file(const std::string& path) {
  alarm(120);  // Bounds a hang.
  while (!std::filesystem::exists(path)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

void fork_until_file_exists(const std::string& path) {
  if (fork() != 0) return wait_for_file("child-started");
  std::ofstream("child-started").flush();
  wait_for_file(path);
  std::ofstream("child-ended").flush();
  std::_Exit(0);
}

void define_treasury(mka::Attach<Treasury>& game) {
  game.start([](std::uint64_t) { return Treasury{}; });
  game.step([](Treasury& state) { ++state.gold; });
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (argc > 1 && arguments[1] == "mka")
    return mka::cli::run(argc - 1, argv + 1,
                         {{"treasury", "Treasury", mka::attach(define_treasury)}});
  std::size_t index = 1;
  const auto read_argument = [&] { return arguments.at(index++); };
  const std::map<std::string, std::function<void()>> actions{
      {"start", [] { start_watch(describe); }},
      {"static-start",
       [] {
         static mka::Watch static_watch("treasury", treasury, describe);
         current_watch = &static_watch;
       }},
      {"finish", [] { heap_watch.reset(); }},
      {"ticks", [&] { run_ticks(std::stoi(read_argument())); }},
      {"add", [&] { treasury.gold += std::stoi(read_argument()); }},
      {"max-rewind", [&] { current_watch->set_max_rewind(std::stoul(read_argument())); }},
      {"rewind",
       [&] {
         const std::uint64_t tick = std::stoul(read_argument());
         treasury.gold = std::stoi(read_argument());
         current_watch->rewind_to(tick);
       }},
      {"part-tick", [&] { run_marked_tick(std::stoi(read_argument())); }},
      {"invalid-start", [] { start_watch(describe_twice); }},
      {"many-parts",
       [] {
         for (int substring = 0; substring < 4'100; ++substring)
           mka::end_part(std::to_string(substring));
       }},
      {"fork", run_child},
      {"fork-until", [&] { fork_until_file_exists(read_argument()); }},
      {"exit-on-thread", exit_on_thread},
      {"exit-on-signal", exit_on_signal},
      {"tick-at-exit",
       [&] {
         late_increment = std::stoi(read_argument());
         std::atexit(run_late_ticks);
       }},
      {"static-tick",
       [&] {
         late_increment = std::stoi(read_argument());
         static const TicksWhenDestroyed ticker;
       }},
      {"create", [&] { std::ofstream(read_argument()).flush(); }},
      {"await", [&] { wait_for_file(read_argument()); }},
      {"exit", [&] { std::exit(std::stoi(read_argument())); }},
      {"kill", [] { std::raise(SIGKILL); }}};
  while (index < arguments.size()) actions.at(read_argument())();
  std::puts("game ended");
}
