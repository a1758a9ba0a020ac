// Fourier transforms, factorisations and JAX's calls of LAPACK, as our array ops.
#include "transforms/stablehlo/Op.h"

#include "dialect/ArrayOps.h"
#include "transforms/arrays/Matrices.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

bool hasLapackElements(Value tensor) {
  return isa<Float32Type, Float64Type>(realTypeOf(elementOf(tensor)));
}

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

/// The op's first operand, as a stack of matrices.
struct Stack {
  Stack(Op &op, bool isSquare)
      : builder(op.builder), tensor(op.operands[0]), element(elementOf(tensor)),
        batch(sizesOf(builder, tensor)) {
    if (!op.needs(batch.size() >= 2 && hasLapackElements(tensor),
                  "matrices of f32, f64 or their complex types"))
      return;
    columns = batch.pop_back_val(), rows = batch.pop_back_val();
    if (isSquare)
      op.needs(Expr(builder, rows) == Expr(builder, columns), "square matrices");
  }

  Value allocate(ValueRange core, Type type) const {
    return arrays::allocate(builder, joined(batch, core), type);
  }
  Value newStatus() const { return allocate({}, builder.getI32Type()); }
  Value shorter() const { return Expr(builder, rows).min({builder, columns}); }
  Values released(ValueRange buffers) const {
    return llvm::map_to_vector(buffers, [&](Value buffer) { return release(builder, buffer); });
  }
  Value flipped(Value matrices) const {
    int64_t first = batch.size();
    return transpose(builder, matrices, joined(otherAxes({}, first), Integers{first + 1, first}));
  }
  Value conjugated(Value matrices) const {
    if (kindOf(element) == Real)
      return matrices;
    return mapElements(builder, matrices, element,
                       [&](ValueRange x) { return apply(builder, "chlo.conj", x); });
  }

  Builder &builder;
  Value tensor;
  Type element;
  Values batch;
  Value rows, columns;
};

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

Values lowerGetrf(Op &op) {
  Builder &builder = op.builder;
  Stack a(op, true);
  if (op.hasFailed())
    return {};
  Type i32 = builder.getI32Type();
  Value factors = a.allocate({a.rows, a.rows}, a.element), pivots = a.allocate(a.rows, i32),
        status = a.newStatus();
  LuOp::create(builder, bufferOf(builder, a.tensor), arrays::transposed(builder, factors), pivots);
  // The status is the number of the first zero on the diagonal.
  arrays::forEachInOrder(builder, a.batch, [&](ValueRange at) {
    Expr zero = Expr::index(builder, 0), none(builder, constant(builder, a.element, 0));
    Values first = arrays::fold(
        builder, zero, {builder, a.rows}, zero.get(), [&](Expr i, ValueRange found) -> Values {
          Expr isZero =
              compare({builder, arrays::load(builder, factors, joined(Values(at), Values{i, i})),
                       none, false},
                      "EQ");
          return {(isZero & (Expr(builder, found[0]) == 0)).select(i + 1, {builder, found[0]})};
        });
    arrays::store(builder, Expr(builder, first[0]).cast(i32), status, at);
  });
  return {a.flipped(release(builder, factors)), release(builder, pivots), release(builder, status)};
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
  for (size_t i = 1; mode == 'N' && i < 3; ++i)
    results[i] = splat(op.builder, op.resultSizes(i + 1), constant(op.builder, a.element, 0));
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

/// Householder's reflections, on one matrix that is held transposed, so its columns are contiguous.
struct Reflections {
  Expr with(StringRef name, Value x, Value y) const { return apply(builder, name, {x, y}); }
  Expr conjugate(Value x) const { return apply(builder, "chlo.conj", x); }
  Expr at(Value matrix, Value row, Value column) const {
    return arrays::load(builder, matrix, {column, row});
  }
  Expr number(double x) const { return {builder, constant(builder, element, x)}; }

  Expr foldBelow(Expr row, Expr start, function_ref<Expr(Expr, Expr)> step) const {
    return {builder,
            arrays::fold(builder, row + 1, rows, start.get(), [&](Expr i, ValueRange total) {
              return Values{step(i, {builder, total[0]})};
            })[0]};
  }

  /// Applies `I - tau v v^H` to the target's columns from `first`. v is 1, and then lies below the
  /// diagonal in column `j`.
  void reflect(Value vectors, Expr j, Expr tau, Value target, Expr first) const {
    arrays::fold(builder, first, Expr::dim(builder, target, 0), {}, [&](Expr k, ValueRange) {
      Expr top = at(target, j, k);
      Expr share =
          with("multiply", tau, foldBelow(j, top, [&](Expr i, Expr total) {
                 return with("add", total,
                             with("multiply", conjugate(at(vectors, i, j)), at(target, i, k)));
               }));
      arrays::store(builder, with("subtract", top, share), target, {k, j});
      return arrays::fold(builder, j + 1, rows, {}, [&](Expr i, ValueRange) {
        Expr change = with("multiply", share, at(vectors, i, j));
        return arrays::store(builder, with("subtract", at(target, i, k), change), target, {k, i}),
               Values();
      });
    });
  }

  /// Turns column `j` into R's diagonal element and the vector below it. Returns tau.
  Expr eliminate(Value matrix, Expr j) const {
    Expr alpha = at(matrix, j, j), real = apply(builder, "real", alpha.get());
    auto size = [&](Expr i) { return apply(builder, "abs", at(matrix, i, j).get()); };
    Expr below = foldBelow(j, real.real(0),
                           [&](Expr i, Expr most) { return with("maximum", most, size(i)); });
    auto isAlreadyThere = (below == 0) & (apply(builder, "imag", alpha.get()) == 0);
    return {builder, choose(
                         builder, isAlreadyThere, [&] { return Values{number(0)}; },
                         [&] {
                           // The squares are scaled so that they cannot overflow.
                           Expr scale = with("maximum", below, size(j));
                           Expr squares = foldBelow(j - 1, real.real(0), [&](Expr i, Expr total) {
                             Expr part = size(i) / scale;
                             return total + part * part;
                           });
                           Expr length = scale * squares.apply<math::SqrtOp>(squares.get());
                           Value beta = convert(
                               builder,
                               length.apply<math::CopySignOp>(length.get(), (real * -1).get()),
                               false, element, false);
                           Expr gap = with("subtract", alpha, beta);
                           arrays::fold(builder, j + 1, rows, {}, [&](Expr i, ValueRange) {
                             return arrays::store(builder, with("divide", at(matrix, i, j), gap),
                                                  matrix, {j, i}),
                                    Values();
                           });
                           arrays::store(builder, beta, matrix, {j, j});
                           return Values{with("divide", with("subtract", beta, alpha), beta)};
                         })[0]};
  }

  Builder &builder;
  Type element;
  Expr rows;
};

Values lowerGeqrf(Op &op) {
  Builder &builder = op.builder;
  Stack a(op, false);
  if (op.hasFailed())
    return {};
  Reflections reflections{builder, a.element, {builder, a.rows}};
  Value all = bufferOf(builder, a.flipped(a.tensor)), taus = a.allocate(a.shorter(), a.element);
  arrays::forEachInParallel(builder, a.batch, [&](ValueRange at) {
    Value matrix = arrays::sliceAt(builder, all, at);
    arrays::repeat(builder, {builder, a.shorter()}, [&](Expr j) {
      Expr tau = reflections.eliminate(matrix, j);
      arrays::store(builder, tau, taus, joined(Values(at), Values{j}));
      reflections.reflect(matrix, j, reflections.conjugate(tau), matrix, j + 1);
    });
  });
  return {a.flipped(release(builder, all)), release(builder, taus)};
}

Values lowerOrgqr(Op &op) {
  Builder &builder = op.builder;
  Stack a(op, false);
  Values sizes = sizesOf(builder, op.operands[1]);
  if (!op.needsOneElementType(op.operands) ||
      !op.needs(!sizes.empty(), "a factor for each reflection") ||
      !op.needsSameSizes(ValueRange(sizes).drop_back(), a.batch) ||
      !op.needs(Expr(builder, sizes.back()) <= Expr(builder, a.shorter()),
                "no more factors than columns"))
    return {};
  Reflections reflections{builder, a.element, {builder, a.rows}};
  int64_t first = a.batch.size();
  Value vectors = bufferOf(builder, a.flipped(a.tensor));
  Value product =
      bufferOf(builder, compute(builder, sizesOf(builder, vectors), a.element, {}, [&](ValueRange) {
                 return convert(builder, loopIndex(builder, first) == loopIndex(builder, first + 1),
                                false, a.element, false);
               }));
  Expr count(builder, sizes.back());
  arrays::forEachInParallel(builder, a.batch, [&](ValueRange at) {
    arrays::repeat(builder, count, [&](Expr done) {
      Expr j = count - 1 - done,
           tau(builder, elementAt(builder, op.operands[1], joined(Values(at), Values{j})));
      reflections.reflect(arrays::sliceAt(builder, vectors, at), j, tau,
                          arrays::sliceAt(builder, product, at), j);
    });
  });
  return {a.flipped(release(builder, product))};
}

} // namespace

ArrayRef<Rule> linearAlgebraRules() {
  static constexpr Rule rules[] = {
      {"fft", lowerFft, 1},
      {"cholesky", lowerCholesky, 1},
      {"triangular_solve", lowerTriangularSolve, 2},
      {"@lapack_getrf", lowerGetrf, 1},
      {"@lapack_trsm", lowerTrsm, 2, true},
      {"@lapack_potrf", lowerPotrf, 1},
      {"@lapack_syevd", lowerSyevd, 1},
      {"@lapack_heevd", lowerSyevd, 1},
      {"@lapack_gesdd", lowerGesdd, 1},
      {"@lapack_gesvd", lowerGesdd, 1},
      {"@lapack_geev", lowerGeev, 1},
      {"@lapack_geqrf", lowerGeqrf, 1},
      {"@lapack_orgqr", lowerOrgqr, 2},
      {"@lapack_ungqr", lowerOrgqr, 2},
  };
  return rules;
}

} // namespace mlirjit::stablehlo
