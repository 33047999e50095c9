// A split's sum within one sample is s' K s, for a vector s of zeros and ones. The bins are taken
// in groups of four, whose marks make one of 16 patterns. A table of the sums between two groups'
// patterns then turns 16 multiplications into one look-up, which serves four kernels.
#include "inference/splits.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <random>
#include <vector>

#include "kernel/cost.hpp"

namespace shiftgauge {
namespace {

constexpr Index kGroup = 4, kPatterns = 1 << kGroup, kLanes = 4;
constexpr Index kSplitsInTask = 2048;  // enough to repay the tables

// A value for each of four kernels.
struct alignas(32) Lanes : std::array<double, kLanes> {};

// Some splits, as a pattern for each group of bins.
class Splits {
 public:
  Splits(const Target& target, View<const bool> marked)
      : add_marked_(target.add_marked),
        count_(marked.rows),
        bins_(marked.cols),
        groups_((bins_ + kGroup - 1) / kGroup),
        patterns_(count_ * groups_),
        members_(kPatterns * count_),
        table_(groups_ * kPatterns) {
    for (Index r = 0; r < count_; ++r) {
      const bool* const s = marked.data + r * marked.stride;
      std::uint8_t* const own = &patterns_[r * groups_];
      Index b = 0;
      for (; b + kGroup <= bins_; b += kGroup) {
        own[b / kGroup] = s[b] | s[b + 1] << 1 | s[b + 2] << 2 | s[b + 3] << 3;
      }
      for (; b < bins_; ++b) own[b / kGroup] |= s[b] << b % kGroup;
    }
  }

  // Returns each split's sum of value(lane, bin) over its marked bins.
  template <class Value>
  std::vector<Lanes> linear(Value value) {
    std::vector<Lanes> values(groups_ * kGroup), sums(count_);
    for (Index b = 0; b < bins_; ++b) {
      for (Index k = 0; k < kLanes; ++k) values[b][k] = value(k, b);
    }
    std::iota(members_.begin(), members_.begin() + count_, 0);
    add_marked_({values[0].data(), 1, patterns_from(0), members_.data(), count_, table_[0].data(),
                 sums[0].data()});
    return sums;
  }

  // Returns each split's sum of each symmetric matrix over the pairs of its marked bins.
  std::vector<Lanes> quadratic(const std::array<const double*, kLanes>& matrices) {
    std::vector<Lanes> sums(count_), rows(kGroup * groups_ * kGroup);
    for (Index g = 0; g < groups_; ++g) {
      // These are group g's rows from its own columns on. Later columns count twice.
      const Index first = g * kGroup, length = (groups_ - g) * kGroup;
      std::fill_n(rows.begin(), kGroup * length, Lanes{});
      for (Index i = 0; i < std::min(kGroup, bins_ - first); ++i) {
        for (Index j = 0; j < bins_ - first; ++j) {
          const Index at = (first + i) * bins_ + first + j;
          const double times = j < kGroup ? 1 : 2;
          for (Index k = 0; k < kLanes; ++k) rows[i * length + j][k] = times * matrices[k][at];
        }
      }
      std::array<Index, kPatterns> counts{};
      for (Index r = 0; r < count_; ++r) {
        const Index p = patterns_[r * groups_ + g];
        members_[p * count_ + counts[p]++] = r;
      }
      for (unsigned p = 1; p < kPatterns; ++p) {
        if (counts[p] == 0) continue;
        add_marked_({rows[0].data(), p, patterns_from(g), &members_[p * count_], counts[p],
                     table_[0].data(), sums[0].data()});
      }
    }
    return sums;
  }

 private:
  View<const std::uint8_t> patterns_from(Index group) const {
    return {patterns_.data() + group, groups_, count_, groups_ - group};
  }

  decltype(Target::add_marked) add_marked_;
  Index count_, bins_, groups_;
  std::vector<std::uint8_t> patterns_;
  std::vector<std::uint16_t> members_;  // the splits that have each pattern in one group
  std::vector<Lanes> table_;
};

// Does the work of split_statistics for some splits, and up to four kernels from `first` on.
void write_statistics(const Target& target, const BinSums& bins, Index first,
                      View<const bool> marked, View<double> out) {
  const Index count = marked.cols, kernels = std::min(kLanes, std::ssize(bins.kernels) - first);
  std::array<const double*, kLanes> matrices;
  for (Index k = 0; k < kLanes; ++k) matrices[k] = bins.kernels[first + std::min(k, kernels - 1)];

  const auto left_out = [&](Index b) { return bins.sizes[b] * bins.sizes[b] - bins.pairs[b]; };
  double size = 0, all_left_out = 0;
  Lanes total{};
  std::vector<Lanes> margins(count);
  for (Index a = 0; a < count; ++a) {
    size += bins.sizes[a], all_left_out += left_out(a);
    for (Index k = 0; k < kLanes; ++k) {
      total[k] += margins[a][k] = target.float64.sum(matrices[k] + a * count, count);
    }
  }

  Splits splits(target, marked);
  const auto of_x =
      splits.linear([&](Index k, Index b) { return k ? left_out(b) : bins.sizes[b]; });
  const auto from_x = splits.linear([&](Index k, Index b) { return margins[b][k]; });
  const auto within = splits.quadratic(matrices);
  for (Index r = 0; r < marked.rows; ++r) {
    const double m = of_x[r][0], n = size - m;
    const double x_pairs = m * m - of_x[r][1], y_pairs = n * n - (all_left_out - of_x[r][1]);
    for (Index k = 0; k < kernels; ++k) {
      const double xx = within[r][k], xy = from_x[r][k] - xx, yy = total[k] - xx - 2 * xy;
      out.data[(first + k) * out.stride + r] = xx / x_pairs + yy / y_pairs - 2 * xy / (m * n);
    }
  }
}

}  // namespace

void shuffle_rows(RandomBits random, View<bool> rows) {
  const std::uint32_t last = rows.cols - 1;
  std::vector<std::uint32_t> partners(rows.cols);
  for (Index r = 0; r < rows.rows; ++r) {
    bool* const row = rows.data + r * rows.stride;
    // A draw past i is simply written over, since a branch on it would be unpredictable.
    for (std::uint32_t i = last, mask = std::bit_ceil(i + 1) - 1; i > 0; mask /= 2) {
      while (i > mask / 2) {
        partners[i] = random.next(random.state) & mask;
        i -= partners[i] <= i;
      }
    }
    for (std::uint32_t i = last; i > 0; --i) std::swap(row[i], row[partners[i]]);
  }
}

void drawn_sums(const Context& context, View<const double> matrix, std::uint64_t seed,
                View<double> out) {
  constexpr Index kDrawsInTask = 500;
  const Loop loop{(out.cols + kDrawsInTask - 1) / kDrawsInTask,
                  kMemoryCost * out.cols * out.rows * out.rows};
  Parallel(context, loop).for_each([&](Index task, int) {
    std::mt19937_64 engine(seed + task);
    std::vector<Index> bins(matrix.rows);
    std::iota(bins.begin(), bins.end(), 0);
    for (Index r = task * kDrawsInTask; r < std::min(out.cols, (task + 1) * kDrawsInTask); ++r) {
      double total = 0;
      for (Index k = 0; k < out.rows; ++k) {
        std::swap(bins[k], bins[k + ((engine() >> 32) * (matrix.rows - k) >> 32)]);
        const double* const row = matrix.data + bins[k] * matrix.stride;
        double across = 0;
        for (Index j = 0; j < k; ++j) across += row[bins[j]];
        out.data[k * out.stride + r] = total += 2 * across + row[bins[k]];
      }
    }
  });
}

void split_statistics(const Context& context, const BinSums& bins, View<const bool> marked,
                      double* out) {
  const Index parts = (marked.rows + kSplitsInTask - 1) / kSplitsInTask;
  const Index batches = (std::ssize(bins.kernels) + kLanes - 1) / kLanes;
  const double cost = 1.0 * batches * marked.rows * marked.cols * marked.cols;
  Parallel(context, {parts * batches, cost}).for_each([&](Index task, int) {
    const Index begin = task / batches * kSplitsInTask;
    const Index rows = std::min(kSplitsInTask, marked.rows - begin);
    write_statistics(*context.target, bins, task % batches * kLanes,
                     {marked.data + begin * marked.stride, marked.stride, rows, marked.cols},
                     {out + begin, marked.rows, 0, rows});
  });
}

}  // namespace shiftgauge
