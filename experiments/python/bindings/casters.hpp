#pragma once

#include <schedlab/ids.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <span>

namespace schedlab::python {

template <class Type>
concept Id =
    std::same_as<Type, Task> || std::same_as<Type, Kernel> || std::same_as<Type, Datum> || std::same_as<Type, Worker> ||
    std::same_as<Type, WorkerClass> || std::same_as<Type, Memory> || std::same_as<Type, Job>;

// An id is an int in Python.
template <Id Type> struct IdCaster {
  using Value = Type;
  static constexpr auto Name = nanobind::detail::const_name("int"); // NOLINT(readability-identifier-naming)
  template <class Target> using Cast = Type;
  template <class Target> static constexpr bool can_cast() { return true; }

  bool from_python(nanobind::handle source, std::uint32_t flags, nanobind::detail::cleanup_list* cleanup) noexcept {
    return !PyBool_Check(source.ptr()) && caster.from_python(source, flags, cleanup);
  }
  static nanobind::handle from_cpp(Type id, nanobind::rv_policy /*policy*/,
                                   nanobind::detail::cleanup_list* /*cleanup*/) noexcept {
    return PyLong_FromUnsignedLong(id);
  }
  explicit operator Type() const { return Type{caster.value}; }

  nanobind::detail::make_caster<std::uint32_t> caster;
};

// Converts no_task, no_worker and their like to None.
template <Id Type> std::optional<Type> to_optional(Type id) {
  return id == no_index ? std::nullopt : std::optional(id);
}

inline std::optional<Bytes> to_optional_size(Bytes size) {
  return size == unlimited ? std::nullopt : std::optional(size);
}

template <class Range> auto to_vector(const Range& values) {
  return std::vector<std::ranges::range_value_t<Range>>(values.begin(), values.end());
}

} // namespace schedlab::python

namespace nanobind::detail {

template <> struct type_caster<schedlab::Task> : schedlab::python::IdCaster<schedlab::Task> {};
template <> struct type_caster<schedlab::Kernel> : schedlab::python::IdCaster<schedlab::Kernel> {};
template <> struct type_caster<schedlab::Datum> : schedlab::python::IdCaster<schedlab::Datum> {};
template <> struct type_caster<schedlab::Worker> : schedlab::python::IdCaster<schedlab::Worker> {};
template <> struct type_caster<schedlab::WorkerClass> : schedlab::python::IdCaster<schedlab::WorkerClass> {};
template <> struct type_caster<schedlab::Memory> : schedlab::python::IdCaster<schedlab::Memory> {};
template <> struct type_caster<schedlab::Job> : schedlab::python::IdCaster<schedlab::Job> {};

template <class Type> struct type_caster<schedlab::IdRange<Type>> {
  static constexpr auto Name = const_name("range"); // NOLINT(readability-identifier-naming)
  static handle from_cpp(const schedlab::IdRange<Type>& ids, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyObject_CallFunction(reinterpret_cast<PyObject*>(&PyRange_Type), "II", ids.begin().index, ids.end().index);
  }
};

template <class Type> struct type_caster<std::span<const Type>> : make_caster<std::vector<Type>> {};

} // namespace nanobind::detail
