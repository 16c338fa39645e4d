#include "sched/engine/worked_case.hpp"

#include "sched/engine/feature_check.hpp"
#include "sched/engine/job_metrics.hpp"

using namespace schedlab;
using namespace schedlab::test;

TEST_CASE("a task is ready at the later of its release time and its predecessors' ends") {
  WorkedCase run(1, 2);
  const std::array first{run.add_task("a", 2, {.kernel = {}, .release_time = 1})};
  run.add_task("early", 1, {.kernel = {}, .after = first, .release_time = 2});
  run.add_task("late", 1, {.kernel = {}, .after = first, .release_time = 10});
  const Record record = run.simulate_run();
  CHECK(run.log == Lines{"1 ready a", "3 ready early", "10 ready late", "11 run finished"});
  CHECK_FALSE(compute_job_metrics(*run.problem, record).mean_flow_time);
  CHECK_FALSE(record.failed_attempt_count);
}

TEST_CASE("a policy learns of a job when it arrives, and flow time counts from then") {
  WorkedCase run(1, 1);
  run.builder.begin_job({"A", 0});
  run.add_task("a1", 1);
  run.add_task("a2", 3);
  run.builder.begin_job({"B", 2});
  run.add_task("b", 1);
  run.builder.begin_job({"C", 20});
  run.add_task("c", 0);
  const Record record = run.simulate_run();
  CHECK(run.log == Lines{"0 job A with 2 tasks known", "0 ready a1", "0 ready a2", "2 job B with 3 tasks known",
                         "2 ready b", "20 job C with 4 tasks known", "20 ready c", "20 run finished"});
  CHECK(record.job_ends == std::vector<Seconds>{4, 5, 20});
  const JobMetrics metrics = compute_job_metrics(*run.problem, record);
  CHECK(metrics.mean_flow_time == (4.0 + 3 + 0) / 3);
  CHECK(metrics.max_flow_time == 4);
  CHECK(metrics.mean_stretch == (4.0 / 4 + 3.0 / 1) / 2);
  CHECK(metrics.max_stretch == 3);
  CHECK_FALSE(metrics.jobs.at(2).stretch);
}

TEST_CASE("a policy cannot query a task of a job that has not arrived") {
  class EarlyQueryPolicy final : public LoggingPolicy {
  public:
    using LoggingPolicy::LoggingPolicy;
    void job_arrived(Job /*job*/) override { context().estimate(Task{1}, Worker{0}); }
  };
  WorkedCase run(1, 1);
  run.builder.begin_job({"A", 0});
  run.add_task("a", 1);
  run.builder.begin_job({"B", 5});
  run.add_task("b", 1);
  CHECK(run.simulate_run<EarlyQueryPolicy>().failure == "policy fifo named task 1, which does not exist");
}

TEST_CASE("a policy is refused for each feature that it does not declare") {
  PolicyChoice policy{.name = "old", .make = {}};
  const RunSettings lose_data{.failure_model = FailureModel::lose_data};
  CHECK_NOTHROW(require_features(policy, Features::none, lose_data));
  CHECK_THROWS_WITH(
      require_features(policy, Features::jobs | Features::memory_demands, {}),
      ContainsSubstring("policy old does not handle tasks with a memory demand (Features::memory_demands), "
                        "jobs that arrive (Features::jobs)"));
  policy.needs_whole_graph = false;
  policy.features = Features::failures;
  CHECK_NOTHROW(require_features(policy, Features::jobs | Features::release_times | Features::failures, {}));
  CHECK_THROWS_WITH(require_features(policy, Features::failures, lose_data), ContainsSubstring("Features::data_loss"));
}
