// Tests of the core with no Python, for the sanitizers and for emulated CPUs.
#pragma once

#include <string>

#include "runtime/parallel.hpp"

namespace shiftgauge::tests {

// Counts the outcome, and prints `what` on a failure.
void check(bool passed, const std::string& what);

void test_every_profile_has_a_reference();
void test_integers(const Target& target, int cases);
void test_kernel(const Target& target, int cases);
void test_neighbours(const Target& target);
void test_divergence(const Target& target, int cases);
void test_monitor();
void test_runtime();

}  // namespace shiftgauge::tests
