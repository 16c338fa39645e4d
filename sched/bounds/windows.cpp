#include "sched/bounds/windows.hpp"

#include "sched/bounds/task_rows.hpp"

#include <cmath>

namespace schedlab {
namespace {

using Times = HeadsAndTails::Times;

constexpr double refutation_margin = 1e-9; // Relative. It exceeds the rounding error of any sum here.

// The interval from `before` to the makespan minus `after`.
struct Window {
  Seconds before;
  Seconds after;
};

// Bisects between the infeasible makespan `refuted` and `allowed`, and returns the largest that is proved infeasible.
template <class IsRefuted> Seconds find_max_refuted_makespan(Seconds refuted, Seconds allowed, IsRefuted is_refuted) {
  for (int step = 0; step < 60 && allowed - refuted > 1e-7 * allowed; ++step) {
    const Seconds middle = (refuted + allowed) / 2;
    (is_refuted(middle) ? refuted : allowed) = middle;
  }
  return refuted;
}

class EnergeticReasoner {
public:
  EnergeticReasoner(const Graph& graph, const Machine& machine, const HeadsAndTails& times,
                    std::span<const double> prices)
      : graph_(graph), machine_(machine), times_(times), prices_(prices),
        worker_counts_(count_workers_by_class(machine)) {}

  // Returns the priced work that must execute inside `window`, minus the window's length.
  Seconds compute_overload(Seconds makespan, Window window) const {
    const Seconds length = makespan - window.before - window.after;
    if (length <= 0) {
      return -never;
    }
    Seconds work = 0;
    for (const Task task : graph_.tasks()) {
      Seconds min_cost = never;
      for (std::size_t index = 0; index < prices_.size(); ++index) {
        const auto [head, duration, tail, load_factor] = times_[task][index];
        if (head + duration + tail <= makespan * (1 + refutation_margin)) {
          // A kernel that spans the window may be slowed inside it by other streams, and progress on both sides.
          const Seconds overlap =
              machine_.class_list[index].stream_count > 1
                  ? load_factor * (duration - std::max(0.0, window.before - head) - std::max(0.0, window.after - tail))
                  : std::min(length * graph_.get_demand(task).min_cores,
                             load_factor *
                                 std::min({duration, head + duration - window.before, tail + duration - window.after}));
          min_cost = std::min(min_cost, prices_[index] * std::max(0.0, overlap));
        }
      }
      work += min_cost;
    }
    return work - length - refutation_margin * makespan;
  }

  // Tasks are indivisible, so a worker completes an integer number of each kernel's tasks within a makespan.
  Seconds compute_whole_task_bound() const {
    std::vector<std::vector<Task>> tasks_by_kernel(graph_.kernels().size());
    for (const Task task : graph_.tasks()) {
      tasks_by_kernel[graph_.kernel(task)].push_back(task);
    }
    Seconds bound = 0;
    for (std::vector<Task>& tasks : tasks_by_kernel) {
      std::ranges::stable_sort(tasks, std::greater(), [&](Task task) { return graph_.scale(task); });
      bound = std::max(bound, compute_packing_bound(tasks));
    }
    return bound;
  }

private:
  // Returns the maximum over N of the minimum time to execute the first N of `tasks`, which are sorted longest first.
  Seconds compute_packing_bound(std::span<const Task> tasks) const {
    std::vector<Times> min_times(worker_counts_.size());
    Seconds bound = 0;
    for (std::size_t count = 1; count <= tasks.size(); ++count) {
      Seconds feasible_makespan = never;
      for (std::size_t index = 0; index < min_times.size(); ++index) {
        const Times& times = times_[tasks[count - 1]][index];
        Times& minimum = min_times[index];
        minimum = {std::min(minimum.head, times.head), std::min(minimum.duration, times.duration),
                   std::min(minimum.tail, times.tail),
                   times.duration == never ? minimum.load_factor : times.load_factor};
        feasible_makespan =
            std::min(feasible_makespan, minimum.head + minimum.tail + static_cast<double>(count) * minimum.duration);
      }
      const auto is_too_short = [&](Seconds makespan) {
        double slot_count = 0;
        for (std::size_t index = 0; index < min_times.size(); ++index) {
          const Seconds span = makespan * (1 + refutation_margin) - min_times[index].head - min_times[index].tail;
          if (span < min_times[index].duration) {
            continue;
          }
          const double serial_count = span / min_times[index].duration;
          double count_limit = worker_counts_[index] * std::floor(serial_count);
          if (const double stream_count = machine_.class_list[index].stream_count;
              stream_count > 1 && min_times[index].load_factor > 0) {
            count_limit =
                std::min(count_limit, worker_counts_[index] / stream_count *
                                          std::floor(stream_count * serial_count / min_times[index].load_factor));
          }
          slot_count += count_limit;
        }
        return slot_count < static_cast<double>(count);
      };
      if (is_too_short(bound)) {
        bound = find_max_refuted_makespan(bound, feasible_makespan, is_too_short);
      }
    }
    return bound;
  }

  const Graph& graph_;
  const Machine& machine_;
  const HeadsAndTails& times_;
  std::span<const double> prices_;
  std::vector<double> worker_counts_;
};

} // namespace

Seconds compute_window_bound(const Graph& graph, const Machine& machine, const HeadsAndTails& times,
                             std::span<const double> prices, Seconds known_bound) {
  const EnergeticReasoner reasoner(graph, machine, times, prices);
  Seconds bound = std::max({known_bound, times.compute_longest_path(), reasoner.compute_whole_task_bound()});
  // The margins range from 0 to `bound`, with cubic spacing and as many steps as the work limit allows.
  constexpr double max_cell_read_count = 1e8;
  const auto cell_count = static_cast<double>(graph.tasks().size() * prices.size());
  const int step_count = static_cast<int>(std::clamp(std::sqrt(max_cell_read_count / cell_count), 4.0, 64.0));
  std::vector<Seconds> margins{0};
  for (int step = 1; step < step_count; ++step) {
    margins.push_back(bound * std::pow(static_cast<double>(step) / step_count, 3));
  }
  for (;;) {
    Window worst_window{};
    Seconds overload = 0;
    for (const Seconds before : margins) {
      for (const Seconds after : margins) {
        if (const Seconds window_overload = reasoner.compute_overload(bound, {before, after});
            window_overload > overload) {
          overload = window_overload;
          worst_window = {before, after};
        }
      }
    }
    const Seconds new_bound =
        overload <= 0 ? bound
                      : find_max_refuted_makespan(bound, bound + std::min(bound, 2 * overload), [&](Seconds makespan) {
                          return reasoner.compute_overload(makespan, worst_window) > 0;
                        });
    if (new_bound <= bound * (1 + 1e-3)) {
      return new_bound;
    }
    bound = new_bound;
  }
}

} // namespace schedlab
