/* The allocations that a call owns. Each thread keeps its own list, oldest first, so the usual
 * operations touch only its end. */
#include "runtime/internal.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_ARENA_BYTES ((size_t)16 << 10)
#define MOST_ARENA_BYTES ((size_t)4 << 20)

static bool holds(const mlirjit_block *block, uintptr_t address) {
  return address - (uintptr_t)block->base < block->bytes || address == (uintptr_t)block->base;
}

static bool push_block(mlirjit_thread *thread, char *base, size_t bytes, mlirjit_site freed_at) {
  if (thread->block_count == thread->block_capacity) {
    mlirjit_block *grown = malloc(2 * thread->block_capacity * sizeof *grown);
    if (!grown)
      return false;
    memcpy(grown, thread->blocks, thread->block_count * sizeof *grown);
    if (thread->blocks != thread->inline_blocks)
      free(thread->blocks);
    thread->blocks = grown;
    thread->block_capacity *= 2;
  }
  thread->blocks[thread->block_count++] =
      (mlirjit_block){base, bytes, thread->next_serial++, false, freed_at};
  return true;
}

/* Finds the allocation around `address`, and gives it as it was; its base is null if there is none.
 * With `forgets` it comes off the list, and with `freed_at` it is marked as freed there. */
static mlirjit_block find_in_thread(mlirjit_thread *thread, uintptr_t address, bool forgets,
                                    mlirjit_site freed_at) {
  mlirjit_block found = {0};
  spin_lock(&thread->lock);
  for (size_t i = thread->block_count; i-- > 0 && !found.base;) {
    if (!holds(&thread->blocks[i], address))
      continue;
    found = thread->blocks[i];
    if (freed_at)
      thread->blocks[i].freed_at = freed_at;
    if (forgets)
      memmove(&thread->blocks[i], &thread->blocks[i + 1],
              (--thread->block_count - i) * sizeof(mlirjit_block));
  }
  unlock(&thread->lock);
  return found;
}

/* The same, in whichever of the current call's lists has it. */
static mlirjit_block find_block(uintptr_t address, bool forgets, mlirjit_site freed_at) {
  mlirjit_thread *thread = mlirjit_current_thread();
  if (!thread)
    return (mlirjit_block){0};
  mlirjit_block found = find_in_thread(thread, address, forgets, freed_at);
  if (found.base)
    return found;
  spin_lock(&thread->call->lock);
  for (mlirjit_thread *other = &thread->call->root; other && !found.base; other = other->sibling)
    if (other != thread)
      found = find_in_thread(other, address, forgets, freed_at);
  unlock(&thread->call->lock);
  return found;
}

void mlirjit_own(void *allocated, int64_t bytes, mlirjit_site site) {
  mlirjit_thread *thread = mlirjit_current_thread();
  bool listed = allocated != NULL;
  if (listed && thread) {
    spin_lock(&thread->lock);
    listed = push_block(thread, allocated, (size_t)bytes, NULL);
    unlock(&thread->lock);
  }
  if (!listed) {
    free(allocated);
    mlirjit_fault(MLIRJIT_FAULT_MEMORY, site, bytes, 0);
  }
}

void *mlirjit_alloc(int64_t bytes, mlirjit_site site) {
  /* The spare byte makes a pointer just past the end one that the block holds. */
  void *allocated = bytes < 0 || bytes == INT64_MAX ? NULL : mlirjit_obtain((size_t)bytes + 1);
  if (!allocated)
    mlirjit_fault(MLIRJIT_FAULT_MEMORY, site, bytes, 0);
  mlirjit_own(allocated, bytes + 1, site);
  return allocated;
}

void *mlirjit_alloc_in_arena(int64_t bytes, mlirjit_site site) {
  mlirjit_thread *thread = mlirjit_current_thread();
  if (!thread || (uint64_t)bytes > FIRST_ARENA_BYTES)
    return mlirjit_alloc(bytes, site);
  if (thread->arena.used + (size_t)bytes > thread->arena.bytes) {
    size_t wanted = thread->arena.base ? 2 * thread->arena.bytes : FIRST_ARENA_BYTES;
    wanted = wanted < MOST_ARENA_BYTES ? wanted : MOST_ARENA_BYTES;
    thread->arena.base = mlirjit_alloc((int64_t)wanted, site);
    thread->arena.used = 0;
    thread->arena.bytes = wanted;
  }
  thread->arena.used += (size_t)bytes;
  return thread->arena.base + thread->arena.used - bytes;
}

void *mlirjit_destination(int64_t position, int64_t bytes) {
  mlirjit_thread *thread = mlirjit_current_thread();
  const mlirjit_host *host = thread && thread->is_caller ? thread->call->host : NULL;
  return host && host->destination ? host->destination(thread->call, position, bytes) : NULL;
}

/* The program's frees of these do nothing. */
static bool is_not_its_own(void *allocated) {
  const mlirjit_call *call = mlirjit_current_call();
  for (size_t i = 0; call && i < call->argument_slots; ++i)
    if (call->arguments[i].pointer == allocated)
      return true;
  return !allocated || allocated == MLIRJIT_GLOBAL_STORAGE;
}

void mlirjit_free(void *allocated) {
  if (allocated && find_block((uintptr_t)allocated, true, NULL).base) {
    mlirjit_release(allocated);
  } else if (!is_not_its_own(allocated)) {
    mlirjit_forget_disowned(allocated);
    if (!mlirjit_drop_share(allocated))
      free(allocated);
  }
}

void mlirjit_dealloc(void *allocated, int64_t flags, mlirjit_site site) {
  bool frees = !(flags & MLIRJIT_DEALLOC_CHECK_ONLY), is_now = !(flags & MLIRJIT_DEALLOC_LATER);
  mlirjit_block block = find_block((uintptr_t)allocated, frees && is_now, frees ? site : NULL);
  if (block.base && frees && is_now)
    mlirjit_release(block.base);
  if (block.freed_at)
    mlirjit_fault(MLIRJIT_FAULT_VALUE, site, 0, 0);
  if (block.base || !frees || is_not_its_own(allocated))
    return;
  if (!mlirjit_forget_disowned(allocated) && (flags & MLIRJIT_DEALLOC_ALL_KNOWN) &&
      mlirjit_current_call())
    mlirjit_fault(MLIRJIT_FAULT_VALUE, site, 0, 0);
  mlirjit_release(allocated);
}

mlirjit_block mlirjit_forget_block(uintptr_t address) { return find_block(address, true, NULL); }

void mlirjit_disown(uintptr_t address) {
  mlirjit_block block = find_block(address, true, NULL);
  if (block.base)
    mlirjit_note_disowned(block.base);
}

/* For a program that hands a memref's memory to libc. */
void *mlirjit_reallocate(void *allocated, size_t bytes) {
  if (allocated && !find_block((uintptr_t)allocated, true, NULL).base)
    mlirjit_forget_disowned(allocated);
  // A view that the host keeps goes on showing the old memory.
  if (allocated && mlirjit_is_shared(allocated)) {
    void *moved = malloc(bytes);
    size_t held = malloc_usable_size(allocated);
    if (moved) {
      memcpy(moved, allocated, held < bytes ? held : bytes);
      mlirjit_release(allocated);
    }
    return moved;
  }
  return realloc(allocated, bytes);
}

void *mlirjit_allocation_around(const void *address) {
  return find_block((uintptr_t)address, false, NULL).base;
}

int64_t mlirjit_mark(void) {
  mlirjit_thread *thread = mlirjit_current_thread();
  if (!thread)
    return 0;
  spin_lock(&thread->lock);
  int64_t mark = thread->next_serial;
  unlock(&thread->lock);
  return mark;
}

static size_t first_since(const mlirjit_thread *thread, int64_t mark) {
  size_t first = thread->block_count;
  while (first > 0 && thread->blocks[first - 1].serial >= mark)
    --first;
  return first;
}

void mlirjit_retain(int64_t mark, uintptr_t address) {
  mlirjit_thread *thread = mlirjit_current_thread();
  if (!thread)
    return;
  spin_lock(&thread->lock);
  for (size_t i = first_since(thread, mark); i < thread->block_count; ++i)
    thread->blocks[i].retained |= holds(&thread->blocks[i], address);
  unlock(&thread->lock);
}

void mlirjit_sweep(int64_t mark) {
  mlirjit_thread *thread = mlirjit_current_thread();
  if (!thread)
    return;
  spin_lock(&thread->lock);
  size_t kept = first_since(thread, mark);
  for (size_t i = kept; i < thread->block_count; ++i) {
    mlirjit_block block = thread->blocks[i];
    if (block.retained) {
      block.retained = false;
      thread->blocks[kept++] = block;
      continue;
    }
    if (block.base == thread->arena.base)
      memset(&thread->arena, 0, sizeof thread->arena);
    mlirjit_release(block.base);
  }
  thread->block_count = kept;
  unlock(&thread->lock);
}

void mlirjit_join_call(mlirjit_thread *thread) {
  mlirjit_call *call = thread->call;
  spin_lock(&call->lock);
  thread->sibling = call->root.sibling;
  call->root.sibling = thread;
  unlock(&call->lock);
}

void mlirjit_leave_call(mlirjit_thread *thread) {
  mlirjit_thread *root = &thread->call->root;
  if (thread->heap)
    mlirjit_free_heap(thread->heap);
  spin_lock(&thread->call->lock);
  mlirjit_thread *previous = root;
  while (previous->sibling != thread)
    previous = previous->sibling;
  previous->sibling = thread->sibling;
  if (thread->block_count) {
    spin_lock(&root->lock);
    /* Where even the list cannot grow, a leak is the only safe way out. */
    for (size_t i = 0; i < thread->block_count; ++i)
      push_block(root, thread->blocks[i].base, thread->blocks[i].bytes, thread->blocks[i].freed_at);
    unlock(&root->lock);
  }
  unlock(&thread->call->lock);
  if (thread->blocks != thread->inline_blocks)
    free(thread->blocks);
}

bool mlirjit_adopt(mlirjit_call *call, void *allocated) {
  return find_in_thread(&call->root, (uintptr_t)allocated, true, NULL).base != NULL;
}

void mlirjit_hold(mlirjit_held *held) { mlirjit_current_call()->held = held; }

void mlirjit_release_held(mlirjit_held *held) {
  while (held->count)
    mlirjit_release(held->blocks[--held->count].base);
  free(held->blocks);
  held->blocks = NULL;
}

void mlirjit_finish(mlirjit_call *call) {
  if (call->root.heap)
    mlirjit_free_heap(call->root.heap);
  size_t count = call->root.block_count;
  /* Where even the list cannot be made, a leak is the only safe way out. */
  if (call->held && (call->held->blocks = malloc(count * sizeof(mlirjit_block) + 1))) {
    memcpy(call->held->blocks, call->root.blocks, count * sizeof(mlirjit_block));
    call->held->count = count;
  }
  for (size_t i = 0; i < count && !call->held; ++i)
    mlirjit_release(call->root.blocks[i].base);
  if (call->root.blocks != call->root.inline_blocks)
    free(call->root.blocks);
  if (call->shadow)
    mlirjit_free_shadow(call->shadow);
  for (mlirjit_loan *loan; (loan = call->loans);) {
    call->loans = loan->next;
    loan->repay(loan);
  }
}
