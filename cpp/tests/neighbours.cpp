// Neighbours and balls against plain loops, on whole numbers, where many distances tie.
#include "kernel/neighbours.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "tests/check.hpp"

namespace shiftgauge::tests {
namespace {

template <class T>
void test_case(const Target& target, Index size, Index width, Index k) {
  std::mt19937 engine(size);
  std::vector<T> x(size * width);
  for (T& value : x) value = engine() % 3;
  std::vector<Index> keys(size), found(size * k);
  std::iota(keys.rbegin(), keys.rend(), 0);
  std::vector<double> distances(size * k, INFINITY), radii;

  const Context context{.target = &target, .threads = 2, .poll = {}};
  const Rows rows({Matrix::contiguous(x.data(), size, width)});
  Job job{{{Metric::euclidean, {{profile_named("identity"), 1, 1, 0}}, rows}}, 1e-4};
  nearest<T>(context, job, {keys, {distances.data(), k, size, k}, found.data()}, std::nullopt);

  bool are_nearest = true;
  std::vector<Index> wanted;
  for (Index i = 0; i < size; ++i) {
    std::vector<std::pair<double, Index>> others;
    for (Index j = 0; j < size; ++j) {
      double sum = 0;
      for (Index c = 0; c < width; ++c) sum += std::pow(x[i * width + c] - x[j * width + c], 2);
      if (j != i) others.emplace_back(sum, keys[j]);
    }
    std::sort(others.begin(), others.end());
    for (Index n = 0; n < k; ++n) {
      are_nearest &= others[n] == std::pair(distances[i * k + n], found[i * k + n]);
    }
    radii.push_back(others[k - 1].first);
    const auto is_inside = [&](const auto& other) { return other.first <= radii.back(); };
    wanted.push_back(1 + std::count_if(others.begin(), others.end(), is_inside));
  }
  check(are_nearest, std::string("the nearest neighbours on ") + target.name);

  job.factors[0].cols = rows;
  std::vector<Index> of_rows(size), of_cols(size), inside(2 * size);
  count_in_balls<T>(context, job, {radii, of_rows.data(), inside.data()},
                    {radii, of_cols.data(), inside.data() + size});
  check(of_rows == wanted && of_cols == wanted, std::string("the balls on ") + target.name);
}

}  // namespace

void test_neighbours(const Target& target) {
  test_case<float>(target, 7, 2, 6);
  test_case<float>(target, 301, 19, 4);
  test_case<double>(target, 130, 5, 9);
}

}  // namespace shiftgauge::tests
