#include "experiments/environment/thread_team.hpp"

#include <unistd.h>

#include <chrono>
#include <utility>

namespace schedlab {

namespace {

void wait_for_change(const std::atomic<std::uint32_t>& value, std::uint32_t old_value) {
  constexpr std::chrono::microseconds spin_duration(200);
  for (const auto deadline = std::chrono::steady_clock::now() + spin_duration; value == old_value;) {
    std::chrono::steady_clock::now() < deadline ? std::this_thread::yield() : value.wait(old_value);
  }
}

} // namespace

ThreadTeam::ThreadTeam(std::size_t size) : errors_(size), process_id_(::getpid()) {
  threads_->reserve(size - 1);
  for (std::size_t part = 1; part < size; ++part) {
    threads_->emplace_back([this, part] {
      for (std::uint32_t finished_job = 0;; ++finished_job) {
        wait_for_change(job_number_, finished_job);
        if (function_ == nullptr) {
          return;
        }
        run_part(part);
        --running_count_;
        running_count_.notify_one();
      }
    });
  }
}

ThreadTeam::~ThreadTeam() {
  function_ = nullptr;
  ++job_number_;
  job_number_.notify_all();
  if (::getpid() != process_id_) {
    std::ignore = threads_.release(); // Joining them would never return.
  }
}

void ThreadTeam::run_part(std::size_t part) {
  try {
    for (std::size_t index = count_ * part / errors_.size(); index < count_ * (part + 1) / errors_.size(); ++index) {
      (*function_)(index);
    }
  } catch (...) {
    errors_[part] = std::current_exception();
  }
}

void ThreadTeam::run_for_each(std::size_t count, const std::function<void(std::size_t)>& function) {
  function_ = &function;
  count_ = count;
  std::ranges::fill(errors_, nullptr);
  const bool has_threads = !threads_->empty() && ::getpid() == process_id_;
  if (has_threads) {
    running_count_ = static_cast<std::uint32_t>(threads_->size());
    ++job_number_;
    job_number_.notify_all();
  }
  for (std::size_t part = 0; part < (has_threads ? 1 : errors_.size()); ++part) {
    run_part(part);
  }
  for (std::uint32_t running_count = running_count_; running_count != 0; running_count = running_count_) {
    wait_for_change(running_count_, running_count);
  }
  for (const std::exception_ptr& error : errors_) {
    if (error) {
      std::rethrow_exception(error);
    }
  }
}

} // namespace schedlab
