#include "compiler/Passes.h"

#include "targets/cpu/kernels/Kernels.h"
#include "targets/cpu/libraries/Libraries.h"
#include "targets/cpu/linalg/Loops.h"
#include "targets/cpu/llvm/Faults.h"
#include "targets/cpu/llvm/OpenMP.h"
#include "targets/cpu/llvm/ToLLVM.h"
#include "targets/cpu/memory/Memory.h"
#include "targets/cpu/schedule/Nests.h"
#include "targets/cpu/threads/Threads.h"
#include "targets/cpu/vectorize/ThreadLoops.h"
#include "transforms/arrays/Arrays.h"
#include "transforms/autodiff/Autodiff.h"
#include "transforms/batching/Batching.h"
#include "transforms/checks/Checks.h"
#include "transforms/fusion/Fusion.h"
#include "transforms/import/Import.h"
#include "transforms/layouts/Layouts.h"
#include "transforms/math/Math.h"
#include "transforms/nests/Nests.h"
#include "transforms/sparse/Sparse.h"
#include "transforms/stablehlo/Stablehlo.h"
#include "transforms/weights/Weights.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace mlirjit {
namespace {

using S = PassSettings;

constexpr PassOption passOptions[] = {
    {"optimize", "fuse, tile and vectorise; false at -O0", &S::optimize},
    {"threads", "run on several threads where that pays", &S::threads},
    {"checks", "check indices and divisions", &S::checks},
    {"check-races", "detect races on shared memory", &S::checkRaces},
    {"check-frees", "fault on a double free, or on returning a freed buffer", &S::checkFrees},
    {"list-buffers", "mark the buffers that a runtime with no calls must sweep", &S::listBuffers},
    {"match-upstream", "keep upstream's results, even wrong ones", &S::matchUpstream},
    {"in-python", "call the libraries that the loader finds in Python", &S::inPython},
    {"deferred", "set a flag, and warn when the function returns", &S::deferWarnings},
};

/// A pass that calls `function` with the module, and then with these fields of the settings. The
/// boolean ones become its options. `function` returns a LogicalResult, or void if it cannot fail.
template <auto function, auto... fields>
PassDefinition pass(StringLiteral name, StringLiteral description) {
  auto run = [](ModuleOp module, [[maybe_unused]] const S &settings) -> LogicalResult {
    if constexpr (std::is_void_v<decltype(function(module, settings.*fields...))>)
      return function(module, settings.*fields...), success();
    else
      return function(module, settings.*fields...);
  };
  PassDefinition definition{name, description, run, {}};
  [[maybe_unused]] auto addOption = [&](auto field) {
    if constexpr (std::is_same_v<decltype(field), bool S::*>)
      definition.options.push_back(llvm::find_if(
          passOptions, [&](const PassOption &option) { return option.field == field; }));
  };
  (addOption(fields), ...);
  return definition;
}

void batchLoopsFor(ModuleOp module, const Cpu &cpu) { batchLoops(module, cpu.vectorBits); }

void inlineElementaryFunctionsFor(ModuleOp module, const Cpu &cpu) {
  inlineElementaryFunctions(module, cpu.hasFma, cpu.vectorBits);
}

} // namespace

// Roughly in the order in which Pipeline.cpp runs them.
ArrayRef<PassDefinition> allPasses() {
  // clang-format off
  static const PassDefinition all[] = {
    pass<flattenModules>("flatten-modules",
      "Move the contents of nested modules to the top level"),
    pass<orderUpdates>("order-updates",
      "Keep a prange loop parallel only if its iterations update disjoint memory"),
    pass<markLocalContainers>("mark-local-containers",
      "Mark the stores of memrefs into a memref that never leaves its function"),
    pass<importKernels>("import-kernels",
      "Rewrite every form of gpu kernel as a plain gpu.launch"),
    pass<lowerStablehlo>("lower-stablehlo",
      "Lower StableHLO and CHLO to linalg, tensor, scf and the array ops"),
    pass<lowerLinalgExt>("lower-linalg-ext",
      "Lower the sorts, scans, scatters and the like of torch-mlir and IREE to scf and linalg"),
    pass<convertEnzymeToMemRef>("convert-enzyme-to-memref",
      "Lower Enzyme's caches and gradients to memrefs"),
    pass<declareDerivatives>("declare-derivatives",
      "Replace each request for a derivative with a call of a stub that has its effects"),
    pass<rejectUnknownOps>("reject-unknown-ops",
      "Fail on an op of an unregistered dialect"),
    pass<lowerMLProgram>("lower-ml-program",
      "Lower ml_program's globals and functions to memref and func"),
    pass<dropSliceEncodings>("drop-slice-encodings",
      "Give the slices of sparse tensors encodings of their own storage"),
    pass<renameReservedSymbols>("rename-reserved-symbols",
      "Rename the symbols that LLVM or a lowering would take for library functions"),
    pass<protectArguments>("protect-arguments",
      "Make tensor arguments read-only, and drop assumptions about alignment"),
    pass<foldChecks>("fold-checks",
      "Erase the checks whose condition is the constant true"),
    pass<ownLoweredAllocations>("own-lowered-allocations",
      "Have the runtime own the memory that upstream's lowering takes from malloc"),
    pass<eraseTransformScripts>("erase-transform-scripts",
      "Erase the ops of the transform and pdl dialects"),

    pass<lowerQuant, &S::runPipeline>("lower-quant",
      "Lower quant to saturating arithmetic on the storage types"),
    pass<lowerShapeOps>("lower-shape-ops",
      "Lower shape to indices, tensors of indices and checks"),
    pass<checkUnreachable>("check-unreachable",
      "Fault where ub.unreachable is reached"),
    pass<rewriteScalarOps>("rewrite-scalar-ops",
      "Replace the index ops that upstream miscompiles, and replace poison with zero"),
    pass<rewriteOpenMPOps>("rewrite-openmp-ops",
      "Rewrite the omp constructs that upstream cannot translate, or miscompiles"),
    pass<checkTosaShapes>("check-tosa-shapes",
      "Check the shapes that the lowering of tosa assumes to agree"),
    pass<lowerTosa, &S::runPipeline>("lower-tosa",
      "Lower tosa to linalg, with unsigned casts and infinities handled"),
    pass<lowerAffineOps, &S::runPipeline>("lower-affine-ops",
      "Lower affine to scf and arith, with ceildiv correct for every index"),
    pass<lowerDma>("lower-dma",
      "Lower a DMA transfer to a loop that copies at once"),
    pass<dropMemorySpaces>("drop-memory-spaces",
      "Remove numbered and named memory spaces from every type"),
    pass<bufferizeAsyncTensors>("bufferize-async-tensors",
      "Have async tasks take and give buffers for their tensors"),
    pass<bufferizeIndirectCalls>("bufferize-indirect-calls",
      "Have indirect calls pass buffers for their tensors"),
    pass<flattenUnrankedElementwise, &S::checks>("flatten-unranked-elementwise",
      "Run elementwise ops on unranked tensors on one axis"),
    pass<normalizeControlFlow>("normalize-control-flow",
      "Rewrite switches, selects and reductions of tensors, and loop counters that could wrap"),
    pass<lowerAmbiguousSubViews>("lower-ambiguous-subviews",
      "Rewrite the rank-reducing subviews of which upstream would drop the wrong axes"),
    pass<unwrapMasks>("unwrap-masks",
      "Turn a vector.mask region into an operand of the op inside it"),
    pass<rewriteVectorOps, &S::matchUpstream>("rewrite-vector-ops",
      "Rewrite the vector ops that upstream cannot lower, or miscompiles"),
    pass<checkShapes>("check-shapes",
      "Check sizes, slices, casts and loop steps"),
    pass<checkWritesToConstants>("check-writes-to-constants",
      "Check that no write goes to a constant global"),
    pass<allowFastMath>("allow-fast-math",
      "Allow float additions and multiplications to be reassociated and contracted"),
    pass<prepareForBufferization>("prepare-for-bufferization",
      "Rewrite the tensor ops that one-shot bufferization rejects or miscompiles"),
    pass<addFakeOutputReads>("add-fake-output-reads",
      "Make a linalg op that writes only part of its output appear to read it"),
    pass<inlineTensorFunctions>("inline-tensor-functions",
      "Inline functions on tensors, so that their ops can fuse with the caller's"),

    pass<fuseElementwise>("fuse-elementwise",
      "Fuse elementwise linalg ops on tensors into their consumers"),
    pass<chooseLayouts>("choose-layouts",
      "Put the channels last in a run of convolutions and the ops between them"),
    pass<transposeFilters>("transpose-filters",
      "Put the channels last in a depthwise convolution's filter, if they are so in its image"),
    pass<splitKnownTerms>("split-known-terms",
      "Move the arithmetic on broadcast constants, as in a batch norm, to an op of its own"),
    pass<packWeights>("pack-weights",
      "Have each product read its constant operand in panels"),
    pass<unpackWeights>("unpack-weights",
      "Undo that, for products that will be differentiated"),
    pass<separateOutputs>("separate-outputs",
      "Give each op on tensors an empty or filled output of its own"),
    pass<tileAttention>("tile-attention",
      "Run a product, a softmax and a product on a few queries at a time"),

    pass<lowerVectorScans>("lower-vector-scans",
      "Expand vector.scan into slices and arithmetic"),
    pass<guardBufferization>("guard-bufferization",
      "Copy the tensors that one-shot bufferization would wrongly overwrite"),
    pass<bufferizeTensors, &S::runPipeline>("bufferize-tensors",
      "Run one-shot bufferization, and give each tensor result a buffer of its own"),
    pass<hoistInvariants>("hoist-invariants",
      "Move loop-invariant code out of loops, except for divisions that may trap"),
    pass<lowerSparseIterators, &S::runPipeline>("lower-sparse-iterators",
      "Lower sparse_tensor.iterate and coiterate to scf"),
    pass<lowerSparseRearrangements>("lower-sparse-rearrangements",
      "Lower slices, reshapes, padding and concatenation of sparse tensors to loops over entries"),
    pass<sampleAtStoredEntries>("sample-at-stored-entries",
      "Compute a result that has a sparse input's pattern in a parallel loop over its entries"),
    pass<declareSparseProducts>("declare-sparse-products",
      "Replace a matmul of sparse matrices with a call of a stub"),
    pass<densifySparseInputs>("densify-sparse-inputs",
      "Make the sparse inputs of a generic dense if their implicit zeros affect its result"),
    pass<zeroInitDenseResults>("zero-init-dense-results",
      "Compute a sparse result that is only made dense straight into a zeroed tensor"),
    pass<widenSparseSums>("widen-sparse-sums",
      "Accumulate sums of sparse tensors in a wider float"),
    pass<simplifyRejectedEncodings, &S::runPipeline>("simplify-rejected-encodings",
      "Give a generic that the sparsifier would leave simpler encodings, or dense operands"),
    pass<defineSparseProducts>("define-sparse-products",
      "Give each of those stubs a body that works on buffers, in parallel"),
    pass<parallelizeSparseLoops, &S::checks>("parallelize-sparse-loops",
      "Make the sparsifier's independent outer loops parallel, and its inner ones vectorisable"),
    pass<rejectSparseOps>("reject-sparse-ops",
      "Fail on an op that still has a sparse operand"),
    pass<batchLoopsFor, &S::cpu>("batch-loops",
      "Run a loop's independent iterations together, as a further axis of each op in it"),
    pass<defineDerivatives>("define-derivatives",
      "Differentiate: give each stub from declare-derivatives its body, and inline it"),

    pass<checkInitialization>("check-initialization",
      "Check that no element of an allocation is read before it is written"),
    pass<lowerKernels, &S::checkRaces>("lower-kernels",
      "Lower gpu.launch to loops over blocks and threads, split at barriers"),
    pass<rejectGpuOps>("reject-gpu-ops",
      "Fail on a gpu op that is left outside any kernel"),
    pass<optimizeNests, &S::cpu, &S::threads, &S::checks>("optimize-nests",
      "Interchange, peel, fuse, jam, vectorise and thread loop nests, keeping their bits"),
    pass<versionLoops>("version-loops",
      "Give a loop a version without index checks, behind one test"),
    pass<flattenBranches>("flatten-branches",
      "Turn a small branch with an overflow check into selects"),
    pass<vectorizeThreads, &S::cpu, &S::checks>("vectorize-threads",
      "Run a kernel's threads as the lanes of vectors"),
    pass<lowerArrayOps, &S::inPython>("lower-array-ops",
      "Lower sorts, FFTs and factorisations to inline loops, or to calls of NumPy and LAPACK"),
    pass<lowerIndicesAndOverflows>("lower-indices-and-overflows",
      "Lower mlirjit.index and exact arithmetic to arithmetic and checks"),
    pass<unrollSmallOps>("unroll-small-ops",
      "Turn the linalg ops on a few elements that are inside loops into straight-line code"),
    pass<reduceDivisions>("reduce-divisions",
      "Rewrite the integer divisions of linalg ops as arithmetic that vectorises"),
    pass<foldPadding>("fold-padding",
      "Compute a buffer in the middle of the padded one that it is copied to"),
    pass<forwardCopies>("forward-copies",
      "Write straight to a copy's target, if that does not overlap the inputs"),
    pass<lowerLinalgToLoops, &S::cpu, &S::optimize, &S::threads>("lower-linalg-to-loops",
      "Lower linalg ops on memrefs to fused, tiled, vectorised and parallel loops"),
    pass<callComplexLibrary>("call-complex-library",
      "Call libm for the complex functions whose expansions lose precision"),
    pass<emulateTinyFloats>("emulate-tiny-floats",
      "Compute with floats of fewer than 16 bits in f64"),
    pass<expandMath>("expand-math",
      "Expand the arith and math ops that LLVM lacks, or that upstream lowers inaccurately"),
    pass<lowerStridedMaskedOps>("lower-strided-masked-ops",
      "Rewrite masked vector accesses to memory that may not be contiguous"),
    pass<checkDivisions>("check-divisions",
      "Check integer divisions for a zero divisor and for overflow"),
    pass<checkAccesses>("check-accesses",
      "Check the indices of loads and stores, outside their loops where possible"),
    pass<checkOpenMP>("check-openmp",
      "Check the steps of omp loops, and give the loops a static schedule"),
    pass<placeFaults>("place-faults",
      "Have each check in a kernel report its block and thread"),
    pass<lowerParallelLoops, &S::threads>("lower-parallel-loops",
      "Outline each scf.parallel as a task for the thread pool, or make it sequential"),
    pass<lowerWarnings, &S::deferWarnings>("lower-warnings",
      "Lower mlirjit.warn to a call of the runtime"),
    pass<ownCoroutineFrames>("own-coroutine-frames",
      "Take the frames of async tasks from the runtime, which frees them after a fault"),
    pass<markResultBuffers>("mark-result-buffers",
      "Let the buffers that public functions return use memory that the caller offers"),
    pass<planMemory, &S::checkFrees, &S::listBuffers>("plan-memory",
      "Put each buffer on the stack or the heap, and free it after its last use"),
    pass<inlineElementaryFunctionsFor, &S::cpu>("inline-elementary-functions",
      "Expand exp, log, sin and the like in loops into arithmetic that vectorises"),
    pass<callRoutines>("call-routines",
      "Lower mlirjit.routine to a call of C, with an address for each memref"),
    pass<callMathLibrary>("call-math-library",
      "Call libm for the remaining math ops that LLVM lacks"),

    pass<lowerRequirements>("lower-requirements",
      "Lower mlirjit.require to a branch and a call of the runtime"),
    pass<lowerAsserts>("lower-asserts",
      "Lower cf.assert to a fault"),
    pass<annotateLoops>("annotate-loops",
      "Turn our attributes on loops into LLVM loop annotations"),
    pass<lowerDynamicReshapes>("lower-dynamic-reshapes",
      "Lower the dynamic memref.expand_shape and collapse_shape ops that upstream cannot"),
    pass<lowerScf, &S::runPipeline>("lower-scf",
      "Lower scf to cf, in time that is linear in the length of a block"),
    pass<lowerToLLVM>("lower-to-llvm",
      "Convert all remaining ops to the LLVM dialect, allocating through the runtime"),
    pass<lowerAttempts>("lower-attempts",
      "Have a check that fails in an attempt set its flag and return"),
    pass<launchTasks>("launch-tasks",
      "Send the calls of task functions through the thread pool"),
    pass<noteCallSites>("note-call-sites",
      "Tell the runtime of each call of a Python helper, so that a fault can list its callers"),
    pass<unpackNarrowVectors>("unpack-narrow-vectors",
      "Load and store vectors of sub-byte integers with one byte for each element"),
    pass<importWeights>("import-weights",
      "Import each weight by its name, or copy it into the global that starts as it"),
    pass<fillSplatsOnLoad>("fill-splats-on-load",
      "Fill large splat globals in a constructor, to keep them out of the object file"),
    pass<markRecursion>("mark-recursion",
      "Disable tail calls, and record where to report a stack overflow"),
  };
  // clang-format on
  return all;
}

const PassDefinition *findPass(StringRef name) {
  const PassDefinition *found =
      llvm::find_if(allPasses(), [&](const PassDefinition &each) { return each.name == name; });
  return found == allPasses().end() ? nullptr : found;
}

std::vector<PassDescription> describePasses() {
  std::vector<PassDescription> descriptions;
  for (const PassDefinition &definition : allPasses()) {
    descriptions.push_back({definition.name.str(), definition.description.str(), {}});
    for (const PassOption *option : definition.options)
      descriptions.back().options.emplace(option->name, option->description);
  }
  return descriptions;
}

PassSettings::PassSettings(const Options &options, Cpu cpu, Trace *trace)
    : cpu(cpu), optimize(options.optLevel > 0), threads(options.parallel && optimize),
      checks(options.checks), checkRaces(options.checkRaces),
      checkFrees(options.checks && !options.standalone && !options.exportSymbols),
      matchUpstream(options.standalone), inPython(options.bindsOnLoad()),
      listBuffers(options.exportSymbols) {
  runPipeline = [trace](ModuleOp module, StringRef pipeline) {
    PassManager manager(module->getName());
    manager.enableVerifier(false);
    if (trace)
      trace->watch(manager);
    if (failed(parsePassPipeline(pipeline, manager, llvm::nulls())))
      llvm::report_fatal_error("this MLIR lacks one of the passes " + pipeline);
    return manager.run(module);
  };
}

} // namespace mlirjit
