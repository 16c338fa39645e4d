#include "experiments/cli/command_line.hpp"
#include "experiments/cli/sweep_arguments.hpp"
#include "experiments/cli/table.hpp"
#include "experiments/runner/cluster/slurm.hpp"
#include "experiments/runner/execute.hpp"
#include "experiments/runner/stages/destinations.hpp"
#include "experiments/runner/stages/validate.hpp"
#include "sched/support/host.hpp"
#include "sched/support/shell.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

namespace schedlab::cli {
namespace {

constexpr std::int64_t default_shard_count = 16;

std::vector<std::string> make_run_command_line(const Arguments& arguments) {
  std::vector<std::string> words = get_launcher();
  words.emplace_back("run");
  for (const Argument& argument : list_sweep_arguments({})) {
    for (const std::string& value : arguments.get_values(argument.name)) {
      if (argument.name == "CONFIG") {
        words.push_back(value.starts_with('-') ? "./" + value : value);
      } else {
        words.push_back(argument.arity == Arity::none ? argument.name : argument.name + '=' + value);
      }
    }
  }
  return words;
}

std::size_t choose_shard_count(const Arguments& arguments, const RunList& runs) {
  const std::size_t shard_count = std::min(
      static_cast<std::size_t>(get_integer_argument(arguments, "--shards", 1, max_sweep_runs, default_shard_count)),
      get_max_shard_count(runs));
  const std::optional<ArrayLimit> limit = query_array_limit();
  if (!limit || shard_count <= limit->max_shards) {
    return shard_count;
  }
  if (limit->max_shards == 0) {
    throw InputError(fmt::format("this cluster allows no job array ({}); start `schedlab run ... --shard K/N` N times",
                                 limit->parameter));
  }
  if (arguments.has("--shards")) {
    throw InputError(fmt::format("--shards ({}) must be at most {} on this cluster, which has {}",
                                 arguments.get_value("--shards"), limit->max_shards, limit->parameter));
  }
  return limit->max_shards;
}

int run_submit_command(const Arguments& arguments) {
  const RunList runs(parse_sweep(arguments));
  const Sweep& sweep = runs.get_sweep();
  if (sweep.output_directory.empty()) {
    throw InputError("submit requires --out DIR, a directory that every node can write to");
  }
  if (arguments.has("--cpus") && runs.get_simulation_count() < runs.size()) {
    throw InputError("--cpus has no effect on a sweep with real runs, whose tasks each take a whole node");
  }
  check_destinations(runs, {});
  const std::vector<std::size_t> all_runs = list_shard_runs(runs, {});
  check_key_usage(runs, all_runs, validate_runs(runs, all_runs, LocalAccess::ignore, count_usable_cores()),
                  count_usable_cores());
  const JobArray job{.command = make_run_command_line(arguments),
                     .directory = sweep.output_directory / "slurm",
                     .shard_count = choose_shard_count(arguments, runs),
                     .cpus_per_task = static_cast<unsigned>(get_integer_argument(arguments, "--cpus", 1, max_jobs, 1)),
                     .exclusive = runs.get_simulation_count() < runs.size(),
                     .wait = arguments.has("--wait"),
                     .sbatch_options = arguments.get_values("--sbatch")};
  if (arguments.has("--dry-run")) {
    fmt::print("{}# {}\n", format_job_script(job), replace_control_characters(format_sbatch_command(job)));
    return 0;
  }
  const Submission submission = submit_job_array(job);
  fmt::print("{}\n", submission.job_id);
  const std::string state = submission.exit_status != 0
                                ? fmt::format("had failures (exit status {})", submission.exit_status)
                            : job.wait ? "has finished"
                                       : "is queued";
  fmt::print(stderr, "Job {} {}: {} runs in {} shards, with logs in {}\nTo see the results: schedlab compare {}\n",
             submission.job_id, state, runs.size(), job.shard_count, job.directory.string(),
             quote_shell_word(sweep.output_directory.string()));
  return submission.exit_status == 0 ? 0 : 1;
}

const RegisterCommand submit_registration(
    {"submit", "Run a sweep as a Slurm job array",
     list_sweep_arguments(
         {{"--shards", fmt::format("The number of array tasks (default {})", default_shard_count)},
          {"--cpus", "The number of cores per array task (default 1); real runs allocate a whole node"},
          {"--sbatch", "An option for sbatch, as in --sbatch=--partition=gpu", Arity::many},
          {"--wait", "Wait until the job array has finished", Arity::none},
          {"--dry-run", "Validate the inputs and print the job script without submitting it", Arity::none}}),
     run_submit_command});

} // namespace
} // namespace schedlab::cli
