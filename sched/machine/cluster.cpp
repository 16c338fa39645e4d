#include "sched/machine/cluster.hpp"

#include "sched/machine/global_costs.hpp"
#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace schedlab {
namespace {

constexpr std::size_t max_cluster_memory_count = 5000;
constexpr std::size_t max_cluster_worker_count = 250'000;

// Appends the memories, workers, links and routes of `node` to `cluster`, and returns the node's RAM.
Memory add_node(Machine& cluster, const Machine& node, const std::string& prefix, std::size_t first_class) {
  const auto remap_memory = [first = cluster.memory_list.size()](Memory memory) { return Memory(first + memory); };
  const auto first_link = static_cast<std::uint32_t>(cluster.links.size());
  for (const MemoryInfo& memory : node.memory_list) {
    MemoryInfo& clone = cluster.memory_list.emplace_back(memory);
    clone.name.insert(0, prefix);
    clone.host = memory.is_device() ? remap_memory(memory.host) : no_memory;
  }
  for (const StateProfile& profile : node.state_profiles) {
    cluster.state_profiles.emplace_back(profile).host = remap_memory(profile.host);
  }
  cluster.top_speed = std::max(cluster.top_speed, node.top_speed);
  for (const WorkerInfo& worker : node.worker_list) {
    cluster.worker_list.push_back(
        {prefix + worker.name, WorkerClass(first_class + worker.worker_class), remap_memory(worker.memory)});
  }
  for (const Link& link : node.links) {
    cluster.links.emplace_back(link).name.insert(0, prefix);
  }
  for (const Route& route : node.routes) {
    cluster.routes.push_back({remap_memory(route.from), remap_memory(route.to), route.links});
    for (std::uint32_t& link : cluster.routes.back().links) {
      link += first_link;
    }
  }
  return remap_memory(Memory{0});
}

void connect_nodes(Machine& cluster, const std::vector<Memory>& nodes, const Interconnect& network) {
  const auto first = static_cast<std::uint32_t>(cluster.links.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const char* direction : {"out", "in"}) {
      cluster.links.push_back({fmt::format("n{}.network {}", node, direction), network.bandwidth, network.latency / 2});
    }
  }
  const auto backbone = static_cast<std::uint32_t>(cluster.links.size());
  if (network.backbone != never) {
    cluster.links.push_back({"backbone", network.backbone, 0});
  }
  for (std::uint32_t from = 0; from < nodes.size(); ++from) {
    for (std::uint32_t to = 0; to < nodes.size(); ++to) {
      if (from != to) {
        auto& links = cluster.routes.emplace_back(Route{nodes[from], nodes[to], {first + 2 * from}}).links;
        if (network.backbone != never) {
          links.push_back(backbone);
        }
        links.push_back(first + 2 * to + 1);
      }
    }
  }
}

void check_node_groups(const std::vector<NodeGroup>& groups) {
  std::size_t node_count = 0;
  std::size_t memory_count = 0;
  std::size_t worker_count = 0;
  for (const auto& [node, count] : groups) {
    node_count += count;
    memory_count += count * node.memory_list.size();
    worker_count += count * node.worker_list.size();
    if (node.network != Network::links) {
      throw InputError(
          fmt::format("machine {} cannot be a cluster node: it has an 'ideal_network' or a 'platform'", node.name));
    }
    if (const auto ram_count = std::ranges::count(node.memory_list, no_memory, &MemoryInfo::host); ram_count != 1) {
      throw InputError(
          fmt::format("machine {} cannot be a cluster node: its RAM count ({}) must be 1", node.name, ram_count));
    }
  }
  if (node_count < 1 || node_count > max_node_count) {
    throw InputError(fmt::format("the node count ({}) must be from 1 to {}", node_count, max_node_count));
  }
  if (memory_count > max_cluster_memory_count) {
    throw InputError(fmt::format("the cluster's memory count ({}) is above the limit of {}", memory_count,
                                 max_cluster_memory_count));
  }
  if (worker_count > max_cluster_worker_count) {
    throw InputError(fmt::format("the cluster's worker count ({}) is above the limit of {}", worker_count,
                                 max_cluster_worker_count));
  }
}

// Adds the notes of `node`, and a note on its global costs that differ from the cluster's.
void add_node_notes(Machine& cluster, const Machine& node) {
  cluster.notes.insert(cluster.notes.end(), node.notes.begin(), node.notes.end());
  if (const auto keys = list_differing_global_costs(node, cluster); !keys.empty()) {
    cluster.notes.push_back(fmt::format("the cluster takes these values from its first node, so those of {} have no "
                                        "effect: {}",
                                        node.name, fmt::join(keys, ", ")));
  }
}

} // namespace

Machine make_cluster(const std::string& name, const std::vector<NodeGroup>& groups, const Interconnect& network) {
  check_node_groups(groups);
  const Machine& first = std::ranges::find_if(groups, [](const NodeGroup& group) { return group.count > 0; })->node;
  Machine cluster{.name = name};
  copy_global_costs(first, cluster);
  std::vector<Memory> nodes;
  std::vector<std::string> group_descriptions;
  for (const auto& [node, count] : groups) {
    const std::string prefix = groups.size() == 1 ? "" : fmt::format("{}#{}.", node.name, group_descriptions.size());
    group_descriptions.push_back(fmt::format("{} x {}", count, node.name));
    const std::size_t first_class = cluster.class_list.size();
    for (const WorkerClassInfo& class_info : node.class_list) {
      cluster.class_list.emplace_back(class_info).name.insert(0, prefix);
    }
    for (const auto& [key, value] : node.provenance) {
      cluster.provenance[prefix + key] = value;
    }
    cluster.extrapolated.insert(cluster.extrapolated.end(), node.extrapolated.begin(), node.extrapolated.end());
    add_node_notes(cluster, node);
    for (std::size_t replica = 0; replica < count; ++replica) {
      nodes.push_back(add_node(cluster, node, fmt::format("n{}.", nodes.size()), first_class));
    }
  }
  connect_nodes(cluster, nodes, network);
  if (nodes.size() == 1) {
    cluster.notes.emplace_back("'network' has no effect: the cluster has one node");
  }
  cluster.description = fmt::format("A cluster of {}", fmt::join(group_descriptions, " and "));
  cluster.extrapolated.push_back(fmt::format("{} nodes on a network of {:.4g} GB/s and {}", nodes.size(),
                                             network.bandwidth / 1e9, format_seconds(network.latency)));
  return cluster;
}

} // namespace schedlab
