// Upstream has no switch for a fold, and it runs them in most passes. So the linker sends MLIR's
// own calls of a faulty function to a guard of ours; cmake/Wraps.cmake has the symbols. A call from
// the function's own source file does not go through the linker, and is not guarded.
#pragma once

#include "wrapped_symbols.h"

/// Starts the definition of a guard, in which `real_NAME` is upstream's function.
#define WRAP(Result, name, ...)                                                                    \
  Result real_##name(__VA_ARGS__) asm("__real_" SYMBOL_##name);                                    \
  Result guard_##name(__VA_ARGS__) asm("__wrap_" SYMBOL_##name);                                   \
  Result guard_##name(__VA_ARGS__)
