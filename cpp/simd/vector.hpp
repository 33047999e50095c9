// Vectors in the GCC/Clang extensions, and the few intrinsics that they cannot express. Only this
// file and integer_vector.hpp ask which instruction set they are compiled for.
#pragma once

#include <type_traits>
#include <utility>

#include "simd/target.hpp"

#if defined(SHIFTGAUGE_EMULATE_AVX512)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#define SG_AVX512 1
#elif defined(__AVX512F__)
#include <immintrin.h>
#define SG_AVX512 1
#elif defined(__AVX2__)
#include <immintrin.h>
#define SG_AVX2 1
#elif defined(__SSE2__)
#include <emmintrin.h>
#define SG_SSE2 1
#elif defined(SHIFTGAUGE_NEON)
#include <arm_neon.h>
#define SG_NEON 1
#endif

#define SG_INLINE inline __attribute__((always_inline))
#define SG_LAMBDA(...) [&](__VA_ARGS__) __attribute__((always_inline))
#define SG_UNROLL _Pragma("GCC unroll 32")

namespace shiftgauge {
namespace {

// A patch is kPatchRows rows by kPatchVectors vectors of accumulators, and needs a register
// for each vector of columns and one for a broadcast. Direct differences need one more.
// kChainRows rows of a strip go through a profile together, to hide its latency.
constexpr int kPatchVectors = 3;
#if SG_AVX512
constexpr int kVectorBytes = 64, kPatchRows = 8, kDifferenceRows = 8, kChainRows = 2;
#elif SG_AVX2
constexpr int kVectorBytes = 32, kPatchRows = 4, kDifferenceRows = 3, kChainRows = 1;
#elif SG_NEON
constexpr int kVectorBytes = 16, kPatchRows = 6, kDifferenceRows = 6, kChainRows = 2;
#else
constexpr int kVectorBytes = 16, kPatchRows = 3, kDifferenceRows = 3, kChainRows = 1;
#endif

template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(kVectorBytes)));
};
template <class T>
using Vec = typename VectorOf<T>::type;

template <class T>
constexpr bool kSingle = sizeof(T) == 4;
template <class T>
using Word = std::conditional_t<kSingle<T>, std::uint32_t, std::uint64_t>;
template <class T>
using Bits = Vec<Word<T>>;
template <class T>
using SignedBits = Vec<std::make_signed_t<Word<T>>>;
using Floats = Vec<float>;
using Doubles = Vec<double>;

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);
template <class T>
constexpr int kPanel = kPatchVectors * kLanes<T>;
static_assert(kPanel<double> % kPatchRows == 0 && kPanel<double> % kDifferenceRows == 0);

SG_INLINE Index smaller(Index a, Index b) { return a < b ? a : b; }

template <class T>
SG_INLINE Vec<T> load(const T* from) {
  Vec<T> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class T>
SG_INLINE void store(T* to, Vec<T> v) {
  // An unaligned vector type, unlike memcpy, tells the compiler that only T can be overwritten.
  typedef T Unaligned __attribute__((vector_size(kVectorBytes), aligned(sizeof(T))));
  *reinterpret_cast<Unaligned*>(to) = v;
}

// The first `count` lanes, and zeros.
template <class T>
SG_INLINE Vec<T> load_first(const T* from, Index count) {
  Vec<T> v{};
  __builtin_memcpy(&v, from, count * sizeof(T));
  return v;
}

template <class T>
SG_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};  // x - 0 is x even for -0, so this folds to a broadcast
}

template <class T>
SG_INLINE Vec<T> magnitude(Vec<T> v) {
  return (Vec<T>)((Bits<T>)v & ~(Bits<T>)splat(T(-0.0)));
}

// Lane i of the result is lane Pick::at(i) of a followed by b.
template <class T, class Pick, int... I>
SG_INLINE Vec<T> shuffle(Vec<T> a, Vec<T> b, std::integer_sequence<int, I...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Pick::at(I)...);
#else
  return __builtin_shuffle(a, b, SignedBits<T>{Pick::at(I)...});
#endif
}
template <class T, class Pick>
SG_INLINE Vec<T> shuffle(Vec<T> a, Vec<T> b) {
  return shuffle<T, Pick>(a, b, std::make_integer_sequence<int, kLanes<T>>{});
}

// Per instruction set:
//   mul_add(a, b, c)   a b + c, fused where the CPU can. Contraction is off in the build, so the
//                      compiler's version cannot change which operations round.
//   root(v)            the square root
//   lanes_less(a, b)   a bit for each lane in which a < b
//   any_less(a, b)     whether a < b in some lane
//   widen(v, lo, hi)   the two halves as doubles
#if SG_AVX512
SG_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
SG_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
SG_INLINE Floats root(Floats v) { return _mm512_sqrt_ps(v); }
SG_INLINE Doubles root(Doubles v) { return _mm512_sqrt_pd(v); }
SG_INLINE unsigned lanes_less(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
SG_INLINE unsigned lanes_less(Doubles a, Doubles b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
#elif SG_AVX2
SG_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
SG_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
SG_INLINE Floats root(Floats v) { return _mm256_sqrt_ps(v); }
SG_INLINE Doubles root(Doubles v) { return _mm256_sqrt_pd(v); }
SG_INLINE unsigned lanes_less(Floats a, Floats b) { return _mm256_movemask_ps((Floats)(a < b)); }
SG_INLINE unsigned lanes_less(Doubles a, Doubles b) { return _mm256_movemask_pd((Doubles)(a < b)); }
#elif SG_NEON
SG_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
SG_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
SG_INLINE Floats root(Floats v) { return vsqrtq_f32(v); }
SG_INLINE Doubles root(Doubles v) { return vsqrtq_f64(v); }
template <class V>
SG_INLINE bool any_less(V a, V b) {
  return vmaxvq_u32((uint32x4_t)(a < b)) != 0;
}
#else
template <class V>
SG_INLINE V mul_add(V a, V b, V c) {
  return a * b + c;
}
#if SG_SSE2
SG_INLINE Floats root(Floats v) { return _mm_sqrt_ps(v); }
SG_INLINE Doubles root(Doubles v) { return _mm_sqrt_pd(v); }
#else
template <class V>
SG_INLINE V root(V v) {
  for (unsigned i = 0; i < sizeof v / sizeof v[0]; ++i) v[i] = __builtin_sqrt(v[i]);
  return v;
}
#endif
template <class V>
SG_INLINE bool any_less(V a, V b) {
  const auto mask = (Bits<double>)(a < b);
  return (mask[0] | mask[1]) != 0;
}
#endif

// Each target has an instruction for one of the two comparisons, and the other follows from it.
#if SG_AVX512 || SG_AVX2
template <class V>
SG_INLINE bool any_less(V a, V b) {
  return lanes_less(a, b) != 0;
}
#else
template <class V>
SG_INLINE unsigned lanes_less(V a, V b) {
  unsigned bits = 0;
  if (any_less(a, b)) {
    SG_UNROLL for (unsigned i = 0; i < sizeof a / sizeof a[0]; ++i) bits |= (a[i] < b[i]) << i;
  }
  return bits;
}
#endif

SG_INLINE void widen(Floats v, Doubles& low, Doubles& high) {
#if SG_AVX512 && !defined(SHIFTGAUGE_EMULATE_AVX512)  // SIMDe 0.7 lacks the conversion
  low = _mm512_cvtps_pd(_mm512_castps512_ps256(v));
  high = _mm512_cvtps_pd((__m256)_mm512_extractf64x4_pd((Doubles)v, 1));
#elif SG_AVX2
  low = _mm256_cvtps_pd(_mm256_castps256_ps128(v));
  high = _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1));
#elif SG_SSE2
  low = _mm_cvtps_pd(v);
  high = _mm_cvtps_pd(_mm_movehl_ps(v, v));
#elif SG_NEON
  low = vcvt_f64_f32(vget_low_f32(v));
  high = vcvt_high_f64_f32(v);
#else
  low = high = Doubles{};
  for (int i = 0; i < kLanes<double>; ++i) low[i] = v[i], high[i] = v[kLanes<double> + i];
#endif
}

// Stores the lanes in [low, high) side by side, and returns their number. It may overwrite a whole
// vector's worth of memory.
SG_INLINE int store_between(double* to, Doubles v, Doubles low, Doubles high) {
#if SG_AVX512 && !defined(SHIFTGAUGE_EMULATE_AVX512)
  const __mmask8 not_below = _mm512_cmp_pd_mask(low, v, _CMP_LE_OQ);
  const __mmask8 inside = _mm512_mask_cmp_pd_mask(not_below, v, high, _CMP_LT_OQ);
  store(to, (Doubles)_mm512_mask_compress_pd(v, inside, v));
  return __builtin_popcount(inside);
#else
  const auto inside = (low <= v) & (v < high);  // -1 where it is true
  Index count = 0;
  SG_UNROLL for (int i = 0; i < kLanes<double>; ++i) {
    to[count] = v[i];
    count -= inside[i];
  }
  return count;
#endif
}

// The smaller of two non-negative values or, for doubles, up to 2^-20 of it less. Such floats order
// as their bits do, and the integer minimum stays off the ports that the multiply-adds saturate.
template <class V>
SG_INLINE V roughly_min(V a, V b) {
#if SG_SSE2
  return a < b ? a : b;
#else
  const auto x = (Bits<float>)a, y = (Bits<float>)b;
  return (V)(x < y ? x : y);
#endif
}

// The lanes of a Vec<T>, held as doubles.
template <class T>
struct Wide {
  static constexpr int kParts = kLanes<T> / kLanes<double>;
  Doubles part[kParts] = {};

  static SG_INLINE Wide of(Vec<T> v) {
    Wide wide;
    if constexpr (kSingle<T>) {
      widen(v, wide.part[0], wide.part[1]);
    } else {
      wide.part[0] = v;
    }
    return wide;
  }
  SG_INLINE void add(const Wide& v) {
    SG_UNROLL for (int i = 0; i < kParts; ++i) part[i] += v.part[i];
  }
  SG_INLINE void add(const Wide& v, Doubles weight) {
    SG_UNROLL for (int i = 0; i < kParts; ++i) part[i] = mul_add(v.part[i], weight, part[i]);
  }
  SG_INLINE void add_to(double* sums) const {
    SG_UNROLL for (int i = 0; i < kParts; ++i) {
      store(sums + i * kLanes<double>, load(sums + i * kLanes<double>) + part[i]);
    }
  }
  SG_INLINE double lane(int i) const { return part[i / kLanes<double>][i % kLanes<double>]; }
};

}  // namespace
}  // namespace shiftgauge
