#include "trees/tree.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace shiftgauge {
namespace {

constexpr float kRidge = 1;              // on a leaf's value
constexpr float kSmoothing = 10;         // on a category's mean gradient, by which they are sorted
constexpr float kFewestInCategory = 10;  // A rarer category goes where most rows do.
constexpr float kLeastGain = 1e-7f;

// The sums of some rows' gradients, of their curvatures, and of ones. One instruction adds a row.
using Sums = float __attribute__((vector_size(16)));
enum { kGradient, kCurvature, kCount };

float merit(Sums sums) { return sums[kGradient] * sums[kGradient] / (sums[kCurvature] + kRidge); }

bool goes_right(const Node& node, std::uint8_t bin) {
  return node.goes_right[bin / 64 % 2] >> bin % 64 & 1;
}

struct Split {
  float gain = 0;
  Index feature = 0;
  int place = 0;  // of the last bin on the left, among those in order
};

struct Leaf {
  int node;
  std::span<std::int32_t> rows;
  std::vector<Sums> histogram;  // as [feature, bin]
  Split best;
};

class Grower {
 public:
  Grower(const TreeRows& rows, Index fewest_rows, const double* predictions)
      : rows_(rows), fewest_(fewest_rows), sums_(rows.bins.rows), right_(rows.bins.rows) {
    for (Index r = 0; r < rows.bins.rows; ++r) {
      const double expected = rows.logistic ? 1 / (1 + std::exp(-predictions[r])) : predictions[r];
      const double curvature = rows.logistic ? expected * (1 - expected) : 1,
                   weight = rows.weights[r];
      sums_[r] =
          Sums{float(weight * (expected - rows.targets[r])), float(weight * curvature), 1, 0};
    }
  }

  // Returns the step of Newton's method that lowers the loss of the leaf's rows most.
  double step(const Leaf& leaf) const {
    double gradient = 0, curvature = kRidge;
    for (const Index r : leaf.rows)
      gradient += sums_[r][kGradient], curvature += sums_[r][kCurvature];
    return -gradient / curvature;
  }

  void count(Leaf& leaf) const {
    leaf.histogram.assign(rows_.bins.cols * kTreeBins, Sums{});
    for (const Index row : leaf.rows) {
      const std::uint8_t* const bins = rows_.bins.data + row * rows_.bins.stride;
      const Sums own = sums_[row];
      Sums* counts = leaf.histogram.data();
      for (Index f = 0; f < rows_.bins.cols; ++f, counts += kTreeBins) {
        counts[bins[f] % kTreeBins] += own;
      }
    }
  }

  void find_split(Leaf& leaf) const {
    leaf.best = {};
    if (std::ssize(leaf.rows) < 2 * fewest_) return;
    for (Index f = 0; f < rows_.bins.cols; ++f) {
      const Sums* const counts = &leaf.histogram[f * kTreeBins];
      std::uint8_t order[kTreeBins];
      const int size = in_order(counts, rows_.categorical[f], order);
      Sums total{}, left{};
      for (int place = 0; place < size; ++place) total += counts[order[place]];
      const float unsplit = merit(total);
      for (int place = 0; place + 1 < size; ++place) {
        left += counts[order[place]];
        const Sums right = total - left;
        const float gain = merit(left) + merit(right) - unsplit;
        if (gain > leaf.best.gain && std::min(left[kCount], right[kCount]) >= fewest_) {
          leaf.best = {gain, f, place};
        }
      }
    }
  }

  // Writes the leaf's best split to its node, and puts the rows on the left first. Returns those.
  Index split(const Leaf& leaf, Node& node) {
    node.feature = leaf.best.feature;
    const Sums* const counts = &leaf.histogram[node.feature * kTreeBins];
    std::uint8_t order[kTreeBins];
    const int size = in_order(counts, rows_.categorical[node.feature], order);
    const int last = leaf.best.place;
    bool is_right[kTreeBins];
    if (rows_.categorical[node.feature]) {
      float balance = 0;
      for (int i = 0; i < size; ++i) balance += (i > last ? 1 : -1) * counts[order[i]][kCount];
      std::fill_n(is_right, kTreeBins, balance > 0);
      for (int i = 0; i < size; ++i) is_right[order[i]] = i > last;
    } else {  // A bin with no rows here goes with the nearer one that has some.
      for (int bin = 0; bin < kTreeBins; ++bin)
        is_right[bin] = 2 * bin > order[last] + order[last + 1];
    }
    for (int bin = 0; bin < kTreeBins; ++bin) {
      node.goes_right[bin / 64] |= std::uint64_t{is_right[bin]} << bin % 64;
    }
    Index n_left = 0, n_right = 0;
    for (const std::int32_t row : leaf.rows) {  // A branch here would be unpredictable.
      const bool right = goes_right(node, rows_.bins.data[row * rows_.bins.stride + node.feature]);
      leaf.rows[n_left] = right_[n_right] = row;
      n_left += !right, n_right += right;
    }
    std::copy_n(right_.begin(), n_right, leaf.rows.begin() + n_left);
    return n_left;
  }

 private:
  // Writes the bins that a split may part, in the order in which it does. Returns their number.
  static int in_order(const Sums* counts, bool categorical, std::uint8_t* order) {
    int size = 0;
    for (int bin = 0; bin < kTreeBins; ++bin) {
      order[size] = bin;
      size += counts[bin][kCount] >= (categorical ? kFewestInCategory : 1);
    }
    const auto mean = [&](int bin) {
      return std::pair{counts[bin][kGradient] / (counts[bin][kCurvature] + kSmoothing), bin};
    };
    if (categorical) std::ranges::sort(order, order + size, {}, mean);
    return size;
  }

  const TreeRows& rows_;
  const Index fewest_;
  std::vector<Sums> sums_;
  std::vector<std::int32_t> right_;
};

}  // namespace

void grow_tree(const TreeRows& rows, Index fewest_rows, double rate, std::span<Node> nodes,
               double* predictions) {
  for (std::int16_t i = 0; i < std::ssize(nodes); ++i) nodes[i] = {{}, 0, 0, {i, i}};
  std::vector<std::int32_t> order(rows.bins.rows);
  std::iota(order.begin(), order.end(), 0);
  Grower grower(rows, fewest_rows, predictions);
  std::vector<Leaf> leaves{{0, order, {}, {}}};
  grower.count(leaves[0]);
  grower.find_split(leaves[0]);

  for (std::int16_t next = 1; next + 1 < std::ssize(nodes); next += 2) {
    Leaf& parent = *std::ranges::max_element(leaves, {}, [](auto& own) { return own.best.gain; });
    if (parent.best.gain <= kLeastGain) break;
    Node& node = nodes[parent.node];
    const Index n_left = grower.split(parent, node);
    node.children[0] = next, node.children[1] = next + 1;
    Leaf small{next, parent.rows.first(n_left), {}, {}};
    Leaf large{next + 1, parent.rows.subspan(n_left), {}, {}};
    if (small.rows.size() > large.rows.size()) std::swap(small, large);
    if (next + 3 < std::ssize(nodes)) {  // The larger child has what its sibling leaves.
      grower.count(small);
      large.histogram = std::move(parent.histogram);
      for (size_t i = 0; i < large.histogram.size(); ++i) large.histogram[i] -= small.histogram[i];
      grower.find_split(small);
      grower.find_split(large);
    }
    parent = std::move(large);
    leaves.push_back(std::move(small));
  }

  for (const Leaf& leaf : leaves) {
    const double value = nodes[leaf.node].value = rate * grower.step(leaf);
    for (const Index r : leaf.rows) predictions[r] += value;
  }
}

void add_leaves(View<const std::uint8_t> bins, std::span<const Node> nodes, double* predictions) {
  constexpr Index kRows = 8;  // These descend together, so that none waits for its own last step.
  for (Index first = 0; first < bins.rows; first += kRows) {
    const std::uint8_t* rows[kRows];
    int at[kRows] = {};
    for (Index r = 0; r < kRows; ++r) {
      rows[r] = bins.data + std::min(first + r, bins.rows - 1) * bins.stride;
    }
    for (int moved = 1; moved;) {
      moved = 0;
      for (Index r = 0; r < kRows; ++r) {
        const Node& node = nodes[at[r]];
        at[r] = node.children[goes_right(node, rows[r][node.feature])];
        moved |= nodes[at[r]].children[0] != at[r];
      }
    }
    for (Index r = 0; r < std::min(kRows, bins.rows - first); ++r) {
      predictions[first + r] += nodes[at[r]].value;
    }
  }
}

}  // namespace shiftgauge
