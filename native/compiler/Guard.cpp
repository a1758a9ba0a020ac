#include "compiler/Guard.h"

#include "runtime/host.h"

#include "llvm/Support/ErrorHandling.h"

#include <csetjmp>
#include <cstring>
#include <mutex>
#include <pthread.h>

namespace mlirjit {
namespace {

constexpr size_t stackBytes = size_t(512) << 20;

struct Job {
  llvm::function_ref<void()> work;
  std::string failure;
  sigjmp_buf escape;
};

thread_local Job *currentJob;

void onFatalError(void *, const char *reason, bool) {
  if (!currentJob)
    return;
  currentJob->failure = std::string("LLVM cannot compile this: ") + reason;
  siglongjmp(currentJob->escape, 1);
}

void *runJob(void *job) {
  currentJob = static_cast<Job *>(job);
  if (!sigsetjmp(currentJob->escape, 1))
    currentJob->work();
  return nullptr;
}

} // namespace

// The linker sends LLVM's and MLIR's calls of `exit` here. The sparse tensor reader makes one when
// a file is missing.
extern "C" [[noreturn]] void __real_exit(int);
extern "C" [[noreturn]] void __wrap_exit(int code) {
  onFatalError(nullptr, "it tried to end the process", false);
  if (mlirjit_current_call())
    mlirjit_fault(MLIRJIT_FAULT_VALUE,
                  "0:0:\0the sparse tensor runtime gave up, and has printed why", 0, 0);
  __real_exit(code);
}

std::string runGuarded(llvm::function_ref<void()> work) {
  // These hooks belong to our own copy of LLVM, which nothing else in the process can see.
  static std::once_flag installed;
  std::call_once(installed, [] {
    llvm::install_fatal_error_handler(onFatalError);
    llvm::install_bad_alloc_error_handler(onFatalError);
  });

  Job job{work, {}, {}};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stackBytes);
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, runJob, &job);
  pthread_attr_destroy(&attributes);
  if (error)
    return std::string("cannot start the compiler's thread: ") + strerror(error);
  pthread_join(thread, nullptr);
  return job.failure;
}

} // namespace mlirjit
