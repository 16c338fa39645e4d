#include "sched/engine/lineage.hpp"

namespace schedlab {

Lineage::Lineage(const Graph& graph) {
  variables_.reserve(graph.data().size());
  for (const Datum datum : graph.data()) {
    variables_.push_back({datum});
  }
  std::map<Datum, Mode> modes;
  for (const Task task : graph.tasks()) {
    modes.clear();
    for (const auto [datum, mode] : graph.accesses(task)) {
      if (Mode& combined_mode = modes.try_emplace(datum, mode).first->second; combined_mode != mode) {
        combined_mode = Mode::read_write;
      }
    }
    for (const auto [datum, mode] : modes) {
      if (mode == Mode::reduce || mode == Mode::merge) {
        add_use(task, find_or_add_partial_set(datum), mode);
      }
      if (!is_private(mode)) {
        add_use(task, datum, mode);
      }
    }
    uses_.close_row();
  }
}

void Lineage::add_use(Task task, VariableId variable, Mode mode) {
  std::vector<Version>& versions = variables_[variable].versions;
  const bool writes = mode != Mode::read;
  const bool is_group = mode == Mode::commute || mode == Mode::reduce;
  if (writes && !(is_group && versions.back().is_group && versions.back().readers.empty())) {
    versions.push_back({.reads_previous = needs_value(mode), .is_group = is_group});
  }
  (writes ? versions.back().writers : versions.back().readers).push_back(task);
  uses_.append_value({variable, static_cast<std::uint32_t>(versions.size() - 1), writes});
}

Lineage::VariableId Lineage::find_or_add_partial_set(Datum datum) {
  const auto [entry, is_new] = partial_sets_.try_emplace(datum, static_cast<VariableId>(variables_.size()));
  if (is_new) {
    variables_.push_back({datum});
  }
  return entry->second;
}

} // namespace schedlab
