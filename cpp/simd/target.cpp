// Compiled once per instruction set, with SHIFTGAUGE_TARGET set to its name.
#include "simd/target.hpp"

#include "simd/bits.hpp"
#include "simd/filter.hpp"
#include "simd/microkernel.hpp"
#include "simd/pack.hpp"
#include "simd/patterns.hpp"
#include "simd/reduce.hpp"
#include "simd/walk.hpp"

#define SG_QUOTE(name) #name
#define SG_NAME(name) SG_QUOTE(name)

namespace shiftgauge {
namespace {

template <class T>
constexpr Ops<T> kOps{
    .panel = kPanel<T>,
    .slab_bytes = (kVectorBytes > 32 ? 512 : 256) << 10,
    .pack = pack<T>,
    .pack_columns = pack_columns<T>,
    .half_norms = half_norms<T>,
    .products = products<T>,
    .differences = differences<T>,
    .evaluate = evaluate<T>,
    .column_sums = column_sums<T>,
    .upper_column_sums = upper_column_sums<T>,
    .multiply = multiply<T>,
    .slopes = slopes<T>,
    .pull = pull<T>,
    .below = below<T>,
    .transpose = transpose<T>,
    .largest_magnitude = largest_magnitude<T>,
    .sum = sum<T>,
};

}  // namespace

namespace targets {
extern const Target SHIFTGAUGE_TARGET{SG_NAME(SHIFTGAUGE_TARGET),
                                      kOps<float>,
                                      kOps<double>,
                                      farthest,
                                      differing,
                                      keep_between,
                                      add_marked};
}

}  // namespace shiftgauge
