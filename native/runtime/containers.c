/* What lists, dicts and sets do that is too long to inline. */
#include "runtime/heap.h"
#include "runtime/internal.h"

#include <math.h>
#include <string.h>

static size_t bytes_of(int64_t count, int64_t width) { return 8 * (size_t)count * (size_t)width; }

static int64_t words_of(int64_t count, int64_t width) {
  int64_t words;
  return __builtin_mul_overflow(count, width, &words) ? INT64_MAX : words;
}

void mlirjit_splice(mlirjit_list *list, int64_t start, int64_t removed, int64_t added,
                    int64_t width, int64_t is_plain) {
  int64_t after = list->length - start - removed, *old = list->items;
  /* So that a queue takes constant time. */
  if (!start && !added && after) {
    memset(old, 0, bytes_of(removed, width));
    *list = (mlirjit_list){after, list->capacity - removed, old + removed * width};
    return;
  }
  int64_t length = added > INT64_MAX / 4 ? INT64_MAX / 4 : start + added + after;
  if (length > list->capacity || length < list->capacity / 8 - 8) {
    int64_t capacity = length > 2 * list->length ? length
                       : length < list->length   ? 2 * length
                                                 : 2 * list->length;
    capacity = capacity < 4 ? 4 : capacity;
    int64_t *items = mlirjit_new_words(words_of(capacity, width), is_plain);
    list->items = start ? memcpy(items, list->items, bytes_of(start, width)) : items;
    list->capacity = capacity;
  }
  if (after && (added != removed || old != list->items))
    memmove(list->items + (start + added) * width, old + (start + removed) * width,
            bytes_of(after, width));
  if (!is_plain && length < list->length && old == list->items)
    memset(old + length * width, 0, bytes_of(list->length - length, width));
  list->length = length;
}

static inline bool is_live(const int64_t *entry) { return (uint64_t)*entry << 1 != 0; }

static inline bool has_key(const int64_t *entry, int64_t tag, const int64_t *key, int64_t width) {
  bool is_same = *entry == tag;
  for (int64_t i = 0; is_same && i < width; ++i)
    is_same = entry[1 + i] == key[i];
  return is_same;
}

/* ---- Dicts: entries in the order of their insertion, and an index of them that counts from 1 ----
 */

/* Neighbouring integers stay near each other, which the cache likes. The tag is odd. */
static inline int64_t dict_tag(const int64_t *key, int64_t width) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < width; ++i)
    hash = (hash ^ hash >> 29) * 0x9E3779B97F4A7C15u + (uint64_t)key[i];
  hash ^= hash >> 44 ^ hash >> 24;
  return (int64_t)((hash ^ hash >> 5) << 1 | 1);
}

/* The place in the index of that key, or where it would go. */
static inline int32_t *dict_place(const mlirjit_table *dict, int64_t tag, const int64_t *key,
                                  int64_t key_width, int64_t width) {
  for (uint64_t at = (uint64_t)tag >> 1, rest = at;; at = 5 * at + 1 + (rest >>= 5)) {
    int32_t *place = dict->index + (at & (uint64_t)dict->mask);
    if (!*place || (key && has_key(dict->entries + (*place - 1) * width, tag, key, key_width)))
      return place;
  }
}

static inline int32_t *dict_search(const mlirjit_table *dict, const int64_t *key, int64_t key_width,
                                   int64_t width) {
  return key_width == 1 ? dict_place(dict, dict_tag(key, 1), key, 1, width)
                        : dict_place(dict, dict_tag(key, key_width), key, key_width, width);
}

int64_t *mlirjit_dict_find(const mlirjit_table *dict, const int64_t *key, int64_t key_width,
                           int64_t width) {
  int32_t number = dict->length ? *dict_search(dict, key, key_width, width) : 0;
  return number ? dict->entries + (number - 1) * width : NULL;
}

static __attribute__((noinline)) void rebuild_dict(mlirjit_table *dict, int64_t width) {
  int64_t places = 8;
  while (places < (dict->length < 50000 ? 8 : 4) * dict->length)
    places *= 2;
  int64_t *entries = mlirjit_new(places > INT32_MAX ? INT64_MAX : places / 2 * width);
  int32_t *index = memset(mlirjit_new_words(places / 2, true), 0, bytes_of(places / 2, 1));
  mlirjit_table old = *dict;
  *dict = (mlirjit_table){old.length, 0, entries, 0, places - 1, old.length, index};
  for (int64_t i = old.first; i < old.end; ++i)
    if (is_live(old.entries + i * width)) {
      int64_t *entry = entries + dict->end * width;
      for (int64_t k = 0; k < width; ++k)
        entry[k] = old.entries[i * width + k];
      *dict_place(dict, *entry, NULL, 0, width) = (int32_t)++dict->end;
    }
}

int64_t *mlirjit_dict_add(mlirjit_table *dict, const int64_t *key, int64_t key_width,
                          int64_t width) {
  int32_t *place = dict->index ? dict_search(dict, key, key_width, width) : NULL;
  if (place && *place)
    return dict->entries + (*place - 1) * width;
  int64_t tag = dict_tag(key, key_width);
  if (2 * dict->filled >= dict->mask) {
    rebuild_dict(dict, width);
    place = dict_place(dict, tag, NULL, 0, width);
  }
  int64_t *entry = dict->entries + dict->end * width;
  *entry = tag;
  for (int64_t i = 0; i < key_width; ++i)
    entry[1 + i] = key[i];
  ++dict->length, ++dict->filled;
  *place = (int32_t)++dict->end;
  return entry;
}

void mlirjit_dict_remove(mlirjit_table *dict, int64_t *entry, int64_t width) {
  memset(entry, 0, bytes_of(1, width));
  --dict->length;
  while (dict->end > dict->first && !is_live(dict->entries + (dict->end - 1) * width))
    --dict->end;
  while (dict->first < dict->end && !is_live(dict->entries + dict->first * width))
    ++dict->first;
}

/* ---- Sets: open addressing, in runs of ten entries ---- */

enum { SET_RUN = 9, SMALLEST_SET = 8 };

/* Python's hashes are never -1. */
int64_t mlirjit_set_tag(int64_t hash) { return hash == INT64_MAX ? 1 : hash + 1; }

/* The entry with that key; or else the last removed one on the way, or the unused one at its end.
 */
static inline int64_t *set_place(const mlirjit_table *set, int64_t tag, const int64_t *key,
                                 int64_t width) {
  uint64_t mask = (uint64_t)set->mask, rest = (uint64_t)tag - 1;
  int64_t *removed = NULL;
  for (uint64_t at = rest & mask;; at = (5 * at + 1 + (rest >>= 5)) & mask) {
    int64_t *entry = set->entries + (int64_t)at * width;
    for (int run = at + SET_RUN <= mask ? SET_RUN : 0; run >= 0; --run, entry += width) {
      if (*entry == MLIRJIT_UNUSED_ENTRY)
        return removed ? removed : entry;
      if (key && has_key(entry, tag, key, width - 1))
        return entry;
      removed = *entry == MLIRJIT_REMOVED_ENTRY ? entry : removed;
    }
  }
}

static __attribute__((noinline)) void rebuild_set(mlirjit_table *set, int64_t least,
                                                  int64_t width) {
  int64_t places = SMALLEST_SET;
  while (places <= least)
    places *= 2;
  int64_t *entries = mlirjit_new(words_of(places, width));
  mlirjit_table old = *set;
  *set = (mlirjit_table){old.length, places, entries, 0, places - 1, old.length, old.index};
  for (const int64_t *entry = old.entries; old.end--; entry += width)
    if (is_live(entry)) {
      int64_t *place = set_place(set, *entry, NULL, width);
      for (int64_t k = 0; k < width; ++k)
        place[k] = entry[k];
    }
}

int64_t *mlirjit_set_find(const mlirjit_table *set, const int64_t *key, int64_t hash,
                          int64_t width) {
  int64_t *entry = set->length ? set_place(set, mlirjit_set_tag(hash), key, width) : NULL;
  return entry && is_live(entry) ? entry : NULL;
}

void mlirjit_set_add(mlirjit_table *set, const int64_t *key, int64_t hash, int64_t width) {
  if (!set->entries)
    rebuild_set(set, 0, width);
  int64_t tag = mlirjit_set_tag(hash), *entry = set_place(set, tag, key, width);
  if (is_live(entry))
    return;
  bool was_unused = *entry == MLIRJIT_UNUSED_ENTRY;
  *entry = tag;
  for (int64_t i = 1; i < width; ++i)
    entry[i] = key[i - 1];
  ++set->length;
  if (was_unused && 5 * ++set->filled >= 3 * set->mask)
    rebuild_set(set, (set->length > 50000 ? 2 : 4) * set->length, width);
}

void mlirjit_set_expect(mlirjit_table *set, int64_t count, int64_t width) {
  if (5 * (set->filled + count) >= 3 * (set->entries ? set->mask : SMALLEST_SET - 1))
    rebuild_set(set, 2 * (set->length + count), width);
}

void mlirjit_set_remove(mlirjit_table *set, int64_t *entry, int64_t width) {
  memset(entry, 0, bytes_of(1, width));
  *entry = MLIRJIT_REMOVED_ENTRY;
  --set->length;
}

/* The number's exact value, modulo 2^61 - 1. */
int64_t mlirjit_hash_double(double number) {
  if (!isfinite(number))
    return isnan(number) ? 0 : number > 0 ? 314159 : -314159;
  int exponent;
  uint64_t digits = (uint64_t)ldexp(frexp(fabs(number), &exponent), 53);
  int turn = ((exponent - 53) % 61 + 61) % 61;
  int64_t hash = (int64_t)((digits << turn | digits >> (61 - turn)) & ((1ull << 61) - 1));
  return number >= 0 ? hash : hash == 1 ? -2 : -hash;
}

const mlirjit_symbol mlirjit_container_symbols[] = {SYMBOL(mlirjit_new, NULL),
                                                    SYMBOL(mlirjit_keep, NULL),
                                                    SYMBOL(mlirjit_new_identity, NULL),
                                                    SYMBOL(mlirjit_pause, NULL),
                                                    SYMBOL(mlirjit_get_num_threads, NULL),
                                                    SYMBOL(mlirjit_splice, NULL),
                                                    SYMBOL(mlirjit_dict_find, NULL),
                                                    SYMBOL(mlirjit_dict_add, NULL),
                                                    SYMBOL(mlirjit_dict_remove, NULL),
                                                    SYMBOL(mlirjit_set_find, NULL),
                                                    SYMBOL(mlirjit_set_add, NULL),
                                                    SYMBOL(mlirjit_set_expect, NULL),
                                                    SYMBOL(mlirjit_set_remove, NULL),
                                                    SYMBOL(mlirjit_hash_double, NULL),
                                                    SYMBOL(mlirjit_try, NULL),
                                                    SYMBOL(mlirjit_end_try, NULL),
                                                    SYMBOL(_setjmp, NULL),
                                                    {0}};
