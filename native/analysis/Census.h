#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringSet.h"

namespace mlirjit {

/// The dialects, ops and kinds of type in a module. The pipeline skips passes with nothing to do.
class Census {
public:
  explicit Census(mlir::Operation *root);

  /// `name` is an op, or a dialect of which the module has an op or a type.
  bool has(llvm::StringRef name) const { return names.contains(name); }
  bool hasAny(std::initializer_list<llvm::StringRef> candidates) const;

  size_t operations = 0;
  bool hasArrayOps = false;
  bool hasTensors = false;
  bool hasVectors = false;
  bool hasSparseTensors = false;
  bool hasUnrankedTensors = false;
  bool hasUnstridedMemRefs = false;
  bool hasMemorySpaces = false;

private:
  void note(mlir::Type type);

  llvm::StringSet<> names;
};

} // namespace mlirjit
