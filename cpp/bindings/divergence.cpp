// The scans that are no kernel sums.
#include <algorithm>

#include "bindings/convert.hpp"
#include "divergence/resampled_gaps.hpp"

namespace shiftgauge::bindings {
namespace {

py::array call_resampled_gaps(const py::tuple& runtime, py::handle step_array,
                              const py::array& weight_array) {
  const Context context = to_context(runtime);
  const auto steps = to_span<std::uint32_t>(step_array);
  const Block<const double> weights = to_block<double>(weight_array);
  require(std::all_of(steps.begin(), steps.end(), [&](Index s) { return s / 2 < weights.rows; }),
          "a bin is out of range");
  py::array_t<double> out(weights.cols);
  double* const data = out.mutable_data();
  without_gil([&] { resampled_gaps(context, steps, weights, data); });
  return out;
}

}  // namespace

void bind_divergence(py::module_& module) { module.def("resampled_gaps", call_resampled_gaps); }

}  // namespace shiftgauge::bindings
