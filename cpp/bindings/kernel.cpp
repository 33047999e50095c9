// The kernel primitives.
#include <algorithm>
#include <optional>

#include "bindings/job.hpp"
#include "kernel/guard.hpp"
#include "kernel/quantiles.hpp"
#include "kernel/scan.hpp"

namespace shiftgauge::bindings {
namespace {

// A matrix of the job's type and this shape, with contiguous rows.
Matrix to_operand(const BoundJob& job, py::handle array, Index rows, Index cols) {
  const Matrix matrix = to_matrix(array);
  require(matrix.is_double == job.is_double() && matrix.rows == rows && matrix.cols == cols &&
              (matrix.col_stride == 1 || cols == 1),
          "an array does not fit the job");
  return matrix;
}

void call_store(const py::tuple& runtime, py::handle record, py::array out) {
  const Context context = to_context(runtime);
  const BoundJob job(record);
  const Index stride = to_operand(job, out, job.rows(), job.cols()).row_stride;
  void* const data = out.mutable_data();
  job.run([&]<class T>(T) { store(context, job, static_cast<T*>(data), stride); });
}

py::array call_inner_products(const py::tuple& runtime, py::handle a, py::handle b) {
  const Context context = to_context(runtime);
  const Factor factor{Metric::dot,
                      {{profile_named("identity"), 1, 1, 0}},
                      Rows({to_matrix(a)}),
                      Rows({to_matrix(b)})};
  require(factor.rows.width() == factor.cols->width(), "widths differ");
  const Job job{{factor}, 0};
  py::array_t<double> out({job.rows(), job.cols()});
  double* const data = out.mutable_data();
  without_gil([&] { store(context, job, data, job.cols()); });
  return out;
}

py::array call_store_band(const py::tuple& runtime, py::handle record, Index width) {
  const Context context = to_context(runtime);
  const BoundJob job(record);
  require(!job.symmetric() && width > 0 && job.cols() >= job.rows() + width - 1,
          "the band does not fit the job");
  py::array_t<double> out({width, job.rows()});
  const View<double> band{out.mutable_data(), job.rows(), width, job.rows()};
  job.run([&]<class T>(T) { store_band<T>(context, job, band); });
  return out;
}

py::tuple call_margins(const py::tuple& runtime, py::handle record) {
  const Context context = to_context(runtime);
  const BoundJob job(record);
  auto rows = zeros({margin_outputs(job), job.rows()});
  auto cols_or_diagonal = zeros({margin_outputs(job), job.cols()});
  double* const second = cols_or_diagonal.mutable_data();
  const Margins out{rows.mutable_data(), second, second};
  job.run([&]<class T>(T) { margins<T>(context, job, out); });
  return py::make_tuple(rows, cols_or_diagonal);
}

py::tuple call_gradient(const py::tuple& runtime, py::handle record, py::handle pair_weights,
                        bool with_total) {
  const Context context = to_context(runtime);
  const BoundJob job(record);
  require(job.symmetric() && !job.rounding, "the job is not symmetric, or is in integers");
  const py::dtype type = job.is_double() ? py::dtype::of<double>() : py::dtype::of<float>();
  py::list arrays;
  std::vector<void*> places;
  for (const Factor& factor : job.factors) {
    py::array array(type, {job.rows(), factor.rows.width()});
    places.push_back(array.mutable_data());
    arrays.append(array);
  }
  const auto split = BoundJob::row_samples(record)[py::int_(0)].attr("size").cast<Index>();
  const PairWeights weights = to_pair_weights(pair_weights, split);
  double total = 0;
  job.run([&]<class T>(T) {
    std::vector<T*> out;
    for (void* place : places) out.push_back(static_cast<T*>(place));
    gradient<T>(context, job, weights, out, with_total ? &total : nullptr);
  });
  return py::make_tuple(arrays, total);
}

py::list call_matmul(const py::tuple& runtime, py::handle record, const py::array& array,
                     py::handle mirrored) {
  const Context context = to_context(runtime);
  const BoundJob job(record);
  std::vector<Matrix> operands{to_operand(job, array, job.rows(), array.shape(1))};
  if (!mirrored.is_none()) {
    require(!job.symmetric(), "a symmetric job is its own mirror image");
    operands.push_back(to_operand(job, mirrored, job.cols(), array.shape(1)));
  }
  py::list arrays;
  std::vector<double*> out;
  for (const Matrix& v : operands) {
    auto sums = zeros({v.cols, out.empty() ? job.cols() : job.rows()});
    out.push_back(sums.mutable_data());
    arrays.append(sums);
  }
  job.run([&]<class T>(T) {
    const auto product = [&](int i) {
      const Matrix& v = operands[i];
      return Product<T>{{static_cast<const T*>(v.data), v.row_stride, v.rows, v.cols}, out[i]};
    };
    matmul<T>(context, job, product(0), out.size() > 1 ? std::optional(product(1)) : std::nullopt);
  });
  return arrays;
}

py::tuple call_segment_sums(const py::tuple& runtime, py::handle record, py::handle row_record,
                            py::handle col_record) {
  const Context context = to_context(runtime);
  const SortedSegments down(row_record, BoundJob::row_samples(record));
  std::optional<SortedSegments> own_columns;
  if (!col_record.is_none()) own_columns.emplace(col_record, BoundJob::col_samples(record));
  const SortedSegments& across = own_columns ? *own_columns : down;
  const BoundJob job(record, down.order(), across.order());
  require(job.symmetric() || own_columns, "the columns have no segments");

  const Segments rows = down.segments(), cols = across.segments();
  const Index block = job.symmetric() ? down.block() : cols.count();
  const bool folded = job.symmetric() && down.folded();
  SegmentSums request{rows, cols, block, nullptr, nullptr, folded};
  auto sums = zeros({segment_outputs(job), request.result_rows(), block});
  auto diagonal = zeros({segment_outputs(job), request.result_rows()});
  request.sums = sums.mutable_data();
  request.diagonal = diagonal.mutable_data();
  job.run([&]<class T>(T) { segment_sums<T>(context, job, request); });
  return py::make_tuple(sums, diagonal);
}

py::tuple call_order_by_label(py::handle array, Index count) {
  const auto labels = to_span<Index>(array);
  require(std::all_of(labels.begin(), labels.end(), [=](Index label) { return label < count; }),
          "a label is out of range");
  py::array_t<Index> order(
      std::count_if(labels.begin(), labels.end(), [](Index label) { return label >= 0; }));
  py::array_t<Index> offsets(count + 1);
  const std::span<Index> starts(offsets.mutable_data(), count + 1);
  Index* const rows = order.mutable_data();
  without_gil([&] { order_by_label(labels, starts, rows); });
  return py::make_tuple(order, offsets);
}

py::array call_guard_thresholds(py::handle records, Index width, double tolerance,
                                double unit_roundoff, py::handle array) {
  const std::vector<Term> terms = to_terms(records);
  const Guard guard(terms, width, tolerance, unit_roundoff);
  const auto half_norms = to_span<double>(array);
  py::array_t<double> out(std::ssize(half_norms));
  std::transform(half_norms.begin(), half_norms.end(), out.mutable_data(),
                 [&](double half_norm) { return guard.threshold(half_norm); });
  return out;
}

py::list call_measure_quantiles(const py::tuple& runtime, const py::list& matrices,
                                py::handle metric_name, const py::sequence& share_list) {
  const Context context = to_context(runtime);
  Rows rows = to_rows(matrices);
  const Metric metric = to_metric(metric_name);
  std::vector<double> shares;
  for (const py::object share : share_list) {
    shares.push_back(share.cast<double>());
    require(0 <= shares.back() && shares.back() <= 1, "a share is out of range");
  }
  const auto quantiles =
      without_gil([&] { return measure_quantiles(context, std::move(rows), metric, shares); });
  py::list out;
  for (const auto& [lower, upper] : quantiles) out.append(py::make_tuple(lower, upper));
  return out;
}

}  // namespace

void bind_kernel(py::module_& module) {
  module.def("store", call_store);
  module.def("inner_products", call_inner_products);
  module.def("store_band", call_store_band);
  module.def("margins", call_margins);
  module.def("gradient", call_gradient);
  module.def("matmul", call_matmul);
  module.def("segment_sums", call_segment_sums);
  module.def("order_by_label", call_order_by_label);
  module.def("guard_thresholds", call_guard_thresholds);
  module.def("measure_quantiles", call_measure_quantiles);
  module.def("pair_cost", pair_cost);
  module.def("profiles", [] {
    py::list names;
    for (const char* name : profile_names()) names.append(name);
    return names;
  });
  module.attr("default_tolerance") =
      py::make_tuple(kDefaultTolerance<float>, kDefaultTolerance<double>);

  module.def("largest_magnitude", [](const py::tuple& runtime, py::handle array) {
    const Context context = to_context(runtime);
    const Matrix matrix = to_matrix(array);
    return without_gil([&] { return largest_magnitude(context, matrix); });
  });
  module.def("direction",
             [](Index width) { return py::array_t<double>(width, direction(width).data()); });
  module.def("project", [](const py::tuple& runtime, py::handle array) {
    const Context context = to_context(runtime);
    const Matrix matrix = to_matrix(array);
    py::array_t<double> out(matrix.rows);
    double* const data = out.mutable_data();
    without_gil([&] { project(context, matrix, data); });
    return out;
  });
  module.def("trace_km", [](const py::tuple& runtime, py::handle array, Index m) {
    const Context context = to_context(runtime);
    const Matrix gram = to_matrix(array);
    require(gram.rows == gram.cols && 0 < m && m < gram.rows, "not a pooled Gram matrix");
    return without_gil([&] { return trace_km(context, gram, m); });
  });
}

}  // namespace shiftgauge::bindings
