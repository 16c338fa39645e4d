#pragma once

#include "sched/support/descriptor.hpp"

#include <string>

namespace schedlab {

// A running schedlab-subprocess, whose stdin is a socket. The destructor shuts the socket down and waits for the exit.
class SpawnedProcess {
public:
  // `function_name` is that of a SubprocessFunction or a server. Throws a RunError if the executable cannot be run.
  explicit SpawnedProcess(std::string function_name);
  SpawnedProcess(const SpawnedProcess&) = delete;
  SpawnedProcess& operator=(const SpawnedProcess&) = delete;
  ~SpawnedProcess();

  int get_socket() const { return socket_.get(); }
  // Returns whether this process is a fork of the one that spawned it, and so must not use it.
  bool is_inherited() const { return owner_id_ != ::getpid(); }

private:
  FileDescriptor socket_;
  pid_t process_id_ = 0;
  pid_t owner_id_ = ::getpid();
};

// Sends all of `bytes`, without a SIGPIPE. A failure needs no report, because the receiver detects a truncated message.
void send_bytes(int socket, std::string_view bytes);

} // namespace schedlab
