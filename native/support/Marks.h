// Attributes by which one transform leaves a fact for a later one.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace mlirjit::marks {

/// On a linalg op: bufferization chose its buffers, so none overlaps another in a way that matters.
constexpr llvm::StringLiteral fromTensors = "mlirjit.from_tensors";

/// On an op that we generated and know to be safe: it needs no check at run time.
constexpr llvm::StringLiteral safe = "mlirjit.safe";

/// On a loop: no iteration touches memory that another writes.
constexpr llvm::StringLiteral independent = "mlirjit.independent";

/// On a loop that we generated: it needs no unrolling, which is where most compile time would go.
constexpr llvm::StringLiteral rolled = "mlirjit.rolled";

/// On a loop that is short or seldom runs: vectorising or unrolling it would only cost compile
/// time.
constexpr llvm::StringLiteral scalar = "mlirjit.scalar";

/// On a loop that we generated: unroll it if it is short, and do not vectorise it.
constexpr llvm::StringLiteral unrolled = "mlirjit.unrolled";

/// On a loop that we generated: it runs so often that its own counting shows. Unroll it a little.
constexpr llvm::StringLiteral hot = "mlirjit.hot";

/// On a parallel loop: each iteration is long enough to be worth a thread.
constexpr llvm::StringLiteral coarse = "mlirjit.coarse";

/// On a function of (begin, end, work, captures...): a call to it goes through the thread pool.
constexpr llvm::StringLiteral task = "mlirjit.task";

/// On an LLVM function that may call itself: its position in the source, as in an mlirjit_site.
constexpr llvm::StringLiteral position = "mlirjit.position";

} // namespace mlirjit::marks
