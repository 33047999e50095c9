// The reducer for v' K.
#include "kernel/driver.hpp"
#include "kernel/partial_sums.hpp"

namespace shiftgauge {
namespace {

template <class T>
class Matmul {
 public:
  Matmul(const Driver<T>& driver, const Job& job, Block<const T> v, double* out)
      : ops_(driver.ops()), job_(job), v_(v), out_(out) {
    if (job.symmetric()) mirrored_.resize(driver.block() * ops_.panel);
  }

  void begin_tile(const Tile& tile) {
    by_column_.reset(tile.col_begin, tile.col_end, v_.cols, ops_.panel);
    if (job_.symmetric()) by_row_.reset(tile.row_begin, tile.row_end, v_.cols, ops_.panel);
  }

  void take(Strip<T>& strip) {
    const Block<const T> values = read_only(strip.values());
    ops_.multiply(rows_of_v(strip.row, strip.rows), values, by_column_.at(strip.col),
                  by_column_.stride());
    if (!job_.symmetric()) return;

    // The same entries stand below the diagonal, but for a square on it, which is already whole.
    const Index skipped = strip.on_diagonal ? strip.rows : 0;
    const Block<const T> above = columns_from(values, skipped);
    ops_.transpose(above, mirrored_.data(), ops_.panel);
    ops_.multiply(rows_of_v(strip.col + skipped, above.cols),
                  {mirrored_.data(), ops_.panel, above.cols, above.rows}, by_row_.at(strip.row),
                  by_row_.stride());
  }

  void end_block() {}

  void commit() {
    by_column_.add_to(out_, job_.cols());
    by_row_.add_to(out_, job_.cols());
  }

 private:
  Block<const T> rows_of_v(Index first, Index count) const {
    return {v_.data + first * v_.stride, v_.stride, count, v_.cols};
  }

  const Ops<T>& ops_;
  const Job& job_;
  Block<const T> v_;
  double* out_;
  PartialSums by_column_, by_row_;
  std::vector<T> mirrored_;
};

}  // namespace

template <class T>
void matmul(const Context& context, const Job& job, Block<const T> v, double* out) {
  Driver<T> driver(context, job,
                   {.pair_cost = (job.symmetric() ? 2.0 : 1.0) * v.cols,
                    .column_bytes = v.cols * Index{sizeof(double)}});
  driver.accumulate([&] { return Matmul<T>(driver, job, v, out); });
}

template void matmul(const Context&, const Job&, Block<const float>, double*);
template void matmul(const Context&, const Job&, Block<const double>, double*);

}  // namespace shiftgauge
