// Copy elision. `y[...] = f(x)` must act as if all of x were read first, so the frontend computes
// into a temporary and copies that. When x and y do not overlap, the op can write to y directly.
#include "targets/cpu/linalg/Loops.h"

#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/linalg/Operands.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The op just before the copy, if it writes the copied temporary and nothing else uses that.
linalg::GenericOp findProducer(memref::CopyOp copy) {
  auto op = dyn_cast_or_null<linalg::GenericOp>(copy->getPrevNode());
  auto temporary = copy.getSource().getDefiningOp<memref::AllocOp>();
  if (!op || !temporary || !op->hasAttr(marks::apart) || op->hasAttr(marks::scalar) ||
      op.getNumDpsInits() != 1 || op.getOutputs()[0] != temporary || !isElementwise(op) ||
      !op.getRegionOutputArgs()[0].use_empty() || !llvm::hasNItems(temporary->getUses(), 2) ||
      !llvm::all_of(*op.getBody(), [](Operation &inner) { return isMemoryEffectFree(&inner); }))
    return nullptr;
  return op;
}

/// A type that both the target and a dense temporary can be cast to.
MemRefType commonType(MemRefType target) {
  if (target.getLayout().isIdentity())
    return target;
  SmallVector<int64_t> strides(target.getRank(), ShapedType::kDynamic);
  if (!strides.empty() && target.getStridesAndOffset().first.back() == 1)
    strides.back() = 1;
  return MemRefType::Builder(target).setLayout(
      StridedLayoutAttr::get(target.getContext(), ShapedType::kDynamic, strides));
}

class Forwarder {
public:
  explicit Forwarder(ModuleOp module) : symbols(module) {}

  void forward(linalg::GenericOp op, memref::CopyOp copy) {
    Builder builder(op.getLoc(), op);
    Value target = copy.getTarget();
    Expr apart = Expr::boolean(builder, true);
    AffineMap written = op.getIndexingMapsArray().back();
    for (auto [input, map] : llvm::zip(op.getInputs(), op.getIndexingMapsArray()))
      if (isa<MemRefType>(input.getType()))
        apart = apart & checkNoOverlap(builder, target, input, /*mayCoincide=*/map == written);

    auto whole = copy.getSource().getDefiningOp<memref::AllocOp>();
    SmallVector<Value> sizes;
    for (Value size : whole.getDynamicSizes())
      sizes.push_back(apart.select(Expr::index(builder, 0), {builder, size}));
    Value temporary = memref::AllocOp::create(builder, whole.getType(), sizes);
    MemRefType type = commonType(cast<MemRefType>(target.getType()));
    Value common = builder.createOrFold<memref::CastOp>(type, target);
    Value spare = builder.createOrFold<memref::CastOp>(type, temporary);
    op.getOutputsMutable().assign(
        arith::SelectOp::create(builder, apart.get(), common, spare).getResult());
    builder.setInsertionPoint(copy);
    branch(builder, !apart, [&] {
      func::CallOp::create(builder, copier(whole.getType(), type, op.getLoc()),
                           {temporary, common});
    });
    copy.erase();
    whole.erase();
  }

private:
  /// The fallback copy is a function, shared by type, since each loop adds to compile time.
  func::FuncOp copier(MemRefType source, MemRefType target, Location location) {
    func::FuncOp &known = copiers[{source, target}];
    if (known)
      return known;
    Builder builder(location, location.getContext());
    known = func::FuncOp::create(location, "mlirjit_copy",
                                 builder.getFunctionType({source, target}, {}));
    known.setPrivate();
    known.setNoInline(true);
    symbols.insert(known);
    builder.setInsertionPointToStart(known.addEntryBlock());
    AffineMap identity = builder.getMultiDimIdentityMap(source.getRank());
    SmallVector<utils::IteratorType> iterators(source.getRank(), utils::IteratorType::parallel);
    linalg::GenericOp::create(builder, known.getArgument(0), known.getArgument(1),
                              ArrayRef{identity, identity}, iterators,
                              [&](OpBuilder &, Location, ValueRange elements) {
                                linalg::YieldOp::create(builder, elements.front());
                              })
        ->setAttr(marks::apart, builder.getUnitAttr());
    func::ReturnOp::create(builder);
    return known;
  }

  SymbolTable symbols;
  DenseMap<std::pair<Type, Type>, func::FuncOp> copiers;
};

} // namespace

void forwardCopies(ModuleOp module) {
  Forwarder forwarder(module);
  for (auto copy : collect<memref::CopyOp>(module))
    if (linalg::GenericOp producer = copy->hasAttr(marks::safe) ? findProducer(copy) : nullptr)
      forwarder.forward(producer, copy);
}

} // namespace mlirjit
