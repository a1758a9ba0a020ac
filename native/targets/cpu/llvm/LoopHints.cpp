#include "targets/cpu/llvm/ToLLVM.h"

#include "analysis/CostModel.h"
#include "support/Marks.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {

static void annotate(scf::ForOp loop) {
  bool mayUnroll = bool(loop->removeAttr(marks::unrolled));
  bool isHot = bool(loop->removeAttr(marks::hot));
  bool isScalar = loop->removeAttr(marks::scalar) || mayUnroll || isHot;
  bool isIndependent = bool(loop->removeAttr(marks::independent));
  std::optional<APInt> fixedTrips = loop.getStaticTripCount();
  uint64_t trips = fixedTrips ? fixedTrips->getLimitedValue() : UINT64_MAX;
  bool isInnermost = loop.getOps<scf::ForOp>().empty();
  if (!loop->removeAttr(marks::rolled) ||
      (trips <= cost::maxTinyTripCount && isInnermost && !isScalar))
    return;

  MLIRContext *context = loop.getContext();
  auto yes = BoolAttr::get(context, true);
  LLVM::LoopVectorizeAttr vectorize;
  LLVM::LoopInterleaveAttr interleave;
  SmallVector<LLVM::AccessGroupAttr> groups;
  if (isScalar)
    vectorize = LLVM::LoopVectorizeAttr::get(context, yes, {}, {}, {}, {}, {}, {});
  // The group stays empty here; compiler/Prepare.cpp adds the accesses once the loop is LLVM IR.
  else if (isIndependent)
    groups.push_back(LLVM::AccessGroupAttr::get(context));
  else if (isInnermost && trips >= cost::minInterleavedTripCount && loop.getNumResults() == 1 &&
           isa<FloatType>(loop.getResultTypes().front()))
    interleave = LLVM::LoopInterleaveAttr::get(
        context, mlir::Builder(context).getI32IntegerAttr(cost::scalarSumInterleave));
  auto unroll = mayUnroll && trips <= cost::maxUnrolledWindowSide
                    ? LLVM::LoopUnrollAttr::get(context, {}, {}, {}, yes, {}, {}, {})
                    : LLVM::LoopUnrollAttr::get(context, yes, {}, {}, {}, {}, {}, {});
  if (isHot)
    unroll = LLVM::LoopUnrollAttr::get(
        context, {}, mlir::Builder(context).getI32IntegerAttr(cost::hotLoopUnrollFactor), {}, {},
        {}, {}, {});
  loop->setAttr("loop_annotation",
                LLVM::LoopAnnotationAttr::get(context, {}, vectorize, interleave, unroll, {}, {},
                                              {}, {}, {}, {}, {}, {}, {}, {}, groups));
}

void annotateLoops(ModuleOp module) { module.walk(annotate); }

} // namespace mlirjit
