// The tile driver: the one loop over a kernel matrix. docs/core.md has the picture.
//
// A tile is cut into slabs of columns that stay in L2, and a slab into strips, one panel of rows
// each, that stay in L1. The driver measures a strip and hands it to a reducer, which has
//
//   void take(Strip<T>&);
//   void end_slab();
#pragma once

#include <memory>
#include <vector>

#include "kernel/grid.hpp"
#include "kernel/measurer.hpp"

namespace shiftgauge {

template <class T>
View<const T> read_only(View<T> view) {
  return {view.data, view.stride, view.rows, view.cols};
}

template <class T>
View<T> columns_from(View<T> view, Index col) {
  return {view.data + col, view.stride, view.rows, view.cols - col};
}

// Rows [row, row + rows) by columns [col, col + cols) of K. Each thread has one.
template <class T>
class Strip {
 public:
  Index row = 0, rows = 0, col = 0, cols = 0;
  // In a symmetric job a strip lies above the diagonal or starts on it. Then its first `rows`
  // columns are a whole square, both triangles included.
  bool on_diagonal = false;

  Strip(const Ops<T>& ops, const std::vector<PackedFactor<T>>& factors, Index slab)
      : ops_(ops), slab_(slab), values_(2 * ops.panel * slab) {
    measurers_.reserve(factors.size());
    for (const auto& factor : factors) measurers_.emplace_back(ops, factor, slab);
  }

  std::vector<Measurer<T>>& measurers() { return measurers_; }

  // Room for the strip's values, padded to whole panels.
  View<T> scratch() const { return {values_.data(), slab_, rows, cols}; }

  // Writes the strip's entries of K to `out`, which may be user memory.
  void evaluate(T* out, Index stride, Index count) const {
    for (const Measurer<T>& factor : measurers_) {
      View<const T> measures = factor.measures();
      measures.cols = count;
      const std::vector<Term>& terms = factor.terms();
      const bool first = &factor == measurers_.data();
      if (first) {
        evaluate_mean(terms, measures, out, stride);
      } else if (terms.size() == 1) {
        ops_.evaluate(terms[0], measures, Merge::multiply, 1, out, stride);
      } else {
        T* const mean = values_.data() + ops_.panel * slab_;
        evaluate_mean(terms, measures, mean, slab_);
        ops_.evaluate(kIdentity, {mean, slab_, rows, count}, Merge::multiply, 1, out, stride);
      }
    }
  }

  // Returns the strip's entries of K, in scratch().
  View<T> values() const {
    evaluate(values_.data(), slab_, round_up(cols, ops_.panel));
    return scratch();
  }

  // Returns the same entries, but leaves them where they are if they are just the measures.
  View<const T> values_in_place() const {
    const std::vector<Term>& terms = measurers_[0].terms();
    if (measurers_.size() == 1 && terms.size() == 1 && terms[0].profile == kIdentity.profile) {
      return measurers_[0].measures();
    }
    return read_only(values());
  }

  // Returns the mean of some terms of one factor, in scratch().
  View<T> values(const Measurer<T>& factor, std::span<const Term> terms) const {
    View<const T> measures = factor.measures();
    measures.cols = round_up(cols, ops_.panel);
    evaluate_mean(terms, measures, values_.data(), slab_);
    return scratch();
  }

 private:
  void evaluate_mean(std::span<const Term> terms, View<const T> measures, T* out,
                     Index stride) const {
    for (std::size_t t = 0; t < terms.size(); ++t) {
      ops_.evaluate(terms[t], measures, t == 0 ? Merge::assign : Merge::blend, T(1) / (t + 1), out,
                    stride);
    }
  }

  const Ops<T>& ops_;
  Index slab_;
  Buffer<T> values_;
  std::vector<Measurer<T>> measurers_;
};

template <class T>
class Driver {
 public:
  Driver(const Context& context, const Job& job, Demands demands)
      : ops_(ops_of<T>(*context.target)),
        symmetric_(job.symmetric()),
        grid_(job, ops_.panel, ops_.slab_bytes, sizeof(T), std::move(demands)),
        parallel_(context, grid_.loop()),
        strips_(parallel_.workers()) {
    factors_.reserve(job.factors.size());
    for (const Factor& factor : job.factors) factors_.emplace_back(context, job, factor);
  }

  const Ops<T>& ops() const { return ops_; }
  const std::vector<PackedFactor<T>>& factors() const { return factors_; }
  Index slab() const { return grid_.slab(); }

  // Runs one reducer that all threads share. It must write each entry of its result only once.
  template <class Reducer>
  void run(const Reducer& reducer) {
    parallel_.for_each([&](Index task, int worker) { sweep(grid_.tile(task), worker, reducer); });
  }

  // Runs reducers whose tiles add up. make() returns one, which also has
  //
  //   void begin_tile(const Tile&);
  //   void commit();                 // adds the tile's sums to the result; called in tile order
  template <class Make>
  void accumulate(Make make) {
    using Reducer = decltype(make());
    std::vector<std::unique_ptr<Reducer>> reducers(parallel_.slots());
    parallel_.in_order(
        [&](Index task, int worker, int slot) {
          if (!reducers[slot]) reducers[slot].reset(new Reducer(make()));
          const Tile tile = grid_.tile(task);
          reducers[slot]->begin_tile(tile);
          sweep(tile, worker, *reducers[slot]);
        },
        [&](int slot) { reducers[slot]->commit(); });
  }

 private:
  template <class Reducer>
  void sweep(const Tile& tile, int worker, Reducer& reducer) {
    if (!strips_[worker]) strips_[worker] = std::make_unique<Strip<T>>(ops_, factors_, slab());
    Strip<T>& strip = *strips_[worker];
    for (Measurer<T>& measurer : strip.measurers()) measurer.begin_tile();

    for (Index col = tile.col_begin; col < tile.col_end; col += slab()) {
      const Index col_end = std::min(col + slab(), tile.col_end);
      for (Index row = tile.row_begin; row < tile.row_end; row += ops_.panel) {
        strip.row = row;
        strip.rows = std::min(ops_.panel, tile.row_end - row);
        strip.col = grid_.upper() ? std::max(col, row) : col;
        strip.cols = std::min(col_end, grid_.reach(row)) - strip.col;
        strip.on_diagonal = symmetric_ && strip.col == row;
        if (strip.cols <= 0) continue;
        for (Measurer<T>& measurer : strip.measurers()) {
          measurer.measure(row, strip.rows, strip.col, strip.cols);
        }
        reducer.take(strip);
      }
      reducer.end_slab();
    }
  }

  const Ops<T>& ops_;
  bool symmetric_;
  Grid grid_;
  Parallel parallel_;
  std::vector<PackedFactor<T>> factors_;
  std::vector<std::unique_ptr<Strip<T>>> strips_;
};

}  // namespace shiftgauge
