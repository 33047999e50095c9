// The loops of a permutation test: drawing splits of some bins, and the MMD^2 of each.
#pragma once

#include <span>

#include "runtime/parallel.hpp"

namespace shiftgauge {

// A source of random bits.
struct RandomBits {
  void* state;
  std::uint32_t (*next)(void* state);
};

// Shuffles each row by itself. It uses the same bits as NumPy's Generator.permuted, in the same
// way.
void shuffle_rows(RandomBits random, View<bool> rows);

// The sums of some kernels over the pairs of different rows, by bin.
struct BinSums {
  std::span<const double* const> kernels;  // each is symmetric, as [bin, bin]
  std::span<const double> sizes;           // the rows in each bin
  std::span<const double> pairs;           // the ordered pairs in each bin's sum with itself
};

// out[k, r] = kernel k's unbiased MMD^2 between the bins that row r marks and the others.
void split_statistics(const Context& context, const BinSums& bins, View<const bool> marked,
                      double* out);

// Draws out.rows different bins at random, out.cols times. out[k, r] is the sum of a symmetric
// matrix over all pairs of draw r's first k + 1 bins.
void drawn_sums(const Context& context, View<const double> matrix, std::uint64_t seed,
                View<double> out);

}  // namespace shiftgauge
