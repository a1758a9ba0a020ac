// LLVM vectorises innermost loops only, and not a sum of floats that must keep its order. But where
// the loop around that one runs along memory, each lane can take one of its iterations.
#include "targets/cpu/linalg/Loops.h"

#include "support/Explain.h"
#include "support/Walk.h"
#include "targets/cpu/linalg/Lanes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Each is copied twice over, so these bound what it adds to compile time.
constexpr size_t longestBody = 200, mostLoops = 32, mostBuffers = 8;

/// How a value differs between neighbouring iterations.
enum class Shape { Uniform, Consecutive, Varying };

class OuterLoop {
public:
  explicit OuterLoop(scf::ForOp loop) : loop(loop), builder(loop.getLoc(), loop) {}

  bool analyse() {
    size_t size = 0;
    if (loop.getNumResults() || !loop.getInductionVar().getType().isIndex() ||
        getConstantIntValue(loop.getStep()) != 1 || loop.getUnsignedCmp() ||
        loop.getOps<scf::ForOp>().empty() ||
        anyOp(loop, [&](Operation *) { return ++size > longestBody; }))
      return false;
    shapes[loop.getInductionVar()] = Shape::Consecutive;
    return analyse(*loop.getBody()) && !written.empty() && columns.size() <= mostBuffers &&
           llvm::all_of(written, [&](Value buffer) { return keepsToOwnColumn(buffer); });
  }

  void vectorize(const Cpu &cpu) {
    int64_t width = cpu.vectorBits / std::max(widestBits, 32u);
    Expr first(builder, loop.getLowerBound());
    Expr left = tripCount(first, {builder, loop.getUpperBound()}, first.integer(1));
    if (left.constant().value_or(width) < width)
      return;
    explain(loop.getLoc(),
            "vectorised by " + Twine(width) +
                " across its inner loops, where its arrays are contiguous and apart");
    left = isSafe().select(left, left.integer(0));
    // The loop as written takes whatever is left.
    for (int64_t lanes : {4 * width, width}) {
      Expr steps = left.quotient(lanes);
      repeat(builder, steps, [&](Expr step) {
        IRMapping mapping;
        mapping.map(loop.getInductionVar(), (first + step * lanes).get());
        emit(*loop.getBody(), {builder, lanes}, mapping);
      });
      first = first + steps * lanes;
      left = left - steps * lanes;
    }
    loop.setLowerBound(first);
  }

private:
  Shape shapeOf(Value value) const { return shapes.lookup(value); }
  bool isUniform(Value value) const { return shapeOf(value) == Shape::Uniform; }
  bool allUniform(ValueRange values) const {
    return llvm::all_of(values, [&](Value value) { return isUniform(value); });
  }

  bool stepsByOne(Operation &op) const {
    if (!isa<arith::AddIOp, arith::SubIOp>(op))
      return false;
    Value left = op.getOperand(0), right = op.getOperand(1);
    if (isa<arith::AddIOp>(op) && isUniform(left))
      std::swap(left, right);
    return shapeOf(left) == Shape::Consecutive && isUniform(right);
  }

  bool analyse(Block &block) {
    return llvm::all_of(block.without_terminator(), [&](Operation &op) {
      if (auto load = dyn_cast<memref::LoadOp>(op)) {
        shapes[load] = allUniform(load.getIndices()) ? Shape::Uniform : Shape::Varying;
        return noteAccess(load.getMemRef(), load.getIndices());
      }
      if (auto store = dyn_cast<memref::StoreOp>(op)) {
        written.insert(store.getMemRef());
        return noteAccess(store.getMemRef(), store.getIndices());
      }
      if (auto inner = dyn_cast<scf::ForOp>(op)) {
        for (auto [carried, result] : llvm::zip(inner.getRegionIterArgs(), inner.getResults()))
          shapes[carried] = Shape::Varying, shapes[result] = Shape::Varying;
        return allUniform({inner.getLowerBound(), inner.getUpperBound(), inner.getStep()}) &&
               llvm::all_of(inner.getResultTypes(), fitsVectorsInMemory) &&
               analyse(*inner.getBody());
      }
      if (isNamed(&op, marks::warnOp))
        return true;
      if (allUniform(op.getOperands()))
        return op.getNumRegions() == 0 && isMemoryEffectFree(&op);
      for (Value result : op.getResults())
        shapes[result] = stepsByOne(op) ? Shape::Consecutive : Shape::Varying;
      return worksLaneByLane(op);
    });
  }

  bool noteAccess(Value buffer, ValueRange indices) {
    auto type = cast<MemRefType>(buffer.getType());
    if (!loop.isDefinedOutsideOfLoop(buffer) || !type.isStrided())
      return false;
    columns[buffer].push_back(allUniform(indices) ? Value() : indices.back());
    if (allUniform(indices))
      return true;
    int64_t stride = type.getStridesAndOffset().first.back();
    Type element = type.getElementType();
    if (!fitsVectorsInMemory(element) || (stride != 1 && ShapedType::isStatic(stride)))
      return false;
    widestBits = std::max(widestBits, element.isIndex() ? 64 : element.getIntOrFloatBitWidth());
    return allUniform(indices.drop_back()) && shapeOf(indices.back()) == Shape::Consecutive;
  }

  /// What is added to the loop's variable, if that is the same all through the loop.
  OpFoldResult offsetOf(Value index) {
    if (index == loop.getInductionVar())
      return builder.getIndexAttr(0);
    auto sum = index ? index.getDefiningOp<arith::AddIOp>() : nullptr;
    if (!sum || sum.getLhs() != loop.getInductionVar())
      return nullptr;
    OpFoldResult offset = getAsOpFoldResult(sum.getRhs());
    return isa<Attribute>(offset) || loop.isDefinedOutsideOfLoop(sum.getRhs()) ? offset : nullptr;
  }

  /// Then no iteration touches an element that another writes.
  bool keepsToOwnColumn(Value buffer) {
    OpFoldResult first = offsetOf(columns[buffer].front());
    return first &&
           llvm::all_of(columns[buffer], [&](Value index) { return offsetOf(index) == first; });
  }

  /// Also makes a view of each buffer whose last stride is known to be one.
  Expr isSafe() {
    Expr safe = Expr::boolean(builder, true);
    for (auto &[buffer, indices] : columns) {
      for (Value output : written)
        safe = safe & (output == buffer ? hasDistinctElements(builder, output)
                                        : areApart(builder, output, buffer, /*mayCoincide=*/false));
      auto type = cast<MemRefType>(buffer.getType());
      auto [strides, offset] = type.getStridesAndOffset();
      contiguous[buffer] = buffer;
      if (llvm::count(indices, Value()) == std::ssize(indices) || strides.back() == 1)
        continue;
      auto layout = memref::ExtractStridedMetadataOp::create(builder, buffer);
      safe = safe & (Expr(builder, layout.getStrides().back()) == 1);
      strides.back() = 1;
      type =
          MemRefType::Builder(type).setLayout(builder.getAttr<StridedLayoutAttr>(offset, strides));
      contiguous[buffer] = memref::CastOp::create(builder, type, buffer);
    }
    return safe;
  }

  /// A consecutive value is mapped to its first lane. Returns what the block yields.
  Values emit(Block &block, Lanes lanes, IRMapping &mapping) {
    auto scalars = [&](ValueRange values) {
      return llvm::map_to_vector(values,
                                 [&](Value value) { return mapping.lookupOrDefault(value); });
    };
    auto vectors = [&](ValueRange values) {
      return llvm::map_to_vector(values, [&](Value value) {
        Value known = mapping.lookupOrDefault(value);
        return shapeOf(value) == Shape::Varying ? known
               : isUniform(value)               ? lanes.broadcast(known)
                                                : lanes.countingFrom({builder, known});
      });
    };
    for (Operation &op : block.without_terminator()) {
      if (auto inner = dyn_cast<scf::ForOp>(op)) {
        Values bounds = scalars({inner.getLowerBound(), inner.getUpperBound(), inner.getStep()});
        auto body = [&](OpBuilder &, Location, Value index, ValueRange carried) {
          mapping.map(inner.getInductionVar(), index);
          mapping.map(inner.getRegionIterArgs(), carried);
          scf::YieldOp::create(builder, emit(*inner.getBody(), lanes, mapping));
        };
        auto copy = scf::ForOp::create(builder, bounds[0], bounds[1], bounds[2],
                                       vectors(inner.getInitArgs()), body, inner.getUnsignedCmp());
        for (StringRef mark : {marks::rolled, marks::scalar})
          copy->setAttr(mark, builder.getUnitAttr());
        mapping.map(inner.getResults(), copy.getResults());
      } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
        vector::StoreOp::create(builder, vectors(store.getValue())[0],
                                contiguous[store.getMemRef()], scalars(store.getIndices()));
      } else if (isNamed(&op, marks::warnOp)) {
        Value inAnyLane = vector::ReductionOp::create(builder, vector::CombiningKind::OR,
                                                      vectors(op.getOperands())[0]);
        builder.clone(op)->setOperand(0, inAnyLane);
      } else if (op.getNumResults() == 0 || shapeOf(op.getResult(0)) != Shape::Varying) {
        builder.clone(op, mapping);
      } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
        mapping.map(load.getResult(),
                    vector::LoadOp::create(builder, lanes.of(load.getType()),
                                           contiguous[load.getMemRef()], scalars(load.getIndices()))
                        .getResult());
      } else {
        mapping.map(op.getResults(), lanes.apply(op, vectors(op.getOperands())));
      }
    }
    return vectors(block.getTerminator()->getOperands());
  }

  scf::ForOp loop;
  Builder builder;
  DenseMap<Value, Shape> shapes;
  /// For each buffer, the last index of each access, or null where that is uniform.
  llvm::MapVector<Value, Values> columns;
  SetVector<Value> written;
  DenseMap<Value, Value> contiguous;
  unsigned widestBits = 0;
};

} // namespace

void vectorizeOuterLoops(ModuleOp module, const Cpu &cpu) {
  size_t done = 0;
  for (auto loop : collect<scf::ForOp>(module)) {
    if (OuterLoop outer(loop);
        !loop->hasAttr(marks::rolled) && done < mostLoops && outer.analyse()) {
      module.getContext()->getOrLoadDialect<vector::VectorDialect>();
      outer.vectorize(cpu);
      ++done;
    }
  }
}

} // namespace mlirjit
