// The discardable attributes of the mlirjit dialect. The frontend writes some, and passes use the
// rest to record a fact for a later pass. Saved programs hold the frontend's, so those keep their
// names. The verifier rejects any `mlirjit.*` attribute that is not listed here.

include "mlir/IR/CommonAttrConstraints.td"

// The attribute `mlirjit.NAME`, which C++ calls `marks::ID`. `owners` lists what may have it: the
// names of ops, "function", or "argument" for a function's argument or result. An empty list allows
// any op, which suits an attribute that upstream's rewrites copy from one op to another.
class Mark<string id, string name = id, Attr value = UnitAttr, list<string> owners = []> {
  string constant = "static constexpr ::llvm::StringLiteral " # id # " = \"mlirjit." # name # "\";";
  string specification = "{Marks::" # id # ", ::llvm::IsaPred<" # value.storageType # ">, \"" #
                         value.summary # "\", \"" # !interleave(owners, ", ") # "\"},";
}

defvar InterfaceMarks = [
  // The argument's name in the source, kept for a module that is printed and parsed again.
  // If it ends in `=`, Python must pass the argument by keyword. Such arguments come last.
  Mark<"argumentName", "name", StrAttr, ["argument"]>,
  // The NumPy element type, where the MLIR type is signless or holds a bool in a byte.
  Mark<"element", "element", TypeAttr, ["argument"]>,
  // The value is a NumPy scalar or array, and not a Python number.
  Mark<"numpy", "numpy", UnitAttr, ["argument"]>,
  // The i64 is the address of a Python object, which the caller passes as it is.
  Mark<"object", "object", UnitAttr, ["argument"]>,
  // The caller must see that no other argument shares memory with this one.
  Mark<"exclusive", "exclusive", UnitAttr, ["argument"]>,
  // JSON that says how the flat results nest in the Python function's return value.
  Mark<"returns", "returns", StrAttr, ["function"]>,
  // The function launches a kernel. Its last seven arguments are the sizes of the grid and of the
  // block, and the bytes of dynamic shared memory.
  Mark<"kernel", "kernel", UnitAttr, ["function"]>,
  // The function is defined by another part of a combined program.
  Mark<"linked", "linked", UnitAttr, ["function"]>,
  // Names the function that returns this one's partial derivative by each float argument.
  Mark<"derivative", "derivative", FlatSymbolRefAttr, ["function"]>,
  // The function is the `mlirjit.derivative` of the named external function of another part.
  Mark<"ruleFor", "rule_for", StrAttr, ["function"]>,
];

defvar CheckMarks = [
  // The op is known not to fault, so the check passes skip it.
  Mark<"safe">,
  // Signed overflow is a fault, as the op computes a Python int.
  Mark<"exact", "exact", UnitAttr, ["arith.addi", "arith.subi", "arith.muli"]>,
  // A check that fails in this function is no fault. It sets the byte that is the first argument,
  // and returns, so that the caller can run the same loops in the order written.
  Mark<"attempt", "attempt", UnitAttr, ["function"]>,
  // The call is written in the user's source, so a fault in the callee lists it.
  Mark<"callSite", "call_site", UnitAttr, ["func.call", "llvm.call"]>,
];

defvar MemoryMarks = [
  // On a linalg op or a copy: its outputs alias no operand in a way that could change the result.
  // On a function: its arguments are noalias.
  Mark<"apart">,
  // The stored memref is owned by the memref that it is stored in, and is freed with that.
  Mark<"keeps", "keeps", UnitAttr, ["memref.store"]>,
  // The address is stored in the collected heap, which then owns the buffer.
  Mark<"collected", "collected", UnitAttr, ["memref.extract_aligned_pointer_as_index"]>,
  // With `keeps`: the user wrote the store, and the container never leaves its function.
  Mark<"local", "local", UnitAttr, ["memref.store"]>,
  // The buffer becomes the result at this position, so the caller may supply its memory.
  Mark<"result", "result", I64Attr, ["memref.alloc"]>,
  // No one frees the buffer or returns it, so it may be part of an arena if a tape keeps it.
  Mark<"taped">,
  // In an object for the system linker: a sweep may free the buffer, so it goes on a list.
  Mark<"listed", "listed", UnitAttr, ["memref.alloc"]>,
  // The op lays out a weight for a product, and is to be run once, though its result is larger.
  Mark<"packed", "packed", UnitAttr, ["linalg.generic"]>,
  // The user wrote this free, and it is checked. The value is the flags for mlirjit_dealloc.
  Mark<"deallocFlags", "dealloc", I64Attr, ["memref.dealloc"]>,
];

defvar ParallelMarks = [
  // The loop comes from `prange`, and is not yet known to be free of loop-carried dependences.
  Mark<"prange">,
  // On a loop from `prange`: a string that says why the frontend made it sequential.
  // On a call, with no value: the callee has side effects that its operands do not show.
  // On a public function: calls from Python hold a lock, since they share its globals.
  Mark<"inOrder", "in_order", AnyAttr>,
  // Each iteration does the same, but for the seeds of a derivative and where it stores the result.
  // So what does not depend on the iteration may run once for several, whatever its effects.
  Mark<"directions">,
  // The reverse of a loop over data. Its iterations meet only where they add to the same shadows.
  Mark<"rerun">,
  // The subview only tells dependence analysis which part of an array its users access.
  Mark<"witness", "witness", UnitAttr, ["memref.subview"]>,
  // The linalg op is probably small and runs often, so it is not worth threads.
  Mark<"serial">,
  // Each iteration of the parallel loop is worth a thread.
  Mark<"coarse">,
  // The function takes (begin, end, work, captures...), and is called through the thread pool.
  Mark<"task", "task", UnitAttr, ["function"]>,
];

// These become LLVM loop metadata. A linalg op that is `rolled` or `scalar` is lowered to plain
// loops that inherit the attribute.
defvar LoopMarks = [
  // Do not unroll: for a generated loop, that costs much compile time and gains little.
  Mark<"rolled">,
  // Do not vectorise, since the loop is short or cold.
  Mark<"scalar">,
  // Unroll fully if the trip count is small, and do not vectorise.
  Mark<"unrolled">,
  // Unroll by four, since the loop's own overhead is measurable.
  Mark<"hot">,
  // The op that the analyses of loop nests take for the name of a memref's size or strides.
  Mark<"canonical", "canonical", UnitAttr, ["memref.dim", "memref.extract_strided_metadata"]>,
  // The loop has no loop-carried memory dependence.
  Mark<"independent">,
];

defvar KernelMarks = [
  // The allocation is shared by the threads of a block.
  Mark<"shared">,
  // The shared allocation whose size the launch gives, and the op that reads that size.
  Mark<"dynamicShared", "dynamic_shared">,
  // The loop runs over a block's threads, which may become the lanes of a vector.
  Mark<"lanes">,
  // Inside such a loop: this op must run for one thread at a time.
  Mark<"inTurn", "in_turn">,
  // On a barrier that only orders memory for a subgroup op, so not every thread need reach it.
  Mark<"lenient">,
  // On shared memory and barriers that the compiler made, which the race detector ignores. Such
  // memory is zeroed if its elements are i8.
  Mark<"internal">,
];

// Private to transforms/autodiff.
defvar AutodiffMarks = [
  // On a derivative's stub: the attributes of its Request.
  Mark<"requested", "requested", DictionaryAttr, ["function"]>,
  // On the stand-in for a `mlirjit.pullback`: the functions that its regions have become.
  Mark<"pullback", "pullback", DictionaryAttr, ["function"]>,
  // On a loop: tape only the state at the start of each iteration, and run it again to reverse it.
  Mark<"checkpointed">,
  // On an op that writes memory which nothing has written before, so its shadow needs no clearing.
  Mark<"writesFirst", "writes_first">,
  // On an op whose output may be the memory of one of its inputs.
  Mark<"mayWorkInPlace", "may_work_in_place">,
  // On a store of the reverse sweep that adds to what is there.
  Mark<"accumulates">,
  // On a reverse loop that carries only sums, and so may be split by `splitAccumulations`.
  Mark<"splittable">,
  // On the fill that initialises a new shadow: the buffer that holds a memref's derivatives.
  Mark<"clears">,
  // On a view from `spanOf`.
  Mark<"spans">,
  // On a view of a tape that stands for a new allocation.
  Mark<"fresh">,
  // On a load: its memory may be overwritten before the reverse sweep. On a linalg op: an array
  // that says so of each operand.
  Mark<"overwritten", "overwritten", AnyAttr>,
  // On an abs: its slope at zero, 1 or -1, or 0 for that zero's sign. On a maximum or a minimum:
  // the operand that wins a tie.
  Mark<"side", "side", I64Attr>,
  // On an abs that is used non-linearly: its slope at zero is 0, but second derivatives pass
  // through. On a norm: its second-order terms have been added.
  Mark<"curved">,
  // On an op of the linear program that stands for a factorisation's derivative.
  Mark<"linearizes">,
  // On the root of a sum of squares, which has no slope at zero, or on a product under the root
  // of a weighted one.
  Mark<"norm">,
  // On a saturating op, such as tanh or a division, whose operand or divisor may have overflowed.
  Mark<"saturates">,
  // On any op: a derivative of zero stays zero, even beside an infinity or a NaN.
  Mark<"strongZero", "strong_zero">,
];

defvar BufferizationMarks = [
  // The cast makes a linalg op appear to read its output, until bufferization is over.
  Mark<"fakeRead", "fake_read", UnitAttr, ["builtin.unrealized_conversion_cast"]>,
];

defvar AllMarks = !listconcat(InterfaceMarks, CheckMarks, MemoryMarks, ParallelMarks, LoopMarks,
                              KernelMarks, AutodiffMarks, BufferizationMarks);
