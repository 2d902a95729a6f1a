#pragma once

#include <sys/types.h>

#include <cstdint>

#include "peer.hpp"

namespace lockstep {

/// A child process that runs a guest once it receives the host's port. The destructor kills it.
class GuestProcess {
 public:
  /// Construct it before any thread or socket, which the child would inherit.
  GuestProcess(Player player, const Options& options);
  ~GuestProcess();
  GuestProcess(const GuestProcess&) = delete;
  GuestProcess& operator=(const GuestProcess&) = delete;

  /// Sends `port` to the child. Later calls do nothing.
  void send_host_port(std::uint16_t port);
  bool has_ended();

 private:
  pid_t pid_ = -1;
  int port_pipe_ = -1;
  bool is_port_sent_ = false;
  bool has_ended_ = false;
};

}  // namespace lockstep
