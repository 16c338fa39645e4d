#pragma once

#include "sched/support/spawned_process.hpp"

#include <functional>

namespace schedlab {

// The client of a long-lived process that answers requests with state of its own. Like a SubprocessFunction it is
// spawned, so the caller may have threads. It exits when its client does.
class ServerProcess {
public:
  explicit ServerProcess(const char* name) : name_(name), process_(name) {}

  // Returns the reply to `request`, and rethrows the server's InputError. Any other failure throws a RunError.
  std::string call(std::string_view request);
  // Returns false once the server has terminated, and in a fork of the client.
  bool is_usable() const { return !has_terminated_ && !process_.is_inherited(); }

private:
  const char* name_;
  SpawnedProcess process_;
  bool has_terminated_ = false;
};

// In a server: receives one request, and sends the result or the exception of `handle_request`. Returns false if the
// client has disconnected.
bool serve_next_request(const std::function<std::string(std::string_view)>& handle_request);

// A static instance makes `serve` the main function of each ServerProcess with that name.
struct RegisterServer {
  RegisterServer(const char* name, void (*serve)());
};

// Runs the main function that is registered as `name`. Returns false if there is none.
bool run_server(const std::string& name);

} // namespace schedlab
