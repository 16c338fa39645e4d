#pragma once

#include "sched/workload/readers/cost_rule.hpp"
#include "sched/workload/readers/topological_order.hpp"
#include "sched/workload/workload.hpp"

#include <set>

namespace schedlab {

// Returns `count` and `noun` in the singular or plural: "1 task", "3 tasks".
std::string format_noun_count(std::size_t count, std::string_view noun);

inline constexpr std::size_t max_processor_count = 4096;

// Returns the default processor names of a cost matrix: P1, P2 and so on.
std::vector<std::string> make_processor_names(std::size_t count);

// Collects the names of a file's attributes that may affect scheduling but are not read.
class UnusedAttributes {
public:
  void add(std::string_view name);
  // Appends one note that lists the names, if there are any.
  void append_note(std::vector<std::string>& notes) const;

private:
  std::set<std::string, std::less<>> names_;
};

// The note for data that state a transfer time and no size.
inline constexpr const char* time_only_data_note =
    "the communication costs are times, not sizes, so they apply only on the machine `textbook`";

struct UnsortedNode {
  std::string name;
  Kernel kernel = no_kernel; // no_kernel for a dummy node, which is contracted and becomes no task.
  std::optional<double> cost{};
  double priority = 0;
};

// A graph as a file or a generator states it: nodes in any order, with explicit edges. It handles cycles, and missing
// or negative costs and sizes, in the same way for all formats.
class UnsortedGraph {
public:
  UnsortedGraph(std::string origin, CostSource source, CostUnit unit)
      : origin_(std::move(origin)), source_(source), unit_(std::move(unit)) {}

  // Replaces the constructor's `source` and `unit`. The graph must have no kernel yet.
  void set_cost_unit(CostSource source, CostUnit unit) {
    source_ = source;
    unit_ = std::move(unit);
  }
  // Returns the kernel named `name`, and creates it with the graph's cost source on first use.
  Kernel get_or_add_kernel(std::string_view name);
  // Adds the kernel of a single task, with one entry of `costs` for each processor.
  Kernel add_matrix_kernel(std::string name, std::vector<Seconds> costs);
  // `rates` is as Graph::get_processor_rates().
  void set_processors(std::vector<std::string> names, std::vector<double> rates = {}) {
    processors_ = std::move(names);
    processor_rates_ = std::move(rates);
  }

  Node add_node(UnsortedNode node);
  UnsortedNode& operator[](Node node) { return nodes_[node]; }
  std::size_t size() const { return nodes_.size(); }
  // Makes `node` a rigid task. A core count is rounded up, and a missing or negative value is the default.
  void set_demand(Node node, std::optional<double> core_count, std::optional<double> bytes);
  // Sets the serial fraction that applies if the key `cores` makes `node` moldable.
  void set_serial_fraction(Node node, double fraction) { get_or_add_demand(node).serial_fraction = fraction; }

  void add_edge(Node from, Node to);
  // Adds an edge, and a datum that only this edge transfers. If `from` is a dummy node, the datum is an input.
  void add_transfer(Node from, Node to, double bytes, Seconds delay = -1);
  void reserve_transfers(std::size_t count);
  bool has_edges() const { return !edges_.empty(); }
  // Returns the topological order, and rejects a cycle. add_edge() invalidates the returned reference.
  const TopologicalOrder& get_order();

  // Adds a datum. The caller must add edges that order every pair of conflicting accesses to it.
  Datum add_datum(std::string name, double bytes, Memory home, Seconds delay = -1);
  void add_access(Node node, Access access);

  void add_note(std::string text) { notes_.push_back(std::move(text)); }
  // Adds a note such as "3 files with several sizes", unless `count` is 0.
  void add_count_note(std::size_t count, std::string_view noun, std::string_view text);
  void report_time_only_edges();
  void report_unused_attribute(std::string_view attribute) { unused_attributes_.add(attribute); }
  // Records each of `keys` that `options` has as unable to affect the graph.
  void report_unused_keys(const Options& options, std::initializer_list<std::string_view> keys,
                          std::string_view reason) {
    append_unused_keys(unused_keys_, options, keys, reason);
  }
  void report_unused_entry(UnusedKey entry) { unused_keys_.push_back(std::move(entry)); }
  const std::string& get_origin() const { return origin_; }
  [[noreturn]] void reject(std::string_view cause) const;

  Workload finish(const CostRule& rule);

private:
  TaskDemand& get_or_add_demand(Node node);
  Graph build_graph(const CostRule& rule, const TopologicalOrder& order);

  std::string origin_;
  CostSource source_;
  CostUnit unit_;
  std::vector<std::string> processors_;
  std::vector<double> processor_rates_;
  NameTable kernel_names_;
  std::vector<KernelInfo> kernels_;
  std::vector<UnsortedNode> nodes_;
  std::vector<TaskDemand> demands_; // By node, up to the last that states one.
  std::vector<Edge> edges_;
  std::optional<TopologicalOrder> order_;
  std::vector<DatumInfo> data_;
  std::vector<std::pair<Node, Access>> accesses_;
  std::vector<std::string> notes_;
  UnusedAttributes unused_attributes_;
  std::vector<UnusedKey> unused_keys_;
  std::size_t negative_size_count_ = 0;
};

} // namespace schedlab
