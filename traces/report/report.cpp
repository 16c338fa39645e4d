#include "traces/report.hpp"

#include "traces/export/layout.hpp"
#include "traces/report/timeline_data.hpp"

namespace schedlab {
namespace {

constexpr std::string_view page_head =
#include "report_head.inc"
    ;
constexpr std::string_view page_style =
#include "report_style.inc"
    ;
constexpr std::string_view page_script =
#include "report_script.inc"
    ;

} // namespace

ReportWriter::ReportWriter(const std::filesystem::path& file) : out_(file) {
  out_ << page_head << "<style>\n"
       << page_style << "</style>\n<body>\n<main></main>\n<script type=\"application/json\" id=\"theme\">";
  JsonObject theme(out_);
  theme("palette", palette)("transferColours", transfer_colours)("transferCauses", transfer_cause_names);
  theme("waitCauses", project_list(IdRange<std::uint32_t>(wait_cause_count),
                                   [](std::size_t cause) { return get_enum_name(static_cast<WaitCause>(cause)); }));
  theme("idleCauses", project_list(IdRange<std::uint32_t>(idle_cause_count),
                                   [](std::size_t cause) { return get_enum_name(static_cast<IdleCause>(cause)); }))
      .close();
  out_ << "</script>\n";
}

// The page parses the timeline of a run only when it is shown, and its details only at the first selection.
void ReportWriter::add_trace(const Trace& trace) {
  const RunInfo& run = trace.run;
  out_ << R"(<script type="application/json" class="run">)";
  JsonObject metadata(out_);
  metadata("caption", format_caption(trace))("workload", run.workload)("machine", run.machine)("policy", run.policy);
  metadata("backend", run.backend)("seed", run.settings.seed)("tasks", trace.tasks.size())("makespan",
                                                                                           get_run_duration(trace))
      .close();
  out_ << "</script>\n<script type=\"application/json\">";
  const CauseIndex causes(trace);
  write_timeline_overview(causes, out_);
  out_ << "</script>\n<script type=\"application/json\">";
  write_timeline_details(causes, out_);
  out_ << "</script>\n";
}

void ReportWriter::finish(std::string_view summary) {
  out_ << R"(<script type="application/json" id="summary">)";
  for (const char character : summary) {
    character == '<' ? out_ << "\\u003c" : out_ << character;
  }
  out_ << "</script>\n<script>\n\"use strict\";\n" << page_script << "</script>\n</body>\n</html>\n";
  out_.commit();
}

} // namespace schedlab
