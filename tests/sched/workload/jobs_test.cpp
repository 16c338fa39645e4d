#include "readers_support.hpp"

using namespace schedlab;
using namespace schedlab::test;

namespace {

std::string make_jobs_text(std::string_view members) {
  return fmt::format(R"({{"format": "schedlab-jobs", "version": 1, {}}})", members);
}

std::string make_task_list_text(std::string_view tasks) {
  return fmt::format(R"({{"format": "schedlab-graph", "version": 1, "tasks": [{}]}})", tasks);
}

// Returns "name@release_time:task_count" for each job.
std::string describe_jobs(const Graph& graph) {
  std::vector<std::string> jobs;
  jobs.reserve(graph.jobs().size());
  for (const Job job : graph.jobs()) {
    jobs.push_back(fmt::format("{}@{}:{}", graph[job].name, graph[job].release_time, graph.get_tasks(job).size()));
  }
  return fmt::format("{}", fmt::join(jobs, " "));
}

} // namespace

TEST_CASE("the graph format states cores, memory, release times and jobs") {
  const std::string text = make_task_list_text(R"(
    {"job": {"name": "first", "user": "u"}}, {"cost": 1, "cores": 4, "memory": "2KiB"}, {"barrier": true},
    {"cost": 1, "cores": {"min": 2, "max": 8}, "serial_fraction": 0.25, "release_time": "1min"},
    {"job": {"release_time": 5, "requested_time": 9}}, {"cost": 1})");
  const Graph graph = load_text("graph.json", text).graph;
  CHECK(describe_jobs(graph) == "first@0:3 job2@5:1");
  CHECK(graph.get_demand(Task{0}) == TaskDemand{4, 4, false, 0, 2048});
  CHECK(graph.get_demand(Task{2}) == TaskDemand{2, 8, true, 0.25});
  CHECK(graph.get_demand(Task{2}).get_duration_factor(3) == 0.5);
  CHECK(graph.get_release_time(Task{2}) == 60);
  CHECK(graph.get_release_time(Task{3}) == 5);
  CHECK(graph.predecessors(Task{3}).empty());
  CHECK(graph[Job{1}].requested_time == 9);

  const Graph overridden = load_text("graph.json", text, ":cores=1,memory=0").graph;
  CHECK(!overridden.has_multicore_tasks());
  CHECK(!overridden.has_memory_demands());
}

TEST_CASE("invalid cores, memory and jobs of a graph are rejected with their position") {
  for (const auto& [tasks, expected] : std::vector<std::pair<const char*, const char*>>{
           {R"({"cost": 1, "cores": 0})", "tasks[0]: task task(0): cores (0) must be between 1"},
           {R"({"cost": 1, "cores": 1.5})", "tasks[0]: cores"},
           {R"({"cost": 1, "cores": {"min": 3, "max": 2}})", "minimum cores (3) must not exceed maximum cores (2)"},
           {R"({"cost": 1, "cores": 2, "serial_fraction": 0.1})", "serial_fraction: it applies only to a moldable"},
           {R"({"cost": 1, "cores": {"max": 2}, "serial_fraction": 2})", "serial_fraction (2) must be between"},
           {R"({"cost": 1, "release_time": -1})", "tasks[0]: release_time"},
           {R"({"cost": 1}, {"job": {}})", "precedes the first job"},
           {R"({"job": {}}, {"cost": 1}, {"job": {}})", "job job2 has no task"},
           {R"({"job": {"release_time": 2}}, {"cost": 1}, {"job": {"release_time": 1}})", "precedes that of"},
           {R"({"job": {}}, {"name": "a", "cost": 1}, {"job": {}}, {"cost": 1, "after": ["a"]})", "independent"}}) {
    CHECK_THROWS_WITH(load_text("graph.json", make_task_list_text(tasks)),
                      ContainsSubstring("graph.json") && ContainsSubstring(expected));
  }
}

TEST_CASE("workflow readers keep cores and memory") {
  const auto find_demand = [](const Workload& workload) {
    const IdRange<Task> tasks = workload.graph.tasks();
    const auto task = std::ranges::find_if(
        tasks, [&](Task candidate) { return workload.graph.get_demand(candidate) != single_core_demand; });
    return workload.graph.get_demand(*task);
  };
  const auto load_wfformat = [](std::string_view keys) {
    return load_edited_sample("diamond-wfformat-1.5.json", R"("coreCount": 1.0)", keys);
  };
  CHECK(find_demand(load_wfformat(R"("coreCount": 2.5, "memoryInBytes": 9)")) == TaskDemand{3, 3, false, 0, 9});
  CHECK(find_demand(load_wfformat(R"("memory": 9)")).memory == 9000);
  CHECK(find_demand(load_text("a.dax", R"(<adag><job id="a" runtime="1" cores="2">
    <profile namespace="pegasus" key="memory">3</profile></job></adag>)")) == TaskDemand{2, 2, false, 0, 3 << 20});
  const std::string dot = R"(digraph { a [size="1e9", alpha="0.25"] })";
  CHECK(find_demand(load_text("a.dot", dot, ":cores=1-8")) == TaskDemand{1, 8, true, 0.25});
  CHECK(find_demand(load_text("a.dot", dot, ":cores=1-8,serial_fraction=0.5")).serial_fraction == 0.5);
  CHECK_THAT(join_notes(load_text("a.dot", dot)), ContainsSubstring("not used: node alpha"));
  CHECK(load_workload_spec("layered:cores=2,serial_fraction=0.5").unused_keys.at(0).key == "serial_fraction");
  CHECK_THROWS_WITH(load_workload_spec("layered:cores=8-2"), ContainsSubstring("must not decrease"));
}

TEST_CASE("an SWF log becomes rigid jobs in order of submission") {
  const Graph graph = load_workload_spec(get_sample_path("workload", "three-jobs.swf")).graph;
  CHECK(describe_jobs(graph) == "job1@0:1 job3@2:1 job2@5:1");
  CHECK(graph.get_demand(Task{0}) == TaskDemand{3, 3, false, 0, 3 << 20});
  CHECK(graph.get_demand(Task{2}) == TaskDemand{2, 2, false, 0, 512 << 10});
  CHECK(graph.scale(Task{1}) == 30);
  CHECK(graph[Job{0}].user == "user7");
  CHECK(graph[Job{1}].user.empty());
  CHECK(graph[Job{2}].requested_time == never);

  const Graph scaled = load_edited_sample("three-jobs.swf", "\n", "\r\n", ":arrival_scale=0.5,scale=2,count=2").graph;
  CHECK(describe_jobs(scaled) == "job1@0:1 job3@1:1");
  CHECK(scaled[Job{0}].requested_time == 24);
  CHECK_THAT(join_notes(load_edited_sample("three-jobs.swf", " 20 ", " -1 ")), ContainsSubstring("1 record without"));
  CHECK_THROWS_WITH(load_edited_sample("three-jobs.swf", " 256 ", " "), ContainsSubstring("18 fields"));
  CHECK_THROWS_WITH(load_edited_sample("three-jobs.swf", " 256 ", " x "), ContainsSubstring("4"));
}

TEST_CASE("a jobs file combines files, generators and logs, each with its own data") {
  const TemporaryDirectory directory;
  const std::string dax = directory.write("diamond.dax", read_text(get_sample_path("workload", "diamond.dax")));
  directory.write("log.swf", read_text(get_sample_path("workload", "three-jobs.swf")));
  const std::string file = directory.write("jobs.json", make_jobs_text(R"("jobs": [
    {"workload": "diamond.dax", "release_time": "1min"}, {"workload": "diamond.dax", "name": "early", "release_time": 3},
    {"workload": "log.swf", "release_time": 1}, {"workload": "chain:tasks=2"}])"));
  const Graph graph = load_workload_spec(file).graph;
  const Graph diamond = load_workload_spec(dax).graph;
  CHECK(describe_jobs(graph) == "chain-4@0:2 log-3/job1@1:1 early@3:4 log-3/job3@3:1 log-3/job2@6:1 diamond-1@60:4");
  CHECK(graph.data().size() == 2 * diamond.data().size());
  CHECK(graph.edge_count() == 2 * diamond.edge_count() + 1);
  CHECK(graph.kernels().size() == diamond.kernels().size() + 2);
  CHECK_THAT(describe_edges(graph), ContainsSubstring("early/a>early/b"));
  CHECK(list_workload_files(Spec::parse(file)).size() == 3);
  CHECK(!uses_run_seed(Spec::parse(file)));
  CHECK(uses_run_seed(Spec::parse(file + ":mean_interarrival=1")));
  CHECK(!uses_run_seed(Spec::parse(file + ":mean_interarrival=1,seed=1")));
}

TEST_CASE("Poisson arrivals have exponential gaps, and the load does not change the jobs") {
  const std::string text = make_jobs_text(R"("jobs": [{"workload": "layered:tasks=1"}],
    "arrivals": {"process": "poisson", "mean_interarrival": "10s", "count": 2000})");
  const Graph graph = load_text("jobs.json", text).graph;
  const Graph faster = load_text("jobs.json", text, ":mean_interarrival=5,count=10").graph;
  REQUIRE(graph.jobs().size() == 2000);
  std::vector<Seconds> gaps(graph.jobs().size());
  for (const Job job : graph.jobs()) {
    gaps[job] = graph[job].release_time - (job == 0 ? 0 : graph[Job{job - 1}].release_time);
  }
  std::ranges::sort(gaps);
  double max_distance = 0;
  for (std::size_t index = 0; index < gaps.size(); ++index) {
    max_distance = std::max(max_distance, std::abs(-std::expm1(-gaps[index] / 10) - static_cast<double>(index) / 2000));
  }
  CHECK(max_distance < 1.63 / std::sqrt(2000)); // The Kolmogorov-Smirnov test at 1%.
  CHECK(graph.scale(Task{0}) != graph.scale(Task{1}));
  CHECK(faster.scale(Task{9}) == graph.scale(Task{9}));
  CHECK(faster[Job{9}].release_time == Approx(graph[Job{9}].release_time / 2));
}

TEST_CASE("an invalid jobs file is rejected with the position and the cause") {
  for (const auto& [members, expected] : std::vector<std::pair<const char*, const char*>>{
           {R"("jobs": [])", "jobs: the list must not be empty"},
           {R"("jobs": [{"workload": "chain", "release": 1}])", "jobs[0]"},
           {R"("jobs": [{"workload": "chain"}, {"workload": "layerd"}])", "jobs[1]: unknown workload 'layerd'"},
           {R"("jobs": [{"workload": "missing.dax"}])", "missing.dax"},
           {R"("jobs": [{"workload": "jobs.json"}])", "cannot be nested"},
           {R"("jobs": [{"workload": "layered:ccr=0,bandwidth=1"}])", "has no effect"},
           {R"("jobs": [{"workload": "chain", "name": "a"}, {"workload": "chain", "name": "a"}])", "the name 'a'"},
           {R"("jobs": [{"workload": "layered:processors=2"}, {"workload": "layered:processors=3"}])", "differ"},
           {R"("jobs": [{"workload": "chain"}], "arrivals": {"process": "uniform"})", "unknown process"},
           {R"("jobs": [{"workload": "chain"}],
               "arrivals": {"process": "poisson", "mean_interarrival": 1, "count": 60000})",
            "above the limit"}}) {
    CHECK_THROWS_WITH(load_text("jobs.json", make_jobs_text(members)),
                      ContainsSubstring("jobs.json") && ContainsSubstring(expected));
  }
}
