// The exact searches against brute force, on seeded data full of ties.
#include <random>

#include "divergence/disagreement.hpp"
#include "divergence/resampled_gaps.hpp"
#include "divergence/stumps.hpp"
#include "tests/check.hpp"

namespace shiftgauge::tests {
namespace {

class Case {
 public:
  Case(const Target& target, int number) : engine_(number) {
    context_.target = &target;
    context_.threads = 3;
    name_ = std::string(target.name) + " divergence case " + std::to_string(number) + ": ";
    m_ = pick(1, 70), n_ = pick(1, 70), width_ = pick(1, 3);
    for (Index i = 0; i < m_ + n_; ++i) weights_.push_back(i < m_ ? n_ : -m_);
    const Index spread = pick(0, 12), zeros = pick(0, 3);
    for (Index i = 0; i < (m_ + n_) * width_; ++i) {
      values_.push_back(pick(1, 3) <= zeros - pick(0, 1) ? 0 : pick(-spread, spread));
    }
    for (Index j = 0; j < width_; ++j) {
      for (Index t = -spread - 1; t < spread; ++t) cuts_.push_back({j, double(t)});
    }
  }

  void run() {
    test_stumps(Columns({Matrix::contiguous(values_.data(), m_ + n_, width_)}));
    std::vector<Index> starts{0}, rows;
    std::vector<double> listed;
    for (Index j = 0; j < width_; ++j) {
      for (Index i = 0; i < m_ + n_; ++i) {
        if (values_[i * width_ + j] == 0 && pick(0, 9) > 0) continue;
        rows.push_back(i);
        listed.push_back(values_[i * width_ + j]);
      }
      starts.push_back(std::ssize(rows));
    }
    test_stumps(Columns(m_ + n_, starts, rows.data(), listed.data()));
    test_disagreement();
    test_resampled_gaps();
  }

 private:
  Index pick(Index low, Index high) { return low + engine_() % (high - low + 1); }

  Index gap(Cut a, Cut b) const {
    const auto holds = [&](Cut cut, Index i) {
      return cut.feature >= 0 && values_[i * width_ + cut.feature] <= cut.threshold;
    };
    Index sum = 0;
    for (Index i = 0; i < m_ + n_; ++i) sum += holds(a, i) != holds(b, i) ? weights_[i] : 0;
    return std::abs(sum);
  }

  void test_stumps(const Columns& columns) {
    Index single = 0, pair = 0;
    for (const Cut& a : cuts_) {
      single = std::max(single, gap(a, {}));
      for (const Cut& b : cuts_) pair = std::max(pair, gap(a, b));
    }
    const BestCut cut = best_cut(context_, columns, weights_, 0);
    check(std::abs(cut.weight) == single && gap(cut.cut, {}) == single, name_ + "best_cut");
    const BestPair cuts = best_pair(context_, columns, m_);
    check(cuts.gap == pair && gap(cuts.first, cuts.second) == pair, name_ + "best_pair");
  }

  void test_disagreement() {
    const Index count = pick(1, 70), planes = pick(1, 3), size = m_ + n_, words = kWordRun;
    std::vector<Index> classes(count * size);
    std::vector<std::uint64_t> source(count * planes * words), target = source;
    for (Index k = 0; k < count * size; ++k) {
      classes[k] = pick(0, (1 << planes) - 1);
      const Index i = k % size, row = i < m_ ? i : i - m_;
      for (Index p = 0; p < planes; ++p) {
        (i < m_ ? source : target)[(k / size * planes + p) * words + row / 64] |=
            std::uint64_t(classes[k] >> p & 1) << row % 64;
      }
    }
    const auto gap = [&](Index a, Index b) {
      Index sum = 0;
      for (Index i = 0; i < size; ++i) {
        sum += classes[a * size + i] != classes[b * size + i] ? weights_[i] : 0;
      }
      return std::abs(sum);
    };
    Index wanted = 0;
    for (Index a = 0; a < count; ++a) {
      for (Index b = 0; b < a; ++b) wanted = std::max(wanted, gap(a, b));
    }
    const Disagreement found = widest_disagreement(
        context_, count, planes, {source.data(), m_, words}, {target.data(), n_, words});
    check(found.gap == wanted && gap(found.first, found.second) == wanted, name_ + "disagreement");
  }

  void test_resampled_gaps() {
    const Index bins = pick(1, 9), resamples = pick(1, 60);
    std::vector<std::uint32_t> steps(m_);
    for (auto& step : steps) step = pick(0, 2 * bins - 1);
    std::vector<double> weights(bins * resamples), found(resamples), wanted(resamples);
    for (double& weight : weights) weight = pick(-50, 50);
    for (Index b = 0; b < resamples; ++b) {
      double sum = 0;
      for (const auto step : steps) {
        sum += weights[step / 2 * resamples + b];
        if (step % 2) wanted[b] = std::max(wanted[b], std::abs(sum));
      }
    }
    resampled_gaps(context_, steps, {weights.data(), resamples, bins, resamples}, found.data());
    check(found == wanted, name_ + "resampled_gaps");
  }

  std::mt19937 engine_;
  Context context_;
  std::string name_;
  Index m_, n_, width_;
  std::vector<Index> weights_;
  std::vector<double> values_;
  std::vector<Cut> cuts_;
};

}  // namespace

void test_divergence(const Target& target, int cases) {
  for (int number = 0; number < cases; ++number) Case(target, number).run();
}

}  // namespace shiftgauge::tests
