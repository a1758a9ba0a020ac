#include "transforms/autodiff/Phases.h"

#include "analysis/ValueFlow.h"
#include "transforms/arrays/Elements.h"
#include "transforms/autodiff/Stack.h"
#include "transforms/autodiff/Tape.h"

using namespace mlir;

namespace mlirjit::autodiff {

SmallVector<Type> PhaseOperands::types(MLIRContext *context) {
  mlir::Builder types(context);
  return {MemRefType::get(ShapedType::kDynamic, types.getF64Type()),
          MemRefType::get(ShapedType::kDynamic, types.getI8Type()), types.getI1Type()};
}

Value PhaseOperands::takeSeed(Builder &builder, Value result, Expr &start) const {
  Type element = getElementTypeOrSelf(result);
  Expr first = start, count = start.integer(1);
  Values sizes = isMemRef(result) ? sizesOf(builder, result) : Values(), strides(sizes);
  for (size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = count;
    count = count * Expr(builder, sizes[axis]);
  }
  start = first + count;
  if (!isMemRef(result))
    return arrays::load(builder, cotangents, first.get()).cast(element);
  Value part = marked(
      memref::ReinterpretCastOp::create(builder, cotangents, OpFoldResult(first.get()),
                                        getAsOpFoldResult(sizes), getAsOpFoldResult(strides)),
      marks::safe);
  if (element.isF64())
    return part;
  Value seed = allocateDense(builder, result);
  mapInto(builder, part, seed, [&](ValueRange at) { return Expr(builder, at[0]).cast(element); });
  return seed;
}

Values splitIntoPhases(scf::ExecuteRegionOp sweep, ValueRange results,
                       const PhaseOperands &operands) {
  Block &body = *sweep->getBlock(), &back = sweep.getRegion().front();
  Builder builder(sweep.getLoc(), sweep->getNextNode());
  SmallVector<Type> types(results.getTypes());
  types.push_back(operands.frame.getType());
  auto first = scf::IfOp::create(builder, types, operands.isFirst, true, true);
  auto second = scf::IfOp::create(builder, back.getTerminator()->getOperandTypes(),
                                  operands.isFirst, true, true);
  for (Block *idle : {first.elseBlock(), second.thenBlock()}) {
    Builder at = atEndOf(*idle, builder.getLoc());
    scf::YieldOp::create(at, llvm::map_to_vector(idle->getParentOp()->getResultTypes(),
                                                 [&](Type type) { return placeholder(at, type); }));
  }
  Block &forward = *first.thenBlock(), &reverse = *second.elseBlock();
  forward.getOperations().splice(forward.end(), body.getOperations(), body.begin(),
                                 sweep->getIterator());
  reverse.getOperations().splice(reverse.end(), back.getOperations());
  sweep.erase();
  builder.setInsertionPointToEnd(&forward);
  Operation *end = scf::YieldOp::create(builder, results);
  builder.setInsertionPoint(end);

  restoreValues(forward, reverse, [&](ArrayRef<Value> values, Builder &at) {
    SmallVector<int64_t> starts = {0};
    for (Value value : values)
      starts.push_back(starts.back() + llvm::alignTo(storageBytesOf(value.getType()), 64));
    Value frame = memref::AllocOp::create(builder, cast<MemRefType>(operands.frame.getType()),
                                          Expr::index(builder, starts.back()).get());
    end->insertOperands(end->getNumOperands(), frame);
    Values restored;
    for (auto [value, start] : llvm::zip(values, starts)) {
      auto slot = [&](Builder &side, Value bytes) -> Value {
        return marked(memref::ViewOp::create(side, MemRefType::get({}, value.getType()), bytes,
                                             Expr::index(side, start).get(), ValueRange()),
                      marks::safe);
      };
      storeInContainer(builder, value, slot(builder, frame), {});
      restored.push_back(arrays::load(at, slot(at, operands.frame), {}));
    }
    return restored;
  });
  Values all(first.getResults().drop_back());
  llvm::append_range(all, second.getResults());
  all.push_back(first.getResults().back());
  return all;
}

} // namespace mlirjit::autodiff
