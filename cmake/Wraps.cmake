# The functions of MLIR that native/upstream guards. Sets `wrap_options` for the linker.

set(SYMBOL_fold _ZN4mlir9Operation4foldERN4llvm15SmallVectorImplINS_12OpFoldResultEEE)
set(SYMBOL_foldWith
    _ZN4mlir9Operation4foldEN4llvm8ArrayRefINS_9AttributeEEERNS1_15SmallVectorImplINS_12OpFoldResultEEE)
set(SYMBOL_constantTripCount
    _ZN4mlir17constantTripCountENS_12OpFoldResultES0_S0_bN4llvm12function_refIFSt8optionalINS1_6APSIntEENS_5ValueES6_bEEE)
set(SYMBOL_addAffine _ZNK4mlir10AffineExprplES0_)
set(SYMBOL_sparseCast _ZN4mlir13sparse_tensor7genCastERNS_9OpBuilderENS_8LocationENS_5ValueENS_4TypeE)
set(SYMBOL_freezePatterns
    _ZN4mlir23FrozenRewritePatternSetC1EONS_17RewritePatternSetEN4llvm8ArrayRefINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEEESB_)

set(definitions "")
foreach(name IN ITEMS fold foldWith constantTripCount addAffine sparseCast freezePatterns)
  string(APPEND definitions "#define SYMBOL_${name} \"${SYMBOL_${name}}\"\n")
  list(APPEND wrap_options LINKER:--wrap=${SYMBOL_${name}})
endforeach()
file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/generated/wrapped_symbols.h CONTENT "${definitions}")
