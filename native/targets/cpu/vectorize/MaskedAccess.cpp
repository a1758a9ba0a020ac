#include "targets/cpu/vectorize/MaskedAccess.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

Value activeLanes(const MaskedAccess &access) {
  return access.mask ? access.mask
                     : access.lanes.broadcast(Expr::boolean(access.lanes.builder, true));
}

Values contiguous(const MaskedAccess &access, Value start) {
  auto &[lanes, memory, mask, stored] = access;
  Type element = getElementTypeOrSelf(memory);
  if (stored)
    return unchecked<vector::MaskedStoreOp>(lanes.builder, memory, start, activeLanes(access),
                                            stored),
           Values();
  return {unchecked<vector::MaskedLoadOp>(lanes.builder, lanes.of(element), memory, start,
                                          activeLanes(access), lanes.zeros(element))};
}

} // namespace

Values MaskedAccess::byLanes(Expr start, Expr stride) const {
  Values loaded;
  for (int64_t lane = 0; lane < lanes.width; ++lane) {
    Value at = start + stride * lane;
    if (stored)
      unchecked<memref::StoreOp>(lanes.builder,
                                 vector::ExtractOp::create(lanes.builder, stored, lane).getResult(),
                                 memory, at);
    else
      loaded.push_back(unchecked<memref::LoadOp>(lanes.builder, memory, at));
  }
  if (stored)
    return {};
  return {vector::FromElementsOp::create(lanes.builder, lanes.of(loaded[0].getType()), loaded)};
}

Values MaskedAccess::consecutive(Expr start) const { return contiguous(*this, start); }

Values MaskedAccess::scattered(Expr start, Expr offsets) const {
  Type element = getElementTypeOrSelf(memory);
  if (stored)
    return unchecked<vector::ScatterOp>(lanes.builder, Type(), memory, start.get(), offsets.get(),
                                        activeLanes(*this), stored),
           Values();
  return {unchecked<vector::GatherOp>(lanes.builder, lanes.of(element), memory, start.get(),
                                      offsets.get(), activeLanes(*this), lanes.zeros(element))};
}

Values MaskedAccess::strided(const Cpu &cpu, Expr holds, Expr start, Expr stride,
                             function_ref<Values()> otherwise) const {
  Builder &builder = lanes.builder;
  auto withMask = [&] {
    return choose(
        builder, holds & (stride == 1), [&] { return contiguous(*this, start); }, otherwise);
  };
  if (cpu.hasMaskRegisters)
    return withMask();
  // Most vectors have all their lanes active, and a test for that is cheaper than the mask.
  Expr isFull = mask ? lanes.bitsOf(mask) == -1 : Expr::boolean(builder, true);
  auto withoutMask = [&] {
    return choose(
        builder, stride == 1, [&] { return contiguous({lanes, memory, nullptr, stored}, start); },
        [&] { return byLanes(start, stride); });
  };
  return choose(builder, holds & isFull, withoutMask,
                [&] { return mask ? withMask() : otherwise(); });
}

} // namespace mlirjit
