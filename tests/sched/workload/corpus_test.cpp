#include "sched/support/files.hpp"
#include "support/formats_support.hpp"

using namespace schedlab;
using test::run_and_check;

namespace {

nlohmann::json read_expected_graphs(const std::filesystem::path& corpus) {
  auto files = nlohmann::json::parse(read_text(corpus / "expected.json"))["files"];
  for (auto file = files.begin(); file != files.end();) {
    file = file.key().ends_with(".gz") ? files.erase(file) : std::next(file); // A .gz is only the source of a .rec.
  }
  return files;
}

} // namespace

TEST_CASE("info reads every graph of the corpus as expected") {
  const auto corpus = test::find_corpus();
  if (!corpus) {
    return;
  }
  const auto files = read_expected_graphs(*corpus);
  for (const auto& [name, expected] : files.items()) {
    const test::CommandOutput info = test::run_cli(fmt::format("info --json '{}'", (*corpus / name).string()));
    INFO(name << ": " << info.err);
    if (expected["acyclic"] == false) {
      CHECK(info.status == 2);
      CHECK_THAT(info.err, ContainsSubstring("has a cycle: ") && ContainsSubstring(" -> "));
      continue;
    }
    const auto row = info.parse_rows().at(0);
    CHECK(row["tasks"] == expected["tasks"]);
    CHECK(row["edges"] == expected["edges"]);
    CHECK(row["unit"] == expected["unit"]);
    CHECK(row["work"].get<double>() == Approx(expected["total_work"].get<double>()).epsilon(1e-9));
    CHECK(row["critical_path"].get<double>() == Approx(expected["critical_path"].get<double>()).epsilon(1e-9));
  }
}

TEST_CASE("every graph of the corpus with costs gives a valid trace, and no makespan is below its listed optimum") {
  const auto corpus = test::find_corpus();
  if (!corpus || !test::has_simulator()) {
    return;
  }
  const std::string cluster = test::get_sample_path("machine", "cluster-machine-1.json");
  const auto files = read_expected_graphs(*corpus);
  for (const auto& [name, expected] : files.items()) {
    if (expected["acyclic"] == false || expected["total_work"] == 0) {
      continue;
    }
    const auto optima = expected.value("optimal_length", nlohmann::json::object());
    for (const char* policy : {"heft", "dmda"}) {
      // Some tasks state more cores than a node of the cluster has.
      CHECK(run_and_check((*corpus / name).string() + ":gpu_speedup=2,cores=1", cluster, policy)["tasks"] ==
            expected["tasks"]);
      for (const auto& [workers, optimum] : optima.items()) {
        CHECK(run_and_check(*corpus / name, "textbook:workers=" + workers, policy)["makespan"] >=
              (optimum.is_array() ? optimum[0] : optimum));
      }
    }
  }
}

TEST_CASE("every platform of the corpus runs a workflow") {
  const auto corpus = test::find_corpus();
  if (!corpus || !test::has_simulator()) {
    return;
  }
  const std::string montage = *corpus / "dax" / "Montage_25.xml";
  for (const auto& entry : std::filesystem::directory_iterator(*corpus / "simgrid")) {
    if (entry.path().extension() != ".xml") {
      continue;
    }
    // This platform's hosts run at 10 flop/s, and one fails after a second, so only a short workflow can use both.
    const bool has_failing_host = entry.path().filename() == "two_hosts_profiles.xml";
    for (const char* policy : {"heft", "dmda"}) {
      CHECK(run_and_check(montage + (has_failing_host ? ":scale=1e-11,data_scale=1e-3" : ""), entry.path(),
                          policy)["tasks"] == 25);
    }
    if (has_failing_host) {
      run_and_check(montage, entry.path().string() + ":match=Cpu B,reference_speed=10");
      CHECK_THAT(test::run_cli(fmt::format("run --json --policy eager --workload {} --machine {}", montage,
                                           entry.path().string()))
                     .err,
                 ContainsSubstring("failures are too frequent for the run to finish"));
    }
  }
}

TEST_CASE("dmdas on imported StarPU hosts is within 5% of StarPU under SimGrid") {
  const auto corpus = test::find_corpus();
  if (!corpus || !test::has_simulator()) {
    return;
  }
  // The expected makespans are those of StarPU 3f3cc82a without its overheads.
  struct Case {
    const char* host;
    int tiles;
    Seconds starpu;
  };
  const test::TemporaryDirectory directory;
  for (const auto& [host, tiles, starpu] :
       {Case{"mirage", 30, 4.175}, Case{"mirage", 40, 9.553}, Case{"sirocco", 30, 1.144}, Case{"sirocco", 40, 2.228}}) {
    REQUIRE(test::run_cli(fmt::format("import starpu {} --host {} -o {}", (*corpus / "starpu").string(), host,
                                      directory / "host.json"))
                .status == 0);
    const auto result = run_and_check(fmt::format("cholesky:tiles={},tile=960,precision=single", tiles),
                                      directory / "host.json", "dmdas");
    CHECK(result["makespan"].get<double>() == Approx(starpu).epsilon(0.05));
  }
}

TEST_CASE("the hwloc topologies of the corpus have their cores and GPUs") {
  const auto corpus = test::find_corpus();
  if (!corpus) {
    return;
  }
  const test::TemporaryDirectory directory;
  for (const auto& [name, workers] : {std::pair{"16amd64-8n2c-cpusets.v2.xml", "10 CPU workers, 0 GPUs"},
                                      std::pair{"24em64t-2n6c2t-pci.v1.xml", "9 CPU workers, 3 GPUs"},
                                      std::pair{"nvidiaDGX2.v2.xml", "1 CPU workers, 16 GPUs"}}) {
    CHECK_THAT(
        test::run_cli(fmt::format("import hwloc {} -o {}", (*corpus / "hwloc" / name).string(), directory / "m.json"))
            .err,
        ContainsSubstring(workers));
  }
  CHECK_THAT(read_text(directory / "m.json"),
             ContainsSubstring(R"({"name":"gpu15 nvlink in","bandwidth":150000000000.0)"));
}
