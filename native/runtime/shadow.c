/* Shadow memory for one call: a byte for each byte of the program's, which is 1 while that has
 * never been written. It is kept in pages, in a hash table that threads add to without a lock. */
#include "runtime/internal.h"

#include <stdlib.h>
#include <string.h>

#define SHADOW_PAGE_BYTES ((uintptr_t)1 << 16)
#define SHADOW_BUCKETS 4096

typedef struct shadow_page {
  struct shadow_page *next;
  uintptr_t start;
  char is_new[SHADOW_PAGE_BYTES];
} shadow_page;

typedef struct mlirjit_shadow {
  shadow_page *buckets[SHADOW_BUCKETS];
} mlirjit_shadow;

static void *zeroed_or_fault(size_t bytes, mlirjit_site site) {
  void *memory = calloc(1, bytes);
  if (!memory)
    mlirjit_fault(MLIRJIT_FAULT_MEMORY, site, (int64_t)bytes, 0);
  return memory;
}

#define PUBLISH(place, expected, value)                                                            \
  __atomic_compare_exchange_n(&(place), &(expected), value, false, __ATOMIC_SEQ_CST,               \
                              __ATOMIC_SEQ_CST)

/* The shadow of `address`. If it has none, that is made, or without `creates` this gives null. */
static char *shadow_of(uintptr_t address, bool creates, mlirjit_site site) {
  mlirjit_call *call = mlirjit_current_call();
  mlirjit_shadow *shadow = call ? ATOMIC_LOAD(call->shadow) : NULL;
  if (!shadow && (!call || !creates))
    return NULL;
  if (!shadow) {
    mlirjit_shadow *made = zeroed_or_fault(sizeof *made, site);
    if (PUBLISH(call->shadow, shadow, made))
      shadow = made;
    else
      free(made);
  }
  uintptr_t offset = address % SHADOW_PAGE_BYTES, start = address - offset;
  shadow_page **bucket = &shadow->buckets[start / SHADOW_PAGE_BYTES % SHADOW_BUCKETS];
  for (;;) {
    shadow_page *first = ATOMIC_LOAD(*bucket);
    for (shadow_page *page = first; page; page = page->next)
      if (page->start == start)
        return page->is_new + offset;
    if (!creates)
      return NULL;
    shadow_page *made = zeroed_or_fault(sizeof *made, site);
    made->next = first;
    made->start = start;
    if (!PUBLISH(*bucket, first, made))
      free(made);
  }
}

static size_t within_page(uintptr_t address, size_t bytes) {
  size_t room = SHADOW_PAGE_BYTES - address % SHADOW_PAGE_BYTES;
  return bytes < room ? bytes : room;
}

void mlirjit_track(int64_t action, uintptr_t address, int64_t bytes, mlirjit_site site) {
  for (size_t length; bytes > 0; address += length, bytes -= (int64_t)length) {
    length = within_page(address, (size_t)bytes);
    char *is_new = shadow_of(address, action == MLIRJIT_TRACK_NEW, site);
    if (is_new && action != MLIRJIT_TRACK_READ)
      memset(is_new, action == MLIRJIT_TRACK_NEW, length);
    else if (is_new && memchr(is_new, 1, length))
      mlirjit_fault(MLIRJIT_FAULT_VALUE, site, 0, 0);
  }
}

void mlirjit_track_copy(uintptr_t to, uintptr_t from, int64_t bytes, mlirjit_site site) {
  for (size_t length; bytes > 0; to += length, from += length, bytes -= (int64_t)length) {
    length = within_page(to, within_page(from, (size_t)bytes));
    char *source = shadow_of(from, false, site), *target = shadow_of(to, source != NULL, site);
    if (source)
      memmove(target, source, length);
    else if (target)
      memset(target, 0, length);
  }
}

void mlirjit_free_shadow(mlirjit_shadow *shadow) {
  for (size_t i = 0; i < SHADOW_BUCKETS; ++i)
    for (shadow_page *page = shadow->buckets[i], *next; page; page = next) {
      next = page->next;
      free(page);
    }
  free(shadow);
}
