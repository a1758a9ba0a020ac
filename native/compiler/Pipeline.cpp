#include "compiler/Pipeline.h"

#include "analysis/BufferUses.h"
#include "compiler/UserPasses.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "transforms/autodiff/Autodiff.h"
#include "transforms/import/Import.h"
#include "transforms/layouts/Layouts.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

namespace mlirjit {

Pipeline::Pipeline(ModuleOp module, const Source &source, const Options &options, Cpu cpu,
                   Interface &interface, Trace &trace)
    : module(module), source(source), options(options), interface(interface), trace(trace),
      settings(options, cpu, &trace), optimize(settings.optimize) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
                    LLVM::LLVMDialect, memref::MemRefDialect, MlirjitDialect, scf::SCFDialect>();
}

LogicalResult Pipeline::advance(Stage stage) {
  switch (stage) {
  case Stage::Simplified:
    import();
    simplify();
    break;
  case Stage::Fused:
    fuse();
    arrange();
    break;
  case Stage::Buffers:
    bufferize();
    differentiate();
    break;
  case Stage::Loops:
    makeLoops();
    break;
  default:
    lower();
  }
  return failure(hasFailed);
}

void Pipeline::run(StringRef passes) {
  if (hasFailed)
    return;
  // A PassManager would cost more than most of our passes do on a small program.
  if (const PassDefinition *own = findPass(passes))
    hasFailed = !trace.step(passes, module, [&] { return succeeded(own->run(module, settings)); });
  else
    hasFailed = failed(settings.runPipeline(module, passes));
}

void Pipeline::runIf(bool condition, StringRef passes) {
  if (condition)
    run(passes);
}

void Pipeline::verify() {
  hasFailed =
      hasFailed || !trace.step("verify", module, [&] { return succeeded(mlir::verify(module)); });
}

void Pipeline::lowerForeignOps() {
  Census written(module);
  runIf(written.hasAny({"stablehlo", "chlo", "sdy"}), "lower-stablehlo");
  runIf(written.hasAny({"tm_tensor", "iree_linalg_ext", "util"}), "lower-linalg-ext");
}

void Pipeline::import() {
  runIf(!options.standalone, "flatten-modules");
  run("order-updates");
  run("mark-local-containers");
  run("import-kernels");
  lowerForeignOps();
  run("convert-enzyme-to-memref");
  run("declare-derivatives");
  run("reject-unknown-ops");
  runIf(Census(module).has("ml_program"), "lower-ml-program");
  runIf(module.getContext()->getLoadedDialect("sparse_tensor"), "drop-slice-encodings");
  run("rename-reserved-symbols");
  run("protect-arguments");
  if (hasFailed)
    return;
  if (auto entry = module.lookupSymbol<FunctionOpInterface>(linkName(options.entry));
      entry && !entry.isExternal())
    entry.setPublic();
  interface.describe(module, source);
  run("fold-checks");
  if (!options.pipeline.empty()) {
    // The user's passes may lower a function too far for it to be differentiated.
    if (hasDeclaredDerivatives(module)) {
      simplify();
      bufferize();
      differentiate();
    }
    runUserPasses();
    run("import-kernels");
  }
  run("erase-transform-scripts");
  if (hasFailed)
    return;
  for (auto nested : llvm::make_early_inc_range(module.getOps<ModuleOp>()))
    nested.erase();
  if (!options.standalone)
    addBoundaryWrappers();
}

void Pipeline::addBoundaryWrappers() {
  SymbolTable symbols(module);
  bool densifies = !interface.isForPython;
  auto differs = [&](Type type) { return boundaryType(type, densifies) != type; };
  for (Signature &signature : interface.functions) {
    if (!signature.needsWrapper)
      continue;
    auto function = symbols.lookup<func::FuncOp>(signature.symbol);
    if (function && (llvm::any_of(function.getArgumentTypes(), differs) ||
                     llvm::any_of(function.getResultTypes(), differs)))
      signature.symbol = addBoundaryWrapper(function, densifies).getName();
    else
      signature.obstacle = "once it is lowered, it cannot be passed a vector or a sparse tensor";
  }
}

/// Our passes create ops of these dialects. Loading one is slow, so only a module that may need it
/// pays.
void Pipeline::loadDialectsFor(const Census &written) {
  bool mayGetLinalg = written.hasTensors || written.has("linalg") || written.hasArrayOps;
  if (mayGetLinalg)
    module.getContext()->loadDialect<bufferization::BufferizationDialect, linalg::LinalgDialect>();
  if (mayGetLinalg || written.hasVectors)
    module.getContext()->loadDialect<vector::VectorDialect>();
}

void Pipeline::runUserPasses() {
  if (hasFailed)
    return;
  bool buffersEscape = !BufferUses(module).escapes().empty();
  bool hasShapeChecks = !options.checks, hasAccessChecks = !options.checks;
  bool hasLoweredIndices = false;
  // Checks are added just before the step that would lower the ops they guard, so that the earlier
  // steps see the program as it was written.
  auto before = [&](StringRef step) {
    auto mentions = [&](std::initializer_list<StringRef> parts) {
      return llvm::any_of(parts, [&](StringRef part) { return step.contains(part); });
    };
    bool endsAccesses = mentions({"-to-llvm", "scf-to-cf", "scf-to-openmp", "sparsifier",
                                  "optimize-nests", "lower-requirements", "lower-scf"});
    bool endsShapes = endsAccesses || mentions({"convert-linalg-to-", "lower-linalg-to-loops",
                                                "expand-strided-metadata", "fold-memref-alias"});
    // Upstream's passes would drop `mlirjit.exact`, and with it the check for overflow.
    if ((endsAccesses || !findPass(step.split('{').first.trim())) &&
        !std::exchange(hasLoweredIndices, true)) {
      run("lower-indices-and-overflows");
      run("lower-warnings");
    }
    if (endsShapes && !std::exchange(hasShapeChecks, true)) {
      loadDialectsFor(Census(module));
      run("check-shapes");
      run("check-writes-to-constants");
    }
    if (endsAccesses && !std::exchange(hasAccessChecks, true)) {
      lowerAffine();
      run("check-divisions");
      run("check-accesses");
    }
  };
  hasFailed |= failed(runUserPipeline(module, options.pipeline, settings, trace, before,
                                      [&] { interface.update(module); }));
  runIf(!buffersEscape, "own-lowered-allocations");
}

void Pipeline::lowerAffine() { runIf(Census(module).has("affine"), "lower-affine-ops"); }

void Pipeline::simplify() {
  Census written(module);
  // The lowering of quant makes ops of shape, and that of shape makes tensors.
  for (auto [dialect, pass] : {std::pair{"quant", "lower-quant"}, {"shape", "lower-shape-ops"}})
    if (written.has(dialect)) {
      run(pass);
      written = Census(module);
    }
  loadDialectsFor(written);
  runIf(options.checks && written.has("ub.unreachable"), "check-unreachable");
  run("rewrite-scalar-ops");
  runIf(written.has("omp"), "rewrite-openmp-ops");
  runIf(options.checks && written.hasAny({"tosa.concat", "tosa.scatter", "tosa.gather"}),
        "check-tosa-shapes");
  runIf(written.has("tosa"), "lower-tosa");
  runIf(written.has("tosa"), "canonicalize{region-simplify=disabled}");
  runIf(written.has("tosa.variable"), "lower-ml-program");
  runIf(written.hasUnstridedMemRefs, "normalize-memrefs");
  lowerAffine();
  runIf(written.hasAny(
            {"memref.dma_start", "memref.dma_wait", "affine.dma_start", "affine.dma_wait"}),
        "lower-dma");
  runIf(written.hasMemorySpaces, "drop-memory-spaces");
  runIf(written.hasTensors && written.has("async"), "bufferize-async-tensors");
  runIf(written.hasTensors && written.hasAny({"func.constant", "func.call_indirect"}),
        "bufferize-indirect-calls");
  runIf(written.hasUnrankedTensors, "flatten-unranked-elementwise");
  run("normalize-control-flow");
  run("lower-ambiguous-subviews");
  runIf(written.has("vector"), "unwrap-masks");
  run("rewrite-vector-ops");
  runIf(written.hasTensors, "convert-elementwise-to-linalg");
  runIf(options.checks, "check-shapes");
  runIf(options.checks, "check-writes-to-constants");
  runIf(options.fastmath, "allow-fast-math");
  run("prepare-for-bufferization");
  if (!written.hasTensors && !written.has("linalg.softmax"))
    return;
  run("add-fake-output-reads");
  runIf(optimize, "inline-tensor-functions");
  // Bufferization rejects some forms of these ops until they are canonicalised.
  bool mustCanonicalize = written.hasAny({"scf.execute_region", "cf.cond_br", "ub.poison"});
  runIf((optimize || mustCanonicalize) && !written.hasSparseTensors,
        "symbol-dce,resolve-shaped-type-result-dims,canonicalize{region-simplify=disabled},cse");
}

void Pipeline::fuse() {
  Census present(module);
  if (!optimize || !present.hasTensors || !present.has("linalg") || present.hasSparseTensors)
    return;
  run("fuse-elementwise");
  if (hasFailed || hasDeclaredDerivatives(module) || !hasConvolutions(module))
    return;
  run("choose-layouts");
  run("fuse-elementwise");
  run("canonicalize{region-simplify=disabled},cse");
}

void Pipeline::arrange() {
  Census present(module);
  if (!present.hasTensors || !present.has("linalg") || present.hasSparseTensors)
    return;
  bool isDifferentiated = hasDeclaredDerivatives(module);
  runIf(isDifferentiated, "unpack-weights");
  if (!optimize || isDifferentiated)
    return;
  run("transpose-filters");
  run("tile-attention");
  runIf(!present.has("scf.forall") && contains<scf::ForallOp>(module),
        "resolve-shaped-type-result-dims,canonicalize{region-simplify=disabled}");
  run("separate-outputs");
}

LogicalResult Pipeline::prepareWeights() {
  run("flatten-modules");
  lowerForeignOps();
  run("reject-unknown-ops");
  simplify();
  fuse();
  run("transpose-filters");
  run("split-known-terms");
  run("pack-weights");
  run("canonicalize{region-simplify=disabled},cse");
  verify();
  return failure(hasFailed);
}

void Pipeline::sparsify() {
  preventBlockMerging(module);
  runIf(Census(module).has("sparse_tensor.extract_iteration_space"), "lower-sparse-iterators");
  run("func.func(linalg-generalize-named-ops,linalg-fuse-elementwise-ops)");
  // The sparsifier hoists only after it has chosen what to write in place, which can invalidate
  // that choice.
  run("hoist-invariants");
  run("lower-sparse-rearrangements");
  run("sample-at-stored-entries");
  run("declare-sparse-products");
  run("densify-sparse-inputs");
  run("zero-init-dense-results");
  run("widen-sparse-sums");
  // The sparsifier's own bufferization refuses a foreach that carries a tensor.
  runIf(Census(module).has("sparse_tensor.foreach"), "func.func(lower-sparse-foreach-to-scf)");
  run("simplify-rejected-encodings");
  auto bufferization = getBufferizationOptionsForSparsification(/*analysisOnly=*/false);
  bufferization.allowReturnAllocsFromLoops = true;
  SparsificationOptions sparsification(SparseParallelizationStrategy::kNone,
                                       SparseEmitStrategy::kFunctional, /*enableRT=*/false);
  PassManager manager(module->getName());
  trace.watch(manager);
  // A change of posWidth or crdWidth converts and checks whole buffers, their spare room too.
  manager.addPass(createSparsificationAndBufferizationPass(
      bufferization, sparsification, /*createSparseDeallocs=*/false, /*enableRuntimeLibrary=*/false,
      /*enableBufferInitialization=*/true, /*vectorLength=*/0, false, false, false,
      SparseEmitStrategy::kFunctional, SparseParallelizationStrategy::kNone));
  hasFailed = hasFailed || failed(bufferizeWith(module, [&] { return manager.run(module); }));
  allowBlockMerging(module);
  run("reject-sparse-ops");
  run("define-sparse-products");
  run("sparse-storage-specifier-to-llvm,canonicalize{region-simplify=disabled}");
  if (!hasFailed)
    interface.noteUnwrittenSparseArguments(module);
  runIf(optimize, "parallelize-sparse-loops");
  // The sparsifier takes views whose sizes it reads from the user's arrays.
  runIf(options.checks, "check-shapes");
}

void Pipeline::bufferize() {
  Census present(module);
  hadTensors |= present.hasTensors;
  runIf(present.has("vector.mask"), "func.func(lower-vector-mask)");
  runIf(present.hasTensors, "guard-bufferization");
  if (present.hasSparseTensors) {
    sparsify();
  } else if (present.hasTensors) {
    runIf(present.has("tensor.pad"), "convert-tensor-to-linalg");
    run("bufferize-tensors");
    runIf(optimize, "cse,canonicalize{region-simplify=disabled}");
  }
  runIf(!present.hasSparseTensors &&
            present.hasAny({"sparse_tensor.sort", "sparse_tensor.push_back"}),
        "sparse-buffer-rewrite");
  Census left(module);
  runIf(left.has("sparse_tensor.storage_specifier.init"), "sparse-storage-specifier-to-llvm");
  runIf(left.has("bufferization.dealloc"), "bufferization-lower-deallocations");
  runIf(left.has("bufferization.clone"), "convert-bufferization-to-memref");
  runIf(left.has("memref.realloc"), "expand-realloc");
  runIf(left.has("memref.reshape"), "memref-expand");
}

void Pipeline::differentiate() {
  // A batched loop has a batched derivative, and a loop around a derivative is batched after it.
  runIf(options.optLevel > 1 && Census(module).has("linalg"), "batch-loops");
  if (!hasDeclaredDerivatives(module))
    return;
  hadDerivatives = true;
  lowerAffine();
  run("define-derivatives");
  llvm::append_range(interface.differentiatedLibm, differentiatedLibmFunctions(module));
  verify();
  run("symbol-dce,cse");
  runIf(options.optLevel > 1, "batch-loops");
}

/// Leaves only one-dimensional transfers, which are what check-accesses understands.
void Pipeline::lowerVectors() {
  run("lower-strided-masked-ops");
  Census present(module);
  runIf(present.has("vector.scan"), "lower-vector-scans");
  runIf(present.has("vector.multi_reduction"), "func.func(lower-vector-multi-reduction)");
  runIf(present.hasAny({"vector.transfer_read", "vector.transfer_write", "vector.print"}),
        "convert-vector-to-scf");
}

void Pipeline::makeLoops() {
  bool hasKernels = Census(module).has("gpu");
  // A tape saves what a store overwrites, written or not. Kernels have `check_races`.
  runIf(options.debug && options.checks && interface.isForPython && !hasKernels && !hadDerivatives,
        "check-initialization");
  if (hasKernels) {
    run("lower-kernels");
    verify();
    run("symbol-dce");
    run("reject-gpu-ops");
  }
  Census present(module);
  runIf(options.optLevel > 1 && present.hasAny({"scf.for", "scf.parallel", "memref.copy"}),
        "optimize-nests");
  runIf(optimize && present.has("scf"), "version-loops");
  runIf(optimize && !hasKernels && present.has("scf.if"), "flatten-branches");
  runIf(hasKernels && options.optLevel > 1, "vectorize-threads");
  if (present.hasArrayOps) {
    run("lower-array-ops");
    present = Census(module);
  }
  run("lower-indices-and-overflows");
  runIf(optimize && present.has("linalg"), "unroll-small-ops");
  runIf(optimize && present.has("linalg"), "reduce-divisions");
  runIf(optimize && hadTensors && present.has("linalg"), "fold-padding");
  runIf(optimize && present.has("linalg"), "forward-copies");
  run("lower-linalg-to-loops");
  runIf(present.has("scf.forall"), "scf-forall-to-parallel");
  run("call-complex-library");
  runIf(present.has("complex"), "convert-complex-to-standard");
  run("expand-math");
  run("emulate-tiny-floats");
  lowerVectors();
  lowerAffine();
  runIf(optimize && !hasKernels && contains<scf::ParallelOp>(module), "hoist-invariants");
  if (options.checks) {
    run("check-divisions");
    run("check-accesses");
    run("check-openmp");
  }
  runIf(hasKernels, "place-faults");
  runIf(present.has("math.ipowi"), "convert-math-to-funcs");
  run("lower-parallel-loops");
  // Each thread now runs in a function of its own, which can hold the flag for a warning.
  settings.deferWarnings = true;
  runIf(present.has(marks::warnOp), "lower-warnings");
  runIf(hadTensors && interface.isForPython, "mark-result-buffers");
  run("plan-memory");
  runIf(optimize, "inline-elementary-functions");
  runIf(present.has(RoutineOp::getOperationName()), "call-routines");
  run("call-math-library");
  verify();
  runIf(optimize, "cse");
}

void Pipeline::lower() {
  Census present(module);
  runIf(present.has(RequireOp::getOperationName()), "lower-requirements");
  // Upstream turns an assert in an async task into an error on its token. That suits only a
  // program that tests its tokens for errors.
  runIf(present.has("async") && !present.has("async.runtime.is_error") && !options.standalone,
        "lower-asserts");
  runIf(present.has("async"), "async-func-to-async-runtime,async-to-async-runtime,canonicalize");
  // To count references a second time would free each value twice.
  bool isCounted =
      present.has("async.runtime.drop_ref") && !present.hasAny({"async.execute", "async.func"});
  runIf(present.has("async") && !isCounted, "async-runtime-ref-counting");
  runIf(present.has("async"), "convert-async-to-llvm");
  runIf(present.has("async") && !options.standalone, "own-coroutine-frames");
  run("lower-asserts");
  run("annotate-loops");
  run("lower-ambiguous-subviews");
  run("lower-dynamic-reshapes");
  runIf(present.hasAny({"memref.subview", "memref.collapse_shape", "memref.expand_shape"}),
        "expand-strided-metadata,lower-affine");
  runIf(contains<scf::YieldOp>(module), "lower-scf");
  runIf(present.has("vector"), "convert-vector-to-llvm{force-32bit-vector-indices=false "
                               "vector-contract-lowering=outerproduct}");
  run("lower-to-llvm");
  run("lower-attempts");
  run("launch-tasks");
  run("note-call-sites");
  runIf(!options.standalone, "unpack-narrow-vectors");
  run("import-weights");
  verify();
}

LogicalResult Pipeline::prepareTranslation(const llvm::TargetMachine &machine) {
  Builder builder(module.getLoc(), module.getContext());
  module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                  builder.getStringAttr(machine.getTargetTriple().str()));
  module->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                  builder.getStringAttr(machine.createDataLayout().getStringRepresentation()));
  run("fill-splats-on-load");
  runIf(options.checks, "mark-recursion");
  // Upstream would give an outlined target region its parent's scope, which is invalid.
  runIf((options.debug || options.explain) && !Census(module).has("omp.target"),
        "ensure-debug-info-scope-on-llvm-func");
  return failure(hasFailed);
}

} // namespace mlirjit
