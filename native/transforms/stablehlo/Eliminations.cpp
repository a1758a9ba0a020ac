// The calls of LAPACK that our array ops do not cover, as plain loops.
#include "transforms/stablehlo/Stack.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

/// On real or complex elements.
struct Arithmetic {
  Expr with(StringRef name, Value x, Value y) const { return apply(builder, name, {x, y}); }
  Expr number(double x) const { return {builder, constant(builder, element, x)}; }
  Expr lessProduct(Value x, Value a, Value b) const {
    return with("subtract", x, with("multiply", a, b));
  }
  Expr isZero(Expr x) const { return compare({builder, x, number(0), false}, "EQ"); }
  /// The measure by which LAPACK picks a pivot.
  Expr weight(Value x) const {
    auto part = [&](StringRef name) {
      return apply(builder, "abs", apply(builder, name, x).get());
    };
    return part("real") + part("imag");
  }
  void each(Expr first, Expr end, function_ref<void(Expr)> body) const {
    arrays::fold(builder, first, end, {}, [&](Expr i, ValueRange) { return body(i), Values(); });
  }
  /// LAPACK's status: the number of the first pivot that is zero, or else 0.
  Expr statusOf(Expr count, function_ref<Expr(Expr)> pivot) const {
    Values first = arrays::fold(builder, count.integer(0), count, count.integer(0).get(),
                                [&](Expr i, ValueRange found) -> Values {
                                  return {(isZero(pivot(i)) & (Expr(builder, found[0]) == 0))
                                              .select(i + 1, {builder, found[0]})};
                                });
    return Expr(builder, first[0]).cast(builder.getI32Type());
  }

  Builder &builder;
  Type element;
};

/// LU with partial pivoting, in place, of a matrix that is held transposed and need not be square.
void factorOblong(const Arithmetic &in, Value matrix, Value pivots) {
  Builder &builder = in.builder;
  Expr columns = Expr::dim(builder, matrix, 0), rows = Expr::dim(builder, matrix, 1);
  auto at = [&](Value row, Value column) { return arrays::load(builder, matrix, {column, row}); };
  arrays::repeat(builder, rows.min(columns), [&](Expr j) {
    Expr best(
        builder,
        arrays::fold(builder, j + 1, rows, j.get(), [&](Expr i, ValueRange held) -> Values {
          return {(in.weight(at(i, j)) > in.weight(at(held[0], j))).select(i, {builder, held[0]})};
        })[0]);
    arrays::store(builder, (best + 1).cast(builder.getI32Type()), pivots, j.get());
    arrays::repeat(builder, columns, [&](Expr k) {
      Value upper = at(j, k), lower = at(best, k);
      arrays::store(builder, lower, matrix, {k, j}),
          arrays::store(builder, upper, matrix, {k, best});
    });
    Expr pivot = at(j, j), divisor = in.isZero(pivot).select(in.number(1), pivot);
    in.each(j + 1, rows, [&](Expr i) {
      arrays::store(builder, in.with("divide", at(i, j), divisor), matrix, {j, i});
    });
    in.each(j + 1, columns, [&](Expr k) {
      Expr top = at(j, k);
      in.each(j + 1, rows, [&](Expr i) {
        arrays::store(builder, in.lessProduct(at(i, k), at(i, j), top), matrix, {k, i});
      });
    });
  });
}

Values lowerGetrf(Op &op) {
  Builder &builder = op.builder;
  Stack a(op, false);
  if (op.hasFailed())
    return {};
  Arithmetic in{builder, a.element};
  Value count = a.shorter(), pivots = a.allocate(count, builder.getI32Type()),
        status = a.newStatus();
  Value factors = a.allocate({a.columns, a.rows}, a.element);
  branch(
      builder, Expr(builder, a.rows) == Expr(builder, a.columns),
      [&] {
        LuOp::create(builder, bufferOf(builder, a.tensor), arrays::transposed(builder, factors),
                     pivots);
      },
      [&] {
        memref::CopyOp::create(builder, bufferOf(builder, a.flipped(a.tensor)), factors);
        arrays::forEachInParallel(builder, a.batch, [&](ValueRange at) {
          factorOblong(in, arrays::sliceAt(builder, factors, at),
                       arrays::sliceAt(builder, pivots, at));
        });
      });
  arrays::forEachInOrder(builder, a.batch, [&](ValueRange at) {
    auto pivot = [&](Expr i) {
      return arrays::load(builder, factors, joined(Values(at), Values{i, i}));
    };
    arrays::store(builder, in.statusOf({builder, count}, pivot), status, at);
  });
  return {a.flipped(release(builder, factors)), release(builder, pivots), release(builder, status)};
}

/// A tridiagonal solve with partial pivoting. The lower diagonal starts with an unused element, the
/// upper ends with one, and swapping rows fills a second upper diagonal, which replaces the lower.
void solveTridiagonal(const Arithmetic &in, ValueRange bands, Value right) {
  Builder &builder = in.builder;
  Expr size = Expr::dim(builder, right, 0), columns = Expr::dim(builder, right, 1),
       zero = in.number(0);
  auto band = [&](int which, Expr i) { return arrays::load(builder, bands[which], i.get()); };
  auto set = [&](int which, Expr i, Expr x) { arrays::store(builder, x, bands[which], i.get()); };
  branch(builder, size > 0, [&] { set(2, size - 1, zero); });
  arrays::repeat(builder, (size - 1).max(0), [&](Expr i) {
    Expr next = i + 1, swaps = in.weight(band(1, i)) < in.weight(band(0, next));
    auto ordered = [&](Expr a, Expr b) {
      return std::pair(swaps.select(b, a), swaps.select(a, b));
    };
    auto [pivot, below] = ordered(band(1, i), band(0, next));
    auto [second, belowSecond] = ordered(band(2, i), band(1, next));
    auto [third, belowThird] = ordered(zero, band(2, next));
    Expr factor = in.with("divide", below, pivot);
    set(1, i, pivot), set(2, i, second), set(0, i, third);
    set(1, next, in.lessProduct(belowSecond, factor, second));
    set(2, next, in.lessProduct(belowThird, factor, third));
    arrays::repeat(builder, columns, [&](Expr k) {
      auto [top, bottom] =
          ordered(arrays::load(builder, right, {i, k}), arrays::load(builder, right, {next, k}));
      arrays::store(builder, top, right, {i, k});
      arrays::store(builder, in.lessProduct(bottom, factor, top), right, {next, k});
    });
  });
  branch(builder, size > 0, [&] { set(0, size - 1, zero); });
  arrays::repeat(builder, columns, [&](Expr k) {
    arrays::fold(
        builder, size.integer(0), size, {zero, zero}, [&](Expr done, ValueRange later) -> Values {
          Expr i = size - 1 - done,
               rest = in.lessProduct(arrays::load(builder, right, {i, k}), band(2, i), later[0]);
          Expr x = in.with("divide", in.lessProduct(rest, band(0, i), later[1]), band(1, i));
          arrays::store(builder, x, right, {i, k});
          return {x, later[0]};
        });
  });
}

Values lowerGtsv(Op &op) {
  Builder &builder = op.builder;
  Stack right(op, false, 3);
  for (size_t i = 0; i < 3 && op.needsOneElementType(op.operands); ++i)
    op.needsSameSizes(sizesOf(builder, op.operands[i]), joined(right.batch, Values{right.rows}));
  if (op.hasFailed())
    return {};
  Arithmetic in{builder, right.element};
  Values buffers = llvm::map_to_vector(op.operands, [&](Value x) { return bufferOf(builder, x); });
  buffers.push_back(right.newStatus());
  arrays::forEachInParallel(builder, right.batch, [&](ValueRange at) {
    Values own = llvm::map_to_vector(llvm::drop_end(buffers),
                                     [&](Value x) { return arrays::sliceAt(builder, x, at); });
    solveTridiagonal(in, own, own[3]);
    auto pivot = [&](Expr i) { return arrays::load(builder, own[1], i.get()); };
    arrays::store(builder, in.statusOf({builder, right.rows}, pivot), buffers.back(), at);
  });
  return right.released(buffers);
}

/// Householder's reflections, on one matrix that is held transposed, so its columns are contiguous.
struct Reflections : Arithmetic {
  Expr conjugate(Value x) const { return apply(builder, "chlo.conj", x); }
  Expr at(Value matrix, Value row, Value column) const {
    return arrays::load(builder, matrix, {column, row});
  }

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

  Expr rows;
};

Values lowerGeqrf(Op &op) {
  Builder &builder = op.builder;
  Stack a(op, false);
  if (op.hasFailed())
    return {};
  Reflections reflections{{builder, a.element}, {builder, a.rows}};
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
  Reflections reflections{{builder, a.element}, {builder, a.rows}};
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

ArrayRef<Rule> eliminationRules() {
  static constexpr Rule rules[] = {{"@lapack_getrf", lowerGetrf, 1},
                                   {"@lapack_gtsv", lowerGtsv, 4},
                                   {"@lapack_geqrf", lowerGeqrf, 1},
                                   {"@lapack_orgqr", lowerOrgqr, 2},
                                   {"@lapack_ungqr", lowerOrgqr, 2}};
  return rules;
}

} // namespace mlirjit::stablehlo
