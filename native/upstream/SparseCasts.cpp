// A sparse tensor's positions and coordinates are unsigned. The sparsifier's code generator extends
// them by their sign, and truncates them unchecked.
#include "support/Faults.h"
#include "upstream/Wrap.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlirjit {

// No integer here is an element, since `lower-sparse-rearrangements` has converted those.
WRAP(Value, sparseCast, OpBuilder &outer, Location location, Value value, Type type) {
  if (value.getType() == type || !value.getType().isSignlessIntOrIndex() ||
      !type.isSignlessIntOrIndex())
    return real_sparseCast(outer, location, value, type);
  Builder builder(location, outer);
  auto widthOf = [](Type own) { return own.isIndex() ? 64 : own.getIntOrFloatBitWidth(); };
  unsigned from = widthOf(value.getType()), to = widthOf(type);
  if (from == to)
    return real_sparseCast(outer, location, value, type);
  if (!value.getType().isIndex())
    value = builder.createOrFold<arith::IndexCastUIOp>(builder.getIndexType(), value);
  if (to < from) {
    Expr fits = Expr(builder, value) < int64_t(1) << to;
    // The conversion that is under way would reject an op of our dialect, if it heard of it.
    Builder unheard = builder;
    unheard.setListener(nullptr);
    emitRequire(unheard, fits, MLIRJIT_FAULT_OVERFLOW,
                "{0} does not fit a sparse tensor's posWidth or crdWidth", value);
  }
  return type.isIndex() ? value : builder.createOrFold<arith::IndexCastOp>(type, value);
}

} // namespace mlirjit
