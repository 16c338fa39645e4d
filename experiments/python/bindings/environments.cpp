#include "experiments/environment/environment.hpp"
#include "experiments/environment/thread_team.hpp"
#include "experiments/python/bindings/handle.hpp"
#include "experiments/python/bindings/observation.hpp"
#include "experiments/python/bindings/sweep_keys.hpp"
#include "sched/support/host.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/unique_ptr.h>

namespace schedlab::python {

namespace {

// Returns the results of Gymnasium's reset() and step(), so that no Python code runs in a step.
class SingleEnvironment {
public:
  SingleEnvironment(const SweepKeys& keys, std::size_t candidate_limit, Reward reward, bool observes_graph)
      : environment_(make_sweep(keys), candidate_limit, reward), observes_graph_(observes_graph) {}

  const Environment& get_environment() const { return environment_; }
  std::uint64_t get_call_count() const { return call_count_; }

  nb::tuple reset(std::uint64_t seed) {
    ++call_count_;
    observer_ = {};
    environment_.reset(seed);
    nb::dict info = make_info();
    info["seed"] = seed;
    return nb::make_tuple(observe(), info);
  }

  nb::tuple step(std::int64_t action) {
    ++call_count_;
    const double reward = environment_.step(action);
    return nb::make_tuple(observe(), reward, environment_.is_done(), false, make_info());
  }

  // Restores a pickled environment.
  void repeat_actions(std::uint64_t seed, const std::vector<std::int64_t>& actions) {
    reset(seed);
    for (const std::int64_t action : actions) {
      environment_.step(action);
    }
  }

private:
  nb::object observe() {
    ActionPolicy& policy = environment_.get_policy();
    return observes_graph_ ? make_graph_arrays(policy, observer_) : make_action_rows(policy);
  }

  nb::dict make_info() const {
    nb::dict info;
    info[mask_key_] = make_action_mask(environment_.get_policy());
    if (environment_.is_done()) {
      info["makespan"] = environment_.get_makespan();
    }
    return info;
  }

  Environment environment_;
  bool observes_graph_;
  GraphObserver observer_;
  std::uint64_t call_count_ = 0;
  nb::str mask_key_{"action_mask"};
};

// Steps several environments in one call. One that has ended starts its next episode in the following step.
class VectorEnvironment {
public:
  using Actions = nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

  VectorEnvironment(const SweepKeys& keys, std::size_t candidate_limit, Reward reward, std::size_t count,
                    std::optional<std::size_t> thread_count)
      : environments_(count, Environment(make_sweep(keys), candidate_limit, reward)), seed_streams_(count, Random(0)),
        team_(choose_thread_count(thread_count)) {}

  // Returns the observations and the masks. Each seed also determines those of the environment's later episodes.
  nb::tuple reset(const std::vector<std::uint64_t>& seeds) {
    check_size(seeds.size(), "seeds");
    Batch batch = make_batch();
    team_.run_for_each(seeds.size(), [&](std::size_t index) {
      seed_streams_[index] = Random(seeds[index]);
      environments_[index].reset(seeds[index]);
      write_observation(index, batch);
    });
    return nb::make_tuple(batch.rows.object, batch.masks.object);
  }

  // Returns the observations, masks, rewards, terminations and makespans. An illegal action changes no environment.
  nb::tuple step(const Actions& actions) {
    check_actions(actions);
    Batch batch = make_batch();
    const auto rewards = make_array<double>({environments_.size()});
    const auto terminations = make_array<bool>({environments_.size()});
    const auto makespans = make_array<double>({environments_.size()});
    team_.run_for_each(environments_.size(), [&](std::size_t index) {
      Environment& environment = environments_[index];
      if (environment.is_done()) {
        environment.reset(seed_streams_[index].bits() >> 11U); // A seed has 53 bits, so JSON preserves it.
        rewards.elements[index] = 0;
      } else {
        rewards.elements[index] = environment.step(actions(index));
      }
      terminations.elements[index] = environment.is_done();
      makespans.elements[index] = environment.is_done() ? environment.get_makespan() : 0;
      write_observation(index, batch);
    });
    return nb::make_tuple(batch.rows.object, batch.masks.object, rewards.object, terminations.object, makespans.object);
  }

  std::vector<std::uint64_t> list_seeds() const {
    std::vector<std::uint64_t> seeds;
    std::ranges::transform(environments_, std::back_inserter(seeds), &Environment::get_seed);
    return seeds;
  }

private:
  struct Batch {
    Array<float> rows;
    Array<bool> masks;
  };

  std::size_t choose_thread_count(std::optional<std::size_t> requested) const {
    constexpr std::size_t min_environments_per_thread = 4;
    const bool supports_threads = environments_.front().supports_threads();
    if (!requested) {
      return supports_threads
                 ? std::clamp<std::size_t>(environments_.size() / min_environments_per_thread, 1, count_usable_cores())
                 : 1;
    }
    if (const std::size_t limit = supports_threads ? environments_.size() : 1; *requested < 1 || *requested > limit) {
      throw InputError(fmt::format("thread_count ({}) must be from 1 to {}{}", *requested, limit,
                                   supports_threads ? "" : " on a platform file"));
    }
    return *requested;
  }

  Batch make_batch() const {
    const std::size_t action_count = environments_.front().get_action_count();
    return {make_array<float>({environments_.size(), action_count, feature_count}),
            make_array<bool>({environments_.size(), action_count})};
  }

  void write_observation(std::size_t index, Batch& batch) const {
    ActionPolicy& policy = environments_[index].get_policy();
    policy.write_observation(batch.rows.elements + index * policy.get_action_count() * feature_count);
    policy.write_action_mask(batch.masks.elements + index * policy.get_action_count());
  }

  void check_size(std::size_t size, const char* name) const {
    if (size != environments_.size()) {
      throw InputError(
          fmt::format("expected {} {}, one for each environment, but got {}", environments_.size(), name, size));
    }
  }

  void check_actions(const Actions& actions) const {
    check_size(actions.size(), "actions");
    for (std::size_t index = 0; index < environments_.size(); ++index) {
      try {
        if (const Environment& environment = environments_[index];
            !environment.has_episode() || !environment.is_done()) {
          environment.require_decision();
          environment.get_policy().check_action(actions(index));
        }
      } catch (const InputError& error) {
        throw InputError(fmt::format("environment {}: {}", index, error.what()));
      }
    }
  }

  std::vector<Environment> environments_;
  std::vector<Random> seed_streams_;
  ThreadTeam team_;
};

template <class Names> std::vector<std::string> list_names(const Names& names) { return {names.begin(), names.end()}; }

const ActionPolicy& get_open_decision(const SingleEnvironment& self) {
  self.get_environment().require_decision();
  return self.get_environment().get_policy();
}

} // namespace

void bind_environments(nb::module_& module) {
  module.attr("max_feature_value") = max_feature_value;
  module.def("list_feature_names", [] {
    return std::tuple(list_names(task_feature_names), list_names(idle_feature_names), list_names(node_feature_names),
                      list_names(worker_feature_names));
  });
  nb::enum_<Reward>(module, "Reward", "What an episode maximizes.")
      .value("ELAPSED_TIME", Reward::elapsed_time)
      .value("IDLE_TIME", Reward::idle_time)
      .value("MAKESPAN", Reward::makespan)
      .value("MEAN_FLOW_TIME", Reward::mean_flow_time)
      .value("ENERGY", Reward::energy);

  using Self = SingleEnvironment;
  nb::class_<Self>(module, "SingleEnvironment")
      .def(nb::init<const SweepKeys&, std::size_t, Reward, bool>())
      .def("clone", [](const Self& self) { return std::make_unique<Self>(self); })
      .def("reset", &Self::reset, nb::sig("def reset(self, seed: int, /) -> tuple[typing.Any, dict[str, typing.Any]]"))
      .def("step", &Self::step,
           nb::sig("def step(self, action: typing.SupportsIndex, /) -> tuple[typing.Any, float, bool, bool, dict[str, "
                   "typing.Any]]"))
      .def("repeat_actions", &Self::repeat_actions)
      .def(
          "get_action_mask",
          [](const Self& self) {
            if (!self.get_environment().has_episode()) {
              self.get_environment().require_decision();
            }
            return make_action_mask(self.get_environment().get_policy());
          },
          nb::sig("def get_action_mask(self) -> typing.Any"))
      .def_prop_ro("candidates", [](const Self& self) { return get_open_decision(self).get_candidates(); })
      .def_prop_ro("worker", [](const Self& self) { return get_open_decision(self).get_worker(); })
      .def_prop_ro("call_count", &Self::get_call_count)
      .def_prop_ro("worker_count", [](const Self& self) { return self.get_environment().get_worker_count(); })
      .def_prop_ro("has_episode", [](const Self& self) { return self.get_environment().has_episode(); })
      .def_prop_ro("is_done", [](const Self& self) { return self.get_environment().is_done(); })
      .def_prop_ro("seed", [](const Self& self) { return self.get_environment().get_seed(); })
      .def_prop_ro("workload", [](const Self& self) { return self.get_environment().get_workload().spec.text(); })
      .def_prop_ro("actions", [](const Self& self) { return self.get_environment().get_actions(); });
  nb::class_<VectorEnvironment>(module, "VectorEnvironment")
      .def(nb::init<const SweepKeys&, std::size_t, Reward, std::size_t, std::optional<std::size_t>>(), nb::arg("keys"),
           nb::arg("candidate_limit"), nb::arg("reward"), nb::arg("count"), nb::arg("thread_count").none())
      .def("reset", &VectorEnvironment::reset,
           nb::sig("def reset(self, seeds: collections.abc.Sequence[int], /) -> tuple[typing.Any, ...]"))
      .def("step", &VectorEnvironment::step,
           nb::sig("def step(self, actions: typing.Any, /) -> tuple[typing.Any, ...]"))
      .def_prop_ro("seeds", &VectorEnvironment::list_seeds);
}

} // namespace schedlab::python
