/* The allocations that a call owns. Each thread keeps its own list, oldest first, so the usual
 * operations touch only its end. */
#include "runtime/internal.h"

#include <stdlib.h>
#include <string.h>

static bool holds(const mlirjit_block *block, uintptr_t address) {
  return address - (uintptr_t)block->base < block->bytes || address == (uintptr_t)block->base;
}

static bool push_block(mlirjit_thread *thread, char *base, size_t bytes) {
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
  thread->blocks[thread->block_count++] = (mlirjit_block){base, bytes, thread->next_serial++, 0};
  return true;
}

static bool forget_in_thread(mlirjit_thread *thread, uintptr_t address) {
  bool found = false;
  spin_lock(&thread->lock);
  for (size_t i = thread->block_count; i-- > 0 && !found;) {
    found = holds(&thread->blocks[i], address);
    if (found)
      memmove(&thread->blocks[i], &thread->blocks[i + 1],
              (--thread->block_count - i) * sizeof(mlirjit_block));
  }
  unlock(&thread->lock);
  return found;
}

/* Takes the allocation around `address` off whichever of the call's lists has it. */
static bool forget(mlirjit_thread *thread, uintptr_t address) {
  if (forget_in_thread(thread, address))
    return true;
  bool found = false;
  spin_lock(&thread->call->lock);
  for (mlirjit_thread *other = &thread->call->root; other && !found; other = other->sibling)
    found = other != thread && forget_in_thread(other, address);
  unlock(&thread->call->lock);
  return found;
}

void mlirjit_own(void *allocated, int64_t bytes, mlirjit_site site) {
  mlirjit_thread *thread = mlirjit_current_thread();
  bool listed = allocated != NULL;
  if (listed && thread) {
    spin_lock(&thread->lock);
    listed = push_block(thread, allocated, (size_t)bytes);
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

static bool is_argument(const mlirjit_call *call, void *allocated) {
  for (size_t i = 0; i < call->argument_slots; ++i)
    if (call->arguments[i].pointer == allocated)
      return true;
  return false;
}

void mlirjit_free(void *allocated) {
  mlirjit_thread *thread = mlirjit_current_thread();
  if (!allocated || allocated == MLIRJIT_GLOBAL_STORAGE)
    return;
  if (thread && forget(thread, (uintptr_t)allocated))
    mlirjit_release(allocated);
  else if (!thread || !is_argument(thread->call, allocated))
    free(allocated);
}

void mlirjit_disown(uintptr_t address) {
  mlirjit_thread *thread = mlirjit_current_thread();
  if (thread)
    forget(thread, address);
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
    } else {
      mlirjit_release(block.base);
    }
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
  spin_lock(&thread->call->lock);
  mlirjit_thread *previous = root;
  while (previous->sibling != thread)
    previous = previous->sibling;
  previous->sibling = thread->sibling;
  if (thread->block_count) {
    spin_lock(&root->lock);
    /* Where even the list cannot grow, a leak is the only safe way out. */
    for (size_t i = 0; i < thread->block_count; ++i)
      push_block(root, thread->blocks[i].base, thread->blocks[i].bytes);
    unlock(&root->lock);
  }
  unlock(&thread->call->lock);
  if (thread->blocks != thread->inline_blocks)
    free(thread->blocks);
}

bool mlirjit_adopt(mlirjit_call *call, void *allocated) {
  return forget_in_thread(&call->root, (uintptr_t)allocated);
}

void mlirjit_finish(mlirjit_call *call) {
  for (size_t i = 0; i < call->root.block_count; ++i)
    mlirjit_release(call->root.blocks[i].base);
  if (call->root.blocks != call->root.inline_blocks)
    free(call->root.blocks);
}
