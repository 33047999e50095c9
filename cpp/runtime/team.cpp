// Each calling thread keeps helper threads of its own, and a forked child starts new ones.
//
// With OpenMP one helper opens a parallel region for the whole team. The caller opens none itself,
// unless it asks to: with libgomp, a forked child hangs in a region opened by a thread that had
// opened one before the fork, even on behalf of another library. Without OpenMP there is a helper
// for each worker. Either way the workers draw from one queue, so the results are the same.
#include "runtime/team.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/platform.hpp"

#if defined(_OPENMP)
#include <omp.h>
#endif

namespace shiftgauge {
namespace {

using Work = std::function<void(int)>;

thread_local bool uses_callers_team = false;

#if defined(_OPENMP)

constexpr bool kOpenMp = true;
const int kFirstProcess = platform::process_id();

int helpers_for(int) { return 1; }

void help(int, int workers, const Work& work) {
  // Under OMP_PROC_BIND this thread shares the caller's core, so it only leads the team.
  const int first = omp_get_proc_bind() == omp_proc_bind_false ? 1 : 0;
#pragma omp parallel num_threads(workers - first)
  if (const int worker = omp_get_thread_num() + first; worker > 0) work(worker);
}

// OpenMP may have bound the calling thread to one core, so it is asked how many it may use.
int thread_limit() { return std::min(omp_get_max_threads(), omp_get_num_procs()); }

#else

constexpr bool kOpenMp = false;

int helpers_for(int workers) { return workers - 1; }

void help(int helper, int, const Work& work) { work(helper + 1); }

// joblib and Dask limit the threads of their worker processes by this variable.
int thread_limit() {
  const char* const asked = std::getenv("OMP_NUM_THREADS");
  const int cpus = platform::allowed_cpus(), limit = asked ? std::atoi(asked) : 0;
  return limit > 0 ? std::min(limit, cpus) : cpus;
}

#endif

// Where a caller leaves work for one helper.
class Mailbox {
 public:
  void post(int workers, const Work& work) {
    workers_ = workers;
    work_ = &work;
    announce(State::posted);
  }

  // Takes the work back if the helper has not begun it, and otherwise waits for its end.
  void finish() {
    if (!claim(State::idle)) await([](State state) { return state == State::idle; });
  }

  void close() { announce(State::closed); }

  // The helper's whole life.
  void serve(int helper) {
    while (true) {
      await([](State state) { return state != State::idle; });
      if (state_ == State::closed) return;
      if (!claim(State::running)) continue;
      help(helper, workers_, *work_);
      announce(State::idle);
    }
  }

 private:
  enum class State { idle, posted, running, closed };

  // Either the helper takes posted work, or the caller takes it back.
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

  std::atomic<State> state_ = State::idle;
  std::mutex mutex_;
  std::condition_variable changed_;
  int workers_ = 0;
  const Work* work_ = nullptr;
};

class Team {
 public:
  ~Team() {
    for (const auto& mailbox : mailboxes_) mailbox->close();
    for (std::thread& thread : threads_) platform::release(thread);
  }

  bool inherited() const { return process_ != platform::process_id(); }

  void run(int workers, const Work& work) {
    const int helpers = helpers_for(workers);
    for (int helper = threads_.size(); helper < helpers; ++helper) {
      const auto mailbox = std::make_shared<Mailbox>();  // The thread may outlive the team.
      mailboxes_.push_back(mailbox);
      threads_.emplace_back([=] { mailbox->serve(helper); });
    }
    for (int helper = 0; helper < helpers; ++helper) mailboxes_[helper]->post(workers, work);
    work(0);
    for (int helper = 0; helper < helpers; ++helper) mailboxes_[helper]->finish();
  }

 private:
  const int process_ = platform::process_id();
  std::vector<std::shared_ptr<Mailbox>> mailboxes_;
  std::vector<std::thread> threads_;
};

// A team inherited through fork has no threads to end, and is left alone.
struct Retire {
  void operator()(Team* team) const {
    if (!team->inherited()) delete team;
  }
};

}  // namespace

bool has_openmp() { return kOpenMp; }

int default_threads() { return std::min(thread_limit(), platform::cpu_quota()); }

bool use_callers_team(bool uses) { return std::exchange(uses_callers_team, uses); }

void run_team(int workers, const Work& work) {
  if (workers == 1) return work(0);
#if defined(_OPENMP)
  if (uses_callers_team && platform::process_id() == kFirstProcess) {
#pragma omp parallel num_threads(workers)
    work(omp_get_thread_num());
    return;
  }
#endif
  // Taken out while in use, since a progress callback may call the library again.
  thread_local std::unique_ptr<Team, Retire> spare;
  auto team = std::move(spare);
  if (!team || team->inherited()) team.reset(new Team);
  team->run(workers, work);
  spare = std::move(team);
}

}  // namespace shiftgauge
