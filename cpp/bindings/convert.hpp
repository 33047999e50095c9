// Between Python objects and the core's views. Nothing here copies an array.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <span>

#include "kernel/rows.hpp"
#include "runtime/parallel.hpp"

namespace shiftgauge::bindings {

namespace py = pybind11;

// A failure here is a bug in the package's Python layer, which checks what users pass.
inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

// A two-dimensional, aligned float32 or float64 array.
Matrix to_matrix(py::handle array);
// The same, or one of 8-bit or 16-bit integers.
Matrix to_stored_matrix(py::handle array);

// A contiguous array of exactly this type, or None for an empty span.
template <class T>
std::span<const T> to_span(py::handle array) {
  if (array.is_none()) return {};
  require(py::array_t<T, py::array::c_style>::check_(array), "expected a contiguous array");
  const auto typed = py::reinterpret_borrow<py::array>(array);
  return {static_cast<const T*>(typed.data()), static_cast<std::size_t>(typed.size())};
}

// A contiguous matrix of exactly this type.
template <class T>
View<const T> to_view(const py::array& array) {
  require(array.ndim() == 2, "expected a matrix");
  return {to_span<T>(array).data(), array.shape(1), array.shape(0), array.shape(1)};
}

// From (target, threads, progress). The context lets Ctrl-C through, and borrows `progress`.
Context to_context(const py::tuple& runtime);

// Runs `work` without the GIL. The arrays behind any views must be kept alive by the caller.
template <class Work>
auto without_gil(Work work) {
  const py::gil_scoped_release release;
  return work();
}

py::array_t<double> zeros(py::array::ShapeContainer shape);

void bind_runtime(py::module_& module);
void bind_kernel(py::module_& module);
void bind_closed_form(py::module_& module);
void bind_rounding(py::module_& module);
void bind_divergence(py::module_& module);
void bind_inference(py::module_& module);
void bind_monitor(py::module_& module);
void bind_neighbours(py::module_& module);
void bind_trees(py::module_& module);

}  // namespace shiftgauge::bindings
