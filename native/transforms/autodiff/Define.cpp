// Builds the body of a derivative: a copy of the primal function, transformed by one of the modes.
#include "transforms/autodiff/Autodiff.h"

#include "analysis/CostModel.h"
#include "analysis/Sizes.h"
#include "support/Faults.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "transforms/autodiff/ArrayRules.h"
#include "transforms/autodiff/Corners.h"
#include "transforms/autodiff/Curvature.h"
#include "transforms/autodiff/Libm.h"
#include "transforms/autodiff/Maps.h"
#include "transforms/autodiff/Normalize.h"
#include "transforms/autodiff/Phases.h"
#include "transforms/autodiff/Pullbacks.h"
#include "transforms/autodiff/Request.h"
#include "transforms/autodiff/Reverse.h"
#include "transforms/autodiff/SmallArrays.h"
#include "transforms/autodiff/Stack.h"
#include "transforms/autodiff/Tape.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlirjit::autodiff;

namespace mlirjit {
namespace {

size_t sizeOf(Operation *root) { return collect<Operation *>(root).size(); }

/// Batching has its own ways with the sums of such a loop.
bool isInRerun(Operation *op) {
  return op && (op->hasAttr(marks::rerun) || isInRerun(op->getParentOp()));
}

class Derivatives {
public:
  explicit Derivatives(ModuleOp module) : module(module), symbols(module) {
    for (auto function : module.getOps<func::FuncOp>())
      if (function->hasAttr(marks::requested))
        addCallees(function);
  }
  LogicalResult define(func::FuncOp stub);

  ModuleOp module;
  SymbolTable symbols;
  /// The functions that some derivative is taken through.
  DenseSet<Operation *> differentiated;

private:
  void addCallees(Operation *function) {
    for (auto call : collect<func::CallOp>(function))
      if (Operation *callee = symbols.lookup(call.getCallee());
          differentiated.insert(callee).second)
        addCallees(callee);
  }

  DenseSet<Operation *> unfinished;
};

class Definition {
public:
  Definition(Derivatives &all, func::FuncOp stub)
      : all(all), stub(stub), builder(stub.getLoc(), stub.getContext()) {}

  LogicalResult run() {
    auto settings = stub->getAttrOfType<DictionaryAttr>(marks::requested);
    auto call = *stub.getOps<func::CallOp>().begin();
    request = *Request::read(settings, call.getCalleeType(), stub.getLoc());
    request.split(stub.getArguments(), arguments, given, seeds);
    Block &body = stub.front();
    while (&body.back() != call)
      body.back().erase();
    builder.setInsertionPointToEnd(&body);
    // Until it is differentiated, the stub returns the primal's results.
    end = func::ReturnOp::create(builder, call.getResults());
    functions.push_back(stub);
    if (failed(refuseComplexEnds()) || failed(inlineCallees(stub)) || failed(normalize()))
      return failure();
    refuseOverlap();
    Values results = request.isReverse ? differentiateInReverse() : differentiateForward();
    end->setOperands(results);
    llvm::for_each(functions, chooseSideOfCurvedAbs);
    // Shadows that the caller gives may overlap.
    for (auto loop : collect<scf::ForOp>(stub))
      if (!shadowsMayAlias() && !isInRerun(loop) &&
          (loop = carryAccumulations(loop))->hasAttr(marks::splittable))
        splitAccumulations(loop);
    return success();
  }

private:
  LogicalResult refuseComplexEnds() {
    auto hasComplex = [](const auto &roles, ValueRange values) {
      return llvm::any_of(llvm::zip(roles, values), [](auto both) {
        auto [role, value] = both;
        return (role.isActive || role.hasShadow) && isa<ComplexType>(getElementTypeOrSelf(value));
      });
    };
    if (hasComplex(request.arguments, arguments) || hasComplex(request.results, end->getOperands()))
      return emitError(stub.getLoc()) << "cannot differentiate by complex numbers, or a complex "
                                         "result; keep the two parts as floats";
    return success();
  }

  /// Inlines the callees of `function`. A recursive or large one is replaced by a private copy,
  /// which can be transformed in place.
  LogicalResult inlineCallees(func::FuncOp function) {
    for (auto call : collect<func::CallOp>(function)) {
      auto callee = all.symbols.lookup<func::FuncOp>(call.getCallee());
      if (callee.isExternal() || userRuleFor(call) || isPullback(call))
        continue;
      if (!copies.contains(callee)) {
        if (callee->hasAttr(marks::requested) && failed(all.define(callee)))
          return failure();
        func::FuncOp copy = copies[callee] = callee.clone();
        copy.setPrivate();
        copy.removeArgAttrsAttr();
        copy.removeResAttrsAttr();
        copy->setDiscardableAttrs(ArrayRef<NamedAttribute>());
        all.symbols.insert(copy);
        unfinished.insert(copy);
        if (failed(structure(copy)) || failed(inlineCallees(copy)))
          return failure();
        unfinished.erase(copy);
      }
      func::FuncOp copy = copies[callee];
      if (unfinished.contains(copy))
        recursive.insert(copy);
      if (recursive.contains(copy) ||
          (function != stub && sizeOf(function) + sizeOf(copy) > cost::maxDifferentiatedOps))
        call.setCallee(copy.getName());
      else
        inlineCall(call, copy);
    }
    return success();
  }

  void findFunctions() {
    DenseSet<Operation *> own(llvm::from_range, llvm::map_range(copies, [](auto both) {
                                return both.second.getOperation();
                              }));
    for (size_t i = 0; i < functions.size(); ++i)
      for (auto call : collect<func::CallOp>(functions[i]))
        if (Operation *callee = all.symbols.lookup(call.getCallee()); own.erase(callee))
          functions.push_back(cast<func::FuncOp>(callee));
    for (Operation *unused : own)
      all.symbols.erase(unused);
  }

  void analyse() {
    Values varied, wanted;
    for (auto [role, argument] : llvm::zip(request.arguments, arguments)) {
      if (role.isActive || role.hasShadow)
        varied.push_back(argument);
      if (role.hasShadow && isMemRef(argument))
        wanted.push_back(argument);
    }
    for (auto [role, result] : llvm::zip(request.results, end->getOperands()))
      if (request.isReverse ? role.isActive : role.hasShadow)
        wanted.push_back(result);
    activity.emplace(functions, varied, wanted, shadowsMayAlias());
  }

  bool shadowsMayAlias() const {
    return request.isReverse &&
           llvm::count_if(given, [](Value shadow) { return shadow && isMemRef(shadow); }) > 1;
  }

  void rewriteUntilSettled() {
    do
      analyse();
    while (llvm::any_of(functions, [&](func::FuncOp function) {
      return expandLibmCalls(function, *activity) || splitActiveComplex(function, *activity) ||
             expandActiveOps(function, *activity, request.isReverse) ||
             (request.isReverse &&
              (pinCarriedBuffers(function, *activity, request.checkpoints) ||
               avoidCopies(function, *activity) || recomputeWinners(function, *activity)));
    }));
  }

  LogicalResult normalize() {
    findFunctions();
    llvm::for_each(functions, hoistGlobals);
    llvm::for_each(functions, dropUnchangedBuffers);
    llvm::for_each(functions, markCorners);
    for (func::FuncOp function : functions)
      scalarizeSmallArrays(function, /*isEntry=*/function == stub && !shadowsMayAlias());
    rewriteUntilSettled();
    if (llvm::any_of(functions, [&](func::FuncOp function) {
          return failed(requireRules(function, *activity, request.isReverse));
        }))
      return failure();
    if (all.differentiated.contains(stub) &&
        keepCurvatureOfNorms(functions, *activity, shadowsMayAlias()))
      rewriteUntilSettled();
    for (func::FuncOp function : request.hasStrongZero ? functions : decltype(functions)())
      function.getBody().walk([](Operation *op) { marked(op, marks::strongZero); });
    if (!request.isReverse)
      return success();
    for (func::FuncOp function : functions)
      countIterations(function, *activity);
    llvm::for_each(functions, sinkWorkArrays);
    analyse();
    if (llvm::count_if(functions, [&](auto each) { return copyRereadArrays(each, *activity); }))
      analyse();
    if (request.checkpoints && failed(placeCheckpoints(stub, *activity)))
      return failure();
    analyse();
    return success();
  }

  /// Faults at run time if a written argument overlaps another, which activity analysis rules out.
  void refuseOverlap() {
    builder.setInsertionPointToStart(&stub.front());
    auto extent = [&](Value buffer) {
      auto layout = memref::ExtractStridedMetadataOp::create(builder, spanOf(builder, buffer));
      int64_t bytes = storageBytesOf(cast<MemRefType>(buffer.getType()).getElementType());
      Expr low =
          Expr(builder, marked(memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer),
                               marks::safe)) +
          Expr(builder, layout.getOffset()) * bytes;
      // A memref with the frontend's dummy size is taken to have one element.
      Expr count(builder, layout.getSizes().front());
      return std::pair(low, low + (count < boundlessSize).select(count, count.integer(1)) * bytes);
    };
    for (size_t i = 0; i < arguments.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        Value a = arguments[i], b = arguments[j];
        if (!isa<MemRefType>(a.getType()) || !isa<MemRefType>(b.getType()) ||
            !(activity->isWrittenThrough(a) || activity->isWrittenThrough(b)))
          continue;
        auto [one, other] = std::pair(extent(a), extent(b));
        // With a shadow each, the two can be the very same array.
        Expr isSame = Expr::boolean(builder, given[i] && given[j]) & (one.first == other.first) &
                      (one.second == other.second);
        emitRequire(builder,
                    isSame | (one.second <= other.first) | (other.second <= one.first) |
                        (one.first == one.second) | (other.first == other.second),
                    MLIRJIT_FAULT_VALUE,
                    "cannot differentiate a function that writes to arrays which overlap; pass "
                    "a copy of one");
      }
      if (given[i] && isMemRef(given[i])) {
        requireSameShape(given[i], arguments[i], "a shadow");
        requireSameLayoutIfRead(given[i], arguments[i]);
      }
    }
  }

  /// A `reinterpret_cast` of a value is repeated on its shadow, so the two must have one layout.
  void requireSameLayoutIfRead(Value shadow, Value value) {
    bool isRead = llvm::any_of(functions, [&](func::FuncOp function) {
      return anyOp(function, [&](Operation *op) {
        return isa<memref::ReinterpretCastOp>(op) && activity->mayAlias(op->getOperand(0), value) &&
               !op->hasAttr(marks::spans);
      });
    });
    if (!isRead || cast<MemRefType>(value.getType()).getLayout().isIdentity())
      return;
    auto numbers = [&](Value buffer) {
      auto layout = memref::ExtractStridedMetadataOp::create(builder, buffer);
      SmallVector<OpFoldResult> all = layout.getConstifiedMixedStrides();
      all.push_back(layout.getConstifiedMixedOffset());
      return all;
    };
    for (auto [a, b] : llvm::zip(numbers(shadow), numbers(value)))
      emitRequire(
          builder, Expr::index(builder, a) == Expr::index(builder, b), MLIRJIT_FAULT_VALUE,
          "a shadow must have the strides of its value, since the function reinterprets that");
  }

  void requireSameShape(Value buffer, Value like, StringRef what) {
    for (auto [size, wanted] : llvm::zip(sizesOf(builder, buffer), sizesOf(builder, like)))
      emitRequire(builder, Expr(builder, size) == Expr(builder, wanted), MLIRJIT_FAULT_VALUE,
                  (what + " has an axis of size {0}, where its value has {1}").str(),
                  {size, wanted});
  }

  void startShadows(Forward &forward) {
    builder.setInsertionPointToStart(&stub.front());
    for (auto [argument, shadow] : llvm::zip(arguments, given)) {
      Value own = shadow;
      if (!own && isMemRef(argument) && (*activity)(argument))
        own = forward.newShadow(builder, argument,
                                request.isReverse && activity->isEverWritten(argument) ? noAdjoint
                                                                                       : 0);
      if (own)
        forward.tangents[argument] = own;
    }
  }

  Values differentiateForward() {
    // The curvature of `abs(x) ** 2` is a product of two tangents, so this one cannot be zero.
    if (all.differentiated.contains(stub))
      llvm::for_each(functions, chooseSideOfCurvedAbs);
    Forward forward(*activity, /*shadowsOnly=*/false);
    startShadows(forward);
    forward.run(functions);
    builder.setInsertionPoint(end);
    Values results;
    for (auto [role, value] : llvm::zip(request.results, end->getOperands())) {
      results.append(role.isNeeded, value);
      if (role.hasShadow)
        results.push_back(forward.tangent(builder, value));
    }
    return results;
  }

  Adjoints seedResults(Forward &forward) {
    Adjoints adjoints;
    Expr start = Expr::index(builder, 0);
    for (auto [role, seed, value] : llvm::zip(request.results, seeds, end->getOperands())) {
      if (role.isActive && request.hasPhases)
        seed = PhaseOperands(stub.getArguments()).takeSeed(builder, value, start);
      else if (seed && isMemRef(seed))
        requireSameShape(seed, value, "a cotangent");
      if (!seed || !(*activity)(value))
        continue;
      auto adjointOf = [&](Value number) {
        return Adjoint{number, request.skipsZeros ? (Expr(builder, number) != 0).get() : Value()};
      };
      if (isMemRef(seed))
        mapInto(builder, seed, forward.tangents[value], [&](ValueRange at) {
          return Expr(builder, at[1]) + Expr(builder, adjointOf(at[0]).toStored(builder));
        });
      else
        adjoints.add(builder, value, adjointOf(seed));
    }
    return adjoints;
  }

  DenseSet<Operation *> returnedAllocations() {
    DenseSet<Operation *> returned;
    for (func::FuncOp function : functions)
      for (auto alloc : collect<memref::AllocOp>(function))
        for (auto [role, result] : llvm::zip(request.results, end->getOperands()))
          if (role.isNeeded && isMemRef(result) && activity->mayAlias(alloc, result))
            returned.insert(alloc);
    return returned;
  }

  /// A shadow that is returned must be clear again for the next sweep, unless that makes its own.
  Value gradientOf(Value argument, Forward &forward, Block &back) {
    Value shadow = forward.tangent(builder, argument);
    if (!request.hasPhases || shadow.getParentBlock() == &back || isOnlyUsedInReverse(shadow, back))
      return shadow;
    Value gradient = copyOf(builder, shadow);
    fill(builder, shadow, 0);
    return gradient;
  }

  Values differentiateInReverse() {
    Forward forward(*activity, /*shadowsOnly=*/true);
    Reverse reverse(*activity, forward, all.symbols, request.hasPhases);
    DenseSet<Operation *> returned = returnedAllocations();
    reverse.prepare(functions);
    startShadows(forward);
    forward.run(functions);

    builder.setInsertionPoint(end);
    // The reverse sweep is built in a region of its own, to find the shadows that only it uses.
    auto sweep = scf::ExecuteRegionOp::create(builder, TypeRange());
    Block *back = builder.createBlock(&sweep.getRegion());
    Adjoints adjoints = seedResults(forward);
    reverse.sweep(stub.front(), sweep, adjoints, builder);
    Values gradients;
    for (auto [role, argument] : llvm::zip(request.arguments, arguments)) {
      if (isMemRef(argument) && forward.tangents.contains(argument) &&
          activity->isEverWritten(argument) && (role.isActive || role.hasShadow))
        mapInto(builder, {}, forward.tangents[argument],
                [&](ValueRange at) { return Expr(builder, at[0]) + 0; });
      if (role.isActive)
        gradients.push_back(isMemRef(argument)
                                ? gradientOf(argument, forward, *back)
                                : (adjoints.orNone(builder, argument).cleaned(builder) + 0).get());
    }
    Operation *last = scf::YieldOp::create(builder, gradients);
    reverse.finish();
    reverse.refillStacks(stub.front(), *back);
    for (func::FuncOp function : functions)
      for (auto alloc : collect<memref::AllocOp>(function))
        if (!returned.contains(alloc) && !Stack::isStorage(alloc) &&
            (function != stub || alloc->getParentOfType<LoopLikeOpInterface>()))
          marked(alloc, marks::taped);
    Values results;
    for (auto [role, value] : llvm::zip(request.results, end->getOperands()))
      results.append(role.isNeeded, value);
    if (request.hasPhases)
      return splitIntoPhases(sweep, results, PhaseOperands(stub.getArguments()));

    for (auto alloc : stub.getOps<memref::AllocOp>())
      if (isOnlyUsedInReverse(alloc, *back))
        for (Operation *user : llvm::to_vector(alloc->getUsers()))
          if (user->hasAttr(marks::clears) && user->getBlock() == &stub.front())
            user->moveBefore(back, back->begin());
    sinkClearing(*back);
    llvm::append_range(results, last->getOperands());
    last->erase();
    stub.front().getOperations().splice(sweep->getIterator(), back->getOperations());
    sweep.erase();
    return results;
  }

  Derivatives &all;
  func::FuncOp stub;
  Builder builder;
  Request request;
  Values arguments, given, seeds;
  Operation *end = nullptr;
  SmallVector<func::FuncOp> functions;
  llvm::MapVector<Operation *, func::FuncOp> copies;
  DenseSet<Operation *> unfinished, recursive;
  std::optional<Activity> activity;
};

LogicalResult Derivatives::define(func::FuncOp stub) {
  if (!unfinished.insert(stub).second)
    return emitError(stub.getLoc()) << "a function cannot call its own derivative";
  if (failed(Definition(*this, stub).run()))
    return failure();
  stub->removeAttr(marks::requested);
  stub.setNoInline(false);
  dropLinearizations(module);
  module.walk([](Operation *op) {
    for (StringRef mark :
         {marks::clears, marks::overwritten, marks::writesFirst, marks::mayWorkInPlace,
          marks::checkpointed, marks::accumulates, marks::splittable})
      op->removeDiscardableAttr(mark);
  });
  eraseUnused(stub.front());
  return success();
}

} // namespace

LogicalResult defineDerivatives(ModuleOp module) {
  Derivatives derivatives(module);
  auto stubs = llvm::filter_to_vector(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return function->hasAttr(marks::requested);
  });
  for (func::FuncOp stub : stubs)
    if (stub->hasAttr(marks::requested) && failed(derivatives.define(stub)))
      return failure();
  // Each stub has one caller. Inlining it there reveals more about its arrays, which helps to
  // vectorise.
  for (func::FuncOp stub : llvm::reverse(stubs))
    for (auto call : collect<func::CallOp>(module))
      if (call.getCallee() == stub.getName())
        inlineCall(call, stub);
  dropCornerMarks(module);
  for (Operation *op : collect<Operation *>(module)) {
    Builder builder(op->getLoc(), op);
    if (isNamed(op, marks::constantOp))
      replace(op, op->getOperand(0));
    else if (isNamed(op, marks::slopeOp))
      replace(op, real(builder, op->getResult(0).getType(), -0.0));
    else if (isPullback(op))
      op->erase();
  }
  // The call that told a Jacobian its sizes may have computed nothing else of use.
  for (auto function : module.getOps<func::FuncOp>())
    if (anyOp(function, [](Operation *op) { return op->hasAttr(marks::directions); }) &&
        function.getBody().hasOneBlock())
      eraseUnused(function.front());
  return success();
}

} // namespace mlirjit
