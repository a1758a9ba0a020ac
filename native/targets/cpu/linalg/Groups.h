// Tile-level fusion: which adjacent linalg ops can share one loop over tiles.
#pragma once

#include "targets/cpu/linalg/Emitters.h"

namespace mlirjit {

struct Member {
  mlir::linalg::LinalgOp op;
  llvm::SmallVector<Operand> operands;
  /// For each output, the value of an earlier `linalg.fill` that has been folded into the op, or
  /// null.
  Values initial;
  /// The op's loop for each of the group's axes.
  Loops loops;
};

/// Ops of one block that are fused along some axes. No dependence between them crosses iterations
/// of those axes, and all may be moved to where the last one is.
struct Group {
  llvm::SmallVector<Member, 2> members;
  /// If one of them is a contraction, the others are elementwise on its output.
  std::optional<size_t> contraction;
  /// Whether the first reduces sliding windows. The others are then elementwise on its output.
  bool slides = false;

  size_t axisCount() const { return members.front().loops.size(); }
};

/// The op's operands, and then the memrefs that its body loads from, which get an empty map.
llvm::SmallVector<Operand> allAccesses(mlir::linalg::LinalgOp op);

/// Whether the buffer is an allocation of the group's block that only its ops access.
bool isTemporaryOf(mlir::Value buffer, const Group &group);

/// Whether the op's iterations can run in any order, provided that its operands do not overlap.
bool canReorder(mlir::linalg::LinalgOp op);

/// Puts each linalg op of `block` that can be reordered in a group, perhaps alone.
llvm::SmallVector<Group, 0> findGroups(mlir::Block &block);

/// An i1: the run-time alias test that makes it legal to reorder and fuse the group's ops.
Expr checkGroupDoesNotOverlap(Builder &builder, const Group &group);

/// Emits a group that has no contraction, tile by tile. `nests` are those of its members. False,
/// with no loop emitted, if the ops would be quicker one after another.
bool emitInTiles(const Group &group, llvm::SmallVector<Nest, 0> nests, const Cpu &cpu);

} // namespace mlirjit
