// Reads the typed records of _engine/backends/interface.py, by their fields' names.
#pragma once

#include <vector>

#include "bindings/convert.hpp"
#include "kernel/primitives.hpp"

namespace shiftgauge::bindings {

Metric to_metric(py::handle name);
std::vector<Term> to_terms(py::handle terms);
PairWeights to_pair_weights(py::handle record, Index split);

// Float matrices of one width, as a stack of rows.
Rows to_rows(py::handle matrices);

// A Segments record, with its rows sorted by segment.
class SortedSegments {
 public:
  // `samples` are the stacked samples that the record partitions.
  SortedSegments(py::handle record, py::handle samples);

  std::span<const Index> order() const { return order_; }  // empty if the rows stay as they are
  Segments segments() const { return {offsets_, weights_}; }
  Index block() const { return block_; }
  bool folded() const { return folded_; }

 private:
  std::vector<Index> order_, offsets_;
  std::vector<double> weights_;
  Index block_;
  bool folded_ = false;
};

enum class Arithmetic { float32, float64 };

// A Job record. It keeps alive the arrays that its samples gave.
class BoundJob : public Job {
 public:
  explicit BoundJob(py::handle record, std::span<const Index> row_order = {},
                    std::span<const Index> col_order = {});

  // The stacked samples of the record's first factor.
  static py::object row_samples(py::handle record);
  static py::object col_samples(py::handle record);

  bool is_double() const { return arithmetic_ == Arithmetic::float64; }

  // Calls work(T{}) for the type of K's entries, without the GIL.
  template <class Work>
  void run(Work work) const {
    without_gil([&] { is_double() ? work(double{}) : work(float{}); });
  }

 private:
  Rows stacked(py::handle samples, std::span<const Index> order);

  Arithmetic arithmetic_;
  std::vector<py::object> arrays_;
};

}  // namespace shiftgauge::bindings
