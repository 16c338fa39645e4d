// The task graph, coloured by kernel, with the realised critical path in bold.
#include "sched/support/text.hpp"
#include "traces/export/formats.hpp"
#include "traces/export/layout.hpp"

namespace schedlab {
namespace {

// Graphviz gives meaning to backslashes and to HTML entities in a label.
std::string escape_dot(const std::string& text) {
  std::string result;
  for (const char character : sanitize_text(text)) {
    result += character == '"'    ? "\\\""
              : character == '\\' ? "\\\\"
              : character == '&'  ? "&amp;"
                                  : std::string(1, character);
  }
  return result;
}

} // namespace

void write_dot(const Trace& trace, TextOutput& out) {
  const KernelColours colours(trace);
  std::vector<bool> is_critical(trace.tasks.size());
  for (const Activity& step : find_realised_path(trace).steps) {
    if (step.kind == Activity::Kind::task) {
      is_critical[step.index] = true;
    }
  }
  std::vector<std::uint32_t> attempt_counts(trace.tasks.size());
  for (const TraceAttempt& attempt : trace.attempts) {
    ++attempt_counts[attempt.task];
  }
  out << "digraph schedule {\n  label=\"" << escape_dot(format_caption(trace)) << "\";\n  fontname=Helvetica;\n"
      << "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica];\n";
  for (const Task id : IdRange<Task>(trace.tasks.size())) {
    const TraceTask& task = trace.tasks[id];
    out << "  t" << id << " [label=\"" << escape_dot(task.name) << "\\n";
    task.has_run() ? out << escape_dot(trace.workers[task.worker].name) << ", " << format_seconds(task.start) << " to "
                         << format_seconds(task.end)
                   : out << "never ran";
    const TaskDetails& details = trace.get_details(id);
    if (!details.helpers.empty()) {
      out << "\\n" << details.helpers.size() + 1 << " cores";
    }
    if (attempt_counts[id] > 0) {
      out << "\\n" << attempt_counts[id] + 1 << " attempts";
    }
    if (details.job != no_job) {
      out << "\\njob " << escape_dot(trace.jobs[details.job].name);
    }
    constexpr std::string_view alpha_50_percent = "80";
    out << "\", fillcolor=\"" << palette.at(colours.colour_indices[task.kernel]) << alpha_50_percent << '"'
        << (is_critical[id] ? ", penwidth=3" : "") << "];\n";
  }
  for (const Task id : IdRange<Task>(trace.tasks.size())) {
    for (const Task predecessor : trace.tasks[id].deps) {
      out << "  t" << predecessor << " -> t" << id << ";\n";
    }
  }
  out << "}\n";
}

} // namespace schedlab
