// The searches for close pairs. Each adds to arrays that the caller made.
#include "kernel/neighbours.hpp"

#include "bindings/job.hpp"

namespace shiftgauge::bindings {
namespace {

template <class T>
T* to_output(py::handle object, Index size) {
  require(py::isinstance<py::array_t<T, py::array::c_style>>(object), "an array has a wrong type");
  auto array = py::reinterpret_borrow<py::array>(object);
  require(array.size() == size, "an array does not fit the job");
  return static_cast<T*>(array.mutable_data());
}

Nearest to_nearest(const py::tuple& record, Index size) {
  const Index k = py::array(record[1]).size() / size;
  require(k > 0 && size <= UINT32_MAX, "no neighbours are wanted, or there are too many rows");
  return {{to_output<Index>(record[0], size), static_cast<std::size_t>(size)},
          {to_output<double>(record[1], size * k), k, size, k},
          to_output<Index>(record[2], size * k)};
}

Balls to_balls(const py::tuple& record, Index size) {
  return {{to_output<double>(record[0], size), static_cast<std::size_t>(size)},
          to_output<Index>(record[1], size),
          to_output<Index>(record[2], size)};
}

void require_distances(const Job& job) {
  require(job.factors.size() == 1 && job.factors[0].metric == Metric::euclidean && !job.rounding,
          "the job does not measure distances");
}

void call_nearest(const py::tuple& runtime, py::handle record, const py::tuple& of_rows,
                  const py::object& of_cols) {
  const Context context = to_context(runtime);
  const BoundJob job(record);
  require_distances(job);
  const Nearest rows = to_nearest(of_rows, job.rows());
  std::optional<Nearest> cols;
  if (!job.symmetric()) cols = to_nearest(of_cols, job.cols());
  job.run([&]<class T>(T) { nearest<T>(context, job, rows, cols); });
}

void call_count_in_balls(const py::tuple& runtime, py::handle record, const py::tuple& of_rows,
                         const py::tuple& of_cols) {
  const Context context = to_context(runtime);
  const BoundJob job(record);
  require_distances(job);
  require(!job.symmetric(), "the job has one side");
  const Balls rows = to_balls(of_rows, job.rows()), cols = to_balls(of_cols, job.cols());
  job.run([&]<class T>(T) { count_in_balls<T>(context, job, rows, cols); });
}

}  // namespace

void bind_neighbours(py::module_& module) {
  module.def("nearest", call_nearest);
  module.def("count_in_balls", call_count_in_balls);
}

}  // namespace shiftgauge::bindings
