// Keeping the user's names apart from those that lowering and LLVM give a meaning to.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlirjit {

/// Starts the name of a maths function of ours. One on scalars has a twin, NAME.vLANES, on vectors.
constexpr llvm::StringLiteral mathPrefix = "mlirjit_math.";

/// The name under which a user's symbol is compiled: its own, unless a pass could take it for
/// something else, as with a function called `expf` or `malloc`.
std::string linkName(llvm::StringRef userName);
llvm::StringRef userName(llvm::StringRef linkName);

/// Whether LLVM may turn other code into a call of this function, or know what it does.
bool isLibraryFunction(llvm::StringRef name);

// What we know of some external functions. Each takes either form of a name.
bool prints(llvm::StringRef function);
bool onlyReadsMemRefs(llvm::StringRef function);
bool takesOwnership(llvm::StringRef function);

constexpr llvm::StringLiteral cInterfacePrefix = "_mlir_ciface_";

} // namespace mlirjit
