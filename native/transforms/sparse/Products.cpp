// The product of two sparse matrices, by Gustavson's algorithm: one parallel pass counts each row's
// entries, and a second computes them in their final places. Upstream's code appends them on one
// thread, and sorts each row.
#include "transforms/sparse/Sparse.h"

#include "analysis/CostModel.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "support/Walk.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlirjit {
namespace {

constexpr StringLiteral productName = "mlirjit_sparse_product";

bool isSparseMatmul(linalg::GenericOp op) {
  if (op.getNumDpsInputs() != 2 || op->getNumResults() != 1 || op.getNumLoops() != 3 ||
      !llvm::all_of(op->getOperandTypes(), isSparse) || !llvm::hasNItems(*op.getBody(), 3) ||
      !linalg::isaContractionOpInterface(op) || !isRowMajorMatmul(op.getIndexingMaps()))
    return false;
  Value output = op.getOutputs()[0];
  auto alloc = output.getDefiningOp<bufferization::AllocTensorOp>();
  Type element = getElementTypeOrSelf(output);
  Operation *product = &op.getBody()->front();
  return (output.getDefiningOp<tensor::EmptyOp>() || (alloc && !alloc.getCopy())) &&
         isa<arith::MulFOp, arith::MulIOp>(product) &&
         isa<arith::AddFOp, arith::AddIOp>(product->getNextNode()) &&
         (element.isF32() || element.isF64() || element.isInteger());
}

/// A compressed matrix, as its buffers.
struct Rows {
  Value positions, coordinates, values, specifier;
};

class ProductWriter {
public:
  explicit ProductWriter(func::FuncOp function)
      : builder(Builder::atBlockEnd(function.getLoc(), function.addEntryBlock())),
        resultTypes(function.getResultTypes()), zero(Expr::index(builder, 0)) {
    auto rowsAt = [&](unsigned first) {
      ValueRange four = function.getArguments().slice(first, 4);
      return Rows{four[0], four[1], four[2], four[3]};
    };
    a = rowsAt(0);
    b = rowsAt(4);
  }

  void run() {
    using Kind = sparse_tensor::StorageSpecifierKind;
    auto size = [&](const Rows &matrix, Kind kind, std::optional<int64_t> level) {
      return Expr(builder, sparse_tensor::GetStorageSpecifierOp::create(builder, matrix.specifier,
                                                                        kind, levelOf(level)));
    };
    Expr rows = size(a, Kind::LvlSize, 0), columns = size(b, Kind::LvlSize, 1);
    Expr meanRow = size(b, Kind::ValMemSize, {}).ceilDiv(size(b, Kind::LvlSize, 0).max(1));
    Expr terms = size(a, Kind::ValMemSize, {}) * meanRow.min(1 << 20);
    Expr chunks =
        terms.quotient((columns * cost::sparseTermsPerColumn).max(cost::minSparseChunkTerms))
            .max(1)
            .min(cost::maxSparseChunks);

    c.positions = allocate(rows + 1, elementOf(resultTypes[0]));
    forEachChunk(rows, chunks, [&](Expr first, Expr end) { countRows(first, end, columns); });
    Expr total = accumulateCounts(rows);
    c.coordinates = allocate(total, elementOf(resultTypes[1]));
    c.values = allocate(total, elementOf(resultTypes[2]));
    forEachChunk(rows, chunks, [&](Expr first, Expr end) { computeRows(first, end, columns); });

    c.specifier = sparse_tensor::StorageSpecifierInitOp::create(builder, resultTypes[3]);
    auto set = [&](Kind kind, std::optional<int64_t> level, Value value) {
      c.specifier = sparse_tensor::SetStorageSpecifierOp::create(builder, c.specifier, kind,
                                                                 levelOf(level), value);
    };
    set(Kind::LvlSize, 0, rows);
    set(Kind::LvlSize, 1, columns);
    set(Kind::PosMemSize, 1, rows + 1);
    set(Kind::CrdMemSize, 1, total);
    set(Kind::ValMemSize, {}, total);
    func::ReturnOp::create(builder, ValueRange{c.positions, c.coordinates, c.values, c.specifier});
  }

private:
  /// Gets the loop's index and the number that it carries, and gives the next such number.
  using Step = function_ref<Expr(Expr, Expr)>;

  static Type elementOf(Type buffer) { return getElementTypeOrSelf(buffer); }

  IntegerAttr levelOf(std::optional<int64_t> level) {
    return level ? builder.getIndexAttr(*level) : IntegerAttr();
  }

  Value allocate(Expr count, Type element) {
    return memref::AllocOp::create(builder, MemRefType::get(ShapedType::kDynamic, element),
                                   count.get());
  }

  Value zeroed(Expr count, Type element) {
    Value buffer = allocate(count, element);
    marked(linalg::FillOp::create(builder, zeroOf(builder, element), buffer), marks::serial);
    return buffer;
  }

  Expr load(Value buffer, Expr at, bool isSafe = false) {
    auto op = memref::LoadOp::create(builder, buffer, at.get());
    return {builder, isSafe ? marked(op, marks::safe) : op};
  }

  /// Every store is to a place that has been loaded from, or that the count has made room for.
  void store(Value buffer, Expr at, Expr value) {
    marked(
        memref::StoreOp::create(builder, value.cast(elementOf(buffer.getType())), buffer, at.get()),
        marks::safe);
  }

  Expr asIndex(Expr number) {
    return number.type().isIndex() ? number
                                   : number.apply<arith::IndexCastUIOp>(zero.type(), number.get());
  }

  Expr loop(Expr begin, Expr end, Expr initial, Step step) {
    auto body = [&](OpBuilder &, Location, Value at, ValueRange carried) {
      scf::YieldOp::create(builder, step({builder, at}, {builder, carried[0]}).get());
    };
    auto op = scf::ForOp::create(builder, begin.get(), end.get(), zero.integer(1).get(),
                                 initial.get(), body);
    return {builder, leftAsWritten(op).getResult(0)};
  }

  Expr forEachEntry(const Rows &matrix, Expr row, Expr initial, Step step) {
    Expr begin = asIndex(load(matrix.positions, row)),
         end = asIndex(load(matrix.positions, row + 1));
    Expr size = Expr::dim(builder, matrix.coordinates, 0).min(Expr::dim(builder, matrix.values, 0));
    requireSegment(builder, begin, end, size);
    return loop(begin, end, initial, step);
  }

  /// `visit` gets the column, the positions in a and b, and the carried number.
  Expr forEachTerm(Expr row, function_ref<Expr(Expr, Expr, Expr, Expr)> visit) {
    return forEachEntry(a, row, zero, [&](Expr p, Expr outer) {
      return forEachEntry(b, asIndex(load(a.coordinates, p, true)), outer, [&](Expr q, Expr inner) {
        return visit(asIndex(load(b.coordinates, q, true)), p, q, inner);
      });
    });
  }

  void forEachChunk(Expr rows, Expr chunks, function_ref<void(Expr, Expr)> body) {
    Expr length = rows.ceilDiv(chunks);
    auto each = [&](OpBuilder &, Location, ValueRange chunk) {
      Expr first = Expr(builder, chunk[0]) * length;
      body(first, (first + length).min(rows));
    };
    marked(scf::ParallelOp::create(builder, ValueRange(zero.get()), ValueRange(chunks.get()),
                                   ValueRange(zero.integer(1).get()), each),
           marks::coarse);
  }

  /// Leaves the length of each row after its start in `positions`.
  void countRows(Expr first, Expr end, Expr columns) {
    Value lastSeenIn = zeroed(columns, zero.type());
    loop(first, end, zero, [&](Expr row, Expr) {
      Expr count = forEachTerm(row, [&](Expr column, Expr, Expr, Expr soFar) {
        Expr isNew = load(lastSeenIn, column) != row + 1;
        store(lastSeenIn, column, row + 1);
        return soFar + asIndex(isNew);
      });
      requireFits(count, c.positions);
      store(c.positions, row + 1, count);
      return zero;
    });
  }

  void requireFits(Expr number, Value buffer) {
    if (Type type = elementOf(buffer.getType()); !type.isIndex() && !type.isInteger(64))
      emitRequire(
          builder, number < int64_t(1) << type.getIntOrFloatBitWidth(), MLIRJIT_FAULT_OVERFLOW,
          "linalg.matmul: {0} does not fit the result's posWidth or crdWidth", number.get());
  }

  Expr accumulateCounts(Expr rows) {
    store(c.positions, zero, zero);
    Expr total = loop(zero, rows, zero, [&](Expr row, Expr soFar) {
      Expr end = soFar + asIndex(load(c.positions, row + 1, true));
      store(c.positions, row + 1, end);
      return end;
    });
    requireFits(total, c.positions);
    return total;
  }

  /// The mask for `position` within its word.
  static Expr bitOf(Expr word, Expr position) {
    Expr one = word.integer(1), shift = (position & position.integer(63)).cast(word.type());
    return one.shl(shift);
  }

  /// Returns the word as it was.
  Expr setBit(Value bits, Expr position) {
    Expr word = load(bits, position.lshr(6), true);
    store(bits, position.lshr(6), word | bitOf(word, position));
    return word;
  }

  /// Visits and clears the bits under one word of the last of `levels`, in rising order.
  Expr drain(ArrayRef<Value> levels, Expr at, Expr next, Step visit) {
    Expr word = load(levels.back(), at, true);
    store(levels.back(), at, word.integer(0));
    auto test = [&](OpBuilder &, Location, ValueRange state) {
      scf::ConditionOp::create(builder, (Expr(builder, state[0]) != 0).get(), state);
    };
    auto body = [&](OpBuilder &, Location, ValueRange state) {
      Expr left(builder, state[0]), carried(builder, state[1]);
      Expr position = at * 64 + asIndex(left.apply<math::CountTrailingZerosOp>(left.get()));
      carried = levels.size() == 1 ? visit(position, carried)
                                   : drain(levels.drop_back(), position, carried, visit);
      scf::YieldOp::create(builder, ValueRange{left & (left - 1), carried});
    };
    return {builder, scf::WhileOp::create(builder, TypeRange{word.type(), next.type()},
                                          ValueRange{word, next}, test, body)
                         .getResult(1)};
  }

  /// A tree of bitmaps holds the columns that a row has, so they come out in order with no sort.
  void computeRows(Expr first, Expr end, Expr columns) {
    Type element = elementOf(c.values.getType());
    Value sums = allocate(columns, element);
    SmallVector<Value> levels;
    Expr words = columns;
    for (int level = 0; level < 3; ++level)
      levels.push_back(zeroed(words = words.ceilDiv(64), builder.getI64Type()));
    loop(first, end, zero, [&](Expr row, Expr) {
      forEachTerm(row, [&](Expr column, Expr p, Expr q, Expr) {
        // The count has checked the column.
        Expr term = load(a.values, p, true) * load(b.values, q, true);
        auto start = [&] {
          store(sums, column, Expr(builder, zeroOf(builder, element)) + term);
          branch(builder, setBit(levels[0], column) == 0, [&] {
            setBit(levels[1], column.lshr(6));
            setBit(levels[2], column.lshr(12));
          });
        };
        Expr word = load(levels[0], column.lshr(6), true);
        branch(builder, (word & bitOf(word, column)) == 0, start,
               [&] { store(sums, column, load(sums, column, true) + term); });
        return zero;
      });
      loop(zero, words, asIndex(load(c.positions, row, true)), [&](Expr top, Expr start) {
        return drain(levels, top, start, [&](Expr column, Expr next) {
          requireFits(column, c.coordinates);
          store(c.coordinates, next, column);
          store(c.values, next, load(sums, column, true));
          return next + 1;
        });
      });
      return zero;
    });
  }

  Builder builder;
  TypeRange resultTypes;
  Expr zero;
  Rows a, b, c;
};

} // namespace

void declareSparseProducts(ModuleOp module) {
  SymbolTable symbols(module);
  for (auto op : collect<linalg::GenericOp>(module)) {
    if (!isSparseMatmul(op))
      continue;
    bool isByColumns = llvm::all_of(op->getOperandTypes(), [](Type type) {
      return isCompressedMatrix(type) && !sparse_tensor::getSparseTensorEncoding(type).isIdentity();
    });
    changeEncodings(op, [&](RankedTensorType type, bool) {
      bool isByRows =
          isCompressedMatrix(type) && sparse_tensor::getSparseTensorEncoding(type).isIdentity();
      return isByColumns || isByRows ? type : compressedRows(type);
    });
    // The columns of a product are the rows of the product of the transposes.
    SmallVector<Value> factors = {op.getInputs()[isByColumns], op.getInputs()[!isByColumns]};
    Builder builder(op.getLoc(), op);
    auto stub = func::FuncOp::create(
        op.getLoc(), productName,
        builder.getFunctionType(ValueRange(factors).getTypes(), op->getResultTypes()));
    stub.setPrivate();
    for (unsigned position : {0, 1})
      stub.setArgAttr(position, "bufferization.access", builder.getStringAttr("read"));
    symbols.insert(stub);
    replace(op, func::CallOp::create(builder, stub, factors).getResults());
  }
}

void defineSparseProducts(ModuleOp module) {
  module.getContext()->loadDialect<linalg::LinalgDialect, math::MathDialect, MlirjitDialect>();
  for (auto function : module.getOps<func::FuncOp>())
    if (StringRef name = function.getName();
        function.isExternal() && name.starts_with(productName) && name == userName(name))
      ProductWriter(function).run();
}

} // namespace mlirjit
