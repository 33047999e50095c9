// Counting bits, with the CPU's own instruction where the target has one.
#pragma once

#include "simd/target.hpp"

namespace shiftgauge {
namespace {

Index differing(const std::uint64_t* a, const std::uint64_t* b, Index planes, Index words) {
  Index count = 0;
  if (planes == 1) {
#pragma GCC unroll 4
    for (Index w = 0; w < words; ++w) count += __builtin_popcountll(a[w] ^ b[w]);
    return count;
  }
  for (Index w = 0; w < words; w += kWordRun) {
    std::uint64_t any[kWordRun] = {};
    for (Index at = w; at < planes * words; at += words) {
      for (Index i = 0; i < kWordRun; ++i) any[i] |= a[at + i] ^ b[at + i];
    }
    for (const std::uint64_t word : any) count += __builtin_popcountll(word);
  }
  return count;
}

}  // namespace
}  // namespace shiftgauge
