#include "sched/workload/jobs/job_combiner.hpp"
#include "sched/workload/jobs/jobs_file.hpp"
#include "sched/workload/readers/formats.hpp"

#include <schedlab/error.hpp>
#include <schedlab/random.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_set>

namespace schedlab {
namespace {

// Each kind of draw has its own random stream, so a sweep over the load keeps the same jobs.
enum JobStream : std::uint8_t { interarrival_stream = 201, job_scale_stream, job_seed_stream };

double draw_exponential(Random& random) { return -std::log1p(-random.uniform()); }

class JobsReader {
public:
  explicit JobsReader(const GraphFile& file)
      : file_(file), jobs_(parse_jobs_file(file.text, file.name, file.options)),
        random_(file.options.has("seed") ? static_cast<std::uint64_t>(file.options.integer("seed", 0, INT64_MAX))
                                         : file.seed),
        sources_(jobs_.workloads.size()), combiner_(file.rule) {}

  Workload read() {
    create_submissions();
    for (const Arrival& arrival : list_arrivals()) {
      locate_job_errors(arrival.submission, [&] { add_arrival(arrival); });
    }
    Workload workload = combiner_.finish();
    try {
      std::ranges::move(check_workload_keys(key_usages_), std::back_inserter(workload.notes));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", file_.name, error.what()));
    }
    workload.notes.insert(workload.notes.end(), notes_.begin(), notes_.end());
    if (!jobs_.arrivals && std::ranges::none_of(sources_, &Source::is_seeded)) {
      append_unused_keys(workload.unused_keys, file_.options, {"seed"}, "neither the arrivals nor the jobs are random");
    }
    if (std::ranges::all_of(submissions_, [](const Submission& submission) { return submission.time == 0; })) {
      append_unused_keys(workload.unused_keys, file_.options, {"arrival_scale"}, "every release time is 0");
    }
    return workload;
  }

private:
  // One distinct workload of the file.
  struct Source {
    bool is_loaded = false;
    bool is_seeded = false; // Each job gets another graph, so `workload` is reloaded for each.
    std::unique_ptr<Workload> workload;
  };
  // One use of an entry of the file.
  struct Submission {
    Seconds time = 0;
    double scale = 1;
  };
  // One job of the result. A submission of a workload that has jobs itself, such as a log, has several.
  struct Arrival {
    Seconds time;
    std::uint32_t submission;
    Job inner_job;
  };

  const JobsFile::Entry& get_entry(std::size_t submission) const {
    return jobs_.entries[submission % jobs_.entries.size()];
  }

  void locate_job_errors(std::size_t submission, const auto& action) const {
    try {
      action();
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: jobs[{}]: {}", file_.name, submission % jobs_.entries.size(), error.what()));
    }
  }

  void create_submissions() {
    const double arrival_scale = parse_arrival_scale(file_.options);
    submissions_.resize(jobs_.arrivals ? jobs_.arrivals->count : jobs_.entries.size());
    Random interarrival_random = random_.stream(interarrival_stream);
    Random scale_random = random_.stream(job_scale_stream);
    Seconds time = 0;
    for (std::size_t index = 0; index < submissions_.size(); ++index) {
      time = jobs_.arrivals ? time + jobs_.arrivals->mean_interarrival * draw_exponential(interarrival_random)
                            : get_entry(index).job.release_time;
      const bool has_random_scale = jobs_.arrivals && jobs_.arrivals->has_exponential_scale;
      submissions_[index] = {time * arrival_scale, has_random_scale ? draw_exponential(scale_random) : 1};
    }
    if (jobs_.arrivals && std::ranges::any_of(jobs_.entries, [](auto& entry) { return entry.job.release_time > 0; })) {
      notes_.emplace("the arrivals replace the release times that the jobs state");
    }
    if (submissions_.size() < jobs_.entries.size()) {
      notes_.insert(
          fmt::format("the arrival count ({}) is below the number of listed jobs ({}), so the last are not used",
                      submissions_.size(), jobs_.entries.size()));
    }
  }

  // Loads the workload of a submission into its Source, unless the Source's workload serves all submissions.
  const Workload& load_source(std::size_t submission) {
    Source& source = sources_[get_entry(submission).workload];
    const Spec& spec = jobs_.workloads[get_entry(submission).workload];
    if (source.is_loaded && !source.is_seeded) {
      return *source.workload;
    }
    if (!source.is_loaded && find_jobs_file(spec)) {
      throw InputError(fmt::format("{} is a jobs file, and jobs files cannot be nested", spec.name));
    }
    source.workload =
        std::make_unique<Workload>(load_workload(spec, random_.stream(job_seed_stream).stream(submission).bits()));
    notes_.insert(source.workload->notes.begin(), source.workload->notes.end());
    if (!std::exchange(source.is_loaded, true)) {
      source.is_seeded = uses_run_seed(spec);
      key_usages_.push_back({spec, source.workload->unused_keys});
    }
    return *source.workload;
  }

  // Returns the jobs of the result by release time; ties keep the file's order.
  std::vector<Arrival> list_arrivals() {
    std::vector<Arrival> arrivals;
    arrivals.reserve(submissions_.size());
    double task_count = 0;
    for (std::uint32_t index = 0; index < submissions_.size(); ++index) {
      locate_job_errors(index, [&] {
        const Source& source = sources_[get_entry(index).workload];
        const Graph& graph = (source.is_loaded ? *source.workload : load_source(index)).graph;
        task_count += static_cast<double>(graph.tasks().size());
        GraphBuilder::check_counts(task_count, 0);
        if (!graph.has_jobs()) {
          arrivals.push_back({submissions_[index].time, index, no_job});
        }
        for (const Job job : graph.jobs()) {
          arrivals.push_back({submissions_[index].time + graph[job].release_time, index, job});
        }
      });
    }
    std::ranges::stable_sort(arrivals, {}, &Arrival::time);
    return arrivals;
  }

  // A stated name is numbered only if the entry is used more than once.
  std::string make_job_name(std::size_t submission) const {
    const JobsFile::Entry& entry = get_entry(submission);
    if (!entry.job.name.empty() && submissions_.size() <= jobs_.entries.size()) {
      return entry.job.name;
    }
    const std::filesystem::path workload = jobs_.workloads[entry.workload].name;
    return fmt::format("{}-{}", entry.job.name.empty() ? workload.stem().string() : entry.job.name, submission + 1);
  }

  void add_arrival(const Arrival& arrival) {
    const JobsFile::Entry& entry = get_entry(arrival.submission);
    const auto [offset, scale] = submissions_[arrival.submission];
    const Workload& workload = load_source(arrival.submission);
    JobInfo job{make_job_name(arrival.submission), arrival.time, entry.job.user, entry.job.requested_time};
    if (arrival.inner_job == no_job) {
      check_unique_name(job.name);
      const JobCombiner::Instance instance = combiner_.add_instance(workload, entry.workload, job.name);
      combiner_.add_job(std::move(job), workload, instance, workload.graph.tasks(), offset, scale);
      return;
    }
    const auto [instance, is_new] = log_instances_.try_emplace(arrival.submission);
    if (is_new) {
      check_unique_name(job.name);
      instance->second = combiner_.add_instance(workload, entry.workload, job.name);
    }
    const JobInfo& inner = workload.graph[arrival.inner_job];
    job.name += '/' + inner.name;
    job.user = job.user.empty() ? inner.user : job.user;
    job.requested_time = job.requested_time == never ? inner.requested_time : job.requested_time;
    combiner_.add_job(std::move(job), workload, instance->second, workload.graph.get_tasks(arrival.inner_job), offset,
                      scale);
  }

  void check_unique_name(const std::string& name) {
    if (!names_.insert(name).second) {
      throw InputError(fmt::format("another job has the name '{}'", name));
    }
  }

  const GraphFile& file_;
  JobsFile jobs_;
  Random random_;
  std::vector<Source> sources_; // Indexed like JobsFile::workloads.
  std::vector<Submission> submissions_;
  JobCombiner combiner_;
  std::map<std::uint32_t, JobCombiner::Instance> log_instances_; // By submission, for workloads that have jobs.
  std::unordered_set<std::string> names_;
  std::vector<WorkloadKeyUsage> key_usages_;
  std::set<std::string> notes_;
};

} // namespace

Workload read_jobs(const GraphFile& file) { return JobsReader(file).read(); }

} // namespace schedlab
