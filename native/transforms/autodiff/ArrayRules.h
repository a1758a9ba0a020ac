// The derivatives of sorts, Fourier transforms and factorisations.
//
// A factorisation has one rule for both modes: it is replaced by itself on constants, plus a
// program that is linear in the change of its input. Both modes can differentiate that program,
// and so can a derivative of a higher order, for which the constants are plain values again.
#pragma once

#include "transforms/autodiff/Forward.h"

namespace mlirjit::autodiff {

/// Whether the op is an FFT, or a solve whose matrix is constant.
bool isLinearArrayOp(mlir::Operation *op);

/// Replaces an active sort or factorisation by ops that have rules. False if it has none itself.
bool linearizeArrayOp(mlir::Operation *op, const Activity &activity);

/// Ends the derivative that `linearizeArrayOp` worked for. It leaves the linear programs unused.
void dropLinearizations(mlir::Operation *root);

/// The operands by which a linear op reads and writes what varies.
std::pair<mlir::OpOperand *, mlir::OpOperand *> linearOperandsOf(mlir::Operation *op);

/// Adds the op's transpose of `seed` to `sum`, unless no element of `seed` is live. It may change
/// `seed`.
void transposeLinearOp(Builder &builder, mlir::Operation *op, mlir::Value seed, mlir::Value sum);

} // namespace mlirjit::autodiff
