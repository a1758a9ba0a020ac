#include "transforms/autodiff/ArrayRules.h"

#include "dialect/ArrayOps.h"
#include "support/Faults.h"
#include "support/Walk.h"
#include "transforms/arrays/Matrices.h"
#include "transforms/autodiff/Adjoint.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// Emits the rules, on stacks of real matrices. A null matrix is a change that is zero.
class Linearization {
public:
  Linearization(Operation *op, const Activity &activity)
      : op(op), builder(op->getLoc(), op), element(getElementTypeOrSelf(op->getOperand(0))),
        batch(sizesOf(builder, op->getOperand(0))), given(op->getOperands()) {
    batch.truncate(batchRankOf(op));
    for (Value buffer : given)
      isActive.push_back(activity(buffer));
    written = activity.writtenBy(op).size();
  }

  void run() {
    size_t inputs = given.size() - written;
    for (auto [i, use] : llvm::enumerate(op->getOpOperands())) {
      Value own = isa<LuOp, SolveOp>(op) && i == 1 ? newColumns(use.get())
                                                   : allocateDense(builder, use.get());
      if (i < inputs)
        detach(use.get(), own);
      use.set(own);
      at.push_back(own);
      bool varies = i < inputs && isActive[i] && !isIgnored(use);
      changes.push_back(varies ? changeOf(given[i]) : Value());
    }
    builder.setInsertionPointAfter(op);
    if (changes[0] || (isa<SolveOp, TriangularSolveOp>(op) && changes[inputs - 1]))
      applyRule();
    for (size_t i = inputs; i < given.size(); ++i)
      attach(at[i], changes[i], given[i]);
  }

private:
  using Element = function_ref<Expr(Expr, Expr, ArrayRef<Expr>)>;

  Expr size(Value buffer, int64_t axis) { return Expr::dim(builder, buffer, batch.size() + axis); }
  Value flip(Value matrix) { return arrays::transposed(builder, matrix); }

  Value newArray(ValueRange core, Type type) {
    return allocate(builder, llvm::to_vector(llvm::concat<Value>(batch, Values(core))), type);
  }

  Value newColumns(Value like) { return flip(newArray({size(like, 1), size(like, 0)}, element)); }

  Value untilFinished(Operation *made) { return marked(made, marks::linearizes)->getResult(0); }

  void detach(Value source, Value target) {
    if (!isReal(getElementTypeOrSelf(source)))
      return copy(builder, source, target);
    mapInto(builder, source, target, [&](ValueRange x) {
      return untilFinished(StopGradientOp::create(builder, x[0].getType(), x[0]));
    });
  }

  Value changeOf(Value source) {
    Value change = allocateDense(builder, source);
    mapInto(builder, source, change, [&](ValueRange x) {
      return untilFinished(zeroWithSlopeOf(builder, x[0]).get().getDefiningOp());
    });
    return change;
  }

  void attach(Value value, Value change, Value target) {
    if (!change)
      return copy(builder, value, target);
    mapInto(builder, {value, change}, target, [&](ValueRange x) {
      Value zero = untilFinished(zeroWithSlopeOf(builder, x[1]).get().getDefiningOp());
      return Expr(builder, x[0]) + Expr(builder, zero);
    });
  }

  /// The batch's loops, and then those that `core` numbers.
  AffineMap mapOf(ArrayRef<unsigned> core, unsigned loops) {
    auto targets = llvm::to_vector(llvm::seq<unsigned>(batch.size()));
    for (unsigned loop : core)
      targets.push_back(batch.size() + loop);
    return AffineMap::getMultiDimMapWithTargets(batch.size() + loops, targets, op->getContext());
  }

  /// A new matrix like the first input. A vector is read at the row, and then at the column.
  Value map(ValueRange inputs, Element compute) {
    Values operands;
    SmallVector<AffineMap> maps;
    for (Value input : inputs) {
      bool isVector = size_t(arrays::typeOf(input).getRank()) == batch.size() + 1;
      operands.append(1 + isVector, input);
      if (isVector)
        maps.append({mapOf({0}, 2), mapOf({1}, 2)});
      else
        maps.push_back(mapOf({0, 1}, 2));
    }
    maps.push_back(mapOf({0, 1}, 2));
    Value result = allocateDense(builder, inputs[0]);
    SmallVector<utils::IteratorType> loops(batch.size() + 2, utils::IteratorType::parallel);
    auto body = [&](OpBuilder &, Location, ValueRange x) {
      auto index = [&](size_t loop) {
        return Expr(builder, linalg::IndexOp::create(builder, batch.size() + loop));
      };
      auto elements = llvm::map_to_vector(x, [&](Value value) { return Expr(builder, value); });
      linalg::YieldOp::create(builder, compute(index(0), index(1), elements).get());
    };
    marked(linalg::GenericOp::create(builder, operands, result, maps, loops, body), marks::apart);
    return result;
  }

  Value product(Value a, Value b) {
    Value result = newArray({size(a, 0), size(b, 1)}, element);
    fill(builder, result, 0);
    SmallVector<utils::IteratorType> loops(batch.size() + 2, utils::IteratorType::parallel);
    loops.push_back(utils::IteratorType::reduction);
    auto body = [&](OpBuilder &, Location, ValueRange x) {
      Expr term = Expr(builder, x[0]) * Expr(builder, x[1]);
      linalg::YieldOp::create(builder, (Expr(builder, x[2]) + term).get());
    };
    AffineMap maps[] = {mapOf({0, 2}, 3), mapOf({2, 1}, 3), mapOf({0, 1}, 3)};
    auto generic = linalg::GenericOp::create(builder, ValueRange{a, b}, result, maps, loops, body);
    marked(marked(generic, marks::apart), marks::linearizes);
    return result;
  }

  Value sum(Value a, Value b) {
    return map({a, b}, [](Expr, Expr, auto x) { return x[0] + x[1]; });
  }

  Value difference(Value a, Value b) {
    return a ? map({a, b}, [](Expr, Expr, auto x) { return x[0] - x[1]; })
             : map(b, [](Expr, Expr, auto x) { return x[0].real(0) - x[0]; });
  }

  /// One triangle, with its diagonal scaled.
  Value triangle(Value matrix, bool isUpper, double diagonal) {
    return map(matrix, [&](Expr i, Expr j, auto x) {
      Expr zero = x[0].real(0), middle = diagonal ? x[0] * x[0].real(diagonal) : zero;
      return (i == j).select(middle, (isUpper ? i < j : i > j).select(x[0], zero));
    });
  }

  /// The symmetric matrix that a lower triangle stands for.
  Value mirrored(Value matrix) {
    return map({matrix, flip(matrix)},
               [](Expr i, Expr j, auto x) { return (i >= j).select(x[0], x[1]); });
  }

  /// The top left corner.
  Value corner(Value matrix, Expr rows, Expr columns) {
    auto sizes = getAsOpFoldResult(batch);
    sizes.append({getAsOpFoldResult(rows.get()), getAsOpFoldResult(columns.get())});
    SmallVector<OpFoldResult> zeros(sizes.size(), builder.getIndexAttr(0));
    SmallVector<OpFoldResult> ones(sizes.size(), builder.getIndexAttr(1));
    return marked(memref::SubViewOp::create(builder, matrix, zeros, sizes, ones), marks::safe);
  }

  Value diagonalOf(Value matrix) {
    Value result = newArray(size(matrix, 0).get(), element);
    SmallVector<utils::IteratorType> loops(batch.size() + 2, utils::IteratorType::parallel);
    loops.back() = utils::IteratorType::reduction;
    fill(builder, result, 0);
    auto body = [&](OpBuilder &, Location, ValueRange x) {
      linalg::YieldOp::create(builder, (Expr(builder, x[1]) + Expr(builder, x[0])).get());
    };
    Value masked =
        map(matrix, [](Expr i, Expr j, auto x) { return (i == j).select(x[0], x[0].real(0)); });
    marked(linalg::GenericOp::create(builder, masked, result,
                                     ArrayRef{mapOf({0, 1}, 2), mapOf({0}, 2)}, loops, body),
           marks::apart);
    return result;
  }

  Value leftDivide(Value matrix, bool isUpper, bool isUnit, Value right) {
    Value solution = allocateDense(builder, right);
    marked(TriangularSolveOp::create(builder, matrix, right, solution, isUpper, isUnit),
           marks::linearizes);
    return solution;
  }

  Value rightDivide(Value left, Value matrix, bool isUpper) {
    return flip(leftDivide(flip(matrix), !isUpper, false, flip(left)));
  }

  void requireThin(Expr holds, StringRef remedy) {
    emitRequire(builder, holds, MLIRJIT_FAULT_VALUE,
                ("the vectors that complete a basis have no derivative; " + remedy).str());
  }

  void applyRule() {
    if (auto solve = dyn_cast<SolveOp>(op)) {
      Value change = changes[0] && solve.getTransposed() ? flip(changes[0]) : changes[0];
      Value right = change ? difference(changes[3], product(change, at[4])) : changes[3];
      changes[4] = allocateDense(builder, right);
      marked(
          SolveOp::create(builder, at[0], at[1], at[2], right, changes[4], solve.getTransposed()),
          marks::linearizes);
    } else if (auto solve = dyn_cast<TriangularSolveOp>(op)) {
      bool isUpper = solve.getUpper(), isUnit = solve.getUnitDiagonal();
      Value right = changes[1];
      if (changes[0])
        right = difference(right, product(triangle(changes[0], isUpper, !isUnit), at[2]));
      changes[2] = leftDivide(at[0], isUpper, isUnit, right);
    } else if (isa<CholeskyOp>(op)) {
      Value half = leftDivide(at[1], false, false, mirrored(changes[0]));
      changes[1] = product(at[1], triangle(rightDivide(half, flip(at[1]), true), false, 0.5));
    } else if (isa<LuOp>(op)) {
      Value lower = leftDivide(at[1], false, true, pivoted(changes[0], at[2]));
      Value both = rightDivide(lower, at[1], true), below = triangle(both, false, 0);
      changes[1] = sum(sum(below, product(triangle(at[1], false, 0), below)),
                       product(triangle(both, true, 1), triangle(at[1], true, 1)));
    } else if (isa<QrOp>(op)) {
      qrRule();
    } else if (isa<EighOp>(op)) {
      eighRule();
    } else {
      svdRule();
    }
  }

  /// A copy with its rows in the order that the pivots give them.
  Value pivoted(Value matrix, Value pivots) {
    Value result = copyOf(builder, matrix);
    Values sizes = sizesOf(builder, result);
    arrays::forEachInOrder(builder, sizes, [&](ValueRange here) {
      Values there(here);
      there[batch.size()] =
          arrays::load(builder, pivots, here.drop_back()).cast(builder.getIndexType()) - 1;
      Value a = arrays::load(builder, result, here), b = arrays::load(builder, result, there);
      arrays::store(builder, b, result, here);
      arrays::store(builder, a, result, there);
    });
    return result;
  }

  void qrRule() {
    Expr rows = size(at[0], 0), least = rows.min(size(at[0], 1)), inner = size(at[1], 0);
    requireThin(inner == least, "ask for the reduced factorisation");
    if (at.size() == 2)
      addOutputs({{rows, inner}});
    Value q = at[2], r = at[1];
    Value c = rightDivide(corner(changes[0], rows, inner), corner(r, inner, inner), true);
    Value m = product(flip(q), c);
    Value turn = map({m, flip(m)}, [](Expr i, Expr j, auto x) {
      Expr zero = x[0].real(0);
      return (i > j).select(x[0], (i < j).select(zero - x[1], zero));
    });
    changes[1] = triangle(difference(product(flip(q), changes[0]), product(turn, r)), true, 1);
    if (given.size() == 3 && isActive[2])
      changes[2] = sum(c, product(q, difference(turn, m)));
  }

  void eighRule() {
    if (at.size() == 3)
      addOutputs({{size(at[0], 0), size(at[0], 0)}});
    Value lower = cast<EighOp>(op).getUpper() ? flip(changes[0]) : changes[0];
    Value v = at[3], m = product(flip(v), product(mirrored(lower), v));
    changes[1] = diagonalOf(m);
    if (given.size() == 4 && isActive[3])
      changes[3] = product(v, map({m, at[1]}, [](Expr i, Expr j, auto x) {
                             return (i == j).select(x[0].real(0), x[0] / (x[2] - x[1]));
                           }));
  }

  void svdRule() {
    Expr rows = size(at[0], 0), columns = size(at[0], 1), least = size(at[1], 0);
    if (at.size() == 3)
      addOutputs({{rows, least}, {least, columns}});
    Value u = corner(at[3], rows, least), v = flip(corner(at[4], least, columns)), s = at[1];
    Value p = product(flip(u), product(changes[0], v));
    changes[1] = diagonalOf(p);
    // The rule for V is that for U, of the transposed matrix.
    auto changeOfVectors = [&](Value own, Value other, Value change, Value p) {
      Value turn = map({p, flip(p), s}, [](Expr i, Expr j, auto x) {
        Expr gap = (x[3] - x[2]) * (x[3] + x[2]);
        return (i == j).select(x[0].real(0), (x[0] * x[3] + x[2] * x[1]) / gap);
      });
      Expr isTall = size(own, 0) > least;
      Value scales = map({p, s}, [&](Expr i, Expr j, auto x) {
        return ((i == j) & isTall).select(x[1].real(1) / x[1], x[1].real(0));
      });
      Value outside = difference(product(change, other), product(own, p));
      return sum(product(own, turn), product(outside, scales));
    };
    for (size_t i = 3; i < given.size(); ++i) {
      if (!isActive[i])
        continue;
      requireThin(size(at[i], i == 3) == least, "give full_matrices=False");
      changes[i] = i == 3 ? changeOfVectors(u, v, changes[0], p)
                          : flip(changeOfVectors(v, u, flip(changes[0]), flip(p)));
    }
  }

  /// For vectors that a rule needs, though the program has not asked for them.
  void addOutputs(ArrayRef<std::pair<Expr, Expr>> shapes) {
    builder.setInsertionPoint(op);
    for (auto [rows, columns] : shapes) {
      at.push_back(newArray({rows, columns}, element));
      op->insertOperands(op->getNumOperands(), at.back());
    }
    builder.setInsertionPointAfter(op);
  }

  Operation *op;
  Builder builder;
  Type element;
  Values batch;
  /// For each operand: the program's buffer, the op's own copy of it, and its change.
  Values given, at, changes;
  SmallVector<bool> isActive;
  size_t written;
};

/// Only the gather of the sorted values has a derivative.
void sortThroughIndices(SortOp sort) {
  Builder builder(sort.getLoc(), sort);
  Value values = sort.getValues(), before = copyOf(builder, values);
  Values sizes = sizesOf(builder, values);
  Value order = allocate(builder, sizes, builder.getI64Type());
  ArgsortOp::create(builder, before, order, /*stable=*/true, sort.getIsUnsigned());
  arrays::forEachInOrder(builder, sizes, [&](ValueRange here) {
    Values there(here);
    there.back() = arrays::load(builder, order, here).cast(builder.getIndexType());
    arrays::store(builder, arrays::load(builder, before, there), values, here);
  });
  sort.erase();
}

/// Each memref of real numbers that `buffer` comes down to.
Values realViews(Builder &builder, Value buffer) {
  if (isReal(getElementTypeOrSelf(buffer)))
    return {buffer};
  auto [real, imaginary] = arrays::partViews(builder, buffer);
  return {real, imaginary};
}

/// A real transform's spectrum leaves out a conjugate for each bin but the first, and the last of
/// an even length. This scales the bins that have one.
void scalePairedBins(Builder &builder, Value spectrum, Value signal, double factor) {
  int64_t last = arrays::typeOf(signal).getRank() - 1;
  Expr length = Expr::dim(builder, signal, last);
  for (Value part : realViews(builder, spectrum))
    mapInto(builder, {}, part, [&](ValueRange x) {
      Expr bin(builder, linalg::IndexOp::create(builder, last)), value(builder, x[0]);
      return ((bin > 0) & (bin * 2 < length)).select(value * value.real(factor), value);
    });
}

/// A dense buffer whose axis of unit stride is that of `like`, so that adding it transposes
/// nothing.
Value allocateInOrderOf(Builder &builder, Value like) {
  SmallVector<int64_t> strides = cast<MemRefType>(like.getType()).getStridesAndOffset().first;
  if (strides.size() < 2 || strides.back() == 1 || strides.end()[-2] != 1)
    return allocateDense(builder, like);
  return arrays::transposed(builder, allocateDense(builder, arrays::transposed(builder, like)));
}

void addTranspose(Builder &builder, Operation *op, Value seed, Value sum) {
  Value term = isa<FftOp>(op) ? allocateInOrderOf(builder, sum) : allocateDense(builder, sum);
  if (auto solve = dyn_cast<SolveOp>(op)) {
    SolveOp::create(builder, solve.getMatrix(), solve.getFactors(), solve.getPivots(), seed, term,
                    !solve.getTransposed());
  } else if (auto solve = dyn_cast<TriangularSolveOp>(op)) {
    TriangularSolveOp::create(builder, arrays::transposed(builder, solve.getMatrix()), seed, term,
                              !solve.getUpper(), solve.getUnitDiagonal());
  } else {
    auto fft = cast<FftOp>(op);
    if (isReal(getElementTypeOrSelf(term)))
      scalePairedBins(builder, seed, term, 0.5);
    FftOp::create(builder, seed, term, fft.getScale(), !fft.getInverse());
    if (isReal(getElementTypeOrSelf(seed)))
      scalePairedBins(builder, term, seed, 2);
  }
  for (auto [from, to] : llvm::zip(realViews(builder, term), realViews(builder, sum)))
    mapInto(builder, from, to,
            [&](ValueRange x) { return Expr(builder, x[1]) + (Expr(builder, x[0]) + 0); });
}

} // namespace

bool isLinearArrayOp(Operation *op) {
  return isa<FftOp>(op) || (isArrayOp(op) && op->hasAttr(marks::linearizes));
}

bool linearizeArrayOp(Operation *op, const Activity &activity) {
  if (isa<EigOp>(op) || !isReal(getElementTypeOrSelf(op->getOperand(0))))
    return false;
  if (auto sort = dyn_cast<SortOp>(op))
    sortThroughIndices(sort);
  else
    Linearization(op, activity).run();
  return true;
}

void dropLinearizations(Operation *root) {
  for (Operation *op : collect<Operation *>(root)) {
    if (!op->removeDiscardableAttr(marks::linearizes) || !isa<SlopeOp, StopGradientOp>(op))
      continue;
    Builder builder(op->getLoc(), op);
    auto generic = op->getParentOfType<linalg::GenericOp>();
    auto read = dyn_cast<BlockArgument>(op->getOperand(0));
    replace(op,
            isa<SlopeOp>(op) ? real(builder, op->getResult(0).getType(), -0.0) : op->getOperand(0));
    if (!generic || !read || read.getOwner() != generic.getBody() || !read.use_empty() ||
        read.getArgNumber() >= generic.getNumDpsInputs())
      continue;
    unsigned position = read.getArgNumber();
    SmallVector<AffineMap> maps = generic.getIndexingMapsArray();
    maps.erase(maps.begin() + position);
    generic.getBody()->eraseArgument(position);
    generic.getInputsMutable().erase(position);
    generic.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  }
}

std::pair<OpOperand *, OpOperand *> linearOperandsOf(Operation *op) {
  size_t count = arrayOperandsOf(op).size();
  return {&op->getOpOperand(count - 2), &op->getOpOperand(count - 1)};
}

void transposeLinearOp(Builder &builder, Operation *op, Value seed, Value sum) {
  ifAnyIsLive(builder, realViews(builder, seed), [&] { addTranspose(builder, op, seed, sum); });
}

} // namespace mlirjit::autodiff
