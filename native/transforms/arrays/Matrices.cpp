#include "transforms/arrays/Matrices.h"

#include "analysis/Sizes.h"
#include "dialect/ArrayOps.h"
#include "support/Marks.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit::arrays {
namespace {

struct Layout {
  Layout(Builder &builder, Value buffer) : offset(Expr::index(builder, 0)) {
    auto metadata = memref::ExtractStridedMetadataOp::create(builder, buffer);
    offset = Expr::index(builder, metadata.getConstifiedMixedOffset());
    for (OpFoldResult stride : metadata.getConstifiedMixedStrides())
      strides.push_back(Expr::index(builder, stride));
    sizes = sizesOf(builder, buffer);
  }

  Value applyTo(Builder &builder, Value memory) const {
    return marked(
        memref::ReinterpretCastOp::create(builder, memory, getAsOpFoldResult(offset.get()),
                                          getAsOpFoldResult(sizes), getAsOpFoldResult(strides)),
        marks::safe);
  }

  Expr offset;
  Values sizes, strides;
};

/// Arithmetic that takes real and complex numbers alike.
struct Field {
  template <typename Real, typename Complex> Value either(Value a, Value b) const {
    return isa<ComplexType>(a.getType()) ? Value(Complex::create(builder, a, b))
                                         : Value(Real::create(builder, a, b));
  }
  Value times(Value a, Value b) const { return either<arith::MulFOp, complex::MulOp>(a, b); }
  Value over(Value a, Value b) const { return either<arith::DivFOp, complex::DivOp>(a, b); }
  Value lessProduct(Value total, Value a, Value b) const {
    return either<arith::SubFOp, complex::SubOp>(total, times(a, b));
  }
  Value conjugate(Value z) const {
    return isa<ComplexType>(z.getType()) ? complex::ConjOp::create(builder, z) : z;
  }
  Expr realPart(Value z) const {
    return {builder, isa<ComplexType>(z.getType()) ? complex::ReOp::create(builder, z) : z};
  }
  /// The measure by which LAPACK picks a pivot.
  Expr magnitude(Value z) const {
    auto size = [&](Value x) { return Expr(builder, math::AbsFOp::create(builder, x)); };
    return isa<ComplexType>(z.getType())
               ? size(realPart(z)) + size(complex::ImOp::create(builder, z))
               : size(z);
  }
  Value fromReal(Expr x, Type type) const {
    return isa<ComplexType>(type)
               ? Value(complex::CreateOp::create(builder, type, x.get(), x.real(0).get()))
               : x.get();
  }

  Builder &builder;
};

/// A loop that is too short to vectorise. If the matrix has a static size, LLVM unrolls it whole.
Values shortFold(Builder &builder, Value matrix, Expr lower, Expr upper, ValueRange initial,
                 function_ref<Values(Expr, ValueRange)> body) {
  Values results = fold(builder, lower, upper, initial, body);
  if (!typeOf(matrix).hasStaticShape())
    leftAsWritten(&*std::prev(builder.getInsertionPoint()));
  return results;
}

void shortLoop(Builder &builder, Value matrix, Expr lower, Expr upper,
               function_ref<void(Expr)> body) {
  shortFold(builder, matrix, lower, upper, {},
            [&](Expr i, ValueRange) { return body(i), Values(); });
}

void swapRows(Builder &builder, Value matrix, Expr a, Expr b) {
  shortLoop(builder, matrix, a.integer(0), Expr::dim(builder, matrix, 1), [&](Expr j) {
    Value x = load(builder, matrix, {a, j}), y = load(builder, matrix, {b, j});
    store(builder, y, matrix, {a, j});
    store(builder, x, matrix, {b, j});
  });
}

} // namespace

Value sliceAt(Builder &builder, Value buffer, ValueRange position) {
  if (position.empty())
    return buffer;
  Layout layout(builder, buffer);
  for (auto [index, stride] : llvm::zip(position, layout.strides))
    layout.offset = layout.offset + Expr(builder, index) * Expr(builder, stride);
  for (Values *list : {&layout.sizes, &layout.strides})
    list->erase(list->begin(), list->begin() + position.size());
  return layout.applyTo(builder, buffer);
}

Value transposed(Builder &builder, Value buffer) {
  Layout layout(builder, buffer);
  for (Values *list : {&layout.sizes, &layout.strides})
    std::swap(list->end()[-1], list->end()[-2]);
  return layout.applyTo(builder, buffer);
}

std::pair<Value, Value> partViews(Builder &builder, Value buffer) {
  auto flat = [](Type element) { return MemRefType::get(ShapedType::kDynamic, element); };
  Layout layout(builder, buffer);
  Value parts =
      marked(memref::ViewOp::create(builder, flat(realTypeOf(typeOf(buffer).getElementType())),
                                    BytesOp::create(builder, flat(builder.getI8Type()), buffer),
                                    layout.offset.integer(0).get(),
                                    ValueRange(layout.offset.integer(boundlessSize).get())),
             marks::safe);
  for (Value &stride : layout.strides)
    stride = Expr(builder, stride) * 2;
  layout.offset = layout.offset * 2;
  Value real = layout.applyTo(builder, parts);
  layout.offset = layout.offset + 1;
  return {real, layout.applyTo(builder, parts)};
}

Value allocate(Builder &builder, ValueRange sizes, Type element) {
  SmallVector<int64_t> shape;
  Values dynamic;
  dispatchIndexOpFoldResults(getAsOpFoldResult(sizes), dynamic, shape);
  return memref::AllocOp::create(builder, MemRefType::get(shape, element), dynamic);
}

Value scalar(Builder &builder, Type type, double number) {
  Expr part(builder,
            arith::ConstantOp::create(builder, builder.getFloatAttr(realTypeOf(type), number)));
  return Field{builder}.fromReal(part, type);
}

void fillMatrix(Builder &builder, Value matrix, function_ref<Value(Expr, Expr)> element) {
  Expr rows = Expr::dim(builder, matrix, 0), zero = rows.integer(0);
  shortLoop(builder, matrix, zero, Expr::dim(builder, matrix, 1), [&](Expr j) {
    shortLoop(builder, matrix, zero, rows,
              [&](Expr i) { store(builder, element(i, j), matrix, {i, j}); });
  });
}

void copyMatrix(Builder &builder, Value source, Value destination) {
  // Stores that stride cost more than loads that do.
  if (cast<MemRefType>(destination.getType()).isLastDimUnitStride()) {
    source = transposed(builder, source);
    destination = transposed(builder, destination);
  }
  fillMatrix(builder, destination, [&](Expr i, Expr j) { return load(builder, source, {i, j}); });
}

void emitLu(Builder &builder, Value a, Value pivots) {
  Field field{builder};
  Expr n = Expr::dim(builder, a, 0);
  shortLoop(builder, a, n.integer(0), n, [&](Expr k) {
    auto sizeAt = [&](Expr i) { return field.magnitude(load(builder, a, {i, k})); };
    Values best = shortFold(builder, a, k + 1, n, {k, sizeAt(k)}, [&](Expr i, ValueRange held) {
      Expr size = sizeAt(i), wins = size > Expr(builder, held[1]);
      return Values{wins.select(i, {builder, held[0]}), wins.select(size, {builder, held[1]})};
    });
    Expr row(builder, best[0]), largest(builder, best[1]);
    store(builder, (row + 1).cast(builder.getI32Type()), pivots, k.get());
    branch(builder, row != k, [&] { swapRows(builder, a, k, row); });
    Value pivot = load(builder, a, {k, k});
    branch(builder, largest != largest.real(0), [&] {
      shortLoop(builder, a, k + 1, n, [&](Expr i) {
        Value factor = field.over(load(builder, a, {i, k}), pivot);
        store(builder, factor, a, {i, k});
        shortLoop(builder, a, k + 1, n, [&](Expr j) {
          store(builder,
                field.lessProduct(load(builder, a, {i, j}), factor, load(builder, a, {k, j})), a,
                {i, j});
        });
      });
    });
  });
}

void emitTriangularSolve(Builder &builder, Value a, Value x, bool isUpper, bool hasUnitDiagonal) {
  Field field{builder};
  Expr n = Expr::dim(builder, a, 0), zero = n.integer(0);
  shortLoop(builder, a, zero, n, [&](Expr step) {
    Expr i = isUpper ? n - 1 - step : step;
    // The columns are the inner loop, since they do not wait for one another.
    shortLoop(builder, x, zero, Expr::dim(builder, x, 1), [&](Expr column) {
      auto subtract = [&](Expr j, ValueRange total) -> Values {
        return {
            field.lessProduct(total[0], load(builder, a, {i, j}), load(builder, x, {j, column}))};
      };
      Value rest = shortFold(builder, a, isUpper ? i + 1 : zero, isUpper ? n : i,
                             load(builder, x, {i, column}).get(), subtract)[0];
      store(builder, hasUnitDiagonal ? rest : field.over(rest, load(builder, a, {i, i})), x,
            {i, column});
    });
  });
}

void emitSolve(Builder &builder, Value factors, Value pivots, Value x, bool isTransposed) {
  Expr n = Expr::dim(builder, factors, 0);
  auto permute = [&] {
    shortLoop(builder, factors, n.integer(0), n, [&](Expr step) {
      Expr k = isTransposed ? n - 1 - step : step;
      Expr row = load(builder, pivots, k.get()).cast(builder.getIndexType()) - 1;
      branch(builder, row != k, [&] { swapRows(builder, x, k, row); });
    });
  };
  if (isTransposed)
    factors = transposed(builder, factors);
  else
    permute();
  emitTriangularSolve(builder, factors, x, /*isUpper=*/false, /*hasUnitDiagonal=*/!isTransposed);
  emitTriangularSolve(builder, factors, x, /*isUpper=*/true, /*hasUnitDiagonal=*/isTransposed);
  if (isTransposed)
    permute();
}

Value emitCholesky(Builder &builder, Value a) {
  Field field{builder};
  Expr n = Expr::dim(builder, a, 0), zero = n.integer(0);
  Type type = typeOf(a).getElementType();
  auto column = [&](Expr j, ValueRange hasFailed) -> Values {
    auto reduced = [&](Expr i) {
      auto subtract = [&](Expr k, ValueRange total) -> Values {
        return {field.lessProduct(total[0], load(builder, a, {i, k}),
                                  field.conjugate(load(builder, a, {j, k})))};
      };
      return shortFold(builder, a, zero, j, load(builder, a, {i, j}).get(), subtract)[0];
    };
    Expr square = field.realPart(reduced(j)), root = square.apply<math::SqrtOp>(square.get());
    store(builder, field.fromReal(root, type), a, {j, j});
    Value inverse = field.fromReal(root.real(1) / root, type);
    shortLoop(builder, a, j + 1, n,
              [&](Expr i) { store(builder, field.times(reduced(i), inverse), a, {i, j}); });
    return {Expr(builder, hasFailed[0]) | (square <= square.real(0))};
  };
  Value hasFailed = shortFold(builder, a, zero, n, Expr::boolean(builder, false).get(), column)[0];
  return arith::ExtUIOp::create(builder, builder.getI32Type(), hasFailed);
}

} // namespace mlirjit::arrays
