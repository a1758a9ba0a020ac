# Chooses an MLIR 22 and a compiler to match, before project() fixes the compiler.
#
# The compiler must be of the family that built MLIR. With the other, everything links and runs,
# but GCC and Clang spell template names differently, so some of MLIR's trait tests are silently
# false.
#
# Sets MLIR_PREFIX and MLIR_LINKER_FOLDER.

set(MLIRJIT_PROVISION "$ENV{MLIRJIT_PROVISION}" CACHE BOOL
    "Ignore any installed MLIR and use the one from conda-forge")

function(is_static_mlir_22 prefix result)
  set(${result} FALSE PARENT_SCOPE)
  set(config "${prefix}/include/llvm/Config/llvm-config.h")
  if(EXISTS "${prefix}/lib/libMLIRIR.a" AND EXISTS "${prefix}/lib/libLLVMCore.a"
     AND EXISTS "${prefix}/bin/mlir-tblgen" AND EXISTS "${config}")
    file(STRINGS "${config}" major REGEX "define LLVM_VERSION_MAJOR 22$")
    if(major)
      set(${result} TRUE PARENT_SCOPE)
    endif()
  endif()
endfunction()

# Sets `cxx` and `lld` for the MLIR in `prefix`; each is false if the machine has none.
function(find_tools prefix)
  # Debian strips the compiler's name from its archives, but MLIR's type names betray it.
  file(STRINGS "${prefix}/lib/libMLIRSupport.a" by_gcc REGEX "GCC: \\(" LIMIT_COUNT 1)
  file(STRINGS "${prefix}/lib/libMLIRDialect.a" gcc_names REGEX "with DesiredTypeName" LIMIT_COUNT 1)
  if(by_gcc OR gcc_names)
    cmake_host_system_information(RESULT cpu QUERY OS_PLATFORM)
    set(names ${cpu}-conda-linux-gnu-g++)
    # conda-forge's archives need a newer libstdc++ than the system's GCC may have.
    if(NOT EXISTS "${prefix}/conda-meta")
      list(APPEND names g++)
    endif()
  else()
    set(names clang++-22 clang++)
  endif()
  find_program(found_cxx NAMES ${names} HINTS "${prefix}/bin" NAMES_PER_DIR NO_CACHE)
  find_program(found_lld NAMES ld.lld HINTS "${prefix}/bin" NO_CACHE)
  set(cxx "${found_cxx}" PARENT_SCOPE)
  set(lld "${found_lld}" PARENT_SCOPE)
endfunction()

function(provision result)
  if(NOT Python_EXECUTABLE)
    find_program(Python_EXECUTABLE NAMES python3 python REQUIRED)
  endif()
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/provision.py"
    OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${prefix}" PARENT_SCOPE)
endfunction()

function(choose_toolchain)
  if(NOT MLIR_DIR)
    set(MLIR_DIR "$ENV{MLIR_DIR}")
  endif()
  if(MLIRJIT_PROVISION)
    set(candidates)
  elseif(MLIR_DIR)
    # Either CMake's folder, lib/cmake/mlir, or the prefix itself.
    string(REGEX REPLACE "/lib/cmake/mlir/?$" "" candidates "${MLIR_DIR}")
  else()
    set(candidates /usr/lib/llvm-22 $ENV{CONDA_PREFIX})
  endif()

  set(prefix "")
  foreach(candidate IN LISTS candidates)
    is_static_mlir_22("${candidate}" usable)
    if(usable)
      find_tools("${candidate}")
    endif()
    if(usable AND cxx AND lld)
      set(prefix "${candidate}")
      break()
    elseif(MLIR_DIR)
      message(FATAL_ERROR "MLIR_DIR=${MLIR_DIR} cannot be used. It needs MLIR and LLVM 22 as static "
                          "archives, mlir-tblgen, ld.lld, and a compiler of the family that built "
                          "them. Unset it to have all of these fetched.")
    endif()
  endforeach()
  if(NOT prefix)
    provision(prefix)
    find_tools("${prefix}")
  endif()

  string(REGEX REPLACE "clang\\+\\+([^/]*)$" "clang\\1" cc "${cxx}")
  string(REGEX REPLACE "g\\+\\+$" "gcc" cc "${cc}")
  get_filename_component(linker_folder "${lld}" DIRECTORY)
  set(CMAKE_C_COMPILER "${cc}" CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER "${cxx}" CACHE FILEPATH "")
  set(MLIR_LINKER_FOLDER "${linker_folder}" CACHE PATH "The folder that holds ld.lld")
  set(MLIR_PREFIX "${prefix}" CACHE PATH "The MLIR 22 in use")
endfunction()

if(NOT MLIR_PREFIX)
  choose_toolchain()
endif()
message(STATUS "Using MLIR in ${MLIR_PREFIX}, with ${CMAKE_CXX_COMPILER}")
