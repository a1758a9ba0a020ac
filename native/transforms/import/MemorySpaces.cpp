// A CPU has one memory, and nothing that copies in the background.
#include "transforms/import/Import.h"

#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The indices of the element that is `distance` after `start`, in row-major order. The first index
/// takes all that is carried, so an access past the end fails its check.
SmallVector<Value> indicesAfter(Builder &builder, Value memref, ValueRange start, Expr distance) {
  SmallVector<Value> indices(start);
  for (int64_t axis = int64_t(indices.size()) - 1; axis >= 0; --axis) {
    Expr at = Expr(builder, start[axis]) + distance, size = Expr::dim(builder, memref, axis).max(1);
    distance = at / size;
    indices[axis] = axis ? at % size : at;
  }
  return indices;
}

int64_t spaceNumber(Value memref) {
  auto number = dyn_cast_or_null<IntegerAttr>(cast<MemRefType>(memref.getType()).getMemorySpace());
  return number ? number.getValue().getSExtValue() : 0;
}

void copyAtOnce(memref::DmaStartOp op) {
  Value source = op.getSrcMemRef(), target = op.getDstMemRef();
  if (getElementTypeOrSelf(source) != getElementTypeOrSelf(target))
    return;
  Builder builder(op.getLoc(), op);
  auto body = [&](OpBuilder &, Location, Value counter, ValueRange) {
    Expr from(builder, counter), to = from;
    // The stride applies to the slower memory, which has the lower number.
    if (op.isStrided()) {
      Expr chunk(builder, op.getNumElementsPerStride()), stride(builder, op.getStride());
      Expr &slower = spaceNumber(source) <= spaceNumber(target) ? from : to;
      slower = slower / chunk * stride + slower % chunk;
    }
    Value element = memref::LoadOp::create(builder, source,
                                           indicesAfter(builder, source, op.getSrcIndices(), from));
    memref::StoreOp::create(builder, element, target,
                            indicesAfter(builder, target, op.getDstIndices(), to));
    scf::YieldOp::create(builder);
  };
  scf::ForOp::create(builder, Expr::index(builder, 0), op.getNumElements(), Expr::index(builder, 1),
                     ValueRange(), body);
  op.erase();
}

} // namespace

void lowerDma(ModuleOp module) {
  module.getContext()->loadDialect<arith::ArithDialect, scf::SCFDialect>();
  module.walk(copyAtOnce);
  module.walk([](memref::DmaWaitOp wait) { wait.erase(); });
}

void dropMemorySpaces(ModuleOp module) {
  AttrTypeReplacer types;
  types.addReplacement([](BaseMemRefType type) -> Type {
    // A space of some dialect, such as ptr, means something to that dialect's ops.
    if (!isa_and_nonnull<IntegerAttr, StringAttr>(type.getMemorySpace()))
      return type;
    if (auto ranked = dyn_cast<MemRefType>(type))
      return MemRefType(MemRefType::Builder(ranked).setMemorySpace(nullptr));
    return UnrankedMemRefType::get(type.getElementType(), nullptr);
  });
  types.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                     /*replaceTypes=*/true);
  module.walk([](memref::MemorySpaceCastOp cast) {
    if (cast.getType() == cast.getSource().getType())
      replace(cast, cast.getSource());
  });
}

} // namespace mlirjit
