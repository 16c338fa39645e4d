#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <span>
#include <string>

namespace schedlab {

// Returns a CSV table of `row_count` flat JSON objects, with a column for each key of any object. The elements of an
// array are joined with "; ".
std::string format_csv_table(std::size_t row_count, const std::function<nlohmann::ordered_json(std::size_t)>& get_row);

struct Result;
// Returns a CSV table with the JSON keys of `results`, without the jobs. It adds the labels of the
// inputs, such as policy_label, and a column for each parameter, such as workload.tiles.
std::string format_results_csv(std::span<const Result> results);

} // namespace schedlab
