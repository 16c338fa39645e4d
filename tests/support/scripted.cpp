#include "support/scripted.hpp"

#include "sched/machine/failure_source.hpp"
#include "sched/machine/topology.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

namespace schedlab::test {
namespace {

using Token = std::uint64_t;

// Applies `task` to its operands' values, and returns a digest of those that it read in a defined order. Commuting and
// reducing tasks add, so their order does not matter.
Token apply_task(Task task, std::span<const Mode> modes, std::span<Token*> values) {
  Token digest = task;
  for (std::size_t index = 0; index < modes.size(); ++index) {
    if (modes[index] == Mode::read || modes[index] == Mode::read_write) {
      digest = Random(digest).stream(*values[index]).bits();
    }
  }
  for (std::size_t index = 0; index < modes.size(); ++index) {
    if (modes[index] == Mode::commute || modes[index] == Mode::reduce) {
      *values[index] += digest;
    } else if (modes[index] == Mode::write || modes[index] == Mode::read_write) {
      *values[index] = digest;
    }
  }
  return digest;
}

Token get_initial_value(Datum datum) { return Random(datum).bits(); }

struct SequentialResult {
  explicit SequentialResult(const Graph& graph) {
    for (const Datum datum : graph.data()) {
      values.push_back(get_initial_value(datum));
    }
    for (const Task task : graph.tasks()) {
      std::vector<Mode> modes;
      std::vector<Token*> operands;
      for (const auto [datum, mode] : graph.accesses(task)) {
        modes.push_back(mode);
        operands.push_back(&values[datum]);
      }
      digests.push_back(apply_task(task, modes, operands));
    }
  }
  std::vector<Token> values;
  std::vector<Token> digests;
};

// Models the contents of the memories. Writing a range invalidates every value that overlaps it.
class MemoryModel {
public:
  MemoryModel(const Graph& graph, const Machine& machine) : graph_(graph), machine_(machine) {}

  void write_value(const BufferLocation& location, Token value) {
    const Bytes size = graph_[location.datum].bytes;
    if (machine_[location.memory].is_device()) {
      if (location.offset + size > machine_[location.memory].capacity) {
        throw RunError(fmt::format("{} lies outside its arena", graph_[location.datum].name));
      }
      std::erase_if(cells_, [&](const auto& cell) {
        const auto& [memory, offset, datum, owner] = cell.first;
        return memory == location.memory &&
               std::max(offset, location.offset) < std::min(offset + graph_[datum].bytes, location.offset + size);
      });
    }
    cells_[make_key(location)] = value;
  }

  // Destroys the contents of `memory`, except the initial values whose home it is.
  void erase_memory(Memory memory) {
    std::erase_if(cells_, [&](const auto& cell) {
      const auto& [cell_memory, offset, datum, owner] = cell.first;
      const bool is_initial =
          owner == no_worker && graph_[datum].home == memory && cell.second == get_initial_value(datum);
      return cell_memory == memory && !is_initial;
    });
  }

  Token read_value_at(const BufferLocation& location) const {
    const auto cell = cells_.find(make_key(location));
    if (cell == cells_.end()) {
      throw RunError(fmt::format("{} is not in {}", graph_[location.datum].name, machine_[location.memory].name));
    }
    return cell->second;
  }

private:
  using Key = std::tuple<Memory, Bytes, Datum, Worker>;
  static Key make_key(const BufferLocation& location) {
    return {location.memory, location.offset, location.datum, location.owner};
  }

  const Graph& graph_;
  const Machine& machine_;
  std::map<Key, Token> cells_;
};

class ScriptedExecutor final : public Executor {
public:
  ScriptedExecutor(const Problem& problem, CompletionOrder completions, std::uint64_t seed)
      : problem_(problem), completions_(completions), random_(seed), topology_(problem.machine),
        expected_(problem.graph), memory_model_(problem.graph, problem.machine),
        failures_(problem.machine, problem.settings.seed), engine_(problem, *this) {
    for (const BufferLocation& location : engine_.list_valid_replicas()) {
      memory_model_.write_value(location, get_initial_value(location.datum));
    }
  }

  Record run_to_completion() {
    std::string failure;
    try {
      for (engine_.dispatch(); !engine_.is_done(); engine_.dispatch()) {
        erase_failed_memories();
        complete_next_jobs();
      }
      check_final_values();
    } catch (const RunError& error) {
      failure = error.what();
    }
    Record record = engine_.take_record();
    record.failure = failure;
    return record;
  }

  void issue_task(const RunCommand& command) override {
    push({0, command.worker}, problem_.costs.get_mean_duration(command.task, command.worker),
         [this, command](Seconds start) {
           run_kernel(command);
           engine_.handle_event({EngineEvent::Kind::task_finished, command.worker, start, now_});
         });
  }

  void issue_transfer(const TransferCommand& command) override {
    const Seconds time =
        topology_.compute_transfer_time(problem_.graph[command.from.datum], command.from.memory, command.to.memory);
    const Stream stream{1, problem_.machine.network == Network::ideal ? command.id : command.channel};
    push(stream, time, [this, command](Seconds start) {
      if (cancelled_transfers_.erase(command.id) == 0) {
        memory_model_.write_value(command.to, memory_model_.read_value_at(command.from));
      }
      engine_.handle_event({EngineEvent::Kind::transfer_finished, command.id, start, now_});
    });
  }

  void set_timer(Seconds time) override {
    streams_[{2, timer_count_++}].push_back({std::max(now_, time), 0, [this](Seconds /*start*/) {
                                               engine_.handle_event({EngineEvent::Kind::timer_fired});
                                             }});
  }

  void issue_multicore_task(const RunCommand& command, std::span<const Worker> helpers) override {
    if (streams_.contains({0, command.worker}) ||
        std::ranges::any_of(helpers, [&](Worker helper) { return streams_.contains({0, helper}); })) {
      throw RunError(problem_.graph.name(command.task) + " was issued to a worker that is not idle");
    }
    issue_task(command);
  }

  std::optional<Seconds> try_abort_tasks(Worker worker) override {
    const auto stream = streams_.extract({0, worker});
    return stream ? stream.mapped().front().start : never;
  }

  void cancel_transfer(std::uint32_t id) override { cancelled_transfers_.insert(id); }

  void reload_datum(const BufferLocation& location) override {
    memory_model_.write_value(location, get_initial_value(location.datum));
  }

private:
  using Stream = std::pair<int, std::uint32_t>;
  struct Job {
    Seconds start;
    Seconds duration;
    std::function<void(Seconds start)> complete;
  };

  void push(Stream stream, Seconds duration, std::function<void(Seconds)> complete) {
    if (completions_ == CompletionOrder::shuffled) {
      // Durations have few distinct values, so that completions often coincide. One in ten is much longer.
      duration = static_cast<double>(random_.below(10) == 0 ? random_.below(100) : random_.below(4));
    }
    streams_[stream].push_back({now_, duration, std::move(complete)});
  }

  bool has_data_loss() const { return problem_.settings.failure_model == FailureModel::lose_data; }

  // A failure after the last task has no effect, unless write-backs remain.
  void erase_failed_memories() {
    const bool is_complete =
        engine_.get_record().tasks_finished == problem_.graph.tasks().size() && !problem_.settings.write_back;
    while (has_data_loss() && !is_complete && failures_.get_next_time() <= now_) {
      for (const Memory memory : failures_.pop_event().memories) {
        memory_model_.erase_memory(memory);
      }
    }
  }

  // Under lose_data, a datum that is not a result may end with an earlier value, which a recomputation needed.
  void check_final_values() const {
    for (const BufferLocation& location : engine_.list_valid_replicas()) {
      const bool has_home = problem_.graph[location.datum].home != no_memory;
      if (memory_model_.read_value_at(location) != expected_.values[location.datum] && (has_home || !has_data_loss())) {
        throw RunError(problem_.graph[location.datum].name + " ends with the wrong value");
      }
    }
  }

  void complete_next_jobs() {
    constexpr std::size_t max_batch_count = 1'000'000;
    ++batch_count_;
    if (batch_count_ > max_batch_count) {
      throw RunError("the run does not end");
    }
    now_ = never;
    for (const auto& [stream, jobs] : streams_) {
      now_ = std::min(now_, jobs.front().start + jobs.front().duration);
    }
    engine_.set_time(now_);
    for (auto& [stream, jobs] : streams_) {
      if (jobs.front().start + jobs.front().duration == now_) {
        jobs.front().complete(jobs.front().start);
        jobs.pop_front();
        if (!jobs.empty()) {
          jobs.front().start = now_;
        }
      }
    }
    std::erase_if(streams_, [](const auto& stream) { return stream.second.empty(); });
  }

  void run_kernel(const RunCommand& command) {
    const std::size_t access_count = problem_.graph.accesses(command.task).size();
    std::map<Datum, Token> values;
    std::vector<Mode> modes;
    std::vector<Token*> operands;
    for (const Operand& operand : command.operands.first(access_count)) {
      Token& value = values[operand.location.datum];
      if (needs_value(operand.mode) || (operand.mode == Mode::reduce && !operand.needs_identity_fill)) {
        value = memory_model_.read_value_at(operand.location);
      }
      modes.push_back(operand.mode);
      operands.push_back(&value);
    }
    for (const Operand& partial : command.operands.subspan(access_count)) {
      *operands.front() += memory_model_.read_value_at(partial.location);
    }
    if (apply_task(command.task, modes, operands) != expected_.digests[command.task]) {
      throw RunError(problem_.graph.name(command.task) + " read a value that sequential execution would not");
    }
    for (const Operand& operand : command.operands) {
      if (operand.mode != Mode::read) {
        memory_model_.write_value(operand.location, values[operand.location.datum]);
      }
    }
  }

  const Problem& problem_;
  CompletionOrder completions_;
  Random random_;
  Topology topology_;
  SequentialResult expected_;
  MemoryModel memory_model_;
  FailureSource failures_; // The engine has a source of its own, which yields the same events.
  std::set<std::uint32_t> cancelled_transfers_;
  std::size_t batch_count_ = 0;
  Seconds now_ = 0;
  std::uint32_t timer_count_ = 0;
  std::map<Stream, std::deque<Job>> streams_;
  Engine engine_;
};

} // namespace

Record run_scripted(const Problem& problem, CompletionOrder completions, std::uint64_t seed) {
  return ScriptedExecutor(problem, completions, seed).run_to_completion();
}

} // namespace schedlab::test
