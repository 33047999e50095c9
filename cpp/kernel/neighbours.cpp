// The reducer that passes close pairs on, and the two things that take them.
#include "kernel/neighbours.hpp"

#include <atomic>
#include <cmath>
#include <limits>
#include <thread>

#include "kernel/driver.hpp"

namespace shiftgauge {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr Index kSpare = 6;  // room in each row's list for pairs that are too close to call

// Says how far apart two measures of one distance can be, and gives the distance itself.
template <class T>
class Ruler {
 public:
  Ruler(const Job& job, bool of_cols)
      : own_(of_cols ? *job.factors[0].cols : job.factors[0].rows),
        other_(of_cols || job.symmetric() ? job.factors[0].rows : *job.factors[0].cols),
        doubt_(1 + 3 * job.tolerance + 2 * own_.width() * std::numeric_limits<T>::epsilon()),
        underflow_(own_.width() * std::numeric_limits<T>::min()) {}

  // A pair whose measure is at least this is surely further than one that has the given measure.
  T beyond(double measure) const { return measure * doubt_ + underflow_; }

  // The other rows lie anywhere in memory, so all that a row needs are asked for at once.
  void prefetch(Index other) const {
    constexpr Index kLine = 64 / sizeof(T), kLines = 8;
    if (const T* const row = other_.template in_place<T>(other)) {
      const Index end = std::min(own_.width(), kLines * kLine);
      for (Index k = 0; k < end; k += kLine) __builtin_prefetch(row + k);
    }
  }

  double distance(Index row, Index other) const {
    thread_local std::vector<T> scratch;
    const Index width = own_.width();
    scratch.resize(2 * width);
    const T* const a = own_.row(row, scratch.data());
    const T* const b = other_.row(other, scratch.data() + width);
    constexpr int kChains = 8;  // They let the compiler use vectors.
    double sums[kChains] = {}, total = 0;
    const auto square = [&](Index k) { return (double{a[k]} - b[k]) * (double{a[k]} - b[k]); };
    Index k = 0;
    for (; k + kChains <= width; k += kChains) {
      for (int c = 0; c < kChains; ++c) sums[c] += square(k + c);
    }
    for (; k < width; ++k) total += square(k);
    for (const double sum : sums) total += sum;
    return total;
  }

 private:
  const Rows &own_, &other_;
  double doubt_, underflow_;
};

// Keeps the candidates for each row's nearest, in the order of their measures. Threads share it.
template <class T>
class Shortlists {
 public:
  Shortlists(const Job& job, bool of_cols, const Nearest& out, std::span<const Index> other_keys)
      : ruler_(job, of_cols),
        out_(out),
        other_keys_(other_keys),
        k_(out.distances.cols),
        room_(k_ + kSpare),
        bounds_(out.distances.rows),
        states_(out.distances.rows),
        entries_(out.distances.rows * room_) {
    for (Index row = 0; row < std::ssize(bounds_); ++row) tighten(row, last_distance(row) / 2);
  }

  T bound(Index row) const { return bounds_[row].load(kRelaxed); }

  void prefetch(Index row) const {
    const Entry* const list = entries_.data() + row * room_;
    for (const Entry* entry : {list, list + k_ / 2, list + k_}) __builtin_prefetch(entry, 1);
  }

  void offer(Index row, Index other, T measure) {
    if (measure >= bound(row)) return;
    State& state = states_[row];
    while (state.is_locked.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    // Nothing beats a copy but a copy with a lower key. That spares a sample of copies much work.
    if (!state.has_k_copies || other_keys_[other] < out_.found[row * k_ + k_ - 1]) {
      insert(row, state, {measure, static_cast<std::uint32_t>(other)});
    }
    state.is_locked.store(false, std::memory_order_release);
  }

  void finish(const Context& context, Index width) {
    for_ranges(context, std::ssize(states_), k_ * width * kMemoryCost, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) settle(row, states_[row]);
    });
  }

 private:
  struct Entry {
    T measure;
    std::uint32_t other;
  };
  struct State {
    std::atomic<bool> is_locked = false;
    bool has_k_copies = false;
    std::int32_t count = 0;
  };

  double last_distance(Index row) const { return out_.distances.data[row * k_ + k_ - 1]; }
  void tighten(Index row, double measure) { bounds_[row].store(ruler_.beyond(measure), kRelaxed); }

  void insert(Index row, State& state, Entry entry) {
    Entry* const list = entries_.data() + row * room_;
    Index count = state.count, place = count++;
    for (; place > 0 && list[place - 1].measure > entry.measure; --place) {
      list[place] = list[place - 1];
    }
    list[place] = entry;
    if (count >= k_ && ruler_.beyond(list[k_ - 1].measure) < bound(row)) {
      tighten(row, list[k_ - 1].measure);
      while (list[count - 1].measure >= bound(row)) --count;
    }
    state.count = count;
    if (count == room_) settle(row, state);
  }

  // Moves a row's candidates into its result, by their distances.
  void settle(Index row, State& state) {
    double* const distances = out_.distances.data + row * k_;
    Index* const found = out_.found + row * k_;
    const std::span list(entries_.data() + row * room_, state.count);
    for (const Entry& entry : list) ruler_.prefetch(entry.other);
    for (const Entry& entry : list) {
      if (entry.measure >= ruler_.beyond(last_distance(row) / 2)) break;
      const std::pair own(ruler_.distance(row, entry.other), other_keys_[entry.other]);
      Index place = k_;
      for (; place > 0 && own < std::pair(distances[place - 1], found[place - 1]); --place) {
        if (place < k_) distances[place] = distances[place - 1], found[place] = found[place - 1];
      }
      if (place < k_) std::tie(distances[place], found[place]) = own;
    }
    state.count = 0;
    state.has_k_copies = last_distance(row) == 0;
    if (ruler_.beyond(last_distance(row) / 2) < bound(row)) tighten(row, last_distance(row) / 2);
  }

  Ruler<T> ruler_;
  Nearest out_;
  std::span<const Index> other_keys_;
  Index k_, room_;
  std::vector<std::atomic<T>>
      bounds_;  // Only a pair with a lower measure can be among the nearest.
  std::vector<State> states_;
  Buffer<Entry> entries_;
};

// Counts the other side's rows in each row's ball. Threads share it.
template <class T>
class BallCounts {
 public:
  BallCounts(const Job& job, bool of_cols, const Balls& own, const Balls& other)
      : ruler_(job, of_cols),
        own_(own),
        other_(other),
        holds_(own.radii.size()),
        inside_(other.radii.size()) {}

  T bound(Index row) const { return ruler_.beyond(own_.radii[row] / 2); }
  void prefetch(Index) const {}

  void offer(Index row, Index other, T measure) {
    if (measure >= bound(row)) return;
    const double radius = own_.radii[row];
    if (ruler_.beyond(measure) > radius / 2 && ruler_.distance(row, other) > radius) return;
    holds_[row].fetch_add(1, kRelaxed);
    inside_[other].fetch_add(1, kRelaxed);
  }

  void finish() const {
    for (std::size_t i = 0; i < holds_.size(); ++i) own_.holds[i] += holds_[i];
    for (std::size_t i = 0; i < inside_.size(); ++i) other_.inside[i] += inside_[i];
  }

 private:
  Ruler<T> ruler_;
  Balls own_, other_;
  std::vector<std::atomic<Index>> holds_, inside_;
};

// Offers each pair that is under a bound to its row's side, and to its column's.
template <class T, class Side>
class Screen {
 public:
  Screen(const Driver<T>& driver, Side& rows, Side& cols)
      : ops_(driver.ops()),
        rows_(rows),
        cols_(cols),
        row_bounds_(ops_.panel),
        col_bounds_(driver.slab()),
        hits_(ops_.panel * driver.slab() + 1),
        of_cols_(hits_.size()) {}

  void begin_tile(const Tile&) {}
  void end_slab() { bounded_from_ = -1; }
  void commit() {}

  void take(Strip<T>& strip) {
    for (Index i = 0; i < strip.rows; ++i) row_bounds_[i] = rows_.bound(strip.row + i);
    // A bound only falls, so an old one is safe. Those of a slab are read again after some hits.
    if (bounded_from_ != strip.col) {
      for (Index j = 0; j < strip.cols; ++j) col_bounds_[j] = cols_.bound(strip.col + j);
      bounded_from_ = strip.col;
    }
    const View<const T> measures = strip.measurers()[0].measures();
    const Index count = ops_.below(measures, row_bounds_.data(), col_bounds_.data(), hits_.data());
    // Which side wants a hit is a toss-up, so they are dealt out without a branch.
    Index n_rows = 0, n_cols = 0;
    for (Index h = 0; h < count; ++h) {
      const Hit hit = hits_[h];
      const T measure = measures.data[hit.row * measures.stride + hit.col];
      const bool is_pair = (hit.col < strip.cols) & !(strip.on_diagonal & (hit.col <= hit.row));
      hits_[n_rows] = of_cols_[n_cols] = hit;
      n_rows += is_pair & (measure < row_bounds_[hit.row]);
      n_cols += is_pair & (measure < col_bounds_[hit.col]);
    }
    for (const Hit& hit : std::span(hits_.data(), n_rows)) rows_.prefetch(strip.row + hit.row);
    for (const auto [i, j] : std::span(of_cols_.data(), n_cols)) {
      cols_.offer(strip.col + j, strip.row + i, measures.data[i * measures.stride + j]);
      col_bounds_[j] = cols_.bound(strip.col + j);
    }
    for (const auto [i, j] : std::span(hits_.data(), n_rows)) {
      rows_.offer(strip.row + i, strip.col + j, measures.data[i * measures.stride + j]);
    }
  }

 private:
  const Ops<T>& ops_;
  Side &rows_, &cols_;
  std::vector<T> row_bounds_, col_bounds_;
  std::vector<Hit> hits_, of_cols_;
  Index bounded_from_ = -1;
};

template <class T, class Side>
void screen(const Context& context, const Job& job, Side& rows, Side& cols) {
  Driver<T> driver(context, job, {});
  driver.accumulate([&] { return Screen<T, Side>(driver, rows, cols); });
}

}  // namespace

template <class T>
void nearest(const Context& context, const Job& job, const Nearest& rows,
             const std::optional<Nearest>& cols) {
  Shortlists<T> of_rows(job, false, rows, cols.value_or(rows).keys);
  std::optional<Shortlists<T>> of_cols;
  if (cols) of_cols.emplace(job, true, *cols, rows.keys);
  screen<T>(context, job, of_rows, cols ? *of_cols : of_rows);
  of_rows.finish(context, job.factors[0].rows.width());
  if (cols) of_cols->finish(context, job.factors[0].rows.width());
}

template <class T>
void count_in_balls(const Context& context, const Job& job, const Balls& rows, const Balls& cols) {
  BallCounts<T> of_rows(job, false, rows, cols), of_cols(job, true, cols, rows);
  screen<T>(context, job, of_rows, of_cols);
  of_rows.finish();
  of_cols.finish();
}

template void nearest<float>(const Context&, const Job&, const Nearest&,
                             const std::optional<Nearest>&);
template void nearest<double>(const Context&, const Job&, const Nearest&,
                              const std::optional<Nearest>&);
template void count_in_balls<float>(const Context&, const Job&, const Balls&, const Balls&);
template void count_in_balls<double>(const Context&, const Job&, const Balls&, const Balls&);

}  // namespace shiftgauge
