// The reducer for sums over pairs of segments.
//
// Rows of one segment are added into a sum per column, in vectors and with no regard to the
// columns' segments. Only when the row segment or the slab ends are those sums split at the
// columns' boundaries. So segments may have any length, and need no padding.
#include "kernel/driver.hpp"

namespace shiftgauge {
namespace {

Index segment_of(const Segments& segments, Index row) {
  const auto offsets = segments.offsets;
  return std::upper_bound(offsets.begin(), offsets.end(), row) - offsets.begin() - 1;
}

// Returns one past the last segment in the same diagonal block.
Index block_end(const SegmentSums& request, Index segment) {
  return (segment / request.block + 1) * request.block;
}

// Returns the row of the result that holds a segment's sums.
Index result_row(const SegmentSums& request, Index output, Index segment) {
  return output * request.result_rows() + (request.folded ? segment % request.block : segment);
}

inline double weighted_sum(const double* values, const double* weights, Index count) {
  if (count == 1 && !weights) return values[0];
  double sums[4] = {};
  Index j = 0;
  if (!weights) {
    for (; j + 4 <= count; j += 4) {
      for (int chain = 0; chain < 4; ++chain) sums[chain] += values[j + chain];
    }
  }
  for (; j < count; ++j) sums[0] += weights ? values[j] * weights[j] : values[j];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class T>
class SegmentReducer {
 public:
  SegmentReducer(const Driver<T>& driver, const Job& job, const SegmentSums& request)
      : ops_(driver.ops()),
        job_(job),
        request_(request),
        outputs_(segment_outputs(job)),
        slab_(driver.slab()),
        column_sums_(outputs_ * slab_),
        squares_(job.symmetric() ? outputs_ * ops_.panel * ops_.panel : 0) {
    runs_.reserve(kUsualEntries);
    entries_.reserve(kUsualEntries);
  }

  void begin_tile(const Tile& tile) {
    is_alone_ = tile.row_end - tile.row_begin == job_.rows() &&
                tile.col_end - tile.col_begin == job_.cols();
    slab_begin_ = tile.col_begin;
  }

  void take(Strip<T>& strip) {
    // A single factor's terms are applied as they are added up; a product must be formed first.
    const bool product = job_.factors.size() > 1;
    const Term* const terms = product ? &kIdentity : job_.factors[0].terms.data();
    const View<const T> source =
        product ? read_only(strip.values()) : strip.measurers()[0].measures();
    if (strip.on_diagonal) take_squares(strip, terms, source);

    const auto offsets = request_.rows.offsets;
    for (Index i = strip.row, end; i < strip.row + strip.rows; i = end) {
      if (segment_ < 0 || i >= offsets[segment_ + 1]) {
        flush();
        segment_ = segment_of(request_.rows, i);
      }
      end = std::min(offsets[segment_ + 1], strip.row + strip.rows);
      add_rows(strip, terms, source, i - strip.row, end - i);
    }
  }

  void end_slab() {
    flush();
    slab_begin_ += slab_;
  }

  void commit() {
    const double* from = entries_.data();
    for (const Run& run : runs_) {
      for (Index i = 0; i < run.count; ++i) run.to[i] += from[i];
      from += run.count;
    }
    runs_.clear();
    entries_.clear();
  }

 private:
  static constexpr Index kUsualEntries = 64;  // a small job needs no more, so it allocates once

  // Consecutive places in the result, whose entries wait for commit().
  struct Run {
    double* to;
    Index count;
  };

  // Returns where to write the entries for these places.
  double* add_run(double* to, Index count) {
    runs_.push_back({to, count});
    entries_.resize(entries_.size() + count);
    return entries_.data() + entries_.size() - count;
  }

  static const double* weights_from(const Segments& segments, Index row) {
    return segments.weights.empty() ? nullptr : segments.weights.data() + row;
  }

  T* square(Index output) { return squares_.data() + output * ops_.panel * ops_.panel; }

  // Evaluates the square that a strip starts with, and records the sums along its diagonal.
  void take_squares(const Strip<T>& strip, const Term* terms, View<const T> source) {
    const Segments& rows = request_.rows;
    const double* const weights = weights_from(rows, strip.row);
    const Index first_segment = segment_of(rows, strip.row), panel = ops_.panel;
    for (Index output = 0; output < outputs_; ++output) {
      T* const values = square(output);
      ops_.evaluate(terms[output], {source.data, source.stride, strip.rows, panel}, Merge::assign,
                    1, values, panel);
      for (Index i = 0, segment = first_segment; i < strip.rows; ++segment) {
        double sum = 0;
        const Index end = std::min(strip.rows, rows.offsets[segment + 1] - strip.row);
        for (; i < end; ++i) {
          sum += values[i * panel + i] * (weights ? weights[i] * weights[i] : 1);
        }
        *add_run(request_.diagonal + result_row(request_, output, segment), 1) = sum;
      }
    }
  }

  void add_rows(const Strip<T>& strip, const Term* terms, View<const T> source, Index first,
                Index count) {
    const double* const weights = weights_from(request_.rows, strip.row + first);
    const Index panel = ops_.panel, skipped = strip.on_diagonal ? panel : 0;
    const View<const T> rows{source.data + first * source.stride, source.stride, count, strip.cols};
    for (Index output = 0; output < outputs_; ++output) {
      double* const sums = &column_sums_[output * slab_ + strip.col - slab_begin_];
      if (strip.on_diagonal) {
        ops_.upper_column_sums({square(output) + first * panel, panel, count, panel}, first,
                               weights, sums);
      }
      if (strip.cols > skipped) {
        ops_.column_sums(terms[output], columns_from(rows, skipped), weights, sums + skipped);
      }
    }
    if (touched_end_ == 0) touched_begin_ = strip.col;
    touched_end_ = strip.col + strip.cols;
  }

  // Splits the column sums of the current row segment among the column segments, and clears them.
  void flush() {
    if (segment_ < 0) return;
    const Segments& cols = request_.cols;
    const bool symmetric = job_.symmetric();
    const Index last = symmetric ? block_end(request_, segment_) : cols.count();
    const Index base = last - request_.block;
    const Index first = std::max(segment_of(cols, touched_begin_), symmetric ? segment_ : 0);
    const Index end = std::max(first, std::min(last, segment_of(cols, touched_end_ - 1) + 1));
    for (Index output = 0; output < outputs_; ++output) {
      double* const sums = &column_sums_[output * slab_];
      double* const row = request_.sums + result_row(request_, output, segment_) * request_.block;
      double* const entries = add_run(row + (first - base), end - first);
      for (Index b = first; b < end; ++b) {
        const Index begin = std::max(cols.offsets[b], touched_begin_);
        const Index count = std::min(cols.offsets[b + 1], touched_end_) - begin;
        entries[b - first] =
            weighted_sum(sums + (begin - slab_begin_), weights_from(cols, begin), count);
      }
      std::fill(sums + (touched_begin_ - slab_begin_),
                sums + round_up(touched_end_ - slab_begin_, ops_.panel), 0.0);
    }
    segment_ = -1;
    touched_end_ = 0;
    if (is_alone_) commit();
  }

  const Ops<T>& ops_;
  const Job& job_;
  const SegmentSums& request_;
  Index outputs_, slab_;
  std::vector<double> column_sums_;
  Buffer<T> squares_;
  std::vector<Run> runs_;
  std::vector<double> entries_;
  bool is_alone_ = false;  // whether the tile is the whole job, so that its sums need not wait
  Index slab_begin_ = 0;
  Index segment_ = -1;                         // the row segment that column_sums_ belongs to
  Index touched_begin_ = 0, touched_end_ = 0;  // the columns that hold sums
};

// Turns sums over i < j into sums over i != j.
void mirror(double* sums, Index blocks, Index side) {
  for (; blocks > 0; --blocks, sums += side * side) {
    for (Index a = 0; a < side; ++a) {
      for (Index b = 0; b < a; ++b) sums[a * side + b] = sums[b * side + a];
      sums[a * side + a] *= 2;
    }
  }
}

}  // namespace

Index segment_outputs(const Job& job) {
  return job.factors.size() == 1 ? std::ssize(job.factors[0].terms) : 1;
}

template <class T>
void segment_sums(const Context& context, const Job& job, const SegmentSums& request) {
  const Segments& rows = request.rows;
  Demands demands;
  if (job.symmetric() && request.block < rows.count()) {
    const Index panel = ops_of<T>(*context.target).panel;
    for (Index row = 0; row < job.rows(); row += panel) {
      const Index last = segment_of(rows, std::min(row + panel, job.rows()) - 1);
      demands.reach.push_back(rows.offsets[block_end(request, last)]);
    }
  }
  Driver<T> driver(context, job, std::move(demands));
  driver.accumulate([&] { return SegmentReducer<T>(driver, job, request); });
  if (job.symmetric()) {
    const Index blocks = segment_outputs(job) * request.result_rows() / request.block;
    mirror(request.sums, blocks, request.block);
  }
}

template void segment_sums<float>(const Context&, const Job&, const SegmentSums&);
template void segment_sums<double>(const Context&, const Job&, const SegmentSums&);

}  // namespace shiftgauge
