#pragma once

#include "experiments/python/bindings/bindings.hpp"

#include <initializer_list>

namespace schedlab::python {

template <class Element> struct Array {
  nb::object object;
  Element* elements;
};

// Returns an uninitialized NumPy array of bool, float, double or std::int64_t. It is several times faster than
// nanobind's ndarray, whose export would dominate an environment's step.
template <class Element> Array<Element> make_array(std::initializer_list<std::size_t> shape);

} // namespace schedlab::python
