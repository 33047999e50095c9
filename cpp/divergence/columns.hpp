// The pooled rows of two domains, read one feature at a time.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "kernel/rows.hpp"

namespace shiftgauge {

// The rows whose value of a feature is at most a threshold. A feature of -1 is the empty set.
struct Cut {
  Index feature = -1;
  double threshold = 0;
};

// One feature. Rows that are not listed are 0.
struct Column {
  std::span<const double> values;
  const Index* rows;  // null if all rows are listed, in order

  Index row(Index entry) const { return rows ? rows[entry] : entry; }
};

class Columns {
 public:
  // Dense matrices, stacked.
  explicit Columns(std::vector<Matrix> parts) : parts_(std::move(parts)), width_(parts_[0].cols) {
    for (const Matrix& part : parts_) size_ += part.rows;
  }

  // Compressed sparse columns. No row is listed twice in one column.
  Columns(Index size, std::span<const Index> starts, const Index* rows, const double* values)
      : size_(size),
        width_(std::ssize(starts) - 1),
        starts_(starts),
        rows_(rows),
        values_(values) {}

  Index size() const { return size_; }
  Index width() const { return width_; }
  double entries() const { return parts_.empty() ? starts_.back() : 1.0 * size_ * width_; }

  // The result may point into `scratch`.
  Column read(Index feature, std::vector<double>& scratch) const {
    if (parts_.empty()) {
      const Index begin = starts_[feature];
      return {{values_ + begin, values_ + starts_[feature + 1]}, rows_ + begin};
    }
    scratch.resize(size_);
    double* to = scratch.data();
    for (const Matrix& part : parts_) {
      const double* const values = part.transposed().row(feature, to);
      if (values != to) std::copy_n(values, part.rows, to);
      to += part.rows;
    }
    return {scratch, nullptr};
  }

 private:
  std::vector<Matrix> parts_;
  Index size_ = 0, width_;
  std::span<const Index> starts_;
  const Index* rows_ = nullptr;
  const double* values_ = nullptr;
};

}  // namespace shiftgauge
