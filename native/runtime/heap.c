/* Allocation and collection. Small objects lie in chunks of one size each. */
#include "runtime/heap.h"
#include "runtime/internal.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CELL = 32, CELL_CLASSES = 6, CHUNK_BYTES = 16384, SPARE_CHUNKS = 128 };
/* Between two collections, at least so many bytes are allocated; they should fit the cache. */
#define LEAST_ALLOWANCE ((size_t)1 << 20)
/* While a small heap grows, marking it again and again would cost more than the memory is worth. */
#define MOST_HEADROOM ((size_t)1 << 25)

/* A chunk, a large object, or an array's allocation. The last two are their own one cell. */
typedef struct {
  char *start;
  size_t bytes, cell;
  bool is_plain, is_taken, is_marked;
} heap_span;

/* A chunk is followed by a mark for each of its cells. */
static unsigned char *marks_of(const heap_span *span) {
  return span->cell < span->bytes ? (unsigned char *)span->start + CHUNK_BYTES : NULL;
}

typedef struct {
  const uintptr_t *next, *end;
} heap_range;

typedef struct {
  mlirjit_heap shown;
  heap_span *spans;
  size_t span_count, span_capacity, sorted_count, last_found;
  struct {
    void *freed;
    char *next, *end;
  } classes[CELL_CLASSES];
  size_t allocated, allowance;
  int64_t identities;
  heap_range *pending;
  size_t pending_count, pending_capacity;
} whole_heap;

/* A short call would otherwise spend most of its time in malloc. */
static struct {
  int lock, count;
  char *chunks[SPARE_CHUNKS];
} spare_chunks;

static __attribute__((noreturn)) void fail_for_memory(size_t bytes) {
  mlirjit_fault(MLIRJIT_FAULT_MEMORY, "0:0:\0cannot allocate {0} bytes", (int64_t)bytes, 0);
}

static whole_heap *heap_of(mlirjit_thread *thread) {
  if (!thread)
    mlirjit_fault(MLIRJIT_FAULT_MEMORY, "0:0:\0a container needs a call to own it", 0, 0);
  if (!thread->heap) {
    whole_heap *heap = calloc(1, sizeof *heap);
    if (!heap)
      fail_for_memory(sizeof *heap);
    heap->allowance = LEAST_ALLOWANCE;
    thread->heap = &heap->shown;
  }
  return (whole_heap *)thread->heap;
}

mlirjit_heap *mlirjit_current_heap(void) { return &heap_of(mlirjit_current_thread())->shown; }

static bool has_room(void **items, size_t count, size_t *capacity, size_t item) {
  if (count < *capacity)
    return true;
  void *grown = realloc(*items, (2 * count + 8) * item);
  if (grown)
    *items = grown, *capacity = 2 * count + 8;
  return grown != NULL;
}

static void add_span(whole_heap *heap, char *start, size_t bytes, size_t cell, bool is_plain) {
  void *spans = heap->spans;
  if (!start || !has_room(&spans, heap->span_count, &heap->span_capacity, sizeof(heap_span))) {
    free(start);
    fail_for_memory(bytes);
  }
  heap->spans = spans;
  heap->spans[heap->span_count++] = (heap_span){start, bytes, cell, is_plain, false, false};
}

static void release_span(const heap_span *span) {
  bool is_chunk = span->cell < span->bytes, is_spared = false;
#ifndef __SANITIZE_ADDRESS__
  if (is_chunk && try_lock(&spare_chunks.lock)) {
    if ((is_spared = spare_chunks.count < SPARE_CHUNKS))
      spare_chunks.chunks[spare_chunks.count++] = span->start;
    unlock(&spare_chunks.lock);
  }
#endif
  if (!is_spared && !span->is_taken)
    (is_chunk ? free : mlirjit_release)(span->start);
}

static int compare_spans(const void *a, const void *b) {
  uintptr_t x = (uintptr_t)((const heap_span *)a)->start;
  uintptr_t y = (uintptr_t)((const heap_span *)b)->start;
  return (x > y) - (x < y);
}

/* New spans mostly come in order already. */
static void sort_spans(whole_heap *heap) {
  for (size_t i = heap->sorted_count ? heap->sorted_count : 1; i < heap->span_count; ++i)
    if (compare_spans(&heap->spans[i - 1], &heap->spans[i]) > 0) {
      qsort(heap->spans, heap->span_count, sizeof(heap_span), compare_spans);
      break;
    }
  heap->sorted_count = heap->span_count;
}

static bool is_within(const heap_span *span, uintptr_t address) {
  return address - (uintptr_t)span->start < span->bytes;
}

static heap_span *span_around(whole_heap *heap, uintptr_t address) {
  if (heap->sorted_count != heap->span_count)
    sort_spans(heap);
  heap_span *span = heap->spans;
  if (!heap->span_count || address < (uintptr_t)span->start)
    return NULL;
  /* A list's items were mostly allocated one after another. */
  for (size_t i = heap->last_found; i < heap->span_count && i < heap->last_found + 2; ++i)
    if (is_within(&span[i], address))
      return &span[heap->last_found = i];
  for (size_t count = heap->span_count; count > 1; count -= count / 2)
    span += (uintptr_t)span[count / 2].start <= address ? count / 2 : 0;
  if (!is_within(span, address))
    return NULL;
  heap->last_found = (size_t)(span - heap->spans);
  return span;
}

static bool is_cell_marked(const heap_span *span, size_t cell) {
  return span->is_marked && (!marks_of(span) || marks_of(span)[cell]);
}

static void mark_cell(heap_span *span, size_t cell) {
  if (marks_of(span)) {
    if (!span->is_marked)
      memset(marks_of(span), 0, CHUNK_BYTES / span->cell);
    marks_of(span)[cell] = 1;
  }
  span->is_marked = true;
}

bool mlirjit_is_marked(mlirjit_heap *heap, const void *address) {
  const heap_span *span = span_around((whole_heap *)heap, (uintptr_t)address);
  return span && is_cell_marked(span, (size_t)((const char *)address - span->start) / span->cell);
}

/* False if there was no memory to finish. */
static __attribute__((no_sanitize("address", "thread"))) bool
mark_from(whole_heap *heap, const void *start, const void *end) {
  for (heap_range range = {start, end};; range = heap->pending[--heap->pending_count]) {
    for (; range.next < range.end; ++range.next) {
      heap_span *span = span_around(heap, *range.next);
      if (!span)
        continue;
      size_t offset = *range.next - (uintptr_t)span->start;
      size_t cell = span->cell < span->bytes ? offset >> __builtin_ctzll(span->cell) : 0;
      if (is_cell_marked(span, cell))
        continue;
      mark_cell(span, cell);
      if (span->is_plain)
        continue;
      void *pending = heap->pending;
      if (!has_room(&pending, heap->pending_count, &heap->pending_capacity, sizeof(heap_range)))
        return heap->pending_count = 0, false;
      const uintptr_t *words = (const uintptr_t *)(span->start + cell * span->cell);
      heap->pending = pending;
      heap->pending[heap->pending_count++] = (heap_range){words, words + span->cell / 8};
    }
    if (!heap->pending_count)
      return true;
  }
}

static int class_of(size_t bytes) {
  return bytes <= SMALLEST_CELL ? 0 : 64 - __builtin_clzll((bytes - 1) / SMALLEST_CELL);
}

static void sweep_heap(whole_heap *heap) {
  size_t kept = 0, live = 0;
  memset(heap->classes, 0, sizeof heap->classes);
  for (heap_span *span = heap->spans; span < heap->spans + heap->span_count; ++span) {
    if (!span->is_marked) {
      release_span(span);
      continue;
    }
    live += span->bytes;
    for (size_t cell = marks_of(span) ? CHUNK_BYTES / span->cell : 0; cell-- > 0;)
      if (!is_cell_marked(span, cell)) {
        void **freed = (void **)(span->start + cell * span->cell);
        *freed = heap->classes[class_of(span->cell)].freed;
        heap->classes[class_of(span->cell)].freed = freed;
        live -= span->cell;
      }
    heap->spans[kept++] = *span;
  }
  heap->span_count = heap->sorted_count = kept;
  heap->allowance = LEAST_ALLOWANCE + live + (7 * live < MOST_HEADROOM ? 7 * live : MOST_HEADROOM);
}

static __attribute__((noinline)) void collect_below(whole_heap *heap, mlirjit_thread *thread) {
  for (size_t i = 0; i < heap->span_count; ++i)
    heap->spans[i].is_marked = false;
  heap->allocated = 0;
  sort_spans(heap);
  if (!mark_from(heap, __builtin_frame_address(0), thread->stack_base) ||
      !mark_from(heap, &thread->handler, &thread->handler + 1) ||
      !mark_from(heap, &heap->shown.pinned, &heap->shown.pinned + 1))
    return;
  if (heap->shown.before_sweeping)
    heap->shown.before_sweeping(&heap->shown);
  sweep_heap(heap);
}

/* It is called with nothing half made, ahead of an allocation of that size. */
static __attribute__((noinline)) void collect_if_due(whole_heap *heap, mlirjit_thread *thread,
                                                     size_t bytes) {
  if (heap->allocated > heap->allowance && !heap->shown.pauses) {
    /* This puts the registers on the stack, and the last line keeps them there. */
    __builtin_unwind_init();
    collect_below(heap, thread);
  }
  heap->allocated += bytes;
}

static void add_chunk(whole_heap *heap, int size_class) {
  char *chunk = NULL;
  if (try_lock(&spare_chunks.lock)) {
    chunk = spare_chunks.count ? spare_chunks.chunks[--spare_chunks.count] : NULL;
    unlock(&spare_chunks.lock);
  }
  chunk = chunk ? chunk : malloc(CHUNK_BYTES + CHUNK_BYTES / SMALLEST_CELL);
  add_span(heap, chunk, CHUNK_BYTES, (size_t)SMALLEST_CELL << size_class, false);
  heap->classes[size_class].next = chunk;
  heap->classes[size_class].end = chunk + CHUNK_BYTES;
}

int64_t *mlirjit_new_words(int64_t words, bool is_plain) {
  mlirjit_thread *thread = mlirjit_current_thread();
  whole_heap *heap = heap_of(thread);
  if ((uint64_t)words > 1ull << 56)
    fail_for_memory(INT64_MAX);
  size_t bytes = 8 * (size_t)words;
  int size_class = class_of(bytes);
  if (size_class >= CELL_CLASSES) {
    collect_if_due(heap, thread, bytes);
    char *large = is_plain ? mlirjit_obtain(bytes) : calloc(1, bytes);
    add_span(heap, large, bytes, bytes, is_plain);
    return (int64_t *)large;
  }
  bytes = (size_t)SMALLEST_CELL << size_class;
  if (heap->allocated > heap->allowance)
    collect_if_due(heap, thread, 0);
  heap->allocated += bytes;
  void *cell = heap->classes[size_class].freed;
  if (cell) {
    heap->classes[size_class].freed = *(void **)cell;
  } else {
    if (heap->classes[size_class].next == heap->classes[size_class].end)
      add_chunk(heap, size_class);
    cell = heap->classes[size_class].next;
    heap->classes[size_class].next += bytes;
  }
  return size_class ? memset(cell, 0, bytes) : memset(cell, 0, SMALLEST_CELL);
}

int64_t *mlirjit_new(int64_t words) { return mlirjit_new_words(words, false); }

void mlirjit_keep(uintptr_t address) {
  mlirjit_thread *thread = mlirjit_current_thread();
  whole_heap *heap = heap_of(thread);
  mlirjit_block block = mlirjit_forget_block(address);
  if (!block.base)
    return;
  collect_if_due(heap, thread, block.bytes + sizeof(heap_span));
  add_span(heap, block.base, block.bytes, block.bytes, true);
}

void *mlirjit_take_kept(mlirjit_heap *heap, const void *address) {
  heap_span *span = span_around((whole_heap *)heap, (uintptr_t)address);
  if (span)
    span->is_taken = true;
  return span ? span->start : NULL;
}

int64_t mlirjit_new_identity(void) { return heap_of(mlirjit_current_thread())->identities += 2; }

void mlirjit_pause(int64_t change) { mlirjit_current_heap()->pauses += change; }

void mlirjit_free_heap(mlirjit_heap *shown) {
  whole_heap *heap = (whole_heap *)shown;
  if (shown->before_freeing)
    shown->before_freeing(shown);
  for (size_t i = 0; i < heap->span_count; ++i)
    release_span(&heap->spans[i]);
  free(heap->spans);
  free(heap->pending);
  free(heap);
}
