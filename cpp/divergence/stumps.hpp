// Exact searches over decision stumps. Rows weigh whole numbers, so nothing is rounded, and the
// result does not depend on the thread count. The caller makes sure that the values are finite, and
// that four times the sum of the absolute weights fits an Index.
#pragma once

#include "divergence/columns.hpp"
#include "runtime/parallel.hpp"

namespace shiftgauge {

struct BestCut {
  Index weight;  // the offset plus the weight of the cut's rows
  Cut cut;
};

// The cut that takes the offset plus its weight farthest from 0; of equals, the first. The offset
// must be minus half of all the weights, so that a cut and its complement are equally good.
BestCut best_cut(const Context& context, const Columns& columns, std::span<const Index> weights,
                 Index offset);

struct BestPair {
  Index gap;  // the absolute weight of the rows that are in exactly one of the cuts
  Cut first, second;
};

// The pair of cuts with the largest gap, when each of the first m rows weighs n and each of the
// other n rows weighs -m. There must be fewer than 2^31 rows.
BestPair best_pair(const Context& context, const Columns& columns, Index m);

}  // namespace shiftgauge
