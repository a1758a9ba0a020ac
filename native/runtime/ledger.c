/* The allocations that outlive a call: those that the program has disowned, and those that the host
 * holds a view of. */
#include "runtime/internal.h"

#include <search.h>
#include <stdlib.h>

typedef struct {
  void *base;
  /* The holders beside the first. */
  size_t shares;
  bool is_disowned;
} ledger_entry;

static pthread_mutex_t ledger_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *ledger;
static size_t all_shares;

static void lock_ledger(void) { pthread_mutex_lock(&ledger_mutex); }
static void unlock_ledger(void) { pthread_mutex_unlock(&ledger_mutex); }

static __attribute__((constructor)) void guard_ledger_from_forks(void) {
  pthread_atfork(lock_ledger, unlock_ledger, unlock_ledger);
}

static int compare_entries(const void *a, const void *b) {
  uintptr_t x = (uintptr_t)((const ledger_entry *)a)->base;
  uintptr_t y = (uintptr_t)((const ledger_entry *)b)->base;
  return (x > y) - (x < y);
}

static ledger_entry *find_entry(void *base) {
  ledger_entry **found = tfind(&(ledger_entry){.base = base}, &ledger, compare_entries);
  return found ? *found : NULL;
}

/* Null if there is no memory for it. */
static ledger_entry *open_entry(void *base) {
  ledger_entry *entry = find_entry(base);
  if (entry || !(entry = calloc(1, sizeof *entry)))
    return entry;
  entry->base = base;
  if (tsearch(entry, &ledger, compare_entries))
    return entry;
  free(entry);
  return NULL;
}

static void close_if_empty(ledger_entry *entry) {
  if (!entry || entry->shares || entry->is_disowned)
    return;
  tdelete(entry, &ledger, compare_entries);
  free(entry);
}

void mlirjit_note_disowned(void *allocated) {
  lock_ledger();
  ledger_entry *entry = open_entry(allocated);
  if (entry)
    entry->is_disowned = true;
  unlock_ledger();
}

bool mlirjit_forget_disowned(void *allocated) {
  lock_ledger();
  ledger_entry *entry = find_entry(allocated);
  bool was_noted = entry && entry->is_disowned;
  if (was_noted)
    entry->is_disowned = false;
  close_if_empty(entry);
  unlock_ledger();
  return was_noted;
}

bool mlirjit_share(void *allocated) {
  lock_ledger();
  ledger_entry *entry = open_entry(allocated);
  if (entry) {
    ++entry->shares;
    ATOMIC_ADD(all_shares, 1);
  }
  unlock_ledger();
  return entry != NULL;
}

bool mlirjit_is_shared(void *allocated) {
  lock_ledger();
  ledger_entry *entry = find_entry(allocated);
  bool is_shared = entry && entry->shares;
  unlock_ledger();
  return is_shared;
}

bool mlirjit_drop_share(void *allocated) {
  if (!ATOMIC_LOAD(all_shares))
    return false;
  lock_ledger();
  ledger_entry *entry = find_entry(allocated);
  bool is_held = entry && entry->shares;
  if (is_held) {
    --entry->shares;
    ATOMIC_ADD(all_shares, -1);
  }
  close_if_empty(entry);
  unlock_ledger();
  return is_held;
}
