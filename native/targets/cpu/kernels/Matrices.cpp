// The subgroup_mma ops. Each lane holds a 32nd of a matrix as a vector, in row-major order.
#include "targets/cpu/kernels/Launch.h"

#include "support/Walk.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlirjit::kernels {
namespace {

using Matrix = TypedValue<gpu::MMAMatrixType>;

int64_t sizeOf(gpu::MMAMatrixType type) { return type.getShape()[0] * type.getShape()[1]; }

VectorType fragmentType(gpu::MMAMatrixType type) {
  Type element = type.getElementType();
  if (element.isInteger())
    element = IntegerType::get(type.getContext(), element.getIntOrFloatBitWidth());
  return VectorType::get(sizeOf(type) / subgroupSize, element);
}

Value retype(Builder &builder, Value value, Type type) {
  return value.getType() == type
             ? value
             : UnrealizedConversionCastOp::create(builder, type, value).getResult(0);
}

Value fragmentOf(Builder &builder, Matrix matrix) {
  return retype(builder, matrix, fragmentType(matrix.getType()));
}

/// Calls `body` with the index in the fragment, the row and the column of each of this lane's
/// elements.
void forEachElement(Builder &builder, gpu::MMAMatrixType type,
                    function_ref<void(int64_t, Expr, Expr)> body) {
  int64_t count = sizeOf(type) / subgroupSize, columns = type.getShape()[1];
  Expr first = Expr(builder, gpu::LaneIdOp::create(builder, IntegerAttr())) * count;
  for (int64_t i = 0; i < count; ++i) {
    Expr row = (first + i).quotient(columns);
    body(i, row, first + i - row * columns);
  }
}

/// A matrix in memory, whose rows or columns are a leading dimension apart whatever the memref's
/// own strides are.
class Tile {
public:
  template <typename Op>
  Tile(Builder &builder, Op op, Value memref)
      : start(Expr::index(builder, 0)), leading(op.getLeadDimension().getSExtValue()),
        isTransposed(op.getTranspose().value_or(false)) {
    auto layout = memref::ExtractStridedMetadataOp::create(builder, memref);
    Expr extent = start + 1;
    for (auto [index, size, stride] :
         llvm::zip(op.getIndices(), layout.getSizes(), layout.getStrides())) {
      start = start + Expr(builder, index) * Expr(builder, stride);
      extent = extent + (Expr(builder, size) - 1) * Expr(builder, stride);
    }
    MemRefType type = MemRefType::Builder(cast<MemRefType>(memref.getType()))
                          .setShape({ShapedType::kDynamic})
                          .setLayout(builder.getAttr<StridedLayoutAttr>(ShapedType::kDynamic,
                                                                        ArrayRef<int64_t>{1}));
    flat =
        memref::ReinterpretCastOp::create(builder, type, memref, OpFoldResult(layout.getOffset()),
                                          ArrayRef<OpFoldResult>{extent.max(0).get()},
                                          ArrayRef<OpFoldResult>{builder.getIndexAttr(1)});
  }

  Value at(Expr row, Expr column) const {
    return start + (isTransposed ? column * leading + row : row * leading + column);
  }

  Value flat;

private:
  Expr start;
  int64_t leading;
  bool isTransposed;
};

Value lower(Builder &builder, gpu::SubgroupMmaLoadMatrixOp op) {
  auto type = cast<gpu::MMAMatrixType>(op.getType());
  Tile tile(builder, op, op.getSrcMemref());
  Values elements;
  forEachElement(builder, type, [&](int64_t, Expr row, Expr column) {
    elements.push_back(retype(builder,
                              memref::LoadOp::create(builder, tile.flat, tile.at(row, column)),
                              fragmentType(type).getElementType()));
  });
  return vector::FromElementsOp::create(builder, fragmentType(type), elements);
}

Value lower(Builder &builder, gpu::SubgroupMmaStoreMatrixOp op) {
  // The subgroup stores as one: after all of its earlier loads, and before its later ones.
  subgroupBarrier(builder);
  Tile tile(builder, op, op.getDstMemref());
  Value fragment = fragmentOf(builder, op.getSrc());
  forEachElement(builder, op.getSrc().getType(), [&](int64_t i, Expr row, Expr column) {
    Value element = retype(builder, vector::ExtractOp::create(builder, fragment, i),
                           getElementTypeOrSelf(tile.flat));
    memref::StoreOp::create(builder, element, tile.flat, tile.at(row, column));
  });
  subgroupBarrier(builder);
  return {};
}

/// Writes a matrix, as elements of type `wide`, to its subgroup's part of new shared memory.
Value share(Builder &builder, Matrix matrix, Value subgroup, Type wide) {
  gpu::MMAMatrixType type = matrix.getType();
  Operation *scope = builder.getBlock()->getParentOp();
  while (!isa<gpu::LaunchOp, FunctionOpInterface>(scope))
    scope = scope->getParentOp();
  Builder entry = Builder::atBlockBegin(builder.getLoc(), &scope->getRegion(0).front());
  auto shared = memref::AllocaOp::create(
      entry,
      MemRefType::get({maxThreads / subgroupSize, type.getShape()[0], type.getShape()[1]}, wide));
  marked(marked(shared, marks::shared), marks::internal);
  Value fragment = fragmentOf(builder, matrix);
  forEachElement(builder, type, [&](int64_t i, Expr row, Expr column) {
    Value element = vector::ExtractOp::create(builder, fragment, i);
    element = type.getElementType().isUnsignedInteger()
                  ? Expr(builder, arith::ExtUIOp::create(builder, builder.getI32Type(), element))
                        .cast(wide)
                  : Expr(builder, element).cast(wide);
    marked(memref::StoreOp::create(builder, element, shared, ValueRange{subgroup, row, column}),
           marks::safe);
  });
  return shared;
}

/// The op's flags for transposition only repeat those of the loads.
Value lower(Builder &builder, gpu::SubgroupMmaComputeOp op) {
  gpu::MMAMatrixType type = op.getOpC().getType();
  Type element = type.getElementType(), wide = element.isF16() ? builder.getF32Type() : element;
  Value subgroup = gpu::SubgroupIdOp::create(builder, builder.getIndexType(), IntegerAttr());
  Value a = share(builder, op.getOpA(), subgroup, wide),
        b = share(builder, op.getOpB(), subgroup, wide);
  subgroupBarrier(builder);
  Value start = Expr(builder, fragmentOf(builder, op.getOpC())).cast(wide);
  Expr depth = Expr::index(builder, op.getOpA().getType().getShape()[1]);
  auto loop = scf::ForOp::create(builder, depth.integer(0).get(), depth.get(),
                                 depth.integer(1).get(), ValueRange{start});
  builder.setInsertionPointToStart(loop.getBody());
  auto get = [&](Value shared, Value row, Value column) {
    return Expr(builder,
                marked(memref::LoadOp::create(builder, shared, ValueRange{subgroup, row, column}),
                       marks::safe));
  };
  Values products;
  forEachElement(builder, type, [&](int64_t, Expr row, Expr column) {
    Expr left = get(a, row, loop.getInductionVar());
    products.push_back(left * get(b, loop.getInductionVar(), column));
  });
  Expr terms(builder, vector::FromElementsOp::create(builder, start.getType(), products));
  scf::YieldOp::create(builder, (Expr(builder, loop.getRegionIterArg(0)) + terms).get());
  builder.setInsertionPointAfter(loop);
  subgroupBarrier(builder);
  return Expr(builder, loop.getResult(0)).cast(element);
}

Value lower(Builder &builder, gpu::SubgroupMmaConstantMatrixOp op) {
  VectorType type = fragmentType(op.getType());
  return vector::BroadcastOp::create(builder, type,
                                     retype(builder, op.getValue(), type.getElementType()));
}

Value lower(Builder &builder, gpu::SubgroupMmaElementwiseOp op) {
  Values operands;
  for (Value matrix : op.getArgs())
    operands.push_back(fragmentOf(builder, cast<Matrix>(matrix)));
  using enum gpu::MMAElementwiseOp;
  gpu::MMAElementwiseOp kind = op.getOpType();
  if (kind == NEGATES)
    operands.insert(operands.begin(), Expr(builder, operands.front()).integer(0));
  StringRef name = kind == MAXF      ? "maximumf"
                   : kind == MINF    ? "minimumf"
                   : kind == DIVS    ? "divsi"
                   : kind == DIVU    ? "divui"
                   : kind == NEGATEF ? "negf"
                   : kind == NEGATES ? "subi"
                                     : gpu::stringifyMMAElementwiseOp(kind);
  OperationState state(op.getLoc(), ("arith." + name).str(), operands, fragmentType(op.getType()));
  return builder.create(state)->getResult(0);
}

template <typename Op> OpFoldResult checkedPosition(Builder &builder, Op op) {
  Expr index(builder, op.getIndices().front());
  emitRequire(
      builder,
      index.below(index.integer(sizeOf(cast<Matrix>(op.getMatrix()).getType()) / subgroupSize)),
      MLIRJIT_FAULT_INDEX, "this thread's part of the matrix has no element {0}", index.get());
  return index.get();
}

Value lower(Builder &builder, gpu::SubgroupMmaExtractThreadLocalOp op) {
  return vector::ExtractOp::create(builder, fragmentOf(builder, cast<Matrix>(op.getMatrix())),
                                   checkedPosition(builder, op));
}

Value lower(Builder &builder, gpu::SubgroupMmaInsertThreadLocalOp op) {
  Value fragment = fragmentOf(builder, cast<Matrix>(op.getMatrix()));
  return vector::InsertOp::create(builder,
                                  retype(builder, op.getValue(), getElementTypeOrSelf(fragment)),
                                  fragment, checkedPosition(builder, op));
}

LogicalResult checkForm(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type type : types) {
    if (auto matrix = dyn_cast<gpu::MMAMatrixType>(type); matrix && sizeOf(matrix) % subgroupSize)
      return op->emitOpError("needs a matrix that 32 threads can share evenly");
    if (auto memref = dyn_cast<MemRefType>(type);
        memref && isa<VectorType>(memref.getElementType()))
      return op->emitOpError("needs a memref of scalars");
  }
  if ((isa<gpu::SubgroupMmaExtractThreadLocalOp>(op) && op->getNumOperands() != 2) ||
      (isa<gpu::SubgroupMmaInsertThreadLocalOp>(op) && op->getNumOperands() != 3))
    return op->emitOpError("needs one index");
  return success();
}

} // namespace

LogicalResult lowerMatrixOps(ModuleOp module) {
  SmallVector<Operation *> ops = collect<Operation *>(module);
  llvm::erase_if(ops, [](Operation *op) {
    return !op->getName().getStringRef().starts_with("gpu.subgroup_mma_");
  });
  if (ops.empty())
    return success();
  module.getContext()->loadDialect<scf::SCFDialect, vector::VectorDialect>();
  for (Operation *op : ops) {
    if (failed(checkForm(op)))
      return failure();
    Builder builder(op->getLoc(), op);
    using namespace gpu;
    Value result =
        llvm::TypeSwitch<Operation *, Value>(op)
            .Case<SubgroupMmaLoadMatrixOp, SubgroupMmaStoreMatrixOp, SubgroupMmaComputeOp,
                  SubgroupMmaConstantMatrixOp, SubgroupMmaElementwiseOp,
                  SubgroupMmaExtractThreadLocalOp, SubgroupMmaInsertThreadLocalOp>(
                [&](auto typed) { return lower(builder, typed); });
    if (result)
      op->getResult(0).replaceAllUsesWith(retype(builder, result, op->getResult(0).getType()));
    op->erase();
  }
  // Loops, branches and calls may carry matrices.
  AttrTypeReplacer replacer;
  replacer.addReplacement([](gpu::MMAMatrixType type) -> Type { return fragmentType(type); });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  for (auto cast : collect<UnrealizedConversionCastOp>(module))
    if (llvm::equal(cast.getOperandTypes(), cast.getResultTypes()))
      replace(cast, cast.getOperands());
  return success();
}

} // namespace mlirjit::kernels
