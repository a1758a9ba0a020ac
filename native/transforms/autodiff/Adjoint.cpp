#include "transforms/autodiff/Adjoint.h"

#include "transforms/autodiff/Forward.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {

Adjoint Adjoint::fromStored(Builder &builder, Value value) {
  Type bits = builder.getIntegerType(getElementTypeOrSelf(value).getIntOrFloatBitWidth());
  Expr number(builder, value);
  return {value, number.bitcast(bits) != number.real(noAdjoint).bitcast(bits), true, value};
}

Value Adjoint::toStored(Builder &builder) const {
  if (stored)
    return stored;
  // Adding zero turns a live -0 into +0, so that it is not taken for `noAdjoint`.
  Expr number = Expr(builder, raw) + 0;
  return isLive ? Expr(builder, isLive).select(number, number.real(noAdjoint)) : number;
}

Adjoint Adjoint::none(Builder &builder, Type type) {
  Value zero = real(builder, type, noAdjoint);
  return {zero, broadcastLike(builder, Expr::boolean(builder, false), zero), true, zero};
}

Expr Adjoint::cleaned(Builder &builder) const {
  Expr number(builder, raw);
  return isClean || !isLive ? number : Expr(builder, isLive).select(number, number.real(noAdjoint));
}

Expr Adjoint::liveness(Builder &builder) const {
  return {builder, isLive ? isLive : broadcastLike(builder, Expr::boolean(builder, true), raw)};
}

Adjoint Adjoint::plus(Builder &builder, const Adjoint &other) const {
  if (isLive == other.isLive)
    return {Expr(builder, raw) + Expr(builder, other.raw), isLive, isClean && other.isClean};
  Value either =
      isLive && other.isLive ? (liveness(builder) | other.liveness(builder)).get() : Value();
  return {cleaned(builder) + other.cleaned(builder), either, true};
}

Adjoint Adjoint::through(Builder &builder, const Partial &partial, Type operand) const {
  if (!partial.factor && !partial.gate && operand == raw.getType())
    return *this;
  Value live = !partial.gate ? isLive
               : !isLive     ? partial.gate
                             : (liveness(builder) & Expr(builder, partial.gate)).get();
  return {partial.times(builder, raw, /*isReverse=*/true).cast(getElementTypeOrSelf(operand)),
          live};
}

std::optional<Adjoint> Adjoints::of(Value value) const {
  auto found = known.find(value);
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

Adjoint Adjoints::orNone(Builder &builder, Value value) const {
  return known.contains(value) ? known.at(value) : Adjoint::none(builder, value.getType());
}

void Adjoints::add(Builder &builder, Value value, const Adjoint &term) {
  auto [entry, isNew] = known.try_emplace(value, term);
  if (!isNew)
    entry->second = entry->second.plus(builder, term);
  // An scf.if is replaced when it gains results, which would leave this handle dangling. A no-op
  // select has a use that is updated.
  for (Value *part : {&entry->second.raw, &entry->second.isLive, &entry->second.stored})
    if (*part && part->getDefiningOp<scf::IfOp>())
      *part = arith::SelectOp::create(builder, Expr::boolean(builder, true).get(), *part, *part);
}

void ifAnyIsLive(Builder &builder, ValueRange shadows, function_ref<void()> body) {
  Expr zero(builder, arith::ConstantOp::create(builder, builder.getI32IntegerAttr(0)));
  Value found = allocate(builder, {}, zero.type());
  memref::StoreOp::create(builder, zero.get(), found);
  auto test = [&](OpBuilder &, Location, ValueRange at) {
    Expr isLive = Adjoint::fromStored(builder, at[0]).liveness(builder);
    linalg::YieldOp::create(builder, (Expr(builder, at[1]) | isLive.cast(zero.type())).get());
  };
  for (Value shadow : shadows) {
    int64_t rank = cast<MemRefType>(shadow.getType()).getRank();
    SmallVector<AffineMap> maps = {builder.getMultiDimIdentityMap(rank),
                                   AffineMap::get(rank, 0, builder.getContext())};
    SmallVector<utils::IteratorType> loops(rank, utils::IteratorType::reduction);
    marked(linalg::GenericOp::create(builder, shadow, found, maps, loops, test), marks::apart);
  }
  branch(builder, Expr(builder, memref::LoadOp::create(builder, found)) != 0, body);
}

void pack(Builder &builder, const Adjoint &adjoint, Values &into) {
  into.push_back(adjoint.cleaned(builder));
  into.push_back(adjoint.liveness(builder));
}

Adjoint unpack(ValueRange all, size_t position) {
  return {all[2 * position], all[2 * position + 1], true};
}

} // namespace mlirjit::autodiff
