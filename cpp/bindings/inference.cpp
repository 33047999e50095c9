// The loops of the permutation tests.
#include "bindings/convert.hpp"
#include "inference/splits.hpp"

namespace shiftgauge::bindings {
namespace {

// The caller holds the generator's lock.
RandomBits to_random_bits(const py::capsule& capsule) {
  // These are the first fields of bitgen_t, in NumPy's C API.
  struct BitGenerator {
    void* state;
    std::uint64_t (*next_uint64)(void*);
    std::uint32_t (*next_uint32)(void*);
  };
  require(capsule.name() && std::string_view(capsule.name()) == "BitGenerator", "not a generator");
  const auto* const generator = capsule.get_pointer<BitGenerator>();
  return {generator->state, generator->next_uint32};
}

void call_shuffle_rows(const py::capsule& generator, py::array_t<bool> rows) {
  require(rows.ndim() == 2 && rows.strides(1) == 1 && rows.shape(1) > 0, "expected rows of flags");
  const View<bool> view{rows.mutable_data(), rows.strides(0), rows.shape(0), rows.shape(1)};
  const RandomBits random = to_random_bits(generator);
  without_gil([&] { shuffle_rows(random, view); });
}

py::array call_split_statistics(const py::tuple& runtime, const py::list& sums, py::handle sizes,
                                py::handle pairs, const py::array& marked_array) {
  const Context context = to_context(runtime);
  const View<const bool> marked = to_view<bool>(marked_array);
  std::vector<const double*> kernels;
  for (const py::handle matrix : sums) {
    const auto values = to_span<double>(matrix);
    require(std::ssize(values) == marked.cols * marked.cols, "expected a sum for each two bins");
    kernels.push_back(values.data());
  }
  const BinSums bins{kernels, to_span<double>(sizes), to_span<double>(pairs)};
  require(std::ssize(bins.sizes) == marked.cols && std::ssize(bins.pairs) == marked.cols,
          "expected a size for each bin");
  py::array_t<double> out({static_cast<Index>(kernels.size()), marked.rows});
  double* const data = out.mutable_data();
  without_gil([&] { split_statistics(context, bins, marked, data); });
  return out;
}

py::array call_drawn_sums(const py::tuple& runtime, const py::array& array, Index length,
                          Index count, std::uint64_t seed) {
  const Context context = to_context(runtime);
  const View<const double> matrix = to_view<double>(array);
  require(matrix.rows == matrix.cols && length <= matrix.rows, "too few bins for a draw");
  py::array_t<double> out({length, count});
  const View<double> view{out.mutable_data(), count, length, count};
  without_gil([&] { drawn_sums(context, matrix, seed, view); });
  return out;
}

}  // namespace

void bind_inference(py::module_& module) {
  module.def("shuffle_rows", call_shuffle_rows, py::arg(), py::arg().noconvert());
  module.def("drawn_sums", call_drawn_sums);
  module.def("split_statistics", call_split_statistics);
}

}  // namespace shiftgauge::bindings
