// The process in which SimGrid runs for a client that must not load it.
#include "sched/machine/machine_file.hpp"
#include "sched/support/child_call.hpp"
#include "sched/support/installation.hpp"
#include "sched/support/server_process.hpp"
#include "sim/remote/protocol.hpp"
#include "sim/simulate.hpp"

#include <schedlab/graph_builder.hpp>

#include <sys/wait.h>

namespace schedlab::sim {

namespace {

class SimGridServer {
public:
  // Returns when the client disconnects, or in the fork that served a run when that run ends.
  void serve() {
    while (!has_run_ended_ && serve_next_request(std::bind_front(&SimGridServer::handle_request, this))) {
      if (!std::exchange(has_run_begun_, false)) {
        continue;
      }
      // If the fork fails or crashes, this process exits too, and so disconnects the client.
      if (const pid_t child = ::fork(); child != 0) {
        int status = -1;
        ::waitpid(child, &status, 0);
        has_run_ended_ = child < 0 || status != 0;
      }
    }
  }

private:
  using Message = nlohmann::json;

  std::string handle_request(std::string_view request) {
    Message reply;
    for (const Message& call : Message::from_cbor(request)) {
      reply = execute_call(call);
    }
    return encode_message(reply);
  }

  Message execute_call(const Message& call) {
    switch (call.at(0).get<Operation>()) {
    case Operation::load_machine:
      machine_ = machine_from_json(nlohmann::ordered_json::parse(call.at(1).get<std::string>()), "the machine");
      attach_platform(machine_);
      prepare_platform(machine_);
      break;
    case Operation::compute_rates:
      return compute_rates(call);
    case Operation::find_paths:
      return find_paths(call.at(1), call.at(2));
    case Operation::get_factors:
      return machine_.platform_path.target<PlatformPaths>()->get_factors();
    case Operation::begin_run:
      has_run_begun_ = true;
      break;
    case Operation::create_resources:
      create_resources(call.at(1), call.at(2));
      return resources_->has_profiles();
    case Operation::start_task:
      resources_->start_task(call.at(1), call.at(2), call.at(3));
      break;
    case Operation::abort_task:
      resources_->abort_task(call.at(1));
      break;
    case Operation::start_transfer:
      resources_->start_transfer(call.at(1), call.at(2), call.at(3), call.at(4), call.at(5));
      break;
    case Operation::finish_transfer:
      resources_->finish_transfer(call.at(1), call.at(2), call.at(3));
      break;
    case Operation::advance: {
      const SharedResources::Step step = resources_->advance(call.at(1), call.at(2));
      return {step.time, step.has_reached_due_time, step.has_advanced, std::exchange(completions_.channels, {}),
              std::exchange(completions_.workers, {})};
    }
    case Operation::has_completion_until:
      return resources_->has_completion_until(call.at(1));
    case Operation::check_availability:
      resources_->check_availability();
      break;
    case Operation::end_run:
      has_run_ended_ = true;
      break;
    }
    return {};
  }

  Message compute_rates(const Message& call) {
    if (!solve_) {
      load_module_function<void(const Machine&, RateCache::Solve&)>("simgrid", "schedlab_get_rate_solver")(machine_,
                                                                                                           solve_);
    }
    const auto decode = [&](std::size_t index) {
      const std::vector<std::uint32_t> routes = call.at(index);
      return RouteList(routes.begin(), routes.end());
    };
    Message rates = Message::array();
    for (const auto [route, bytes_per_second] : solve_(decode(1), decode(2), decode(3))) {
      rates.push_back({route, bytes_per_second});
    }
    return rates;
  }

  Message find_paths(Memory from, std::uint32_t first) const {
    Message paths = Message::array();
    for (std::size_t to = first; to < std::min<std::size_t>(first + path_block_size, machine_.memories().size());
         ++to) {
      const std::optional<Path> path = machine_.platform_path(from, Memory(to));
      paths.push_back(path ? Message(*path) : Message());
    }
    return paths;
  }

  // The resources read only names from the graph.
  void create_resources(const std::vector<std::string>& task_names, const std::vector<std::string>& datum_names) {
    GraphBuilder builder;
    const Kernel kernel = builder.add_kernel({.name = "task", .source = CostSource::seconds});
    for (const std::string& name : task_names) {
      builder.add_task({.kernel = kernel, .name = name});
    }
    for (const std::string& name : datum_names) {
      builder.add_datum({.name = name});
    }
    graph_ = builder.finish();
    problem_.emplace(graph_, machine_, costs_.emplace(graph_, machine_), PolicyChoice());
    resources_ = make_shared_resources(problem_.value(), completions_);
  }

  Machine machine_;
  RateCache::Solve solve_;
  Graph graph_;
  std::optional<Costs> costs_;
  std::optional<Problem> problem_;
  Completions completions_;
  std::unique_ptr<SharedResources> resources_;
  bool has_run_begun_ = false;
  bool has_run_ended_ = false;
};

const RegisterServer simgrid_server_registration(simgrid_server_name, [] {
  static SimGridServer server; // The process exits without destroying it.
  server.serve();
});

} // namespace

} // namespace schedlab::sim
