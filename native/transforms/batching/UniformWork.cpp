// Forward mode computes a value and its tangent in one linalg op. Only the tangent varies.
#include "transforms/batching/Variance.h"

#include "analysis/CostModel.h"
#include "analysis/Sizes.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "transforms/autodiff/Structured.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlirjit::batching {
namespace {

/// The values of the op's body that `roots` are computed from. It looks no further than `stops`.
SetVector<Value> sliceOf(linalg::GenericOp op, ValueRange roots, function_ref<bool(Value)> stops) {
  SetVector<Value> slice;
  auto add = [&](Value value) {
    return value.getParentBlock() == op.getBody() && slice.insert(value);
  };
  llvm::for_each(roots, add);
  for (size_t i = 0; i < slice.size(); ++i)
    if (Operation *definition = slice[i].getDefiningOp(); definition && !stops(slice[i]))
      llvm::for_each(definition->getOperands(), add);
  return slice;
}

/// Whether the value is costly, and differs along each of the op's loops.
bool isWorthStoring(linalg::GenericOp op, Value value) {
  bool isCostly = false;
  llvm::SmallBitVector unused(op.getNumLoops(), true);
  for (Value part : sliceOf(op, value, [](Value) { return false; })) {
    Operation *definition = part.getDefiningOp();
    if (auto index = dyn_cast_or_null<linalg::IndexOp>(definition))
      unused.reset(index.getDim());
    else if (definition)
      isCostly |=
          cost::isCostlyToRecompute(definition) || isa<arith::DivFOp, math::SqrtOp>(definition);
    else
      unused &= getUnusedDimsBitVector(
          op.getIndexingMapsArray()[cast<BlockArgument>(part).getArgNumber()]);
  }
  return isCostly && unused.none();
}

void split(linalg::GenericOp op, const Variance &variance) {
  SmallVector<unsigned> varying, uniform;
  SmallVector<Value> terms;
  ValueRange results = op.getBody()->getTerminator()->getOperands();
  for (auto [i, output] : llvm::enumerate(op.getOutputs())) {
    (variance.varies(output) ? varying : uniform).push_back(i);
    terms.append(variance.varies(output), results[i]);
  }
  auto isUniform = [&](Value value) { return !variance.varies(value); };
  auto stored = llvm::filter_to_vector(sliceOf(op, terms, isUniform), [&](Value value) {
    return isUniform(value) && isa<FloatType>(value.getType()) && isWorthStoring(op, value);
  });
  if (varying.empty() || (uniform.empty() && stored.empty()) ||
      llvm::any_of(uniform, [&](unsigned i) { return variance.varies(results[i]); }))
    return;

  Builder builder(op.getLoc(), op);
  DenseMap<Value, std::pair<Value, AffineMap>> sources;
  if (!stored.empty()) {
    SmallVector<Value> sizes, values;
    for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
      auto [shaped, axis] = loopSizeSource(op, loop);
      sizes.push_back(Expr::dim(builder, shaped, axis));
    }
    autodiff::GenericBuilder generic(builder, op);
    for (Value value : stored) {
      sources[value] = {arrays::allocate(builder, sizes, value.getType()),
                        builder.getMultiDimIdentityMap(op.getNumLoops())};
      generic.output(sources[value].first, sources[value].second);
      values.push_back(generic.compute(value));
    }
    marked(generic.finish(values), marks::safe);
  }
  // The uniform outputs come last, since the rest may read their old values.
  for (ArrayRef<unsigned> outputs : {ArrayRef(varying), ArrayRef(uniform)}) {
    if (outputs.empty())
      continue;
    autodiff::GenericBuilder generic(builder, op);
    generic.sources = sources;
    for (unsigned i : outputs)
      generic.known.map(
          op.getRegionOutputArgs()[i],
          generic.output(op.getOutputs()[i], op.getMatchingIndexingMap(op.getDpsInitOperand(i))));
    generic.finish(
        llvm::map_to_vector(outputs, [&](unsigned i) { return generic.compute(results[i]); }));
  }
  op.erase();
}

} // namespace

void splitUniformWork(scf::ForOp loop, const Variance &variance) {
  for (auto op : collect<linalg::GenericOp>(loop))
    if (autodiff::formOf(op) != autodiff::Form::Other)
      split(op, variance);
}

} // namespace mlirjit::batching
