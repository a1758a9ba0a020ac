// Keeps the user's symbols from clashing with those that lowering and LLVM give a meaning to.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlirjit {

/// Starts the symbol of a `mlirjit.routine` that the loader finds in a library.
constexpr llvm::StringLiteral routinePrefix = "mlirjit.routine.";

/// The prefix of our outlined maths functions. A scalar one has a vector variant, NAME.vLANES.
constexpr llvm::StringLiteral mathPrefix = "mlirjit_math.";

/// The name under which a user's symbol is compiled: its own, unless a pass could take it for
/// something else, as with a function called `expf` or `malloc`.
std::string linkName(llvm::StringRef userName);
llvm::StringRef userName(llvm::StringRef linkName);

/// Whether LLVM may turn other code into a call of this function, or know what it does.
bool isLibraryFunction(llvm::StringRef name);

// The known effects of some external functions. Each takes a link name or a user's name.
bool prints(llvm::StringRef function);
bool onlyReadsMemRefs(llvm::StringRef function);
bool takesOwnership(llvm::StringRef function);

constexpr llvm::StringLiteral cInterfacePrefix = "_mlir_ciface_";

/// A declaration named `mlirjit.alias.N.NAME` stands for the function NAME of the same program.
constexpr llvm::StringLiteral aliasPrefix = "mlirjit.alias.";

} // namespace mlirjit
