#include "sched/bounds/reuse_limits.hpp"
#include "sched/workload/workload.hpp"
#include "support/test.hpp"

#include <schedlab/graph_builder.hpp>
#include <schedlab/random.hpp>

#include <bit>
#include <bitset>
#include <numbers>

using namespace schedlab;

// With S words of fast memory, N^3 / 6 updates of Cholesky load N^3 / (3 sqrt(2) sqrt(S)) words (Beaumont,
// Eyraud-Dubois, Langou and Verite, 2022), and those of matrix multiplication and LU sqrt(2) times as many each.
TEST_CASE("the reuse limits of matrix multiplication, LU and Cholesky give their published I/O bounds") {
  constexpr double tile_bytes = 100 * 100 * 4;
  constexpr double cholesky_constant = 6 / (3 * std::numbers::sqrt2);
  for (const auto& [name, constant] :
       std::map<std::string, double>{{"gemm", 2}, {"lu", 2}, {"cholesky", cholesky_constant}}) {
    INFO(name);
    const Graph graph = load_workload(Spec::parse(name + ":tiles=12,tile=100,precision=single"), 1).graph;
    const ReuseLimit limit = find_reuse_limits(graph).at(0);
    for (const double tile_count : {9, 50}) {
      CHECK(limit.compute_reload_bytes(tile_count * tile_bytes) ==
            Approx(constant / std::sqrt(tile_count) * tile_bytes));
    }
  }
}

TEST_CASE("no subset of a kernel's tasks reads fewer bytes than its reuse limit states") {
  constexpr std::size_t array_size = 9;
  std::size_t tight_count = 0;
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    INFO("seed " << seed);
    Random random(seed);
    GraphBuilder builder;
    const Kernel kernel = builder.add_kernel({.name = "update", .source = CostSource::seconds});
    const bool has_equal_sizes = random.below(2) == 0;
    for (std::size_t index = 0; index < 3 * array_size; ++index) {
      builder.add_datum({.name = std::to_string(index), .bytes = has_equal_sizes ? 8 : 6 + random.below(6)});
    }
    // Roles may share an array. The operands are projections of a point, form a Latin square, or are random.
    const std::array offsets{std::size_t{0}, array_size * random.below(2), array_size * random.below(3)};
    const std::size_t pattern = random.below(4);
    const std::size_t role_count = 2 + random.below(2);
    const std::size_t extent = 2 + random.below(2);
    std::vector<std::bitset<3 * array_size>> operands;
    for (std::size_t point = 0; point < extent * extent * extent && operands.size() < 11; ++point) {
      const std::size_t row = point % extent;
      const std::size_t column = point / extent % extent;
      const std::size_t step = point / extent / extent;
      const std::array projections{3 * row + step, 3 * column + step, 3 * row + column};
      const std::array latin_square{row, column, (row + column) % extent};
      std::vector<Access> accesses(role_count);
      std::bitset<3 * array_size> mask;
      for (std::size_t role = 0; role < role_count; ++role) {
        const std::size_t index =
            pattern == 0 ? random.below(array_size) : (pattern == 1 ? latin_square : projections).at(role);
        accesses[role] = {Datum(offsets.at(role) + index), Mode::read};
        mask.set(accesses[role].datum);
      }
      if (operands.empty() || random.below(5) != 0) {
        builder.add_task({kernel}, accesses);
        operands.push_back(mask);
      }
    }
    const Graph graph = builder.finish();
    for (const ReuseLimit& limit : find_reuse_limits(graph)) {
      double max_ratio = 0;
      for (unsigned subset = 1; subset < 1U << operands.size(); ++subset) {
        std::bitset<3 * array_size> mask;
        for (std::size_t task = 0; task < operands.size(); ++task) {
          mask |= (subset >> task & 1U) != 0 ? operands[task] : 0;
        }
        double bytes = 0;
        for (const Datum datum : graph.data()) {
          bytes += mask[datum] ? static_cast<double>(graph[datum].bytes) : 0;
        }
        const double task_count = std::popcount(subset);
        max_ratio = std::max(max_ratio, task_count * limit.compute_compulsory_bytes(task_count) / bytes);
      }
      REQUIRE(max_ratio <= 1 + 1e-12);
      tight_count += max_ratio > 0.999 ? 1 : 0;
    }
  }
  CHECK(tight_count >= 5);
}
