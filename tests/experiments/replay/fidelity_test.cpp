#include "sched/machine/machine_file.hpp"
#include "support/cli_fixture.hpp"

#include <nlohmann/json.hpp>

namespace schedlab {
namespace {

// A calibrated machine with one CPU worker and no overheads, so that the makespan of `scale` is a sum of durations.
class FidelityFixture : public test::CliFixture {
public:
  void write_node(const std::string& name, Seconds mean, Seconds deviation = 0, const std::string& cpu = "one") const {
    write(name, fmt::format(R"({{"format": "schedlab-machine", "version": 1, "name": "node",
      "provenance": {{"method": "schedlab 0.3.0 calibrate", "cpu": "{}"}},
      "memories": [{{"name": "ram"}}], "workers": [{{"name": "cpu0", "class": "cpu", "memory": "ram"}}],
      "classes": [{{"name": "cpu", "kind": "cpu", "kernels": {{"sscal": [{{"size": 1024, "mean": {}, "deviation": {}}}]}}}}]}})",
                            cpu, mean, deviation));
  }

  // Stores simulations of 20 problems on truth.json in `runs`, relabelled as real runs.
  void store_runs() const {
    write_node("truth.json", 1e-3);
    REQUIRE(run_shell(R"(schedlab run $(seq -f '--workload scale:block=1024,passes=1,blocks=%g' 20) \
      --machine truth.json --policy eager --policy heft --out runs --traces &&
      sed -i 's/"backend":"sim"/"backend":"real"/' runs/results.jsonl)")
                .status == 0);
  }

  std::vector<nlohmann::json> get_rows(const std::string& arguments) const {
    const test::CommandOutput output = run_shell("schedlab " + arguments + " --json");
    INFO(output.err);
    REQUIRE(output.status == 0);
    return output.parse_rows();
  }
};

const std::string new_problem_flags = " --workload scale:block=1024,passes=1,blocks=50 --policy eager";

} // namespace

TEST_CASE_METHOD(FidelityFixture,
                 "fidelity evaluates stored runs on another model, whose records then give intervals") {
  if (!test::has_simulator()) {
    return;
  }
  store_runs();
  write_node("slow.json", 1.1e-3);
  const auto rows = get_rows("fidelity --from runs --model truth.json=slow.json --save slow.json --draws 3");
  REQUIRE(rows.size() == 41);
  CHECK(rows[0]["error"].get<double>() == Approx(0.1));
  CHECK(rows[0]["interval"][0].get<double>() == Approx(rows[0]["real"].get<double>()));
  CHECK(rows[0]["interval_source"] == "machine");
  CHECK(rows[40]["intervals"] == 40);
  CHECK(rows[40]["median_half_width"].get<double>() == Approx((1.1 - 1 / 1.1) / 2));

  // Every record has an error of 10%, and the ratio of two policies has none.
  const auto result = get_rows("run --machine slow.json" + new_problem_flags).at(0);
  CHECK(result["predicted_makespan"].get<double>() == Approx(0.055));
  CHECK(result["prediction_low"].get<double>() == Approx(0.05));
  CHECK(result["prediction_high"].get<double>() == Approx(0.0605));
  CHECK(result["resolution"].get<double>() == Approx(0).margin(1e-9));
  CHECK(result["interval_source"] == "machine");
  CHECK_THAT(run_shell("schedlab run --machine slow.json" + new_problem_flags).out,
             ContainsSubstring("90% prediction"));

  get_rows("fidelity --from runs --model slow.json --save slow.json --draws 1");
  CHECK(nlohmann::json::parse(read_machine(path() / "slow.json").validation).size() == 40);

  write_node("other.json", 1e-3, 0, "another");
  for (const auto& [flags, message] : {std::pair{"--save other.json", "its cpu is 'another'"},
                                       std::pair{"--model absent.json=slow.json", "unknown machine"},
                                       std::pair{"--model slow.json --model other.json", "OLD=NEW"},
                                       std::pair{"--model slow.json --model truth.json=other.json", "no effect"}}) {
    const test::CommandOutput output = run_shell(fmt::format("schedlab fidelity --from runs --draws 1 {}", flags));
    CHECK(output.status == 2);
    CHECK_THAT(output.err, ContainsSubstring(message));
  }
  const test::CommandOutput mismatch = run_shell("schedlab fidelity --from runs --model h100");
  CHECK(mismatch.status == 1);
  CHECK_THAT(mismatch.out, ContainsSubstring("differ from those of the real runs"));
}

TEST_CASE_METHOD(FidelityFixture,
                 "draws change the prediction of a stored run, and are refused where they have no effect") {
  write_node("node.json", 1e-3, 2e-4);
  const std::string flags = "run --machine node.json --out results" + new_problem_flags;
  const auto plain = get_rows(flags).at(0);
  const auto drawn = get_rows(flags + " --draws 99").at(0);
  CHECK(plain["draws"].is_null());
  CHECK(drawn["draws"] == 99);
  CHECK(drawn["makespan"] == plain["makespan"]);
  CHECK(drawn["predicted_makespan"] != drawn["makespan"]);
  CHECK(drawn["predicted_makespan"].get<double>() == Approx(0.05).epsilon(0.015));

  const test::CommandOutput output =
      run_shell("schedlab run --workload layered --machine textbook --policy heft --draws 5");
  CHECK(output.status == 2);
  CHECK_THAT(output.err, ContainsSubstring("draws (--draws) has no effect"));
}

TEST_CASE_METHOD(FidelityFixture, "a run on a shipped model says that it describes one node") {
  const test::CommandOutput output =
      run_shell("schedlab run --workload layered --machine H100:gpus=0 --policy eager --json");
  CHECK_THAT(output.err, ContainsSubstring("one particular node"));
  CHECK_THAT(output.parse_rows().at(0)["notes"].dump(), ContainsSubstring("one particular node"));
  write_node("h100.json", 1e-3);
  CHECK_THAT(run_shell("schedlab run --machine h100.json" + new_problem_flags).err,
             !ContainsSubstring("particular node"));
}

TEST_CASE_METHOD(FidelityFixture, "fidelity makes one repeat of every case before the next repeat, and each run once") {
  write("suite.json",
        R"({"machines": "local:cpus=1,gpus=0", "policies": "eager", "repeats": 2, "out": "runs", "cases": [
    {"workloads": "independent:tasks=1,duration=1ms"},
    {"workloads": ["independent:tasks=2,duration=1ms", "independent:tasks=1,duration=1ms"]}]})");
  const auto rows = get_rows("fidelity suite.json --real-only");
  std::map<std::string, int> repeats_by_date;
  for (const nlohmann::json& row : rows) {
    repeats_by_date[row["date"]] = row["repeat"];
  }
  std::string order;
  for (const auto& [date, repeat] : repeats_by_date) {
    order += std::to_string(repeat);
  }
  CHECK(order == "1122");
  CHECK(rows.size() == 4);
  CHECK(get_rows("fidelity suite.json --real-only") == rows);
}

} // namespace schedlab
