#pragma once

#include "experiments/python/bindings/casters.hpp"

#include <schedlab/context.hpp>
#include <schedlab/error.hpp>

#include <fmt/format.h>

namespace schedlab::python {

// What the objects of one run or workload refer to. Python may keep those objects after a run has ended.
struct Scope {
  const Graph* graph = nullptr; // Null once the run has ended.
  const Machine* machine = nullptr;

  template <class Value> void check_argument(const Value& value) const {
    if constexpr (std::same_as<Value, Task>) {
      check_index(value, graph->tasks().size(), "task");
    } else if constexpr (std::same_as<Value, Kernel>) {
      check_index(value, graph->kernels().size(), "kernel");
    } else if constexpr (std::same_as<Value, Datum>) {
      check_index(value, graph->data().size(), "datum");
    } else if constexpr (std::same_as<Value, Job>) {
      check_index(value, graph->jobs().size(), "job");
    } else if constexpr (std::same_as<Value, Worker>) {
      check_index(value, machine->workers().size(), "worker");
    } else if constexpr (std::same_as<Value, WorkerClass>) {
      check_index(value, machine->classes().size(), "worker class");
    } else if constexpr (std::same_as<Value, Memory>) {
      check_index(value, machine->memories().size(), "memory");
    }
  }

  static void check_index(std::size_t index, std::size_t count, const char* kind) {
    if (index >= count) {
      throw std::out_of_range(fmt::format("{} {} does not exist: there are {}", kind, index, count));
    }
  }
};

// A C++ object as Python sees it. No use of it can crash the interpreter.
template <class Type> struct Handle {
  std::shared_ptr<Type> object;
  std::shared_ptr<Scope> scope;
  std::size_t task_count = no_index; // Set for an object that describes the graph as it was at its construction.

  // Throws if the run has ended, or if one of `arguments` is an id that does not exist.
  template <class... Arguments> Type& get(const Arguments&... arguments) const {
    if (scope->graph == nullptr) {
      throw RunError("this object belongs to a run that has ended; read what you need in on_run_finished()");
    }
    if (task_count != no_index && task_count != scope->graph->tasks().size()) {
      throw RunError("a job has arrived since this object was constructed; construct a new one");
    }
    (scope->check_argument(arguments), ...);
    return *object;
  }

  // Returns a handle to a part of this object.
  template <class Part> Handle<Part> share(Part& part) const {
    return {std::shared_ptr<Part>(object, &part), scope, task_count};
  }
};

inline Handle<Context> borrow_context(Context& context, std::shared_ptr<Scope> scope) {
  return {std::shared_ptr<Context>(std::shared_ptr<void>(), &context), std::move(scope)};
}

// These convert a member function of Type, or a function whose first parameter is a Type, to a method of its Handle.
template <class Type, class Result, class... Parameters> auto guard(Result (*function)(Type&, Parameters...)) {
  return [function](const Handle<Type>& self, Parameters... arguments) -> Result {
    return function(self.get(arguments...), arguments...);
  };
}

template <class Type, class Class, class Result, class... Parameters>
auto guard(Result (Class::*method)(Parameters...) const) {
  return [method](const Handle<Type>& self, Parameters... arguments) -> Result {
    return (self.get(arguments...).*method)(arguments...);
  };
}

template <class Type, class Class, class Result, class... Parameters>
auto guard(Result (Class::*method)(Parameters...)) {
  return [method](const Handle<Type>& self, Parameters... arguments) -> Result {
    return (self.get(arguments...).*method)(arguments...);
  };
}

} // namespace schedlab::python
