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
  char brief[64], *text = brief;
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(brief, sizeof brief, format, arguments);
  if (length >= (int)sizeof brief)
    length = vasprintf(&text, format, again);
  va_end(again);
  if (length < 0)
    return length;
  mlirjit_write(stream, text, (size_t)length);
  if (text != brief)
    free(text);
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

/* Our number for a standard stream, or 0 for a file. */
static int stream_of(FILE *file) { return file == stdout ? 1 : file == stderr ? 2 : 0; }

static int host_vfprintf(FILE *file, const char *format, va_list arguments) {
  int stream = stream_of(file);
  return stream ? write_list(stream, format, arguments) : vfprintf(file, format, arguments);
}

static int host_fprintf(FILE *file, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = host_vfprintf(file, format, arguments);
  va_end(arguments);
  return length;
}

static size_t host_fwrite(const void *data, size_t size, size_t count, FILE *file) {
  if (!stream_of(file))
    return fwrite(data, size, count, file);
  mlirjit_write(stream_of(file), data, size * count);
  return count;
}

static int host_fputs(const char *text, FILE *file) {
  return host_fprintf(file, "%s", text) < 0 ? EOF : 1;
}

static int host_fputc(int character, FILE *file) {
  return host_fwrite(&(char){(char)character}, 1, 1, file) ? (unsigned char)character : EOF;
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
    SYMBOL_AS("fprintf", host_fprintf, "i32 (ptr, ptr, ...)"),
    SYMBOL_AS("vfprintf", host_vfprintf, "i32 (ptr, ptr, ptr)"),
    SYMBOL_AS("fwrite", host_fwrite, "i64 (ptr, i64, i64, ptr)"),
    SYMBOL_AS("fputs", host_fputs, "i32 (ptr, ptr)"),
    SYMBOL_AS("fputc", host_fputc, "i32 (i32, ptr)"),
    SYMBOL_AS("putc", host_fputc, "i32 (i32, ptr)"),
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
