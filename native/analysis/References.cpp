#include "analysis/References.h"

#include "analysis/Aliases.h"
#include "analysis/OverlapChecks.h"
#include "analysis/Sizes.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

struct StridedLayout {
  Polynomial offset;
  SmallVector<Polynomial> strides;
};

/// The one op that reads this property of `memref`, placed just after its definition. Polynomials
/// compare their atoms by identity, so each size and stride must have a single name.
template <typename Op>
Op readerOf(Value memref, function_ref<bool(Op)> matches, function_ref<Op(Builder &)> create) {
  Builder builder(memref.getLoc(), memref.getContext());
  builder.setInsertionPointAfterValue(memref);
  SmallVector<Op> found;
  for (Operation *user : memref.getUsers())
    if (auto op = dyn_cast<Op>(user); op && matches(op))
      found.push_back(op);
  Op *named = llvm::find_if(found, [](Op op) { return op->hasAttr(marks::canonical); });
  Op chosen = named == found.end() ? marked(create(builder), marks::canonical) : *named;
  for (Op other : found)
    if (other != chosen)
      other->replaceAllUsesWith(chosen);
  return chosen;
}

memref::ExtractStridedMetadataOp metadataOf(Value memref) {
  using Op = memref::ExtractStridedMetadataOp;
  return readerOf<Op>(
      memref, [](Op) { return true; },
      [&](Builder &builder) { return Op::create(builder, memref); });
}

StridedLayout layoutOf(Value memref) {
  StridedLayout layout;
  if (auto view = memref.getDefiningOp<memref::ReinterpretCastOp>())
    return {Polynomial::of(view.getMixedOffsets()[0]),
            llvm::map_to_vector(view.getMixedStrides(), Polynomial::of)};
  if (auto view = memref.getDefiningOp<memref::SubViewOp>()) {
    StridedLayout whole = layoutOf(view.getSource());
    layout.offset = whole.offset;
    llvm::SmallBitVector dropped = view.getDroppedDims();
    for (auto [axis, stride] : llvm::enumerate(whole.strides)) {
      layout.offset = layout.offset + Polynomial::of(view.getMixedOffsets()[axis]) * stride;
      if (!dropped[axis])
        layout.strides.push_back(Polynomial::of(view.getMixedStrides()[axis]) * stride);
    }
    return layout;
  }
  auto type = cast<MemRefType>(memref.getType());
  auto [strides, offset] = type.getStridesAndOffset();
  if (auto view = memref.getDefiningOp<memref::CastOp>();
      view && isa<MemRefType>(view.getSource().getType())) {
    layout = layoutOf(view.getSource());
    for (auto [known, stride] : llvm::zip(strides, layout.strides))
      stride = ShapedType::isStatic(known) ? Polynomial(known) : stride;
    return layout;
  }
  layout.offset =
      ShapedType::isStatic(offset) ? offset : Polynomial::atom(metadataOf(memref).getOffset());
  layout.strides.resize(strides.size());
  for (size_t axis = strides.size(); axis-- > 0;)
    layout.strides[axis] = ShapedType::isStatic(strides[axis]) ? strides[axis]
                           : type.getLayout().isIdentity()
                               ? layout.strides[axis + 1] * sizeOfAxis(memref, axis + 1)
                               : Polynomial::atom(metadataOf(memref).getStrides()[axis]);
  return layout;
}

/// Returns `quotient` and `rest`, such that `number` is `quotient * divisor + rest`.
std::pair<Polynomial, Polynomial> divide(const Polynomial &number, const Polynomial &divisor) {
  const Polynomial::Term &lead = *llvm::max_element(
      divisor.getTerms(), [](auto &a, auto &b) { return a.atoms.size() < b.atoms.size(); });
  Polynomial quotient;
  for (const Polynomial::Term &term : number.getTerms()) {
    Polynomial::Atoms left = term.atoms;
    bool divides = term.factor % lead.factor == 0 && llvm::all_of(lead.atoms, [&](Value atom) {
                     Value *found = llvm::find(left, atom);
                     return found != left.end() && (left.erase(found), true);
                   });
    Polynomial part = divides ? term.factor / lead.factor : 0;
    for (Value atom : left)
      part = part * Polynomial::atom(atom);
    quotient = quotient + part;
  }
  return {quotient, number - quotient * divisor};
}

/// The memref from outside `scope` that holds all the elements of `memref`, or null.
Value enclosingMemRef(Value memref, Operation *scope) {
  while (isDefinedIn(memref, scope)) {
    Operation *view = memref.getDefiningOp();
    // Only the frontend's casts are sure to stay within their source.
    if (!keepsBasePointer(view) ||
        (isa<memref::ReinterpretCastOp>(view) && !view->hasAttr(marks::safe)))
      return nullptr;
    memref = view->getOperand(0);
  }
  auto type = dyn_cast<MemRefType>(memref.getType());
  auto view = memref.getDefiningOp<memref::ReinterpretCastOp>();
  return type && type.isStrided() && !(view && hasNoTrueSize(view)) ? memref : Value();
}

} // namespace

bool keepsBasePointer(Operation *op) {
  return isa_and_nonnull<memref::ReinterpretCastOp, memref::SubViewOp, memref::CastOp>(op) &&
         isa<MemRefType>(op->getOperand(0).getType());
}

Value baseOf(Value memref) {
  while (keepsBasePointer(memref.getDefiningOp()))
    memref = memref.getDefiningOp()->getOperand(0);
  return memref;
}

Value flatBufferOf(Builder &builder, Value base) {
  OpFoldResult size = Expr::index(builder, boundlessSize).get(), one = builder.getIndexAttr(1);
  return marked(memref::ReinterpretCastOp::create(
                    builder, MemRefType::get(ShapedType::kDynamic, getElementTypeOrSelf(base)),
                    base, builder.getIndexAttr(0), ArrayRef(size), ArrayRef(one)),
                marks::safe);
}

void nameSizesAndStrides(Operation *root) {
  for (Operation *op : collect<Operation *>(root)) {
    auto dim = dyn_cast<memref::DimOp>(op);
    auto type = dim ? dyn_cast<MemRefType>(dim.getSource().getType()) : nullptr;
    if (int64_t axis = type ? dim.getConstantIndex().value_or(-1) : -1;
        axis >= 0 && axis < type.getRank() && !dim->hasAttr(marks::canonical)) {
      Builder builder(op->getLoc(), op);
      dim.replaceAllUsesWith(sizeOfAxis(dim.getSource(), axis).emit(builder, dim.getType()).get());
    } else if (auto layout = dyn_cast<memref::ExtractStridedMetadataOp>(op)) {
      metadataOf(layout.getSource());
    }
  }
}

Value accessedMemRef(Operation *access) { return access->getOperand(isa<memref::StoreOp>(access)); }

OperandRange accessedIndices(Operation *access) {
  return access->getOperands().drop_front(1 + isa<memref::StoreOp>(access));
}

Polynomial sizeOfAxis(Value memref, unsigned axis) {
  auto type = cast<MemRefType>(memref.getType());
  if (!type.isDynamicDim(axis))
    return type.getDimSize(axis);
  if (auto view = memref.getDefiningOp<memref::ReinterpretCastOp>())
    return Polynomial::of(view.getMixedSizes()[axis]);
  if (auto view = memref.getDefiningOp<memref::SubViewOp>())
    return Polynomial::of(view.getSizes()[type.getDynamicDimIndex(axis)]);
  if (auto view = memref.getDefiningOp<memref::CastOp>();
      view && isa<MemRefType>(view.getSource().getType()))
    return sizeOfAxis(view.getSource(), axis);
  if (isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(memref.getDefiningOp()))
    return Polynomial::of(memref.getDefiningOp()->getOperand(type.getDynamicDimIndex(axis)));
  return Polynomial::atom(readerOf<memref::DimOp>(
      memref, [&](memref::DimOp dim) { return dim.getConstantIndex() == int64_t(axis); },
      [&](Builder &builder) { return memref::DimOp::create(builder, memref, axis); }));
}

Polynomial addressOfAccess(Operation *access) {
  StridedLayout layout = layoutOf(accessedMemRef(access));
  for (auto [index, stride] : llvm::zip(accessedIndices(access), layout.strides))
    layout.offset = layout.offset + Polynomial::of(index) * stride;
  return layout.offset;
}

References::References(Operation *root, Operation *scope, Preconditions &preconditions)
    : scope(scope), preconditions(preconditions) {
  root->walk([&](Operation *op) {
    if (!isa<memref::LoadOp, memref::StoreOp>(op))
      return;
    Value memref = accessedMemRef(op);
    Reference reference{op, memref, baseOf(memref), isa<memref::StoreOp>(op), addressOfAccess(op),
                        {}, {}};
    for (auto [axis, index] : llvm::enumerate(accessedIndices(op))) {
      Polynomial at = Polynomial::of(index);
      reference.subscripts.push_back(at);
      reference.bounds.append({at, sizeOfAxis(memref, axis) - at - 1});
    }
    positions[op] = references.size();
    references.push_back(std::move(reference));
  });
  llvm::MapVector<Value, Group> groups;
  for (Reference &reference : references)
    groups[reference.buffer].push_back(&reference);
  for (auto &[buffer, group] : groups)
    if (llvm::any_of(group, [](Reference *each) { return each->writes; }))
      findSubscripts(group);
  for (Reference &reference : references)
    if (reference.writes)
      written.insert(reference.buffer);
}

ArrayRef<Reference> References::in(Operation *op) const {
  auto isInside = [&](const Reference &each) { return op->isAncestor(each.op); };
  return all().drop_until(isInside).take_while(isInside);
}

void References::findSubscripts(Group &group) {
  auto isInvariant = [&](Reference *each) { return !isDefinedIn(each->memref, scope); };
  auto isTestable = [&](Reference *each) {
    return enclosingMemRef(each->memref, scope) == each->memref;
  };
  bool isOneView =
      llvm::all_of(group, [&](Reference *each) { return each->memref == group[0]->memref; });
  if (isOneView && (isInvariant(group[0]) || group[0]->memref == group[0]->buffer)) {
    for (size_t axis = group[0]->subscripts.size(); axis-- > 0;)
      delinearize(group, axis);
    return;
  }
  if (splitByStrides(group))
    return;
  SmallVector<Reference, 0> own =
      llvm::map_to_vector<0>(group, [](Reference *each) { return *each; });
  for (Reference *each : group)
    each->subscripts = {each->address};
  if (delinearize(group, 0) || !llvm::all_of(group, isTestable))
    return;
  // These views are taken for separate arrays, if a test at run time finds them so.
  Builder builder(scope->getLoc(), scope);
  for (Reference *store : group)
    for (Reference *other : group)
      if (store->writes && store->memref != other->memref &&
          preconditions.apartViews.insert({store->memref, other->memref}).second)
        preconditions.add(
            checkNoOverlap(builder, store->memref, other->memref, /*mayCoincide=*/false).get());
  preconditions.mayFailWithoutFault = true;
  for (auto [each, before] : llvm::zip(group, own)) {
    each->subscripts = before.subscripts;
    each->buffer = each->memref;
  }
}

/// For views of a buffer whose strides are unknown numbers: the factor of each is a subscript.
bool References::splitByStrides(Group &group) {
  Value buffer = group[0]->buffer;
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type || type.getLayout().isIdentity() || !type.isStrided() || isDefinedIn(buffer, scope))
    return false;
  StridedLayout layout = layoutOf(buffer);
  Facts needed;
  SmallVector<SmallVector<Polynomial, 2>> found;
  for (Reference *each : group) {
    Polynomial rest = each->address - layout.offset;
    SmallVector<Polynomial, 2> &subscripts = found.emplace_back(layout.strides.size());
    for (bool isConstant : {false, true})
      for (auto [axis, stride] : llvm::enumerate(layout.strides))
        if (stride.constant().has_value() == isConstant && stride != 0)
          std::tie(subscripts[axis], rest) = divide(rest, stride);
    for (auto [axis, subscript] : llvm::enumerate(subscripts)) {
      auto proof = proveInRange(subscript, sizeOfAxis(buffer, axis), each->op, scope, each->bounds);
      if (!proof || rest != 0)
        return false;
      llvm::append_range(needed, *proof);
    }
  }
  preconditions.add(needed);
  for (auto [each, subscripts] : llvm::zip(group, found)) {
    each->subscripts = subscripts;
    each->memref = buffer;
  }
  return true;
}

/// Splits a subscript such as `i * n + j` into `i` and `j`, where `j` is shown to be below `n`.
/// Returns whether all the subscripts are then linear.
bool References::delinearize(Group &group, unsigned axis) {
  // The length of a row is the least factor of a varying atom that is not a number.
  std::optional<Polynomial> length;
  for (Reference *each : group) {
    for (Value atom : each->subscripts[axis].atoms()) {
      Polynomial slope = each->subscripts[axis].split(atom).first;
      if (isDefinedIn(atom, scope) && !slope.constant() &&
          (!length || slope.degree() < length->degree()) && slope.isDefinedOutside(scope))
        length = isDoubtful(slope) ? slope * -1 : slope;
    }
  }
  if (!length)
    return true;
  // In `2 * i * n`, rows are `n` long, unless they hold pairs.
  int64_t common = 0;
  for (const Polynomial::Term &term : length->getTerms())
    common = std::gcd(common, term.factor);
  SmallVector<Polynomial, 2> lengths = {*length};
  if (common > 1)
    lengths.push_back(divide(*length, common).first);
  for (const Polynomial &row : lengths) {
    Facts needed;
    SmallVector<std::pair<Polynomial, Polynomial>, 0> parts;
    for (Reference *each : group) {
      auto [quotient, rest] = divide(each->subscripts[axis], row);
      // In `i * n + n - 1 - j`, the lone `n` belongs to the column.
      for (int64_t borrowed : {0, 1, -1}) {
        auto proof = proveInRange(rest + row * borrowed, row, each->op, scope, each->bounds);
        if (!proof || llvm::any_of(*proof, isDoubtful))
          continue;
        llvm::append_range(needed, *proof);
        parts.emplace_back(quotient - borrowed, rest + row * borrowed);
        break;
      }
    }
    if (parts.size() != group.size())
      continue;
    preconditions.add(needed);
    for (auto [each, part] : llvm::zip(group, parts)) {
      each->subscripts[axis] = part.first;
      each->subscripts.push_back(part.second);
    }
    return group[0]->subscripts.size() < 8 && delinearize(group, axis);
  }
  return false;
}

std::optional<Expr> References::checkBuffersAreApart(Builder &builder) const {
  SetVector<std::pair<Value, Value>> extents;
  for (const Reference &reference : references)
    if (!isDefinedIn(reference.buffer, scope))
      extents.insert({reference.buffer, enclosingMemRef(reference.memref, scope)});
  Expr apart = Expr::boolean(builder, true);
  for (auto [position, one] : llvm::enumerate(extents)) {
    // Subscripts that come from addresses need no such test, and those of a dense array pass it.
    if (one.second && isWritten(one.first))
      apart = apart & checkNoSelfOverlap(builder, one.second);
    for (auto other : extents.getArrayRef().take_front(position)) {
      if (one.first == other.first || !(isWritten(one.first) || isWritten(other.first)) ||
          !mayAlias(one.first, other.first))
        continue;
      if (!one.second || !other.second)
        return std::nullopt;
      apart = apart & checkNoOverlap(builder, one.second, other.second, /*mayCoincide=*/false);
    }
  }
  return apart;
}

} // namespace mlirjit
