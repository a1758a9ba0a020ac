// Which neighbouring linalg ops can run together, a part at a time, while that is in the cache.
#pragma once

#include "targets/cpu/linalg/Emitters.h"

namespace mlirjit {

struct Member {
  mlir::linalg::LinalgOp op;
  llvm::SmallVector<Operand> operands;
  /// For each output, what an earlier `linalg.fill` set it to, or null. That fill is gone.
  Values initial;
  /// Its loop for each of the group's axes.
  Loops loops;
};

/// Ops of one block. Along each of the group's axes, a step of any op touches only what the same
/// step of the others writes. They may all run where the last one is.
struct Group {
  llvm::SmallVector<Member, 2> members;
  /// If one of them is a contraction, the others are elementwise on its output.
  std::optional<size_t> contraction;

  size_t axisCount() const { return members.front().loops.size(); }
};

/// Whether the op's iterations can run in any order, if its operands are apart.
bool canReorder(mlir::linalg::LinalgOp op);

/// Puts each op of `block` that can be reordered in a group, if only by itself.
llvm::SmallVector<Group, 0> findGroups(mlir::Block &block);

/// An i1: whether no operands overlap in a way that the analysis could not see.
Expr groupIsApart(Builder &builder, const Group &group);

/// Runs a group with no contraction, a tile of its axes at a time. `nests` are its members'.
void emitInTiles(const Group &group, llvm::MutableArrayRef<Nest> nests, const Cpu &cpu);

} // namespace mlirjit
