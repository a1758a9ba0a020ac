// Calls of LAPACK for one matrix. Each method means what the op of its name does.
#pragma once

#include "transforms/arrays/Matrices.h"

#include <variant>

namespace mlirjit {

/// Emits a `mlirjit.routine` that may write to any of its memrefs.
mlir::Value callRoutine(Builder &builder, const llvm::Twine &callee, mlir::ValueRange arguments,
                        mlir::Type result = {});

/// Lets other Python threads run, and Ctrl-C arrive, if a routine will do so much work.
void yieldIfLong(Builder &builder, Expr work);

class Lapack {
public:
  Lapack(Builder &builder, mlir::Type element, bool inPython);

  /// It works in place.
  void lu(mlir::Value factors, mlir::Value pivots);
  void solve(mlir::Value factors, mlir::Value pivots, mlir::Value right, mlir::Value solution,
             bool isTransposed);
  void triangularSolve(mlir::Value matrix, mlir::Value right, mlir::Value solution, bool isUpper,
                       bool hasUnitDiagonal);

  // Those that return a value give the status. A matrix of vectors may be null.
  mlir::Value cholesky(mlir::Value matrix, mlir::Value factor);
  void qr(mlir::Value matrix, mlir::Value r, mlir::Value q);
  mlir::Value eigh(mlir::Value matrix, mlir::Value values, mlir::Value vectors, bool isUpper);
  mlir::Value eig(mlir::Value matrix, mlir::Value values, mlir::Value vectors);
  mlir::Value svd(mlir::Value matrix, mlir::Value values, mlir::Value u, mlir::Value vh);

private:
  /// Fortran takes each by reference: an option's letter, a size, or a memref.
  using Argument = std::variant<char, Expr, mlir::Value>;
  using Arguments = llvm::SmallVector<Argument, 16>;

  /// `name` lacks the letter of the element type. With `hasStatus`, it adds that last argument.
  mlir::Value call(llvm::StringRef name, Arguments arguments, bool hasStatus = true);
  /// Calls it twice: to ask for the size of each workspace, and with those. `after` follows them.
  mlir::Value callWithWork(llvm::StringRef name, const Arguments &before,
                           llvm::ArrayRef<mlir::Type> workspaces, const Arguments &after = {});

  mlir::Value cell(mlir::Value value);
  mlir::Value newVector(Expr size, mlir::Type type);
  mlir::Value newColumns(Expr rows, Expr columns);
  /// A copy in Fortran's order.
  mlir::Value columnsOf(mlir::Value matrix);
  Expr leadingSize(mlir::Value columns);
  void copyVector(mlir::Value source, mlir::Value destination);
  void unpackPairs(mlir::Value packed, mlir::Value imaginary, mlir::Value vectors);
  Expr sizeOf(mlir::Value buffer, int64_t axis) { return Expr::dim(builder, buffer, axis); }

  Builder &builder;
  mlir::Type element, real;
  bool isComplex, inPython;
};

} // namespace mlirjit
