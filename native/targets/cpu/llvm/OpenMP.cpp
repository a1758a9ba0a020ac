#include "targets/cpu/llvm/OpenMP.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Gives `construct` an empty body, and goes on building there.
void enter(Builder &builder, Operation *construct, ValueRange arguments = {}) {
  Block *body = builder.createBlock(&construct->getRegion(0));
  for (Value argument : arguments)
    body->addArgument(argument.getType(), argument.getLoc());
  if (isa<omp::LoopNestOp>(construct))
    builder.setInsertionPoint(omp::YieldOp::create(builder));
  else if (!isa<omp::LoopWrapperInterface>(construct))
    builder.setInsertionPoint(omp::TerminatorOp::create(builder));
}

/// Goes on building in a region that only one team of the league runs.
void enterOneTeam(Builder &builder) {
  omp::LoopNestOperands once;
  once.collapseNumLoops = builder.getI64IntegerAttr(1);
  once.loopLowerBounds = {arith::ConstantIntOp::create(builder, 0, 32)};
  once.loopUpperBounds = once.loopSteps = {arith::ConstantIntOp::create(builder, 1, 32)};
  enter(builder, omp::DistributeOp::create(builder, omp::DistributeOperands()));
  enter(builder, omp::LoopNestOp::create(builder, once), once.loopSteps);
}

template <typename Op, typename Clauses> void copyPrivateClause(Op op, Clauses &clauses) {
  llvm::append_range(clauses.privateVars, op.getPrivateVars());
  if (ArrayAttr symbols = op.getPrivateSymsAttr())
    llvm::append_range(clauses.privateSyms, symbols);
}

/// Replaces a loop wrapper, whose block arguments have no uses, with one that keeps the order of
/// the iterations.
void unwrapInOrder(Builder &builder, Operation *wrapper) {
  Operation *inner = &wrapper->getRegion(0).front().front();
  if (auto simd = dyn_cast<omp::SimdOp>(inner)) {
    simd.setComposite(false);
  } else {
    omp::SimdOperands clauses;
    clauses.safelen = builder.getI64IntegerAttr(1);
    enter(builder, omp::SimdOp::create(builder, clauses));
  }
  inner->remove();
  builder.insert(inner);
  wrapper->erase();
}

/// One thread runs the whole loop, so it can reduce straight into the variables.
template <typename Op> void runInOrder(Builder &builder, Op loop) {
  auto arguments = cast<omp::BlockArgOpenMPOpInterface>(*loop);
  for (auto [own, shared] : llvm::zip(arguments.getReductionBlockArgs(), loop.getReductionVars()))
    own.replaceAllUsesWith(shared);
  // omp.simd would not initialise a firstprivate variable, but an undeferred task does.
  if (!loop.getPrivateVars().empty()) {
    omp::TaskOperands clauses;
    copyPrivateClause(loop, clauses);
    clauses.ifExpr = Expr::boolean(builder, false);
    auto task = omp::TaskOp::create(builder, clauses);
    enter(builder, task, clauses.privateVars);
    for (auto [old, own] :
         llvm::zip(arguments.getPrivateBlockArgs(), task.getRegion().getArguments()))
      old.replaceAllUsesWith(own);
  }
  unwrapInOrder(builder, loop);
}

/// Upstream takes every upper bound as inclusive, and runs an empty loop. The runtime would make
/// the loop one task in any case.
void rewrite(Builder &builder, omp::TaskloopOp loop) {
  if (!loop.getInReductionVars().empty())
    return;
  if (!loop.getNogroup())
    enter(builder, omp::TaskgroupOp::create(builder, omp::TaskgroupOperands()));
  runInOrder(builder, loop);
}

/// A scan is what its loop computes when the iterations run in order.
void rewrite(Builder &builder, omp::WsloopOp loop) {
  if (loop.getReductionMod() != omp::ReductionModifier::inscan || !loop.getLinearVars().empty())
    return;
  omp::SingleOperands clauses;
  clauses.nowait = loop.getNowaitAttr();
  enter(builder, omp::SingleOp::create(builder, clauses));
  runInOrder(builder, loop);
}

void rewrite(Builder &, omp::SimdOp loop) {
  if (loop.getReductionMod() != omp::ReductionModifier::inscan)
    return;
  loop.removeReductionModAttr();
  // Its one private copy must start from the variable's value, so it is the variable.
  auto arguments = cast<omp::BlockArgOpenMPOpInterface>(*loop);
  for (auto [own, shared] : llvm::zip(arguments.getReductionBlockArgs(), loop.getReductionVars()))
    own.replaceAllUsesWith(shared);
  loop.getRegion().front().eraseArguments(arguments.getReductionBlockArgsStart(),
                                          arguments.numReductionBlockArgs());
  loop.getReductionVarsMutable().clear();
  loop.removeReductionSymsAttr();
  loop.removeReductionByrefAttr();
  loop.removeSimdlenAttr();
  loop.setSafelen(1);
}

omp::ClauseBindKind bindingOf(omp::LoopOp loop) {
  Operation *around = loop->getParentOp();
  while (around && !isa<omp::OpenMPDialect>(around->getDialect()))
    around = around->getParentOp();
  using enum omp::ClauseBindKind;
  return loop.getBindKind().value_or(isa_and_nonnull<omp::TeamsOp>(around)      ? Teams
                                     : isa_and_nonnull<omp::ParallelOp>(around) ? Parallel
                                                                                : Thread);
}

void takeBody(Operation *construct, Operation *old) {
  construct->getRegion(0).takeBody(old->getRegion(0));
  old->erase();
}

void rewrite(Builder &builder, omp::LoopOp loop) {
  omp::ClauseBindKind binding = bindingOf(loop);
  if (binding == omp::ClauseBindKind::Parallel) {
    omp::WsloopOperands clauses;
    copyPrivateClause(loop, clauses);
    auto shared = omp::WsloopOp::create(builder, clauses);
    shared.getReductionVarsMutable().assign(loop.getReductionVars());
    shared.setReductionSymsAttr(loop.getReductionSymsAttr());
    shared.setReductionByrefAttr(loop.getReductionByrefAttr());
    return takeBody(shared, loop);
  }
  if (binding == omp::ClauseBindKind::Teams && loop.getReductionVars().empty()) {
    omp::DistributeOperands clauses;
    copyPrivateClause(loop, clauses);
    return takeBody(omp::DistributeOp::create(builder, clauses), loop);
  }
  // omp.distribute has no reductions.
  if (binding == omp::ClauseBindKind::Teams)
    enterOneTeam(builder);
  runInOrder(builder, loop);
}

/// Each unit of work must run once, and seem to run in order.
void rewrite(Builder &builder, omp::WorkshareOp work) {
  omp::SingleOperands clauses;
  clauses.nowait = work.getNowaitAttr();
  takeBody(omp::SingleOp::create(builder, clauses), work);
}

void rewrite(Builder &builder, omp::WorkdistributeOp work) {
  enterOneTeam(builder);
  Region &body = *builder.getBlock()->getParent();
  builder.getBlock()->clear();
  builder.setInsertionPointToEnd(&body.front());
  LLVM::BrOp::create(builder, ValueRange(), &work.getRegion().front());
  for (Block &block : work.getRegion()) {
    if (auto end = dyn_cast<omp::TerminatorOp>(block.back())) {
      builder.setInsertionPoint(end);
      omp::YieldOp::create(builder);
      end.erase();
    }
  }
  body.getBlocks().splice(body.end(), work.getRegion().getBlocks());
  work.erase();
}

/// The host has one kind of memory, so only the alignment matters.
void rewrite(Builder &, omp::AllocateDirOp directive) {
  uint64_t alignment = directive.getAlign().value_or(0);
  auto align = [&](auto storage) {
    if (storage)
      storage.setAlignment(std::max<uint64_t>({alignment, storage.getAlignment().value_or(0), 16}));
    return bool(storage);
  };
  for (Value variable : alignment ? ValueRange(directive.getVarList()) : ValueRange()) {
    SymbolTableCollection symbols;
    auto address = variable.getDefiningOp<LLVM::AddressOfOp>();
    if (!align(variable.getDefiningOp<LLVM::AllocaOp>()) &&
        !(address && align(address.getGlobal(symbols))))
      return;
  }
  directive.erase();
}

/// Upstream multiplies the size by the type's parameters, as i64, and ignores the shape.
void rewrite(Builder &builder, omp::TargetAllocMemOp allocation) {
  SmallVector<Value> factors;
  for (Value factor : llvm::concat<Value>(allocation.getTypeparams(), allocation.getShape()))
    factors.push_back(Expr(builder, factor).cast(builder.getI64Type()));
  allocation.getShapeMutable().clear();
  allocation.getTypeparamsMutable().assign(factors);
}

void rewrite(Builder &builder, omp::WorkshareLoopWrapperOp loop) { unwrapInOrder(builder, loop); }

/// libomp would keep pointers into the program after it is unloaded, and write to them at exit.
void rewrite(Builder &builder, omp::ThreadprivateOp copy) {
  SymbolTableCollection symbols;
  auto address = copy.getSymAddr().getDefiningOp<LLVM::AddressOfOp>();
  LLVM::GlobalOp global = address ? address.getGlobal(symbols) : nullptr;
  if (!global || !(global.getValueOrNull() || global.getInitializerBlock()))
    return;
  global.setThreadLocal_(true);
  Value own = LLVM::AddressOfOp::create(builder, global);
  replace(copy, LLVM::ThreadlocalAddressOp::create(builder, own.getType(), own)->getResults());
}

void rewrite(Builder &, omp::ScanOp scan) { scan.erase(); }

template <typename... Ops> void rewriteAll(ModuleOp module) {
  auto each = [](auto ops) {
    for (auto op : ops) {
      Builder builder(op.getLoc(), op);
      rewrite(builder, op);
    }
  };
  (each(collect<Ops>(module)), ...);
}

} // namespace

void rewriteOpenMPOps(ModuleOp module) {
  module.getContext()->loadDialect<arith::ArithDialect, LLVM::LLVMDialect>();
  using namespace omp;
  rewriteAll<LoopOp, TaskloopOp, ScanOp, SimdOp, WsloopOp, WorkshareLoopWrapperOp, WorkshareOp,
             WorkdistributeOp, AllocateDirOp, TargetAllocMemOp, ThreadprivateOp>(module);
}

} // namespace mlirjit
