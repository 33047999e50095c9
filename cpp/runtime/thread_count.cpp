#include "runtime/thread_count.hpp"

#include <omp.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <string>

namespace shiftgauge {
namespace {

// A missing file, "max" and -1 all mean that there is no quota.
int cpus_allowed(std::istream& quota_file, std::istream& period_file) {
  long quota = 0, period = 0;
  if (!(quota_file >> quota) || !(period_file >> period) || quota <= 0 || period <= 0) {
    return INT_MAX;
  }
  return static_cast<int>(std::min<long>((quota + period - 1) / period, INT_MAX));
}

int cgroup_quota() {
  const std::string root = "/sys/fs/cgroup";
  std::ifstream quota(root + "/cpu/cpu.cfs_quota_us"), period(root + "/cpu/cpu.cfs_period_us");
  int cpus = cpus_allowed(quota, period);

  // In version 2, any ancestor of this process's group may set the quota.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line.substr(3);; path.erase(path.rfind('/'))) {
      std::ifstream limit(root + path + "/cpu.max");
      cpus = std::min(cpus, cpus_allowed(limit, limit));
      if (path.empty()) break;
    }
  }
  return cpus;
}

// Read at load time: a function-local static could be caught half initialised by a fork.
const int kQuota = cgroup_quota();

}  // namespace

int default_threads() { return std::min({omp_get_max_threads(), omp_get_num_procs(), kQuota}); }

}  // namespace shiftgauge
