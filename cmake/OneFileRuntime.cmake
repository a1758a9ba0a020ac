# Joins the runtime's sources into OUTPUT, the one file that a C program builds with its own compiler.

set(native ${CMAKE_CURRENT_LIST_DIR}/../native)
file(GLOB headers ${native}/runtime/*.h)
# The others need this one.
list(PREPEND headers ${native}/runtime/host.h)
list(REMOVE_DUPLICATES headers)
file(GLOB sources ${native}/runtime/*.c)
list(FILTER sources EXCLUDE REGEX "/debugger\\.c$")

file(WRITE ${OUTPUT} [[
/* mlirjit's runtime, for the objects that `mlirjit build` exports. It is C11 for GCC or Clang on
 * Linux, and links with -lm and -pthread. One copy serves any number of objects. */
#define MLIRJIT_STANDALONE
#define MLIRJIT_API
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
]])
foreach(path IN ITEMS ${native}/abi/mlirjit_abi.h ${headers} ${sources})
  file(READ ${path} text)
  string(REGEX REPLACE "#include \"[^\n]*\n|#define _GNU_SOURCE\n" "" text "${text}")
  file(APPEND ${OUTPUT} "\n${text}")
endforeach()
