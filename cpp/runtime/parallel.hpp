// The one place where work is shared between threads.
#pragma once

#include <functional>

#include "runtime/dispatch.hpp"

namespace shiftgauge {

// How one call runs.
struct Context {
  const Target* target = &best_target();
  int threads = 0;  // 0 is default_threads()
  // Called on the calling thread about every 100 ms with the finished share of the main loop, or
  // with 0 while preparing for it. Throw from it to cancel the call.
  std::function<void(double finished)> poll;
};

// Tasks should take a few milliseconds at most: cancellation and polling happen between them.
struct Loop {
  Index tasks;
  double cost;        // of all tasks, in multiply-adds; small loops stay on the calling thread
  bool main = false;  // whether it counts as progress
};

class Parallel {
 public:
  Parallel(const Context& context, Loop loop);

  int workers() const { return workers_; }
  int slots() const { return 8 * workers_; }

  // Calls body(task, worker) for every task. The first exception reaches the caller.
  void for_each(const std::function<void(Index task, int worker)>& body) const;

  // Calls body(task, worker, slot) likewise, then commit(slot), one at a time and in task order.
  // A task leaves its result in its slot, so the order of additions is the same at any thread
  // count. Slots are reused as soon as they are free: usually few of them are ever touched.
  void in_order(const std::function<void(Index task, int worker, int slot)>& body,
                const std::function<void(int slot)>& commit) const;

 private:
  const Context& context_;
  Loop loop_;
  int workers_;
};

// Calls body(begin, end) on ranges that cover [0, count), given one item's cost in multiply-adds.
void for_ranges(const Context& context, Index count, double item_cost,
                const std::function<void(Index begin, Index end)>& body);

}  // namespace shiftgauge
