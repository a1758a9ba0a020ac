/* Printing, comparing and copying memrefs, in the formats of MLIR's runner libraries. */
#define _GNU_SOURCE
#include "runtime/internal.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  size_t bytes;
  void (*print)(FILE *, const void *);
  bool (*agrees)(const void *actual, const void *expected);
} element_type;

typedef struct {
  int64_t rank, offset;
  char *data;
  const int64_t *sizes, *strides;
} view;

static view view_of(int64_t rank, const mlirjit_memref *descriptor) {
  const int64_t *sizes = (const int64_t *)(descriptor + 1);
  return (view){rank, descriptor->offset, descriptor->aligned, sizes, sizes + rank};
}

/* Text is gathered first, so that one memref is one write. */
typedef struct {
  FILE *file;
  char *text;
  size_t length;
} message;

static FILE *begin_message(message *self) {
  self->file = open_memstream(&self->text, &self->length);
  if (!self->file)
    mlirjit_fault(MLIRJIT_FAULT_MEMORY, "0:0:\0cannot allocate memory to print a memref", 0, 0);
  return self->file;
}

static void send_message(message *self, int stream) {
  fclose(self->file);
  if (self->length)
    mlirjit_write(stream, self->text, self->length);
  free(self->text);
}

static void print_list(FILE *out, const char *name, const int64_t *numbers, int64_t count) {
  fprintf(out, " %s = [", name);
  for (int64_t i = 0; i < count; ++i)
    fprintf(out, "%s%" PRId64, i ? ", " : "", numbers[i]);
  fputc(']', out);
}

static void print_layout(FILE *out, view m) {
  fprintf(out, "base@ = %#" PRIxPTR " rank = %" PRId64 " offset = %" PRId64, (uintptr_t)m.data,
          m.rank, m.offset);
  print_list(out, "sizes", m.sizes, m.rank);
  print_list(out, "strides", m.strides, m.rank);
}

static void print_axis(FILE *out, view m, const element_type *type, int64_t axis, int64_t offset) {
  if (axis == m.rank) {
    type->print(out, m.data + offset * (int64_t)type->bytes);
    return;
  }
  fputc('[', out);
  for (int64_t i = 0; i < m.sizes[axis]; ++i) {
    if (i)
      fprintf(out, ", %s%*s", axis + 1 < m.rank ? "\n" : "", (int)axis + 1, "");
    print_axis(out, m, type, axis + 1, offset + i * m.strides[axis]);
  }
  fputc(']', out);
}

static void print_memref(const char *title, view m, const element_type *type) {
  message text;
  FILE *out = begin_message(&text);
  fputs(title, out);
  print_layout(out, m);
  if (type) {
    fputs(m.rank ? " data = \n" : " data = \n[", out);
    print_axis(out, m, type, 0, m.offset);
    fputs(m.rank ? "" : "]", out);
  }
  fputc('\n', out);
  send_message(&text, 1);
  mlirjit_flush();
}

typedef struct {
  FILE *out;
  view actual, expected;
  const element_type *type;
  int64_t differences;
} comparison;

static void compare_axis(comparison *self, int64_t axis, int64_t offset) {
  if (axis < self->actual.rank) {
    for (int64_t i = 0; i < self->actual.sizes[axis]; ++i)
      compare_axis(self, axis + 1, offset + i * self->actual.strides[axis]);
    return;
  }
  int64_t at = offset * (int64_t)self->type->bytes;
  const char *actual = self->actual.data + at, *expected = self->expected.data + at;
  if (self->type->agrees(actual, expected) || ++self->differences > 10)
    return;
  self->type->print(self->out, actual);
  fputs(" != ", self->out);
  self->type->print(self->out, expected);
  fprintf(self->out, " offset = %" PRId64 "\n", offset);
}

/* The number of elements that differ, or -1 if the layouts do. */
static int64_t verify_memref(view actual, view expected, const element_type *type) {
  message text;
  comparison self = {begin_message(&text), actual, expected, type, 0};
  if (actual.rank &&
      (actual.rank != expected.rank || actual.offset != expected.offset ||
       memcmp(actual.sizes, expected.sizes, 2 * (size_t)actual.rank * sizeof(int64_t)) != 0)) {
    print_layout(self.out, actual);
    print_layout(self.out, expected);
    self.differences = -1;
  } else {
    compare_axis(&self, 0, actual.offset);
  }
  send_message(&text, 2);
  return self.differences;
}

#define EQUAL(a, b) ((a) == (b))
#define WITHIN(a, b, error) (isfinite(a) && isfinite(b) && fabs((a) - (b)) <= (error) * fabs(b))
#define F32_CLOSE(a, b) WITHIN(a, b, 1e-6f)
#define F64_CLOSE(a, b) WITHIN(a, b, 1e-12)

/* Name, C type, how two agree, and how `x` prints. */
#define ELEMENT_TYPES(DO)                                                                          \
  DO(I8, int8_t, EQUAL, "%c", x)                                                                   \
  DO(I16, int16_t, EQUAL, "%d", x)                                                                 \
  DO(I32, int32_t, EQUAL, "%d", x)                                                                 \
  DO(I64, int64_t, EQUAL, "%" PRId64, x)                                                           \
  DO(Ind, uint64_t, EQUAL, "%" PRIu64, x)                                                          \
  DO(F16, uint16_t, EQUAL, "%g", mlirjit_f16_to_float(x))                                          \
  DO(BF16, uint16_t, EQUAL, "%g", mlirjit_bf16_to_float(x))                                        \
  DO(F32, float, F32_CLOSE, "%g", x)                                                               \
  DO(F64, double, F64_CLOSE, "%g", x)                                                              \
  DO(C32, float complex, EQUAL, "(%g,%g)", crealf(x), cimagf(x))                                   \
  DO(C64, double complex, EQUAL, "(%g,%g)", creal(x), cimag(x))

#define DEFINE_FUNCTIONS(NAME, TYPE, AGREE, ...)                                                   \
  static void print_##NAME(FILE *out, const void *element) {                                       \
    TYPE x = *(const TYPE *)element;                                                               \
    fprintf(out, __VA_ARGS__);                                                                     \
  }                                                                                                \
  static bool agrees_##NAME(const void *a, const void *b) {                                        \
    return AGREE(*(const TYPE *)a, *(const TYPE *)b);                                              \
  }                                                                                                \
  static const element_type NAME = {sizeof(TYPE), print_##NAME, agrees_##NAME};                    \
  void printMemref##NAME(int64_t rank, mlirjit_memref *m) {                                        \
    print_memref("Unranked Memref ", view_of(rank, m), &NAME);                                     \
  }                                                                                                \
  void _mlir_ciface_printMemref##NAME(mlirjit_unranked_memref *m) {                                \
    printMemref##NAME(m->rank, m->descriptor);                                                     \
  }                                                                                                \
  void _mlir_ciface_printMemref1d##NAME(mlirjit_memref *m) {                                       \
    print_memref("Memref ", view_of(1, m), &NAME);                                                 \
  }                                                                                                \
  int64_t verifyMemRef##NAME(int64_t rank, mlirjit_memref *actual, mlirjit_memref *expected) {     \
    return verify_memref(view_of(rank, actual), view_of(rank, expected), &NAME);                   \
  }                                                                                                \
  int64_t _mlir_ciface_verifyMemRef##NAME(mlirjit_unranked_memref *a,                              \
                                          mlirjit_unranked_memref *b) {                            \
    return verify_memref(view_of(a->rank, a->descriptor), view_of(b->rank, b->descriptor), &NAME); \
  }
ELEMENT_TYPES(DEFINE_FUNCTIONS)

#define DEFINE_RANKED(RANK)                                                                        \
  void _mlir_ciface_printMemref##RANK##dF32(mlirjit_memref *m) {                                   \
    print_memref("Memref ", view_of(RANK, m), &F32);                                               \
  }
DEFINE_RANKED(0)
DEFINE_RANKED(2)
DEFINE_RANKED(3)
DEFINE_RANKED(4)

static void print_shape(mlirjit_unranked_memref *m) {
  print_memref("Unranked Memref ", view_of(m->rank, m->descriptor), NULL);
}

static void print_4x4(FILE *out, const void *element) {
  static const char *const before_row[] = {"((", ",   (", ",   (", ",  ("};
  const float *x = element;
  for (int row = 0; row < 4; ++row, x += 4)
    fprintf(out, "%s%g, %g, %g, %g)", before_row[row], x[0], x[1], x[2], x[3]);
  fputc(')', out);
}

void _mlir_ciface_printMemrefVector4x4xf32(mlirjit_memref *m) {
  print_memref("Memref ", view_of(2, m), &(element_type){16 * sizeof(float), print_4x4, NULL});
}

static void copy_axis(view from, view to, int64_t bytes, int64_t axis) {
  if (axis == from.rank) {
    memmove(to.data + to.offset * bytes, from.data + from.offset * bytes, (size_t)bytes);
    return;
  }
  for (int64_t i = 0; i < from.sizes[axis]; ++i) {
    copy_axis(from, to, bytes, axis + 1);
    from.offset += from.strides[axis];
    to.offset += to.strides[axis];
  }
}

void memrefCopy(int64_t bytes, mlirjit_unranked_memref *from, mlirjit_unranked_memref *to) {
  copy_axis(view_of(from->rank, from->descriptor), view_of(to->rank, to->descriptor), bytes, 0);
}

#define LIST_FUNCTIONS(NAME, ...)                                                                  \
  SYMBOL(printMemref##NAME, "void (i64, ptr)"),                                                    \
      SYMBOL(_mlir_ciface_printMemref##NAME, "void (ptr)"),                                        \
      SYMBOL(_mlir_ciface_printMemref1d##NAME, "void (ptr)"),                                      \
      SYMBOL_AS("_mlir_ciface_printMemrefShape" #NAME, print_shape, "void (ptr)"),                 \
      SYMBOL(verifyMemRef##NAME, "i64 (i64, ptr, ptr)"),                                           \
      SYMBOL(_mlir_ciface_verifyMemRef##NAME, "i64 (ptr, ptr)"),

const mlirjit_symbol mlirjit_memref_symbols[] = {
    ELEMENT_TYPES(LIST_FUNCTIONS) //
    SYMBOL(_mlir_ciface_printMemref0dF32, "void (ptr)"),
    SYMBOL(_mlir_ciface_printMemref2dF32, "void (ptr)"),
    SYMBOL(_mlir_ciface_printMemref3dF32, "void (ptr)"),
    SYMBOL(_mlir_ciface_printMemref4dF32, "void (ptr)"),
    SYMBOL(_mlir_ciface_printMemrefVector4x4xf32, "void (ptr)"),
    SYMBOL(memrefCopy, "void (i64, ptr, ptr)"),
    {0}};
