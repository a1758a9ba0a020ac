# The target `static_mlir`: MLIR's and LLVM's headers and archives.
#
# Their own CMake targets would bring in the shared libLLVM, and z3, ICU and libxml2 with it. lld
# takes archives in any order and uses only the members that are needed, so we give it all of them.

file(GLOB archives "${MLIR_PREFIX}/lib/libMLIR*.a" "${MLIR_PREFIX}/lib/libLLVM*.a")
list(FILTER archives EXCLUDE REGEX "/lib[^/]*(Test|CAPI|BOLT|Exegesis|TableGen|Tblgen|Fuzz)[^/]*$")

find_library(ZLIB_ARCHIVE NAMES libz.a libz.so libz.so.1 HINTS "${MLIR_PREFIX}/lib" REQUIRED)
find_library(ZSTD_ARCHIVE NAMES libzstd.a libzstd.so libzstd.so.1 HINTS "${MLIR_PREFIX}/lib" REQUIRED)

add_library(static_mlir INTERFACE)
target_include_directories(static_mlir SYSTEM INTERFACE "${MLIR_PREFIX}/include")
target_link_libraries(static_mlir INTERFACE ${archives} ${ZLIB_ARCHIVE} ${ZSTD_ARCHIVE} dl rt pthread)
