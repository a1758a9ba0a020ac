#include "transforms/autodiff/SmallArrays.h"

#include "analysis/CostModel.h"
#include "analysis/Polynomial.h"
#include "analysis/ValueFlow.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "transforms/arrays/Elements.h"
#include "transforms/autodiff/Structured.h"
#include "transforms/nests/Rewrites.h"

#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// An element of a small array: the buffer, and the place in it.
using Element = std::pair<Value, int64_t>;

/// Where a view's elements are in its buffer, if that is fixed.
struct FixedLayout {
  static std::optional<FixedLayout> of(Value view) {
    while (auto cast = view.getDefiningOp<memref::CastOp>())
      view = cast.getSource();
    auto cast = view.getDefiningOp<memref::ReinterpretCastOp>();
    if (!cast)
      return isSmallArray(view) && !isView(view.getDefiningOp())
                 ? std::optional(FixedLayout{
                       0, mlir::cast<MemRefType>(view.getType()).getStridesAndOffset().first})
                 : std::nullopt;
    SmallVector<OpFoldResult> numbers = cast.getMixedStrides();
    numbers.push_back(cast.getMixedOffsets().front());
    SmallVector<int64_t> fixed;
    for (OpFoldResult number : numbers)
      if (std::optional<int64_t> constant = Polynomial::of(number).constant())
        fixed.push_back(*constant);
    if (fixed.size() < numbers.size() ||
        getElementTypeOrSelf(view) != getElementTypeOrSelf(underlyingBuffer(view)))
      return std::nullopt;
    return FixedLayout{fixed.pop_back_val(), fixed};
  }

  int64_t offset;
  SmallVector<int64_t> strides;
};

/// For a load or a store at a fixed place that is in bounds.
std::optional<Element> elementAt(Operation *op) {
  if (!isa<memref::LoadOp, memref::StoreOp>(op))
    return std::nullopt;
  ValueRange place = op->getOperands().drop_front(isa<memref::StoreOp>(op));
  Value root = underlyingBuffer(place[0]);
  std::optional<FixedLayout> layout = isSmallArray(root) ? FixedLayout::of(place[0]) : std::nullopt;
  if (!layout)
    return std::nullopt;
  for (auto [index, stride, size] :
       llvm::zip(place.drop_front(), layout->strides, arrays::typeOf(place[0]).getShape())) {
    int64_t at = Polynomial::of(index).constant().value_or(-1);
    if (at < 0 || at > cost::maxScalarizedElements || (at >= size && !op->hasAttr(marks::safe)))
      return std::nullopt;
    layout->offset += at * stride;
  }
  bool isInside = layout->offset >= 0 && layout->offset < arrays::typeOf(root).getNumElements();
  return isInside ? std::optional(Element{root, layout->offset}) : std::nullopt;
}

/// Unrolls the short loops that index a small array, so that each access has a fixed place.
void unrollIndexingLoops(func::FuncOp function) {
  auto indexesSmallArray = [](Operation *op) {
    return llvm::any_of(op->getOperands(), [&](Value buffer) {
      return isMemRef(buffer) && isSmallArray(underlyingBuffer(buffer)) &&
             underlyingBuffer(buffer).getDefiningOp<memref::AllocOp>() &&
             (isa<memref::LoadOp, memref::StoreOp>(op) ? !elementAt(op) : !FixedLayout::of(buffer));
    });
  };
  bool hasChanged = false;
  for (auto loop : collect<scf::ForOp>(function)) {
    std::optional<APInt> trips = loop.getStaticTripCount();
    if (trips && !trips->isZero() && trips->ule(cost::maxUnrolledTrips) && isInnermost(loop) &&
        trips->getZExtValue() * countOps(loop) <= 3 * cost::maxUnrolledOps &&
        anyOp(loop, indexesSmallArray) && !contains<func::CallOp>(loop))
      hasChanged |= succeeded(loopUnrollFull(loop));
  }
  if (hasChanged)
    foldArithmetic(function);
  for (auto index : collect<WrapIndexOp>(function)) {
    std::optional<int64_t> at = Polynomial::of(index.getPosition()).constant(),
                           size = Polynomial::of(index.getSize()).constant();
    if (Builder builder(index.getLoc(), index); at && size && -*size <= *at && *at < *size)
      replace(index, Expr::index(builder, *at < 0 ? *at + *size : *at).get());
  }
}

/// How many points a linalg op or a copy has, if it is worth writing out.
std::optional<int64_t> pointsOf(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  auto isFixed = [](Value operand) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    return !isMemRef(operand) || (type && type.hasStaticShape());
  };
  if (!(structured || (isa<memref::CopyOp>(op) && op->hasAttr(marks::apart))) ||
      !llvm::all_of(op->getOperands(), isFixed))
    return std::nullopt;
  int64_t points = structured ? computeProduct(structured.getStaticLoopRanges())
                              : arrays::typeOf(op->getOperand(0)).getNumElements();
  // A chain of maxima would share a tie unevenly, and a costly function is quicker on a vector.
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (points > cost::maxSmallPoints ||
      (generic && (formOf(generic) == Form::MinMax ||
                   (points > cost::maxTinyTripCount && anyOp(op, cost::isCostlyToRecompute)))))
    return std::nullopt;
  return points;
}

void unroll(Operation *op) {
  Builder builder(op->getLoc(), op);
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  SmallVector<int64_t> sizes = structured ? structured.getStaticLoopRanges()
                                          : to_vector(arrays::typeOf(op->getOperand(0)).getShape());
  for (int64_t flat = 0; flat < *pointsOf(op); ++flat) {
    SmallVector<int64_t> point = delinearize(flat, computeStrides(sizes));
    auto place = [&](OpOperand &use) {
      return llvm::map_to_vector(structured ? structured.getMatchingIndexingMap(&use).compose(point)
                                            : to_vector<4>(point),
                                 [&](int64_t at) { return Expr::index(builder, at).get(); });
    };
    auto load = [&](OpOperand &use) {
      return isMemRef(use.get()) ? arrays::load(builder, use.get(), place(use)).get() : use.get();
    };
    if (!structured) {
      arrays::store(builder, load(op->getOpOperand(0)), op->getOperand(1),
                    place(op->getOpOperand(1)));
      continue;
    }
    IRMapping mapping;
    for (OpOperand &use : op->getOpOperands())
      if (Value element = structured.getMatchingBlockArgument(&use); !element.use_empty())
        mapping.map(element, load(use));
    for (Operation &inner : structured.getBlock()->without_terminator())
      builder.clone(inner, mapping)->walk([&](linalg::IndexOp index) {
        Builder at(index.getLoc(), index);
        Value number = Expr::index(at, point[index.getDim()]);
        if (isa<linalg::IndexOp>(inner))
          mapping.map(inner.getResult(0), number);
        replace(index, number);
      });
    for (auto [output, value] : llvm::zip(structured.getDpsInitsMutable(),
                                          structured.getBlock()->getTerminator()->getOperands()))
      arrays::store(builder, mapping.lookupOrDefault(value), output.get(), place(output));
  }
  op->erase();
}

/// Whether each write to the buffer is at a fixed place, or would be once its op is unrolled.
bool canPromote(Value root) {
  return isSmallArray(root) && llvm::all_of(usesThroughViews(root), [&](OpOperand *use) {
           Operation *op = use->getOwner();
           if (onlyReads(*use))
             return true;
           for (Operation *around = op; around->getBlock() != root.getParentBlock();)
             if (!isIfForOrWhile(around = around->getParentOp()))
               return false;
           return root.getDefiningOp() &&
                  (elementAt(op) || (pointsOf(op) && FixedLayout::of(use->get())));
         });
}

/// Builds SSA form for the elements of some buffers. A value that a loop or a branch must pass on
/// is first a placeholder, so that only those which turn out to be read are added to it.
class Promoter {
public:
  explicit Promoter(const SetVector<Value> &roots) : roots(roots) {}

  void run(func::FuncOp function) {
    State state;
    visit(function.front(), state);
    SmallVector<Value> pending;
    for (auto [value, phi] : owners)
      pending.append(!value.use_empty(), value);
    while (!pending.empty())
      if (Phi *phi = owners.lookup(pending.pop_back_val());
          phi && !std::exchange(phi->isLive, true))
        pending.append(phi->incoming);

    llvm::MapVector<Operation *, Values> results;
    for (Phi &phi : phis) {
      if (!phi.isLive)
        continue;
      results[phi.op].push_back(phi.outgoing.back());
      ValueRange incoming = phi.incoming;
      if (!isa<scf::IfOp>(phi.op))
        phi.op->insertOperands(phi.op->getNumOperands(), incoming.front());
      for (auto [region, last] :
           llvm::zip(phi.op->getRegions(), incoming.take_back(phi.op->getNumRegions()))) {
        Operation *end = region.front().getTerminator();
        end->insertOperands(end->getNumOperands(), last);
      }
    }
    for (Phi &phi : phis)
      for (auto [region, value] :
           llvm::zip(phi.op->getRegions(), ArrayRef(phi.outgoing).drop_back()))
        if (phi.isLive)
          Value(value).replaceAllUsesWith(region.addArgument(value.getType(), value.getLoc()));
    for (auto &[op, values] : results) {
      Operation *wider = withResults(op, ValueRange(values).getTypes(), [](Value, Value) {});
      for (auto [value, result] : llvm::zip(values, wider->getResults().take_back(values.size())))
        value.replaceAllUsesWith(result);
    }
    for (auto [value, phi] : owners)
      value.getDefiningOp()->erase();
  }

private:
  using State = DenseMap<Element, Value>;
  struct Phi {
    Operation *op;
    /// A loop's first value, and then each region's last one.
    Values incoming = {};
    /// The placeholders for the argument of each of a loop's regions, and then for the result.
    Values outgoing = {};
    bool isLive = false;
  };

  std::optional<Element> promoted(Operation *op) const {
    std::optional<Element> element = elementAt(op);
    return element && roots.contains(element->first) ? element : std::nullopt;
  }

  /// An element that has not been stored to is an argument's, or has no defined value.
  Value read(State &state, Element element) {
    if (Value known = state.lookup(element))
      return known;
    Value &first = initial[element];
    if (first)
      return first;
    auto [root, flat] = element;
    Builder builder(root.getLoc(), root.getContext());
    builder.setInsertionPointAfterValue(root);
    if (root.getDefiningOp())
      return first = placeholder(builder, getElementTypeOrSelf(root));
    auto place = delinearize(flat, computeStrides(arrays::typeOf(root).getShape()));
    return first = arrays::load(builder, root, llvm::map_to_vector(place, [&](int64_t at) {
                                  return Expr::index(builder, at).get();
                                }));
  }

  Value standIn(Phi &phi, Type type) {
    OpBuilder builder(phi.op);
    Value value = UnrealizedConversionCastOp::create(builder, phi.op->getLoc(), type, ValueRange())
                      .getResult(0);
    phi.outgoing.push_back(value);
    owners[value] = &phi;
    return value;
  }

  void visitRegions(Operation *op, State &state) {
    llvm::MapVector<Element, Phi *> changed;
    op->walk([&](memref::StoreOp store) {
      if (auto element = promoted(store);
          element && !isDefinedIn(element->first, op) && !changed.contains(*element))
        changed[*element] = &phis.emplace_back(Phi{op});
    });
    bool isLoop = !isa<scf::IfOp>(op);
    if (auto choice = dyn_cast<scf::IfOp>(op); choice && !changed.empty() && !choice.elseBlock()) {
      Builder builder = atEndOf(choice.getElseRegion().emplaceBlock(), op->getLoc());
      scf::YieldOp::create(builder);
    }
    for (auto [element, phi] : changed)
      phi->incoming.push_back(read(state, element));
    for (Region &region : op->getRegions()) {
      for (auto [element, phi] : changed)
        state[element] = isLoop ? standIn(*phi, phi->incoming[0].getType()) : phi->incoming[0];
      for (Block &block : region)
        visit(block, state);
      for (auto [element, phi] : changed)
        phi->incoming.push_back(state[element]);
    }
    for (auto [element, phi] : changed) {
      state[element] = standIn(*phi, phi->incoming[0].getType());
      if (!isLoop)
        phi->incoming.erase(phi->incoming.begin());
    }
  }

  void visit(Block &block, State &state) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      std::optional<Element> element = promoted(op);
      if (op->getNumRegions())
        visitRegions(op, state);
      else if (element && isa<memref::StoreOp>(op))
        state[*element] = op->getOperand(0);
      else if (element)
        replace(op, read(state, *element));
    }
  }

  const SetVector<Value> &roots;
  std::deque<Phi> phis;
  llvm::MapVector<Value, Phi *> owners;
  State initial;
};

} // namespace

void scalarizeSmallArrays(func::FuncOp function, bool isEntry) {
  unrollIndexingLoops(function);
  passSmallArraysByValue(function, isEntry);

  SetVector<Value> roots;
  SetVector<Operation *> unrolled;
  Values candidates(isEntry ? ValueRange(function.getArguments()) : ValueRange());
  llvm::append_range(candidates, collect<memref::AllocOp>(function));
  int64_t budget = cost::maxScalarizedOps;
  for (Value root : llvm::make_filter_range(candidates, canPromote)) {
    for (OpOperand *use : usesThroughViews(root))
      if (auto points = pointsOf(use->getOwner()); points && unrolled.insert(use->getOwner()))
        budget -= *points * countOps(use->getOwner());
    roots.insert(root);
    if (budget < 0)
      break;
  }
  llvm::for_each(unrolled, unroll);
  roots.remove_if([](Value root) { return !canPromote(root); });
  // The stores stay for any op that still reads the memory, and otherwise go with it.
  Promoter(roots).run(function);
  eraseUnused(function.front());
}

} // namespace mlirjit::autodiff
