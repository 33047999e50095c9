// The pair of classifiers, out of a finite class, whose disagreement differs most between domains.
#pragma once

#include <cstdint>

#include "runtime/parallel.hpp"

namespace shiftgauge {

// One domain's predicted classes, as bits[classifier, plane, word]. Plane p holds bit p of the
// class's number for each row, and is padded with zeros to a multiple of kWordRun words.
struct Votes {
  const std::uint64_t* bits;
  Index rows, words;
};

struct Disagreement {
  Index gap;  // |n (source rows that they differ on) - m (target rows that they differ on)|
  Index first, second;
};

// Of equal pairs, the first.
Disagreement widest_disagreement(const Context& context, Index classifiers, Index planes,
                                 Votes source, Votes target);

}  // namespace shiftgauge
