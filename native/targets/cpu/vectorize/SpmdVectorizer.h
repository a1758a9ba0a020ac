// The class behind Spmd.h. Divergent control flow runs under masks. An op with no vector form is
// scalarised: it runs for one lane at a time. So does a check that may fail, which then finds the
// lane that is at fault.
#pragma once

#include "targets/cpu/vectorize/Spmd.h"

#include "mlir/IR/IRMapping.h"

namespace mlirjit {

class SpmdVectorizer {
public:
  SpmdVectorizer(mlir::scf::ForOp loop, const Uniformity &uniformity, LaneGroup group,
                 const Cpu &cpu, const LaneOptions &options)
      : loop(loop), uniformity(uniformity), cpu(cpu), options(options),
        builder(group.lanes.builder), lanes{builder, group.lanes.width}, width(lanes.width),
        first(group.first), mask(group.lanes.mask()) {}

  Values run(mlir::ValueRange carried);

private:
  /// If `holds` at run time, each active lane of the value is `start` plus the lane's number.
  struct Consecutive {
    mlir::Value start, holds;
  };

  bool varies(mlir::Value value) const { return uniformity.varies(value); }
  Expr scalar(mlir::Value value) { return {builder, mapping.lookupOrDefault(value)}; }
  Expr vector(mlir::Value value) {
    return {builder, varies(value) ? mapping.lookup(value) : lanes.broadcast(scalar(value))};
  }
  Expr active() { return {builder, mask ? mask : lanes.broadcast(Expr::boolean(builder, true))}; }
  /// A select and not an `and`, since an inactive lane may hold poison.
  Expr whereActive(Expr truths) {
    return mask ? active().select(truths, truths.integer(0)) : truths;
  }
  Expr any(Expr truths) { return lanes.bitsOf(truths) != 0; }

  // Spmd.cpp
  /// Each value as a vector if its target varies, and otherwise as a scalar.
  Values converted(mlir::ValueRange values, mlir::ValueRange targets);
  /// Records which thread to report if a fault follows.
  void recordThread(Expr lane);
  /// Returns the last operands of the terminator, one for each of `targets`.
  Values emitBlock(mlir::Block &block, mlir::ValueRange targets = {});
  void emit(mlir::Operation *op);
  void emitWarning(mlir::Operation *op);
  void emitArithmetic(mlir::Operation *op);
  /// Tracks consecutive lanes through a cast, or the addition of a uniform value.
  void propagateConsecutive(mlir::Operation *op);
  /// Runs `op` for each active lane in turn, and returns its results as vectors.
  Values scalarize(mlir::Operation *op);
  /// If `mayFail`, runs the scalar op for each lane, so that its own check reports the fault.
  void faultIf(Expr mayFail, mlir::Operation *op);

  // SpmdAccesses.cpp
  /// Whether some active lane's index is not in [0, size).
  Expr isOutside(mlir::Value index, Expr size);
  void emitWrapIndex(mlir::Operation *op);
  /// For an access of a kernel, whose form is chosen at run time. False if it has no vector form.
  bool emitAccess(mlir::Operation *op);
  /// The value of a polynomial in the first lane. Its other atoms must be uniform.
  Expr inFirstLane(const Polynomial &number);
  mlir::Value flatBuffer(mlir::Operation *access);
  /// An array that each iteration allocates gets the lanes as a last axis.
  void emitPrivateArray(mlir::Operation *op);
  /// For an access that `options.accesses` describes.
  void emitClassifiedAccess(mlir::Operation *op);
  /// Runs an inner loop whose loads are `Transposed` on square tiles, and updates what it carries.
  /// Returns the first iteration that no whole tile covers.
  mlir::Value emitTransposedTiles(mlir::scf::ForOp inner, Values &carried);

  // SpmdControlFlow.cpp
  /// Emits `block` under a narrower mask, which must have an active lane.
  Values emitUnder(mlir::Value narrower, mlir::Block &block, mlir::ValueRange targets);
  void emitIf(mlir::scf::IfOp choice);
  void emitFor(mlir::scf::ForOp inner);
  void emitWhile(mlir::scf::WhileOp inner);

  mlir::scf::ForOp loop;
  const Uniformity &uniformity;
  const Cpu &cpu;
  const LaneOptions &options;
  Builder &builder;
  Lanes lanes;
  int64_t width;
  mlir::IRMapping mapping;
  llvm::DenseMap<mlir::Value, Consecutive> consecutive;
  /// The induction variable in the first lane, and the mask, which is null if all lanes are active.
  mlir::Value first, mask;
  /// The kernel's latest `mlirjit.place`, whose operands say which thread is running.
  mlir::Operation *place = nullptr;
  /// The values of the transposed loads, in the iteration that is being emitted.
  llvm::DenseMap<mlir::Operation *, mlir::Value> columns;
};

} // namespace mlirjit
