#pragma once

namespace shiftgauge {

// The least of OpenMP's limit for this thread, the affinity mask and the cgroup's CPU quota.
int default_threads();

}  // namespace shiftgauge
