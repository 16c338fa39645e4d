#pragma once

#include "traces/analysis.hpp"

#include <string_view>

// Colours, rows and labels that the exports and the report share.
namespace schedlab {

// The Okabe-Ito palette, which is distinguishable with any common colour blindness. The last colour is for "other".
inline constexpr std::array<std::string_view, 8> palette{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                         "#56b4e9", "#d55e00", "#f0e442", "#999999"};
// The colours of transfers, by cause. They differ in lightness.
inline constexpr std::array<std::string_view, 3> transfer_colours{"#332288", "#b4b4c8", "#aa4499"};
inline constexpr std::array<const char*, 3> transfer_cause_names{"demand transfer", "prefetch", "write-back"};

// Kernels with the same name share a colour. The kernels with the least total time share the palette's last colour.
struct KernelColours {
  explicit KernelColours(const Trace& trace);

  std::vector<std::size_t> colour_indices;
  std::vector<std::string> legend; // By colour.
};

// The transfers on one link, or into one memory, partitioned into tracks without overlaps.
struct TransferRow {
  std::string label;
  std::vector<std::vector<std::uint32_t>> tracks;
};

// Returns one row for each link, or one for each destination if there are more than `max_link_count` links.
std::vector<TransferRow> make_transfer_rows(const Trace& trace, std::size_t max_link_count);
inline constexpr std::size_t max_chart_link_count = 6;

// Returns a caption such as "dmdas, cholesky:tiles=8 on h100 (simulated)". It mentions synthetic kernels and a failure.
std::string format_caption(const Trace& trace);

// Returns the task's name, which for an attempt is followed by its outcome, as in "a (failed)".
std::string format_execution_name(const Trace& trace, const TaskExecution& execution);
// Returns the end of `outage`, or the end of the run if the worker stays down.
Seconds get_outage_end(const Trace& trace, const Outage& outage);

// Returns `text` as valid UTF-8 without control characters, which the export formats cannot escape.
std::string sanitize_text(const std::string& text);

} // namespace schedlab
