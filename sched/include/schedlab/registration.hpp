#pragma once

#include <schedlab/features.hpp>
#include <schedlab/options.hpp>
#include <schedlab/plugin.hpp>

#include <memory>

namespace schedlab {

class Context;
class Policy;

struct PolicyKind {
  std::string name;
  std::string description;
  std::vector<Parameter> parameters;
  bool uses_estimates;
  std::unique_ptr<Policy> (*make)(Context&);
  bool needs_whole_graph = true;
  Features features = Features::none;
};

struct RegisterPolicy {
  explicit RegisterPolicy(PolicyKind kind);
};

template <class Class> std::unique_ptr<Policy> make_policy(Context& context) {
  if constexpr (requires { Class::make_for_features(context); }) { // See StaticPolicy.
    return Class::make_for_features(context);
  } else {
    return std::make_unique<Class>(context);
  }
}

} // namespace schedlab

// After the description come the parameters, if any, each as {"name", "default", "help"}.
#define SCHEDLAB_POLICY(Class, name, description, ...)                                                                 \
  static const ::schedlab::RegisterPolicy schedlab_policy_##Class({name,                                               \
                                                                   description,                                        \
                                                                   {__VA_ARGS__},                                      \
                                                                   Class::uses_estimates,                              \
                                                                   &::schedlab::make_policy<Class>,                    \
                                                                   Class::needs_whole_graph,                           \
                                                                   Class::features})
