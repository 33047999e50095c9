#include "runtime/dispatch.hpp"

#include <algorithm>

namespace shiftgauge {

namespace targets {
extern const Target baseline, avx2, avx512, avx512_emulated, neon;
}

const std::vector<BuiltTarget>& built_targets() {
  static const std::vector<BuiltTarget> built = {
#if defined(SHIFTGAUGE_HAS_avx512_emulated)
      {&targets::avx512_emulated, true},
#endif
      {&targets::baseline, true},
#if defined(SHIFTGAUGE_HAS_avx2)
      {&targets::avx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
#endif
#if defined(SHIFTGAUGE_HAS_avx512)
      {&targets::avx512, __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")},
#endif
#if defined(SHIFTGAUGE_HAS_neon)
      {&targets::neon, true},
#endif
  };
  return built;
}

const Target& best_target() {
  const auto& built = built_targets();
  return *std::find_if(built.rbegin(), built.rend(), [](auto t) { return t.supported; })->target;
}

}  // namespace shiftgauge
