// What the ways of lowering a linalg op share.
#pragma once

#include "support/Cpu.h"
#include "support/Marks.h"
#include "targets/cpu/linalg/Operands.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit {

using Values = llvm::SmallVector<mlir::Value>;
using Loops = llvm::SmallVector<unsigned>;

/// A run of iterations of one loop.
struct Span {
  Expr start, length;
};

/// The `piece`th run of `length` out of `size`; the last may be shorter.
Span pieceOf(Expr size, Expr length, Expr piece);

/// An operand's elements, by their distance in elements from the start of `memory`.
struct Access {
  /// A memref of rank 1. Null for a scalar, and for an operand that is reached by its indices.
  mlir::Value memory;
  /// Of the nest's first point.
  Expr offset;
  /// For each loop.
  llvm::SmallVector<Expr> strides;
};

/// A box in the iteration space of a linalg op on memrefs. Copies are cheap, and each narrower box
/// is a new Nest. A loop of size one is as good as gone.
class Nest {
public:
  enum Addressing { ByIndices, ByStrides, ByUnitStrides };
  /// ByUnitStrides takes each last axis whose stride is dynamic to be contiguous.
  Nest(Builder &builder, mlir::linalg::LinalgOp op, Addressing addressing);

  Nest within(unsigned loop, Span span) const;
  Nest at(unsigned loop, Expr position) const;
  Nest at(llvm::ArrayRef<unsigned> loops, llvm::ArrayRef<Expr> positions) const;

  /// Folds `outer` into `inner`, where every operand has them side by side in memory.
  bool canMerge(unsigned outer, unsigned inner) const;
  void merge(unsigned outer, unsigned inner);
  void mergeWherePossible();

  /// Puts an operand in a dense buffer of these sizes, which starts at this box's first point
  /// along the loops that have been narrowed.
  void relocate(unsigned operand, mlir::Value memory, llvm::ArrayRef<Expr> shape);

  Loops independentLoops() const;
  Loops dependentLoops() const;
  llvm::SmallVector<Expr> sizesOf(llvm::ArrayRef<unsigned> loops) const;
  Expr pointCount() const;
  /// The size if it is a constant; otherwise something large, unless it is a sliding window's.
  int64_t likelySize(unsigned loop) const;

  bool moves(unsigned operand, unsigned loop) const;
  /// How far a step along `loop` moves in an operand, if that is a constant.
  std::optional<int64_t> step(unsigned operand, unsigned loop) const;
  mlir::Type element(unsigned operand) const;
  auto inputs() const { return llvm::seq<unsigned>(op.getNumDpsInputs()); }
  auto outputs() const { return llvm::seq<unsigned>(op.getNumDpsInputs(), operands.size()); }
  bool isRead(unsigned operand) const;

  /// At the box's first point.
  mlir::Value load(unsigned operand) const;
  void store(unsigned operand, mlir::Value value) const;

  Builder *builder;
  mutable mlir::linalg::LinalgOp op;
  llvm::SmallVector<Operand> operands;
  llvm::SmallVector<Access> accesses;
  llvm::SmallVector<Expr> sizes;
  /// Where the box starts, as `linalg.index` counts.
  llvm::SmallVector<Expr> origin;
  /// For each output, a scalar that stands for what it holds before the op, or null.
  Values initial;
  /// False inside a piece of work that a thread already has.
  /// Otherwise a window of dynamic size is taken to be short.
  bool hasLongWindows = false;
  bool mayThread = false;

private:
  Access describe(const Operand &operand, Addressing addressing) const;
  Values indices(unsigned operand) const;
  Loops activeLoops(bool wantsIndependent) const;

  llvm::SmallVector<bool> independent, isWhole, isDense;
  /// The outermost loop that has been folded into each.
  Loops outermost;
};

template <typename Op, typename... Arguments>
Op unchecked(Builder &builder, Arguments... arguments) {
  return marked(Op::create(builder, arguments...), marks::safe);
}

/// Memory for `count` elements, which lasts as long as the block at the builder's position.
mlir::Value scratch(Builder &builder, Expr count, mlir::Type element);

/// A loop over [0, count), or just its body if that runs once. `mark` is for the loop.
Values repeat(Builder &builder, Expr count, mlir::ValueRange carried,
              llvm::function_ref<Values(Expr, mlir::ValueRange)> body,
              llvm::StringRef mark = marks::scalar);
void repeat(Builder &builder, Expr count, llvm::function_ref<void(Expr)> body,
            llvm::StringRef mark = marks::scalar);

/// The same for each point of `loops`, in order. `mark` is for the innermost.
Values forEach(const Nest &nest, llvm::ArrayRef<unsigned> loops, mlir::ValueRange carried,
               llvm::function_ref<Values(const Nest &, mlir::ValueRange)> body,
               llvm::StringRef mark = marks::scalar);

/// Splits a flat index into one for each of `counts`, with the last changing fastest.
llvm::SmallVector<Expr> unflatten(Expr flat, llvm::ArrayRef<Expr> counts);

/// How many threads `cycles` of work could keep busy for longer than it takes to wake them.
Expr worthwhileThreads(Expr cycles);

/// Runs `body` for each combination of indices below `counts`, on as many as `threads`.
void share(Builder &builder, llvm::ArrayRef<Expr> counts, Expr threads,
           llvm::function_ref<void(llvm::ArrayRef<Expr>)> body);

/// Roughly how many cycles the whole box takes, with this many points to a vector.
Expr estimateCycles(const Nest &nest, int64_t lanes);

} // namespace mlirjit
