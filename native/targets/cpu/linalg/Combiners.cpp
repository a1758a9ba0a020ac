#include "targets/cpu/linalg/Combiners.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace mlirjit {

std::optional<SmallVector<Operation *>> findCombiners(linalg::LinalgOp op) {
  SmallVector<Operation *> combiners;
  if (op.getRegionOutputArgs().size() != size_t(op.getNumDpsInits()))
    return std::nullopt;
  for (auto [before, after] :
       llvm::zip(op.getRegionOutputArgs(), op.getBlock()->getTerminator()->getOperands())) {
    using namespace arith;
    Operation *last = after.getDefiningOp();
    bool isSum =
        isa_and_nonnull<AddFOp, MulFOp>(last) && isa<Float32Type, Float64Type>(after.getType());
    bool isExact = isa_and_nonnull<AddIOp, MulIOp, AndIOp, OrIOp, XOrIOp, MaxSIOp, MinSIOp, MaxUIOp,
                                   MinUIOp, MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp>(last);
    if (!(isSum || isExact) || !before.hasOneUse() || *before.user_begin() != last ||
        !after.hasOneUse() || after.getType().isIndex())
      return std::nullopt;
    // The identity may be a NaN or an infinity, which these flags would make poison.
    if (auto flags = last->getAttrOfType<FastMathFlagsAttr>("fastmath"))
      last->setAttr("fastmath", FastMathFlagsAttr::get(op.getContext(),
                                                       flags.getValue() & ~(FastMathFlags::nnan |
                                                                            FastMathFlags::ninf)));
    combiners.push_back(last);
  }
  return combiners;
}

Value combine(Builder &builder, Operation *combiner, Value a, Value b) {
  OperationState state(builder.getLoc(), combiner->getName(), {a, b}, a.getType());
  return builder.create(state)->getResult(0);
}

Value identityOf(Builder &builder, Operation *combiner) {
  Type type = combiner->getResultTypes().front();
  if (!isa<FloatType>(type))
    return arith::ConstantOp::create(builder, *arith::getNeutralElement(combiner));
  double value = llvm::TypeSwitch<Operation *, double>(combiner)
                     .Case([](arith::AddFOp) { return -0.0; })
                     .Case([](arith::MulFOp) { return 1.0; })
                     .Case([](arith::MaximumFOp) { return -HUGE_VAL; })
                     .Case([](arith::MinimumFOp) { return HUGE_VAL; })
                     .Default([](Operation *) { return std::nan(""); });
  return arith::ConstantOp::create(builder, builder.getFloatAttr(type, value));
}

Value foldLanes(Builder &builder, Operation *combiner, Value vector, int64_t width) {
  for (int64_t half = cast<VectorType>(vector.getType()).getNumElements() / 2; half >= width;
       half /= 2) {
    auto part = [&](int64_t first) -> Value {
      return vector::ShuffleOp::create(builder, vector, vector,
                                       llvm::to_vector(llvm::seq(first, first + half)));
    };
    Value low = part(0), high = part(half);
    vector = combine(builder, combiner, low, high);
  }
  return vector;
}

} // namespace mlirjit
