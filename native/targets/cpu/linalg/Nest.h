// The loop nest of a linalg op, and the helpers for emitting loops that all its lowerings share.
#pragma once

#include "support/Cpu.h"
#include "support/Marks.h"
#include "support/Weights.h"
#include "targets/cpu/linalg/Operands.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit {

using Loops = llvm::SmallVector<unsigned>;

/// A range of iterations of one loop.
struct Span {
  Expr start, length;
};

/// The chunk with this number, when `size` is cut into chunks of `length`. The last may be shorter.
Span chunkOf(Expr size, Expr length, Expr chunk);

/// An operand with linearised addressing: its offset and strides, in elements of `memory`.
struct Access {
  /// A flat memref. Null for a scalar, and for an operand that is addressed by its indices.
  mlir::Value memory;
  /// The offset of the nest's first point.
  Expr offset;
  /// One for each loop.
  llvm::SmallVector<Expr> strides;
  /// For a part of complex numbers: 0 if it is the real one, and 1 if it is the imaginary one.
  std::optional<int64_t> part = std::nullopt;
  /// Set by `Nest::addressPanels`. The strides then hold within one panel.
  std::optional<PanelLayout> panels = std::nullopt;
  int64_t panelStride = 0;
};

/// A rectangular part of the iteration space of a linalg op on memrefs. Tiling it gives another
/// Nest, which is cheap. A loop of size one is treated as absent.
class Nest {
public:
  enum Addressing { ByIndices, ByStrides, ByUnitStrides };
  /// ByUnitStrides takes each last axis whose stride is dynamic to be contiguous.
  Nest(Builder &builder, mlir::linalg::LinalgOp op, Addressing addressing);

  /// The tile in which `loop` covers `span`, or has one position.
  Nest within(unsigned loop, Span span) const;
  Nest at(unsigned loop, Expr position) const;
  Nest at(llvm::ArrayRef<unsigned> loops, llvm::ArrayRef<Expr> positions) const;

  /// Loop coalescing: `outer` can be merged into `inner` if every operand is contiguous across the
  /// two.
  bool canMerge(unsigned outer, unsigned inner) const;
  void merge(unsigned outer, unsigned inner);
  void mergeWherePossible();

  /// Redirects an operand to a dense buffer of this shape, whose element 0 is this tile's first
  /// point.
  void relocate(unsigned operand, mlir::Value memory, llvm::ArrayRef<Expr> shape);

  /// For a nest of one loop, `along`: has its accesses of `buffer` go to a row of `memory` instead.
  void redirect(mlir::Value buffer, mlir::Value memory, Expr offset, unsigned along);

  /// Linearises the inputs that lie in panels, for the one emitter that understands them.
  void addressPanels();

  /// The same points of `split`, which has two real operands for each complex one of this op.
  Nest inParts(mlir::linalg::LinalgOp split) const;
  bool hasComplexParts() const;

  /// These leave out the loops of size one.
  Loops parallelLoops() const;
  Loops reductionLoops() const;
  llvm::SmallVector<Expr> sizesOf(llvm::ArrayRef<unsigned> loops) const;
  Expr pointCount() const;
  /// Whether the loop has all of its op's iterations, and not just a tile's.
  bool isUncut(unsigned loop) const { return isWhole[loop]; }
  /// The loop's size if it is static, and otherwise the cost model's guess.
  int64_t likelySize(unsigned loop) const;

  /// Whether the operand's address depends on `loop`.
  bool moves(unsigned operand, unsigned loop) const;
  /// The operand's stride along `loop`, if it is static.
  std::optional<int64_t> step(unsigned operand, unsigned loop) const;
  mlir::Type element(unsigned operand) const;
  auto inputs() const { return llvm::seq<unsigned>(op.getNumDpsInputs()); }
  auto outputs() const { return llvm::seq<unsigned>(op.getNumDpsInputs(), operands.size()); }
  bool isRead(unsigned operand) const;

  /// These access the nest's first point.
  mlir::Value load(unsigned operand) const;
  void store(unsigned operand, mlir::Value value) const;

  Builder *builder;
  mutable mlir::linalg::LinalgOp op;
  llvm::SmallVector<Operand> operands;
  llvm::SmallVector<Access> accesses;
  llvm::SmallVector<Expr> sizes;
  /// The indices of the first point, as `linalg.index` gives them.
  llvm::SmallVector<Expr> origin;
  /// For each output, a scalar to use as its initial value in place of what memory holds, or null.
  Values initial;
  /// Whether a convolution's window of dynamic size is assumed to be long. By default it is not.
  bool hasLongWindows = false;
  /// Whether its dynamic sizes have been tested, and leave it only a few vectors of points.
  bool isShort = false;
  /// Whether only the ops that are fused with it use its output.
  bool hasTemporaryOutput = false;
  /// False inside a task, which already has its thread.
  bool mayThread = false;

private:
  Access describe(const Operand &operand, Addressing addressing) const;
  Values indices(unsigned operand) const;
  Loops activeLoops(bool wantsParallel) const;

  llvm::SmallVector<bool> isParallel, isWhole, isDense;
  /// For each loop, the outermost one that has been merged into it.
  Loops outermost;
};

/// Creates an op that is exempt from run-time checks.
template <typename Op, typename... Arguments>
Op unchecked(Builder &builder, Arguments... arguments) {
  return marked(Op::create(builder, arguments...), marks::safe);
}

/// A flat memref of complex numbers, as one of their real and imaginary parts in turn.
mlir::Value viewAsParts(Builder &builder, mlir::Value memory);

/// A stack buffer of `count` elements, which lives as long as the block at the builder's position.
mlir::Value allocateScratch(Builder &builder, Expr count, mlir::Type element);

/// Emits a loop over [0, count), or only its body if that runs once. `mark` goes on the loop.
Values emitLoop(Builder &builder, Expr count, mlir::ValueRange carried,
                llvm::function_ref<Values(Expr, mlir::ValueRange)> body,
                llvm::StringRef mark = marks::scalar);
void emitLoop(Builder &builder, Expr count, llvm::function_ref<void(Expr)> body,
              llvm::StringRef mark = marks::scalar);

/// Emits a nest of such loops over `loops`, outermost first. `mark` goes on the innermost.
Values forEach(const Nest &nest, llvm::ArrayRef<unsigned> loops, mlir::ValueRange carried,
               llvm::function_ref<Values(const Nest &, mlir::ValueRange)> body,
               llvm::StringRef mark = marks::scalar);

/// Splits a flat index into one for each of `counts`, with the last changing fastest.
llvm::SmallVector<Expr> unflatten(Expr flat, llvm::ArrayRef<Expr> counts);

/// How many threads `cycles` of work could keep busy for longer than it takes to wake them.
Expr worthwhileThreads(Expr cycles);

/// Emits a loop nest over `counts`, split into tasks for at most `threads` threads.
void emitParallelLoops(Builder &builder, llvm::ArrayRef<Expr> counts, Expr threads,
                       llvm::function_ref<void(llvm::ArrayRef<Expr>)> body);

/// Roughly how many cycles the whole nest takes, on vectors of `lanes`.
Expr estimateCycles(const Nest &nest, int64_t lanes);

} // namespace mlirjit
