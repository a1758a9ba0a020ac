// Fourier transforms, factorisations and JAX's calls of LAPACK, as our array ops.
#include "transforms/stablehlo/Stack.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

/// A view of a new buffer, with one axis moved to the end.
Value withAxisLast(Builder &builder, Value buffer, int64_t axis) {
  Values sizes = sizesOf(builder, buffer), strides;
  for (size_t i = 0; i < sizes.size(); ++i)
    strides.push_back(countOf(builder, ValueRange(sizes).drop_front(i + 1)));
  Integers order = joined(otherAxes(axis, sizes.size()), Integers{axis});
  return marked(memref::ReinterpretCastOp::create(builder, buffer, builder.getIndexAttr(0),
                                                  getAsOpFoldResult(picked(sizes, order)),
                                                  getAsOpFoldResult(picked(strides, order))),
                marks::safe);
}

Values lowerFft(Op &op) {
  Builder &builder = op.builder;
  StringRef kind = op.word("fft_type");
  Integers lengths = op.integers("fft_length");
  Value source = op.operands[0];
  Values sizes = sizesOf(builder, source);
  bool isInverse = kind.starts_with("I"), isReal = kind.contains("R");
  if (!op.needs(llvm::is_contained({"FFT", "IFFT", "RFFT", "IRFFT"}, kind) &&
                    hasLapackElements(source) &&
                    (kindOf(elementOf(source)) == Real) == (kind == "RFFT"),
                "a kind of transform that suits its elements") ||
      !op.needs(!lengths.empty() && lengths.size() <= sizes.size() &&
                    *llvm::min_element(lengths) >= 0,
                "a length for each of its last axes"))
    return {};
  Integers signal = lengths, spectrum = lengths;
  if (isReal && lengths.back())
    spectrum.back() = lengths.back() / 2 + 1;
  size_t first = sizes.size() - lengths.size();
  // JAX leaves the lengths of a complex transform unchecked, and XLA goes by the operand's.
  if (isReal && !op.needsSameSizes(ValueRange(sizes).drop_front(first),
                                   asIndices(builder, isInverse ? spectrum : signal)))
    return {};
  Type real = realTypeOf(elementOf(source)), complex = ComplexType::get(real);
  Value last =
      isReal ? Expr::index(builder, (isInverse ? signal : spectrum).back()).get() : sizes.back();
  if (llvm::any_of(sizes, isZeroInteger))
    return sizes.back() = last, Values{empty(builder, sizes, kind == "IRFFT" ? real : complex)};
  // A real transform is along the last axis, which an inverse must leave until the end.
  Value buffer = bufferOf(builder, source);
  for (size_t i = 0; i < lengths.size(); ++i) {
    size_t axis = isInverse ? first + i : sizes.size() - 1 - i;
    bool isLast = axis + 1 == sizes.size();
    sizes[axis] = isLast ? last : sizes[axis];
    Value next = arrays::allocate(builder, sizes, isLast && kind == "IRFFT" ? real : complex);
    Expr length = Expr(builder, sizes[axis]).cast(builder.getF64Type());
    FftOp::create(builder, isLast ? buffer : withAxisLast(builder, buffer, axis),
                  isLast ? next : withAxisLast(builder, next, axis),
                  (isInverse ? length.real(1) / length : length.real(1)).get(), isInverse);
    buffer = next;
  }
  return {release(builder, buffer)};
}

/// `transposition` is one of LAPACK's letters: N, T or C.
Values solveTriangular(Op &op, bool isLeft, bool isUpper, bool hasUnitDiagonal,
                       char transposition) {
  Stack a(op, true);
  Value right = op.operands[1];
  if (!op.needsOneElementType(op.operands) ||
      !op.needs(rankOf(right) == rankOf(a.tensor), "operands of one rank"))
    return {};
  // From the right, it is the transpose of a solution from the left.
  bool flips = (transposition != 'N') == isLeft;
  right = isLeft ? right : a.flipped(right);
  Values sizes = sizesOf(op.builder, right);
  if (!op.needsSameSizes(ValueRange(sizes).drop_back(), joined(a.batch, Values{a.rows})))
    return {};
  Value matrix = transposition == 'C' ? a.conjugated(a.tensor) : a.tensor;
  Value solution = arrays::allocate(op.builder, sizes, a.element);
  TriangularSolveOp::create(op.builder, bufferOf(op.builder, flips ? a.flipped(matrix) : matrix),
                            bufferOf(op.builder, right), solution, isUpper != flips,
                            hasUnitDiagonal);
  solution = release(op.builder, solution);
  return {isLeft ? solution : a.flipped(solution)};
}

Values lowerTriangularSolve(Op &op) {
  StringRef how = op.word("transpose_a");
  return solveTriangular(op, op.integer("left_side"), !op.integer("lower"),
                         op.integer("unit_diagonal", 0),
                         how == "ADJOINT"     ? 'C'
                         : how == "TRANSPOSE" ? 'T'
                                              : 'N');
}

Values lowerTrsm(Op &op) {
  // Some versions also pass a factor, which is always 1.
  op.operands.truncate(2);
  return solveTriangular(op, op.integer("side") == 'L', op.integer("uplo") == 'U',
                         op.integer("diag") == 'U', op.integer("trans_x"));
}

Values factorCholesky(Op &op, bool isUpper) {
  Stack a(op, true);
  if (op.hasFailed())
    return {};
  Value factor = a.allocate({a.rows, a.rows}, a.element), status = a.newStatus();
  CholeskyOp::create(op.builder, bufferOf(op.builder, isUpper ? a.flipped(a.tensor) : a.tensor),
                     factor, status);
  Values results = a.released({factor, status});
  return {isUpper ? a.flipped(results[0]) : results[0], results[1]};
}

Values lowerPotrf(Op &op) { return factorCholesky(op, op.integer("uplo") == 'U'); }

/// A matrix that is not positive definite gives NaNs.
Values lowerCholesky(Op &op) {
  Builder &builder = op.builder;
  Values found = factorCholesky(op, !op.integer("lower", 0));
  if (op.hasFailed())
    return {};
  size_t rank = rankOf(found[0]);
  Type element = elementOf(found[0]);
  return {
      compute(builder, sizesOf(builder, found[0]), element,
              {{found[0], firstLoops(builder, rank)}, {found[1], firstLoops(builder, rank - 2)}},
              [&](ValueRange x) {
                return (Expr(builder, x[1]) == 0)
                    .select({builder, x[0]}, {builder, constant(builder, element, NAN)});
              })};
}

Values lowerSyevd(Op &op) {
  Stack a(op, true);
  bool hasVectors = op.integer("mode") == 'V', isUpper = op.integer("uplo") == 'U';
  if (op.hasFailed())
    return {};
  Value matrix = bufferOf(op.builder, a.tensor), values = a.allocate(a.rows, realTypeOf(a.element)),
        status = a.newStatus();
  Value vectors = hasVectors ? a.allocate({a.rows, a.rows}, a.element) : nullptr;
  EighOp::create(op.builder, matrix, values, status, vectors, isUpper);
  return a.released({hasVectors ? vectors : matrix, values, status});
}

Values lowerGesdd(Op &op) {
  Stack a(op, false);
  int64_t mode = op.integer("mode");
  if (op.hasFailed())
    return {};
  Value inner = a.shorter(), values = a.allocate(inner, realTypeOf(a.element)),
        status = a.newStatus();
  Values vectors{a.allocate({a.rows, mode == 'S' ? inner : a.rows}, a.element),
                 a.allocate({mode == 'S' ? inner : a.columns, a.columns}, a.element)};
  SvdOp::create(op.builder, bufferOf(op.builder, a.tensor), values, status,
                mode == 'N' ? Values() : vectors);
  Values results = a.released({values, vectors[0], vectors[1], status});
  // Nothing reads these, so any size will do that the type leaves open.
  for (size_t i = 1; mode == 'N' && i < 3; ++i)
    results[i] = splat(op.builder, op.resultSizes(i + 1, sizesOf(op.builder, results[i])),
                       constant(op.builder, a.element, 0));
  return joined(Values{a.tensor}, results);
}

Values lowerGeev(Op &op) {
  Builder &builder = op.builder;
  Stack a(op, true);
  if (!op.needs(op.integer("compute_left") == 'N', "no left eigenvectors to be asked for"))
    return {};
  Type real = realTypeOf(a.element), complex = ComplexType::get(real);
  Value values = a.allocate(a.rows, complex), vectors = a.allocate({a.rows, a.rows}, complex),
        status = a.newStatus();
  // LAPACK may not end on a number that is not finite.
  Value finite = mapElements(builder, a.tensor, a.element, [&](ValueRange x) {
    Expr zero(builder, constant(builder, a.element, 0));
    op.needs(compare({builder, apply(builder, "subtract", {x[0], x[0]}), zero, false}, "EQ"),
             "a finite matrix");
    return x[0];
  });
  EigOp::create(builder, bufferOf(builder, finite), values, status, vectors);
  Values found = a.released({values, vectors, status});
  Values rest{splat(builder, sizesOf(builder, found[1]), constant(builder, complex, 0)), found[1],
              found[2]};
  auto part = [&](StringRef name) {
    return mapElements(builder, found[0], real,
                       [&](ValueRange x) { return apply(builder, name, x); });
  };
  return joined(a.element == complex ? Values{found[0]} : Values{part("real"), part("imag")}, rest);
}

} // namespace

ArrayRef<Rule> linearAlgebraRules() {
  static constexpr Rule rules[] = {
      {"fft", lowerFft, 1},
      {"cholesky", lowerCholesky, 1},
      {"triangular_solve", lowerTriangularSolve, 2},
      {"@lapack_trsm", lowerTrsm, 2, true},
      {"@lapack_potrf", lowerPotrf, 1},
      {"@lapack_syevd", lowerSyevd, 1},
      {"@lapack_heevd", lowerSyevd, 1},
      {"@lapack_gesdd", lowerGesdd, 1},
      {"@lapack_gesvd", lowerGesdd, 1},
      {"@lapack_geev", lowerGeev, 1},
  };
  return rules;
}

} // namespace mlirjit::stablehlo
