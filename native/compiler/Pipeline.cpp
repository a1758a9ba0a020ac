#include "compiler/Pipeline.h"

#include "analysis/BufferUses.h"
#include "analysis/Census.h"
#include "compiler/UserPasses.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "transforms/autodiff/Autodiff.h"
#include "transforms/checks/Checks.h"
#include "transforms/fusion/Fusion.h"
#include "transforms/import/Import.h"
#include "transforms/kernels/Kernels.h"
#include "transforms/llvm/ToLLVM.h"
#include "transforms/loops/Loops.h"
#include "transforms/math/Math.h"
#include "transforms/memory/Memory.h"
#include "transforms/python/Python.h"
#include "transforms/threads/Threads.h"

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
                   Interface &interface)
    : module(module), source(source), options(options), cpu(cpu), interface(interface),
      optimize(options.optLevel > 0) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
                    LLVM::LLVMDialect, memref::MemRefDialect, scf::SCFDialect>();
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
  if (failed(parsePassPipeline(pipeline, manager, llvm::nulls())))
    llvm::report_fatal_error("this MLIR lacks one of the passes " + pipeline);
  return succeeded(manager.run(module));
}

bool Pipeline::verified() { return succeeded(verify(module)); }

static bool rejectUnknownOps(ModuleOp module) {
  return !module
              .walk<WalkOrder::PreOrder>([](Operation *op) {
                if (op->isRegistered() || isPythonOp(op))
                  return WalkResult::advance();
                emitError(op->getLoc())
                    << "cannot lower '" << op->getName() << "': it is not an upstream op";
                return WalkResult::interrupt();
              })
              .wasInterrupted();
}

bool Pipeline::import() {
  if (!options.standalone && failed(flattenModules(module)))
    return false;
  if (failed(importKernels(module)) || failed(convertEnzymeToMemRef(module)) ||
      failed(declareDerivatives(module)) || !rejectUnknownOps(module) ||
      (Census(module).has("ml_program") && failed(lowerMLProgram(module))))
    return false;
  renameReservedSymbols(module);
  protectArguments(module);
  if (auto entry = module.lookupSymbol<FunctionOpInterface>(linkName(options.entry));
      entry && !entry.isExternal())
    entry.setPublic();
  interface.describe(module, source, options.bindsOnLoad());
  lowerRequirements(module);
  // The user's passes may lower the function further than it can be differentiated.
  if (!options.pipeline.empty() && hasDeclaredDerivatives(module) &&
      !(simplify() && bufferize() && differentiate()))
    return false;
  if (!options.pipeline.empty() && (!runUserPasses() || failed(importKernels(module))))
    return false;
  eraseTransformScripts(module);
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
  lowerIndicesAndOverflows(module);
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
      checkShapes(module);
      checkWritesToConstants(module);
    }
    if (endsAccesses && !std::exchange(hasAccessChecks, true)) {
      (void)passesIf(Census(module).has("affine"), "lower-affine");
      checkDivisions(module);
      checkAccesses(module);
    }
  };
  if (!runUserPipeline(module, options.pipeline, before, [&] { interface.update(module); }))
    return false;
  if (!buffersEscape)
    ownLoweredAllocations(module);
  return true;
}

bool Pipeline::simplify() {
  Census written(module);
  loadDialectsFor(written);
  auto lowerTosa = [&] {
    return success(
        passes("tosa-to-mlprogram,func.func(tosa-optional-decompositions,canonicalize,"
               "tosa-infer-shapes,tosa-make-broadcastable,tosa-to-scf,tosa-to-linalg-named,"
               "tosa-to-linalg,tosa-to-arith{include-apply-rescale},tosa-to-tensor)"));
  };
  if ((written.has("tosa") && (failed(lowerTosaRightly(module, lowerTosa)) ||
                               !passes("canonicalize{region-simplify=disabled}"))) ||
      (written.has("tosa.variable") && failed(lowerMLProgram(module))) ||
      !passesIf(written.has("quant"), "func.func(lower-quant-ops),strip-func-quant-types") ||
      !passesIf(written.has("shape"),
                "shape-to-shape-lowering,convert-shape-constraints,convert-shape-to-std") ||
      !passesIf(written.hasUnstridedMemRefs, "normalize-memrefs") ||
      !passesIf(written.has("affine"), "lower-affine"))
    return false;
  normalizeControlFlow(module);
  if (failed(rewriteVectorOps(module, options.standalone)) ||
      !passesIf(written.hasTensors, "convert-elementwise-to-linalg"))
    return false;
  if (options.checks) {
    checkShapes(module);
    checkWritesToConstants(module);
  }
  if (options.fastmath)
    allowFastMath(module);
  if (failed(prepareForBufferization(module)))
    return false;
  if (!written.hasTensors && !written.has("linalg.softmax"))
    return true;
  if (!written.hasSparseTensors)
    pretendToReadPartialOutputs(module);
  if (optimize)
    inlineTensorFunctions(module);
  // Bufferization refuses some forms of these until they are canonical.
  bool needsTidying = written.hasAny({"scf.execute_region", "cf.cond_br", "ub.poison"});
  return passesIf(
      (optimize || needsTidying) && !written.hasSparseTensors,
      "symbol-dce,resolve-shaped-type-result-dims,canonicalize{region-simplify=disabled},cse");
}

bool Pipeline::fuse() {
  Census present(module);
  if (optimize && present.hasTensors && present.has("linalg") && !present.hasSparseTensors)
    fuseElementwise(module);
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
  manager.addPass(createSparsificationAndBufferizationPass(
      settings, sparsification, /*createSparseDeallocs=*/false, /*enableRuntimeLibrary=*/false,
      /*enableBufferInitialization=*/false, /*vectorLength=*/0, false, false, false,
      SparseEmitStrategy::kFunctional, SparseParallelizationStrategy::kNone));
  if (!passes("func.func(linalg-generalize-named-ops,linalg-fuse-elementwise-ops)"))
    return false;
  startDenseResultsAtZero(module);
  return succeeded(manager.run(module)) && rejectSparseLeftovers(module) &&
         passes("sparse-storage-specifier-to-llvm,canonicalize{region-simplify=disabled}");
}

bool Pipeline::bufferize() {
  Census present(module);
  if (!passesIf(present.has("vector.mask"), "func.func(lower-vector-mask)"))
    return false;
  if (present.hasTensors)
    guardBufferization(module);
  if (present.hasSparseTensors) {
    if (!bufferizeSparse())
      return false;
    // The sparsifier takes views by sizes that it reads from the user's arrays.
    if (options.checks)
      checkShapes(module);
  } else if (present.hasTensors) {
    if (!passesIf(present.has("tensor.pad"), "convert-tensor-to-linalg"))
      return false;
    module.walk([](linalg::LinalgOp op) {
      if (op.hasPureTensorSemantics())
        op->setAttr(marks::apart, UnitAttr::get(op.getContext()));
    });
    TensorResults results(module);
    if (!passes("one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops "
                "function-boundary-type-conversion=identity-layout-map}") ||
        !verified())
      return false;
    dropPretendedReads(module);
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
  return passesIf(Census(module).has("affine"), "lower-affine") &&
         succeeded(defineDerivatives(module)) &&

         verified() && passes("symbol-dce,cse");
}

/// Leaves only transfers of a single row, which is what the checks understand.
bool Pipeline::lowerVectors() {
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
  if (hasKernels && (failed(lowerKernels(module, options.checkRaces)) || !verified() ||
                     !passes("symbol-dce") || !rejectStrayThreadOps(module)))
    return false;
  Census present(module);
  if (optimize && present.has(indexOp))
    versionLoops(module);
  if (hasKernels && options.optLevel > 1)
    vectorizeThreads(module, cpu, options.checks);
  lowerIndicesAndOverflows(module);
  if (optimize && present.has("linalg"))
    forwardCopies(module);
  if (failed(lowerLinalgToLoops(module, cpu, optimize, options.parallel)) ||
      !passesIf(present.has("scf.forall"), "scf-forall-to-parallel") ||
      failed(callComplexLibrary(module)) ||
      !passesIf(present.has("complex"), "convert-complex-to-standard"))
    return false;
  emulateTinyFloats(module);
  if (failed(expandMath(module)) || !lowerVectors() ||
      !passesIf(Census(module).has("affine"), "lower-affine") ||
      !passesIf(optimize && !hasKernels && contains<scf::ParallelOp>(module),
                "loop-invariant-code-motion"))
    return false;
  if (options.checks) {
    checkDivisions(module);
    checkAccesses(module);
    checkOpenMP(module);
  }
  if (hasKernels)
    placeFaults(module);
  if (!passesIf(present.has("math.ipowi"), "convert-math-to-funcs"))
    return false;
  lowerParallelLoops(module, options.parallel && optimize);
  if (options.optLevel > 1)
    vectorizeOuterLoops(module, cpu);
  planMemory(module);
  if (optimize)
    inlineElementaryFunctions(module, cpu);
  return succeeded(callMathLibrary(module)) && verified() && passesIf(optimize, "cse");
}

bool Pipeline::lower() {
  Census present(module);
  // In a task, an assert would only mark its token, which is for programs that look for that.
  if (present.has("async") && !present.has("async.runtime.is_error") && !options.standalone)
    lowerAsserts(module);
  if (!passesIf(present.has("async"),
                "async-func-to-async-runtime,async-to-async-runtime,canonicalize,"
                "async-runtime-ref-counting,convert-async-to-llvm"))
    return false;
  lowerAsserts(module);
  annotateLoops(module);
  lowerDynamicExpansions(module);
  bool hasViews =
      present.hasAny({"memref.subview", "memref.collapse_shape", "memref.expand_shape"});
  if (!passesIf(hasViews, "expand-strided-metadata,lower-affine"))
    return false;
  splitLongBlocks(module);
  if (!passesIf(contains<scf::YieldOp>(module),
                "convert-scf-to-cf{allow-pattern-rollback=false}") ||
      !passesIf(present.has("vector"), "convert-vector-to-llvm{force-32bit-vector-indices=false "
                                       "vector-contract-lowering=outerproduct}") ||
      failed(convertToLLVM(module)))
    return false;
  launchTasks(module);
  if (!options.standalone)
    unpackNarrowVectors(module);
  return verified();
}

void Pipeline::prepareTranslation(const llvm::TargetMachine &machine) {
  Builder builder(module.getLoc(), module.getContext());
  module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                  builder.getStringAttr(machine.getTargetTriple().str()));
  module->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                  builder.getStringAttr(machine.createDataLayout().getStringRepresentation()));
  fillSplatsOnLoad(module);
  if (options.checks)
    markRecursion(module);
  (void)passesIf(options.debug || options.explain, "ensure-debug-info-scope-on-llvm-func");
}

} // namespace mlirjit
