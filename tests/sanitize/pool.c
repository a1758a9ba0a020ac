/* Works the runtime's pool from several threads at once, with nesting, allocation and faults. It
 * stands in for generated code, which no sanitizer can see into. */
#include "runtime/host.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 2000, ROUNDS = 300, CALLERS = 4, MUCH_WORK = 1 << 30 };

typedef struct {
  int64_t *squares;
  int64_t faulty;
  void *freed_by_a_worker;
} job;

static void square(mlirjit_frame *frame, void *captures, int64_t begin, int64_t end) {
  int64_t *cells = captures;
  for (int64_t i = begin; i < end; ++i)
    cells[i] *= cells[i];
  mlirjit_poll(frame);
}

static void fill(mlirjit_frame *frame, void *captures, int64_t begin, int64_t end) {
  (void)frame;
  job *self = captures;
  int64_t mark = mlirjit_mark();
  for (int64_t i = begin; i < end; ++i) {
    int64_t *pair = mlirjit_alloc(i % 500 ? 16 : 1 << 17, "0:0:\0");
    pair[0] = pair[1] = i;
    mlirjit_parallel_for(square, pair, 2, MUCH_WORK);
    if (i == self->faulty)
      mlirjit_fault(MLIRJIT_FAULT_INDEX, "0:0:\0", i, 0);
    if (i == COUNT - 1)
      mlirjit_free(self->freed_by_a_worker);
    self->squares[i] = pair[1];
    if (i % 3 == 0)
      mlirjit_sweep(mark);
  }
}

static void entry(mlirjit_frame *frame, const mlirjit_slot *arguments, mlirjit_slot *results) {
  (void)frame;
  job self = {mlirjit_alloc(8 * COUNT, "0:0:\0"), arguments[0].i64, mlirjit_alloc(8, "0:0:\0")};
  mlirjit_parallel_for(fill, &self, COUNT, MUCH_WORK);
  results[0].pointer = self.squares;
}

static void expect(bool truth) {
  if (!truth)
    abort();
}

static void *caller(void *unused) {
  for (int round = 0; round < ROUNDS; ++round) {
    mlirjit_set_num_threads(1 + round % 5);
    mlirjit_call call;
    mlirjit_slot faulty = {.i64 = round % 2 ? round * 7 % COUNT : -1}, result;
    int32_t status = mlirjit_run(&call, NULL, entry, &faulty, 1, &result);
    if (faulty.i64 >= 0) {
      expect(status == MLIRJIT_FAULT_INDEX && call.details[0] == faulty.i64);
    } else {
      expect(status == MLIRJIT_OK && mlirjit_adopt(&call, result.pointer));
      for (int64_t i = 0; i < COUNT; ++i)
        expect(((int64_t *)result.pointer)[i] == i * i);
      mlirjit_release(result.pointer);
    }
    mlirjit_finish(&call);
  }
  return unused;
}

int main(void) {
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; ++i)
    pthread_create(&callers[i], NULL, caller, NULL);
  for (int i = 0; i < CALLERS; ++i)
    pthread_join(callers[i], NULL);
  puts("the pool passed");
  return 0;
}
