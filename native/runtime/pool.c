/* The thread pool. It runs one parallel loop at a time; a loop that finds it busy, as a nested one
 * does, runs on its own thread. Workers with no loop to run take errands from a queue. */
#define _GNU_SOURCE
#include "runtime/internal.h"

#include <signal.h>
#include <time.h>

/* How long a thread looks for work before it sleeps. */
#define SPIN_NANOSECONDS 100000
#define WORKER_STACK_BYTES (16 << 20)
#define CHUNKS_PER_THREAD 16

/* Each thread starts on its own share of a loop, which keeps its cache warm from one loop to the
 * next, and then helps with the others. */
typedef struct {
  _Alignas(128) int64_t next;
  int64_t end;
} share;

typedef struct {
  mlirjit_task task;
  void *captures;
  mlirjit_call *call;
  int64_t chunk;
  int threads;
} loop;

static struct {
  int thread_count; /* 0 until first needed */
  int busy;
  loop *running;
  int64_t news; /* changes whenever there may be something new to do */
  int inside;   /* workers that may be looking at `running` */
  int sleepers;
  int caller_sleeps;
  int callers_cpu;

  pthread_mutex_t mutex; /* guards all below */
  pthread_cond_t has_news, workers_left;
  int workers;
  mlirjit_errand *first_errand, *last_errand;
} pool = {.mutex = PTHREAD_MUTEX_INITIALIZER,
          .has_news = PTHREAD_COND_INITIALIZER,
          .workers_left = PTHREAD_COND_INITIALIZER};

static share shares[MLIRJIT_MAX_THREADS];

static inline void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

int mlirjit_get_num_threads(void) {
  int count = ATOMIC_LOAD(pool.thread_count);
  if (!count)
    ATOMIC_STORE(pool.thread_count, count = mlirjit_default_thread_count());
  return count;
}

int64_t mlirjit_thread_count(void) {
  return ATOMIC_LOAD(pool.busy) ? 1 : mlirjit_get_num_threads();
}

void mlirjit_set_num_threads(int count) { ATOMIC_STORE(pool.thread_count, count); }

void mlirjit_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *mutex) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_nsec += 20000000;
  deadline.tv_sec += deadline.tv_nsec / 1000000000;
  deadline.tv_nsec %= 1000000000;
  pthread_cond_timedwait(condition, mutex, &deadline);
}

typedef struct {
  const loop *job;
  int seat;
} participant;

static void run_shares(mlirjit_thread *thread, void *data) {
  const participant *self = data;
  const loop *job = self->job;
  for (int i = 0; i < job->threads; ++i) {
    share *from = &shares[(self->seat + i) % job->threads];
    while (ATOMIC_LOAD(from->next) < from->end && ATOMIC_LOAD(job->call->status) == MLIRJIT_OK) {
      int64_t begin = ATOMIC_ADD(from->next, job->chunk) - job->chunk;
      if (begin >= from->end)
        break;
      int64_t end = from->end - begin > job->chunk ? begin + job->chunk : from->end;
      job->task(&thread->frame, job->captures, begin, end);
    }
  }
}

/* When another library's idle threads spin on the other CPUs, as OpenBLAS's do, the kernel may wake
 * a worker beside the thread that it is meant to help, and leave it there. */
static void leave_cpu(int cpu) {
  cpu_set_t allowed, others;
  if (cpu < 0 || cpu >= CPU_SETSIZE || sched_getcpu() != cpu ||
      sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  others = allowed;
  CPU_CLR(cpu, &others);
  if (CPU_COUNT(&others) && sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void join_running_loop(int seat) {
  leave_cpu(ATOMIC_LOAD(pool.callers_cpu));
  ATOMIC_ADD(pool.inside, 1);
  const loop *job = ATOMIC_LOAD(pool.running);
  if (job && seat < job->threads)
    mlirjit_work_for(job->call, run_shares, &(participant){job, seat});
  if (ATOMIC_ADD(pool.inside, -1) == 0 && ATOMIC_LOAD(pool.caller_sleeps)) {
    pthread_mutex_lock(&pool.mutex);
    pthread_cond_signal(&pool.workers_left);
    pthread_mutex_unlock(&pool.mutex);
  }
}

bool mlirjit_pool_help(mlirjit_call *call) {
  if (!ATOMIC_LOAD(pool.first_errand))
    return false;
  pthread_mutex_lock(&pool.mutex);
  mlirjit_errand *previous = NULL, *errand = pool.first_errand;
  for (; errand && call && errand->call != call; errand = errand->next)
    previous = errand;
  if (errand) {
    ATOMIC_STORE(*(previous ? &previous->next : &pool.first_errand), errand->next);
    if (errand == pool.last_errand)
      pool.last_errand = previous;
  }
  pthread_mutex_unlock(&pool.mutex);
  if (errand)
    errand->run(errand);
  return errand != NULL;
}

static void wait_for_news(int64_t seen, bool may_spin) {
  for (int64_t until = mlirjit_nanoseconds() + SPIN_NANOSECONDS;
       may_spin && mlirjit_nanoseconds() < until;)
    for (int i = 0; i < 16; ++i, relax())
      if (ATOMIC_LOAD(pool.news) != seen)
        return;
  pthread_mutex_lock(&pool.mutex);
  ATOMIC_ADD(pool.sleepers, 1);
  while (ATOMIC_LOAD(pool.news) == seen)
    pthread_cond_wait(&pool.has_news, &pool.mutex);
  ATOMIC_ADD(pool.sleepers, -1);
  pthread_mutex_unlock(&pool.mutex);
}

static void *worker(void *data) {
  int seat = (int)(intptr_t)data;
  for (;;) {
    int64_t seen = ATOMIC_LOAD(pool.news);
    bool wanted = seat < mlirjit_get_num_threads();
    if (wanted) {
      join_running_loop(seat);
      while (mlirjit_pool_help(NULL))
        ;
    }
    wait_for_news(seen, wanted);
  }
  return NULL;
}

/* Only the thread that forked lives on in the child. */
static void forget_workers(void) {
  pool.busy = pool.inside = pool.sleepers = pool.caller_sleeps = pool.workers = 0;
  pool.running = NULL;
  pool.first_errand = pool.last_errand = NULL;
  pthread_mutex_init(&pool.mutex, NULL);
  pthread_cond_init(&pool.has_news, NULL);
  pthread_cond_init(&pool.workers_left, NULL);
}

static __attribute__((constructor)) void watch_for_fork(void) {
  pthread_atfork(NULL, NULL, forget_workers);
}

/* If the system refuses a thread, the others do its share. */
static void start_workers(int wanted) {
  if (ATOMIC_LOAD(pool.workers) >= wanted)
    return;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  /* Signals meant for the process should reach the host's threads. */
  sigset_t blocked, before;
  sigfillset(&blocked);
  const int kept[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF};
  for (size_t i = 0; i < sizeof kept / sizeof *kept; ++i)
    sigdelset(&blocked, kept[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_mutex_lock(&pool.mutex);
  pthread_t thread;
  while (pool.workers < wanted &&
         pthread_create(&thread, &attributes, worker, (void *)(intptr_t)(pool.workers + 1)) == 0) {
    pthread_setname_np(thread, "mlirjit");
    ATOMIC_ADD(pool.workers, 1);
  }
  pthread_mutex_unlock(&pool.mutex);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
}

static void announce(void) {
  ATOMIC_ADD(pool.news, 1);
  if (ATOMIC_LOAD(pool.sleepers)) {
    pthread_mutex_lock(&pool.mutex);
    pthread_mutex_unlock(&pool.mutex);
    pthread_cond_broadcast(&pool.has_news);
  }
}

void mlirjit_pool_submit(mlirjit_errand *errand) {
  start_workers(mlirjit_get_num_threads() - 1);
  errand->next = NULL;
  pthread_mutex_lock(&pool.mutex);
  ATOMIC_STORE(*(pool.last_errand ? &pool.last_errand->next : &pool.first_errand), errand);
  pool.last_errand = errand;
  pthread_mutex_unlock(&pool.mutex);
  announce();
}

static void wait_for_workers(mlirjit_thread *thread) {
  if (!ATOMIC_LOAD(pool.inside))
    return;
  for (int64_t until = mlirjit_nanoseconds() + SPIN_NANOSECONDS; mlirjit_nanoseconds() < until;)
    for (int i = 0; i < 16; ++i, relax())
      if (!ATOMIC_LOAD(pool.inside))
        return;
  ATOMIC_STORE(pool.caller_sleeps, 1);
  while (ATOMIC_LOAD(pool.inside)) {
    pthread_mutex_lock(&pool.mutex);
    if (ATOMIC_LOAD(pool.inside))
      mlirjit_wait_briefly(&pool.workers_left, &pool.mutex);
    pthread_mutex_unlock(&pool.mutex);
    mlirjit_consult_host(thread);
  }
  ATOMIC_STORE(pool.caller_sleeps, 0);
}

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

void mlirjit_parallel_for(mlirjit_task task, void *captures, int64_t count, int64_t work) {
  if (count <= 0)
    return;
  mlirjit_thread *thread = mlirjit_current_thread();
  int64_t worthwhile = smaller(count, work / (MLIRJIT_MIN_PARALLEL_WORK / 2));
  int threads = worthwhile > 1 ? (int)smaller(worthwhile, mlirjit_get_num_threads()) : 1;
  if (threads == 1 || !thread || thread->call->is_serial || !try_lock(&pool.busy)) {
    task(thread ? &thread->frame : mlirjit_current_frame(), captures, 0, count);
    return;
  }
  mlirjit_mark_long(thread);
  start_workers(threads - 1);

  int64_t chunks = smaller(2 * worthwhile, threads * CHUNKS_PER_THREAD);
  loop job = {task, captures, thread->call, (count - 1) / chunks + 1, threads};
  for (int i = 0; i < threads; ++i) {
    shares[i].next = i ? shares[i - 1].end : 0;
    shares[i].end = shares[i].next + count / threads + (i < count % threads);
  }
  ATOMIC_STORE(pool.callers_cpu, sched_getcpu());
  ATOMIC_STORE(pool.running, &job);
  announce();
  mlirjit_work_for(job.call, run_shares, &(participant){&job, 0});
  ATOMIC_STORE(pool.running, NULL);
  wait_for_workers(thread);
  unlock(&pool.busy);

  mlirjit_consult_host(thread);
  mlirjit_unwind_if_stopped(thread);
}
