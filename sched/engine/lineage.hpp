#pragma once

#include <schedlab/csr_array.hpp>
#include <schedlab/graph.hpp>

#include <map>

namespace schedlab {

// The successive values of each datum under sequential execution, with the tasks that write and read each.
//
// A variable is a datum, or the set of partial values of a datum's reductions. The contributors to a reduction write
// the latter, and the merge consumes it, which counts as another write.
class Lineage {
public:
  using VariableId = std::uint32_t; // The variable of a datum has the datum's id.

  struct Version {
    std::vector<Task> writers{}; // Several if they commute or reduce. Version 0 has none.
    std::vector<Task> readers{};
    bool reads_previous = false; // Whether the writers update the previous version.
    bool is_group = false;       // Whether the writers commute or reduce.
  };

  struct Variable {
    Datum datum;
    std::vector<Version> versions{1};
  };

  // A task has one use of each variable that it accesses.
  struct Use {
    VariableId variable;
    std::uint32_t version;
    bool writes;

    // A variable's uses are ordered by phase: the readers of version 0, the writers of version 1, its readers, and so
    // on.
    std::uint32_t get_phase() const { return 2 * version + (writes ? 0 : 1); }
  };

  explicit Lineage(const Graph& graph);

  std::size_t get_variable_count() const { return variables_.size(); }
  const Variable& operator[](VariableId variable) const { return variables_[variable]; }
  bool is_partial_set(VariableId variable) const { return variables_[variable].datum != variable; }
  // `datum` must have a reduction.
  VariableId get_partial_set(Datum datum) const { return partial_sets_.at(datum); }
  std::span<const Use> get_uses(Task task) const { return uses_[task]; }
  std::span<const Task> get_phase_tasks(VariableId variable, std::uint32_t phase) const {
    const Version& version = variables_[variable].versions[phase / 2];
    return phase % 2 == 0 ? version.writers : version.readers;
  }

private:
  void add_use(Task task, VariableId variable, Mode mode);
  VariableId find_or_add_partial_set(Datum datum);

  std::vector<Variable> variables_;
  std::map<Datum, VariableId> partial_sets_;
  CsrArray<Use> uses_; // By task.
};

} // namespace schedlab
