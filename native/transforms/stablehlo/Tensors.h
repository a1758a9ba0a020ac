// Emitters of tensors. A size that is a constant is static in the type that they give.
#pragma once

#include "transforms/arrays/Elements.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlirjit::stablehlo {

using arrays::typeOf;
using Integers = llvm::SmallVector<int64_t>;
using Axes = llvm::SmallVector<mlir::AffineExpr>;

inline mlir::Type elementOf(mlir::Value tensor) { return typeOf(tensor).getElementType(); }
inline size_t rankOf(mlir::Value tensor) { return typeOf(tensor).getRank(); }

Values asIndices(Builder &builder, llvm::ArrayRef<int64_t> numbers);
/// The axes below `rank` that are not among `axes`, in order.
Integers otherAxes(llvm::ArrayRef<int64_t> axes, size_t rank);
Axes loopsOf(Builder &builder, llvm::ArrayRef<int64_t> numbers);
Axes firstLoops(Builder &builder, size_t count);

template <typename List> auto picked(const List &list, llvm::ArrayRef<int64_t> places) {
  return llvm::map_to_vector(places, [&](int64_t place) { return list[place]; });
}

template <typename List, typename... Lists> List joined(List first, const Lists &...others) {
  (llvm::append_range(first, others), ...);
  return first;
}

mlir::Value empty(Builder &builder, mlir::ValueRange sizes, mlir::Type element);
mlir::Value filled(Builder &builder, mlir::ValueRange sizes, mlir::Value element);
/// The same, but as an op that fuses with its readers.
mlir::Value splat(Builder &builder, mlir::ValueRange sizes, mlir::Value element);
/// The number that each element is, if that can be seen.
mlir::Value splatElement(Builder &builder, mlir::Value tensor);

/// For a position that is known to be in bounds.
mlir::Value elementAt(Builder &builder, mlir::Value tensor, mlir::ValueRange position = {});
/// Whether a tensor is kept as separate numbers, as a scalar or a shape is.
bool isSpelledOut(mlir::Value tensor);
Values elementsOf(Builder &builder, mlir::Value tensor);
mlir::Value tensorOf(Builder &builder, llvm::ArrayRef<int64_t> shape, mlir::ValueRange elements);

struct Indexed {
  mlir::Value tensor;
  Axes axes;
};

/// A `linalg.generic`. The loops that the outputs lack are reductions. `body` takes an element of
/// each input, and then of each output.
Values generic(Builder &builder, size_t loops, llvm::ArrayRef<Indexed> inputs,
               mlir::ValueRange outputs, const Axes &outputAxes,
               llvm::function_ref<Values(mlir::ValueRange)> body);
/// A new tensor, with a loop for each of its axes.
mlir::Value compute(Builder &builder, mlir::ValueRange sizes, mlir::Type element,
                    llvm::ArrayRef<Indexed> inputs,
                    llvm::function_ref<mlir::Value(mlir::ValueRange)> body);
/// The inputs have one shape, or no axes.
mlir::Value mapElements(Builder &builder, mlir::ValueRange inputs, mlir::Type element,
                        llvm::function_ref<mlir::Value(mlir::ValueRange)> body);
/// For a tensor of floats, or one that has that element type already.
mlir::Value narrowed(Builder &builder, mlir::Value tensor, mlir::Type element);
/// In the body of a generic.
Expr loopIndex(Builder &builder, int64_t loop);

/// Axis i of the result is `order[i]` of the tensor.
mlir::Value transpose(Builder &builder, mlir::Value tensor, llvm::ArrayRef<int64_t> order);
mlir::Value reverse(Builder &builder, mlir::Value tensor, llvm::ArrayRef<int64_t> axes);
/// The sizes' product must be the tensor's.
mlir::Value reshape(Builder &builder, mlir::Value tensor, mlir::ValueRange sizes);
/// Without `strides`, they are 1.
mlir::Value slice(Builder &builder, mlir::Value tensor, mlir::ValueRange starts,
                  mlir::ValueRange sizes, mlir::ValueRange strides = {});
mlir::Value insertSlice(Builder &builder, mlir::Value part, mlir::Value whole,
                        mlir::ValueRange starts, mlir::ValueRange strides = {});

struct Padding {
  /// The length of an axis once it is padded.
  Expr lengthOf(Expr size, size_t axis, Builder &builder) const;

  /// At either end, a negative amount cuts. `steps` are how far apart the old elements land.
  Values low, high, steps;
};

mlir::Value pad(Builder &builder, mlir::Value tensor, mlir::Value element, const Padding &padding);

/// A new memref with a tensor's elements.
mlir::Value bufferOf(Builder &builder, mlir::Value tensor);

} // namespace mlirjit::stablehlo
