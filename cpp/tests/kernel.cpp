// Every primitive against plain loops in double, on seeded ragged shapes.
#include <cmath>
#include <random>

#include "kernel/primitives.hpp"
#include "kernel/quantiles.hpp"
#include "kernel/scan.hpp"
#include "tests/check.hpp"

namespace shiftgauge::tests {
namespace {

using Doubles = std::vector<double>;

struct Kernel {
  Metric metric;
  Term term;
  double (*of)(double);  // of the distance, or of the inner product
};

const Kernel kKernels[] = {
    {Metric::euclidean,
     {profile_named("gaussian"), 2, 1, 0},
     [](double r) { return exp(-r * r / 8); }},
    {Metric::euclidean,
     {profile_named("gaussian"), 0.1, 1, 0},
     [](double r) { return exp(-50 * r * r); }},
    {Metric::euclidean, {profile_named("laplace"), 2, 1, 0}, [](double r) { return exp(-r / 2); }},
    {Metric::manhattan,
     {profile_named("exponential"), 5, 1, 0},
     [](double r) { return exp(-r / 5); }},
    {Metric::euclidean,
     {profile_named("matern32"), sqrt(3), 1, 0},
     [](double r) { return (1 + r) * exp(-r); }},
    {Metric::euclidean,
     {profile_named("matern52"), sqrt(5), 1, 0},
     [](double r) { return (1 + r + r * r / 3) * exp(-r); }},
    {Metric::euclidean,
     {profile_named("inverse_multiquadric"), 1, 1, 0},
     [](double r) { return 1 / sqrt(1 + r * r); }},
    {Metric::euclidean,
     {profile_named("rational_quadratic"), 1, 2, 0},
     [](double r) { return pow(1 + r * r / 4, -2); }},
    {Metric::euclidean, {profile_named("energy"), 1, 1, 0}, [](double r) { return -r; }},
    {Metric::euclidean, {profile_named("energy"), 1, 0.5, 0}, [](double r) { return -sqrt(r); }},
    {Metric::dot, {profile_named("identity"), 1, 1, 0}, [](double p) { return p; }},
    {Metric::dot,
     {profile_named("polynomial"), 0.5, 3, 1},
     [](double p) { return pow(p / 2 + 1, 3); }},
};

template <class T>
class Case {
 public:
  Case(const Target& target, int number)
      : engine_(number), kernel_(kKernels[number % std::size(kKernels)]) {
    context_.target = &target;
    context_.threads = 3;
    name_ = std::string(target.name) + (sizeof(T) == 4 ? " float" : " double") + " case " +
            std::to_string(number) + ": ";
    symmetric_ = pick(0, 1);
    squared_ = pick(0, 3) == 0;
    const bool wide = pick(0, 4) == 0;
    d_ = wide ? pick(60, 270) : pick(1, 20);
    m_ = pick(2, wide ? 70 : 260);
    n_ = symmetric_ ? m_ : pick(1, wide ? 70 : 260);
    const double far = kernel_.metric != Metric::dot && pick(0, 1) ? 1000 : 0;
    x_ = draw_rows(m_, far);
    y_ = symmetric_ ? x_ : draw_rows(n_, far);
    for (Index i = 0; i < m_; ++i) {
      for (Index j = 0; j < n_; ++j) k_.push_back(entry(&x_[i * d_], &y_[j * d_]));
    }
    for (const double value : k_) magnitude_ = std::max(magnitude_, std::abs(value));
  }

  void run() {
    Factor factor{kernel_.metric, {kernel_.term}, Rows({Matrix::contiguous(x_.data(), m_, d_)})};
    if (!symmetric_) factor.cols = Rows({Matrix::contiguous(y_.data(), n_, d_)});
    Job job{{factor}, kDefaultTolerance<T>};
    if (squared_) {  // as a product of factors, the second a mean of terms
      factor.terms.push_back(kernel_.term);
      job.factors.push_back(factor);
    }
    test_store(job);
    test_matmul(job);
    test_segment_sums(job);
    test_margins(job);
    if (symmetric_) test_gradient(job);
    if (symmetric_) test_quantiles(job.factors[0]);
    if (!symmetric_ && n_ >= m_) test_band(job);
  }

 private:
  Index pick(Index low, Index high) { return low + engine_() % (high - low + 1); }
  double uniform() { return 2.0 * engine_() / engine_.max() - 1; }

  // Two clusters, with some duplicates.
  std::vector<T> draw_rows(Index count, double far) {
    std::vector<T> rows(count * d_);
    for (Index i = 0; i < count; ++i) {
      const double centre = pick(0, 1) ? far : -far;
      const Index twin = pick(0, 9) == 0 ? pick(0, i) : i;
      for (Index k = 0; k < d_; ++k) {
        rows[i * d_ + k] = twin < i ? rows[twin * d_ + k] : centre + 2 * uniform() / sqrt(d_);
      }
    }
    return rows;
  }

  template <class Value>
  double entry(const Value* x, const Value* y) const {
    double squares = 0, absolutes = 0, products = 0;
    for (Index k = 0; k < d_; ++k) {
      const double a = x[k], b = y[k];
      squares += (a - b) * (a - b), absolutes += std::abs(a - b), products += a * b;
    }
    double measure = 0;
    switch (kernel_.metric) {
      case Metric::euclidean:
        measure = sqrt(squares);
        break;
      case Metric::manhattan:
        measure = absolutes;
        break;
      case Metric::dot:
        measure = products;
        break;
    }
    const double value = kernel_.of(measure);
    return squared_ ? value * value : value;
  }

  // For results that each add up this many entries.
  template <class Value>
  void expect(const std::vector<Value>& found, const Doubles& wanted, double entries,
              const char* what) {
    const double allowed = (sizeof(T) == 4 ? 2e-5 : 1e-11) * magnitude_ * sqrt(entries);
    check(std::equal(found.begin(), found.end(), wanted.begin(), wanted.end(),
                     [=](double a, double b) { return std::abs(a - b) <= allowed; }),
          name_ + what);
  }

  void test_store(const Job& job) {
    std::vector<T> stored(m_ * n_);
    store(context_, job, stored.data(), n_);
    expect(stored, k_, 1, "store");
    const Matrix matrix = Matrix::contiguous(stored.data(), m_, n_);
    double largest = 0;
    for (const double value : stored) largest = std::max(largest, std::abs(value));
    check(largest_magnitude(context_, matrix) == largest, name_ + "largest_magnitude");
    if (!symmetric_) return;

    const Index m = pick(1, m_ - 1);
    const auto e = [&](Index i) { return i < m ? 1.0 / m : -1.0 / (m_ - m); };
    Doubles above;
    double trace = 0;
    for (Index i = 0; i < m_; ++i) {
      for (Index j = 0; j < m_; ++j) trace += e(i) * e(j) * k_[i * n_ + j];
      above.insert(above.end(), k_.begin() + i * n_ + i + 1, k_.begin() + (i + 1) * n_);
    }
    expect(Doubles{trace_km(context_, matrix, m)}, {trace}, 1, "trace_km");
    std::vector<T> triangle(above.size());
    store_triangle(context_, job, triangle.data());
    expect(triangle, above, 1, "store_triangle");
  }

  // Compares with a full sort of the same measures.
  void test_quantiles(const Factor& factor) {
    Doubles sorted(m_ * (m_ - 1) / 2);
    store_triangle(context_, {{{factor.metric, {kIdentity}, factor.rows}}, 0}, sorted.data());
    std::erase_if(sorted, [](double measure) { return measure <= 0; });
    if (sorted.empty()) sorted.push_back(0);
    std::sort(sorted.begin(), sorted.end());
    const Doubles shares{0, 0.125, 0.5, 0.75, 1};
    std::vector<std::pair<double, double>> wanted;
    for (const double share : shares) {
      const double place = share * (sorted.size() - 1);
      wanted.emplace_back(sorted[std::floor(place)], sorted[std::ceil(place)]);
    }
    check(measure_quantiles(context_, factor.rows, factor.metric, shares) == wanted,
          name_ + "measure_quantiles");
  }

  void test_matmul(const Job& job) {
    const Index vectors = pick(1, 11);
    std::vector<T> v(m_ * vectors), w(n_ * vectors);
    for (T& value : v) value = uniform();
    for (T& value : w) value = uniform();
    Doubles found(vectors * n_), wanted(vectors * n_);
    Doubles found_mirrored(vectors * m_), wanted_mirrored(vectors * m_);
    for (Index c = 0; c < vectors; ++c) {
      for (Index i = 0; i < m_; ++i) {
        for (Index j = 0; j < n_; ++j) {
          wanted[c * n_ + j] += v[i * vectors + c] * k_[i * n_ + j];
          wanted_mirrored[c * m_ + i] += w[j * vectors + c] * k_[i * n_ + j];
        }
      }
    }
    std::optional<Product<T>> mirrored;
    if (!symmetric_ && vectors % 2) {
      mirrored = Product<T>{{w.data(), vectors, n_, vectors}, found_mirrored.data()};
    }
    matmul<T>(context_, job, {{v.data(), vectors, m_, vectors}, found.data()}, mirrored);
    expect(found, wanted, m_, "matmul");
    if (mirrored) expect(found_mirrored, wanted_mirrored, n_, "mirrored matmul");
  }

  void test_band(const Job& job) {
    const Index width = pick(1, n_ - m_ + 1);
    Doubles found(width * m_), wanted;
    for (Index d = 0; d < width; ++d) {
      for (Index i = 0; i < m_; ++i) wanted.push_back(k_[i * n_ + i + d]);
    }
    store_band<T>(context_, job, {found.data(), m_, width, m_});
    expect(found, wanted, 1, "store_band");
  }

  void test_margins(const Job& job) {
    Doubles rows(margin_outputs(job) * m_), second(margin_outputs(job) * n_);
    Doubles wanted_rows(m_), wanted_second(n_);
    for (Index i = 0; i < m_; ++i) {
      for (Index j = 0; j < n_; ++j) {
        if (!symmetric_ || i != j) wanted_rows[i] += k_[i * n_ + j];
        if (!symmetric_ || i == j) wanted_second[j] += k_[i * n_ + j];
      }
    }
    margins<T>(context_, job, {rows.data(), second.data(), second.data()});
    expect(Doubles(rows.end() - m_, rows.end()), wanted_rows, n_, "row sums");
    expect(Doubles(second.end() - n_, second.end()), wanted_second, m_, "column sums or diagonal");
  }

  // Against a central difference along one random direction that keeps equal rows equal.
  void test_gradient(const Job& job) {
    const PairWeights weights{pick(1, m_ - 1), 1, -0.5, 0.25, pick(0, 1) == 1};
    std::vector<std::vector<T>> found(job.factors.size(), std::vector<T>(m_ * d_));
    std::vector<T*> out;
    for (auto& rows : found) out.push_back(rows.data());
    double total = 0, wanted_total = 0, total_magnitude = 0;
    gradient<T>(context_, job, weights, out, &total);

    constexpr double kStep = 1e-6;
    Doubles ahead(x_.begin(), x_.end()), behind = ahead;
    double slope = 0, magnitude = 0, wanted = 0;
    for (Index i = 0; i < m_ * d_; ++i) {
      const double along = sin(3.0 * x_[i] + i % d_);
      ahead[i] += kStep * along, behind[i] -= kStep * along;
      for (const auto& rows : found) slope += rows[i] * along, magnitude += std::abs(rows[i]);
    }
    for (Index i = 0; i < m_; ++i) {
      for (Index j = 0; j < m_; ++j) {
        const double by_side[] = {weights.first, weights.across, weights.second};
        const double weight = by_side[(i >= weights.split) + (j >= weights.split)];
        if (i == j && !weights.diagonal) continue;
        const double high = entry(&ahead[i * d_], &ahead[j * d_]);
        const double low = entry(&behind[i * d_], &behind[j * d_]);
        wanted += weight * (high - low) / (2 * kStep);
        wanted_total += weight * (high + low) / 2;
        total_magnitude += std::abs(high);
      }
    }
    check(std::abs(slope - wanted) <= 2e-5 * magnitude + 1e-9, name_ + "gradient");
    check(std::abs(total - wanted_total) <= 2e-5 * total_magnitude + 1e-9, name_ + "weighted sum");
  }

  struct Cut {
    std::vector<Index> labels, offsets;
    Doubles weights;

    double weight(Index i) const { return weights.empty() ? 1 : weights[i]; }
  };

  Cut draw_cut(Index rows, Index segments) {
    Cut cut{std::vector<Index>(rows), std::vector<Index>(segments + 1), {}};
    if (pick(0, 1) == 1) cut.weights.resize(rows);
    for (Index& label : cut.labels) label = pick(0, segments - 1);
    for (double& weight : cut.weights) weight = uniform();
    std::vector<Index> order(rows);
    order_by_label(cut.labels, cut.offsets, order.data());
    std::sort(cut.labels.begin(), cut.labels.end());
    return cut;
  }

  void test_segment_sums(const Job& job) {
    const Index block = pick(1, 12), count = block * pick(1, 4);
    const Cut rows = draw_cut(m_, count), cols = symmetric_ ? rows : draw_cut(n_, block);
    Doubles sums(count * block), diagonal(count), wanted_sums = sums, wanted_diagonal = diagonal;
    for (Index i = 0; i < m_; ++i) {
      for (Index j = 0; j < n_; ++j) {
        const Index a = rows.labels[i], b = cols.labels[j];
        const double term = rows.weight(i) * cols.weight(j) * k_[i * n_ + j];
        if (symmetric_ && i == j) {
          wanted_diagonal[a] += term;
        } else if (!symmetric_ || a / block == b / block) {
          wanted_sums[a * block + b % block] += term;
        }
      }
    }
    segment_sums<T>(context_, job,
                    {{rows.offsets, rows.weights},
                     {cols.offsets, cols.weights},
                     block,
                     sums.data(),
                     diagonal.data()});
    expect(sums, wanted_sums, m_ * n_, "segment sums");
    expect(diagonal, wanted_diagonal, m_, "the diagonal's sums");
  }

  std::mt19937 engine_;
  const Kernel& kernel_;
  Context context_;
  std::string name_;
  bool symmetric_, squared_;
  Index m_, n_, d_;
  std::vector<T> x_, y_;
  Doubles k_;
  double magnitude_ = 1;
};

}  // namespace

void test_every_profile_has_a_reference() {
  for (const std::string name : profile_names()) {
    const auto tests_it = [&](const Kernel& kernel) {
      return kernel.term.profile == profile_named(name);
    };
    check(std::any_of(std::begin(kKernels), std::end(kKernels), tests_it),
          "kKernels has a reference for " + name);
  }
}

void test_kernel(const Target& target, int cases) {
  // However few cases are asked for, each kernel gets one.
  for (int number = 0; number < std::max<int>(cases, std::size(kKernels)); ++number) {
    Case<float>(target, number).run();
    Case<double>(target, number).run();
  }
}

}  // namespace shiftgauge::tests
