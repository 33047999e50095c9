// The engine's primitives: all that the bindings, or a native program, call.
//
// Each works on a kernel matrix K that is never stored whole. T is the type that K is computed in;
// sums are kept in double, and their order does not depend on the thread count. The caller makes
// sure that the data is finite and that squared distances, over squared bandwidths too, fit in T.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernel/cost.hpp"
#include "kernel/rows.hpp"
#include "kernel/terms.hpp"
#include "runtime/parallel.hpp"

namespace shiftgauge {

// The mean of some terms, all of one metric, between `rows` and `cols`. Without `cols` it is
// between `rows` and themselves, and only one triangle is computed.
struct Factor {
  Metric metric;
  std::vector<Term> terms;
  Rows rows;
  std::optional<Rows> cols = std::nullopt;
};

// This is at most a quarter of the error that the package promises, since the estimate is not a
// strict bound.
template <class T>
inline constexpr double kDefaultTolerance = sizeof(T) == sizeof(float) ? 5e-6 : 1e-12;

// How a job rounds its rows to whole numbers, to take their inner products in integers. Each row is
// rounded by its own values and these fields alone, so all the tiles of a larger job agree.
struct Rounding {
  int bits;  // 8 or 16
  std::vector<double> centre;
  // The standard deviation by which one row's rounding may move a kernel value. A pair that it
  // would move further is taken by direct differences. 0 says that the centred rows are whole
  // numbers already, and fit: in int8, or within kLargestExact. A job in double needs that.
  double noise;
  // The same for how far it may move the value on average. Unlike noise, that never cancels.
  double bias = 0;

  bool exact() const { return noise == 0; }
};

// A pass over values no larger than this cannot overflow.
inline constexpr int kLargestExact = 4095;

// K is the entrywise product of the factors, which all have the same numbers of rows and columns.
struct Job {
  std::vector<Factor> factors;
  // The error in an entry that rounding may cause before its distance is taken again by direct
  // differences. 0 takes them all that way.
  double tolerance;
  // Only sums may be rounded, and only those of one factor: Euclidean, or a polynomial of inner
  // products, whose centre is 0.
  std::optional<Rounding> rounding = std::nullopt;

  bool symmetric() const { return !factors.front().cols; }
  Index rows() const { return factors.front().rows.size(); }
  Index cols() const { return symmetric() ? rows() : factors.front().cols->size(); }
};

// out = K.
template <class T>
void store(const Context& context, const Job& job, T* out, Index out_stride);

// out = the entries above the diagonal of a symmetric K, row by row.
template <class T>
void store_triangle(const Context& context, const Job& job, T* out);

// out[d, i] = K[i, i + d], for a K that is not symmetric and has columns enough.
template <class T>
void store_band(const Context& context, const Job& job, View<double> out);

// out += v' K, where v has one row per row of K and `out` is contiguous, v.cols by job.cols().
template <class T>
struct Product {
  View<const T> v;
  double* out;
};

// A rectangle of a larger symmetric matrix also stands for its mirror image. `mirrored` is a
// product with K', of as many vectors, from the same pass.
template <class T>
void matmul(const Context& context, const Job& job, const Product<T>& product,
            std::optional<Product<T>> mirrored = std::nullopt);

// The sums of each row and column. A job with one factor gives an output for each term; a product
// gives one for each factor, and then one for itself. All arrays start as zeros.
struct Margins {
  double* rows;      // outputs x job.rows(); a symmetric job leaves the entries i = j out
  double* cols;      // outputs x job.cols(); not for symmetric jobs
  double* diagonal;  // outputs x job.rows(); symmetric jobs only
};

Index margin_outputs(const Job& job);

template <class T>
void margins(const Context& context, const Job& job, const Margins& out);

// A weight for each entry of a symmetric K, by which side of a split its row and column are on.
struct PairWeights {
  Index split;
  double first, across, second;
  bool diagonal;  // whether the entries i = j count
};

// out[f] = the gradient of the weighted sum of K's entries with respect to factor f's rows, row by
// row. A pair of equal rows adds nothing where the kernel has a kink. The sum itself is added to
// `total`, unless that is null.
template <class T>
void gradient(const Context& context, const Job& job, const PairWeights& request,
              std::span<T* const> out, double* total = nullptr);

// Segment a is rows [offsets[a], offsets[a + 1]), and may be empty. Empty weights are ones.
struct Segments {
  std::span<const Index> offsets;
  std::span<const double> weights = {};

  Index count() const { return std::ssize(offsets) - 1; }
};

// Sums of w_i w_j K_ij over the rows of one segment and the columns of another. A job with one
// factor gives a separate output for each term; a product gives one output.
struct SegmentSums {
  Segments rows;
  Segments cols;  // the same as `rows` in a symmetric job
  // Symmetric jobs can keep to blocks on the diagonal, each of this many segments, which must
  // divide their number. Otherwise it is cols.count().
  Index block;
  // Both start as zeros. A symmetric job leaves the entries i = j out of `sums`.
  double* sums;      // outputs x result_rows() x block
  double* diagonal;  // outputs x result_rows(); symmetric jobs only
  // Whether the blocks' sums are added together, so that the result is that of one block.
  bool folded = false;

  Index result_rows() const { return folded ? block : rows.count(); }
};

Index segment_outputs(const Job& job);

template <class T>
void segment_sums(const Context& context, const Job& job, const SegmentSums& request);

}  // namespace shiftgauge
