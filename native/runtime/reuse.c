/* Large freed buffers wait here for the next request. malloc would hand them back to the system,
 * and every call would then pay a fault for each page again. */
#define _GNU_SOURCE
#include "runtime/internal.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__ /* Reuse would hide a use after free. */
#define SMALLEST_KEPT SIZE_MAX
#else
#define SMALLEST_KEPT ((size_t)64 << 10)
#endif
#define MOST_BYTES ((size_t)128 << 20)
#define MOST_BUFFERS 32
#define HUGE_PAGES_FROM ((size_t)4 << 20)

static struct {
  int lock;
  size_t count, bytes;
  struct {
    void *base;
    size_t bytes;
  } buffers[MOST_BUFFERS]; /* oldest first */
} spare;

/* Nobody waits long, so a child forked while the lock is held only goes without the cache. */
static bool lock_spare(void) {
  for (int tries = 0; tries < 1000; ++tries)
    if (try_lock(&spare.lock))
      return true;
  return false;
}

static void *take_out(size_t index) {
  void *base = spare.buffers[index].base;
  spare.bytes -= spare.buffers[index].bytes;
  memmove(&spare.buffers[index], &spare.buffers[index + 1],
          (--spare.count - index) * sizeof *spare.buffers);
  return base;
}

void *mlirjit_obtain(size_t bytes) {
  void *base = NULL;
  if (bytes >= SMALLEST_KEPT && lock_spare()) {
    for (size_t i = spare.count; i-- > 0 && !base;)
      if (spare.buffers[i].bytes >= bytes && spare.buffers[i].bytes - bytes <= bytes / 4)
        base = take_out(i);
    unlock(&spare.lock);
  }
  if (base)
    return base;
  base = malloc(bytes);
  if (base && bytes >= HUGE_PAGES_FROM) {
    size_t to_page = -(uintptr_t)base % 4096;
    madvise((char *)base + to_page, bytes - to_page, MADV_HUGEPAGE);
  }
  return base;
}

void mlirjit_release(void *allocated) {
  if (mlirjit_drop_share(allocated))
    return;
  size_t bytes = malloc_usable_size(allocated);
  if (bytes < SMALLEST_KEPT || bytes > MOST_BYTES || !lock_spare()) {
    free(allocated);
    return;
  }
  while (spare.count == MOST_BUFFERS || spare.bytes + bytes > MOST_BYTES)
    free(take_out(0));
  spare.buffers[spare.count].base = allocated;
  spare.buffers[spare.count++].bytes = bytes;
  spare.bytes += bytes;
  unlock(&spare.lock);
}
