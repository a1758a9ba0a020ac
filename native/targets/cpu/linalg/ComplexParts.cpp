#include "targets/cpu/linalg/ComplexParts.h"

#include "support/ComplexNumbers.h"
#include "support/Walk.h"
#include "transforms/math/Math.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The other ops of complex numbers call libm, or are corrected by a later pass.
bool isExpandable(Operation &op) {
  using namespace complex;
  return !op.getNumRegions() &&
         (!touchesComplex(&op) ||
          isa<AbsOp, AddOp, ConjOp, ConstantOp, CreateOp, DivOp, EqualOp, ExpOp, ImOp, MulOp, NegOp,
              NotEqualOp, ReOp, SqrtOp, SubOp, arith::SelectOp, linalg::YieldOp>(op));
}

void cloneBodyOnParts(Builder &builder, Block &body, Block &split) {
  IRMapping mapping;
  for (BlockArgument argument : body.getArguments()) {
    auto type = dyn_cast<ComplexType>(argument.getType());
    Value first =
        split.addArgument(type ? type.getElementType() : argument.getType(), argument.getLoc());
    if (type)
      first = complex::CreateOp::create(builder, type, first,
                                        split.addArgument(first.getType(), argument.getLoc()));
    mapping.map(argument, first);
  }
  for (Operation &op : body.without_terminator()) {
    auto select = dyn_cast<arith::SelectOp>(op);
    if (!select || !isComplexNumber(select)) {
      builder.clone(op, mapping);
      continue;
    }
    Values ifTrue = numberParts(builder, mapping.lookupOrDefault(select.getTrueValue()));
    Values ifFalse = numberParts(builder, mapping.lookupOrDefault(select.getFalseValue()));
    for (auto [a, b] : llvm::zip(ifTrue, ifFalse))
      a = arith::SelectOp::create(builder, mapping.lookupOrDefault(select.getCondition()), a, b);
    mapping.map(select.getResult(),
                complex::CreateOp::create(builder, select.getType(), ifTrue[0], ifTrue[1]));
  }
  Values results;
  for (Value result : body.getTerminator()->getOperands())
    results.append(numberParts(builder, mapping.lookupOrDefault(result)));
  linalg::YieldOp::create(builder, results);
}

LogicalResult expandBody(linalg::GenericOp op) {
  if (failed(expandComplexOps(op, [&](Operation *inner) {
        return inner != op && !isa<linalg::YieldOp>(inner) && touchesComplex(inner);
      })))
    return failure();
  for (Operation &inner : llvm::make_early_inc_range(llvm::reverse(*op.getBody())))
    if (isOpTriviallyDead(&inner))
      inner.erase();
  return success();
}

} // namespace

OwningOpRef<linalg::GenericOp> splitComplexParts(const Nest &nest) {
  Block &body = *nest.op.getBlock();
  if (llvm::none_of(llvm::make_pointer_range(body), touchesComplex) ||
      !llvm::all_of(body, isExpandable) || body.getNumArguments() != nest.operands.size())
    return nullptr;
  // The operands only keep their places: a Nest has its own accesses.
  Values inputs, outputs;
  SmallVector<AffineMap> maps;
  for (auto [i, use] : llvm::enumerate(nest.op->getOpOperands())) {
    size_t parts = 1 + isa<ComplexType>(nest.element(i));
    if (parts == 2 && nest.operands[i].isMemRef() && !nest.accesses[i].memory)
      return nullptr;
    (nest.operands[i].isWritten ? outputs : inputs).append(parts, use.get());
    maps.append(parts, nest.op.getMatchingIndexingMap(&use));
  }
  Builder builder(nest.op.getLoc(), nest.op.getContext());
  OwningOpRef<linalg::GenericOp> split =
      linalg::GenericOp::create(builder, inputs, outputs, maps, nest.op.getIteratorTypesArray());
  cloneBodyOnParts(builder, body, *builder.createBlock(&split->getRegion()));
  // The order of a sum is free already, so its products may round as FMAs do.
  for (auto product : split->getBody()->getOps<complex::MulOp>())
    if (product->hasOneUse() && isa<complex::AddOp>(*product->user_begin()) &&
        !isElementwise(nest.op))
      product.setFastmath(arith::FastMathFlags::contract);
  return succeeded(expandBody(*split)) ? std::move(split) : nullptr;
}

} // namespace mlirjit
