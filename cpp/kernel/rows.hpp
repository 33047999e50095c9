// Views of the caller's data. They own nothing and are only read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "simd/target.hpp"

namespace shiftgauge {

// The integers that a job's rows may be stored as.
enum class SmallInteger { none, int8, uint8, int16, uint16 };

// A matrix of float32, float64 or small integers, in any layout. Strides count elements.
struct Matrix {
  const void* data;
  bool is_double;
  Index rows, cols;
  Index row_stride, col_stride;
  SmallInteger integer = SmallInteger::none;

  template <class T>
  static Matrix contiguous(const T* data, Index rows, Index cols) {
    return {data, sizeof(T) == sizeof(double), rows, cols, cols, 1};
  }

  template <class T>
  bool holds() const {
    return integer == SmallInteger::none && is_double == (sizeof(T) == sizeof(double));
  }

  Matrix transposed() const {
    return {data, is_double, cols, rows, col_stride, row_stride, integer};
  }

  // Row i as contiguous T: in place if it is stored that way, else copied to `scratch`.
  template <class T>
  const T* row(Index i, T* scratch) const {
    switch (integer) {
      case SmallInteger::int8:
        return read<T, std::int8_t>(i, scratch);
      case SmallInteger::uint8:
        return read<T, std::uint8_t>(i, scratch);
      case SmallInteger::int16:
        return read<T, std::int16_t>(i, scratch);
      case SmallInteger::uint16:
        return read<T, std::uint16_t>(i, scratch);
      case SmallInteger::none:
        break;
    }
    return is_double ? read<T, double>(i, scratch) : read<T, float>(i, scratch);
  }

 private:
  template <class T, class Stored>
  const T* read(Index i, T* scratch) const {
    const Stored* const from = static_cast<const Stored*>(data) + i * row_stride;
    if constexpr (sizeof(T) == sizeof(Stored)) {
      if (col_stride == 1 || cols == 1) return from;
    }
    for (Index k = 0; k < cols; ++k) scratch[k] = static_cast<T>(from[k * col_stride]);
    return scratch;
  }
};

// Matrices of equal width stacked on one another, or a selection of those rows in a given order.
class Rows {
 public:
  explicit Rows(std::vector<Matrix> parts, std::span<const Index> order = {})
      : parts_(std::move(parts)), order_(order) {
    ends_.reserve(parts_.size());
    for (const Matrix& part : parts_)
      ends_.push_back(part.rows + (ends_.empty() ? 0 : ends_.back()));
  }

  Index size() const { return order_.empty() ? ends_.back() : std::ssize(order_); }
  Index width() const { return parts_.front().cols; }
  bool any_double() const {
    return std::any_of(parts_.begin(), parts_.end(), [](const Matrix& m) { return m.is_double; });
  }

  // Returns row i, as Matrix::row does.
  template <class T>
  const T* row(Index i, T* scratch) const {
    if (!order_.empty()) i = order_[i];
    const Place place = locate(i);
    return place.part->row(place.row, scratch);
  }

  // Returns row i if it is stored as contiguous T, and otherwise null.
  template <class T>
  const T* in_place(Index i) const {
    const auto [part, row] = locate(order_.empty() ? i : order_[i]);
    if (!part->template holds<T>() || part->col_stride != 1) return nullptr;
    return static_cast<const T*>(part->data) + row * part->row_stride;
  }

  // Returns `count` rows as [feature, row], in place; or a null view, if they are not stored so.
  template <class T>
  View<const T> by_feature(Index first, Index count) const {
    if (!order_.empty()) return {};
    const auto [part, row] = locate(first);
    if (!part->template holds<T>() || part->row_stride != 1 || row + count > part->rows) return {};
    return {static_cast<const T*>(part->data) + row, part->col_stride, part->cols, count};
  }

  // Sets out[i] to row first + i, for `count` rows. `scratch` has room for them all.
  template <class T>
  void rows(Index first, Index count, T* scratch, const T** out) const {
    const Index step = width();
    if (!order_.empty()) {
      for (Index i = 0; i < count; ++i) out[i] = row(first + i, scratch + i * step);
      return;
    }
    for (Index i = 0; i < count;) {
      const Place place = locate(first + i);
      const Matrix part = *place.part;
      for (Index r = place.row; r < part.rows && i < count; ++r, ++i) {
        out[i] = part.row(r, scratch + i * step);
      }
    }
  }

 private:
  struct Place {
    const Matrix* part;
    Index row;
  };

  // Returns where row i of the stack is stored.
  Place locate(Index i) const {
    const auto part = std::upper_bound(ends_.begin(), ends_.end(), i) - ends_.begin();
    return {&parts_[part], i - ends_[part] + parts_[part].rows};
  }

  std::vector<Matrix> parts_;
  std::vector<Index> ends_;
  std::span<const Index> order_;
};

}  // namespace shiftgauge
