#pragma once

#include "sched/workload/readers/formats.hpp"
#include "sched/workload/readers/topological_order.hpp"

namespace schedlab {

struct DotNode {
  std::string name;
  std::optional<double> size;
  std::optional<double> weight;
  std::uint32_t label;         // The index in DotFile::labels, or no_index without a label.
  std::uint32_t shape;         // The index in DotFile::shapes.
  std::optional<double> alpha; // daggen's serial fraction. It is read only if the key `cores` needs it.
};

struct DotEdge {
  Node from;
  Node to;
  std::optional<double> size;
  std::optional<double> weight;
};

// The content of a DOT digraph that affects scheduling.
struct DotFile {
  std::vector<DotNode> nodes;
  std::vector<DotEdge> edges;                 // Sorted by `from`.
  NameTable labels;                           // The first line of each node label.
  NameTable shapes;                           // In lower case.
  std::vector<std::string> unused_attributes; // Attributes that are neither read nor for drawing, as "node alpha".
};

// The entry point of the module `graphviz`. `dot` must be empty. Attribute names match in any letter case.
extern "C" void schedlab_parse_dot_file(const GraphFile& file, DotFile& dot);

} // namespace schedlab
