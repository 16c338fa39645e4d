#include "experiments/python/bindings/arrays.hpp"

#include <numpy/arrayobject.h>

namespace schedlab::python {

template <class Element> Array<Element> make_array(std::initializer_list<std::size_t> shape) {
  if (PyArray_ImportNumPyAPI() < 0) {
    throw nb::python_error();
  }
  constexpr int type = std::is_same_v<Element, bool>     ? NPY_BOOL
                       : std::is_same_v<Element, float>  ? NPY_FLOAT32
                       : std::is_same_v<Element, double> ? NPY_FLOAT64
                                                         : NPY_INT64;
  PyObject* array =
      PyArray_SimpleNew(static_cast<int>(shape.size()), reinterpret_cast<const npy_intp*>(shape.begin()), type);
  if (array == nullptr) {
    throw nb::python_error();
  }
  return {nb::steal(array), static_cast<Element*>(PyArray_DATA(reinterpret_cast<PyArrayObject*>(array)))};
}

template Array<bool> make_array(std::initializer_list<std::size_t>);
template Array<float> make_array(std::initializer_list<std::size_t>);
template Array<double> make_array(std::initializer_list<std::size_t>);
template Array<std::int64_t> make_array(std::initializer_list<std::size_t>);

} // namespace schedlab::python
