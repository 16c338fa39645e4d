#include "sched/support/subprocess.hpp"

#include "sched/support/installation.hpp"
#include "sched/support/server_process.hpp"
#include "sched/support/spawned_process.hpp"
#include "sched/support/subprocess_server.hpp"

#include <fmt/format.h>

#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <map>
#include <utility>

namespace schedlab {
namespace {

using RequestMessage = std::pair<Seconds, std::string>; // The timeout and the encoded request.
using OutcomeMessage = std::pair<ChildOutcome::Termination, std::string>;

auto& get_subprocess_functions() {
  static std::map<std::string, std::function<std::string(const std::string&)>> functions;
  return functions;
}

// Each direction of the socket carries one message. shutdown() ends it even if a forked process shares the descriptor.
void send_message(int socket, std::string_view bytes) {
  send_bytes(socket, bytes);
  ::shutdown(socket, SHUT_WR);
}

std::string receive_message(int socket) {
  std::string bytes;
  std::array<char, 1U << 14U> block{};
  for (ssize_t size = 0; (size = ::read(socket, block.data(), block.size())) != 0;) {
    if (size > 0) {
      bytes.append(block.data(), static_cast<std::size_t>(size));
    } else if (errno != EINTR) {
      break;
    }
  }
  return bytes;
}

// The function runs in a fork of this single-threaded process, which reports a crash or a timeout through the socket.
// The caller could not obtain an exit status if it ignores SIGCHLD.
void serve_request(const std::string& function_name) {
  const auto function = get_subprocess_functions().find(function_name);
  if (function == get_subprocess_functions().end()) {
    throw RunError(fmt::format("no function is registered as '{}'", function_name));
  }
  const auto request = decode_message<RequestMessage>(receive_message(STDIN_FILENO));
  ChildOutcome outcome = run_in_child([&] { return function->second(request.second); }, request.first);
  send_message(STDIN_FILENO, encode_message(OutcomeMessage(outcome.termination, std::move(outcome.text))));
}

} // namespace

void register_subprocess_function(const std::string& name, std::function<std::string(const std::string&)> function) {
  get_subprocess_functions().emplace(name, std::move(function));
}

ChildOutcome call_subprocess_function(const std::string& name, const std::string& request, Seconds timeout) {
  const SpawnedProcess subprocess(name);
  send_message(subprocess.get_socket(), encode_message(RequestMessage(timeout, request)));
  try {
    auto outcome = decode_message<OutcomeMessage>(receive_message(subprocess.get_socket()));
    return {outcome.first, std::move(outcome.second)};
  } catch (const nlohmann::json::exception&) {
    throw RunError(fmt::format("{} exited without a reply to '{}'", get_subprocess_executable().string(), name));
  }
}

void serve_subprocess_call(int argument_count, char** arguments) {
  try {
    if (argument_count != 3) {
      throw RunError("this program is internal to libschedlab; run `schedlab` instead");
    }
    if (run_server(arguments[1])) {
      ::_exit(0);
    }
    // On SIGTERM, run_in_child() first kills the function's process group. The parent may have exited before prctl().
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (std::to_string(::getppid()) == arguments[2]) {
      serve_request(arguments[1]);
      ::_exit(0);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "schedlab-subprocess: %s\n", error.what());
  }
  ::_exit(1);
}

} // namespace schedlab
