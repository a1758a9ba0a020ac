/* The table of all that generated code can import from the runtime. */
#define _GNU_SOURCE
#include "runtime/internal.h"

#include <math.h>
#include <stdlib.h>

/* Helpers that LLVM's code generator calls, which libgcc and compiler-rt both define. Python does
 * not load either into the global scope, so we link them and hand out their addresses. */
// clang-format off
#define COMMON_HELPERS(DO)  \
  DO(divti3) DO(udivti3) DO(modti3) DO(umodti3) DO(multi3) DO(ashlti3) DO(ashrti3) DO(lshrti3)  \
  DO(floattisf) DO(floattidf) DO(floatuntisf) DO(floatuntidf) DO(fixsfti) DO(fixdfti)  \
  DO(fixunssfti) DO(fixunsdfti) DO(powisf2) DO(powidf2) DO(powitf2) DO(mulsc3) DO(muldc3)  \
  DO(divsc3) DO(divdc3) DO(addtf3) DO(subtf3) DO(multf3) DO(divtf3) DO(eqtf2) DO(netf2)  \
  DO(lttf2) DO(letf2) DO(gttf2) DO(getf2) DO(unordtf2) DO(extendsftf2) DO(extenddftf2)  \
  DO(trunctfsf2) DO(trunctfdf2) DO(floatsitf) DO(floatditf) DO(floattitf) DO(floatunsitf)  \
  DO(floatunditf) DO(floatuntitf) DO(fixtfsi) DO(fixtfdi) DO(fixtfti) DO(fixunstfsi)  \
  DO(fixunstfdi) DO(fixunstfti) DO(emutls_get_address)
#if defined(MLIRJIT_STANDALONE) /* There, the C compiler links them. */
#define HELPERS(DO)
#elif defined(__x86_64__)
#define HELPERS(DO) COMMON_HELPERS(DO)  \
  DO(extendxftf2) DO(trunctfxf2) DO(powixf2) DO(floattixf) DO(floatuntixf) DO(fixxfti)  \
  DO(fixunsxfti)
#else
#define HELPERS COMMON_HELPERS
#endif
// clang-format on

#define DECLARE_HELPER(name) void helper_##name(void) __asm__("__" #name);
#define LIST_HELPER(name) SYMBOL_AS("__" #name, helper_##name, NULL),
HELPERS(DECLARE_HELPER)

static double reciprocal_sqrt(double x) { return 1 / sqrt(x); }
static float reciprocal_sqrtf(float x) { return (float)(1 / sqrt(x)); }

/* In a kernel it is a barrier. Outside one there is nobody to wait for. */
static void synchronize_one(void) {}

/* An assert that was lowered before it reached us ends in this. */
static void abort_call(void) {
  mlirjit_fault(MLIRJIT_FAULT_ASSERTION, "0:0:\0the program called abort", 0, 0);
}

static void fail_c_assert(const char *condition, const char *file, unsigned line,
                          const char *function) {
  mlirjit_write_format(2, "%s:%u: %s: Assertion `%s' failed.\n", file, line, function, condition);
  abort_call();
}

static const mlirjit_symbol core_symbols[] = {
    HELPERS(LIST_HELPER) //
    SYMBOL(mlirjit_current_frame, NULL),
    SYMBOL(mlirjit_fault, NULL),
    SYMBOL(mlirjit_warn, NULL),
    SYMBOL(mlirjit_note_call, NULL),
    SYMBOL(mlirjit_poll, NULL),
    SYMBOL(mlirjit_destination, NULL),
    SYMBOL(mlirjit_track, NULL),
    SYMBOL(mlirjit_track_copy, NULL),
    SYMBOL(mlirjit_note_place, NULL),
    SYMBOL(mlirjit_watch_block, NULL),
    SYMBOL(mlirjit_watch_memory, NULL),
    SYMBOL(mlirjit_watch_trust, NULL),
    SYMBOL(mlirjit_watch_access, NULL),
    SYMBOL(mlirjit_watch_barrier, NULL),
    SYMBOL(mlirjit_watch_end, NULL),
    SYMBOL(mlirjit_parallel_for, NULL),
    SYMBOL(mlirjit_thread_count, NULL),
    SYMBOL(mlirjit_alloc, NULL),
    SYMBOL(mlirjit_alloc_in_arena, NULL),
    SYMBOL(mlirjit_alloc_coroutine, NULL),
    SYMBOL(mlirjit_free_coroutine, NULL),
    SYMBOL(mlirjit_hold, NULL),
    SYMBOL(mlirjit_own, NULL),
    SYMBOL(mlirjit_free, NULL),
    SYMBOL(mlirjit_dealloc, NULL),
    SYMBOL(mlirjit_disown, NULL),
    SYMBOL(mlirjit_mark, NULL),
    SYMBOL(mlirjit_retain, NULL),
    SYMBOL(mlirjit_sweep, NULL),
    SYMBOL_AS("free", mlirjit_free, "void (ptr)"),
    /* From here, not from libc's handle: the process may have another allocator preloaded. */
    SYMBOL(malloc, "ptr (i64)"),
    SYMBOL(calloc, "ptr (i64, i64)"),
    SYMBOL(aligned_alloc, "ptr (i64, i64)"),
    SYMBOL(posix_memalign, "i32 (ptr, i64, i64)"),
    SYMBOL_AS("mlirAlloc", malloc, "ptr (i64)"),
    SYMBOL_AS("mlirAlignedAlloc", aligned_alloc, "ptr (i64, i64)"),
    SYMBOL_AS("mlirFree", mlirjit_free, "void (ptr)"),
    SYMBOL_AS("mlirAlignedFree", mlirjit_free, "void (ptr)"),
    SYMBOL_AS("_mlir_memref_to_llvm_alloc", malloc, "ptr (i64)"),
    SYMBOL_AS("_mlir_memref_to_llvm_aligned_alloc", aligned_alloc, "ptr (i64, i64)"),
    SYMBOL_AS("_mlir_memref_to_llvm_free", mlirjit_free, "void (ptr)"),
    SYMBOL_AS("__assert_fail", fail_c_assert, "void (ptr, ptr, i32, ptr)"),
    SYMBOL_AS("abort", abort_call, "void ()"),
    SYMBOL_AS("realloc", mlirjit_reallocate, "ptr (ptr, i64)"),
    SYMBOL_AS("sync_cube", synchronize_one, "void ()"),
    SYMBOL_AS("rsqrt", reciprocal_sqrt, "double (double)"),
    SYMBOL_AS("rsqrtf", reciprocal_sqrtf, "float (float)"),
    {0}};

extern const mlirjit_symbol mlirjit_async_symbols[], mlirjit_container_symbols[],
    mlirjit_memref_symbols[], mlirjit_openmp_symbols[], mlirjit_openmp_task_symbols[],
    mlirjit_output_symbols[], mlirjit_small_float_symbols[];

const mlirjit_symbol *mlirjit_runtime_symbol(size_t index) {
  const mlirjit_symbol *const tables[] = {
      core_symbols,           mlirjit_async_symbols,      mlirjit_container_symbols,
      mlirjit_memref_symbols, mlirjit_openmp_symbols,     mlirjit_openmp_task_symbols,
      mlirjit_output_symbols, mlirjit_small_float_symbols};
  for (size_t i = 0; i < sizeof tables / sizeof *tables; ++i)
    for (const mlirjit_symbol *symbol = tables[i]; symbol->name; ++symbol)
      if (index-- == 0)
        return symbol;
  return NULL;
}
