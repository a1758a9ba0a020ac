#include "transforms/nests/Nests.h"

#include "analysis/Calls.h"
#include "analysis/Containers.h"
#include "analysis/ParallelUpdates.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "support/ParallelLoops.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

class PrangeChecker {
public:
  explicit PrangeChecker(ModuleOp module)
      : uses(module), changesGlobals(module,
                                     [this](Operation *op) {
                                       return isa<memref::GetGlobalOp>(op) &&
                                              uses.mayBe(op->getResult(0), BufferUses::Written);
                                     }),
        sharesStream(module,
                     [](Operation *op) {
                       auto routine = dyn_cast<RoutineOp>(op);
                       return routine && routine.getStateful();
                     }),
        hasDerivatives(anyOp(module, [](Operation *op) {
          return op->getName().getDialectNamespace() == "enzyme";
        })) {}

  /// `mayTest` is false inside a loop that stays parallel: an inner loop gets no threads there, so
  /// it is not worth a run-time test.
  void visit(Operation *op, bool mayTest) {
    for (Region &region : op->getRegions()) {
      for (Operation *inner : llvm::to_vector(llvm::make_pointer_range(region.getOps()))) {
        if (auto reason = inner->getAttrOfType<StringAttr>(marks::inOrder))
          explain(inner->getLoc(), "not threaded: it runs in order, since " + reason.getValue());
        auto loop = dyn_cast<scf::ParallelOp>(inner);
        if (loop && loop.getNumLoops() == 1 && loop->removeAttr(marks::prange))
          decide(loop, mayTest);
        else
          visit(inner, mayTest);
      }
    }
  }

private:
  void makeSequential(scf::ParallelOp loop, bool mayTest) {
    visit(loop, mayTest);
    serialize(loop);
  }

  void decide(scf::ParallelOp loop, bool mayTest) {
    // A tape may hold a container's address for longer than a thread's heap lasts.
    if (sharesStream(loop) && (hasDerivatives || !changesOnlyOwnContainers(loop))) {
      explain(loop.getLoc(), "not threaded: it runs in order, since it draws from a shared stream, "
                             "or makes or changes a container that may be shared");
      return makeSequential(loop, mayTest);
    }
    if (anyOp(loop, [&](Operation *op) {
          return isa<CallOpInterface>(op) && (op->hasAttr(marks::inOrder) || changesGlobals(op));
        })) {
      explain(loop.getLoc(), "not threaded: it runs in order, since it changes a Module's globals");
      return makeSequential(loop, mayTest);
    }
    Builder builder(loop.getLoc(), loop);
    Operation *before = loop->getPrevNode();
    auto [holds, unproved] = updatesAreDisjoint(builder, loop, uses, mayTest);
    std::optional<int64_t> known = holds.constant();
    while (known && loop->getPrevNode() != before)
      loop->getPrevNode()->erase();
    if (known.value_or(0))
      return visit(loop, /*mayTest=*/false);
    std::string place = "the elements used at " + describePlace(unproved->getLoc());
    if (known) {
      explain(loop.getLoc(), "not threaded: it runs in order, since iterations may share " + place);
      return makeSequential(loop, mayTest);
    }
    explain(loop.getLoc(), "a test at run time finds whether iterations share " + place +
                               "; if so, it runs in order");
    auto choice = scf::IfOp::create(builder, loop.getResultTypes(), holds.get(), true, true);
    loop->replaceAllUsesWith(choice);
    builder.setInsertionPointToEnd(choice.elseBlock());
    auto copy = cast<scf::ParallelOp>(builder.clone(*loop));
    scf::YieldOp::create(builder, copy.getResults());
    loop->moveBefore(choice.thenBlock(), choice.thenBlock()->end());
    builder.setInsertionPointToEnd(choice.thenBlock());
    scf::YieldOp::create(builder, loop.getResults());
    visit(loop, /*mayTest=*/false);
    makeSequential(copy, /*mayTest=*/false);
  }

  BufferUses uses;
  Reaches changesGlobals, sharesStream;
  bool hasDerivatives;
};

/// Erases the subviews that only told the analysis which rows an access covers. Their users are
/// `reinterpret_cast`s, which take only the base pointer, so the source serves as well.
void eraseBoundingViews(ModuleOp module) {
  for (auto witness : collect<memref::SubViewOp>(module)) {
    if (!witness->hasAttr(marks::witness))
      continue;
    Value parent = witness.getSource(), memory = parent;
    while (auto view = memory.getDefiningOp<memref::ReinterpretCastOp>())
      memory = view.getSource();
    replace(witness, memory);
    if (parent != memory && parent.use_empty())
      parent.getDefiningOp()->erase();
  }
}

} // namespace

void orderUpdates(ModuleOp module) {
  if (!anyOp(module, [](Operation *op) {
        return op->hasAttr(marks::prange) || op->hasAttr(marks::inOrder) ||
               op->hasAttr(marks::witness);
      }))
    return;
  PrangeChecker(module).visit(module, /*mayTest=*/true);
  eraseBoundingViews(module);
}

} // namespace mlirjit
