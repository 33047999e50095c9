// Nearest neighbours, and the rows inside balls, between the rows and the columns of a job.
//
// The job's measures only screen the pairs. Whatever they leave in doubt is settled by a distance
// in double, so the results are those of brute force in double, whatever T and the threads are.
// The job has one Euclidean factor, with the identity as its term. Its tolerance is then a relative
// error in every measure. Distances here are squared.
#pragma once

#include <optional>

#include "kernel/primitives.hpp"

namespace shiftgauge {

// The k nearest that each row of one side has met so far, nearest first. A job adds its own.
struct Nearest {
  std::span<const Index> keys;  // each row's own. Of two equally near, the lower key goes first.
  View<double> distances;       // [row, k], contiguous; infinite while there are too few
  Index* found;                 // [row, k]: their keys
};

// A symmetric job has no `cols`, and no row is its own neighbour.
template <class T>
void nearest(const Context& context, const Job& job, const Nearest& rows,
             const std::optional<Nearest>& cols);

// A closed ball around each row of one side. A job adds to the counts.
struct Balls {
  std::span<const double> radii;
  Index* holds;   // how many of the other side's rows each ball holds
  Index* inside;  // how many of the other side's balls hold each row
};

template <class T>
void count_in_balls(const Context& context, const Job& job, const Balls& rows, const Balls& cols);

}  // namespace shiftgauge
