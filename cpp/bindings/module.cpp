#include "bindings/convert.hpp"
#include "runtime/team.hpp"

namespace shiftgauge::bindings {

void bind_runtime(py::module_& module) {
  module.attr("has_openmp") = has_openmp();
  module.def("default_threads", default_threads);
  module.def("use_callers_team", use_callers_team);
  module.def("targets", [] {
    py::list targets;
    for (const BuiltTarget& built : built_targets()) {
      targets.append(py::make_tuple(built.target->name, built.supported));
    }
    return targets;
  });
}

}  // namespace shiftgauge::bindings

PYBIND11_MODULE(_core, module) {
  module.attr("__version__") = SHIFTGAUGE_VERSION;
  shiftgauge::bindings::bind_runtime(module);
  shiftgauge::bindings::bind_kernel(module);
  shiftgauge::bindings::bind_closed_form(module);
  shiftgauge::bindings::bind_rounding(module);
  shiftgauge::bindings::bind_divergence(module);
  shiftgauge::bindings::bind_inference(module);
  shiftgauge::bindings::bind_monitor(module);
  shiftgauge::bindings::bind_neighbours(module);
  shiftgauge::bindings::bind_trees(module);
}
