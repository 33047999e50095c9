// The reducer for the gradient of a weighted sum of K's entries.
//
// With G the weights times the kernel's slopes, row j is pulled by the sum over i of
// G_ij (z_i - z_j). That is a matrix product, less z_j times a column sum, wherever the inner
// products gave the distances. Where those cancelled this would too, so it takes differences.
//
// The product is taken strip by strip, in memory that is linear in the rows. For a few wide rows
// that is slow, since each short sum is added to memory. G is then stored, and multiplied once.
#include "kernel/driver.hpp"
#include "kernel/partial_sums.hpp"

namespace shiftgauge {
namespace {

constexpr Index kMostStored = 4096, kMostStoredByColumn = 32;  // rows

bool is_stored(Index size, Index width) {
  return size <= std::min(kMostStored, kMostStoredByColumn * width);
}

// Holds one factor's rows and the pulls on them, which all threads share.
template <class T>
struct Operand {
  Index size, width;
  Buffer<T> rows;             // centred, row by row, each followed by a 1
  Buffer<T> stored;           // if G is stored, its entries that took no differences
  std::vector<double> pulls;  // of the rest, as width + 1 by size; the last are the column sums

  Operand(const Context& context, const PackedFactor<T>& packed)
      : size(packed.factor().rows.size()), width(packed.factor().rows.width()) {
    if (packed.direct()) return;
    const Ops<T>& ops = ops_of<T>(*context.target);
    const Index stride = width + 1;
    rows = Buffer<T>(size * stride);
    if (is_stored(size, width)) stored = Buffer<T>(size * size);
    const auto unpack = [&](Index begin, Index end) {
      for (Index first = begin * ops.panel; first < end * ops.panel; first += ops.panel) {
        const Index count = std::min(ops.panel, size - first);
        T* const to = rows.data() + first * stride;
        ops.transpose({packed.rows().from(first).values, ops.panel, width, count}, to, stride);
        for (Index i = 0; i < count; ++i) to[i * stride + width] = 1;
      }
    };
    for_ranges(context, ceil_div(size, ops.panel), ops.panel * stride * kMemoryCost, unpack);
  }

  View<const T> from(Index row, Index count) const {
    return {rows.data() + row * (width + 1), width + 1, count, width + 1};
  }
};

template <class T>
class GradientReducer {
 public:
  // weights[s, j] is the weight between column j and the rows before (s = 0) or after the split.
  GradientReducer(const Driver<T>& driver, const Job& job, const PairWeights& request,
                  View<const T> weights, std::vector<Operand<T>>& operands, double* total)
      : ops_(driver.ops()),
        job_(job),
        request_(request),
        weights_(weights),
        operands_(operands),
        total_(total),
        sums_(2 * driver.slab()),
        slopes_(driver.slab() * ops_.panel),
        mirrored_(driver.slab() * ops_.panel),
        by_column_(operands.size()),
        by_row_(operands.size()) {}

  void begin_tile(const Tile& tile) {
    tile_ = tile;
    tile_total_ = 0;
    has_pulls_.assign(operands_.size(), false);
  }

  void take(Strip<T>& strip) {
    if (total_) add_values(strip);
    for (std::size_t f = 0; f < operands_.size(); ++f) {
      // Each entry also stands for its mirror image below the diagonal. A square on the diagonal
      // holds both already, so it is skipped.
      const View<const T> g = weighted_slopes(strip, f);
      Measurer<T>& measurer = strip.measurers()[f];
      if (operands_[f].stored.data()) {
        store_slopes(strip, g, operands_[f], measurer.took_differences());
        if (!measurer.took_differences()) continue;
      }
      const Index skipped = strip.on_diagonal ? strip.rows : 0;
      const View<const T> above = columns_from(g, skipped);
      ops_.transpose(above, mirrored_.data(), ops_.panel);
      const View<const T> below{mirrored_.data(), ops_.panel, above.cols, above.rows};

      PartialSums &columns = by_column_[f], &rows = by_row_[f];
      if (!has_pulls_[f]) {
        columns.reset(tile_.col_begin, tile_.col_end, operands_[f].width + 1, ops_.panel);
        rows.reset(tile_.row_begin, tile_.row_end, operands_[f].width + 1, ops_.panel);
        has_pulls_[f] = true;
      }
      if (!measurer.took_differences()) {
        ops_.multiply(operands_[f].from(strip.row, strip.rows), g, columns.at(strip.col),
                      columns.stride());
        ops_.multiply(operands_[f].from(strip.col + skipped, below.rows), below, rows.at(strip.row),
                      rows.stride());
        continue;
      }
      const Metric metric = job_.factors[f].metric;
      const Index width = operands_[f].width;
      const T* const own = measurer.original_rows(strip.row);
      for (Index j = 0; j < strip.cols; j += ops_.panel) {
        const T* const other = measurer.original_cols(strip.col + j);
        ops_.pull(metric, own, other, width, columns_from(g, j), columns.at(strip.col + j),
                  columns.stride());
        if (j < skipped) continue;
        const View<const T> part{below.data + (j - skipped) * ops_.panel, ops_.panel,
                                 std::min(ops_.panel, strip.cols - j), strip.rows};
        ops_.pull(metric, other, own, width, part, rows.at(strip.row), rows.stride());
      }
    }
  }

  void end_slab() {}

  void commit() {
    if (total_) *total_ += tile_total_;
    for (std::size_t f = 0; f < operands_.size(); ++f) {
      if (!has_pulls_[f]) continue;
      operands_[f].pulls.resize((operands_[f].width + 1) * job_.rows());
      by_column_[f].add_to(operands_[f].pulls.data(), job_.rows());
      by_row_[f].add_to(operands_[f].pulls.data(), job_.rows());
    }
  }

 private:
  // Returns how many of the strip's rows are before the split.
  Index split_of(const Strip<T>& strip) const {
    return std::clamp<Index>(request_.split - strip.row, 0, strip.rows);
  }

  void add_values(Strip<T>& strip) {
    const View<T> k = strip.values();
    if (strip.on_diagonal && !request_.diagonal) {
      for (Index i = 0; i < k.rows; ++i) k.data[i * k.stride + i] = 0;
    }
    const Index split = split_of(strip), padded = round_up(k.cols, ops_.panel);
    double *const early = sums_.data(), *const late = early + padded;
    std::fill_n(early, 2 * padded, 0);
    ops_.column_sums(kIdentity, {k.data, k.stride, split, k.cols}, nullptr, early);
    ops_.column_sums(kIdentity, {k.data + split * k.stride, k.stride, k.rows - split, k.cols},
                     nullptr, late);
    for (Index j = 0; j < k.cols; ++j) {
      const double sum = strip.col + j < request_.split
                             ? request_.first * early[j] + request_.across * late[j]
                             : request_.across * early[j] + request_.second * late[j];
      tile_total_ += strip.on_diagonal && j < k.rows ? sum : 2 * sum;
    }
  }

  // Writes the strip and its mirror image to the stored G; or zeros, if it is taken another way.
  void store_slopes(const Strip<T>& strip, View<const T> g, Operand<T>& operand, bool zeros) const {
    const Index size = operand.size;
    T* const corner = operand.stored.data() + strip.row * size + strip.col;
    for (Index i = 0; i < g.rows; ++i) {
      if (zeros) {
        std::fill_n(corner + i * size, g.cols, 0);
      } else {
        std::copy_n(g.data + i * g.stride, g.cols, corner + i * size);
      }
    }
    const Index skipped = strip.on_diagonal ? g.rows : 0;
    ops_.transpose({corner + skipped, size, g.rows, g.cols - skipped},
                   operand.stored.data() + (strip.col + skipped) * size + strip.row, size);
  }

  // Returns the weights, times this factor's slopes, times the other factors' values.
  View<const T> weighted_slopes(Strip<T>& strip, std::size_t f) {
    const Index stride = strip.scratch().stride, padded = round_up(strip.cols, ops_.panel);
    T* const g = slopes_.data();
    const auto scale = [&](const T* by, Index by_stride, Index begin, Index end) {
      ops_.evaluate(kIdentity, {by, by_stride, end - begin, padded}, Merge::multiply, 1,
                    g + begin * stride, stride);
    };
    const Measurer<T>& own = strip.measurers()[f];
    for (std::size_t t = 0; t < own.terms().size(); ++t) {
      ops_.slopes(own.terms()[t], own.measures(), T(1) / (t + 1), g, stride);
    }
    for (const Measurer<T>& other : strip.measurers()) {
      if (&other != &own) scale(strip.values(other, other.terms()).data, stride, 0, strip.rows);
    }
    const Index split = split_of(strip);
    scale(weights_.data + strip.col, 0, 0, split);
    scale(weights_.data + weights_.stride + strip.col, 0, split, strip.rows);
    if (strip.on_diagonal && !(request_.diagonal && job_.factors[f].metric == Metric::dot)) {
      for (Index i = 0; i < strip.rows; ++i) g[i * stride + i] = 0;
    }
    return {g, stride, strip.rows, strip.cols};
  }

  const Ops<T>& ops_;
  const Job& job_;
  const PairWeights& request_;
  View<const T> weights_;
  std::vector<Operand<T>>& operands_;
  double* total_;
  std::vector<double> sums_;
  Buffer<T> slopes_, mirrored_;
  std::vector<PartialSums> by_column_, by_row_;
  Tile tile_{};
  double tile_total_ = 0;
  std::vector<bool> has_pulls_;
};

// Sets `out` to the pulls of the stored G, times a factor.
template <class T>
void write_stored_pulls(const Context& context, const Operand<T>& operand, bool dot, double factor,
                        T* out) {
  const Index size = operand.size, width = operand.width;
  T* const g = operand.stored.data();
  // With minus the rows' sums on its diagonal, G times the rows is the sum of their differences.
  for (Index i = 0; i < size && !dot; ++i) {
    g[i * size + i] = -ops_of<T>(*context.target).sum(g + i * size, size);
  }
  Matrix rows = Matrix::contiguous(operand.rows.data(), size, width);
  rows.row_stride = width + 1;
  const Term scaled{profile_named("polynomial"), factor, 1, 0};
  const Job product{{{Metric::dot,
                      {scaled},
                      Rows({Matrix::contiguous(g, size, size)}),
                      Rows({rows.transposed()})}},
                    0};
  Context finishing = context;
  if (context.poll) finishing.poll = [&](double) { context.poll(1); };
  store(finishing, product, out, width);
}

// Adds the other pulls, times a factor, to `out`; or sets it to them, if G was not stored.
template <class T>
void add_pulls(const Context& context, const Operand<T>& operand, bool dot, double factor, T* out) {
  const Index size = operand.size, width = operand.width;
  const double* const sums = &operand.pulls[width * size];
  const bool adds = operand.stored.data();
  for_ranges(context, size, width * kMemoryCost, [&](Index begin, Index end) {
    const Buffer<double> pulls((end - begin) * width);
    context.target->float64.transpose({&operand.pulls[begin], size, width, end - begin},
                                      pulls.data(), width);
    for (Index j = begin; j < end; ++j) {
      const double* const pull = pulls.data() + (j - begin) * width;
      const T* const own = dot || sums[j] == 0 ? nullptr : operand.from(j, 1).data;
      T* const row = out + j * width;
      for (Index k = 0; k < width; ++k) {
        row[k] = (adds ? row[k] : 0) + factor * (own ? pull[k] - sums[j] * own[k] : pull[k]);
      }
    }
  });
}

}  // namespace

template <class T>
void gradient(const Context& context, const Job& job, const PairWeights& request,
              std::span<T* const> out, double* total) {
  Index width = 0;  // of the factors that are multiplied strip by strip
  for (const Factor& factor : job.factors) {
    if (!is_stored(job.rows(), factor.rows.width())) width += factor.rows.width() + 1;
  }
  Driver<T> driver(context, job,
                   {.extra_cost = 2.0 * width + 8 + (width ? 0 : kMemoryCost),
                    .column_bytes = width * Index{8 + sizeof(T)}});
  std::vector<Operand<T>> operands;
  for (const PackedFactor<T>& packed : driver.factors()) operands.emplace_back(context, packed);

  // The weights are scaled so that the largest is 1. Otherwise small weights could push small
  // slopes out of T's range.
  const double unit =
      std::max({std::abs(request.first), std::abs(request.across), std::abs(request.second)});
  const Index size = job.rows(), padded = round_up(size, driver.ops().panel);
  std::vector<T> weights(2 * padded);
  for (Index j = 0; j < size; ++j) {
    weights[j] = (j < request.split ? request.first : request.across) / unit;
    weights[padded + j] = (j < request.split ? request.across : request.second) / unit;
  }
  driver.accumulate([&] {
    return GradientReducer<T>(driver, job, request, {weights.data(), padded, 2, size}, operands,
                              total);
  });

  for (std::size_t f = 0; f < operands.size(); ++f) {
    const bool dot = job.factors[f].metric == Metric::dot;
    const double factor = (dot ? 2 : -2) * unit;
    if (operands[f].stored.data()) write_stored_pulls(context, operands[f], dot, factor, out[f]);
    if (!operands[f].pulls.empty()) add_pulls(context, operands[f], dot, factor, out[f]);
  }
}

template void gradient(const Context&, const Job&, const PairWeights&, std::span<float* const>,
                       double*);
template void gradient(const Context&, const Job&, const PairWeights&, std::span<double* const>,
                       double*);

}  // namespace shiftgauge
