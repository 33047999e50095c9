// Sums over the marked members of groups of four, by look-ups. inference/splits.cpp has the method.
#pragma once

#include "simd/vector.hpp"

namespace shiftgauge {
namespace {

void add_marked(const MarkedSums& request) {
  using Four = double __attribute__((vector_size(32), aligned(8), may_alias));
  const Four* values = reinterpret_cast<const Four*>(request.values);
  Four* const table = reinterpret_cast<Four*>(request.table);
  const Index groups = request.patterns.cols;
  for (Index g = 0; g < groups; ++g, values += 4) {
    Four members[4] = {};
    for (unsigned rest = request.rows; rest; rest &= rest - 1) {
      const Four* const row = values + __builtin_ctz(rest) * 4 * groups;
      SG_UNROLL for (int i = 0; i < 4; ++i) members[i] += row[i];
    }
    const Four low[4] = {{}, members[0], members[1], members[0] + members[1]};
    const Four high[4] = {{}, members[2], members[3], members[2] + members[3]};
    SG_UNROLL for (int p = 0; p < 16; ++p) table[16 * g + p] = low[p % 4] + high[p / 4];
  }
  for (Index i = 0; i < request.count; ++i) {
    const Index split = request.splits[i];
    const std::uint8_t* const patterns = request.patterns.data + split * request.patterns.stride;
    Four sums[4] = {};
    Index g = 0;
    for (; g + 4 <= groups; g += 4) {
      SG_UNROLL for (int c = 0; c < 4; ++c) sums[c] += table[16 * (g + c) + patterns[g + c]];
    }
    for (; g < groups; ++g) sums[0] += table[16 * g + patterns[g]];
    reinterpret_cast<Four*>(request.sums)[split] += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
}

}  // namespace
}  // namespace shiftgauge
