// Each Profile's derivative with respect to its measure, in the form of profiles.hpp.
#pragma once

#include "simd/math.hpp"

namespace shiftgauge {
namespace {

#define SG_SLOPE(x) [=]<int N>(Vec<T>(&x)[N]) __attribute__((always_inline))

// Calls use(slope). Where a kernel has a kink, at a distance of 0, the slope is 0.
template <class T, class Use>
SG_INLINE void with_slope(const Term& term, Use use) {
  const double scale = term.scale, inverse_square = 1 / (scale * scale);
  const Vec<T> one = splat(T(1)), zero{};
  const Vec<T> least = splat(T(kSingle<T> ? 1e-34 : 1e-290));  // whose inverse cannot overflow
  switch (term.profile) {
    case Profile::gaussian:
    case Profile::exponential: {
      const double rate = term.profile == Profile::gaussian ? inverse_square : 1 / scale;
      const Decay<T> decay(rate);
      return use(SG_SLOPE(h) {
        decay(h);
        SG_UNROLL for (int i = 0; i < N; ++i) h[i] *= T(-rate);
      });
    }
    case Profile::laplace: {
      const Decay<T> decay(kSqrt2 / scale);
      return use(SG_SLOPE(h) {
        Vec<T> r[N], k[N];
        SG_UNROLL for (int i = 0; i < N; ++i) k[i] = r[i] = root(h[i]);
        decay(k);
        SG_UNROLL for (int i = 0; i < N; ++i) {
          h[i] = h[i] > least ? k[i] * T(-1 / (kSqrt2 * scale)) / r[i] : zero;
        }
      });
    }
    case Profile::matern32:
    case Profile::matern52: {
      const bool smooth = term.profile == Profile::matern52;
      const double rate = __builtin_sqrt(smooth ? 10.0 : 6.0) / scale;
      const double height = (smooth ? -5.0 / 3 : -3.0) * inverse_square;
      const Decay<T> decay(rate);
      return use(SG_SLOPE(h) {
        Vec<T> r[N];
        SG_UNROLL for (int i = 0; i < N; ++i) h[i] = r[i] = root(h[i]);
        decay(h);
        SG_UNROLL for (int i = 0; i < N; ++i) {
          h[i] = h[i] * mul_add(r[i], splat(T(smooth ? rate : 0)), one) * T(height);
        }
      });
    }
    case Profile::inverse_multiquadric:
      return use(SG_SLOPE(h) {
        SG_UNROLL for (int i = 0; i < N; ++i) {
          const Vec<T> base = mul_add(h[i], splat(T(2 * inverse_square)), one);
          h[i] = T(-inverse_square) / (base * root(base));
        }
      });
    case Profile::energy: {
      const T power = term.power, height = power == 2 ? -2 * scale : -power;
      return use(SG_SLOPE(h) {
        Vec<T> k[N];
        SG_UNROLL for (int i = 0; i < N; ++i) k[i] = h[i] += h[i];
        fractional_power<T>(k, splat(power / 2));
        SG_UNROLL for (int i = 0; i < N; ++i) h[i] = h[i] > least ? height * k[i] / h[i] : zero;
      });
    }
    case Profile::identity:
    case Profile::polynomial: {
      const bool identity = term.profile == Profile::identity;
      const unsigned degree = identity ? 0 : static_cast<unsigned>(term.power) - 1;
      const Vec<T> height = splat(T(identity ? 1 : term.power * scale));
      const Vec<T> slope = splat(T(scale)), offset = splat(T(term.offset));
      return use(SG_SLOPE(h) {
        Vec<T> base[N];
        SG_UNROLL for (int i = 0; i < N; ++i) base[i] = mul_add(h[i], slope, offset), h[i] = height;
        for (unsigned bits = degree; bits != 0; bits >>= 1) {
          SG_UNROLL for (int i = 0; i < N; ++i) {
            if (bits & 1) h[i] *= base[i];
            base[i] *= base[i];
          }
        }
      });
    }
  }
}

#undef SG_SLOPE

}  // namespace
}  // namespace shiftgauge
