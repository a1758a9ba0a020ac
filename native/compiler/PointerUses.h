#pragma once

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Value.h"

namespace mlirjit {

/// What LLVM IR does with a pointer, through address arithmetic and into the functions it calls.
struct PointerUses {
  explicit PointerUses(llvm::Value *pointer);

  bool mayBeWritten = false;
  /// Whether a write is in plain sight, as opposed to possible in an external function.
  bool isStoredTo = false;
  /// Whether the pointer is itself stored in memory, or freed.
  bool isGivenAway = false;
  /// The scalar types that are loaded and stored. Null stands for a use that cannot be followed.
  llvm::SmallPtrSet<llvm::Type *, 2> accessed;
  /// The types in whose units it is offset.
  llvm::SmallPtrSet<llvm::Type *, 2> indexed;
  /// The addresses that its memory is copied to or from.
  llvm::SmallVector<llvm::Value *, 2> copies;
};

} // namespace mlirjit
