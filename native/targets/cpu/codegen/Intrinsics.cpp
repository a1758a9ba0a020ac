#include "targets/cpu/codegen/Intrinsics.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/LowerMatrixIntrinsics.h"

using namespace llvm;

namespace mlirjit {
namespace {

/// Returns the gather or the scatter.
Value *expandStrided(IRBuilder<> &builder, VPIntrinsic &access) {
  Value *stored = access.getMemoryDataParam();
  unsigned base = stored ? 1 : 0;
  auto *data = cast<VectorType>((stored ? stored : &access)->getType());
  Value *stride = builder.CreateVectorSplat(
      data->getElementCount(),
      builder.CreateSExtOrTrunc(access.getArgOperand(base + 1), builder.getInt64Ty()));
  Value *pointers =
      builder.CreatePtrAdd(access.getArgOperand(base),
                           builder.CreateMul(builder.CreateStepVector(stride->getType()), stride));
  SmallVector<Value *> operands = {pointers, access.getMaskParam(), access.getVectorLengthParam()};
  if (stored)
    operands.insert(operands.begin(), stored);
  CallInst *call = builder.CreateIntrinsic(stored ? Intrinsic::vp_scatter : Intrinsic::vp_gather,
                                           {data, pointers->getType()}, operands);
  call->addParamAttr(base, Attribute::getWithAlignment(call->getContext(), Align(1)));
  return call;
}

/// A number's magnitude, rounded toward zero, and what the rounding lost.
struct Truncated {
  Value *magnitude, *isNegative, *isInexact, *lostHalf;
};

/// The float that lies `steps` places further from zero.
Value *neighbor(IRBuilder<> &builder, Value *number, int steps) {
  Type *type = number->getType();
  Type *bits = type->getWithNewType(builder.getIntNTy(type->getScalarSizeInBits()));
  return builder.CreateBitCast(
      builder.CreateAdd(builder.CreateBitCast(number, bits), ConstantInt::getSigned(bits, steps)),
      type);
}

Truncated truncateFloat(IRBuilder<> &builder, Value *number, Type *type) {
  auto widen = [&](Value *narrow) { return builder.CreateFPExt(narrow, number->getType()); };
  Value *exact = builder.CreateUnaryIntrinsic(Intrinsic::fabs, number);
  Value *nearest = builder.CreateFPTrunc(exact, type);
  Value *grew = builder.CreateFCmpOGT(widen(nearest), exact);
  Value *below = builder.CreateSelect(grew, neighbor(builder, nearest, -1), nearest);
  Value *isTie =
      builder.CreateFCmpOEQ(builder.CreateFSub(exact, widen(below)),
                            builder.CreateFSub(widen(neighbor(builder, below, 1)), exact));
  return {below, builder.createIsFPClass(number, fcNegative),
          builder.CreateFCmpONE(widen(nearest), exact), builder.CreateOr(grew, isTie)};
}

Truncated truncateInteger(IRBuilder<> &builder, Value *number, Type *type, bool isSigned) {
  const fltSemantics &format = type->getScalarType()->getFltSemantics();
  unsigned precision = APFloat::semanticsPrecision(format);
  unsigned width = std::max(number->getType()->getScalarSizeInBits(), precision);
  number = builder.CreateIntCast(number, number->getType()->getWithNewBitWidth(width), isSigned);
  auto integer = [&](unsigned value) { return ConstantInt::get(number->getType(), value); };
  Value *isNegative =
      builder.CreateICmp(isSigned ? CmpInst::ICMP_SLT : CmpInst::ICMP_ULT, number, integer(0));
  Value *exact = builder.CreateSelect(isNegative, builder.CreateNeg(number), number);
  Value *excess = builder.CreateBinaryIntrinsic(
      Intrinsic::usub_sat, integer(width - precision),
      builder.CreateBinaryIntrinsic(Intrinsic::ctlz, exact, builder.getFalse()));
  Value *mask = builder.CreateSub(builder.CreateShl(integer(1), excess), integer(1));
  Value *lost = builder.CreateAnd(exact, mask);
  Value *kept = builder.CreateUIToFP(builder.CreateSub(exact, lost), type);
  Value *overflows = builder.createIsFPClass(kept, fcInf);
  return {builder.CreateSelect(overflows, ConstantFP::get(type, APFloat::getLargest(format)), kept),
          isNegative, builder.CreateOr(overflows, builder.CreateIsNotNull(lost)),
          builder.CreateOr(overflows, builder.CreateICmpUGT(lost, builder.CreateLShr(mask, 1)))};
}

/// LLVM takes a conversion's rounding mode as a promise that the processor is in that mode. MLIR
/// uses it to ask for the mode. Rounding in software serves both.
Value *expandRounding(IRBuilder<> &builder, ConstrainedFPIntrinsic &conversion) {
  using enum RoundingMode;
  RoundingMode mode = conversion.getRoundingMode().value_or(Dynamic);
  Type *type = conversion.getType();
  if (mode == Dynamic || mode == NearestTiesToEven || !type->getScalarType()->isIEEELikeFPTy())
    return nullptr;
  builder.setIsFPConstrained(conversion.getFunction()->hasFnAttribute(Attribute::StrictFP));
  Value *number = conversion.getArgOperand(0);
  bool isSigned = conversion.getIntrinsicID() == Intrinsic::experimental_constrained_sitofp;
  auto [magnitude, isNegative, isInexact, lostHalf] =
      number->getType()->isFPOrFPVectorTy() ? truncateFloat(builder, number, type)
                                            : truncateInteger(builder, number, type, isSigned);
  if (mode != TowardZero) {
    Value *goesOut = mode == NearestTiesToAway ? lostHalf
                     : mode == TowardNegative  ? isNegative
                                               : builder.CreateNot(isNegative);
    magnitude = builder.CreateSelect(builder.CreateAnd(isInexact, goesOut),
                                     neighbor(builder, magnitude, 1), magnitude);
  }
  return builder.CreateSelect(isNegative, builder.CreateFNeg(magnitude), magnitude);
}

/// What replaces the call, or null if it stays.
Value *expand(IntrinsicInst &call) {
  IRBuilder<> builder(&call);
  switch (call.getIntrinsicID()) {
  case Intrinsic::coro_id:
    // Only a function with this attribute is split. Splitting fills in the last operand.
    if (isa<ConstantPointerNull>(call.getArgOperand(3)))
      call.getFunction()->setPresplitCoroutine();
    return nullptr;
  case Intrinsic::ssa_copy:
    return call.getArgOperand(0);
  case Intrinsic::experimental_vp_strided_load:
  case Intrinsic::experimental_vp_strided_store:
    return expandStrided(builder, cast<VPIntrinsic>(call));
  case Intrinsic::experimental_constrained_fptrunc:
  case Intrinsic::experimental_constrained_sitofp:
  case Intrinsic::experimental_constrained_uitofp:
    return expandRounding(builder, cast<ConstrainedFPIntrinsic>(call));
  default:
    return nullptr;
  }
}

void lowerMatrices(Function &function, TargetMachine &machine) {
  FunctionAnalysisManager analyses;
  PassBuilder(&machine).registerFunctionAnalyses(analyses);
  LowerMatrixIntrinsicsPass(/*Minimal=*/true).run(function, analyses);
}

} // namespace

void expandIntrinsics(Module &module, TargetMachine &machine) {
  SetVector<Function *> withMatrices;
  for (Function &intrinsic : module) {
    if (!intrinsic.isIntrinsic())
      continue;
    bool isMatrixOp = intrinsic.getName().starts_with("llvm.matrix.");
    for (User *user : make_early_inc_range(intrinsic.users())) {
      auto *call = dyn_cast<IntrinsicInst>(user);
      if (call && isMatrixOp) {
        withMatrices.insert(call->getFunction());
      } else if (Value *expanded = call ? expand(*call) : nullptr) {
        call->replaceAllUsesWith(expanded);
        call->eraseFromParent();
      }
    }
  }
  for (Function *function : withMatrices)
    lowerMatrices(*function, machine);
}

} // namespace mlirjit
