#include "sim/simgrid/availability.hpp"

#include "sched/support/text.hpp"

#include <schedlab/error.hpp>

#include <fmt/format.h>

namespace schedlab::sim {
namespace {

Availability* active_availability = nullptr;

bool is_up(const s4u::Host& host) { return host.is_on() && host.get_available_speed() > 0; }

std::string describe_fault(const s4u::Host& host) {
  return fmt::format("host '{}' failed: its {}", host.get_name(),
                     host.is_on() ? "speed profile is 0" : "state profile has it off");
}

std::string describe_fault(const s4u::Link* link) {
  return link == nullptr ? "a link failed: its state profile has it off"
                         : fmt::format("link '{}' failed: its {}", link->get_name(),
                                       link->is_on() ? "bandwidth profile is 0" : "state profile has it off");
}

} // namespace

Availability::Availability(const Problem& problem, Platform& platform, std::function<void(Worker)> on_task_end)
    : problem_(problem), machine_(problem.machine), platform_(platform), on_task_end_(std::move(on_task_end)),
      executions_(machine_.workers().size()) {
  if (static bool was_used = false; std::exchange(was_used, true)) {
    throw InputError(fmt::format("{} has profiles, and SimGrid cannot reset its clock, so a process can simulate "
                                 "it only once",
                                 machine_.name));
  }
  for (const Worker worker : machine_.workers()) {
    if (machine_.lookahead(worker) > 1) {
      throw InputError(fmt::format("{} has profiles, so its workers need a lookahead of 1", machine_.name));
    }
  }
  active_availability = this;
  const auto handle_host_change = [](const s4u::Host& host) {
    active_availability != nullptr ? active_availability->handle_host_change(host) : void();
  };
  on_host_switched(handle_host_change);
  s4u::Host::on_speed_change_cb(handle_host_change);
  s4u::Link::on_bandwidth_change_cb([](const s4u::Link& link) {
    active_availability != nullptr&& link.get_bandwidth() <= 0 ? active_availability->handle_link_failure() : void();
  });
  on_completion<s4u::Exec>([](const s4u::Exec& exec) {
    active_availability != nullptr ? active_availability->handle_completion(exec) : void();
  });
}

Availability::~Availability() { active_availability = nullptr; }

void Availability::start_task(Task task, Worker worker, Seconds duration) {
  s4u::Host* host = platform_.get_host(machine_.memory(worker));
  if (!is_up(*host)) {
    record_failure(describe_fault(*host), fmt::format("{} was to start on it", problem_.graph.name(task)));
    return;
  }
  Execution& execution = executions_[worker] = {task, s4u::Exec::init()};
  execution.exec->set_data(&execution);
  execution.exec->set_flops_amount(duration * host->get_speed())->set_host(host);
  start(*execution.exec);
}

void Availability::abort_task(Worker worker) {
  if (Execution& execution = executions_[worker]; std::exchange(execution.task, no_task) != no_task) {
    execution.exec->cancel();
  }
}

void Availability::handle_completion(const s4u::Exec& exec) {
  auto* execution = exec.get_data<Execution>();
  if (exec.get_state() == s4u::Activity::State::FINISHED && std::exchange(execution->task, no_task) != no_task) {
    on_task_end_(Worker(execution - executions_.data()));
  }
}

bool Availability::begin_transfer(Datum datum, Memory from, Memory to) {
  const auto describe_activity = [&] { return describe_transfer({from, to}, datum) + " was to start"; };
  for (const s4u::Host* host : {platform_.get_host(from), platform_.get_host(to)}) {
    if (!host->is_on()) {
      record_failure(describe_fault(*host), describe_activity());
    }
  }
  if (const s4u::Link* link = platform_.get_file().find_failed_link(from, to)) {
    record_failure(describe_fault(link), describe_activity());
  }
  transfers_[{from, to}] = datum;
  return failure_.empty();
}

void Availability::end_transfer(Memory from, Memory to, bool has_succeeded) {
  const auto transfer = transfers_.extract({from, to});
  if (!has_succeeded && transfer) {
    record_failure(describe_fault(platform_.get_file().find_failed_link(from, to)),
                   describe_transfer(transfer.key(), transfer.mapped()) + " was under way");
  }
}

void Availability::handle_link_failure() {
  for (const auto& [route, datum] : transfers_) {
    if (const s4u::Link* link = platform_.get_file().find_failed_link(route.first, route.second)) {
      record_failure(describe_fault(link), describe_transfer(route, datum) + " was under way");
    }
  }
}

void Availability::handle_host_change(const s4u::Host& host) {
  if (is_up(host)) {
    return;
  }
  for (const Worker worker : machine_.workers()) {
    if (const Task task = executions_[worker].task;
        task != no_task && platform_.get_host(machine_.memory(worker)) == &host) {
      record_failure(describe_fault(host), fmt::format("it was running {}", problem_.graph.name(task)));
    }
  }
  for (const auto& [route, datum] : transfers_) {
    if (!host.is_on() && (platform_.get_host(route.first) == &host || platform_.get_host(route.second) == &host)) {
      record_failure(describe_fault(host), describe_transfer(route, datum) + " was under way");
    }
  }
}

std::string Availability::describe_transfer(std::pair<Memory, Memory> route, Datum datum) const {
  return fmt::format("the transfer of {} from '{}' to '{}'", problem_.graph[datum].name, machine_[route.first].name,
                     machine_[route.second].name);
}

void Availability::record_failure(std::string_view fault, std::string_view activity) {
  if (failure_.empty()) {
    failure_ = fmt::format("{} at {}, when {}", fault, format_seconds(s4u::Engine::get_clock()), activity);
  }
}

} // namespace schedlab::sim
