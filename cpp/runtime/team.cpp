// The caller never opens a parallel region itself. With libgomp, a forked child hangs in a region
// opened by a thread that had opened one before the fork, even on behalf of another library. So
// each calling thread keeps a launcher thread that opens them, and a child starts a new launcher.
#include "runtime/team.hpp"

#include <omp.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

namespace shiftgauge {
namespace {

class Launcher {
 public:
  Launcher() : thread_([this] { serve(); }) {}
  ~Launcher() {
    announce(State::quit);
    thread_.join();
  }

  bool inherited() const { return process_ != getpid(); }

  void run(int workers, const std::function<void(int)>& work) {
    workers_ = workers;
    work_ = &work;
    announce(State::posted);
    work(0);
    if (!claim(State::idle)) await([](State state) { return state == State::idle; });
  }

 private:
  enum class State { idle, posted, running, quit };

  void serve() {
    while (true) {
      await([](State state) { return state != State::idle; });
      if (state_ == State::quit) return;
      if (!claim(State::running)) continue;
      // Under OMP_PROC_BIND this thread shares the caller's core, so it only leads the team.
      const int first = omp_get_proc_bind() == omp_proc_bind_false ? 1 : 0;
#pragma omp parallel num_threads(workers_ - first)
      if (const int worker = omp_get_thread_num() + first; worker > 0) (*work_)(worker);
      announce(State::idle);
    }
  }

  // Either the launcher takes a posted job, or the caller takes it back.
  bool claim(State next) {
    State expected = State::posted;
    return state_.compare_exchange_strong(expected, next);
  }

  void announce(State state) {
    {
      const std::lock_guard lock(mutex_);
      state_ = state;
    }
    changed_.notify_all();
  }

  // Spins briefly first: the phases of a call, and calls in a loop, follow one another in less time
  // than it takes to wake a thread.
  template <class Ready>
  void await(Ready ready) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    while (std::chrono::steady_clock::now() < deadline) {
      if (ready(state_)) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ready(state_); });
  }

  const pid_t process_ = getpid();
  std::atomic<State> state_ = State::idle;
  std::mutex mutex_;
  std::condition_variable changed_;
  int workers_ = 0;
  const std::function<void(int)>* work_ = nullptr;
  std::thread thread_;
};

// A launcher inherited through fork has no thread to join, and is left alone.
struct Retire {
  void operator()(Launcher* launcher) const {
    if (!launcher->inherited()) delete launcher;
  }
};

}  // namespace

void run_team(int workers, const std::function<void(int)>& work) {
  if (workers == 1) return work(0);
  // Taken out while in use, since a progress callback may call the library again.
  thread_local std::unique_ptr<Launcher, Retire> spare;
  auto launcher = std::move(spare);
  if (!launcher || launcher->inherited()) launcher.reset(new Launcher);
  launcher->run(workers, work);
  spare = std::move(launcher);
}

}  // namespace shiftgauge
