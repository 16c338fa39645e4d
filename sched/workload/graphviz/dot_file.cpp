#include "sched/workload/readers/formats/dot_file.hpp"

#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <cgraph.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

namespace schedlab {
namespace {

using DotGraph = std::unique_ptr<Agraph_t, decltype([](Agraph_t* graph) { agclose(graph); })>;

[[noreturn]] void reject_dot_file(const GraphFile& file, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", file.name, cause));
}

std::string& get_cgraph_errors() {
  static std::string text;
  return text;
}

// `{a b c} -> {x y z}` joins all pairs, so a small file can declare more edges than fit in memory. The edge count may
// exceed the file size in bytes by this much.
constexpr std::size_t max_excess_edge_count = 500'000;

Agdisc_t* make_edge_limit_discipline(std::size_t edge_limit) {
  static std::size_t remaining_edge_count = 0;
  static Agiddisc_t ids = AgIdDisc;
  static Agdisc_t discipline = AgDefaultDisc;
  remaining_edge_count = edge_limit;
  ids.idregister = [](void* /*state*/, int kind, void* /*object*/) {
    if (kind == AGEDGE && remaining_edge_count-- == 0) {
      throw std::length_error("too many edges");
    }
  };
  discipline.id = &ids;
  return &discipline;
}

// Treats warnings as errors, because cgraph only warns when it splits an unquoted 1e9 into 1 and e9.
DotGraph parse_digraph(const GraphFile& file) {
  get_cgraph_errors().clear();
  agseterrf([](char* text) {
    get_cgraph_errors() += text;
    return 0;
  });
  agreadline(1);
  const std::unique_ptr<FILE, decltype([](FILE* handle) { std::fclose(handle); })> stream(
      fmemopen(const_cast<char*>(file.text.data()), file.text.size(), "r"));
  const std::size_t edge_limit = std::min(max_edge_count, max_excess_edge_count + file.text.size());
  Agdisc_t* discipline = make_edge_limit_discipline(edge_limit);
  DotGraph graph;
  std::size_t extra_graph_count = 0;
  try {
    graph.reset(stream ? agread(stream.get(), discipline) : nullptr);
    while (graph && DotGraph(agread(stream.get(), discipline))) {
      ++extra_graph_count;
    }
  } catch (const std::length_error&) {
    reject_dot_file(file, fmt::format("the edge count is above the limit of {} for a file of {} bytes", edge_limit,
                                      file.text.size()));
  }
  if (std::string_view text = get_cgraph_errors(); !text.empty()) {
    constexpr std::size_t max_message_length = 300;
    text = text.substr(0, std::min(text.find('\n'), max_message_length));
    reject_dot_file(file,
                    fmt::format("{}{}", trim_whitespace(text.substr(text.find(':') + 1)),
                                text.find("badly delimited") == std::string_view::npos ? "" : "; put it in quotes"));
  }
  if (!graph || extra_graph_count > 0) {
    reject_dot_file(file,
                    fmt::format("expected exactly one digraph, found {} graphs", graph ? extra_graph_count + 1 : 0));
  }
  if (agisdirected(graph.get()) == 0) {
    reject_dot_file(file, "the graph is undirected; expected a digraph");
  }
  return graph;
}

// Graphviz's attributes for drawing, in lower case. `dir` is omitted: it can reverse an arrow, but not a dependency.
bool is_drawing_attribute(const std::string& name) {
  constexpr std::string_view names =
      " _draw_ _hdraw_ _ldraw_ arrowhead arrowsize arrowtail bb bgcolor center charset class clusterrank color "
      "colorscheme comment compound concentrate constraint decorate dpi fillcolor fixedsize fontcolor fontname "
      "fontsize forcelabels gradientangle group headclip headlabel headport height href id image key label labelangle "
      "labeldistance labelfontcolor labelfontname labelfontsize labeljust labelloc layer layout len lhead lheight lp "
      "ltail lwidth margin minlen newrank nodesep nojustify ordering orientation outputorder overlap pad page pencolor "
      "penwidth peripheries pos rank rankdir ranksep ratio rects regular rotate samehead sametail shape sides size "
      "skew splines style tailclip taillabel tailport target tooltip url width xdotversion xlabel xlp ";
  return names.contains(' ' + name + ' ');
}

// One attribute of nodes or of edges, under every letter case that the file uses for its name.
class Attribute {
public:
  Attribute(Agraph_t* graph, int kind, std::string_view name) : name_(name) {
    for (Agsym_t* symbol = nullptr; (symbol = agnxtattr(graph, kind, symbol)) != nullptr;) {
      if (to_lower_case(symbol->name) == name) {
        symbols_.push_back(symbol);
      }
    }
  }

  // Returns null if `object` has no value or an empty one.
  char* find_text(void* object) const {
    char* found = nullptr;
    for (Agsym_t* symbol : symbols_) {
      if (char* text = agxget(object, symbol); *text != '\0') {
        if (found != nullptr && std::string_view(found) != text) {
          throw InputError(fmt::format("{}: given as both '{}' and '{}', in two letter cases", name_, found, text));
        }
        found = text;
      }
    }
    return found;
  }

  std::optional<double> find_number(void* object) const {
    const char* text = find_text(object);
    try {
      return text == nullptr ? std::nullopt : std::optional(parse_number(text));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", name_, error.what()));
    }
  }

private:
  std::string_view name_;
  std::vector<Agsym_t*> symbols_;
};

// Returns the first line of `label` that is not blank. With `has_markup`, tags and record fields also end a line.
std::string extract_first_line(std::string_view label, std::string_view node_name, bool has_markup) {
  std::string line;
  for (std::size_t index = 0; index < label.size(); ++index) {
    const char character = label[index];
    bool ends_line = character == '\n' || (has_markup && std::string_view("<{|}").contains(character));
    if (has_markup && character == '<') {
      index = std::min(label.find('>', index), label.size());
    } else if (character == '\\' && index + 1 < label.size()) {
      const char escaped = label[++index];
      ends_line = std::string_view("nlr").contains(escaped);
      if (!ends_line) {
        line += escaped == 'N' ? node_name : std::string_view(&escaped, 1);
      }
    } else if (!ends_line) {
      line += character;
    }
    if (ends_line && !trim_whitespace(line).empty()) {
      break;
    }
  }
  return std::string(trim_whitespace(line));
}

// Returns the index in `dot.nodes` for each of cgraph's sequence numbers.
std::vector<Node> read_nodes(const GraphFile& file, Agraph_t* graph, DotFile& dot) {
  const Attribute size(graph, AGNODE, "size");
  const Attribute weight(graph, AGNODE, "weight");
  const Attribute label(graph, AGNODE, "label");
  const Attribute shape(graph, AGNODE, "shape");
  const Attribute alpha(graph, AGNODE, "alpha");
  std::vector<Node> indices;
  for (Agnode_t* node = agfstnode(graph); node != nullptr; node = agnxtnode(graph, node)) {
    indices.resize(AGSEQ(node) + std::size_t{1});
    indices[AGSEQ(node)] = static_cast<Node>(dot.nodes.size());
    const std::string name = agnameof(node);
    try {
      const char* shape_text = shape.find_text(node);
      const std::string shape_name = shape_text == nullptr ? "ellipse" : to_lower_case(shape_text);
      char* label_text = label.find_text(node);
      // Graphviz writes its default label, \N, into every file that it processes.
      const std::string line =
          label_text == nullptr || std::string_view(label_text) == "\\N"
              ? ""
              : extract_first_line(label_text, name, aghtmlstr(label_text) != 0 || shape_name.ends_with("record"));
      dot.nodes.push_back({name, size.find_number(node), weight.find_number(node),
                           line.empty() ? no_index : dot.labels.add(line), dot.shapes.add(shape_name),
                           file.rule.demands.needs_serial_fractions() ? alpha.find_number(node) : std::nullopt});
    } catch (const InputError& error) {
      reject_dot_file(file, fmt::format("node {}: {}", name, error.what()));
    }
  }
  return indices;
}

void read_edges(const GraphFile& file, Agraph_t* graph, const std::vector<Node>& indices, DotFile& dot) {
  const Attribute size(graph, AGEDGE, "size");
  const Attribute weight(graph, AGEDGE, "weight");
  const Attribute label(graph, AGEDGE, "label");
  bool has_numeric_label = false;
  for (Agnode_t* node = agfstnode(graph); node != nullptr; node = agnxtnode(graph, node)) {
    for (Agedge_t* edge = agfstout(graph, node); edge != nullptr; edge = agnxtout(graph, edge)) {
      const Node from = indices[AGSEQ(node)];
      const Node to = indices[AGSEQ(aghead(edge))];
      try {
        const DotEdge& added = dot.edges.emplace_back(from, to, size.find_number(edge), weight.find_number(edge));
        if (const char* text = label.find_text(edge); text != nullptr && !added.size && !added.weight) {
          has_numeric_label |= trim_whitespace(text).find_first_of("0123456789") == 0;
        }
      } catch (const InputError& error) {
        reject_dot_file(file, fmt::format("edge {} -> {}: {}", dot.nodes[from].name, dot.nodes[to].name, error.what()));
      }
    }
  }
  if (has_numeric_label) {
    dot.unused_attributes.emplace_back("edge label");
  }
}

} // namespace

extern "C" void schedlab_parse_dot_file(const GraphFile& file, DotFile& dot) {
  const DotGraph graph = parse_digraph(file);
  read_edges(file, graph.get(), read_nodes(file, graph.get(), dot), dot);
  for (const auto& [kind, kind_name] : {std::pair{AGRAPH, "graph"}, {AGNODE, "node"}, {AGEDGE, "edge"}}) {
    for (Agsym_t* symbol = nullptr; (symbol = agnxtattr(graph.get(), kind, symbol)) != nullptr;) {
      const std::string name = to_lower_case(symbol->name);
      const bool is_read_alpha = name == "alpha" && kind == AGNODE && file.rule.demands.needs_serial_fractions();
      if (!is_drawing_attribute(name) && !is_read_alpha && (name != "weight" || kind == AGRAPH)) {
        dot.unused_attributes.push_back(fmt::format("{} {}", kind_name, symbol->name));
      }
    }
  }
}

} // namespace schedlab
