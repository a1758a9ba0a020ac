/* f16 and bf16 conversions, which LLVM expects of the C compiler's library and older ones lack. */
#include "runtime/internal.h"

#include <math.h>
#include <string.h>

static float float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

float mlirjit_bf16_to_float(uint16_t bits) { return float_from_bits((uint32_t)bits << 16); }

float mlirjit_f16_to_float(uint16_t bits) {
  uint32_t sign = (uint32_t)(bits & 0x8000) << 16, exponent = bits >> 10 & 31;
  uint32_t fraction = bits & 1023u;
  if (exponent == 0)
    return (sign ? -0x1p-24f : 0x1p-24f) * (float)fraction;
  return float_from_bits(sign | (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
}

/* Rounds once, to nearest and ties to even, into 16 bits of which `width` are the fraction. */
static uint16_t narrow(double value, int width) {
  int bias = (1 << (14 - width)) - 1, infinity = (2 * bias + 1) << width;
  int sign = signbit(value) ? 0x8000 : 0;
  if (isnan(value))
    return (uint16_t)(sign | infinity | 1 << (width - 1));
  int exponent = ilogb(value);
  if (exponent > bias)
    return (uint16_t)(sign | infinity);
  if (exponent < 1 - bias)
    exponent = 1 - bias;
  /* The significand's leading one, and any carry out of it, add into the exponent. */
  int significand = (int)rint(ldexp(fabs(value), width - exponent));
  return (uint16_t)(sign | (((exponent + bias - 1) << width) + significand));
}

uint16_t mlirjit_double_to_f16(double value) { return narrow(value, 10); }
uint16_t mlirjit_double_to_bf16(double value) { return narrow(value, 7); }

/* A 16-bit float travels in the low half of a float's register. */
static uint16_t low_bits(float carrier) {
  uint32_t bits;
  memcpy(&bits, &carrier, sizeof bits);
  return (uint16_t)bits;
}

static float extend_f16(float half) { return mlirjit_f16_to_float(low_bits(half)); }
static double extend_f16_to_double(float half) { return extend_f16(half); }
static float extend_bf16(float half) { return mlirjit_bf16_to_float(low_bits(half)); }
static float double_to_f16(double value) { return float_from_bits(narrow(value, 10)); }
static float double_to_bf16(double value) { return float_from_bits(narrow(value, 7)); }
static float float_to_f16(float value) { return double_to_f16(value); }
static float float_to_bf16(float value) { return double_to_bf16(value); }

#ifdef MLIRJIT_STANDALONE
#define FOR_LINKER(name, function)                                                                 \
  extern __typeof__(function) linked_##function __asm__(name)                                      \
      __attribute__((weak, visibility("hidden"), alias(#function)))
FOR_LINKER("__extendhfsf2", extend_f16);
FOR_LINKER("__extendhfdf2", extend_f16_to_double);
FOR_LINKER("__extendbfsf2", extend_bf16);
FOR_LINKER("__truncsfhf2", float_to_f16);
FOR_LINKER("__truncdfhf2", double_to_f16);
FOR_LINKER("__truncsfbf2", float_to_bf16);
FOR_LINKER("__truncdfbf2", double_to_bf16);
#endif

const mlirjit_symbol mlirjit_small_float_symbols[] = {
    SYMBOL_AS("__extendhfsf2", extend_f16, NULL),
    SYMBOL_AS("__extendhfdf2", extend_f16_to_double, NULL),
    SYMBOL_AS("__extendbfsf2", extend_bf16, NULL),
    SYMBOL_AS("__truncsfhf2", float_to_f16, NULL),
    SYMBOL_AS("__truncdfhf2", double_to_f16, NULL),
    SYMBOL_AS("__truncsfbf2", float_to_bf16, NULL),
    SYMBOL_AS("__truncdfbf2", double_to_bf16, NULL),
    {0}};
