#include "compiler/Pipeline.h"

#include "analysis/BufferUses.h"
#include "analysis/Census.h"
#include "compiler/UserPasses.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "targets/cpu/kernels/Kernels.h"
#include "targets/cpu/linalg/Loops.h"
#include "targets/cpu/llvm/Faults.h"
#include "targets/cpu/llvm/ToLLVM.h"
#include "targets/cpu/memory/Memory.h"
#include "targets/cpu/threads/Threads.h"
#include "transforms/autodiff/Autodiff.h"
#include "transforms/checks/Checks.h"
#include "transforms/fusion/Fusion.h"
#include "transforms/import/Import.h"
#include "transforms/math/Math.h"
#include "transforms/nests/Nests.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

namespace mlirjit {

Pipeline::Pipeline(ModuleOp module, const Source &source, const Options &options, Cpu cpu,
                   Interface &interface, Trace &trace)
    : module(module), source(source), options(options), cpu(cpu), interface(interface),
      trace(trace), optimize(options.optLevel > 0) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
                    LLVM::LLVMDialect, memref::MemRefDialect, MlirjitDialect, scf::SCFDialect>();
}

LogicalResult Pipeline::run(Stage stage) {
  switch (stage) {
  case Stage::Simplified:
    return success(import() && simplify());
  case Stage::Fused:
    return success(fuse());
  case Stage::Buffers:
    return success(bufferize() && differentiate());
  case Stage::Loops:
    return success(makeLoops());
  default:
    return success(lower());
  }
}

bool Pipeline::passes(StringRef pipeline) {
  PassManager manager(module->getName());
  manager.enableVerifier(false);
  trace.watch(manager);
  if (failed(parsePassPipeline(pipeline, manager, llvm::nulls())))
    llvm::report_fatal_error("this MLIR lacks one of the passes " + pipeline);
  return succeeded(manager.run(module));
}

bool Pipeline::verified() {
  return own("verify", [](ModuleOp module) { return verify(module); });
}

static bool rejectUnknownOps(ModuleOp module) {
  return !module
              .walk<WalkOrder::PreOrder>([](Operation *op) {
                if (op->isRegistered())
                  return WalkResult::advance();
                emitError(op->getLoc())
                    << "cannot lower '" << op->getName() << "': it is not an upstream op";
                return WalkResult::interrupt();
              })
              .wasInterrupted();
}

bool Pipeline::import() {
  if (!options.standalone && !own("flatten-modules", flattenModules))
    return false;
  own("order-updates", orderUpdates);
  own("mark-local-containers", markLocalContainers);
  if (!own("import-kernels", importKernels) ||
      !own("convert-enzyme-to-memref", convertEnzymeToMemRef) ||
      !own("declare-derivatives", declareDerivatives) || !rejectUnknownOps(module) ||
      (Census(module).has("ml_program") && !own("lower-ml-program", lowerMLProgram)))
    return false;
  own("rename-reserved-symbols", renameReservedSymbols);
  own("protect-arguments", protectArguments);
  if (auto entry = module.lookupSymbol<FunctionOpInterface>(linkName(options.entry));
      entry && !entry.isExternal())
    entry.setPublic();
  interface.describe(module, source, options.bindsOnLoad());
  own("fold-checks", foldChecks);
  // The user's passes may lower the function further than it can be differentiated.
  if (!options.pipeline.empty() && hasDeclaredDerivatives(module) &&
      !(simplify() && bufferize() && differentiate()))
    return false;
  if (!options.pipeline.empty() && (!runUserPasses() || !own("import-kernels", importKernels)))
    return false;
  own("erase-transform-scripts", eraseTransformScripts);
  for (auto nested : llvm::make_early_inc_range(module.getOps<ModuleOp>()))
    nested.erase();

  SymbolTable symbols(module);
  auto differs = [](Type type) { return boundaryType(type) != type; };
  for (Signature &signature : interface.functions) {
    auto function = symbols.lookup<func::FuncOp>(signature.symbol);
    if (!signature.needsWrapper || options.standalone)
      continue;
    if (function && (llvm::any_of(function.getArgumentTypes(), differs) ||
                     llvm::any_of(function.getResultTypes(), differs)))
      signature.symbol = addBoundaryWrapper(function).getName();
    else
      signature.obstacle = "once it is lowered, Python cannot pass it a vector or a sparse tensor";
  }
  return true;
}

/// Our rewrites build ops of these dialects. Loading one takes time, so we do it on demand.
void Pipeline::loadDialectsFor(const Census &written) {
  if (written.hasTensors || written.has("linalg"))
    module.getContext()->loadDialect<bufferization::BufferizationDialect, linalg::LinalgDialect>();
  if (written.hasTensors || written.hasVectors || written.has("linalg"))
    module.getContext()->loadDialect<vector::VectorDialect>();
}

bool Pipeline::runUserPasses() {
  own("lower-indices-and-overflows", lowerIndicesAndOverflows);
  own("lower-warnings", lowerWarnings, false);
  bool buffersEscape = !BufferUses(module).escapes().empty();
  bool hasShapeChecks = !options.checks, hasAccessChecks = !options.checks;
  // Checks go in as late as they can, so that the user's passes work on the user's program.
  auto before = [&](StringRef step) {
    auto mentions = [&](std::initializer_list<StringRef> parts) {
      return llvm::any_of(parts, [&](StringRef part) { return step.contains(part); });
    };
    bool endsAccesses = mentions({"-to-llvm", "scf-to-cf", "scf-to-openmp", "sparsifier"});
    bool endsShapes = endsAccesses || mentions({"convert-linalg-to-", "expand-strided-metadata",
                                                "fold-memref-alias"});
    if (endsShapes && !std::exchange(hasShapeChecks, true)) {
      loadDialectsFor(Census(module));
      own("check-shapes", checkShapes);
      own("check-writes-to-constants", checkWritesToConstants);
    }
    if (endsAccesses && !std::exchange(hasAccessChecks, true)) {
      (void)lowerAffine();
      own("check-divisions", checkDivisions);
      own("check-accesses", checkAccesses);
    }
  };
  if (!runUserPipeline(module, options.pipeline, trace, before, [&] { interface.update(module); }))
    return false;
  if (!buffersEscape)
    own("own-lowered-allocations", ownLoweredAllocations);
  return true;
}

bool Pipeline::lowerAffine() {
  return !Census(module).has("affine") ||
         succeeded(lowerAffineRightly(module, [&] { return success(passes("lower-affine")); }));
}

bool Pipeline::simplify() {
  Census written(module);
  loadDialectsFor(written);
  own("rewrite-scalar-ops", rewriteScalarOps);
  if (options.checks && written.hasAny({"tosa.concat", "tosa.scatter", "tosa.gather"}))
    own("check-tosa-shapes", checkTosaShapes);
  auto lowerTosa = [&] {
    return success(
        passes("tosa-to-mlprogram,func.func(tosa-optional-decompositions,canonicalize,"
               "tosa-infer-shapes,tosa-make-broadcastable,tosa-to-scf,tosa-to-linalg-named,"
               "tosa-to-linalg,tosa-to-arith{include-apply-rescale},tosa-to-tensor)"));
  };
  if ((written.has("tosa") && (failed(lowerTosaRightly(module, lowerTosa)) ||
                               !passes("canonicalize{region-simplify=disabled}"))) ||
      (written.has("tosa.variable") && !own("lower-ml-program", lowerMLProgram)) ||
      !passesIf(written.has("quant"), "func.func(lower-quant-ops),strip-func-quant-types") ||
      !passesIf(written.has("shape"),
                "shape-to-shape-lowering,convert-shape-constraints,convert-shape-to-std") ||
      !passesIf(written.hasUnstridedMemRefs, "normalize-memrefs") || !lowerAffine())
    return false;
  own("normalize-control-flow", normalizeControlFlow);
  own("spell-out-dropped-axes", spellOutDroppedAxes);
  if (written.has("vector"))
    own("unwrap-masks", unwrapMasks);
  if (!own("rewrite-vector-ops", rewriteVectorOps, options.standalone) ||
      !passesIf(written.hasTensors, "convert-elementwise-to-linalg"))
    return false;
  if (options.checks) {
    own("check-shapes", checkShapes);
    own("check-writes-to-constants", checkWritesToConstants);
  }
  if (options.fastmath)
    own("allow-fast-math", allowFastMath);
  if (!own("prepare-for-bufferization", prepareForBufferization))
    return false;
  if (!written.hasTensors && !written.has("linalg.softmax"))
    return true;
  if (!written.hasSparseTensors)
    own("pretend-to-read-partial-outputs", pretendToReadPartialOutputs);
  if (optimize)
    own("inline-tensor-functions", inlineTensorFunctions);
  // Bufferization refuses some forms of these until they are canonical.
  bool needsTidying = written.hasAny({"scf.execute_region", "cf.cond_br", "ub.poison"});
  return passesIf(
      (optimize || needsTidying) && !written.hasSparseTensors,
      "symbol-dce,resolve-shaped-type-result-dims,canonicalize{region-simplify=disabled},cse");
}

bool Pipeline::fuse() {
  Census present(module);
  if (optimize && present.hasTensors && present.has("linalg") && !present.hasSparseTensors)
    own("fuse-elementwise", fuseElementwise);
  return true;
}

static bool rejectSparseLeftovers(ModuleOp module) {
  return !anyOp(module, [](Operation *op) {
    if (isa<UnrealizedConversionCastOp>(op) || llvm::none_of(op->getOperandTypes(), [](Type type) {
          return bool(sparse_tensor::getSparseTensorEncoding(type)) && isa<TensorType>(type);
        }))
      return false;
    emitError(op->getLoc()) << "cannot lower '" << op->getName()
                            << "' on a sparse tensor; convert that to a dense one first";
    return true;
  });
}

bool Pipeline::bufferizeSparse() {
  auto settings = getBufferizationOptionsForSparsification(/*analysisOnly=*/false);
  settings.allowReturnAllocsFromLoops = true;
  SparsificationOptions sparsification(SparseParallelizationStrategy::kNone,
                                       SparseEmitStrategy::kFunctional, /*enableRT=*/false);
  PassManager manager(module->getName());
  trace.watch(manager);
  manager.addPass(createSparsificationAndBufferizationPass(
      settings, sparsification, /*createSparseDeallocs=*/false, /*enableRuntimeLibrary=*/false,
      /*enableBufferInitialization=*/false, /*vectorLength=*/0, false, false, false,
      SparseEmitStrategy::kFunctional, SparseParallelizationStrategy::kNone));
  if (!passes("func.func(linalg-generalize-named-ops,linalg-fuse-elementwise-ops)"))
    return false;
  // Upstream does this once it has chosen what to write in place, which may then be wrong.
  own("hoist-invariants", hoistInvariants);
  own("densify-where-zeros-count", densifyWhereZerosCount);
  own("start-dense-results-at-zero", startDenseResultsAtZero);
  own("widen-sparse-sums", widenSparseSums);
  return succeeded(manager.run(module)) && rejectSparseLeftovers(module) &&
         passes("sparse-storage-specifier-to-llvm,canonicalize{region-simplify=disabled}");
}

bool Pipeline::bufferize() {
  Census present(module);
  if (!passesIf(present.has("vector.mask"), "func.func(lower-vector-mask)"))
    return false;
  if (present.hasTensors)
    own("guard-bufferization", guardBufferization);
  if (present.hasSparseTensors) {
    if (!bufferizeSparse())
      return false;
    // The sparsifier takes views by sizes that it reads from the user's arrays.
    if (options.checks)
      own("check-shapes", checkShapes);
  } else if (present.hasTensors) {
    if (!passesIf(present.has("tensor.pad"), "convert-tensor-to-linalg"))
      return false;
    module.walk([](linalg::LinalgOp op) {
      if (op.hasPureTensorSemantics())
        op->setAttr(marks::apart, UnitAttr::get(op.getContext()));
    });
    TensorResults results(module);
    if (!passes("one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops "
                "function-boundary-type-conversion=identity-layout-map}"))
      return false;
    own("spell-out-dropped-axes", spellOutDroppedAxes);
    if (!verified())
      return false;
    own("drop-pretended-reads", dropPretendedReads);
    results.makeUnshared();
    if (!passesIf(optimize, "cse,canonicalize{region-simplify=disabled}"))
      return false;
  }
  Census left(module);
  return passesIf(left.has("bufferization.dealloc"), "bufferization-lower-deallocations") &&
         passesIf(left.has("bufferization.clone"), "convert-bufferization-to-memref") &&
         passesIf(left.has("memref.realloc"), "expand-realloc") &&
         passesIf(left.has("memref.reshape"), "memref-expand");
}

bool Pipeline::differentiate() {
  if (!hasDeclaredDerivatives(module))
    return true;
  return lowerAffine() && own("define-derivatives", defineDerivatives) && verified() &&
         passes("symbol-dce,cse");
}

/// Leaves only transfers of a single row, which is what the checks understand.
bool Pipeline::lowerVectors() {
  own("heed-strides-of-masked-ops", heedStridesOfMaskedOps);
  Census present(module);
  if (present.has("vector.scan")) {
    RewritePatternSet patterns(module.getContext());
    vector::populateVectorScanLoweringPatterns(patterns);
    (void)applyOpPatternsGreedily(llvm::to_vector_of<Operation *>(collect<vector::ScanOp>(module)),
                                  std::move(patterns));
  }
  return passesIf(present.has("vector.multi_reduction"),
                  "func.func(lower-vector-multi-reduction)") &&
         passesIf(present.hasAny({"vector.transfer_read", "vector.transfer_write", "vector.print"}),
                  "convert-vector-to-scf");
}

static bool rejectStrayThreadOps(ModuleOp module) {
  return !anyOp(module, [](Operation *op) {
    if (op->getName().getDialectNamespace() != "gpu")
      return false;
    emitError(op->getLoc()) << "cannot run '" << op->getName() << "' outside a kernel";
    return true;
  });
}

bool Pipeline::makeLoops() {
  bool hasKernels = Census(module).has("gpu");
  if (hasKernels && (!own("lower-kernels", lowerKernels, options.checkRaces) || !verified() ||
                     !passes("symbol-dce") || !rejectStrayThreadOps(module)))
    return false;
  Census present(module);
  if (optimize && present.has(marks::indexOp))
    own("version-loops", versionLoops);
  if (hasKernels && options.optLevel > 1)
    own("vectorize-threads", vectorizeThreads, cpu, options.checks);
  own("lower-indices-and-overflows", lowerIndicesAndOverflows);
  if (optimize && present.has("linalg"))
    own("forward-copies", forwardCopies);
  if (!own("lower-linalg-to-loops", lowerLinalgToLoops, cpu, optimize, options.parallel) ||
      !passesIf(present.has("scf.forall"), "scf-forall-to-parallel") ||
      !own("call-complex-library", callComplexLibrary) ||
      !passesIf(present.has("complex"), "convert-complex-to-standard"))
    return false;
  own("emulate-tiny-floats", emulateTinyFloats);
  if (!own("expand-math", expandMath) || !lowerVectors() || !lowerAffine())
    return false;
  if (optimize && !hasKernels && contains<scf::ParallelOp>(module))
    own("hoist-invariants", hoistInvariants);
  if (options.checks) {
    own("check-divisions", checkDivisions);
    own("check-accesses", checkAccesses);
    own("check-openmp", checkOpenMP);
  }
  if (hasKernels)
    own("place-faults", placeFaults);
  if (!passesIf(present.has("math.ipowi"), "convert-math-to-funcs"))
    return false;
  own("lower-parallel-loops", lowerParallelLoops, options.parallel && optimize);
  if (options.optLevel > 1)
    own("vectorize-outer-loops", vectorizeOuterLoops, cpu);
  if (present.has(marks::warnOp))
    own("lower-warnings", lowerWarnings, true);
  own("plan-memory", planMemory, options.checks && !options.standalone && !options.exportSymbols);
  if (optimize)
    own("inline-elementary-functions", inlineElementaryFunctions, cpu.hasFma, cpu.vectorBits);
  return own("call-math-library", callMathLibrary) && verified() && passesIf(optimize, "cse");
}

bool Pipeline::lower() {
  own("lower-requirements", lowerRequirements);
  Census present(module);
  // In a task, an assert would only mark its token, which is for programs that look for that.
  if (present.has("async") && !present.has("async.runtime.is_error") && !options.standalone)
    own("lower-asserts", lowerAsserts);
  if (!passesIf(present.has("async"),
                "async-func-to-async-runtime,async-to-async-runtime,canonicalize,"
                "async-runtime-ref-counting,convert-async-to-llvm"))
    return false;
  own("lower-asserts", lowerAsserts);
  own("annotate-loops", annotateLoops);
  own("spell-out-dropped-axes", spellOutDroppedAxes);
  own("lower-dynamic-expansions", lowerDynamicExpansions);
  bool hasViews =
      present.hasAny({"memref.subview", "memref.collapse_shape", "memref.expand_shape"});
  if (!passesIf(hasViews, "expand-strided-metadata,lower-affine"))
    return false;
  own("split-long-blocks", splitLongBlocks);
  if (!passesIf(contains<scf::YieldOp>(module),
                "convert-scf-to-cf{allow-pattern-rollback=false}") ||
      !passesIf(present.has("vector"), "convert-vector-to-llvm{force-32bit-vector-indices=false "
                                       "vector-contract-lowering=outerproduct}") ||
      !own("convert-to-llvm", convertToLLVM))
    return false;
  own("launch-tasks", launchTasks);
  if (!options.standalone)
    own("unpack-narrow-vectors", unpackNarrowVectors);
  return verified();
}

void Pipeline::prepareTranslation(const llvm::TargetMachine &machine) {
  Builder builder(module.getLoc(), module.getContext());
  module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                  builder.getStringAttr(machine.getTargetTriple().str()));
  module->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                  builder.getStringAttr(machine.createDataLayout().getStringRepresentation()));
  own("fill-splats-on-load", fillSplatsOnLoad);
  if (options.checks)
    own("mark-recursion", markRecursion);
  (void)passesIf(options.debug || options.explain, "ensure-debug-info-scope-on-llvm-func");
}

} // namespace mlirjit
