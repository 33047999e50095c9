// The one copy of the data that a job makes: panels in the layout that the micro-kernels read.
#pragma once

#include <optional>
#include <vector>

#include "kernel/guard.hpp"
#include "kernel/rounded.hpp"
#include "runtime/buffer.hpp"

namespace shiftgauge {

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
inline Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

// Packs one panel at a time, whatever the layout and type of the rows.
template <class T>
class PanelPacker {
 public:
  PanelPacker(const Ops<T>& ops, const Rows& rows)
      : ops_(ops), rows_(rows), scratch_(ops.panel * rows.width()), pointers_(ops.panel) {}

  void pack(Index first, const T* centre, T* panel) {
    const Index count = std::min(ops_.panel, rows_.size() - first), width = rows_.width();
    if (const View<const T> stored = rows_.by_feature<T>(first, count); stored.data) {
      return ops_.pack_columns(stored, centre, panel);
    }
    rows_.rows(first, count, scratch_.data(), pointers_.data());
    ops_.pack(pointers_.data(), count, width, centre, panel);
  }

 private:
  const Ops<T>& ops_;
  const Rows& rows_;
  Buffer<T> scratch_;
  std::vector<const T*> pointers_;
};

template <class T>
class PackedRows {
 public:
  // Given a centre, it subtracts that and computes norms. Given a guard too, it computes
  // thresholds.
  PackedRows(const Context& context, const Rows& rows, const T* centre, const Guard* guard);

  // Returns the panels from this row on. The row must be a panel's first.
  Panels<T> from(Index row) const {
    return {values_.data() + row * width_, half_norms_.data() ? half_norms_.data() + row : nullptr,
            guarded_ ? thresholds_.data() + row : nullptr};
  }

 private:
  Index width_;
  Buffer<T> values_, half_norms_, thresholds_;
  bool guarded_ = false;
};

template <class T>
class PackedFactor {
 public:
  PackedFactor(const Context& context, const Job& job, const Factor& factor);

  const Factor& factor() const { return factor_; }
  // Whether the panels hold the rows as they are, to be measured by direct differences.
  bool direct() const { return direct_; }
  // If the job is in integers, this stands in for rows() and cols(). Otherwise it is null.
  const RoundedFactor<T>* rounded() const { return rounded_ ? &*rounded_ : nullptr; }
  const PackedRows<T>& rows() const { return rows_ ? *rows_ : *cols_; }
  const PackedRows<T>& cols() const { return *cols_; }

 private:
  const Factor& factor_;
  bool direct_;
  std::optional<PackedRows<T>> rows_, cols_;
  std::optional<RoundedFactor<T>> rounded_;
};

}  // namespace shiftgauge
