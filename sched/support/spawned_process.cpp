#include "sched/support/spawned_process.hpp"

#include "sched/support/installation.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

namespace schedlab {

SpawnedProcess::SpawnedProcess(std::string function_name) {
  std::string executable = get_subprocess_executable().string();
  std::array<int, 2> sockets{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    throw RunError(fmt::format("cannot start {}: socketpair: {}", executable, std::strerror(errno)));
  }
  socket_ = FileDescriptor(sockets[0]);
  const FileDescriptor peer_socket(sockets[1]);
  std::string parent_id = std::to_string(::getpid());
  const std::array<char*, 4> arguments{executable.data(), function_name.data(), parent_id.data(), nullptr};

  // The process inherits no blocked or ignored signal. In a process group of its own, it does not receive a Ctrl-C
  // that the caller handles.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int error = ::posix_spawn_file_actions_adddup2(&actions, peer_socket.get(), STDIN_FILENO);
  if (error == 0) {
    error = ::posix_spawn(&process_id_, executable.c_str(), &actions, &attributes, arguments.data(), environ);
  }
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    throw RunError(fmt::format("cannot start {}: {}", executable, std::strerror(error)));
  }
}

SpawnedProcess::~SpawnedProcess() {
  if (is_inherited()) {
    return;
  }
  ::shutdown(socket_.get(), SHUT_RDWR);
  // This fails with ECHILD, after the process has exited, if the program ignores SIGCHLD or reaps all its children.
  while (::waitpid(process_id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void send_bytes(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    if (const ssize_t size = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL); size >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(size));
    } else if (errno != EINTR) {
      break;
    }
  }
}

} // namespace schedlab
