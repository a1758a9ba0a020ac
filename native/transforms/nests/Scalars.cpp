// Scalar replacement. LLVM does the same, but too late for a loop to be seen as a reduction, and
// only where it can tell two rows of one array apart.
#include "transforms/nests/Rewrites.h"

#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isSameElement(const Reference &a, const Reference &b) {
  return a.buffer == b.buffer && a.address == b.address;
}

/// Replaces the accesses in a block by the element's value. Returns its value at the end.
Value carryThrough(Block &block, Value current, DenseSet<Operation *> &accesses) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (accesses.erase(&op)) {
      if (isa<memref::StoreOp>(op))
        current = op.getOperand(0);
      replace(&op, isa<memref::StoreOp>(op) ? ValueRange() : current);
    } else if (op.getNumRegions() &&
               anyOp(&op, [&](Operation *inner) { return accesses.contains(inner); })) {
      current =
          addResult(&op, current,
                    [&](Block &inner, Value first) { return carryThrough(inner, first, accesses); })
              ->getResults()
              .back();
    }
  }
  return current;
}

class Promoter {
public:
  Promoter(Candidate &candidate, scf::ForOp loop)
      : candidate(candidate), loop(loop), references(candidate.referencesOf(loop->getParentOp())) {}

  /// Returns whether it moved a store.
  bool run() {
    SmallVector<Element, 0> elements;
    DenseSet<Operation *> seen;
    ArrayRef<Reference> inside = references.in(loop);
    for (const Reference &first : inside) {
      if (seen.contains(first.op) || isDefinedIn(accessedMemRef(first.op), loop) ||
          llvm::any_of(accessedIndices(first.op),
                       [&](Value index) { return isDefinedIn(index, loop); }))
        continue;
      Element element{accessedMemRef(first.op), accessedIndices(first.op)};
      Reference whole = first;
      bool isCarriable = true;
      for (const Reference &each : inside) {
        if (!isSameElement(first, each))
          continue;
        seen.insert(each.op);
        element.accesses.insert(each.op);
        whole.writes |= each.writes;
        for (Operation *op = each.op->getParentOp(); op != loop; op = op->getParentOp())
          isCarriable &= isa<scf::ForOp, scf::IfOp>(op);
      }
      // It is now touched throughout the loop, and not just under the first access's conditions.
      whole.op = loop.getBody()->getTerminator();
      element.isWritten = whole.writes;
      element.isOwned = isAlsoUsedBeside(first, /*byStore=*/true) || isPrivate(first.buffer);
      if ((element.isWritten &&
           (!isCarriable ||
            !(element.isOwned || getElementTypeOrSelf(first.memref).isIntOrIndexOrFloat()))) ||
          llvm::any_of(inside,
                       [&](const Reference &other) {
                         return !isSameElement(first, other) && mayConflict(whole, other, loop);
                       }) ||
          !isInBounds(first))
        continue;
      elements.push_back(std::move(element));
    }
    llvm::for_each(elements, [&](Element &element) { promote(element); });
    return llvm::any_of(elements, [](const Element &element) { return element.isWritten; });
  }

private:
  struct Element {
    Value memref;
    SmallVector<Value> indices;
    DenseSet<Operation *> accesses = {};
    /// It is owned if no other thread can be writing it, should this loop turn out not to.
    bool isWritten = false, isOwned = false;
  };

  bool isAlsoUsedBeside(const Reference &access, bool byStore) const {
    return llvm::any_of(references.all(), [&](const Reference &other) {
      return other.op->getBlock() == loop->getBlock() && isSameElement(access, other) &&
             (byStore ? other.writes : other.op->isBeforeInBlock(loop));
    });
  }

  bool isPrivate(Value buffer) const {
    auto threaded = loop->getParentOfType<scf::ParallelOp>();
    return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(buffer.getDefiningOp()) &&
           (!threaded || isDefinedIn(buffer, threaded));
  }

  /// The element is to be loaded even if the loop never uses it.
  bool isInBounds(const Reference &access) {
    if (isAlsoUsedBeside(access, /*byStore=*/false))
      return true;
    Facts claims = access.bounds, needed;
    // A view that is made in the nest may itself be in bounds only where it is used.
    if (Value memref = accessedMemRef(access.op);
        isDefinedIn(memref, candidate.scope) && baseOf(memref) != memref) {
      if (access.op->getParentOp() != loop || contains<RequireOp>(loop))
        return false;
      claims.push_back(asCountedLoop(loop).length() - 1);
    }
    Operation *scope = access.op->getParentOp() == loop ? candidate.scope : nullptr;
    for (const Polynomial &claim : claims) {
      std::optional<Facts> proof = proveNonNegative(claim, loop, scope);
      if (!proof || llvm::any_of(*proof, isDoubtful))
        return false;
      llvm::append_range(needed, *proof);
    }
    candidate.preconditions.add(needed);
    return true;
  }

  void promote(Element &element) {
    Builder builder(loop.getLoc(), loop);
    Value first =
        marked(memref::LoadOp::create(builder, element.memref, element.indices), marks::safe);
    if (!element.isWritten) {
      for (Operation *load : element.accesses)
        replace(load, first);
      return;
    }
    loop = cast<scf::ForOp>(addResult(loop, first, [&](Block &body, Value carried) {
      return carryThrough(body, carried, element.accesses);
    }));
    builder.setInsertionPointAfter(loop);
    Value last = loop.getResults().back();
    auto bitsOf = [&](Value value) {
      return isa<FloatType>(value.getType())
                 ? Expr(builder, value)
                       .bitcast(builder.getIntegerType(value.getType().getIntOrFloatBitWidth()))
                 : Expr(builder, value);
    };
    branch(builder, element.isOwned ? Expr::boolean(builder, true) : bitsOf(first) != bitsOf(last),
           [&] {
             marked(memref::StoreOp::create(builder, last, element.memref, element.indices),
                    marks::safe);
           });
  }

  Candidate &candidate;
  scf::ForOp loop;
  References references;
};

class Forwarder {
public:
  explicit Forwarder(const References &references) : references(references) {}

  /// `known` are earlier accesses whose elements still hold what they loaded or stored.
  void visit(Block &block, SmallVector<const Reference *> known) {
    SmallVector<const Reference *> unread;
    for (Operation &op : block) {
      bool isAccess = isa<memref::LoadOp, memref::StoreOp>(op);
      if (!isAccess && !op.getNumRegions())
        continue;
      const Reference *self = isAccess ? &references.of(&op) : nullptr;
      auto isSame = [&](const Reference *other) { return self && isSameElement(*self, *other); };
      if (auto *source = llvm::find_if(known, isSame); source != known.end() && !self->writes) {
        op.getResult(0).replaceAllUsesWith((*source)->writes ? (*source)->op->getOperand(0)
                                                             : (*source)->op->getResult(0));
        continue;
      }
      if (auto *overwritten = llvm::find_if(unread, isSame);
          overwritten != unread.end() && self->writes) {
        dead.push_back((*overwritten)->op);
        unread.erase(overwritten);
      }
      // What a branch starts with is known in it, but a loop may change it for its next iteration.
      if (isa<scf::IfOp>(op))
        visitRegions(op, known);
      for (const Reference &each : isAccess ? ArrayRef(*self) : references.in(&op))
        llvm::erase_if(each.writes ? known : unread, [&](const Reference *other) {
          return (each.writes && isSameElement(each, *other)) || mayConflict(*other, each, nullptr);
        });
      if (!isa<scf::IfOp>(op))
        visitRegions(op, known);
      if (self)
        known.push_back(self);
      if (self && self->writes)
        unread.push_back(self);
    }
  }

  void visitRegions(Operation &op, ArrayRef<const Reference *> known) {
    for (Region &region : op.getRegions())
      if (!region.empty() && !isCold(&op))
        visit(region.front(), SmallVector<const Reference *>(known));
  }

  SmallVector<Operation *> dead;

private:
  const References &references;
};

/// The store whose value `load` finds in the next iteration, if no other may come between.
const Reference *storeBehind(const Reference &load, const References &references, scf::ForOp loop) {
  auto isAffine = [&](const Polynomial &number) {
    return llvm::none_of(number.atoms(), [&](Value atom) {
      return atom != loop.getInductionVar() && isDefinedIn(atom, loop);
    });
  };
  Polynomial slope = load.address.split(loop.getInductionVar()).first;
  if (load.writes || load.op->getParentOp() != loop || isDefinedIn(load.buffer, loop) ||
      !isAffine(load.address) || slope == 0 ||
      llvm::is_contained(slope.atoms(), loop.getInductionVar()) ||
      !llvm::all_of(accessedIndices(load.op),
                    [&](Value index) { return isAffine(Polynomial::of(index)); }))
    return nullptr;
  const Reference *source = nullptr;
  for (const Reference &store : references.all())
    if (store.writes && store.buffer == load.buffer && store.op->getParentOp() == loop &&
        store.address == load.address + slope)
      source = &store;
  Polynomial variable = Polynomial::atom(loop.getInductionVar());
  for (const Reference &other : references.all()) {
    if (!source || !other.writes)
      continue;
    bool comesAfter = &other > source &&
                      mayConflict(other, load, loop,
                                  {{variable * -1 - 1, variable}, {variable + 1, variable * -1}});
    if (comesAfter || (&other < &load && mayConflict(other, load, nullptr)))
      return nullptr;
  }
  return source;
}

} // namespace

bool carryRecurrences(Candidate &candidate) {
  bool changed = false;
  for (auto loop : collect<scf::ForOp>(candidate.scope)) {
    if (!asCountedLoop(loop) || isCold(loop) || !isInnermost(loop) ||
        getConstantIntValue(loop.getStep()) != 1 || contains<RequireOp>(loop))
      continue;
    References references = candidate.referencesOf(loop);
    SmallVector<std::tuple<Operation *, Operation *, Polynomial>, 0> pairs;
    for (const Reference &load : references.all())
      if (const Reference *store = storeBehind(load, references, loop))
        pairs.emplace_back(load.op, store->op, load.address);
    for (auto &[load, store, address] : pairs) {
      Builder builder(load->getLoc(), loop);
      Type type = load->getResult(0).getType();
      if (!type.isIntOrIndexOrFloat())
        continue;
      auto loadFirst = [&] {
        auto atFirst = [&](const Polynomial &index) -> Value {
          return index.emit(builder, builder.getIndexType(), [&](Value atom) {
            return atom == loop.getInductionVar() ? Value(loop.getLowerBound()) : atom;
          });
        };
        Value memref = accessedMemRef(load);
        auto indices = llvm::map_to_vector(
            accessedIndices(load), [&](Value index) { return atFirst(Polynomial::of(index)); });
        if (isDefinedIn(memref, loop)) {
          memref = flatBufferOf(builder, baseOf(memref));
          indices = {atFirst(address)};
        }
        return SmallVector<Value>{
            marked(memref::LoadOp::create(builder, memref, indices), marks::safe)};
      };
      Value first =
          choose(builder, Expr(builder, loop.getLowerBound()) < Expr(builder, loop.getUpperBound()),
                 loadFirst, [&] {
                   return SmallVector<Value>{
                       arith::ConstantOp::create(builder, builder.getZeroAttr(type))};
                 })[0];
      loop = cast<scf::ForOp>(addResult(loop, first, [&](Block &, Value carried) {
        return replace(load, carried), store->getOperand(0);
      }));
      changed = true;
    }
  }
  return changed;
}

bool replaceScalars(Candidate &candidate, Operation *root) {
  bool movedStore = false;
  auto forward = [&] {
    References references = candidate.referencesOf(root);
    Forwarder forwarder(references);
    forwarder.visitRegions(*root, {});
    for (Operation *store : forwarder.dead)
      store->erase();
    for (auto load : collect<memref::LoadOp>(root))
      if (load.use_empty())
        load.erase();
  };
  forward();
  size_t before = collect<memref::LoadOp>(root).size();
  // Promotion remakes the loops inside the one that it works on, which have had their turn.
  for (auto loop : collect<scf::ForOp>(root))
    if (loop != root && asCountedLoop(loop))
      movedStore |= Promoter(candidate, loop).run();
  if (movedStore || collect<memref::LoadOp>(root).size() != before)
    forward();
  return movedStore;
}

} // namespace mlirjit
