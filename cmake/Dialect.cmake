# The target `dialect_sources`: the C++ that mlir-tblgen generates from native/dialect/*.td.

file(GLOB dialect_definitions CONFIGURE_DEPENDS native/dialect/*.td)
set(dialect_folder ${CMAKE_BINARY_DIR}/generated/dialect)
file(MAKE_DIRECTORY ${dialect_folder})

set(generators dialect-decls dialect-defs op-decls op-defs)
set(names Dialect.h.inc Dialect.cpp.inc Ops.h.inc Ops.cpp.inc)
foreach(generator name IN ZIP_LISTS generators names)
  add_custom_command(
    OUTPUT ${dialect_folder}/${name}
    COMMAND ${MLIR_PREFIX}/bin/mlir-tblgen -gen-${generator} --write-if-changed
            -I ${MLIR_PREFIX}/include -I ${CMAKE_SOURCE_DIR}/native
            ${CMAKE_SOURCE_DIR}/native/dialect/Dialect.td -o ${dialect_folder}/${name}
    DEPENDS ${dialect_definitions} VERBATIM)
endforeach()
list(TRANSFORM names PREPEND ${dialect_folder}/)
add_custom_target(dialect_sources DEPENDS ${names})
