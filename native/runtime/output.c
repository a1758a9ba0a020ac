/* Where programs' printing goes, and the functions that print scalars. */
#define _GNU_SOURCE
#include "runtime/internal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static mlirjit_writer host_writer;

void mlirjit_set_writer(mlirjit_writer writer) { ATOMIC_STORE(host_writer, writer); }

void mlirjit_write(int stream, const char *text, size_t length) {
  mlirjit_writer writer = ATOMIC_LOAD(host_writer);
  if (writer)
    writer(stream, text, length);
  else
    fwrite(text, 1, length, stream == 1 ? stdout : stderr);
}

void mlirjit_flush(void) {
  if (!ATOMIC_LOAD(host_writer))
    fflush(stdout);
}

static int write_list(int stream, const char *format, va_list arguments) {
  char *text = NULL;
  int length = vasprintf(&text, format, arguments);
  if (length >= 0) {
    mlirjit_write(stream, text, (size_t)length);
    free(text);
  }
  return length;
}

int mlirjit_write_format(int stream, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = write_list(stream, format, arguments);
  va_end(arguments);
  return length;
}

static int host_vprintf(const char *format, va_list arguments) {
  return write_list(1, format, arguments);
}

static int host_printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = write_list(1, format, arguments);
  va_end(arguments);
  return length;
}

static int host_puts(const char *text) { return mlirjit_write_format(1, "%s\n", text); }

static int host_putchar(int character) {
  mlirjit_write(1, &(char){(char)character}, 1);
  return (unsigned char)character;
}

void printString(const char *text) { mlirjit_write(1, text, strlen(text)); }
void printI64(int64_t value) { mlirjit_write_format(1, "%" PRId64, value); }
void printU64(uint64_t value) { mlirjit_write_format(1, "%" PRIu64, value); }
void printF64(double value) { mlirjit_write_format(1, "%g", value); }
void printF32(float value) { printF64(value); }
void printF16(uint16_t bits) { printF64(mlirjit_f16_to_float(bits)); }
void printBF16(uint16_t bits) { printF64(mlirjit_bf16_to_float(bits)); }
void printOpen(void) { printString("( "); }
void printClose(void) { printString(" )"); }
void printComma(void) { printString(", "); }
void printNewline(void) { printString("\n"); }
void printFlops(double flops) { mlirjit_write_format(2, "%lf GFLOPS\n", flops / 1e9); }

const mlirjit_symbol mlirjit_output_symbols[] = {
    SYMBOL_AS("printf", host_printf, "i32 (ptr, ...)"),
    SYMBOL_AS("vprintf", host_vprintf, "i32 (ptr, ptr)"),
    SYMBOL_AS("puts", host_puts, "i32 (ptr)"),
    SYMBOL_AS("putchar", host_putchar, "i32 (i32)"),
    SYMBOL(printString, "void (ptr)"),
    SYMBOL(printI64, "void (i64)"),
    SYMBOL(printU64, "void (i64)"),
    SYMBOL(printF64, "void (double)"),
    SYMBOL(printF32, "void (float)"),
    SYMBOL(printF16, "void (i16)"),
    SYMBOL(printBF16, "void (i16)"),
    SYMBOL(printOpen, "void ()"),
    SYMBOL(printClose, "void ()"),
    SYMBOL(printComma, "void ()"),
    SYMBOL(printNewline, "void ()"),
    SYMBOL(printFlops, "void (double)"),
    {0}};
