#include "account_queue.hpp"

#include <unordered_map>

namespace schedlab {
namespace {

// Start-time fair queueing (Goyal, Vin and Cheng, 1996) of core-seconds. An account is a user, or a job without a user.
// Its key is the service that it has received; an account that was inactive gets no credit for that time.
class FairShare final : public Policy {
public:
  static constexpr Features features = Features::all;
  using Policy::Policy;

  void job_arrived(Job job) override {
    const std::string& user = graph()[job].user;
    job_accounts_.push_back(user.empty() ? job : user_accounts_.try_emplace(user, job).first->second);
  }

  void ready(Task task, Worker /*released_by*/) override {
    const std::uint32_t account = get_account(task);
    if (!queue_.has_tasks(account)) {
      queue_.set_key(account, std::max(queue_.get_key(account), virtual_time_));
    }
    queue_.push(task, account);
  }

  std::optional<Task> next(Worker worker) override {
    const auto task = queue_.pop_runnable_on(worker);
    if (task) {
      const std::uint32_t account = get_account(*task);
      virtual_time_ = std::max(virtual_time_, queue_.get_key(account));
      const Seconds service = context().estimate(*task, worker) * graph().get_demand(*task).min_cores;
      queue_.set_key(account, queue_.get_key(account) + service);
    }
    return task;
  }

private:
  std::uint32_t get_account(Task task) const { return graph().has_jobs() ? job_accounts_[graph().get_job(task)] : 0; }

  AccountQueue queue_{context()};
  std::vector<std::uint32_t> job_accounts_;                      // By job.
  std::unordered_map<std::string, std::uint32_t> user_accounts_; // A user's account has the index of its first job.
  double virtual_time_ = 0;                                      // The highest key at which a task has started.
};

SCHEDLAB_POLICY(FairShare, "fairshare",
                "Serves the user, or else the job, that has received the fewest core-seconds while it was active");

} // namespace
} // namespace schedlab
