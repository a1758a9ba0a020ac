/* The heap of a Python function's lists, dicts, sets and objects, and its `try` statements.
 *
 * Everything in the heap is made of 8-byte words. It is collected by marking from the stack, and
 * any word that looks like an address counts as one, so generated code keeps no counts. Saved
 * programs know the layouts below. */
#ifndef MLIRJIT_HEAP_H
#define MLIRJIT_HEAP_H

#include "runtime/host.h"

typedef struct mlirjit_list {
  int64_t length, capacity, *items;
} mlirjit_list;

/* A dict or a set. An entry is a tag, a key, and in a dict a value. */
typedef struct mlirjit_table {
  /* All live entries are from `first` to before `end`. */
  int64_t length, end, *entries, first;
  int64_t mask, filled;
  int32_t *index;
} mlirjit_table;

/* The tag of any other entry is made from its key's hash. */
#define MLIRJIT_UNUSED_ENTRY 0
#define MLIRJIT_REMOVED_ENTRY INT64_MIN

/* The part of a heap that its host sees. */
typedef struct mlirjit_heap {
  void *host;
  /* These may be null. The first may ask mlirjit_is_marked. */
  void (*before_sweeping)(struct mlirjit_heap *), (*before_freeing)(struct mlirjit_heap *);
  /* Nothing is collected while this is not zero. */
  int64_t pauses;
  /* Addresses that stay alive. */
  mlirjit_list pinned;
} mlirjit_heap;

/* A fault is moved here from the call when it is caught. */
typedef struct mlirjit_handler {
  jmp_buf target;
  struct mlirjit_handler *outer;
  int64_t mark;
  size_t depth;
  int32_t status;
  mlirjit_site site;
  int64_t details[2];
  mlirjit_callers callers;
  void *host_error;
} mlirjit_handler;

/* ---- What generated code imports. A `width` is the words of an item, or of an entry. ---- */

/* Zeros. Failure is a fault. */
MLIRJIT_API int64_t *mlirjit_new(int64_t words);
/* If the call owns the allocation around `address`, it now lives for as long as it is reached. */
MLIRJIT_API void mlirjit_keep(uintptr_t address);
/* A number that this thread's call has not been given before. It is even. */
MLIRJIT_API int64_t mlirjit_new_identity(void);
/* Adds to `pauses`. */
MLIRJIT_API void mlirjit_pause(int64_t change);

/* Replaces `removed` items from `start` on by room for `added`. Plain items hold no address. */
MLIRJIT_API void mlirjit_splice(mlirjit_list *list, int64_t start, int64_t removed, int64_t added,
                                int64_t width, int64_t is_plain);

/* These give an entry, or null. A new one's value is zeros. */
MLIRJIT_API int64_t *mlirjit_dict_find(const mlirjit_table *dict, const int64_t *key,
                                       int64_t key_width, int64_t width);
MLIRJIT_API int64_t *mlirjit_dict_add(mlirjit_table *dict, const int64_t *key, int64_t key_width,
                                      int64_t width);
MLIRJIT_API void mlirjit_dict_remove(mlirjit_table *dict, int64_t *entry, int64_t width);

/* A set is laid out as CPython's is, by Python's hashes, so that its items come in the same order.
 */
MLIRJIT_API int64_t *mlirjit_set_find(const mlirjit_table *set, const int64_t *key, int64_t hash,
                                      int64_t width);
MLIRJIT_API void mlirjit_set_add(mlirjit_table *set, const int64_t *key, int64_t hash,
                                 int64_t width);
/* Makes room ahead for the items of another set or a dict. */
MLIRJIT_API void mlirjit_set_expect(mlirjit_table *set, int64_t count, int64_t width);
MLIRJIT_API void mlirjit_set_remove(mlirjit_table *set, int64_t *entry, int64_t width);
MLIRJIT_API int64_t mlirjit_set_tag(int64_t hash);
MLIRJIT_API int64_t mlirjit_hash_double(double number);

/* Until mlirjit_end_try, a fault jumps to the handler's target, which the caller must now set. */
MLIRJIT_API mlirjit_handler *mlirjit_try(void);
MLIRJIT_API void mlirjit_end_try(const mlirjit_handler *handler);

/* ---- For the host ---- */

/* That of this thread's share of its call. */
MLIRJIT_API mlirjit_heap *mlirjit_current_heap(void);
MLIRJIT_API bool mlirjit_is_marked(mlirjit_heap *heap, const void *address);
/* The start of the kept allocation around `address`, or null. The host must then release it. */
MLIRJIT_API void *mlirjit_take_kept(mlirjit_heap *heap, const void *address);
/* Runs `work`, and gives the status of its fault rather than leave the caller's frames. */
MLIRJIT_API int32_t mlirjit_shielded(void (*work)(void *), void *data);
MLIRJIT_API __attribute__((noreturn)) void mlirjit_rethrow(const mlirjit_handler *handler);

#endif
