#include "support/Generics.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlirjit {

bool isSumOfProducts(linalg::GenericOp op) {
  if (op.getNumDpsInputs() != 2 || op.getNumDpsInits() != 1 || !op.getNumReductionLoops())
    return false;
  Block *body = op.getBody();
  Operation *sum = body->getTerminator()->getOperand(0).getDefiningOp();
  Value total = body->getArgument(2);
  if (!isa_and_nonnull<arith::AddFOp, arith::AddIOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), total))
    return false;
  Operation *product = sum->getOperand(sum->getOperand(0) == total).getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product))
    return false;
  auto factors = llvm::map_to_vector(product->getOperands(), [](Value factor) {
    Operation *conversion = factor.getDefiningOp();
    return isa_and_nonnull<CastOpInterface>(conversion) ? conversion->getOperand(0) : factor;
  });
  return llvm::is_contained(factors, body->getArgument(0)) &&
         llvm::is_contained(factors, body->getArgument(1));
}

bool onlyMovesData(linalg::GenericOp op) { return op.getBody()->without_terminator().empty(); }

linalg::GenericOp copyThrough(Builder &builder, Value source, AffineMap map, Value output) {
  unsigned rank = map.getNumDims();
  return linalg::GenericOp::create(
      builder, output.getType(), source, output,
      ArrayRef{map, builder.getMultiDimIdentityMap(rank)},
      SmallVector(rank, utils::IteratorType::parallel),
      [&](OpBuilder &, Location, ValueRange x) { linalg::YieldOp::create(builder, x[0]); });
}

Value permuteAxes(Builder &builder, Value tensor, ArrayRef<int64_t> order) {
  if (isIdentityPermutation(order))
    return tensor;
  Value output = tensor::EmptyOp::create(
      builder, applyPermutation(tensor::getMixedSizes(builder, builder.getLoc(), tensor), order),
      getElementTypeOrSelf(tensor));
  AffineMap map =
      AffineMap::getPermutationMap(invertPermutationVector(order), builder.getContext());
  return copyThrough(builder, tensor, map, output).getResult(0);
}

void replaceOperand(OpOperand &operand, Value tensor, AffineMap map) {
  auto op = cast<linalg::GenericOp>(operand.getOwner());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[operand.getOperandNumber()] = map;
  op.setIndexingMapsAttr(OpBuilder(op).getAffineMapArrayAttr(maps));
  operand.set(tensor);
  if (op.isDpsInit(&operand))
    op.getTiedOpResult(&operand).setType(tensor.getType());
}

} // namespace mlirjit
