#include "transforms/autodiff/Structured.h"

#include "analysis/Dependence.h"
#include "analysis/Sizes.h"
#include "transforms/autodiff/Corners.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {

static Operation *combinerOf(linalg::GenericOp op, unsigned output) {
  Value before = op.getRegionOutputArgs()[output];
  Operation *last = op.getBody()->getTerminator()->getOperand(output).getDefiningOp();
  return last && before.hasOneUse() && *before.user_begin() == last && last->hasOneUse() ? last
                                                                                         : nullptr;
}

/// Without the axes that are always at index zero.
static AffineMap dropUnusedResults(AffineMap map) {
  SmallVector<AffineExpr> moving(map.getResults());
  llvm::erase_if(moving, [](AffineExpr result) { return result == 0; });
  return AffineMap::get(map.getNumDims(), 0, moving, map.getContext());
}

bool isOneToOne(AffineMap map) { return dropUnusedResults(map).isPermutation(); }

Form formOf(linalg::GenericOp op) {
  auto maps = op.getIndexingMapsArray();
  auto outputMaps = ArrayRef(maps).take_back(op.getNumDpsInits());
  auto isPlain = [](Operation &inner) {
    return !inner.getNumRegions() && isMemoryEffectFree(&inner);
  };
  auto isScalar = [](Type type) { return !isa<ShapedType>(type); };
  if (!llvm::all_of(*op.getBody(), isPlain) ||
      !llvm::all_of(op.getBody()->getArgumentTypes(), isScalar))
    return Form::Other;
  if (llvm::all_of(outputMaps, isOneToOne))
    return Form::Elementwise;
  if (llvm::all_of(llvm::seq<unsigned>(outputMaps.size()),
                   [&](unsigned i) { return isa_and_nonnull<arith::AddFOp>(combinerOf(op, i)); }))
    return Form::Sum;
  using namespace arith;
  bool isMinMax = outputMaps.size() == 1 && outputMaps[0].isProjectedPermutation(true) &&
                  isa_and_nonnull<MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp>(combinerOf(op, 0));
  return isMinMax ? Form::MinMax : Form::Other;
}

Value termOf(linalg::GenericOp op, unsigned output) {
  Operation *last = combinerOf(op, output);
  return last->getOperand(last->getOperand(0) == op.getRegionOutputArgs()[output]);
}

std::optional<std::pair<BlockArgument, BlockArgument>> factorsOf(linalg::GenericOp op) {
  if (op.getNumLoops() < 3 || op.getNumDpsInits() != 1 || formOf(op) != Form::Sum)
    return std::nullopt;
  auto product = termOf(op).getDefiningOp<arith::MulFOp>();
  auto a = product ? dyn_cast<BlockArgument>(product.getLhs()) : nullptr;
  auto b = product ? dyn_cast<BlockArgument>(product.getRhs()) : nullptr;
  if (!a || !b || a == b || product->hasAttr(marks::strongZero) || a.getOwner() != op.getBody() ||
      b.getOwner() != op.getBody())
    return std::nullopt;
  return std::pair(a, b);
}

GenericBuilder::GenericBuilder(Builder &builder, linalg::GenericOp like)
    : inside(like.getLoc(), like.getContext()), builder(builder), like(like) {
  inside.setInsertionPointToEnd(&body);
}

Value GenericBuilder::read(Value buffer, AffineMap map) {
  for (const Operand &input : inputs)
    if (input.buffer == buffer && input.map == map)
      return input.element;
  inputs.push_back({buffer, map, body.addArgument(getElementTypeOrSelf(buffer), like.getLoc())});
  return inputs.back().element;
}

Value GenericBuilder::output(Value buffer, AffineMap map) {
  outputs.push_back({buffer, map, body.addArgument(getElementTypeOrSelf(buffer), like.getLoc())});
  return outputs.back().element;
}

Value GenericBuilder::compute(Value value) {
  if (Value done = known.lookupOrNull(value))
    return done;
  if (auto source = sources.find(value); source != sources.end()) {
    known.map(value, read(source->second.first, source->second.second));
  } else if (value.getParentBlock() != like.getBody() && value.getParentBlock() != extra) {
    return value;
  } else if (auto argument = dyn_cast<BlockArgument>(value)) {
    OpOperand &operand = like->getOpOperand(argument.getArgNumber());
    known.map(value, read(operand.get(), like.getMatchingIndexingMap(&operand)));
  } else {
    for (Value operand : value.getDefiningOp()->getOperands())
      compute(operand);
    inside.clone(*value.getDefiningOp(), known);
  }
  return known.lookup(value);
}

linalg::GenericOp GenericBuilder::finish(ValueRange results) {
  auto operands = [&] { return llvm::concat<Operand>(inputs, outputs); };
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop = 0; loop < like.getNumLoops(); ++loop) {
    AffineExpr alone = builder.getAffineDimExpr(loop);
    auto runsAlong = [&](const Operand &o) { return iterationsAreDisjoint(o.map, loop); };
    iterators.push_back(llvm::all_of(outputs, runsAlong) ? utils::IteratorType::parallel
                                                         : utils::IteratorType::reduction);
    if (llvm::any_of(operands(), runsAlong))
      continue;
    // A linalg loop takes its size from an operand, so a dummy one of stride zero is added.
    auto [shaped, axis] = loopSizeSource(like, loop);
    Type byte = builder.getI8Type();
    int64_t unknown = ShapedType::kDynamic;
    OpFoldResult size = Expr::dim(builder, shaped, axis).get(),
                 zero = Expr::index(builder, 0).get();
    read(memref::ReinterpretCastOp::create(
             builder,
             MemRefType::get(unknown, byte, builder.getAttr<StridedLayoutAttr>(unknown, unknown)),
             allocate(builder, {}, byte), zero, ArrayRef(size), ArrayRef(zero)),
         AffineMap::get(like.getNumLoops(), 0, alone));
  }
  auto buffers = [](ArrayRef<Operand> some) {
    return llvm::map_to_vector(some, [](const Operand &o) { return o.buffer; });
  };
  auto maps = llvm::map_to_vector(operands(), [](const Operand &o) { return o.map; });
  auto op =
      linalg::GenericOp::create(builder, buffers(inputs), buffers(outputs), maps, iterators,
                                [&](OpBuilder &, Location, ValueRange elements) {
                                  linalg::YieldOp::create(inside, results);
                                  builder.getBlock()->getOperations().splice(
                                      builder.getInsertionPoint(), body.getOperations());
                                  for (auto [operand, element] : llvm::zip(operands(), elements))
                                    operand.element.replaceAllUsesWith(element);
                                });
  for (StringRef mark : {marks::apart, marks::scalar, marks::serial})
    if (like->hasAttr(mark))
      marked(op, mark);
  return op;
}

Expr attainsMinMax(Expr term, Expr extreme) { return (term == extreme) | (extreme != extreme); }

Value countTies(Builder &builder, linalg::GenericOp op, Value result, Value before,
                const DenseMap<Value, std::pair<Value, AffineMap>> &sources) {
  Value counts = allocateDense(builder, result);
  // The count of a NaN's ties is a NaN, and so is each share.
  auto oneIfEqual = [](Expr a, Expr b) {
    return (a == b).select(a.real(1), (b != b).select(b, a.real(0)));
  };
  mapInto(builder, {before, result}, counts,
          [&](ValueRange at) { return oneIfEqual({builder, at[0]}, {builder, at[1]}); });
  GenericBuilder counter(builder, op);
  counter.sources = sources;
  AffineMap map = op.getIndexingMapsArray().back();
  Expr term(counter.inside, counter.compute(termOf(op))),
      extreme(counter.inside, counter.read(result, map));
  counter.finish(
      (Expr(counter.inside, counter.output(counts, map)) + oneIfEqual(term, extreme)).get());
  return counts;
}

} // namespace mlirjit::autodiff
