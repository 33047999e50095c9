// Regression trees on binned features, from which Python boosts its small models.
//
// A timeline fits some hundred trees of eight leaves for each period. A general library spends most
// of that time on binning again, and on its bookkeeping for each node.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/parallel.hpp"

namespace shiftgauge {

inline constexpr int kTreeBins = 128;

// A leaf has itself for both children.
struct Node {
  std::uint64_t goes_right[kTreeBins / 64];  // a bit for each bin of the feature
  double value;
  std::int32_t feature;
  std::int16_t children[2];
};

struct TreeRows {
  View<const std::uint8_t> bins;      // [row, feature], each under kTreeBins
  std::span<const bool> categorical;  // whether a feature's bins have no order
  std::span<const double> targets, weights;
  bool logistic;  // whether the targets are 0 or 1, and the predictions their log odds
};

// Grows the tree that fills `nodes`, or as much of it as lowers the loss, best split first. Each
// leaf has `fewest_rows`, and a Newton step times `rate`, which is added to its rows' predictions.
void grow_tree(const TreeRows& rows, Index fewest_rows, double rate, std::span<Node> nodes,
               double* predictions);

// Adds the value of each row's leaf to its prediction.
void add_leaves(View<const std::uint8_t> bins, std::span<const Node> nodes, double* predictions);

}  // namespace shiftgauge
