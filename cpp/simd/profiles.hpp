// Each Profile as a function that turns an array of vectors of measures into kernel values.
#pragma once

#include "simd/math.hpp"

namespace shiftgauge {
namespace {

#define SG_PROFILE(x) [=]<int N>(Vec<T>(&x)[N]) __attribute__((always_inline))

// Calls use(profile). A Euclidean measure h is r^2 / 2, so r is sqrt(2) sqrt(h).
template <class T, class Use>
SG_INLINE void with_profile(const Term& term, Use use) {
  const double scale = term.scale;
  const Vec<T> one = splat(T(1));
  switch (term.profile) {
    case Profile::identity:
      return use([](auto&) {});
    case Profile::gaussian:
    case Profile::exponential:
      return use(Decay<T>(term.profile == Profile::gaussian ? 1 / (scale * scale) : 1 / scale));
    case Profile::laplace: {
      const Decay<T> decay(kSqrt2 / scale);
      return use(SG_PROFILE(h) {
        SG_UNROLL for (int i = 0; i < N; ++i) h[i] = root(h[i]);
        decay(h);
      });
    }
    case Profile::matern32:
    case Profile::matern52: {
      const bool smooth = term.profile == Profile::matern52;
      const double rate = __builtin_sqrt(smooth ? 10.0 : 6.0) / scale;
      const Decay<T> decay(rate);
      const Vec<T> linear = splat(T(rate)), quadratic = splat(T(smooth ? rate * rate / 3 : 0));
      return use(SG_PROFILE(h) {
        Vec<T> r[N];
        SG_UNROLL for (int i = 0; i < N; ++i) r[i] = root(h[i]);
        SG_UNROLL for (int i = 0; i < N; ++i) {
          h[i] = mul_add(h[i], quadratic, mul_add(r[i], linear, one));
        }
        decay(r);
        SG_UNROLL for (int i = 0; i < N; ++i) h[i] *= r[i];
      });
    }
    case Profile::inverse_multiquadric: {
      const Vec<T> slope = splat(T(2 / (scale * scale)));
      return use(SG_PROFILE(h) {
        SG_UNROLL for (int i = 0; i < N; ++i) h[i] = one / root(mul_add(h[i], slope, one));
      });
    }
    case Profile::energy: {
      if (term.power == 1) {
        return use(
            SG_PROFILE(h) { SG_UNROLL for (int i = 0; i < N; ++i) h[i] = 0 - root(h[i] + h[i]); });
      }
      if (term.power == 2) {
        return use(SG_PROFILE(h) {
          SG_UNROLL for (int i = 0; i < N; ++i) h[i] = 0 - h[i] * T(2 * scale);
        });
      }
      const Vec<T> exponent = splat(T(term.power / 2));
      return use(SG_PROFILE(h) {
        SG_UNROLL for (int i = 0; i < N; ++i) h[i] += h[i];
        fractional_power<T>(h, exponent);
        SG_UNROLL for (int i = 0; i < N; ++i) h[i] = 0 - h[i];
      });
    }
    case Profile::polynomial: {
      const Vec<T> slope = splat(T(scale)), offset = splat(T(term.offset));
      const auto degree = static_cast<unsigned>(term.power);
      const unsigned second_bit = (1u << (31 - __builtin_clz(degree))) >> 1;
      return use(SG_PROFILE(h) {
        Vec<T> base[N];
        SG_UNROLL for (int i = 0; i < N; ++i) h[i] = base[i] = mul_add(h[i], slope, offset);
        for (unsigned bit = second_bit; bit != 0; bit >>= 1) {
          SG_UNROLL for (int i = 0; i < N; ++i) h[i] *= h[i];
          if (degree & bit) {
            SG_UNROLL for (int i = 0; i < N; ++i) h[i] *= base[i];
          }
        }
      });
    }
  }
}

#undef SG_PROFILE

}  // namespace
}  // namespace shiftgauge
