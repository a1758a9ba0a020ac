#include "targets/cpu/llvm/Pointers.h"

#include "support/Expr.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/PtrToLLVM/PtrToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Ptr/IR/PtrOps.h"
#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;

namespace mlirjit {
namespace {

// Each `convert` is given the converted operands and result type, and returns the op's replacement.

/// Both dialects name their orderings alike.
template <typename Op> LLVM::AtomicOrdering orderingOf(Op op) {
  return *LLVM::symbolizeAtomicOrdering(ptr::stringifyAtomicOrdering(op.getOrdering()));
}

template <typename Op> uint32_t alignmentOf(Op op) { return op.getAlignment().value_or(1); }

Operation *convert(Builder &builder, ptr::LoadOp op, ptr::LoadOpAdaptor in, Type type) {
  return LLVM::LoadOp::create(builder, type, in.getPtr(), op.getAlignment().value_or(0),
                              op.getVolatile_(), op.getNontemporal(), op.getInvariant(),
                              op.getInvariantGroup(), orderingOf(op),
                              op.getSyncscope().value_or(""));
}

Operation *convert(Builder &builder, ptr::StoreOp op, ptr::StoreOpAdaptor in, Type) {
  return LLVM::StoreOp::create(builder, in.getValue(), in.getPtr(), op.getAlignment().value_or(0),
                               op.getVolatile_(), op.getNontemporal(), op.getInvariantGroup(),
                               orderingOf(op), op.getSyncscope().value_or(""));
}

Operation *convert(Builder &builder, ptr::MaskedLoadOp op, ptr::MaskedLoadOpAdaptor in, Type type) {
  return LLVM::MaskedLoadOp::create(builder, type, in.getPtr(), in.getMask(), in.getPassthrough(),
                                    builder.getI32IntegerAttr(alignmentOf(op)), UnitAttr());
}

Operation *convert(Builder &builder, ptr::MaskedStoreOp op, ptr::MaskedStoreOpAdaptor in, Type) {
  return LLVM::MaskedStoreOp::create(builder, in.getValue(), in.getPtr(), in.getMask(),
                                     builder.getI32IntegerAttr(alignmentOf(op)));
}

Operation *convert(Builder &builder, ptr::GatherOp op, ptr::GatherOpAdaptor in, Type type) {
  return LLVM::masked_gather::create(builder, type, in.getPtrs(), in.getMask(),
                                     ValueRange{in.getPassthrough()},
                                     builder.getI32IntegerAttr(alignmentOf(op)));
}

Operation *convert(Builder &builder, ptr::ScatterOp op, ptr::ScatterOpAdaptor in, Type) {
  return LLVM::masked_scatter::create(builder, in.getValue(), in.getPtrs(), in.getMask(),
                                      builder.getI32IntegerAttr(alignmentOf(op)));
}

Operation *convert(Builder &builder, ptr::PtrAddOp, ptr::PtrAddOpAdaptor in, Type type) {
  return LLVM::GEPOp::create(builder, type, builder.getI8Type(), in.getBase(),
                             ValueRange{in.getOffset()});
}

Operation *convert(Builder &builder, ptr::PtrDiffOp, ptr::PtrDiffOpAdaptor in, Type type) {
  Type wide = builder.getI64Type();
  if (auto vector = dyn_cast<VectorType>(type))
    wide = vector.clone(wide);
  Value left = LLVM::PtrToIntOp::create(builder, wide, in.getLhs());
  Value right = LLVM::PtrToIntOp::create(builder, wide, in.getRhs());
  auto bytes = LLVM::SubOp::create(builder, left, right);
  if (type == wide)
    return bytes;
  if (getElementTypeOrSelf(type).getIntOrFloatBitWidth() < 64)
    return LLVM::TruncOp::create(builder, type, bytes);
  return LLVM::SExtOp::create(builder, type, bytes);
}

Operation *convert(Builder &builder, ptr::ConstantOp op, ptr::ConstantOpAdaptor, Type type) {
  auto address = dyn_cast<ptr::AddressAttr>(op.getValue());
  if (!address)
    return LLVM::ZeroOp::create(builder, type);
  Value number =
      LLVM::ConstantOp::create(builder, builder.getI64Type(), address.getValue().zextOrTrunc(64));
  return LLVM::IntToPtrOp::create(builder, type, number);
}

template <typename Op> struct Conversion : OpConversionPattern<Op> {
  using OpConversionPattern<Op>::OpConversionPattern;

  LogicalResult matchAndRewrite(Op op, typename Op::Adaptor operands,
                                ConversionPatternRewriter &rewriter) const override {
    SmallVector<Type, 1> types;
    if (failed(this->getTypeConverter()->convertTypes(op->getResultTypes(), types)))
      return failure();
    Builder builder(op.getLoc(), rewriter);
    rewriter.replaceOp(op, convert(builder, op, operands, types.empty() ? Type() : types.front()));
    return success();
  }
};

/// A memref whose layout is static needs no metadata, but upstream's pattern asks for it.
struct StaticFromPtr : ConvertOpToLLVMPattern<ptr::FromPtrOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult matchAndRewrite(ptr::FromPtrOp op, OpAdaptor operands,
                                ConversionPatternRewriter &rewriter) const override {
    auto type = dyn_cast<MemRefType>(op.getType());
    SmallVector<int64_t> strides;
    int64_t offset;
    if (op.getMetadata() || !type || !type.hasStaticShape() ||
        failed(type.getStridesAndOffset(strides, offset)) || ShapedType::isDynamic(offset) ||
        ShapedType::isDynamicShape(strides))
      return failure();
    rewriter.replaceOp(
        op, Value(MemRefDescriptor::fromStaticShape(rewriter, op.getLoc(), *getTypeConverter(),
                                                    type, operands.getPtr())));
    return success();
  }
};

template <typename... Ops>
void addConversions(const LLVMTypeConverter &converter, RewritePatternSet &patterns) {
  patterns.add<Conversion<Ops>...>(converter, patterns.getContext(), /*benefit=*/2);
}

} // namespace

void populatePointerPatterns(LLVMTypeConverter &converter, RewritePatternSet &patterns) {
  using namespace ptr;
  populatePtrToLLVMConversionPatterns(converter, patterns);
  converter.addTypeAttributeConversion(
      [](PtrLikeTypeInterface,
         LLVM::AddressSpaceAttr space) -> TypeConverter::AttributeConversionResult {
        return IntegerAttr::get(IntegerType::get(space.getContext(), 32), space.getAddressSpace());
      });
  patterns.add<StaticFromPtr>(converter, /*benefit=*/2);
  addConversions<LoadOp, StoreOp, MaskedLoadOp, MaskedStoreOp, GatherOp, ScatterOp, PtrAddOp,
                 PtrDiffOp, ptr::ConstantOp>(converter, patterns);
}

void convertPointerTypes(ModuleOp module, const LLVMTypeConverter &converter) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](ptr::PtrType type) -> Type {
    Type converted = converter.convertType(type);
    return converted ? converted : type;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace mlirjit
