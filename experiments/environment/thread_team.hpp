#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace schedlab {

// Threads that each execute one part of a short job, with the same part every time so that its data stay in their
// cache. They spin briefly between jobs, because waking a thread takes as long as a job.
class ThreadTeam {
public:
  // `size` includes the calling thread.
  explicit ThreadTeam(std::size_t size);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  // Calls function(index) for each index below `count`, and rethrows the first exception after all threads have ended.
  void run_for_each(std::size_t count, const std::function<void(std::size_t)>& function);

private:
  void run_part(std::size_t part);

  const std::function<void(std::size_t)>* function_ = nullptr; // Null stops the threads.
  std::size_t count_ = 0;
  std::vector<std::exception_ptr> errors_; // By part.
  std::atomic<std::uint32_t> job_number_ = 0;
  std::atomic<std::uint32_t> running_count_ = 0;
  int process_id_; // A fork has none of the threads.
  std::unique_ptr<std::vector<std::jthread>> threads_ = std::make_unique<std::vector<std::jthread>>();
};

} // namespace schedlab
