#include "compiler/Guard.h"

#include "runtime/host.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

#include <csetjmp>
#include <csignal>
#include <cstring>
#include <mutex>
#include <pthread.h>

namespace mlirjit {
namespace {

constexpr size_t stackBytes = size_t(256) << 20;

struct Job {
  llvm::function_ref<void()> work;
  std::string failure;
  int signal = 0;
  sigjmp_buf escape;
};

thread_local Job *currentJob;

void onFatalError(void *, const char *reason, bool) {
  if (!currentJob)
    return;
  currentJob->failure = std::string("LLVM cannot compile this: ") + reason;
  siglongjmp(currentJob->escape, 1);
}

/// While any compilation runs, a crash on its thread ends that compilation. A crash on any other
/// thread goes to the handler that was there before.
class CrashHandlers {
public:
  CrashHandlers() {
    std::lock_guard guard(mutex);
    if (users++)
      return;
    struct sigaction ours = {};
    ours.sa_sigaction = handle;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int number : signals)
      sigaction(number, &ours, &previous[number]);
  }

  ~CrashHandlers() {
    std::lock_guard guard(mutex);
    if (--users)
      return;
    for (int number : signals)
      if (struct sigaction now; sigaction(number, nullptr, &now) == 0 && now.sa_sigaction == handle)
        sigaction(number, &previous[number], nullptr);
  }

  /// Thread-local variables may allocate on first use, which a handler must not.
  static inline pthread_key_t jobKey;

private:
  static void handle(int number, siginfo_t *info, void *context) {
    if (auto *job = static_cast<Job *>(pthread_getspecific(jobKey))) {
      job->signal = number;
      siglongjmp(job->escape, 1);
    }
    const struct sigaction &before = previous[number];
    if (before.sa_flags & SA_SIGINFO) {
      before.sa_sigaction(number, info, context);
    } else {
      sigaction(number, &before, nullptr);
      raise(number);
    }
  }

  // Not SIGABRT: malloc raises it on a corrupt heap while it holds a lock, and we would hang.
  static constexpr int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  static inline struct sigaction previous[NSIG];
  static inline std::mutex mutex;
  static inline int users = 0;
};

void *runJob(void *data) {
  // After a stack overflow, the signal handler needs a stack of its own.
  char spareStack[64 << 10];
  stack_t spare = {spareStack, 0, sizeof spareStack}, before;
  sigaltstack(&spare, &before);
  currentJob = static_cast<Job *>(data);
  pthread_setspecific(CrashHandlers::jobKey, data);
  if (!sigsetjmp(currentJob->escape, 1))
    currentJob->work();
  pthread_setspecific(CrashHandlers::jobKey, nullptr);
  sigaltstack(&before, nullptr);
  return nullptr;
}

/// `fork` waits for compilations, since the child would inherit any lock that one of them holds.
pthread_rwlock_t forkLock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void installHooks() {
  // These belong to our own copy of LLVM, which nothing else in the process can see.
  llvm::install_fatal_error_handler(onFatalError);
  llvm::install_bad_alloc_error_handler(onFatalError);
  std::set_new_handler([] {
    onFatalError(nullptr, "out of memory", false);
    std::abort();
  });
  std::set_terminate([] {
    onFatalError(nullptr, "the C++ library threw an exception", false);
    std::abort();
  });
  pthread_key_create(&CrashHandlers::jobKey, nullptr);
  pthread_atfork([] { pthread_rwlock_wrlock(&forkLock); }, [] { pthread_rwlock_unlock(&forkLock); },
                 [] { forkLock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP; });
}

[[maybe_unused]] const bool hooksAreInstalled = (installHooks(), true);

int runOnOwnThread(Job &job) {
  CrashHandlers handlers;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stackBytes);
  pthread_attr_setguardsize(&attributes, 1 << 20);
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, runJob, &job);
  pthread_attr_destroy(&attributes);
  return error ? error : pthread_join(thread, nullptr);
}

} // namespace

// The linker sends this library's calls of `exit` here. Besides LLVM, the sparse tensor reader
// makes one when a file is missing.
extern "C" [[noreturn]] void __real_exit(int);
extern "C" [[noreturn]] void __wrap_exit(int code) {
  onFatalError(nullptr, "it tried to end the process", false);
  if (mlirjit_current_call())
    mlirjit_fault(MLIRJIT_FAULT_VALUE,
                  "0:0:\0the sparse tensor runtime gave up, and has printed why", 0, 0);
  llvm::outs().flush();
  __real_exit(code);
}

// LLVM's static objects are never destroyed: a daemon thread may be compiling when the process
// ends.
extern "C" int __wrap___cxa_atexit(void (*)(void *), void *, void *) { return 0; }

std::string runGuarded(llvm::function_ref<void()> work) {
  Job job{work, {}, 0, {}};
  pthread_rwlock_rdlock(&forkLock);
  int error = runOnOwnThread(job);
  pthread_rwlock_unlock(&forkLock);
  if (error)
    return std::string("cannot start the compiler's thread: ") + strerror(error);
  if (job.signal)
    return std::string("the compiler crashed on this input: ") + strsignal(job.signal);
  return job.failure;
}

} // namespace mlirjit
