// Weights: constants whose bytes stand beside the program, and never pass through the compiler.
#pragma once

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace mlirjit {

/// Weight N is written `dense_resource<mlirjit_weight_N>`, and an object imports it by that name.
constexpr llvm::StringLiteral weightPrefix = "mlirjit_weight_";

/// Nothing unless the attribute, which may be null, names a weight.
std::optional<size_t> weightNumber(mlir::Attribute value);
mlir::TypedAttr weightAttr(mlir::ShapedType type, size_t number);

/// The size in memory of a value of static shape. It saturates.
uint64_t byteCount(mlir::Type type);

/// An operand of a product that is stored in the order in which a micro-kernel reads it. Its axes
/// are `(column floordiv width, ..., depth, column mod width)`. If a lane holds a `group` of terms,
/// they are `(column floordiv width, ..., depth floordiv group, column mod width, depth mod
/// group)`. The other axes are plain loops.
struct PanelLayout {
  static std::optional<PanelLayout> of(mlir::AffineMap map);
  mlir::AffineMap map(mlir::MLIRContext *context, unsigned loops) const;

  unsigned column, depth;
  int64_t width, group;
  llvm::SmallVector<unsigned> others;
};

} // namespace mlirjit
