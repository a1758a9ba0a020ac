// Array privatisation. A work array is often made once, ahead of a loop, to save its allocation.
// If each iteration fills it before reading it, each may as well have one of its own.
#include "transforms/nests/Rewrites.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The conditions under which `store` has written what `load` reads, in the same run of `body`.
std::optional<Facts> proveCovered(const Reference &store, const Reference &load, Block *body,
                                  Operation *scope) {
  // The store must always run, in loops of its own that come before the load.
  Operation *statement = store.op;
  SmallVector<CountedLoop> loops;
  for (; !statement->getBlock()->findAncestorOpInBlock(*load.op);
       statement = statement->getParentOp()) {
    loops.push_back(asCountedLoop(statement->getParentOp()));
    if (!loops.back() || getConstantIntValue(loops.back().step) != 1)
      return std::nullopt;
  }
  if (!body->findAncestorOpInBlock(*statement) ||
      !statement->isBeforeInBlock(statement->getBlock()->findAncestorOpInBlock(*load.op)))
    return std::nullopt;
  Facts needed;
  for (auto [written, read] : llvm::zip(store.subscripts, load.subscripts)) {
    CountedLoop *loop = llvm::find_if(
        loops, [&](CountedLoop each) { return written.split(each.variable).first == 1; });
    if (loop == loops.end()) {
      if (written != read)
        return std::nullopt;
      continue;
    }
    Polynomial shift = written.split(loop->variable).second, lower = exactPolynomialOf(loop->lower);
    Polynomial count = loop->length();
    auto proof = shift.isDefinedOutside(statement) && lower.isDefinedOutside(statement) &&
                         count.isDefinedOutside(statement)
                     ? proveInRange(read - shift - lower, count, load.op, scope, load.bounds)
                     : std::nullopt;
    if (!proof || llvm::any_of(*proof, isDoubtful))
      return std::nullopt;
    llvm::append_range(needed, *proof);
    loops.erase(loop);
  }
  return loops.empty() ? std::optional(needed) : std::nullopt;
}

/// The same for all the stores. An unrolled axis is filled by one store for each of its elements.
std::optional<Facts> proveFilled(ArrayRef<Reference> accesses, const Reference &load, Block *body,
                                 Operation *scope, size_t axis = 0) {
  for (const Reference &store : accesses)
    if (auto proof = store.writes ? proveCovered(store, load, body, scope) : std::nullopt)
      return proof;
  auto type = cast<MemRefType>(load.buffer.getType());
  for (; load.memref == load.buffer && load.subscripts.size() == size_t(type.getRank()) &&
         axis < load.subscripts.size();
       ++axis) {
    if (load.subscripts[axis].constant() || type.isDynamicDim(axis) ||
        type.getDimSize(axis) > cost::maxUnrolledTrips)
      continue;
    Facts needed;
    Reference element = load;
    for (int64_t index = 0; index < type.getDimSize(axis); ++index) {
      element.subscripts[axis] = index;
      std::optional<Facts> proof = proveFilled(accesses, element, body, scope, axis + 1);
      if (!proof)
        return std::nullopt;
      llvm::append_range(needed, *proof);
    }
    return needed;
  }
  return std::nullopt;
}

bool privatize(Candidate &candidate, memref::AllocOp buffer) {
  References references = candidate.referencesOf(candidate.scope);
  auto accesses = llvm::filter_to_vector<0>(
      references.all(), [&](const Reference &each) { return baseOf(each.memref) == buffer; });
  auto holdsAll = [&](Operation *op) {
    return llvm::all_of(accesses, [&](const Reference &each) {
      return each.buffer == buffer && op->isAncestor(each.op);
    });
  };
  Operation *loop = accesses.front().op;
  while (loop != candidate.scope && !(isa<scf::ForOp>(loop) && holdsAll(loop)))
    loop = loop->getParentOp();
  if (loop == candidate.scope)
    return false;
  Block *body = cast<scf::ForOp>(loop).getBody();
  Facts needed;
  for (const Reference &load : accesses) {
    std::optional<Facts> proof =
        load.writes ? Facts() : proveFilled(accesses, load, body, candidate.scope);
    if (!proof)
      return false;
    llvm::append_range(needed, *proof);
  }
  // Were the test to fail in a later run of the nest, the original would miss this run's stores.
  for (Operation *around = candidate.scope->getParentOp(); !isDefinedIn(buffer, around);
       around = around->getParentOp())
    for (const Polynomial &condition : needed)
      if (isa<LoopLikeOpInterface>(around) &&
          llvm::any_of(condition.atoms(), [&](Value atom) { return isDefinedIn(atom, around); }))
        return false;
  candidate.preconditions.add(needed);
  OpBuilder builder = OpBuilder::atBlockBegin(body);
  Value own = builder.clone(*buffer)->getResult(0);
  // The views between the buffer and an access may lie outside the loop.
  std::function<Value(Value)> onOwn = [&](Value memref) -> Value {
    if (memref == buffer)
      return own;
    Value source = onOwn(memref.getDefiningOp()->getOperand(0));
    Operation *view = builder.clone(*memref.getDefiningOp());
    view->setOperand(0, source);
    return view->getResult(0);
  };
  for (const Reference &each : accesses) {
    builder.setInsertionPoint(each.op);
    each.op->setOperand(each.writes, onOwn(accessedMemRef(each.op)));
  }
  candidate.remark(loop, "each iteration gets its own copy of a work array");
  return true;
}

} // namespace

bool privatizeScratch(Candidate &candidate) {
  SetVector<Operation *> buffers;
  candidate.scope->walk([&](memref::StoreOp store) {
    Value buffer = baseOf(store.getMemRef());
    if (buffer.getDefiningOp<memref::AllocOp>() && !isDefinedIn(buffer, candidate.scope) &&
        isScratch(buffer, candidate.scope, candidate.originals))
      buffers.insert(buffer.getDefiningOp());
  });
  bool changed = false;
  for (Operation *buffer : buffers)
    changed |= privatize(candidate, cast<memref::AllocOp>(buffer));
  return changed;
}

} // namespace mlirjit
