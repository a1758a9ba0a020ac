// The adjoint of a linalg op is a few linalg ops over the same loops: one for each set of operands
// that share an indexing map.
#include "transforms/autodiff/Reverse.h"

#include "analysis/CostModel.h"
#include "analysis/Sizes.h"
#include "transforms/autodiff/Cut.h"
#include "transforms/autodiff/Stencil.h"
#include "transforms/autodiff/Structured.h"
#include "transforms/autodiff/Tape.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {

class GenericReverser {
public:
  GenericReverser(Reverse &reverse, linalg::GenericOp op, Adjoints &adjoints, Builder &builder)
      : reverse(reverse), activity(reverse.activity), op(op), adjoints(adjoints), builder(builder),
        form(formOf(op)), body(*op.getBody()),
        isOverwritten(op->getAttrOfType<DenseBoolArrayAttr>(marks::overwritten).asArrayRef()) {}

  void run() {
    findSeeds();
    if (auto factors = factorsOf(op)) {
      tapeOperands({factors->first, factors->second}, /*isCrossed=*/true);
      auto addBoth = [&] {
        addProduct(factors->first, factors->second);
        addProduct(factors->second, factors->first);
      };
      // A factorisation's rule may have NaNs in it, which must not leak if its result is unused.
      return op->hasAttr(marks::linearizes) ? ifAnyIsLive(builder, seeds.front().second, addBoth)
                                            : addBoth();
    }
    Builder inside = atEndOf(scratch, op.getLoc());
    findTargets(inside);
    tapeWhatIsNeeded();
    if (form == Form::MinMax)
      splitAmongTies();
    auto transposed = transposeNarrowSums();
    emitTargets();
    for (auto [sums, shadow] : transposed)
      mapInto(builder, sums, shadow,
              [&](ValueRange at) { return Expr(builder, at[1]) + Expr(builder, at[0]); });
    for (Gather &gather : gathers)
      gather.emit(builder);
    for (const Target &target : targets)
      if (target.number)
        adjoints.add(builder, target.number,
                     Adjoint::fromStored(builder, memref::LoadOp::create(builder, target.buffer)));
    scratch.dropAllReferences();
  }

private:
  /// A shadow to add to, or to set.
  struct Target {
    Value buffer;
    AffineMap map;
    Value term;
    bool isSet = false;
    /// The memref that it shadows, or else the captured scalar whose adjoint it sums.
    Value primal = nullptr, number = nullptr;
    /// Whether the buffer is new, and so takes the term as it is.
    bool isNew = false;
  };

  AffineMap mapOf(unsigned operand) { return op.getIndexingMapsArray()[operand]; }
  auto outputs() { return llvm::seq<unsigned>(op.getNumDpsInputs(), op->getNumOperands()); }
  Value yielded(unsigned output) {
    return body.getTerminator()->getOperand(output - op.getNumDpsInputs());
  }

  Value readFrom(Value buffer, AffineMap map) {
    Value element = scratch.addArgument(getElementTypeOrSelf(buffer), op.getLoc());
    sources[element] = {buffer, map};
    return element;
  }

  void findSeeds() {
    for (unsigned output : outputs()) {
      if (!activity(op->getOperand(output)) || !isReal(yielded(output).getType()))
        continue;
      Value shadow = reverse.shadow(op->getOperand(output));
      if (form == Form::Elementwise && op->hasAttr(marks::mayWorkInPlace)) {
        seeds[output] = copyOf(builder, shadow);
        fill(builder, shadow, noAdjoint);
      } else {
        seeds[output] = form == Form::MinMax ? allocateDense(builder, shadow) : shadow;
      }
    }
  }

  /// The adjoint without its constant factors, and their product.
  static std::pair<Adjoint, double> withoutFactors(Adjoint adjoint) {
    double factor = 1;
    APFloat constant(0.0);
    for (arith::MulFOp product; (product = adjoint.raw.getDefiningOp<arith::MulFOp>()) &&
                                matchPattern(product.getRhs(), m_ConstantFloat(&constant));) {
      factor *= constant.convertToDouble();
      adjoint = {product.getLhs(), adjoint.isLive};
    }
    return {adjoint, factor};
  }

  /// Finds the inputs that are shifted views of one array, and whose adjoints are multiples of one.
  llvm::SmallBitVector findStencils(Builder &inside, const Adjoints &local) {
    llvm::SmallBitVector isGathered(op.getNumDpsInputs());
    auto isTap = [&](unsigned input) {
      return local.of(body.getArgument(input)) && !isGathered[input] && mapOf(input).isIdentity();
    };
    if (form != Form::Elementwise || op->hasAttr(marks::mayWorkInPlace) ||
        op->hasAttr(marks::scalar))
      return isGathered;
    for (unsigned input : llvm::make_filter_range(llvm::seq<unsigned>(isGathered.size()), isTap)) {
      Adjoint common = withoutFactors(*local.of(body.getArgument(input))).first;
      Gather gather(reverse.shadow(op->getOperand(input)));
      llvm::SmallBitVector members = isGathered;
      for (unsigned other :
           llvm::make_filter_range(llvm::seq<unsigned>(input, members.size()), isTap)) {
        auto [adjoint, factor] = withoutFactors(*local.of(body.getArgument(other)));
        members[other] = adjoint.raw == common.raw && adjoint.isLive == common.isLive &&
                         gather.add(reverse.shadow(op->getOperand(other)), factor);
      }
      if (gather.size() < cost::minGatheredTaps)
        continue;
      isGathered = members;
      targets.push_back({gather.allocateTerms(builder), mapOf(input), common.toStored(inside)});
      targets.back().isNew = true;
      gathers.push_back(gather);
    }
    return isGathered;
  }

  void findTargets(Builder &inside) {
    Adjoints local;
    DenseMap<unsigned, Value> incoming;
    for (auto [output, seed] : seeds) {
      incoming[output] = readFrom(seed, mapOf(output));
      Adjoint adjoint = Adjoint::fromStored(inside, incoming[output]);
      Value value =
          form == Form::Elementwise ? yielded(output) : termOf(op, output - op.getNumDpsInputs());
      if (form == Form::MinMax) {
        result = readFrom(op->getOperand(output), mapOf(output));
        adjoint = adjoint.through(
            inside, {nullptr, attainsMinMax({inside, value}, {inside, result})}, value.getType());
      }
      if (reverse.isActiveNumber(value))
        local.add(inside, value, adjoint);
    }
    reverse.sweep(body, body.getTerminator(), local, inside);
    llvm::SmallBitVector isGathered = findStencils(inside, local);
    for (unsigned input = 0; input < op.getNumDpsInputs(); ++input)
      if (Value buffer = op->getOperand(input);
          local.of(body.getArgument(input)) && !isGathered[input])
        targets.push_back({reverse.shadow(buffer), mapOf(input),
                           reverse.contribution(inside, buffer, *local.of(body.getArgument(input))),
                           false, buffer});
    for (Value number : reverse.capturedBy(op)) {
      if (!local.of(number))
        continue;
      Value sum = allocate(builder, {}, number.getType());
      fill(builder, sum, noAdjoint);
      targets.push_back({sum, AffineMap::get(op.getNumLoops(), 0, op.getContext()),
                         local.of(number)->toStored(inside), false, nullptr, number});
    }
    for (auto [output, seed] : form == Form::Elementwise ? seeds : decltype(seeds)()) {
      Value buffer = op->getOperand(output),
            left = local.orNone(inside, body.getArgument(output)).toStored(inside);
      bool isCleared = seed != reverse.shadow(buffer);
      if (isCleared ? local.of(body.getArgument(output)).has_value()
                    : left != incoming[output] && !op->hasAttr(marks::writesFirst))
        targets.push_back({reverse.shadow(buffer), mapOf(output), left, !isCleared, buffer});
    }
  }

  /// A copy of an operand, from just before the op or just after.
  Value snapshot(unsigned operand, bool isAfter = false) {
    Builder forward(op.getLoc(), isAfter ? op->getNextNode() : op.getOperation());
    return copyOf(forward, op->getOperand(operand));
  }

  /// Copies the operands that will be overwritten. With `isCrossed`, these are a product's two
  /// factors, and each is needed only if the other is active.
  void tapeOperands(ArrayRef<Value> elements, bool isCrossed = false) {
    for (auto [i, element] : llvm::enumerate(elements)) {
      unsigned operand = cast<BlockArgument>(element).getArgNumber();
      if ((!isCrossed || activity(elements[1 - i])) &&
          (isOverwritten[operand] || operand >= op.getNumDpsInputs()))
        sources[element] = {snapshot(operand), mapOf(operand)};
    }
  }

  void tapeWhatIsNeeded() {
    // A temporary user keeps the terms alive while dead code is erased.
    Builder inside = atEndOf(scratch, op.getLoc());
    Values terms = llvm::map_to_vector(targets, [](const Target &target) { return target.term; });
    if (form == Form::MinMax)
      terms.push_back(termOf(op));
    Operation *user = linalg::YieldOp::create(inside, terms);
    eraseUnused(scratch);
    Values needed = valuesUsed(body, scratch);
    user->erase();

    bool canAddOutputs = form == Form::Elementwise && !op->hasAttr(marks::mayWorkInPlace);
    for (unsigned output : canAddOutputs ? outputs() : llvm::seq(0u))
      if (Operation *last = yielded(output).getDefiningOp();
          last && last->getBlock() == &body && !isOverwritten[output] && isWorthReading(last))
        sources[yielded(output)] = {op->getOperand(output), mapOf(output)};
    Values taped = chooseTaped(body, needed, [&](Value value) -> Availability {
      if (sources.contains(value))
        return {Availability::Given, neverTaped};
      if (auto element = dyn_cast<BlockArgument>(value)) {
        unsigned operand = element.getArgNumber();
        bool isGone = isOverwritten[operand] || operand >= op.getNumDpsInputs();
        return {isGone ? Availability::Lost : Availability::Given,
                isOneToOne(mapOf(operand)) ? cost::tapedPerIterationWeight
                                           : cost::tapedScalarWeight};
      }
      Operation *definition = value.getDefiningOp();
      bool fits = canAddOutputs && isReal(value.getType());
      return {fits && cost::isCostlyToRecompute(definition) ? Availability::Lost
                                                            : Availability::Recomputed,
              fits ? cost::tapedPerIterationWeight : neverTaped};
    });
    for (Value value : taped) {
      auto element = dyn_cast<BlockArgument>(value);
      if (element && (!canAddOutputs || !isOneToOne(mapOf(element.getArgNumber())) ||
                      !isReal(value.getType())))
        tapeOperands(value);
      else
        addOutput(value);
    }
  }

  /// Whether loading the value from the op's output is cheaper than recomputing it.
  bool isWorthReading(Operation *last) {
    SetVector<Operation *> slice;
    slice.insert(last);
    for (size_t i = 0; i < slice.size(); ++i)
      for (Value operand : slice[i]->getOperands())
        if (Operation *definition = operand.getDefiningOp();
            definition && definition->getBlock() == &body)
          slice.insert(definition);
        else if (auto element = dyn_cast<BlockArgument>(operand);
                 element && element.getOwner() == &body &&
                 (isOverwritten[element.getArgNumber()] ||
                  element.getArgNumber() >= op.getNumDpsInputs()))
          return true;
    return llvm::any_of(slice, [](Operation *inner) {
      return cost::isCostlyToRecompute(inner) || isa<arith::DivFOp>(inner) ||
             inner->getName().getStringRef() == "math.sqrt";
    });
  }

  /// Allocates a buffer with one element for each point of the iteration space.
  Value allocateForLoops(Builder &at, Type element) {
    Values sizes;
    for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
      auto [shaped, axis] = loopSizeSource(op, loop);
      sizes.push_back(Expr::dim(at, shaped, axis));
    }
    return allocate(at, sizes, element);
  }

  void addOutput(Value value) {
    Builder forward(op.getLoc(), op);
    Value tape = allocateForLoops(forward, value.getType());
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.push_back(forward.getMultiDimIdentityMap(op.getNumLoops()));
    op.getOutputsMutable().append(tape);
    op.setIndexingMapsAttr(forward.getAffineMapArrayAttr(maps));
    body.addArgument(value.getType(), value.getLoc());
    body.getTerminator()->insertOperands(body.getTerminator()->getNumOperands(), value);
    sources[value] = {tape, maps.back()};
  }

  /// The adjoint of a maximum is shared evenly among the tied terms, and the output's old value.
  void splitAmongTies() {
    unsigned output = op.getNumDpsInputs();
    Value before = snapshot(output),
          after = isOverwritten[output] ? snapshot(output, true) : op->getOperand(output);
    sources[result].first = after;
    Value counts = countTies(builder, op, after, before, sources),
          shadow = reverse.shadow(op->getOperand(output));
    mapInto(builder, {shadow, counts}, seeds[output], [&](ValueRange at) {
      Expr count(builder, at[1]);
      return Adjoint::fromStored(builder, at[0])
          .through(
              builder,
              {count.real(1) / count.apply<arith::MaximumFOp>(count.get(), count.real(1).get())},
              count.type())
          .toStored(builder);
    });
    mapInto(builder, {seeds[output], before, after}, shadow, [&](ValueRange at) {
      Expr share(builder, at[0]);
      return (Expr(builder, at[1]) == Expr(builder, at[2])).select(share, share.real(noAdjoint));
    });
  }

  GenericBuilder &ready(GenericBuilder &generic) {
    generic.sources = sources;
    generic.extra = &scratch;
    return generic;
  }

  /// Sums into rows of a few elements, such as coordinates, suit vectors once they are by columns.
  /// Returns each such sum, seen by rows, and the shadow that it is for.
  SmallVector<std::pair<Value, Value>> transposeNarrowSums() {
    SmallVector<std::pair<Value, Value>> made;
    SmallVector<int64_t> ranges = op.getStaticLoopRanges();
    for (Target &target : targets) {
      auto type = cast<MemRefType>(target.buffer.getType());
      if (target.isSet || target.isNew || form == Form::Elementwise || type.getRank() != 2 ||
          !type.isDynamicDim(0) || type.isDynamicDim(1) ||
          type.getDimSize(1) > cost::maxShuffledStride || !target.map.isProjectedPermutation())
        continue;
      // It must be a long sum, and the seed must run along the same axis as it will.
      AffineExpr along = target.map.getResult(0);
      AffineMap ofSeed = mapOf(seeds.front().first);
      if (ofSeed.getNumResults() < 2 || ofSeed.getResults().back() != along ||
          llvm::count_if(ranges, ShapedType::isDynamic) < 2)
        continue;
      Values sizes = sizesOf(builder, target.buffer);
      Value sums = allocate(builder, {sizes[1], sizes[0]}, type.getElementType());
      fill(builder, sums, noAdjoint);
      OpFoldResult rows = sizes[0], zero = builder.getIndexAttr(0), one = builder.getIndexAttr(1);
      Value byRows =
          marked(memref::ReinterpretCastOp::create(
                     builder, sums, zero, ArrayRef<OpFoldResult>{rows, getAsOpFoldResult(sizes[1])},
                     ArrayRef<OpFoldResult>{one, rows}),
                 marks::safe);
      made.emplace_back(byRows, target.buffer);
      target = {sums, target.map.getSubMap({1, 0}), target.term};
    }
    return made;
  }

  void emitTargets() {
    SmallVector<SmallVector<Target *>> groups;
    for (Target &target : targets) {
      auto fits = [&](ArrayRef<Target *> group) {
        return llvm::all_of(group, [&](Target *other) {
          return other->map == target.map && (!target.primal || !other->primal ||
                                              !activity.mayAlias(other->primal, target.primal));
        });
      };
      // An output's shadow is overwritten last, when nothing more reads it.
      auto found = llvm::find_if(target.isSet ? MutableArrayRef(groups).take_back(!groups.empty())
                                              : MutableArrayRef(groups),
                                 fits);
      (found == groups.end() ? groups.emplace_back() : *found).push_back(&target);
    }
    if (groups.size() > 1 && (repeatsCostlyWork() ||
                              llvm::count_if(targets, [](const Target &t) { return t.isSet; }) > 1))
      computeTermsFirst(groups);
    for (ArrayRef<Target *> group : groups) {
      GenericBuilder generic(builder, op);
      ready(generic);
      Values olds = llvm::map_to_vector(
          group, [&](Target *target) { return generic.output(target->buffer, target->map); });
      for (auto [target, old] : llvm::zip(group, olds))
        for (auto [element, source] : sources)
          if (source == std::pair(target->buffer, target->map))
            generic.known.map(element, old);
      Values results;
      for (auto [target, old] : llvm::zip(group, olds)) {
        Expr term(generic.inside, generic.compute(target->term));
        results.push_back(target->isSet || target->isNew ? term : Expr(generic.inside, old) + term);
      }
      generic.finish(results);
    }
  }

  bool repeatsCostlyWork() {
    SetVector<Value> slice;
    for (const Target &target : targets)
      slice.insert(target.term);
    for (size_t i = 0; i < slice.size(); ++i) {
      Operation *definition = slice[i].getDefiningOp();
      if (!definition || sources.contains(slice[i]) ||
          (definition->getBlock() != &body && definition->getBlock() != &scratch))
        continue;
      if (cost::isCostlyToRecompute(definition))
        return llvm::any_of(op.getIndexingMapsArray(), isOneToOne);
      slice.insert_range(definition->getOperands());
    }
    return false;
  }

  /// One op computes every term. It adds those of one group, and leaves the others in temporaries.
  void computeTermsFirst(SmallVector<SmallVector<Target *>> &groups) {
    GenericBuilder generic(builder, op);
    ready(generic);
    auto direct = llvm::find_if(groups, [](ArrayRef<Target *> group) {
      return isOneToOne(group.front()->map) &&
             llvm::none_of(group, [](Target *target) { return target->isSet || target->isNew; });
    });
    AffineMap identity = builder.getMultiDimIdentityMap(op.getNumLoops());
    Values results;
    for (auto &group : groups) {
      for (Target *target : group) {
        Expr term(generic.inside, generic.compute(target->term));
        if (&group == direct) {
          results.push_back(Expr(generic.inside, generic.output(target->buffer, target->map)) +
                            term);
          continue;
        }
        Value temporary = allocateForLoops(builder, term.type());
        generic.output(temporary, identity);
        results.push_back(term);
        target->term = readFrom(temporary, identity);
      }
    }
    generic.finish(results);
    if (direct != groups.end())
      groups.erase(direct);
  }

  /// The adjoint of one factor, with no test of liveness in its body, so that it is a matmul too.
  void addProduct(BlockArgument factor, BlockArgument other) {
    if (!activity(factor))
      return;
    Value buffer = op->getOperand(factor.getArgNumber()), shadow = reverse.shadow(buffer);
    if (activity.isEverWritten(buffer))
      mapInto(builder, {}, shadow, [&](ValueRange at) { return Expr(builder, at[0]) + 0; });
    GenericBuilder generic(builder, op);
    ready(generic);
    auto [output, seed] = seeds.front();
    Expr term = Expr(generic.inside, generic.read(seed, mapOf(output))) *
                Expr(generic.inside, generic.compute(other));
    generic.finish(
        (Expr(generic.inside, generic.output(shadow, mapOf(factor.getArgNumber()))) + term).get());
  }

  Reverse &reverse;
  const Activity &activity;
  linalg::GenericOp op;
  Adjoints &adjoints;
  Builder &builder;
  Form form;
  Block &body;
  ArrayRef<bool> isOverwritten;
  /// The adjoint of the op's body, from which each new op copies the slice that it needs.
  Block scratch;
  Value result;
  llvm::MapVector<unsigned, Value> seeds;
  DenseMap<Value, std::pair<Value, AffineMap>> sources;
  SmallVector<Target> targets;
  SmallVector<Gather, 0> gathers;
};

void Reverse::visitGeneric(linalg::GenericOp op, Adjoints &adjoints, Builder &builder) {
  GenericReverser(*this, op, adjoints, builder).run();
}

void Reverse::visitCopy(memref::CopyOp copy, Builder &builder) {
  if (!isReal(cast<MemRefType>(copy.getTarget().getType()).getElementType()))
    return;
  Value target = shadow(copy.getTarget()), seed = target;
  bool clearsFirst = copy->hasAttr(marks::mayWorkInPlace);
  if (clearsFirst) {
    seed = copyOf(builder, target);
    fill(builder, target, noAdjoint);
  }
  if (activity(copy.getSource()))
    mapInto(builder, seed, shadow(copy.getSource()),
            [&](ValueRange at) { return Expr(builder, at[1]) + Expr(builder, at[0]); });
  if (!clearsFirst && !copy->hasAttr(marks::writesFirst))
    fill(builder, target, noAdjoint);
}

} // namespace mlirjit::autodiff
