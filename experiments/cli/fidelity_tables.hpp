#pragma once

#include "experiments/replay/fidelity.hpp"

namespace schedlab::cli {

// Each prints a row for each of `cases`, and then their summary.
void print_fidelity_json(const std::vector<FidelityCase>& cases);
void print_fidelity_table(const std::vector<FidelityCase>& cases);

} // namespace schedlab::cli
