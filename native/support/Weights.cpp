#include "support/Weights.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace mlirjit {

std::optional<size_t> weightNumber(Attribute value) {
  auto resource = dyn_cast_or_null<DenseResourceElementsAttr>(value);
  if (!resource || resource.getRawHandle().getBlob())
    return std::nullopt;
  // A context that has seen the name before adds a suffix to it.
  StringRef name = resource.getRawHandle().getKey();
  size_t number;
  return name.consume_front(weightPrefix) && !name.consumeInteger(10, number)
             ? std::optional(number)
             : std::nullopt;
}

TypedAttr weightAttr(ShapedType type, size_t number) {
  auto &manager = DenseResourceElementsHandle::getManagerInterface(type.getContext());
  return DenseResourceElementsAttr::get(type, manager.insert((weightPrefix + Twine(number)).str()));
}

uint64_t byteCount(Type type) {
  if (auto shaped = dyn_cast<ShapedType>(type); shaped && shaped.hasStaticShape()) {
    uint64_t bytes = byteCount(shaped.getElementType());
    for (int64_t size : shaped.getShape())
      bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
    return bytes;
  }
  if (auto complex = dyn_cast<ComplexType>(type))
    return 2 * byteCount(complex.getElementType());
  return type.isIntOrFloat() ? llvm::PowerOf2Ceil(llvm::divideCeil(type.getIntOrFloatBitWidth(), 8))
                             : 8;
}

std::optional<PanelLayout> PanelLayout::of(AffineMap map) {
  // A loop and its divisor, which is 1 for a plain loop and 0 for any other expression.
  auto quotient = [](AffineExpr subscript) -> std::pair<unsigned, int64_t> {
    auto division = dyn_cast<AffineBinaryOpExpr>(subscript);
    auto loop = dyn_cast<AffineDimExpr>(division ? division.getLHS() : subscript);
    auto divisor = division ? dyn_cast<AffineConstantExpr>(division.getRHS()) : nullptr;
    if (!loop || (division && (!divisor || division.getKind() != AffineExprKind::FloorDiv)))
      return {0, 0};
    return {loop.getPosition(), division ? divisor.getValue() : 1};
  };
  ArrayRef<AffineExpr> subscripts = map.getResults();
  if (subscripts.size() < 3)
    return std::nullopt;
  bool isGrouped = subscripts.drop_back().back().getKind() == AffineExprKind::Mod;
  ArrayRef<AffineExpr> middle = subscripts.drop_front().drop_back(1 + isGrouped);
  if (middle.empty())
    return std::nullopt;
  PanelLayout layout;
  std::tie(layout.column, layout.width) = quotient(subscripts.front());
  std::tie(layout.depth, layout.group) = quotient(middle.back());
  for (AffineExpr subscript : middle.drop_back())
    layout.others.push_back(quotient(subscript).first);
  llvm::SmallDenseSet<unsigned> loops{layout.column, layout.depth};
  loops.insert_range(layout.others);
  bool matches = layout.width > 1 && layout.group > 0 && loops.size() == middle.size() + 1 &&
                 layout.map(map.getContext(), map.getNumDims()) == map;
  return matches ? std::optional(layout) : std::nullopt;
}

AffineMap PanelLayout::map(MLIRContext *context, unsigned loops) const {
  AffineExpr n = getAffineDimExpr(column, context), k = getAffineDimExpr(depth, context);
  SmallVector<AffineExpr> subscripts{n.floorDiv(width)};
  for (unsigned loop : others)
    subscripts.push_back(getAffineDimExpr(loop, context));
  subscripts.append({k.floorDiv(group), n % width});
  if (group > 1)
    subscripts.push_back(k % group);
  return AffineMap::get(loops, 0, subscripts, context);
}

} // namespace mlirjit
