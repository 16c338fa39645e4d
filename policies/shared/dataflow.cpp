#include <schedlab/dataflow.hpp>
#include <schedlab/usable_workers.hpp>
#include <schedlab/writers.hpp>

#include <algorithm>

namespace schedlab {
namespace {

// Computes a datum's transfer time, averaged over the pairs of distinct workers that have a route. The time is linear
// in the size, so it is interpolated between the smallest and the largest datum.
class MeanTransferTime {
public:
  explicit MeanTransferTime(const Context& context)
      : context_(context), worker_counts_(context.machine().memories().size()) {
    const Machine& machine = context.machine();
    const std::vector<Worker> usable_workers = find_usable_workers(context);
    for (const Worker worker : usable_workers) {
      if (worker_counts_[machine.memory(worker)]++ == 0) {
        memories_.push_back(machine.memory(worker));
      }
    }
    const auto worker_count = static_cast<double>(usable_workers.size());
    for (const Memory memory : memories_) {
      remote_pair_fraction_ +=
          memories_.size() == 1 ? 0 : worker_counts_[memory] * (worker_count - worker_counts_[memory]);
    }
    remote_pair_fraction_ /= std::max(1.0, worker_count * (worker_count - 1));
    delay_factor_ = compute_mean_delay_factor();
    Datum smallest = no_datum;
    Datum largest = no_datum;
    for (const Datum datum : context.graph().data()) {
      if (!has_stated_delay(datum)) {
        smallest = smallest == no_datum || get_size(datum) < get_size(smallest) ? datum : smallest;
        largest = largest == no_datum || get_size(datum) > get_size(largest) ? datum : largest;
      }
    }
    if (smallest != no_datum && remote_pair_fraction_ > 0) {
      smallest_size_ = get_size(smallest);
      smallest_time_ = compute_mean_remote_time(smallest);
      seconds_per_byte_ =
          (compute_mean_remote_time(largest) - smallest_time_) / std::max(1.0, get_size(largest) - smallest_size_);
    }
  }

  Seconds operator()(Datum datum) const {
    return remote_pair_fraction_ *
           (has_stated_delay(datum)
                ? context_.machine().ideal_path.latency + delay_factor_ * context_.graph()[datum].delay
                : smallest_time_ + seconds_per_byte_ * (get_size(datum) - smallest_size_));
  }

private:
  bool has_stated_delay(Datum datum) const {
    return context_.machine().network == Network::ideal && context_.graph()[datum].delay >= 0;
  }
  double get_size(Datum datum) const { return static_cast<double>(context_.graph()[datum].bytes); }

  double compute_mean_delay_factor() const {
    const std::vector<double>& rates = context_.machine().ideal_rates;
    if (rates.empty()) {
      return 1;
    }
    double total = 0;
    double total_weight = 0;
    for (const Memory from : memories_) {
      for (const Memory to : memories_) {
        if (from != to) {
          total += worker_counts_[from] * worker_counts_[to] / rates[from * worker_counts_.size() + to];
          total_weight += worker_counts_[from] * worker_counts_[to];
        }
      }
    }
    return total_weight > 0 ? total / total_weight : 1;
  }

  Seconds compute_mean_remote_time(Datum datum) const {
    constexpr std::size_t max_destination_count = 32; // Per source memory; a larger machine is sampled at a stride.
    const std::size_t stride = (memories_.size() - 2) / max_destination_count + 1;
    double total = 0;
    double total_weight = 0;
    for (std::size_t from = 0; from < memories_.size(); ++from) {
      for (std::size_t distance = 1; distance < memories_.size(); distance += stride) {
        const Memory to = memories_[(from + distance) % memories_.size()];
        const double weight = worker_counts_[memories_[from]] * worker_counts_[to];
        if (const Seconds time = context_.transfer_estimate(datum, memories_[from], to); time != never) {
          total += weight * time;
          total_weight += weight;
        }
      }
    }
    return total_weight > 0 ? total / total_weight : 0;
  }

  const Context& context_;
  std::vector<double> worker_counts_; // By memory.
  std::vector<Memory> memories_;
  double remote_pair_fraction_ = 0; // The fraction of worker pairs that do not share a memory.
  double delay_factor_ = 1;         // The mean factor on a stated time, over those pairs.
  double smallest_size_ = 0;
  Seconds smallest_time_ = 0;
  double seconds_per_byte_ = 0;
};

} // namespace

Dataflow::Dataflow(const Context& context) : context_(context), write_backs_(context) {
  const Graph& graph = context.graph();
  const MeanTransferTime mean_transfer_time(context);
  LastWriterTracker writers(graph);
  in_edges_.reserve(graph.tasks().size(), graph.edge_count() + graph.data().size());
  std::vector<std::pair<Task, Datum>> inputs;
  for (const Task task : graph.tasks()) {
    inputs.clear();
    for (const Task predecessor : graph.predecessors(task)) {
      inputs.emplace_back(predecessor, no_datum);
    }
    for (const Access& access : graph.accesses(task)) {
      if (needs_value(access.mode)) {
        inputs.emplace_back(writers.get_writer(access), access.datum);
      }
    }
    for (const Access& access : graph.accesses(task)) {
      writers.record_access(access, task);
    }
    std::ranges::sort(inputs);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    for (const auto& [source, datum] : inputs) {
      if (const auto edges = in_edges_.get_open_row();
          source == no_task || edges.empty() || edges.back().from != source) {
        in_edges_.append_value({source, task, static_cast<std::uint32_t>(data_.size()), 0, 0});
      }
      if (datum != no_datum) {
        data_.push_back(datum);
        Edge& edge = in_edges_.get_open_row().back();
        ++edge.data_count;
        edge.mean = combine_transfer_times(edge.mean, mean_transfer_time(datum));
      }
    }
    in_edges_.close_row();
  }
  out_edges_ = CsrArray<Edge>::group_by_row(graph.tasks().size(), [&](auto emit) {
    for (const Task task : graph.tasks()) {
      for (const Edge& edge : in_edges_[task]) {
        if (edge.from != no_task) {
          emit(edge.from, edge);
        }
      }
    }
  });
}

Seconds Dataflow::combine_transfer_times(Seconds first, Seconds second) const {
  return context_.machine().network == Network::ideal ? std::max(first, second) : first + second;
}

Seconds Dataflow::cost(const Edge& edge, Memory from, Memory to) const {
  Seconds total = 0;
  if (from != to) {
    for (const Datum datum : data(edge)) {
      total = combine_transfer_times(total, context_.transfer_estimate(datum, from, to));
    }
  }
  return total;
}

} // namespace schedlab
