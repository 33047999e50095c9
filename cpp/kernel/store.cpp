// The reducers that keep the entries of K.
#include "kernel/driver.hpp"

namespace shiftgauge {
namespace {

template <class T>
struct Store {
  const Ops<T>& ops;
  bool symmetric;
  T* out;
  Index stride;

  void take(Strip<T>& strip) const {
    T* const corner = out + strip.row * stride + strip.col;
    if (!symmetric) return strip.evaluate(corner, stride, strip.cols);

    const Block<T> values = strip.values();
    if (strip.on_diagonal) {  // the guard may have retaken only one of two mirrored entries
      for (Index i = 0; i < strip.rows; ++i) {
        for (Index j = 0; j < i; ++j) {
          values.data[i * values.stride + j] = values.data[j * values.stride + i];
        }
      }
    }
    ops.evaluate(kIdentity, read_only(values), Merge::assign, 1, corner, stride);
    ops.transpose(read_only(values), out + strip.col * stride + strip.row, stride);
  }
  void end_block() const {}
};

template <class T>
struct StoreTriangle {
  Index size;
  T* out;

  void take(Strip<T>& strip) const {
    const Block<T> values = strip.values();
    for (Index r = 0; r < strip.rows; ++r) {
      const Index i = strip.row + r, first = std::max(strip.col, i + 1);
      const T* const row = values.data + r * values.stride;
      std::copy(row + (first - strip.col), row + strip.cols,
                out + i * size - i * (i + 1) / 2 + (first - i - 1));
    }
  }
  void end_block() const {}
};

}  // namespace

template <class T>
void store(const Context& context, const Job& job, T* out, Index out_stride) {
  Driver<T> driver(context, job, {.pair_cost = kMemoryCost});
  driver.run(Store<T>{driver.ops(), job.symmetric(), out, out_stride});
}

template <class T>
void store_triangle(const Context& context, const Job& job, T* out) {
  Driver<T>(context, job, {.pair_cost = kMemoryCost}).run(StoreTriangle<T>{job.rows(), out});
}

template void store(const Context&, const Job&, float*, Index);
template void store(const Context&, const Job&, double*, Index);
template void store_triangle(const Context&, const Job&, float*);
template void store_triangle(const Context&, const Job&, double*);

}  // namespace shiftgauge
