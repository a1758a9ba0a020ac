#include "transforms/autodiff/Stencil.h"

#include "analysis/CostModel.h"
#include "analysis/Polynomial.h"
#include "transforms/autodiff/Adjoint.h"
#include "transforms/autodiff/Forward.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

Value viewAt(Builder &builder, Value memory, Expr offset, ArrayRef<Expr> sizes,
             ArrayRef<OpFoldResult> strides) {
  auto mixed = llvm::map_to_vector(sizes, [](Expr size) { return getAsOpFoldResult(size.get()); });
  return marked(memref::ReinterpretCastOp::create(builder, memory, OpFoldResult(offset.get()),
                                                  mixed, strides),
                marks::safe);
}

Expr timesFactor(Builder &builder, Value stored, double factor) {
  Adjoint adjoint = Adjoint::fromStored(builder, stored);
  Partial scaling{factor == 1 ? Value() : real(builder, stored.getType(), factor)};
  return {builder, adjoint.through(builder, scaling, stored.getType()).toStored(builder)};
}

} // namespace

Gather::Gather(Value view) : first(view.getDefiningOp<memref::ReinterpretCastOp>()) {}

bool Gather::add(Value view, double factor) {
  auto cast = view.getDefiningOp<memref::ReinterpretCastOp>();
  Value root = underlyingBuffer(view);
  if (!first || !cast || root != underlyingBuffer(first) || cast.getType() != first.getType() ||
      !root.getDefiningOp<memref::AllocOp>() ||
      getElementTypeOrSelf(root) != getElementTypeOrSelf(view))
    return false;
  Polynomial rest =
      Polynomial::of(cast.getMixedOffsets()[0]) - Polynomial::of(first.getMixedOffsets()[0]);
  Tap tap{view, {}, factor};
  for (auto [stride, own] : llvm::zip(first.getMixedStrides(), cast.getMixedStrides())) {
    Polynomial step = Polynomial::of(stride);
    if (step != Polynomial::of(own))
      return false;
    // The shift that leaves the least: the fewest terms, and then the smallest constant.
    auto distance = [&](int64_t shift) {
      Polynomial left = rest - step * shift;
      return std::pair(left.atoms().size(), std::abs(left.constant().value_or(0)));
    };
    int64_t best = 0;
    for (int64_t shift = -2 * cost::maxStencilReach; shift <= 2 * cost::maxStencilReach; ++shift)
      best = distance(shift) < distance(best) ? shift : best;
    tap.shifts.push_back(best);
    rest = rest - step * best;
  }
  return rest == 0 && (taps.push_back(tap), true);
}

Value Gather::partOfTerms(Builder &builder, ArrayRef<Expr> starts, ArrayRef<Expr> sizes) {
  SmallVector<OpFoldResult> strides(sizes.size());
  Expr step = Expr::index(builder, 1), offset = step.integer(0);
  for (size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = getAsOpFoldResult(step.get());
    offset = offset + starts[axis] * step;
    step = step * Expr::dim(builder, padded, axis);
  }
  return viewAt(builder, padded, offset, sizes, strides);
}

Value Gather::allocateTerms(Builder &builder) {
  SmallVector<Expr> sizes, starts, whole;
  for (auto [axis, size] : llvm::enumerate(first.getMixedSizes())) {
    auto shifts = llvm::map_to_vector(taps, [&](const Tap &tap) { return tap.shifts[axis]; });
    least.push_back(*llvm::min_element(shifts));
    reach.push_back(*llvm::max_element(shifts) - least.back());
    sizes.push_back(Expr::index(builder, size));
    starts.push_back(Expr::index(builder, reach.back()));
    whole.push_back(sizes.back() + 2 * reach.back());
  }
  padded = allocate(builder, Values(whole.begin(), whole.end()), getElementTypeOrSelf(first));
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    SmallVector<Expr> corner(sizes.size(), Expr::index(builder, 0)), slab = whole;
    slab[axis] = starts[axis];
    for (Expr start : {corner[axis], starts[axis] + sizes[axis]}) {
      corner[axis] = start;
      if (reach[axis])
        marked(fill(builder, partOfTerms(builder, corner, slab), noAdjoint), marks::rolled);
    }
  }
  return terms = partOfTerms(builder, starts, sizes);
}

void Gather::emit(Builder &builder) {
  Value root = underlyingBuffer(first);
  SmallVector<OpFoldResult> strides = first.getMixedStrides();
  // The box around all the views must be in the buffer, and must not overlap itself.
  SmallVector<Expr> sizes;
  Expr offset = Expr::index(builder, first.getMixedOffsets()[0]), extent = offset.integer(1);
  Expr isWhole = Expr::boolean(builder, true);
  for (size_t axis = strides.size(); axis-- > 0;) {
    Expr stride = Expr::index(builder, strides[axis]),
         size = Expr::index(builder, first.getMixedSizes()[axis]);
    isWhole = isWhole & (size > 0) & (stride >= extent);
    sizes.insert(sizes.begin(), size + reach[axis]);
    offset = offset + stride * least[axis];
    extent = extent + stride * (sizes.front() - 1);
  }
  isWhole =
      isWhole & (offset >= 0) & (offset + extent <= Expr::dim(builder, spanOf(builder, root), 0));

  auto together = [&] {
    Values inputs = llvm::map_to_vector(taps, [&](const Tap &tap) {
      SmallVector<Expr> starts;
      for (auto [shift, lowest, margin] : llvm::zip(tap.shifts, least, reach))
        starts.push_back(Expr::index(builder, margin - (shift - lowest)));
      return partOfTerms(builder, starts, sizes);
    });
    mapInto(builder, inputs, viewAt(builder, root, offset, sizes, strides), [&](ValueRange at) {
      Expr sum(builder, at.back());
      for (auto [tap, term] : llvm::zip(taps, at))
        sum = sum + timesFactor(builder, term, tap.factor);
      return sum;
    });
  };
  branch(builder, isWhole, together, [&] {
    for (const Tap &tap : taps)
      marked(mapInto(builder, terms, tap.view,
                     [&](ValueRange at) {
                       return Expr(builder, at[1]) + timesFactor(builder, at[0], tap.factor);
                     }),
             marks::scalar);
  });
}

} // namespace mlirjit::autodiff
