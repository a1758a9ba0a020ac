/* Whether this CPU can run the code of an object that was exported for C. */
#include "runtime/c_call.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>

enum { IN_EAX, IN_EBX, IN_ECX, IN_EDX };
/* The bits of XCR0 that show the system to save these registers. */
enum { SAVES_YMM = 0x6, SAVES_ZMM = 0xe6, SAVES_APX = 1 << 19 };
#define EXTENDED_LEAF 0x80000001u

/* Those that a code generator uses unasked, or for common intrinsics, by LLVM's names. */
// clang-format off
static const struct {
  const char *name;
  unsigned leaf, subleaf, place, bit, state;
} cpu_features[] = {
  {"sse3", 1, 0, IN_ECX, 0, 0},                  {"pclmul", 1, 0, IN_ECX, 1, 0},
  {"ssse3", 1, 0, IN_ECX, 9, 0},                 {"cx16", 1, 0, IN_ECX, 13, 0},
  {"sse4.1", 1, 0, IN_ECX, 19, 0},               {"sse4.2", 1, 0, IN_ECX, 20, 0},
  {"popcnt", 1, 0, IN_ECX, 23, 0},               {"avx", 1, 0, IN_ECX, 28, SAVES_YMM},
  {"avx2", 7, 0, IN_EBX, 5, SAVES_YMM},          {"fma", 1, 0, IN_ECX, 12, SAVES_YMM},
  {"f16c", 1, 0, IN_ECX, 29, SAVES_YMM},         {"movbe", 1, 0, IN_ECX, 22, 0},
  {"bmi", 7, 0, IN_EBX, 3, 0},                   {"bmi2", 7, 0, IN_EBX, 8, 0},
  {"adx", 7, 0, IN_EBX, 19, 0},                  {"gfni", 7, 0, IN_ECX, 8, 0},
  {"vpclmulqdq", 7, 0, IN_ECX, 10, SAVES_YMM},   {"avx512f", 7, 0, IN_EBX, 16, SAVES_ZMM},
  {"avx512dq", 7, 0, IN_EBX, 17, SAVES_ZMM},     {"avx512ifma", 7, 0, IN_EBX, 21, SAVES_ZMM},
  {"avx512cd", 7, 0, IN_EBX, 28, SAVES_ZMM},     {"avx512bw", 7, 0, IN_EBX, 30, SAVES_ZMM},
  {"avx512vl", 7, 0, IN_EBX, 31, SAVES_ZMM},     {"avx512vbmi", 7, 0, IN_ECX, 1, SAVES_ZMM},
  {"avx512vbmi2", 7, 0, IN_ECX, 6, SAVES_ZMM},   {"avx512vnni", 7, 0, IN_ECX, 11, SAVES_ZMM},
  {"avx512bitalg", 7, 0, IN_ECX, 12, SAVES_ZMM}, {"avx512vpopcntdq", 7, 0, IN_ECX, 14, SAVES_ZMM},
  {"avx512fp16", 7, 0, IN_EDX, 23, SAVES_ZMM},   {"avx512bf16", 7, 1, IN_EAX, 5, SAVES_ZMM},
  {"avxvnni", 7, 1, IN_EAX, 4, SAVES_YMM},       {"avxifma", 7, 1, IN_EAX, 23, SAVES_YMM},
  {"avxvnniint8", 7, 1, IN_EDX, 4, SAVES_YMM},   {"avxneconvert", 7, 1, IN_EDX, 5, SAVES_YMM},
  {"avxvnniint16", 7, 1, IN_EDX, 10, SAVES_YMM}, {"avx10.1", 7, 1, IN_EDX, 19, SAVES_ZMM},
  {"egpr", 7, 1, IN_EDX, 21, SAVES_APX},         {"sahf", EXTENDED_LEAF, 0, IN_ECX, 0, 0},
  {"lzcnt", EXTENDED_LEAF, 0, IN_ECX, 5, 0},     {"sse4a", EXTENDED_LEAF, 0, IN_ECX, 6, 0},
  {"xop", EXTENDED_LEAF, 0, IN_ECX, 11, SAVES_YMM}, {"fma4", EXTENDED_LEAF, 0, IN_ECX, 16, SAVES_YMM},
  {"tbm", EXTENDED_LEAF, 0, IN_ECX, 21, 0}};
// clang-format on

static int has_cpuid_bit(unsigned leaf, unsigned subleaf, unsigned place, unsigned bit) {
  unsigned words[4];
  return __get_cpuid_count(leaf, subleaf, words, words + 1, words + 2, words + 3) &&
         words[place] >> bit & 1;
}

static int lists_feature(const char *list, const char *name) {
  size_t length = strlen(name);
  for (const char *at = list; (at = strstr(at, name)); at += length)
    if (at > list && at[-1] == ' ' && at[length] == ' ')
      return 1;
  return 0;
}

const char *mlirjit_c_missing_feature(const char *needed) {
  unsigned saved = 0, high;
  if (has_cpuid_bit(1, 0, IN_ECX, /*OSXSAVE*/ 27))
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
  for (size_t i = 0; i < sizeof cpu_features / sizeof *cpu_features; ++i)
    if (lists_feature(needed, cpu_features[i].name) &&
        ((saved & cpu_features[i].state) != cpu_features[i].state ||
         !has_cpuid_bit(cpu_features[i].leaf, cpu_features[i].subleaf, cpu_features[i].place,
                        cpu_features[i].bit)))
      return cpu_features[i].name;
  return NULL;
}
#else
#include <sys/auxv.h>

const char *mlirjit_c_missing_feature(const char *needed) {
  /* By their bits in AArch64's AT_HWCAP. */
  static const struct {
    const char *listed, *name;
    int bit;
  } optional[] = {{" lse ", "lse", 8},    {" fullfp16 ", "fullfp16", 9},
                  {" rdm ", "rdm", 12},   {" rcpc ", "rcpc", 15},
                  {" sha3 ", "sha3", 17}, {" dotprod ", "dotprod", 20},
                  {" sve ", "sve", 22}};
  for (size_t i = 0; i < sizeof optional / sizeof *optional; ++i)
    if (strstr(needed, optional[i].listed) && !(getauxval(AT_HWCAP) >> optional[i].bit & 1))
      return optional[i].name;
  return NULL;
}
#endif
