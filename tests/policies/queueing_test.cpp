// Compares arrivals and batch policies with queueing theory, and with a separate implementation of EASY.
#include "job_fixtures.hpp"
#include "sched/support/files.hpp"

#include <sstream>

using namespace schedlab;
using namespace schedlab::policy_test;

namespace {

// Returns the mean flow time of an M/M/c queue with a mean service time of 1, by Erlang's C formula.
double compute_mmc_flow_time(int server_count, double arrival_rate) {
  double blocking_probability = 1; // Erlang's B formula, by its recurrence.
  for (int servers = 1; servers <= server_count; ++servers) {
    blocking_probability = arrival_rate * blocking_probability / (servers + arrival_rate * blocking_probability);
  }
  const double waiting_probability =
      blocking_probability / (1 - arrival_rate / server_count * (1 - blocking_probability));
  return 1 + waiting_probability / (server_count - arrival_rate);
}

// Requires that the 99% confidence interval of ten replications contains `expected`, and is narrow enough to mean it.
void check_mean_flow_time(const std::string& scale, int server_count, double arrival_rate, const std::string& policy,
                          double expected) {
  const test::TemporaryDirectory directory;
  const std::string file = directory.write("queue.json", fmt::format(R"({{"format": "schedlab-jobs", "version": 1,
    "jobs": [{{"workload": "independent:tasks=1,duration=1"}}],
    "arrivals": {{"process": "poisson", "mean_interarrival": {}, "count": 2000, "scale": "{}"}}}})",
                                                                     1 / arrival_rate, scale));
  const auto rows = run_command(fmt::format("run --workload {} --machine textbook:workers={} --policy {} --seed 1..10",
                                            file, server_count, policy));
  REQUIRE(rows.size() == 10);
  double sum = 0;
  double square_sum = 0;
  for (const nlohmann::json& row : rows) {
    const double flow_time = row.at("mean_flow_time");
    sum += flow_time;
    square_sum += flow_time * flow_time;
  }
  constexpr double student_quantile = 3.2498; // For 99% and 9 degrees of freedom.
  const double half_width = student_quantile * std::sqrt((square_sum - sum * sum / 10) / 9 / 10);
  INFO(policy << ": " << sum / 10 << " +- " << half_width << ", expected " << expected);
  CHECK(std::abs(sum / 10 - expected) <= half_width);
  CHECK(half_width < 0.1 * expected);
}

struct LogRecord {
  long submit_time;
  long run_time;
  long processors;
  long requested_time;
};

// EASY on a counter of free processors with integer times, after the description of Mu'alem and Feitelson, 2001. It
// shares no code with the product. Returns the start times.
std::vector<Seconds> simulate_reference_easy(const std::vector<LogRecord>& log, long free_count) {
  std::vector<Seconds> starts(log.size(), -1);
  std::vector<std::size_t> waiting;
  std::vector<std::size_t> running;
  std::size_t submitted_count = 0;
  const auto get_end = [&](std::size_t job) { return static_cast<long>(starts[job]) + log[job].run_time; };
  while (submitted_count < log.size() || !running.empty()) {
    long now = submitted_count < log.size() ? log[submitted_count].submit_time : std::numeric_limits<long>::max();
    for (const std::size_t job : running) {
      now = std::min(now, get_end(job));
    }
    std::erase_if(running, [&](std::size_t job) {
      free_count += get_end(job) == now ? log[job].processors : 0;
      return get_end(job) == now;
    });
    for (; submitted_count < log.size() && log[submitted_count].submit_time == now; ++submitted_count) {
      waiting.push_back(submitted_count);
    }
    const auto start_job = [&](std::size_t position) {
      starts[waiting[position]] = static_cast<Seconds>(now);
      free_count -= log[waiting[position]].processors;
      running.push_back(waiting[position]);
      waiting.erase(waiting.begin() + static_cast<std::ptrdiff_t>(position));
    };
    while (!waiting.empty() && log[waiting.front()].processors <= free_count) {
      start_job(0);
    }
    if (waiting.empty()) {
      continue;
    }
    std::map<long, long> releases; // Processors by expected end.
    for (const std::size_t job : running) {
      releases[std::max(now, static_cast<long>(starts[job]) + log[job].requested_time)] += log[job].processors;
    }
    long shadow_time = now;
    long extra_count = free_count - log[waiting.front()].processors;
    for (auto release = releases.begin(); extra_count < 0; ++release) {
      shadow_time = release->first;
      extra_count += release->second;
    }
    for (std::size_t position = 1; position < waiting.size();) {
      const LogRecord& job = log[waiting[position]];
      const bool ends_in_time = now + job.requested_time <= shadow_time;
      if (job.processors <= free_count && (ends_in_time || job.processors <= extra_count)) {
        extra_count -= ends_in_time ? 0 : job.processors;
        start_job(position);
      } else {
        ++position;
      }
    }
  }
  return starts;
}

// Compares the start times of the policy `easy` on the workload `spec` with the reference's on `log`. Returns the
// number of jobs that start before an earlier job.
std::size_t compare_with_reference_easy(const std::string& spec, const std::vector<LogRecord>& log, long processors) {
  const std::vector<Seconds> expected = simulate_reference_easy(log, processors);
  const Graph graph = load_workload(Spec::parse(spec), 1).graph;
  REQUIRE(simulate_starts(graph, fmt::format("textbook:workers=1,cpus={}", processors), "easy") == expected);
  std::size_t backfilled_count = 0;
  for (Seconds latest = 0; const Seconds start : expected) {
    backfilled_count += start < latest ? 1 : 0;
    latest = std::max(latest, start);
  }
  return backfilled_count;
}

} // namespace

TEST_CASE("the mean flow time of an M/D/1 queue matches the Pollaczek-Khinchine formula") {
  constexpr double load = 0.6;
  for (const char* policy : {"eager", "heft"}) {
    check_mean_flow_time("constant", 1, load, policy, 1 + load / (2 * (1 - load)));
  }
}

TEST_CASE("the mean flow time of an M/M/c queue matches Erlang's formula") {
  CHECK(compute_mmc_flow_time(1, 0.5) == Approx(2));
  CHECK(compute_mmc_flow_time(2, 1) == Approx(4.0 / 3));
  check_mean_flow_time("exponential", 4, 2.8, "fcfs", compute_mmc_flow_time(4, 2.8));
}

TEST_CASE("easy matches the reference implementation on random logs with inexact requested times") {
  const test::TemporaryDirectory directory;
  std::size_t backfilled_count = 0;
  for (std::uint64_t seed = 1; seed <= get_seed_count(10); ++seed) {
    Random random(seed);
    const auto draw_below = [&](std::uint64_t count) { return static_cast<long>(random.below(count)); };
    std::vector<LogRecord> log(100);
    std::string text;
    long time = 0;
    for (std::size_t index = 0; index < log.size(); ++index) {
      time += draw_below(10);
      log[index] = {time, 1 + draw_below(30), 1 + draw_below(1 + random.below(16)), 1 + draw_below(60)};
      text += fmt::format("{} {} -1 {} {} -1 -1 -1 {} -1 1 1 1 -1 -1 -1 -1 -1\n", index + 1, time, log[index].run_time,
                          log[index].processors, log[index].requested_time);
    }
    INFO("seed " << seed);
    backfilled_count += compare_with_reference_easy(directory.write("random.swf", text), log, 16);
  }
  CHECK(backfilled_count > 100);
}

TEST_CASE("easy matches the reference implementation on the NASA iPSC log") {
  const auto corpus = test::find_corpus();
  if (!corpus) {
    return;
  }
  const std::string path = (*corpus / "swf/NASA-iPSC-1993-3.swf").string();
  // The log's submit times are its start times, so jobs wait only if the run times are multiplied.
  for (const long scale : {1, 2, 4, 16}) {
    std::vector<LogRecord> log;
    std::istringstream lines(read_text(path));
    for (std::string line; std::getline(lines, line);) {
      std::array<long, 5> fields{};
      if (std::istringstream(line) >> fields[0] >> fields[1] >> fields[2] >> fields[3] >> fields[4]) {
        log.push_back({fields[1], fields[3] * scale, fields[4], fields[3] * scale});
      }
    }
    INFO("scale " << scale);
    REQUIRE(log.size() == 228);
    CHECK((compare_with_reference_easy(fmt::format("{}:scale={}", path, scale), log, 128) > 0) == (scale > 1));
  }
}
