// A feature's stumps as chains of nested sets of rows, for the search over pairs.
#pragma once

#include <cstdint>
#include <vector>

#include "divergence/columns.hpp"

namespace shiftgauge {

// Each of the first m rows weighs n, and each of the other n weighs -m.
struct Weights {
  Index m, n;

  Index operator()(Index row) const { return row < m ? n : -m; }
};

// Set s holds the first ends[s] rows, so set 0 is empty; each is a cut or its complement. Since a
// complement only negates a weight, a feature in which most rows share one value, as in sparse
// data, becomes a chain on each side of that value and never lists those rows.
struct Chain {
  Index feature;
  std::vector<std::uint32_t> rows, ends{0};
  std::vector<double> thresholds{0};

  // The sets that make a coarse grid, from the empty one to the last, and their weights.
  std::vector<std::uint32_t> marks{0};
  std::vector<Index> mark_weights{0};
  // For the sets strictly between marks g - 1 and g: half of the absolute weight of the rows
  // between those, or 0 if there are no such sets.
  std::vector<Index> slack{0};
  Index most_slack = 0;

  Index reach = 0;                   // the largest absolute weight of a set
  Index positive = 0, negative = 0;  // the absolute weights of its rows of each sign

  Cut cut(Index set) const { return set == 0 ? Cut{} : Cut{feature, thresholds[set]}; }
};

// None for a constant feature.
std::vector<Chain> chains_of(const Columns& columns, Index feature, Weights weights);

}  // namespace shiftgauge
