/* GDB's and LLDB's interface for generated code: a list of object files, and a function on which
 * the debugger breaks to read it. Both must be exported, since wheels are stripped. */
#define _GNU_SOURCE
#include "runtime/internal.h"

#include <dlfcn.h>
#include <stdlib.h>

struct mlirjit_debug_object {
  struct mlirjit_debug_object *next, *previous;
  const char *bytes;
  uint64_t size;
};

enum { REGISTER = 1, UNREGISTER = 2 };

typedef struct {
  uint32_t version, action;
  mlirjit_debug_object *subject, *first;
} descriptor;

/* Protected, so that another JIT in the process does not take our place. */
__attribute__((visibility("protected"))) descriptor __jit_debug_descriptor = {1, 0, NULL, NULL};

__attribute__((visibility("protected"), noinline)) void __jit_debug_register_code(void) {
  __asm__ volatile("" ::: "memory");
}

static int lock;

static void tell_debugger(uint32_t action, mlirjit_debug_object *subject) {
  __jit_debug_descriptor.action = action;
  __jit_debug_descriptor.subject = subject;
  /* If the executable has a descriptor too, as Python 3.15 may, GDB reads that one for ours. */
  descriptor *other = dlsym(RTLD_DEFAULT, "__jit_debug_descriptor");
  if (other) {
    other->action = action;
    other->subject = subject;
  }
  __jit_debug_register_code();
}

mlirjit_debug_object *mlirjit_show_debugger(const char *bytes, size_t size) {
  mlirjit_debug_object *object = malloc(sizeof *object);
  if (!object)
    return NULL;
  spin_lock(&lock);
  *object = (mlirjit_debug_object){__jit_debug_descriptor.first, NULL, bytes, size};
  if (object->next)
    object->next->previous = object;
  __jit_debug_descriptor.first = object;
  tell_debugger(REGISTER, object);
  unlock(&lock);
  return object;
}

void mlirjit_hide_from_debugger(mlirjit_debug_object *object) {
  spin_lock(&lock);
  *(object->previous ? &object->previous->next : &__jit_debug_descriptor.first) = object->next;
  if (object->next)
    object->next->previous = object->previous;
  tell_debugger(UNREGISTER, object);
  unlock(&lock);
  free(object);
}
