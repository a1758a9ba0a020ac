#include "targets/cpu/llvm/ToLLVM.h"

#include "analysis/Sizes.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "targets/cpu/llvm/Pointers.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/OpenMPToLLVM/ConvertOpenMPToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/IR/InlineAsm.h"

using namespace mlir;

namespace mlirjit {
namespace {

constexpr int64_t heapAlignment = 64;

/// Allocates through the runtime, with a byte count that cannot wrap around.
class AllocLowering : public ConvertOpToLLVMPattern<memref::AllocOp> {
public:
  AllocLowering(const LLVMTypeConverter &converter, Runtime &runtime)
      : ConvertOpToLLVMPattern(converter, /*benefit=*/2), runtime(runtime) {}

  LogicalResult matchAndRewrite(memref::AllocOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    MemRefType type = op.getType();
    FailureOr<unsigned> space = getTypeConverter()->getMemRefAddressSpace(type);
    if (!isConvertibleAndHasIdentityMaps(type) || failed(space))
      return failure();
    SmallVector<Value> sizes, strides;
    Value wrappingBytes;
    getMemRefDescriptorSizes(op.getLoc(), type, adaptor.getDynamicSizes(), rewriter, sizes, strides,
                             wrappingBytes);
    Value bytes = getSizeInBytes(op.getLoc(), type.getElementType(), rewriter);

    Builder builder(op.getLoc(), rewriter);
    Type i64 = builder.getI64Type();
    auto number = [&](int64_t value) -> Value {
      return LLVM::ConstantOp::create(builder, i64, value);
    };
    // The pieces of a tape are many and small, so they are packed closely.
    bool isTaped = op->hasAttr(marks::taped);
    int64_t alignment =
        std::max<int64_t>(op.getAlignment().value_or(0), isTaped ? 16 : heapAlignment);
    if (auto vector = dyn_cast<VectorType>(type.getElementType()); vector && !vector.isScalable())
      alignment = std::max<int64_t>(alignment, DataLayout().getTypeABIAlignment(vector));
    for (Value size : sizes)
      bytes = saturatingProduct(builder, bytes, size);
    bytes = LLVM::UMinOp::create(builder, bytes, number(INT64_MAX - alignment));
    Type pointer = getPtrType();
    Value destination, hasDestination;
    if (auto position = op->getAttrOfType<IntegerAttr>(marks::result)) {
      destination =
          runtime.call(builder, "mlirjit_destination", {number(position.getInt()), bytes}, pointer);
      hasDestination = LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, destination,
                                            LLVM::ZeroOp::create(builder, pointer));
      bytes = LLVM::SelectOp::create(builder, hasDestination, number(0), bytes);
    }
    Value padded = LLVM::AddOp::create(builder, bytes, number(alignment));
    StringRef allocator = op->hasAttr(marks::listed) ? "mlirjit_alloc_listed"
                          : isTaped                  ? "mlirjit_alloc_in_arena"
                                                     : "mlirjit_alloc";
    Value allocated = runtime.call(
        builder, allocator, {padded, runtime.site(builder, "cannot allocate {0} bytes")}, pointer);
    Value negated =
        LLVM::SubOp::create(builder, number(0), LLVM::PtrToIntOp::create(builder, i64, allocated));
    Value padding = LLVM::AndOp::create(builder, negated, number(alignment - 1));
    Value aligned = LLVM::GEPOp::create(builder, pointer, builder.getI8Type(), allocated, padding);
    if (destination)
      aligned = LLVM::SelectOp::create(builder, hasDestination, destination, aligned);
    if (*space) {
      allocated = LLVM::AddrSpaceCastOp::create(builder, getPtrType(*space), allocated);
      aligned = LLVM::AddrSpaceCastOp::create(builder, getPtrType(*space), aligned);
    }
    rewriter.replaceOp(op, {createMemRefDescriptor(op.getLoc(), type, allocated, aligned, sizes,
                                                   strides, rewriter)});
    return success();
  }

private:
  static Value saturatingProduct(Builder &builder, Value a, Value b) {
    Type pair =
        LLVM::LLVMStructType::getLiteral(builder.getContext(), {a.getType(), builder.getI1Type()});
    Value product = LLVM::UMulWithOverflowOp::create(builder, pair, a, b);
    Value overflows = LLVM::ExtractValueOp::create(builder, product, 1);
    Value largest = LLVM::ConstantOp::create(builder, a.getType(), -1);
    return LLVM::SelectOp::create(builder, overflows, largest,
                                  LLVM::ExtractValueOp::create(builder, product, int64_t(0)));
  }

  Runtime &runtime;
};

struct BytesLowering : ConvertOpToLLVMPattern<BytesOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(BytesOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Location at = op.getLoc();
    MemRefDescriptor source(adaptor.getSource());
    auto bytes = MemRefDescriptor::poison(rewriter, at, typeConverter->convertType(op.getType()));
    bytes.setAllocatedPtr(rewriter, at, source.allocatedPtr(rewriter, at));
    bytes.setAlignedPtr(rewriter, at, source.alignedPtr(rewriter, at));
    bytes.setConstantOffset(rewriter, at, 0);
    bytes.setConstantSize(rewriter, at, 0, boundlessSize);
    bytes.setConstantStride(rewriter, at, 0, 1);
    rewriter.replaceOp(op, {bytes});
    return success();
  }
};

/// Lowers the frees that plan-memory has marked as checked. Upstream's pattern lowers the others.
class DeallocLowering : public ConvertOpToLLVMPattern<memref::DeallocOp> {
public:
  DeallocLowering(const LLVMTypeConverter &converter, Runtime &runtime)
      : ConvertOpToLLVMPattern(converter, /*benefit=*/2), runtime(runtime) {}

  LogicalResult matchAndRewrite(memref::DeallocOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    auto flags = op->getAttrOfType<IntegerAttr>(marks::deallocFlags);
    if (!flags)
      return failure();
    Builder builder(op.getLoc(), rewriter);
    Value allocated;
    if (isa<UnrankedMemRefType>(op.getMemref().getType()))
      allocated = LLVM::LoadOp::create(
          builder, getPtrType(), LLVM::ExtractValueOp::create(builder, adaptor.getMemref(), 1));
    else
      allocated = LLVM::ExtractValueOp::create(builder, adaptor.getMemref(), int64_t(0));
    if (allocated.getType() != getPtrType())
      allocated = LLVM::AddrSpaceCastOp::create(builder, getPtrType(), allocated);
    StringRef message = flags.getInt() & MLIRJIT_DEALLOC_CHECK_ONLY
                            ? "func.return: this buffer has been freed"
                            : "memref.dealloc: this buffer has been freed already";
    runtime.call(builder, "mlirjit_dealloc",
                 {allocated,
                  LLVM::ConstantOp::create(builder, builder.getI64Type(), flags.getInt()),
                  runtime.site(builder, message)});
    rewriter.eraseOp(op);
    return success();
  }

private:
  Runtime &runtime;
};

LogicalResult convertOps(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  // No op that is left can look into a value of these types, so it needs no bits to be passed on.
  converter.addConversion([&](Type type) -> std::optional<Type> {
    if (!isa<NoneType, TupleType>(type) &&
        !llvm::is_contained({"ml_program", "shape", "tosa"}, type.getDialect().getNamespace()))
      return std::nullopt;
    return LLVM::LLVMStructType::getLiteral(context, {});
  });
  LLVMConversionTarget target(*context);
  RewritePatternSet patterns(context);
  // For an unranked result, upstream declares these without telling `symbols`, and then again.
  if (anyOp(module, [](Operation *op) {
        return isa<func::CallOp, func::CallIndirectOp, func::ReturnOp>(op) &&
               llvm::any_of(isa<func::ReturnOp>(op) ? TypeRange(op->getOperands())
                                                    : TypeRange(op->getResults()),
                            llvm::IsaPred<UnrankedMemRefType>);
      })) {
    OpBuilder builder(context);
    if (failed(LLVM::lookupOrCreateFreeFn(builder, module)) ||
        failed(LLVM::lookupOrCreateMallocFn(builder, module, builder.getI64Type())))
      return failure();
  }
  // This fold makes constants behind the back of the conversion, which would then leave them.
  for (auto metadata : collect<memref::ExtractStridedMetadataOp>(module))
    for (SmallVector<OpFoldResult> unused; succeeded(metadata->fold(unused));)
      ;
  SymbolTableCollection symbols;
  Runtime runtime(module);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns, &symbols);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns, &symbols);
  patterns.add<AllocLowering, DeallocLowering>(converter, runtime);
  patterns.add<BytesLowering>(converter);
  // Registering a pattern for an op of a dialect that is not loaded would slow later passes.
  if (context->getLoadedDialect("math"))
    populateMathToLLVMConversionPatterns(converter, patterns, /*approximateLog1p=*/false);
  if (context->getLoadedDialect("complex"))
    populateComplexToLLVMConversionPatterns(converter, patterns);
  if (context->getLoadedDialect("index"))
    index::populateIndexToLLVMConversionPatterns(converter, patterns);
  if (context->getLoadedDialect("ub"))
    ub::populateUBToLLVMConversionPatterns(converter, patterns);
  if (context->getLoadedDialect("ptr"))
    populatePointerPatterns(converter, patterns);
  if (context->getLoadedDialect("omp")) {
    configureOpenMPToLLVMConversionLegality(target, converter);
    populateOpenMPToLLVMConversionPatterns(converter, patterns);
  }
  if (failed(applyPartialConversion(module, target, std::move(patterns))))
    return failure();
  if (context->getLoadedDialect("ptr"))
    convertPointerTypes(module, converter);
  return success();
}

LogicalResult rejectLeftovers(ModuleOp module) {
  Operation *leftover = nullptr;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    if (isa<ModuleOp>(op) || dialect == "llvm" || dialect == "omp")
      return WalkResult::advance();
    // A cast is mostly the symptom of another op, which makes the better message.
    if (!leftover || !isa<UnrealizedConversionCastOp>(op))
      leftover = op;
    return isa<UnrealizedConversionCastOp>(op) ? WalkResult::advance() : WalkResult::interrupt();
  });
  if (!leftover)
    return success();
  InFlightDiagnostic error = emitError(leftover->getLoc())
                             << "cannot lower '" << leftover->getName() << "'";
  if (auto function = dyn_cast<FunctionOpInterface>(leftover))
    error << " of type " << function.getFunctionType();
  else if (leftover->getNumOperands() || leftover->getNumResults())
    error << " of type "
          << FunctionType::get(module.getContext(), leftover->getOperandTypes(),
                               leftover->getResultTypes());
  return error;
}

/// LLVM crashes on inline assembly whose constraints do not match its operands and results.
LogicalResult verifyAssembly(LLVM::InlineAsmOp op) {
  size_t outputs = 0, inputs = 0;
  for (const llvm::InlineAsm::ConstraintInfo &constraint :
       llvm::InlineAsm::ParseConstraints(op.getConstraints())) {
    bool isResult = constraint.Type == llvm::InlineAsm::isOutput && !constraint.isIndirect;
    outputs += isResult;
    inputs += !isResult && constraint.Type != llvm::InlineAsm::isClobber;
  }
  auto several = op.getRes() ? dyn_cast<LLVM::LLVMStructType>(op.getRes().getType()) : nullptr;
  if (outputs == (several ? several.getBody().size() : op.getNumResults()) &&
      inputs == op.getNumOperands())
    return success();
  return op.emitOpError() << "has constraints for " << outputs << " results and " << inputs
                          << " operands, which is not what it has";
}

/// Lowering emits an alloca wherever it needs a descriptor or a vector in memory. In a loop, those
/// would grow the stack, so this moves them to the entry block.
void hoistNewAllocas(ModuleOp module, const DenseSet<Location> &written) {
  for (auto alloca : collect<LLVM::AllocaOp>(module)) {
    auto function = dyn_cast<LLVM::LLVMFuncOp>(alloca->getParentOp());
    auto count = alloca.getArraySize().getDefiningOp<LLVM::ConstantOp>();
    if (!function || written.contains(alloca.getLoc()) || alloca->getBlock()->isEntryBlock() ||
        (!count && !alloca.getElemType().isInteger(8)))
      continue;
    alloca->moveBefore(&function.front().front());
    Builder builder(alloca.getLoc(), alloca);
    // One of unknown size is for an unranked memref's descriptor.
    alloca.getArraySizeMutable().assign(
        count ? cast<LLVM::ConstantOp>(builder.clone(*count))
              : LLVM::ConstantOp::create(builder, builder.getI64Type(),
                                         8 * (3 + 2 * MLIRJIT_MAX_RANK)));
  }
}

bool carriesUnrankedMemRefs(ModuleOp module) {
  return anyOp(module, [](Operation *op) {
    return isa<BranchOpInterface>(op) &&
           llvm::any_of(op->getOperandTypes(), llvm::IsaPred<UnrankedMemRefType>);
  });
}

} // namespace

LogicalResult lowerToLLVM(ModuleOp module) {
  DenseSet<Location> writtenAllocas;
  module.walk([&](Operation *op) {
    op->removeDiscardableAttr(marks::safe);
    auto alloca = dyn_cast<memref::AllocaOp>(op);
    if (isa<LLVM::AllocaOp>(op) || (alloca && !alloca.getType().hasStaticShape()))
      writtenAllocas.insert(op->getLoc());
  });
  // If a branch carries an unranked memref, one iteration's descriptor may still be in use when the
  // next is made.
  bool mayShareDescriptors = !carriesUnrankedMemRefs(module);
  // The conversion drops `no_inline`, and LLVM would then compile a nest's strip for each caller.
  DenseSet<StringAttr> strips;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.getNoInline() && function->hasAttr(marks::apart))
      strips.insert(function.getNameAttr());
  if (failed(convertOps(module)))
    return failure();
  reconcileUnrealizedCasts(collect<UnrealizedConversionCastOp>(module));
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    if (strips.contains(function.getNameAttr()))
      function.setNoInline(true);
    if (function->removeDiscardableAttr(marks::apart))
      for (auto [position, type] : llvm::enumerate(function.getArgumentTypes()))
        if (isa<LLVM::LLVMPointerType>(type))
          function.setArgAttr(position, "llvm.noalias", UnitAttr::get(module.getContext()));
  }
  if (mayShareDescriptors)
    hoistNewAllocas(module, writtenAllocas);
  for (auto assembly : collect<LLVM::InlineAsmOp>(module))
    if (failed(verifyAssembly(assembly)))
      return failure();
  return rejectLeftovers(module);
}

} // namespace mlirjit
