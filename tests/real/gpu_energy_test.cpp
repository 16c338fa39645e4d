#include "real/topology/card_energy.hpp"
#include "support/formats_support.hpp"

#include <thread>

using namespace schedlab;

TEST_CASE("the energy meter removes the idle time around an activity") {
  // The card draws 100 W, and the activity adds 500 J.
  const auto origin = Clock::now();
  Joules activity_energy = 0;
  const CardEnergyMeter meter([&] { return 100 * compute_elapsed_time(origin, Clock::now()) + activity_energy; });
  activity_energy = 500;
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  // The margin is a fifth of the idle energy that must be removed.
  CHECK(meter.finish_measurement(0.05).value() == Approx(505).margin(5));
  CHECK_FALSE(CardEnergyMeter(EnergyCounter()).finish_measurement(1));
  CHECK_FALSE(CardEnergyMeter([] { return std::nullopt; }).measure_power(0));
}

TEST_CASE("a real run without a GPU has no energy") {
  const auto output =
      test::run_cli("run --json --backend real --workload chain:tasks=1 --policy eager --machine local:cpus=1,gpus=0");
  CHECK(output.parse_rows().at(0).at("energy").is_null());
}

TEST_CASE("gpu: a calibrated machine predicts the energy that a real run measures") {
  if (!test::has_gpu() || !test::has_simulator()) {
    return;
  }
  const test::TemporaryDirectory directory;
  const std::string workload = "--workload stencil:blocks=16,block=2048,steps=3000";
  REQUIRE(test::run_cli(fmt::format("calibrate --machine local:cpus=0,gpus=1 {} -o {}", workload, directory / "m.json"))
              .status == 0);
  const auto get_energy = [&](const char* backend) {
    const auto output = test::run_cli(
        fmt::format("run --json --policy eager --backend {} {} --machine {}", backend, workload, directory / "m.json"));
    return output.parse_rows().at(0).at("energy").get<double>();
  };
  CHECK(get_energy("sim") == Approx(get_energy("real")).epsilon(0.2));
}
