// Trees, each of which Python holds as an array of words.
#include "bindings/convert.hpp"
#include "trees/tree.hpp"

namespace shiftgauge::bindings {
namespace {

using Words = py::array_t<std::uint64_t, py::array::c_style>;
using Predictions = py::array_t<double, py::array::c_style>;
constexpr Index kWordsInNode = sizeof(Node) / sizeof(std::uint64_t);

Words call_grow_trees(const py::array& bins, py::handle categorical, py::handle targets,
                      py::handle weights, bool logistic, Index count, Index leaves,
                      Index fewest_rows, double rate, Predictions predictions) {
  const TreeRows rows{to_view<std::uint8_t>(bins), to_span<bool>(categorical),
                      to_span<double>(targets), to_span<double>(weights), logistic};
  const Index size = rows.bins.rows, length = 2 * leaves - 1;
  require(rows.bins.cols > 0 && std::ssize(rows.categorical) == rows.bins.cols, "no such features");
  require(std::ssize(rows.targets) == size && std::ssize(rows.weights) == size &&
              predictions.size() == size && size <= 1 << 24,  // A float counts so many exactly.
          "expected a number for each row");
  require(leaves > 0 && leaves <= 1024, "expected from 1 to 1024 leaves");
  Words words({count, length, kWordsInNode});
  const std::span nodes(reinterpret_cast<Node*>(words.mutable_data()), count * length);
  double* const out = predictions.mutable_data();
  without_gil([&] {
    for (Index tree = 0; tree < count; ++tree) {
      grow_tree(rows, fewest_rows, rate, nodes.subspan(tree * length, length), out);
    }
  });
  return words;
}

py::array call_sum_of_trees(const py::array& bin_array, const Words& words) {
  const View<const std::uint8_t> bins = to_view<std::uint8_t>(bin_array);
  require(words.ndim() == 3 && words.shape(2) == kWordsInNode, "expected stacked trees");
  const std::span nodes(reinterpret_cast<const Node*>(words.data()), words.size() / kWordsInNode);
  for (const Node& node : nodes) require(node.feature < bins.cols, "a feature is lacking");
  py::array_t<double> out(bins.rows);
  double* const sums = out.mutable_data();
  const Index length = words.shape(1);
  without_gil([&] {
    std::fill_n(sums, bins.rows, 0.0);
    for (Index first = 0; first < std::ssize(nodes); first += length) {
      add_leaves(bins, nodes.subspan(first, length), sums);
    }
  });
  return out;
}

}  // namespace

void bind_trees(py::module_& module) {
  module.def("grow_trees", call_grow_trees, py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg(), py::arg(), py::arg(), py::arg(), py::arg().noconvert());
  module.def("sum_of_trees", call_sum_of_trees);
}

}  // namespace shiftgauge::bindings
