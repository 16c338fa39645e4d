#include "sim/remote/client.hpp"

#include "sched/machine/machine_file.hpp"
#include "sched/support/child_call.hpp"
#include "sched/support/server_process.hpp"
#include "sim/link_resources.hpp"
#include "sim/network_signature.hpp"
#include "sim/remote/protocol.hpp"

#include <list>

namespace schedlab::sim {

namespace {

using Message = nlohmann::json;

Message call_server(ServerProcess& server, const Message& calls) {
  return Message::from_cbor(server.call(encode_message(calls)));
}

// The idle servers of one platform, and their memoized answers.
class RemotePlatform {
public:
  explicit RemotePlatform(const Machine& machine)
      : machine_text_(machine_to_json(machine).dump(-1, ' ', false, Message::error_handler_t::replace)),
        rates_(machine, std::bind_front(&RemotePlatform::compute_rates, this)) {}

  RateCache& get_rates() { return rates_; }

  std::unique_ptr<ServerProcess> acquire_server() {
    std::erase_if(idle_servers_, [](const auto& server) { return !server->is_usable(); });
    if (idle_servers_.empty()) {
      auto server = std::make_unique<ServerProcess>(simgrid_server_name);
      call_server(*server, Message::array({{Operation::load_machine, machine_text_}}));
      return server;
    }
    auto server = std::move(idle_servers_.back());
    idle_servers_.pop_back();
    return server;
  }

  void release_server(std::unique_ptr<ServerProcess> server) {
    constexpr std::size_t max_idle_server_count = 2;
    if (idle_servers_.size() < max_idle_server_count) {
      idle_servers_.push_back(std::move(server));
    }
  }

  std::optional<Path> find_path(Memory from, Memory to) {
    const std::uint32_t first = to - to % path_block_size;
    Message& block = path_blocks_[{from, first}];
    if (block.is_null()) {
      block = query({Operation::find_paths, from, first});
    }
    const Message& path = block.at(to - first);
    return path.is_null() ? std::nullopt : std::optional(path.get<Path>());
  }

  const NetworkFactors& get_factors() {
    if (!factors_) {
      factors_ = query(Message::array({Operation::get_factors})).get<NetworkFactors>();
    }
    return factors_.value();
  }

private:
  // A server that fails is not reused, because SimGrid's state may be inconsistent.
  Message query(Message call) {
    std::unique_ptr<ServerProcess> server = acquire_server();
    Message reply = call_server(*server, Message::array({std::move(call)}));
    release_server(std::move(server));
    return reply;
  }

  std::vector<RouteRate> compute_rates(const RouteList& active, const RouteList& finished, const RouteList& started) {
    const auto encode = [](const RouteList& list) { return std::vector<std::uint32_t>(list.begin(), list.end()); };
    std::vector<RouteRate> rates;
    for (const Message& rate : query({Operation::compute_rates, encode(active), encode(finished), encode(started)})) {
      rates.push_back({rate.at(0), rate.at(1)});
    }
    return rates;
  }

  std::string machine_text_;
  RateCache rates_;
  std::vector<std::unique_ptr<ServerProcess>> idle_servers_;
  std::map<std::pair<Memory, std::uint32_t>, Message> path_blocks_; // By source and first destination.
  std::optional<NetworkFactors> factors_;
};

std::shared_ptr<RemotePlatform> get_remote_platform(const Machine& machine) {
  constexpr std::size_t max_cached_platform_count = 8;
  using Entry = std::pair<std::string, std::shared_ptr<RemotePlatform>>;
  static thread_local std::list<Entry> platforms; // Most recently used first.
  std::string signature = make_network_signature(machine);
  if (machine.network == Network::platform) { // A run on a platform file also depends on the workers.
    signature = machine_to_json(machine).dump(-1, ' ', false, Message::error_handler_t::replace);
  }
  if (const auto entry = std::ranges::find(platforms, signature, &Entry::first); entry != platforms.end()) {
    platforms.splice(platforms.begin(), platforms, entry);
  } else {
    platforms.emplace_front(std::move(signature), std::make_shared<RemotePlatform>(machine));
    platforms.resize(std::min(platforms.size(), max_cached_platform_count));
  }
  return platforms.front().second;
}

// One run on a platform file. Calls without a result are sent with the next call that has one.
class RemoteResources final : public SharedResources {
public:
  RemoteResources(const Problem& problem, Completions& completions)
      : completions_(completions), platform_(get_remote_platform(problem.machine)),
        server_(platform_->acquire_server()) {
    // Only the errors that profiles cause name tasks and data.
    std::vector<std::string> task_names;
    std::vector<std::string> datum_names;
    if (const Graph& graph = problem.graph; !problem.machine.profiles.empty()) {
      std::ranges::transform(graph.tasks(), std::back_inserter(task_names), [&](Task id) { return graph.name(id); });
      std::ranges::transform(graph.data(), std::back_inserter(datum_names), [&](Datum id) { return graph[id].name; });
    }
    call(Message::array({Operation::begin_run}));
    has_profiles_ = call({Operation::create_resources, task_names, datum_names});
  }
  RemoteResources(const RemoteResources&) = delete;
  RemoteResources& operator=(const RemoteResources&) = delete;
  ~RemoteResources() override {
    catch_errors([this] {
      pending_calls_.clear();
      call(Message::array({Operation::end_run}));
      platform_->release_server(std::move(server_));
      return "";
    });
  }

  bool has_profiles() const override { return has_profiles_; }
  void start_task(Task task, Worker worker, Seconds duration) override {
    pending_calls_.push_back({Operation::start_task, task, worker, duration});
  }
  void abort_task(Worker worker) override { pending_calls_.push_back({Operation::abort_task, worker}); }
  void start_transfer(std::uint32_t channel, Datum datum, Memory from, Memory to, Bytes bytes) override {
    pending_calls_.push_back({Operation::start_transfer, channel, datum, from, to, bytes});
  }
  void finish_transfer(std::uint32_t channel, Memory from, Memory to) override {
    pending_calls_.push_back({Operation::finish_transfer, channel, from, to});
  }
  Step advance(Seconds due_time, Seconds deadline) override {
    const Message reply = call({Operation::advance, due_time, deadline});
    std::ranges::copy(reply.at(3), std::back_inserter(completions_.channels));
    std::ranges::copy(reply.at(4), std::back_inserter(completions_.workers));
    return {reply.at(0), reply.at(1), reply.at(2)};
  }
  bool has_completion_until(Seconds time) const override { return call({Operation::has_completion_until, time}); }
  void check_availability() const override {
    if (has_profiles_) {
      call(Message::array({Operation::check_availability}));
    }
  }

private:
  Message call(Message last_call) const {
    if (!server_->is_usable()) {
      throw RunError("a simulation on a platform file cannot continue after a failure of SimGrid or in a fork");
    }
    pending_calls_.push_back(std::move(last_call));
    return call_server(*server_, std::exchange(pending_calls_, Message::array()));
  }

  Completions& completions_;
  std::shared_ptr<RemotePlatform> platform_;
  std::unique_ptr<ServerProcess> server_;
  mutable Message pending_calls_ = Message::array();
  bool has_profiles_ = false;
};

} // namespace

std::unique_ptr<SharedResources> make_remote_resources(const Problem& problem, Completions& completions) {
  if (problem.machine.network == Network::platform) {
    return std::make_unique<RemoteResources>(problem, completions);
  }
  const std::shared_ptr<RemotePlatform> platform = get_remote_platform(problem.machine);
  return std::make_unique<LinkResources>(std::shared_ptr<RateCache>(platform, &platform->get_rates()), completions);
}

PlatformPaths make_remote_paths(const Machine& machine) {
  const std::shared_ptr<RemotePlatform> platform = get_remote_platform(machine);
  return {std::bind_front(&RemotePlatform::find_path, platform),
          std::bind_front(&RemotePlatform::get_factors, platform)};
}

} // namespace schedlab::sim
