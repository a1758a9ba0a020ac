#include "transforms/sparse/Sparse.h"

#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;

namespace mlirjit {

/// Upstream's lowering crashes on a case that does not take the coordinate.
static void takeCoordinate(sparse_tensor::CoIterateOp loop) {
  if (!loop.getCrdUsedLvls().empty())
    return;
  Builder builder(loop.getLoc(), loop);
  for (Region &region : loop.getCaseRegions())
    region.insertArgument(loop.getNumResults(), builder.getIndexType(), loop.getLoc());
  loop.setCrdUsedLvlsAttr(builder.getI64IntegerAttr(1));
}

/// Upstream's lowering takes the values that such a loop carries for its iterators.
static LogicalResult carryInMemory(sparse_tensor::CoIterateOp loop) {
  if (!loop.getNumResults())
    return success();
  if (!llvm::all_of(loop.getResultTypes(), BaseMemRefType::isValidElementType))
    return loop.emitOpError("cannot be lowered when it carries a tensor; write to a memref");
  Builder builder(loop.getLoc(), loop);
  SmallVector<Value> slots;
  for (Type type : loop.getResultTypes())
    slots.push_back(memref::AllocaOp::create(builder, MemRefType::get({}, type)));
  auto store = [&](ValueRange values) {
    for (auto [value, slot] : llvm::zip(values, slots))
      memref::StoreOp::create(builder, value, slot, ValueRange());
  };
  auto loadInto = [&](ValueRange values) {
    for (auto [value, slot] : llvm::zip(values, slots))
      Value(value).replaceAllUsesWith(memref::LoadOp::create(builder, slot, ValueRange()));
  };
  store(loop.getInitArgs());
  for (auto [position, region] : llvm::enumerate(loop.getCaseRegions())) {
    Block &body = region.front();
    builder.setInsertionPointToStart(&body);
    auto carried = loop.getRegionIterArgs(position);
    loadInto(carried);
    body.eraseArguments(carried.front().getArgNumber(), carried.size());
    builder.setInsertionPoint(body.getTerminator());
    store(body.getTerminator()->getOperands());
    body.getTerminator()->setOperands({});
  }
  loop.getInitArgsMutable().clear();
  builder.setInsertionPoint(loop);
  OperationState plain(loop.getLoc(), loop->getName());
  plain.addOperands(loop->getOperands());
  plain.addAttributes(loop->getAttrDictionary().getValue());
  for (Region &region : loop->getRegions())
    plain.addRegion()->takeBody(region);
  static_cast<OpBuilder &>(builder).create(plain);
  loadInto(loop.getResults());
  loop.erase();
  return success();
}

LogicalResult lowerSparseIterators(ModuleOp module, const PipelineRunner &runPipeline) {
  module.getContext()->loadDialect<memref::MemRefDialect>();
  module.walk(takeCoordinate);
  for (auto loop : collect<sparse_tensor::CoIterateOp>(module))
    if (failed(carryInMemory(loop)))
      return failure();
  return runPipeline(module, "func.func(lower-sparse-iteration-to-scf)");
}

} // namespace mlirjit
