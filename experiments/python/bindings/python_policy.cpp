#include "experiments/python/bindings/python_policy.hpp"

#include "experiments/python/bindings/handle.hpp"
#include "experiments/python/bindings/observation.hpp"

#include <atomic>

namespace schedlab::python {

namespace {

// A process executes one real run at a time, whose callbacks come from its worker threads.
std::atomic<bool> is_real_run_interrupted = false;
std::optional<unsigned long> callback_thread_id; // The GIL protects it.

struct CallbackScope {
  CallbackScope() { callback_thread_id = PyThread_get_thread_ident(); }
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope() { callback_thread_id.reset(); }
};

// A reference that any thread may copy and release.
std::shared_ptr<nb::object> share_across_threads(const nb::object& object) {
  return {new nb::object(object), [](const nb::object* reference) {
            const nb::gil_scoped_acquire gil;
            delete reference;
          }};
}

// Forwards each call to a C++ policy, if there is one, and then to the method of a Python object, if it has one.
class PythonPolicy final : public Policy {
public:
  PythonPolicy(Context& context, std::shared_ptr<nb::object> driver)
      : Policy(context), driver_(std::move(driver)), scope_(std::make_shared<Scope>(&graph(), &machine())) {}

  ~PythonPolicy() override {
    const nb::gil_scoped_acquire gil;
    scope_->graph = nullptr;
    methods_ = {};
    delegate_.reset();
  }

  void set_delegate(std::shared_ptr<Policy> delegate) { delegate_ = std::move(delegate); }

  void construct_python_object() {
    call_python([&] {
      const nb::tuple parts(driver_->attr("start_run")(borrow_context(context(), scope_)));
      const nb::dict methods(parts[0]);
      for (std::size_t index = 0; index < method_names.size(); ++index) {
        methods_[index] = methods.get(method_names[index], nb::handle());
      }
      if (!parts[1].is_none()) {
        delegate_ = nb::cast<const Handle<Policy>&>(parts[1]).object;
      }
    });
  }

  void ready(Task task, Worker released_by) override {
    forward(&Policy::ready, task, released_by);
    notify(on_task_ready, task, to_optional(released_by));
  }
  void finished(Task task, Worker worker) override { dispatch(&Policy::finished, on_task_finished, task, worker); }
  void aborted(Task task, Worker worker) override { dispatch(&Policy::aborted, on_task_aborted, task, worker); }
  void arrived(Datum datum, Memory memory) override { dispatch(&Policy::arrived, on_datum_arrived, datum, memory); }
  void left(Datum datum, Memory memory) override { dispatch(&Policy::left, on_datum_left, datum, memory); }
  void job_arrived(Job job) override { dispatch(&Policy::job_arrived, on_job_arrived, job); }
  void worker_down(Worker worker) override { dispatch(&Policy::worker_down, on_worker_down, worker); }
  void worker_up(Worker worker) override { dispatch(&Policy::worker_up, on_worker_up, worker); }
  void run_finished() override { dispatch(&Policy::run_finished, on_run_finished); }

  std::optional<Task> next(Worker worker) override {
    check_interruption();
    if (delegate_) {
      return translate_errors([&] { return delegate_->next(worker); });
    }
    return call_python([&] { return cast_answer<Task>(methods_[select_task](worker), select_task, "task"); });
  }

  std::optional<Datum> victim(Memory memory, const Victims& victims) override {
    if (!methods_[select_victim]) {
      return delegate_ ? delegate_->victim(memory, victims) : victims.first();
    }
    std::vector<Datum> candidates;
    for (Datum datum = victims.first(); datum != no_datum; datum = victims.after(datum)) {
      candidates.push_back(datum);
    }
    return call_python([&] {
      return cast_answer<Datum>(methods_[select_victim](memory, candidates, victims.for_prefetch()), select_victim,
                                "datum");
    });
  }

private:
  enum Method : std::uint8_t {
    on_task_ready,
    select_task,
    on_task_finished,
    on_task_aborted,
    on_datum_arrived,
    on_datum_left,
    select_victim,
    on_job_arrived,
    on_worker_down,
    on_worker_up,
    on_run_finished
  };
  static constexpr std::array method_names{"on_task_ready",    "select_task",   "on_task_finished", "on_task_aborted",
                                           "on_datum_arrived", "on_datum_left", "select_victim",    "on_job_arrived",
                                           "on_worker_down",   "on_worker_up",  "on_run_finished"};

  template <class Answer> static std::optional<Answer> cast_answer(nb::handle answer, Method method, const char* kind) {
    std::optional<Answer> id;
    if (!nb::try_cast(answer, id)) {
      PyErr_Format(PyExc_TypeError, "%s() must return a %s or None, but returned %R", method_names[method], kind,
                   answer.ptr());
      throw nb::python_error();
    }
    return id;
  }

  // The driver keeps a Python exception, so that it can be raised again once the engine has stopped.
  template <class Call> std::invoke_result_t<Call> translate_errors(const Call& call) {
    try {
      return call();
    } catch (const nb::python_error& error) {
      const nb::gil_scoped_acquire gil;
      const auto status = nb::cast<std::string>(driver_->attr("record_error")(error.value()));
      if (error.matches(nb::module_::import_("schedlab").attr("InputError"))) {
        throw InputError(status);
      }
      throw RunError(status);
    }
  }

  template <class Call> std::invoke_result_t<Call> call_python(const Call& call) {
    const nb::gil_scoped_acquire gil;
    return translate_errors([&] {
      const CallbackScope scope;
      return call();
    });
  }

  template <class Member, class... Arguments> void forward(Member member, Arguments... arguments) {
    if (delegate_) {
      translate_errors([&] { (*delegate_.*member)(arguments...); });
    }
  }

  template <class... Arguments> void notify(Method method, Arguments... arguments) {
    if (methods_[method]) {
      call_python([&] { methods_[method](arguments...); });
    }
  }

  template <class Member, class... Arguments> void dispatch(Member member, Method method, Arguments... arguments) {
    forward(member, arguments...);
    notify(method, arguments...);
  }

  void check_interruption() {
    constexpr std::uint32_t offers_per_check = 256;
    ++offer_count_;
    if (PyGILState_Check() == 0) {
      if (is_real_run_interrupted) {
        throw RunError("interrupted");
      }
    } else if (offer_count_ % offers_per_check == 0 && PyErr_CheckSignals() != 0) {
      translate_errors([] { throw nb::python_error(); });
    }
  }

  std::shared_ptr<nb::object> driver_;
  std::shared_ptr<Scope> scope_;
  std::shared_ptr<Policy> delegate_;
  std::array<nb::object, method_names.size()> methods_;
  std::uint32_t offer_count_ = 0;
};

Handle<Policy> make_action_policy(const Handle<Context>& context, const nb::callable& select_action,
                                  std::size_t candidate_limit, bool observes_graph) {
  const auto call = [function = share_across_threads(select_action), observes_graph,
                     observer = std::make_shared<GraphObserver>()](ActionPolicy& policy) {
    const nb::gil_scoped_acquire gil;
    const nb::object observation = observes_graph ? make_graph_arrays(policy, *observer) : make_action_rows(policy);
    const auto action = nb::cast<std::int64_t>((*function)(observation, make_action_mask(policy)));
    try {
      policy.check_action(action);
    } catch (const InputError& error) {
      throw RunError(error.what());
    }
    return action;
  };
  return {std::make_shared<ActionPolicy>(context.get(), candidate_limit, call), context.scope};
}

void set_real_run_interrupted(bool is_interrupted) {
  is_real_run_interrupted = is_interrupted;
  if (is_interrupted && callback_thread_id) {
    PyThreadState_SetAsyncExc(callback_thread_id.value(), PyExc_KeyboardInterrupt);
  }
}

} // namespace

LoadedPolicy choose_python_policy(const nb::object& driver, const Spec& spec) {
  std::vector<Parameter> parameters;
  for (const auto& [name, value] : nb::cast<std::map<std::string, std::string>>(driver.attr("parameter_defaults"))) {
    parameters.push_back({name, value});
  }
  const auto make = [shared_driver = share_across_threads(driver)](Context& context) {
    auto policy = std::make_unique<PythonPolicy>(context, shared_driver);
    policy->construct_python_object();
    return policy;
  };
  return {{.name = nb::cast<std::string>(driver.attr("name")),
           .make = make,
           .options = Options(spec, parameters),
           .uses_estimates = nb::cast<bool>(driver.attr("uses_estimates")),
           .features = nb::cast<Features>(driver.attr("features"))},
          parameters};
}

PolicyChoice make_interruptible(PolicyChoice choice, const nb::object& driver) {
  choice.make = [make = choice.make, shared_driver = share_across_threads(driver)](Context& context) {
    auto policy = std::make_unique<PythonPolicy>(context, shared_driver);
    policy->set_delegate(make(context));
    return policy;
  };
  return choice;
}

void bind_policies(nb::module_& module) {
  module.def("make_action_policy", &make_action_policy, nb::arg("context"), nb::arg("select_action"),
             nb::arg("candidate_limit"), nb::arg("observes_graph"));
  module.def("set_real_run_interrupted", &set_real_run_interrupted, nb::arg("is_interrupted"));
}

} // namespace schedlab::python
