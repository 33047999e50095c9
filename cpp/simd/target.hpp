// The function table that each instruction set fills in. It is all that the rest of the core knows
// of SIMD, and the only symbol that a per-target object exports.
//
// Keep this header free of inline functions: the linker keeps one copy of each, and could pick the
// one compiled for an instruction set that the CPU lacks.
#pragma once

#include <cstdint>

namespace shiftgauge {

using Index = std::int64_t;

// What is measured between two rows. `euclidean` is half the squared distance, which is what
// |x|^2/2 + |y|^2/2 - x.y gives without a further multiplication.
enum class Metric { euclidean, manhattan, dot };

// A function that turns a measure into a kernel value: a profile, and its parameters.
struct Term {
  int profile;  // a place in the list of profiles.hpp, as profile_named() gives it
  double scale;
  double power;
  double offset;
};

// How `evaluate` merges a new value v into the old one.
enum class Merge {
  assign,    // v
  blend,     // old + share (v - old): a running mean
  multiply,  // old v
};

// A row-major rectangle of memory; `stride` counts elements.
template <class T>
struct View {
  T* data;
  Index stride;
  Index rows;
  Index cols;
};

// Consecutive packed panels. A panel holds `Ops::panel` rows, feature by feature.
template <class T>
struct Panels {
  const T* values;
  const T* half_norms;  // per row; null for plain inner products
  const T* thresholds;  // per row: measures below it cannot be trusted; null if all can
};

// Rows [begin, end) of one panel of a strip, where some measure fell below its threshold.
struct Suspects {
  Index begin;
  Index end;
};

// One entry of a strip.
struct Hit {
  std::uint16_t row;
  std::uint16_t col;
};

// A strip is one panel of rows against several panels of columns. Views of memory that the core
// owns are padded to whole panels, which these functions may read and write. User memory is never
// overrun.
template <class T>
struct Ops {
  Index panel;
  Index slab_bytes;  // half of the L2 cache that CPUs with these instructions usually have

  // Transposes `count` rows, less `centre` if given, into one zero-padded panel.
  void (*pack)(const T* const* rows, Index count, Index width, const T* centre, T* panel);
  // Does the same for rows that are stored feature by feature, as a panel is.
  void (*pack_columns)(View<const T> features, const T* centre, T* panel);
  void (*half_norms)(const T* panel, Index width, T* out);

  // Fills a strip by inner products, and one entry of `suspects` per panel of columns.
  void (*products)(Panels<T> rows, Panels<T> cols, Index width, View<T> strip, Suspects* suspects);
  // Fills rows [begin, strip.rows) of a strip, or a few more, by direct differences.
  void (*differences)(Metric metric, const T* rows, const T* cols, Index width, Index begin,
                      View<T> strip);

  // Applies a term to a strip. `out` may be user memory.
  void (*evaluate)(const Term& term, View<const T> strip, Merge merge, T share, T* out,
                   Index out_stride);
  // sums[j] += sum over i of weights[i] term(strip[i, j]); null weights are ones.
  void (*column_sums)(const Term& term, View<const T> strip, const double* weights, double* sums);
  // sums[j] += sum over i of weights[i] rows[i, j], but only where j > first + i. So `rows` are
  // those from `first` on of a square, one panel wide, and only its upper triangle is added.
  void (*upper_column_sums)(View<const T> rows, Index first, const double* weights, double* sums);
  // out[c, j] += sum over i of v[i, c] strip[i, j].
  void (*multiply)(View<const T> v, View<const T> strip, double* out, Index out_stride);
  // out += share (the term's derivative at each measure - out), for a strip's worth of the core's
  // own memory. A share of 1 does not read it.
  void (*slopes)(const Term& term, View<const T> strip, T share, T* out, Index out_stride);
  // out[k, j] += sum over i of g[i, j] (from[k, i] - to[k, j]), for two panels and one panel of g's
  // columns. The Manhattan metric takes the sign of the difference.
  void (*pull)(Metric metric, const T* from, const T* to, Index width, View<const T> g, double* out,
               Index out_stride);
  // Lists the entries that are under their row's bound or their column's, and returns how many
  // there are. Some may lie in the padding. `out` has room for one more than all.
  Index (*below)(View<const T> strip, const T* row_bounds, const T* col_bounds, Hit* out);
  // out[j, i] = in[i, j]. Both may be user memory.
  void (*transpose)(View<const T> in, T* out, Index out_stride);

  // Reductions over contiguous user memory.
  T (*largest_magnitude)(const T* values, Index count);  // NaN if there is one
  double (*sum)(const T* values, Index count);
};

// Rows of bits are padded to a multiple of this many words.
constexpr Index kWordRun = 8;

// Values below the least normal number count as zeros.
constexpr double kLeastPositive = 0x1p-1022;

// How many values `keep_between` found of each kind.
struct Tally {
  Index zeros;  // below kLeastPositive
  Index below;  // below the range
  Index kept;   // in the range
};

// Bins come in groups of four, and a split marks a pattern of each group, as four bits. Each value
// here has four lanes, which are summed side by side.
struct MarkedSums {
  const double* values;               // [row, bin, lane]
  unsigned rows;                      // which of up to four rows count, as bits
  View<const std::uint8_t> patterns;  // [split, group]
  const std::uint16_t* splits;        // the splits to take
  Index count;
  double* table;  // room for [group, pattern, lane]
  double* sums;   // [split, lane]
};

struct IntegerTarget;

struct Target {
  const char* name;
  Ops<float> float32;
  Ops<double> float64;

  // Takes float64.panel walks from 0. Step i moves walk w by lengths[steps[i] / 2, w]. out[w] is
  // how far from 0 it ever is after a step whose number is odd.
  void (*farthest)(const std::uint32_t* steps, Index count, const double* lengths, double* out);
  // How many bits differ between a[plane, word] and b[plane, word] in some plane.
  Index (*differing)(const std::uint64_t* a, const std::uint64_t* b, Index planes, Index words);
  // Copies the values in [low, high) to `out`, which has room for all, and may be `values` itself.
  Tally (*keep_between)(const double* values, Index count, double low, double high, double* out);
  // Adds to each split's sums the values of the bins that it marks.
  void (*add_marked)(const MarkedSums& request);

  const IntegerTarget* integers = nullptr;  // runtime/dispatch.cpp pairs the two tables
};

}  // namespace shiftgauge
