#include "guest_process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <print>
#include <utility>

namespace lockstep {
namespace {

int wait_for_port_and_run(int port_pipe, Player player, const Options& options) try {
  std::uint16_t port = 0;
  if (read(port_pipe, &port, sizeof port) != sizeof port) return 1;
  return run_guest(player, port, options);
} catch (const std::exception& error) {
  std::println(stderr, "[guest-{}] {}", player, error.what());
  return 1;
}

}  // namespace

GuestProcess::GuestProcess(Player player, const Options& options) {
  std::array<int, 2> pipe_fds{};
  if (pipe(pipe_fds.data()) == 0) pid_ = fork();
  if (pid_ < 0) throw mka::Error(mka::ErrorKind::system, "a guest's process could not be started");
  if (pid_ == 0) {
    close(pipe_fds[1]);
    std::_Exit(wait_for_port_and_run(pipe_fds[0], player, options));
  }
  close(pipe_fds[0]);
  port_pipe_ = pipe_fds[1];
}

GuestProcess::~GuestProcess() {
  close(port_pipe_);
  if (has_ended()) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void GuestProcess::send_host_port(std::uint16_t port) {
  if (std::exchange(is_port_sent_, true) || has_ended()) return;
  if (write(port_pipe_, &port, sizeof port) != sizeof port) kill(pid_, SIGKILL);
}

bool GuestProcess::has_ended() {
  has_ended_ = has_ended_ || waitpid(pid_, nullptr, WNOHANG) != 0;
  return has_ended_;
}

}  // namespace lockstep
