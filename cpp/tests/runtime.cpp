#include <algorithm>
#include <atomic>
#include <chrono>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "tests/check.hpp"

namespace shiftgauge::tests {
namespace {

template <class Work>
bool throws(Work work) {
  try {
    work();
  } catch (const std::range_error&) {
    return true;
  }
  return false;
}

void test_threads(int threads) {
  constexpr Index kTasks = 500;
  Context context;
  context.threads = threads;
  const Parallel parallel(context, {kTasks, 1e12, true});
  const std::string with = " with " + std::to_string(threads) + " threads";

  std::vector<std::atomic<int>> visits(kTasks);
  parallel.for_each([&](Index task, int) { ++visits[task]; });
  check(std::all_of(visits.begin(), visits.end(), [](auto& n) { return n == 1; }),
        "each task runs once" + with);

  std::vector<Index> slots(parallel.slots()), committed, expected(kTasks);
  std::iota(expected.begin(), expected.end(), 0);
  const auto nap = [] { std::this_thread::sleep_for(std::chrono::milliseconds(3)); };
  parallel.in_order(
      [&](Index task, int, int slot) {
        if (task % 100 == 0) nap();
        slots[slot] = task;
      },
      [&](int slot) { committed.push_back(slots[slot]); });
  check(committed == expected, "commits come in order" + with);

  const auto fail = [&](Index task, auto...) {
    if (task == 77) nap(), throw std::range_error("task");
  };
  check(throws([&] { parallel.for_each(fail); }), "for_each passes an exception on" + with);
  check(throws([&] { parallel.in_order(fail, [](int) {}); }), "so does in_order" + with);

  context.poll = [](double) { throw std::range_error("poll"); };
  const Parallel endless(context, {Index{1} << 40, 1e18, true});
  check(throws([&] { endless.for_each([&](Index, int) { nap(); }); }), "poll cancels" + with);
}

}  // namespace

void test_runtime() {
  for (const int threads : {1, 2, 5}) test_threads(threads);
}

}  // namespace shiftgauge::tests
