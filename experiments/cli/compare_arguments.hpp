#pragma once

#include "experiments/cli/command.hpp"
#include "experiments/results/comparison.hpp"

namespace schedlab::cli {

// Returns the declarations of --metric, --baseline, --by, --confidence and --tie, followed by `others`.
std::vector<Argument> list_compare_arguments(const std::vector<Argument>& others);
CompareOptions parse_compare_options(const Arguments& arguments);

// Returns the declaration of --where, whose values are the conditions of filter_results().
Argument make_where_argument();
// Reads SOURCE, and refuses an --output that cannot be written or that would overwrite one of its files.
std::vector<Result> read_sources(const Arguments& arguments);
// Throws an InputError such as "--limit has no effect `context`" if one of `flags` is given.
void reject_flags(const Arguments& arguments, std::initializer_list<const char*> flags, std::string_view context);

} // namespace schedlab::cli
