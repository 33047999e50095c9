// Moving data into the layout that the micro-kernels read, and back out.
#pragma once

#include "simd/vector.hpp"

namespace shiftgauge {
namespace {

// Of two rows Step apart, the lanes that end up in the first (or the second) when the off-diagonal
// Step x Step squares trade places.
template <int Lanes, int Step, bool Second>
struct TradeSquares {
  static constexpr int at(int i) {
    const int first_row = (i & Step) ? Lanes + i - Step : i;
    return Second ? first_row + Step : first_row;
  }
};

template <class T, int Step = kLanes<T> / 2>
SG_INLINE void transpose_square(Vec<T> (&rows)[kLanes<T>]) {
  SG_UNROLL for (int i = 0; i < kLanes<T>; ++i) {
    if (i & Step) continue;
    const Vec<T> a = rows[i], b = rows[i | Step];
    rows[i] = shuffle<T, TradeSquares<kLanes<T>, Step, false>>(a, b);
    rows[i | Step] = shuffle<T, TradeSquares<kLanes<T>, Step, true>>(a, b);
  }
  if constexpr (Step > 1) transpose_square<T, Step / 2>(rows);
}

template <class T>
void pack(const T* const* rows, Index count, Index width, const T* centre, T* panel) {
  constexpr int L = kLanes<T>;
  if (count < kPanel<T>) __builtin_memset(panel, 0, width * kPanel<T> * sizeof(T));
  const Index whole_rows = count / L * L, whole_width = width / L * L;
  for (Index i = 0; i < whole_rows; i += L) {
    for (Index k = 0; k < whole_width; k += L) {
      const Vec<T> shift = centre ? load(centre + k) : Vec<T>{};
      Vec<T> square[L];
      SG_UNROLL for (int r = 0; r < L; ++r) square[r] = load(rows[i + r] + k) - shift;
      transpose_square<T>(square);
      SG_UNROLL for (int r = 0; r < L; ++r) store(panel + (k + r) * kPanel<T> + i, square[r]);
    }
  }
  // What no whole square covers is moved one value at a time.
  for (Index i = 0; i < count; ++i) {
    for (Index k = i < whole_rows ? whole_width : 0; k < width; ++k) {
      panel[k * kPanel<T> + i] = rows[i][k] - (centre ? centre[k] : 0);
    }
  }
}

template <class T>
void pack_columns(View<const T> features, const T* centre, T* panel) {
  for (Index k = 0; k < features.rows; ++k, panel += kPanel<T>) {
    const T* const from = features.data + k * features.stride;
    const T shift = centre ? centre[k] : 0;
    if (features.cols == kPanel<T>) {
      SG_UNROLL for (int i = 0; i < kPanel<T>; i += kLanes<T>) {
        store(panel + i, load(from + i) - shift);
      }
    } else {
      for (Index i = 0; i < kPanel<T>; ++i) panel[i] = i < features.cols ? from[i] - shift : 0;
    }
  }
}

template <class T>
void half_norms(const T* panel, Index width, T* out) {
  Wide<T> sums[kPatchVectors];
  for (Index k = 0; k < width; ++k) {
    SG_UNROLL for (int v = 0; v < kPatchVectors; ++v) {
      const Vec<T> x = load(panel + k * kPanel<T> + v * kLanes<T>);
      sums[v].add(Wide<T>::of(x * x));
    }
  }
  double totals[kPanel<T>] = {};
  SG_UNROLL for (int v = 0; v < kPatchVectors; ++v) sums[v].add_to(totals + v * kLanes<T>);
  for (int i = 0; i < kPanel<T>; ++i) out[i] = T(totals[i] / 2);
}

template <class T>
void transpose(View<const T> in, T* out, Index out_stride) {
  constexpr int L = kLanes<T>;
  const Index whole_rows = in.rows / L * L, whole_cols = in.cols / L * L;
  for (Index j = 0; j < whole_cols; j += L) {
    for (Index i = 0; i < whole_rows; i += L) {
      Vec<T> square[L];
      SG_UNROLL for (int r = 0; r < L; ++r) square[r] = load(in.data + (i + r) * in.stride + j);
      transpose_square<T>(square);
      SG_UNROLL for (int r = 0; r < L; ++r) store(out + (j + r) * out_stride + i, square[r]);
    }
  }
  for (Index i = 0; i < in.rows; ++i) {
    for (Index j = i < whole_rows ? whole_cols : 0; j < in.cols; ++j) {
      out[j * out_stride + i] = in.data[i * in.stride + j];
    }
  }
}

}  // namespace
}  // namespace shiftgauge
