/* Calls from a C program: what the Python side does with arguments and results, done in C. */
#include "runtime/c_call.h"
#include "runtime/internal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int64_t kind, bytes, rank;
  bool is_written;
  /* Offset, sizes and strides, as in a descriptor. */
  const int64_t *layout;
  size_t slots;
} planned_value;

static _Thread_local char last_error[512];

const char *mlirjit_c_error(void) { return last_error; }

static __attribute__((format(printf, 2, 3))) int32_t refuse(int32_t status, const char *format,
                                                            ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_error, sizeof last_error, format, arguments);
  va_end(arguments);
  return status;
}

int32_t mlirjit_c_refuse_cpu(const char *name, const char *missing) {
  return refuse(MLIRJIT_UNSUPPORTED_CPU,
                "%s() was built for a CPU with %s, which this one lacks; build it with an older "
                "--target",
                name, missing);
}

static void describe_fault(const mlirjit_call *call) {
  char *file;
  long line = strtol(call->site, &file, 10), column = strtol(file + 1, &file, 10);
  size_t length = 0, room = sizeof last_error - 32;
  size_t name = strcspn(file + 1, (const char[]){MLIRJIT_CALLER_SEPARATOR, '\0'});
  if (line)
    length = (size_t)snprintf(last_error, room, "%.*s:%ld:%ld: ", name < 256 ? (int)name : 256,
                              file + 1, line, column);
  for (const char *next = file + strlen(file) + 1; *next && length < room; ++next) {
    if (call->status != MLIRJIT_FAULT_ASSERTION &&
        (strncmp(next, "{0}", 3) == 0 || strncmp(next, "{1}", 3) == 0)) {
      length += (size_t)snprintf(last_error + length, 32, "%" PRId64, call->details[next[1] - '0']);
      next += 2;
    } else {
      last_error[length++] = *next;
    }
  }
  last_error[length] = '\0';
  if (call->place[0] >= 0)
    snprintf(last_error + length, sizeof last_error - length,
             " (in block (%d, %d, %d), thread (%d, %d, %d))", (int)call->place[0],
             (int)call->place[1], (int)call->place[2], (int)call->place[3], (int)call->place[4],
             (int)call->place[5]);
}

static bool is_ranked(const planned_value *value) { return value->kind >= MLIRJIT_C_STRIDED; }

static const int64_t *read_value(const int64_t *plan, planned_value *value) {
  int64_t kind = plan[0] % MLIRJIT_C_WRITTEN;
  *value = (planned_value){kind, plan[1], plan[2], plan[0] != kind, plan + 3, 1};
  if (kind == MLIRJIT_C_COMPLEX || kind == MLIRJIT_C_UNRANKED)
    value->slots = 2;
  if (!is_ranked(value))
    return value->layout;
  value->slots = 3 + 2 * (size_t)value->rank;
  return value->layout + 1 + 2 * value->rank;
}

static char *first_element(const planned_value *value, const mlirjit_slot *descriptor) {
  return (char *)((uintptr_t)descriptor[1].pointer + (uintptr_t)(descriptor[2].i64 * value->bytes));
}

static size_t dense_bytes(const planned_value *value, const mlirjit_slot *descriptor) {
  size_t bytes = (size_t)value->bytes;
  for (int64_t axis = 0; axis < value->rank; ++axis)
    bytes *= (size_t)descriptor[3 + axis].i64;
  return bytes;
}

/* Checks a descriptor against its type, and puts it in the form that the code takes on trust. */
static int32_t check_array(const planned_value *value, mlirjit_slot *descriptor, const char *name,
                           int position) {
  const int64_t *sizes = value->layout + 1, *strides = sizes + value->rank;
  bool is_empty = dense_bytes(value, descriptor) == 0;
  int64_t dense_stride = 1;
  for (int64_t axis = value->rank; axis-- > 0;) {
    int64_t size = descriptor[3 + axis].i64, *stride = &descriptor[3 + value->rank + axis].i64;
    if (size < 0 || (sizes[axis] != MLIRJIT_C_DYNAMIC && size != sizes[axis]))
      return refuse(MLIRJIT_FAULT_VALUE, "%s() argument %d: axis %d cannot have size %" PRId64,
                    name, position, (int)axis, size);
    int64_t wanted = value->kind == MLIRJIT_C_STRIDED ? strides[axis] : dense_stride;
    dense_stride *= size;
    if (wanted == MLIRJIT_C_DYNAMIC)
      continue;
    if (*stride != wanted && size > 1 && !is_empty)
      return refuse(MLIRJIT_FAULT_VALUE,
                    "%s() argument %d: expected stride %" PRId64 " on axis %d, got %" PRId64, name,
                    position, wanted, (int)axis, *stride);
    *stride = wanted;
  }
  if (!descriptor[1].pointer && !is_empty)
    return refuse(MLIRJIT_FAULT_VALUE, "%s() argument %d: its data is null", name, position);
  uintptr_t first = (uintptr_t)first_element(value, descriptor);
  descriptor[2].i64 = value->layout[0] == MLIRJIT_C_DYNAMIC ? 0 : value->layout[0];
  descriptor[0].pointer = (void *)first;
  descriptor[1].pointer = (void *)(first - (uintptr_t)(descriptor[2].i64 * value->bytes));
  return MLIRJIT_OK;
}

static bool reaches(const planned_value *array, const mlirjit_slot *descriptor, uintptr_t start,
                    size_t bytes) {
  uintptr_t low = (uintptr_t)first_element(array, descriptor), high = low + (size_t)array->bytes;
  for (int64_t axis = 0; axis < array->rank; ++axis) {
    int64_t reach = (descriptor[3 + axis].i64 - 1) * descriptor[3 + array->rank + axis].i64;
    *(reach < 0 ? &low : &high) += (uintptr_t)(reach * array->bytes);
  }
  return dense_bytes(array, descriptor) && low < start + bytes && start < high;
}

/* Points a dense descriptor at a copy of its elements, which comes from malloc. */
static bool copy_elements(const planned_value *value, mlirjit_slot *descriptor) {
  size_t bytes = dense_bytes(value, descriptor);
  void *copy = malloc(bytes ? bytes : 1);
  if (copy && bytes)
    memcpy(copy, first_element(value, descriptor), bytes);
  descriptor[0].pointer = descriptor[1].pointer = copy;
  descriptor[2].i64 = 0;
  return copy != NULL;
}

/* A tensor is a value, so one that an output overlaps is copied. */
static bool protect_tensors(const planned_value *values, int count, mlirjit_slot *slots,
                            void **copies) {
  mlirjit_slot *tensor = slots;
  for (int i = 0; i < count; tensor += values[i++].slots) {
    mlirjit_slot *output = slots;
    for (int j = 0; j < count && values[i].kind == MLIRJIT_C_TENSOR; output += values[j++].slots) {
      if (!values[j].is_written || copies[i] ||
          (is_ranked(&values[j]) && !reaches(&values[j], output, (uintptr_t)tensor[1].pointer,
                                             dense_bytes(&values[i], tensor))))
        continue;
      if (!copy_elements(&values[i], tensor))
        return false;
      copies[i] = tensor[0].pointer;
    }
  }
  return true;
}

static int32_t pack_arguments(const planned_value *values, int count, const mlirjit_slot **given,
                              mlirjit_slot *slots, const char *name) {
  for (int i = 0; i < count; slots += values[i++].slots) {
    bool is_array = values[i].kind >= MLIRJIT_C_UNRANKED;
    const void *source = is_array ? (*given)->pointer : *given;
    *given += is_array ? 1 : values[i].slots;
    if (!source)
      return refuse(MLIRJIT_FAULT_VALUE, "%s() argument %d: it is null", name, i);
    memcpy(slots, source, values[i].slots * sizeof *slots);
    if (is_ranked(&values[i]) && check_array(&values[i], slots, name, i))
      return MLIRJIT_FAULT_VALUE;
  }
  return MLIRJIT_OK;
}

/* Leaves `allocated` set in just those descriptors whose memory is the caller's to free. */
static bool hand_over(mlirjit_call *call, const planned_value *values, int count,
                      mlirjit_slot *slots, const mlirjit_slot *places) {
  bool succeeded = true;
  mlirjit_slot *result = slots;
  for (int i = 0; i < count; result += values[i++].slots) {
    bool is_wanted = places[i].pointer != NULL;
    if (!is_ranked(&values[i]) || (is_wanted && mlirjit_adopt(call, result[0].pointer)))
      continue;
    result[0].pointer = NULL;
    if (is_wanted && values[i].kind == MLIRJIT_C_TENSOR)
      succeeded &= copy_elements(&values[i], result);
  }
  for (int i = 0; i < count && !succeeded; slots += values[i++].slots)
    if (is_ranked(&values[i]))
      free(slots[0].pointer);
  return succeeded;
}

static void store_result(const planned_value *value, const mlirjit_slot *slots, char *place) {
  size_t bytes = (size_t)value->bytes / (value->kind == MLIRJIT_C_COMPLEX ? 2 : 1);
  if (!place)
    return;
  if (is_ranked(value))
    memcpy(place, slots, value->slots * sizeof *slots);
  else if (value->kind == MLIRJIT_C_BOOL)
    *place = slots->i64 & 1;
  else
    for (size_t part = 0; part < value->slots; ++part)
      memcpy(place + part * bytes, &slots[part], bytes);
}

int32_t mlirjit_c_call(mlirjit_entry entry, const char *name, const int64_t *plan,
                       const mlirjit_slot *given) {
  int arguments = (int)*plan++, results = (int)*plan++;
  planned_value values[arguments + results + 1];
  size_t argument_slots = 0, result_slots = 0;
  for (int i = 0; i < arguments + results; ++i) {
    plan = read_value(plan, &values[i]);
    *(i < arguments ? &argument_slots : &result_slots) += values[i].slots;
  }
  mlirjit_slot slots[argument_slots + result_slots + 1], *returned = slots + argument_slots;
  void *copies[arguments + 1];
  memset(copies, 0, sizeof copies);

  int32_t status = pack_arguments(values, arguments, &given, slots, name);
  if (!status && !protect_tensors(values, arguments, slots, copies))
    status = refuse(MLIRJIT_FAULT_MEMORY, "%s(): cannot allocate a copy of a tensor", name);
  if (!status) {
    mlirjit_call call;
    status = mlirjit_run(&call, NULL, entry, slots, argument_slots, returned);
    if (status)
      describe_fault(&call);
    else if (!hand_over(&call, values + arguments, results, returned, given))
      status = refuse(MLIRJIT_FAULT_MEMORY, "%s(): cannot allocate a result", name);
    mlirjit_finish(&call);
  }
  for (int i = arguments; i < arguments + results && !status; returned += values[i++].slots)
    store_result(&values[i], returned, (given++)->pointer);
  for (int i = 0; i < arguments; ++i)
    free(copies[i]);
  return status;
}

void mlirjit_c_call_or_abort(mlirjit_entry entry) {
  if (mlirjit_c_call(entry, "", (const int64_t[]){0, 0}, NULL) == MLIRJIT_OK)
    return;
  fprintf(stderr, "mlirjit: %s\n", last_error);
  abort();
}

void (*mlirjit_c_import(const char *name))(void) {
  const mlirjit_symbol *symbol;
  for (size_t i = 0; (symbol = mlirjit_runtime_symbol(i)); ++i)
    if (strcmp(symbol->name, name) == 0)
      return symbol->address;
  fprintf(stderr, "mlirjit: this runtime is too old for the program: it has no %s\n", name);
  abort();
}
