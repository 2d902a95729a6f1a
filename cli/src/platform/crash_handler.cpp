#include "platform/crash_handler.hpp"

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

namespace mka::cli {
namespace {

#ifdef _WIN32
constexpr std::array fatal_signals{SIGSEGV, SIGABRT, SIGFPE, SIGILL};
#else
constexpr std::array fatal_signals{SIGSEGV, SIGABRT, SIGFPE, SIGILL, SIGBUS, SIGTRAP, SIGSYS};
#endif
constexpr int signal_exit_base = 128;

std::atomic<const std::string*> crash_lines = nullptr;
std::atomic<bool> is_printing = false;

void print_and_reraise(int signal) {
  // A second thread that crashes must not end the process before the first has printed.
  while (is_printing.exchange(true)) continue;
  if (const std::string* all = crash_lines.exchange(nullptr)) {
    const std::string& line = all[std::ranges::find(fatal_signals, signal) - fatal_signals.begin()];
    [[maybe_unused]] const auto written = write(1, line.data(), static_cast<unsigned>(line.size()));
  }
  is_printing = false;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void install_signal_handler(int signal) {
#ifdef _WIN32
  std::signal(signal, print_and_reraise);
#else
  struct sigaction action = {};
  // Don't replace the handler of a sanitizer or a crash reporter, which prints more detail.
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = print_and_reraise;
  action.sa_flags = SA_ONSTACK;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
#endif
}

}  // namespace

CrashHandler::CrashHandler(const std::function<std::string(int exit_code)>& format_line) {
  for (const int signal : fatal_signals)
    lines_.push_back(format_line(signal_exit_base + signal) + '\n');
  crash_lines = lines_.data();
  for (const int signal : fatal_signals) install_signal_handler(signal);
}

CrashHandler::~CrashHandler() { crash_lines = nullptr; }

}  // namespace mka::cli
