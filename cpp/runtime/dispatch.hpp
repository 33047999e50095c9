// Which instruction sets this build holds, and which of them this CPU can run.
#pragma once

#include <vector>

#include "simd/target.hpp"

namespace shiftgauge {

struct BuiltTarget {
  const Target* target;
  bool supported;
};

// Slowest first.
const std::vector<BuiltTarget>& built_targets();
const Target& best_target();

template <class T>
const Ops<T>& ops_of(const Target& target) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return target.float32;
  } else {
    return target.float64;
  }
}

}  // namespace shiftgauge
