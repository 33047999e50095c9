// Runs one function on the calling thread and on a team of others: OpenMP's, if the build has it.
#pragma once

#include <functional>

namespace shiftgauge {

bool has_openmp();

// Returns the most threads that a call uses unless it is told otherwise.
int default_threads();

// Calls work(0) here and work(1) ... work(workers - 1) elsewhere, and returns when all have ended.
// A helper that has not started by the time work(0) returns may never be called, so the workers
// must draw from one queue. `work` must not throw.
void run_team(int workers, const std::function<void(int worker)>& work);

// Sets whether this thread opens OpenMP's regions itself, and returns the old setting. That suits a
// call between PyTorch's operations, whose idle threads spin: they take our work, and not our
// cores. A forked child ignores it.
bool use_callers_team(bool uses);

}  // namespace shiftgauge
