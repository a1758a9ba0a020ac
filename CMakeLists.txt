cmake_minimum_required(VERSION 3.26)
include(cmake/Toolchain.cmake)
project(mlirjit LANGUAGES C CXX)

option(MLIRJIT_WERROR "Treat compiler warnings as errors" OFF)
option(MLIRJIT_UNITY "Compile each folder as one file: a faster build, but slower rebuilds" ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
include(cmake/StaticMLIR.cmake)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
# Time goes to MLIR's and LLVM's code, which is built already; ours should build quickly.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
add_compile_options(-ffunction-sections -fdata-sections $<$<COMPILE_LANGUAGE:C>:-fno-plt>)
add_link_options(-fuse-ld=lld -B${MLIR_LINKER_FOLDER} LINKER:--gc-sections)
include_directories(native)

set(warnings -Wall -Wextra $<$<BOOL:${MLIRJIT_WERROR}>:-Werror>)
set(package mlirjit/_native)

# The runtime: C with no LLVM and no Python, shared by the extension modules.
file(GLOB runtime_sources CONFIGURE_DEPENDS native/runtime/*.c)
add_library(mlirjit_runtime SHARED ${runtime_sources})
target_compile_options(mlirjit_runtime PRIVATE ${warnings})
target_link_libraries(mlirjit_runtime PRIVATE dl m pthread)
target_link_options(mlirjit_runtime PRIVATE -static-libgcc)
install(TARGETS mlirjit_runtime DESTINATION ${package})

file(GLOB runtime_headers native/abi/*.h native/runtime/*.h)
set(one_file_runtime ${CMAKE_BINARY_DIR}/mlirjit_runtime.c)
add_custom_command(
  OUTPUT ${one_file_runtime}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${one_file_runtime} -P ${CMAKE_SOURCE_DIR}/cmake/OneFileRuntime.cmake
  DEPENDS ${runtime_sources} ${runtime_headers} cmake/OneFileRuntime.cmake VERBATIM)
add_custom_target(one_file_runtime ALL DEPENDS ${one_file_runtime})
install(FILES ${one_file_runtime} DESTINATION ${package})

# The compiler and the loader.
include(cmake/Dialect.cmake)
include(cmake/Wraps.cmake)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS native/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/native/hooks/")
add_library(core OBJECT ${core_sources})
add_dependencies(core dialect_sources)
target_include_directories(core SYSTEM PRIVATE ${CMAKE_BINARY_DIR}/generated)
target_compile_options(core PRIVATE ${warnings} -Wno-unused-parameter -fno-exceptions)
target_link_libraries(core PUBLIC static_mlir)
target_link_options(core INTERFACE ${wrap_options})
target_precompile_headers(core PRIVATE native/support/Precompiled.h)

# Most of a file's time goes to MLIR's templates, so a folder's files are compiled as one. MLIR and
# LLVM both have a `Value` and a `Type`, so files that open different namespaces stay apart.
set_target_properties(core PROPERTIES UNITY_BUILD ${MLIRJIT_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS core_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  file(STRINGS ${source} opened REGEX "^using namespace")
  string(REGEX REPLACE "using namespace|[^a-z_]" "" opened "${opened}")
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${folder}_${opened}")
endforeach()
# GCC then takes each file for a header.
target_compile_options(core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

add_library(mlirjit_hooks SHARED native/hooks/Hooks.cpp)
target_compile_options(mlirjit_hooks PRIVATE ${warnings})
target_link_libraries(mlirjit_hooks PRIVATE static_mlir)
target_link_options(mlirjit_hooks PRIVATE -static-libstdc++ LINKER:-Bsymbolic
                    LINKER:--undefined-glob=_ZN*4llvm13StringMapImpl*,--undefined-glob=*ABIBreakingChecks*
                    LINKER:--version-script=${CMAKE_SOURCE_DIR}/cmake/hooks.map)
install(TARGETS mlirjit_hooks DESTINATION ${package})

function(add_cython_module name language)
  set(source ${CMAKE_SOURCE_DIR}/src/${package}/${name}.pyx)
  set(generated ${CMAKE_BINARY_DIR}/${name}.${language})
  add_custom_command(
    OUTPUT ${generated}
    COMMAND Python::Interpreter -m cython -3 -M $<$<STREQUAL:${language},cpp>:--cplus>
            -I ${CMAKE_SOURCE_DIR}/src ${source} -o ${generated}
    DEPENDS ${source}
    DEPFILE ${generated}.dep
    COMMAND_EXPAND_LISTS VERBATIM)
  python_add_library(${name} MODULE WITH_SOABI ${generated})
  target_include_directories(${name} PRIVATE src/${package})
  target_link_libraries(${name} PRIVATE mlirjit_runtime)
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_SOURCE_DIR}/cmake/python_module.map)
  install(TARGETS ${name} DESTINATION ${package})
endfunction()

add_cython_module(engine cpp)
target_link_libraries(engine PRIVATE core)
# libgcc stays shared: Python ends a daemon thread by unwinding it, which a second unwinder aborts.
target_link_options(engine PRIVATE -static-libstdc++ LINKER:--wrap=exit,--wrap=__cxa_atexit
                    LINKER:--build-id=sha1)

foreach(name IN ITEMS values launch function guards dispatch host callback routines streams kinds objects
             ufuncs)
  add_cython_module(${name} c)
  target_link_libraries(${name} PRIVATE Python::NumPy)
endforeach()

target_sources(streams PRIVATE native/random/streams.c)
target_link_libraries(streams PRIVATE m)
set_source_files_properties(native/random/streams.c PROPERTIES COMPILE_OPTIONS
                            "${warnings};-O3;-ffp-contract=off")
