#include "sched/cost/episodes.hpp"
#include "sched/cost/gpu_streams.hpp"
#include "sched/cost/stream_fit.hpp"
#include "support/test.hpp"

#include <schedlab/random.hpp>

using namespace schedlab;

namespace {

// Runs two to four kernels of 1 s from time 0, in small steps of time.
std::vector<StreamObservation> integrate_stream_round(std::span<const Timing> timings, Random& random) {
  constexpr Seconds step = 4e-3;
  std::vector<StreamObservation> observations(2 + random.below(3));
  std::vector<Seconds> remaining_work(observations.size(), 1);
  for (StreamObservation& observation : observations) {
    observation = {random.below(timings.size()), 0, 0, 1};
  }
  while (std::ranges::max(remaining_work) > 0) {
    double occupancy = 0;
    for (std::size_t index = 0; index < observations.size(); ++index) {
      occupancy += remaining_work[index] > 0 ? timings[observations[index].kernel].occupancy : 0;
    }
    for (std::size_t index = 0; index < observations.size(); ++index) {
      if (const Timing& timing = timings[observations[index].kernel]; remaining_work[index] > 0) {
        remaining_work[index] -= step / std::max(occupancy, 1 + timing.sensitivity * (occupancy - timing.occupancy));
        observations[index].end += step;
      }
    }
  }
  return observations;
}

} // namespace

TEST_CASE("a fit recovers how the kernels that generated its samples slow each other") {
  const std::array expected{Timing{.occupancy = 0.6, .sensitivity = 0.8}, Timing{.occupancy = 0.15, .sensitivity = 2}};
  Random random(1);
  std::vector<std::vector<StreamObservation>> rounds(200);
  std::ranges::generate(rounds, [&] { return integrate_stream_round(expected, random); });
  std::array<Timing, 2> fitted;
  fit_stream_sharing(fitted, rounds);
  for (const std::size_t kernel : {0U, 1U}) {
    for (const std::size_t other : {0U, 1U}) {
      for (const int other_count : {1, 3}) {
        CHECK(compute_stream_slowdown(fitted[kernel], other_count * fitted[other].occupancy) ==
              Approx(compute_stream_slowdown(expected[kernel], other_count * expected[other].occupancy)).epsilon(0.04));
      }
    }
  }
}

TEST_CASE("a worker keeps its factor for an episode, and draws cover the factors evenly") {
  const Timing timing{.mean = 1, .deviation = 0.25, .episode_factors = {0.75, 1.25}};
  int slow_count = 0;
  int change_count = 0;
  for (std::uint64_t draw = 1; draw <= 100; ++draw) {
    // The episodes explain all of the variance, so the independent sample has no effect.
    const auto get_duration = [&](Seconds time) { return apply_episode(timing, 10, Worker{3}, time, draw, 1, 7); };
    REQUIRE((get_duration(0) == 0.75 || get_duration(0) == 1.25));
    slow_count += get_duration(0) > 1 ? 1 : 0;
    change_count += get_duration(0) != get_duration(0.1) ? 1 : 0;
  }
  CHECK(slow_count == Approx(50).margin(3));
  CHECK(change_count <= 3);
  CHECK(apply_episode({.mean = 1, .deviation = 0.25}, 10, Worker{0}, 0, 1, 1, 7) == 7);
}
