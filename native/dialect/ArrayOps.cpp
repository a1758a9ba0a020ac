#include "dialect/ArrayOps.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlirjit {
namespace {

StringRef signatureOf(Operation *op) {
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case<SortOp, ArgsortOp, FftOp, LuOp, SolveOp, TriangularSolveOp, CholeskyOp, QrOp, EighOp,
            EigOp, SvdOp>([](auto own) { return own.signature; })
      .Default(StringRef());
}

bool isLapackType(Type type) { return realTypeOf(type).isF32() || realTypeOf(type).isF64(); }

bool isSortable(Type type) {
  return isLapackType(type) || type.isF16() ||
         llvm::any_of(ArrayRef{8, 16, 32, 64}, [&](int n) { return type.isSignlessInteger(n); });
}

bool hasElement(const ArrayOperand &operand, Type first) {
  Type own = getElementTypeOrSelf(operand.buffer);
  switch (operand.element) {
  case 'T':
    return own == first;
  case 'R':
    return own == realTypeOf(first);
  case 'C':
    return own == ComplexType::get(realTypeOf(first));
  case 'X':
    return realTypeOf(own) == realTypeOf(first);
  default:
    return own.isSignlessInteger(operand.element == 'I' ? 32 : 64);
  }
}

} // namespace

Type realTypeOf(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

bool isArrayOp(Operation *op) { return !signatureOf(op).empty(); }

SmallVector<ArrayOperand> arrayOperandsOf(Operation *op) {
  SmallVector<ArrayOperand> operands;
  SmallVector<StringRef> words;
  llvm::SplitString(signatureOf(op), words);
  for (auto [value, word] : llvm::zip(op->getOperands(), words))
    operands.push_back({cast<TypedValue<MemRefType>>(value), word.front(), word.drop_front(2)});
  return operands;
}

int64_t batchRankOf(Operation *op) {
  ArrayOperand first = arrayOperandsOf(op).front();
  return first.buffer.getType().getRank() - first.axes.size();
}

LogicalResult verifyArrayOp(Operation *op) {
  Type first = getElementTypeOrSelf(op->getOperand(0));
  if (!(isa<SortOp, ArgsortOp>(op) ? isSortable(first) : isLapackType(first)))
    return op->emitOpError() << "cannot take elements of type " << first;
  if (auto svd = dyn_cast<SvdOp>(op); svd && svd.getVectors().size() & ~size_t(2))
    return op->emitOpError() << "needs both matrices of vectors, or neither";
  int64_t batchRank = std::max<int64_t>(batchRankOf(op), 0);
  for (auto [position, operand] : llvm::enumerate(arrayOperandsOf(op))) {
    MemRefType type = operand.buffer.getType();
    if (int64_t rank = batchRank + operand.axes.size(); type.getRank() != rank)
      return op->emitOpError() << "operand " << position << " must have rank " << rank;
    if (!hasElement(operand, first) || type.getMemorySpace())
      return op->emitOpError() << "operand " << position << " cannot be " << type;
  }
  if (auto fft = dyn_cast<FftOp>(op);
      fft && !isa<ComplexType>(getElementTypeOrSelf(op->getOperand(fft.getInverse() ? 0 : 1))))
    return op->emitOpError() << "has a spectrum that is not complex";
  if (isa<LuOp, SolveOp>(op)) {
    auto factors = cast<MemRefType>(op->getOperand(1).getType());
    if (factors.getStridesAndOffset().first[batchRank] != 1)
      return op->emitOpError() << "needs factors whose columns are contiguous";
  }
  return success();
}

} // namespace mlirjit
