#include "sched/support/server_process.hpp"

#include "sched/support/child.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <sys/socket.h>

#include <cstring>
#include <map>
#include <optional>

namespace schedlab {

namespace {

auto& get_server_functions() {
  static std::map<std::string, void (*)()> functions;
  return functions;
}

// A frame is its size, and then that many bytes.
void send_frame(int socket, std::string_view bytes) {
  const std::size_t size = bytes.size();
  send_bytes(socket, std::string(reinterpret_cast<const char*>(&size), sizeof size).append(bytes));
}

// Returns nothing at the end of the stream. The peer sends no further frame before it has an answer.
std::optional<std::string> receive_frame(int socket) {
  constexpr std::size_t typical_frame_size = 256;
  std::string bytes(typical_frame_size, '\0');
  std::size_t size = 0;
  for (std::size_t received_size = 0; received_size < sizeof size + size;) {
    const ssize_t block_size = ::recv(socket, &bytes[received_size], bytes.size() - received_size, 0);
    if (block_size == 0 || (block_size < 0 && errno != EINTR)) {
      return std::nullopt;
    }
    received_size += block_size < 0 ? 0 : static_cast<std::size_t>(block_size);
    if (received_size >= sizeof size) {
      std::memcpy(&size, bytes.data(), sizeof size);
      bytes.resize(sizeof size + size);
    }
  }
  return bytes.erase(0, sizeof size);
}

} // namespace

// The last byte of a reply is its ChildOutcome::Termination.
std::string ServerProcess::call(std::string_view request) {
  send_frame(process_.get_socket(), request);
  std::optional<std::string> reply = receive_frame(process_.get_socket());
  if (!reply) {
    has_terminated_ = true;
    throw RunError(fmt::format("the {} process has terminated", name_));
  }
  const auto termination = static_cast<ChildOutcome::Termination>(reply->back());
  reply->pop_back();
  return ChildOutcome{termination, std::move(*reply)}.value(name_);
}

bool serve_next_request(const std::function<std::string(std::string_view)>& handle_request) {
  const std::optional<std::string> request = receive_frame(STDIN_FILENO);
  if (request) {
    const ChildOutcome outcome = catch_errors([&] { return handle_request(request.value()); });
    send_frame(STDIN_FILENO, outcome.text + static_cast<char>(outcome.termination));
  }
  return request.has_value();
}

RegisterServer::RegisterServer(const char* name, void (*serve)()) { get_server_functions().emplace(name, serve); }

bool run_server(const std::string& name) {
  const auto server = get_server_functions().find(name);
  if (server != get_server_functions().end()) {
    server->second();
  }
  return server != get_server_functions().end();
}

} // namespace schedlab
