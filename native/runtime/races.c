/* Finding races on a kernel's shared memory. A block runs on one thread of the pool, which keeps a
 * record for each byte: who last touched it in each way, and between which barriers. */
#include "runtime/internal.h"

#include <stdlib.h>
#include <string.h>

#define MOST_WATCHED 256
#define ACCESS_KINDS 3

typedef struct {
  int64_t phase;
  /* Two threads are enough, since at most one of them is the thread that comes next. */
  int32_t lines[2];
  int16_t threads[2];
} touch;

typedef struct {
  touch touches[ACCESS_KINDS];
  bool is_written;
} byte_record;

typedef struct {
  uintptr_t start;
  size_t bytes;
  int64_t line;
  byte_record *records;
} watched_memory;

typedef struct {
  int64_t block[3], width, height, phase;
  size_t count;
  watched_memory memories[MOST_WATCHED];
  /* A read of what nobody has written. It waits for the barrier, since a write that comes before
   * then shows that it is a race. */
  mlirjit_site early_read;
  int64_t early_thread, early_line;
} watched_block;

static _Thread_local watched_block *watched;
static const char no_room[] = "0:0:\0cannot allocate {0} bytes to look for races";

static __attribute__((noreturn)) void report(mlirjit_site site, int64_t thread, int64_t line,
                                             int64_t other) {
  int64_t row = thread / watched->width, *block = watched->block;
  mlirjit_note_place(block[0], block[1], block[2], thread % watched->width, row % watched->height,
                     row / watched->height);
  mlirjit_fault(MLIRJIT_FAULT_KERNEL, site, line, other);
}

void mlirjit_watch_block(int64_t x, int64_t y, int64_t z, int64_t width, int64_t height) {
  watched = mlirjit_alloc(sizeof *watched, no_room);
  *watched = (watched_block){.block = {x, y, z}, .width = width, .height = height, .phase = 1};
}

void mlirjit_watch_memory(uintptr_t start, int64_t bytes, int64_t line) {
  /* A loop that declares shared memory may be given what it had before. */
  for (size_t i = watched->count; i--;) {
    watched_memory *old = &watched->memories[i];
    if (old->start < start + (size_t)bytes && start < old->start + old->bytes) {
      mlirjit_free(old->records);
      *old = watched->memories[--watched->count];
    }
  }
  if (watched->count == MOST_WATCHED)
    mlirjit_fault(MLIRJIT_FAULT_KERNEL, "0:0:\0cannot watch more than {0} shared arrays",
                  MOST_WATCHED, 0);
  byte_record *records = mlirjit_alloc(bytes * (int64_t)sizeof *records, no_room);
  memset(records, 0, (size_t)bytes * sizeof *records);
  /* What a thread reads too early is then the same each time. */
  memset((void *)start, 0, (size_t)bytes);
  watched->memories[watched->count++] = (watched_memory){start, (size_t)bytes, line, records};
}

static watched_memory *memory_around(uintptr_t address) {
  for (size_t i = 0; i < watched->count; ++i)
    if (address - watched->memories[i].start < watched->memories[i].bytes)
      return &watched->memories[i];
  return NULL;
}

void mlirjit_watch_trust(uintptr_t address) {
  watched_memory *memory = memory_around(address);
  for (size_t i = 0; memory && i < memory->bytes; ++i)
    memory->records[i].is_written = true;
}

void mlirjit_watch_access(uintptr_t address, int64_t bytes, int64_t kind, int64_t thread,
                          int64_t line, mlirjit_site race, mlirjit_site unwritten) {
  watched_memory *memory = memory_around(address);
  for (size_t at = memory ? address - memory->start : 0; memory && bytes-- && at < memory->bytes;
       ++at) {
    byte_record *record = &memory->records[at];
    for (int other = 0; other < ACCESS_KINDS; ++other) {
      const touch *before = &record->touches[other];
      int which = before->threads[0] == thread;
      if ((other != kind || kind == MLIRJIT_ACCESS_WRITE) && before->phase == watched->phase &&
          before->threads[which] != thread)
        report(race, thread, before->lines[which], before->threads[which]);
    }
    if (kind != MLIRJIT_ACCESS_WRITE && !record->is_written && !watched->early_read) {
      watched->early_read = unwritten;
      watched->early_thread = thread;
      watched->early_line = memory->line;
    }
    record->is_written |= kind != MLIRJIT_ACCESS_READ;
    touch *own = &record->touches[kind];
    if (own->phase != watched->phase)
      *own = (touch){
          watched->phase, {(int32_t)line, (int32_t)line}, {(int16_t)thread, (int16_t)thread}};
    if (own->threads[0] != thread) {
      own->lines[1] = (int32_t)line;
      own->threads[1] = (int16_t)thread;
    }
  }
}

void mlirjit_watch_barrier(void) {
  if (watched->early_read)
    report(watched->early_read, watched->early_thread, watched->early_line, 0);
  ++watched->phase;
}

void mlirjit_watch_end(void) {
  mlirjit_watch_barrier();
  for (size_t i = 0; i < watched->count; ++i)
    mlirjit_free(watched->memories[i].records);
  mlirjit_free(watched);
}
