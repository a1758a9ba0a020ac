#include "targets/cpu/libraries/Libraries.h"

#include "analysis/CostModel.h"
#include "dialect/ArrayOps.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/libraries/Lapack.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlirjit::arrays;

namespace mlirjit {
namespace {

class ArrayOpLowering {
public:
  ArrayOpLowering(Operation *op, bool inPython)
      : op(op), builder(op->getLoc(), op), element(getElementTypeOrSelf(op->getOperand(0))),
        inPython(inPython), batch(sizesOf(builder, op->getOperand(0))) {
    batch.truncate(batchRankOf(op));
  }

  void run() {
    if (auto fft = dyn_cast<FftOp>(op))
      transform(fft);
    else if (isa<SortOp, ArgsortOp>(op))
      sort();
    else
      factorize();
    op->erase();
  }

private:
  Expr coreSize(unsigned operand, int64_t axis) {
    return Expr::dim(builder, op->getOperand(operand), batch.size() + axis);
  }

  Values slicesAt(ValueRange position) {
    return llvm::map_to_vector(arrayOperandsOf(op), [&](const ArrayOperand &operand) {
      return sliceAt(builder, operand.buffer, position);
    });
  }

  /// Shares out `count` items, of so much work each, as ranges that are worth a thread.
  void inChunks(Expr count, Expr work, function_ref<void(Expr, Expr)> body) {
    Expr length = work.integer(MLIRJIT_MIN_PARALLEL_WORK).ceilDiv(work.max(1));
    length = length.roundUp(cost::routineChunkMultiple).min(count.ceilDiv(2)).max(length);
    forEachInParallel(builder, count.ceilDiv(length).get(), [&](ValueRange chunk) {
      Expr first = Expr(builder, chunk[0]) * length;
      body(first, (first + length).min(count));
    });
    marked(&*std::prev(builder.getInsertionPoint()), marks::coarse);
  }

  Values delinearize(Expr flat, ArrayRef<Value> sizes) {
    Values position(sizes.size(), flat);
    for (size_t axis = sizes.size(); axis-- > 1;) {
      Expr size(builder, sizes[axis]), rest = flat.quotient(size);
      position[axis] = flat - rest * size;
      position[0] = flat = rest;
    }
    return position;
  }

  /// Calls `body` with the slices of the operands, for each position in the batch.
  void forEachItem(Expr work, function_ref<void(ValueRange)> body) {
    if (batch.empty())
      return body(slicesAt({}));
    inChunks(countOf(builder, batch), work, [&](Expr first, Expr end) {
      fold(builder, first, end, {}, [&](Expr item, ValueRange) {
        return body(slicesAt(delinearize(item, batch))), Values();
      });
    });
  }

  void requireMemory(Value status) {
    emitRequire(builder, Expr(builder, status) >= 0, MLIRJIT_FAULT_MEMORY,
                "cannot allocate a workspace");
  }

  /// NumPy's code for the element type, as in "f8".
  std::string typeCode() {
    char kind = isa<ComplexType>(element)    ? 'c'
                : isa<FloatType>(element)    ? 'f'
                : op->hasAttr("is_unsigned") ? 'u'
                                             : 'i';
    return kind + std::to_string(DataLayout().getTypeSize(element));
  }

  /// Calls `body` with a contiguous stand-in for a vector.
  void withContiguous(Value line, bool isRead, bool isWritten, function_ref<void(Value)> body) {
    if (cast<MemRefType>(line.getType()).isLastDimUnitStride())
      return body(line);
    Value dense = allocateLike(builder, line);
    auto copy = [&](Value from, Value to) {
      repeat(builder, Expr::dim(builder, line, 0),
             [&](Expr i) { store(builder, load(builder, from, i.get()), to, i.get()); });
    };
    if (isRead)
      copy(line, dense);
    body(dense);
    if (isWritten)
      copy(dense, line);
  }

  void sort() {
    Expr length = coreSize(0, 0), work = length * cost::sortWorkPerElement;
    bool isIndirect = isa<ArgsortOp>(op);
    std::string callee = std::string("numpy.") + (op->hasAttr("stable") ? "stable_" : "") +
                         (isIndirect ? "argsort." : "sort.") + typeCode();
    auto number = [&](Value indices) {
      repeat(builder, length,
             [&](Expr i) { store(builder, i.cast(builder.getI64Type()), indices, i.get()); });
    };
    auto call = [&](Values arguments) {
      // The last is the array, which NumPy's sorts of numbers do not look at.
      arguments.append({length, length.integer(0)});
      requireMemory(callRoutine(builder, callee, arguments, builder.getI32Type()));
    };
    forEachItem(work, [&](ValueRange lines) {
      if (!inPython) {
        Value source = allocateLike(builder, lines.back());
        if (isIndirect)
          number(source);
        else
          memref::CopyOp::create(builder, lines[0], source);
        return emitSort(builder, lines[0], source, lines.back(), 0,
                        [&](ValueRange a, ValueRange b) { return precedes(a[0], b[0]); });
      }
      yieldIfLong(builder, work);
      withContiguous(lines[0], /*isRead=*/true, /*isWritten=*/!isIndirect, [&](Value values) {
        if (!isIndirect)
          return call({values});
        withContiguous(lines[1], /*isRead=*/false, /*isWritten=*/true, [&](Value indices) {
          number(indices);
          call({values, indices});
        });
      });
    });
  }

  /// NumPy's order. Complex numbers go by which of their parts are NaN, and then by the parts.
  Expr precedes(Value a, Value b) {
    Expr x(builder, a), y(builder, b);
    if (isa<IntegerType>(a.getType()))
      return op->hasAttr("is_unsigned") ? x.below(y) : x < y;
    if (isa<FloatType>(a.getType()))
      return (x < y) | ((y != y) & (x == x));
    auto keysOf = [&](Value z) {
      Expr re(builder, complex::ReOp::create(builder, z)), zero = Expr::index(builder, 0);
      Expr im(builder, complex::ImOp::create(builder, z));
      return std::tuple((re != re).select(zero + 2, zero) + (im != im).select(zero + 1, zero), re,
                        im);
    };
    auto [kindOfA, reOfA, imOfA] = keysOf(a);
    auto [kindOfB, reOfB, imOfB] = keysOf(b);
    return (kindOfA == kindOfB)
        .select((reOfA < reOfB) | ((imOfA < imOfB) & !(reOfB < reOfA)), kindOfA < kindOfB);
  }

  void transform(FftOp fft) {
    bool isReal = element != getElementTypeOrSelf(fft.getDestination());
    // As `Transform` in routines.pyx numbers them.
    Expr kind = Expr::index(builder, isReal ? 2 + 2 * fft.getInverse() : fft.getInverse());
    Expr work = coreSize(fft.getInverse(), 0) * cost::fftWorkPerElement;
    // NumPy plans once for all the lines that it is given, and runs them on vectors.
    auto call = [&](ValueRange position, Expr lines) {
      Values arguments = {kind, kind.integer(realTypeOf(element).isF64() ? 8 : 4), lines,
                          fft.getScale()};
      for (Value buffer : {fft.getSource(), fft.getDestination()}) {
        auto strides = memref::ExtractStridedMetadataOp::create(builder, buffer).getStrides();
        Value line = sliceAt(builder, buffer, position);
        arguments.append({line, Expr::dim(builder, line, 0), strides.back(),
                          strides[std::max<size_t>(strides.size(), 2) - 2]});
      }
      if (inPython)
        yieldIfLong(builder, work * lines);
      requireMemory(callRoutine(builder, "numpy.fft", arguments, builder.getI32Type()));
    };
    if (batch.empty())
      return call({}, work.integer(1));
    Expr lines(builder, batch.back());
    inChunks(countOf(builder, batch), work, [&](Expr first, Expr end) {
      fold(builder, first.quotient(lines), end.ceilDiv(lines), {}, [&](Expr stack, ValueRange) {
        Expr from = first.max(stack * lines), to = end.min((stack + 1) * lines);
        return call(delinearize(from, batch), to - from), Values();
      });
    });
  }

  void factorize() {
    Expr rows = coreSize(0, 0).min(1 << 20), columns = coreSize(0, 1).min(1 << 20);
    Expr work = rows * columns * rows.min(columns);
    if (isa<SolveOp, TriangularSolveOp>(op))
      work = rows * rows * coreSize(op->getNumOperands() - 1, 1).min(1 << 20);
    if (isa<QrOp, EighOp, EigOp, SvdOp>(op))
      work = work.min(int64_t(1) << 40) * cost::iterativeFactorizationWork;
    // LAPACK has threads of its own for a large matrix, so then the batch is one chunk.
    Expr shared = (rows.min(columns) > cost::maxSerialLapackSize).select(work.integer(0), work);
    forEachItem(shared, [&](ValueRange at) {
      Lapack lapack(builder, element, inPython);
      auto large = [&] {
        if (inPython)
          yieldIfLong(builder, work);
        factorizeWith(lapack, at);
      };
      if (isa<QrOp, EighOp, EigOp, SvdOp>(op))
        return large();
      if (isa<LuOp>(op))
        copyMatrix(builder, at[0], at[1]);
      Expr isSmall = (rows <= cost::maxInlineMatrixSize) & (work <= cost::maxInlineMatrixWork);
      // A static size decides by itself, so that a small one never needs the library.
      if (rows.constant().value_or(INT64_MAX) <= cost::maxInlineMatrixSize || !inPython)
        isSmall = Expr::boolean(builder, true);
      branch(builder, isSmall, [&] { factorizeInline(at); }, large);
    });
  }

  void factorizeInline(ValueRange at) {
    if (isa<LuOp>(op))
      return emitLu(builder, at[1], at[2]);
    if (isa<CholeskyOp>(op)) {
      Expr zero(builder, scalar(builder, element, 0));
      fillMatrix(builder, at[1], [&](Expr i, Expr j) {
        return (i >= j).select(load(builder, at[0], {i, j}), zero);
      });
      return store(builder, emitCholesky(builder, at[1]), at[2], {});
    }
    copyMatrix(builder, at[at.size() - 2], at.back());
    if (auto solve = dyn_cast<SolveOp>(op))
      return emitSolve(builder, at[1], at[2], at[4], solve.getTransposed());
    auto solve = cast<TriangularSolveOp>(op);
    emitTriangularSolve(builder, at[0], at[2], solve.getUpper(), solve.getUnitDiagonal());
  }

  void factorizeWith(Lapack &lapack, ValueRange at) {
    auto optional = [&](size_t i) { return i < at.size() ? at[i] : Value(); };
    if (isa<LuOp>(op))
      return lapack.lu(at[1], at[2]);
    if (auto solve = dyn_cast<SolveOp>(op))
      return lapack.solve(at[1], at[2], at[3], at[4], solve.getTransposed());
    if (auto solve = dyn_cast<TriangularSolveOp>(op))
      return lapack.triangularSolve(at[0], at[1], at[2], solve.getUpper(), solve.getUnitDiagonal());
    if (isa<QrOp>(op))
      return lapack.qr(at[0], at[1], optional(2));
    Value status = isa<CholeskyOp>(op) ? lapack.cholesky(at[0], at[1])
                   : isa<EighOp>(op)
                       ? lapack.eigh(at[0], at[1], optional(3), cast<EighOp>(op).getUpper())
                   : isa<EigOp>(op) ? lapack.eig(at[0], at[1], optional(3))
                                    : lapack.svd(at[0], at[1], optional(3), optional(4));
    store(builder, status, at[2], {});
  }

  Operation *op;
  Builder builder;
  Type element;
  bool inPython;
  Values batch;
};

} // namespace

void lowerArrayOps(ModuleOp module, bool inPython) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, complex::ComplexDialect, math::MathDialect,
                    memref::MemRefDialect, scf::SCFDialect>();
  for (Operation *op : collect<Operation *>(module))
    if (isArrayOp(op))
      ArrayOpLowering(op, inPython).run();
}

} // namespace mlirjit
