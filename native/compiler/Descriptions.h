// The JSON that tells the host how to pass a value of each type. Saved files hold it, so a
// field keeps its meaning.
#pragma once

#include "mlir/IR/Types.h"
#include "llvm/Support/JSON.h"

namespace llvm {
class Type;
}

namespace mlirjit {

template <typename T> std::string toText(const T &printable) {
  std::string text;
  llvm::raw_string_ostream(text) << printable;
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

/// A dynamic size becomes null.
llvm::json::Array listOf(llvm::ArrayRef<int64_t> numbers);

/// Only Python passes composites: a sparse tensor or a struct as its parts, or a function. For any
/// other caller, a sparse tensor is a dense one, and the rest have the kind "other".
llvm::json::Object describeType(mlir::Type type, bool allowsComposites = false);
llvm::json::Object describeType(llvm::Type *type, bool allowsComposites = false);

llvm::StringRef kindOf(const llvm::json::Value &description);
bool isArray(const llvm::json::Value &description);

/// How many of an entry's 8-byte slots it takes.
uint64_t slotCount(const llvm::json::Value &description);
uint64_t slotCount(const llvm::json::Array &descriptions);

} // namespace mlirjit
