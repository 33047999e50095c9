// Passes that pick out some values: for order statistics, and for neighbours.
#pragma once

#include "simd/vector.hpp"

namespace shiftgauge {
namespace {

Tally keep_between(const double* values, Index count, double low, double high, double* out) {
  constexpr int L = kLanes<double>;
  Index kept = 0, i = 0;
  SignedBits<double> zeros{}, below{};
  for (; i + L <= count; i += L) {
    const Doubles v = load(values + i);
    zeros = v < kLeastPositive ? zeros + 1 : zeros;
    below = v < low ? below + 1 : below;
    kept += store_between(out + kept, v, splat(low), splat(high));
  }
  Tally tally{0, 0, kept};
  SG_UNROLL for (int lane = 0; lane < L; ++lane) {
    tally.zeros += zeros[lane];
    tally.below += below[lane];
  }
  for (; i < count; ++i) {
    tally.zeros += values[i] < kLeastPositive;
    tally.below += values[i] < low;
    out[tally.kept] = values[i];
    tally.kept += (low <= values[i]) & (values[i] < high);
  }
  return tally;
}

template <class T>
Index below(View<const T> strip, const T* row_bounds, const T* col_bounds, Hit* out) {
  Index count = 0;
  for (Index j = 0; j < strip.cols; j += kPanel<T>) {
    Vec<T> of_cols[kPatchVectors];
    SG_UNROLL for (int v = 0; v < kPatchVectors; ++v) {
      of_cols[v] = load(col_bounds + j + v * kLanes<T>);
    }
    for (Index i = 0; i < strip.rows; ++i) {
      const Vec<T> of_row = splat(row_bounds[i]);
      std::uint64_t bits = 0;
      SG_UNROLL for (int v = 0; v < kPatchVectors; ++v) {
        const Vec<T> measures = load(strip.data + i * strip.stride + j + v * kLanes<T>);
        const Vec<T> bounds = of_row < of_cols[v] ? of_cols[v] : of_row;
        bits |= std::uint64_t{lanes_less(measures, bounds)} << (v * kLanes<T>);
      }
      // Most rows have no hit or one, and the first is written without a branch.
      do {
        const Index col = j + __builtin_ctzll(bits | 1ull << 63);
        out[count] = {static_cast<std::uint16_t>(i), static_cast<std::uint16_t>(col)};
        count += bits != 0;
        bits &= bits - 1;
      } while (bits);
    }
  }
  return count;
}

}  // namespace
}  // namespace shiftgauge
