// Tosa's ops on the Open Compute Project's microscaling formats, in which each block along the last
// axis shares one power of two. Upstream does not lower them.
#include "transforms/import/Import.h"

#include "support/Walk.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

class BlockScales {
public:
  BlockScales(Operation *op, tosa::BlockSize size)
      : op(op), builder(op->getLoc(), op), f32(builder.getF32Type()),
        blockSize(tosa::BlockSizeAttr::getBlockSizeValue(size)) {}

  void lowerCastFrom() { finish(decode(op->getOperand(0), op->getOperand(1), resultElement(0))); }

  void lowerCastTo() {
    Value input = op->getOperand(0);
    auto element = cast<FloatType>(resultElement(0));
    SmallVector<OpFoldResult> sizes = sizesOf(input), blocks = sizes;
    blocks.back() = getAsOpFoldResult(Expr::index(builder, sizes.back()).quotient(blockSize).get());
    APFloat largest = APFloat::getLargest(element.getFloatSemantics());
    Value scales = tabulate(blocks, resultElement(1), [&](ArrayRef<Expr> at) {
      Expr exponent = largestExponent(input, at);
      // A block that holds a NaN or an infinity gets the scale NaN.
      return (exponent == 255)
          .select(exponent, (exponent - ilogb(largest)).max(0))
          .cast(builder.getI8Type())
          .bitcast(resultElement(1));
    });
    Value data = tabulate(sizes, element, [&](ArrayRef<Expr> at) {
      Expr x = read(input, at) / scaleAt(scales, at), limit = x.real(largest.convertToDouble());
      x = x.apply<arith::MinNumFOp>(x.get(), limit.get());
      return x.apply<arith::MaxNumFOp>(x.get(), x.real(-largest.convertToDouble()).get())
          .cast(element);
    });
    finish({data, scales});
  }

  void lowerMatmul() {
    Value a = decode(op->getOperand(0), op->getOperand(1), f32),
          b = decode(op->getOperand(2), op->getOperand(3), f32);
    SmallVector<OpFoldResult> sizes = sizesOf(a);
    sizes.back() = sizesOf(b)[1];
    Value zeros = tabulate(sizes, f32, [&](ArrayRef<Expr>) {
      return Expr(builder, arith::ConstantOp::create(builder, builder.getZeroAttr(f32)));
    });
    // One right-hand matrix may serve the whole batch.
    Expr isShared = Expr::dim(builder, b, 0) == 1;
    Value transposed = tabulate({sizes[0], sizesOf(b)[2], sizes[2]}, f32, [&](ArrayRef<Expr> at) {
      return read(b, {isShared.select(at[0].integer(0), at[0]), at[2], at[1]});
    });
    finish(linalg::BatchMatmulOp::create(builder, ValueRange{a, transposed}, zeros).getResults());
  }

private:
  Type resultElement(unsigned position) { return getElementTypeOrSelf(op->getResult(position)); }

  SmallVector<OpFoldResult> sizesOf(Value tensor) {
    return tensor::getMixedSizes(builder, op->getLoc(), tensor);
  }

  Value tabulate(ArrayRef<OpFoldResult> sizes, Type element,
                 function_ref<Expr(ArrayRef<Expr>)> compute) {
    return generate(builder, tensor::EmptyOp::create(builder, sizes, element),
                    [&](ArrayRef<Expr> at) { return compute(at).get(); });
  }

  Expr read(Value tensor, ArrayRef<Expr> at) {
    SmallVector<Value> indices(at.begin(), at.end());
    return Expr(builder, tensor::ExtractOp::create(builder, tensor, indices)).cast(f32);
  }

  Expr scaleAt(Value scales, ArrayRef<Expr> at) {
    SmallVector<Expr> block(at);
    block.back() = block.back().quotient(blockSize);
    return read(scales, block);
  }

  Value decode(Value data, Value scales, Type element) {
    return tabulate(sizesOf(data), element, [&](ArrayRef<Expr> at) {
      return (read(data, at) * scaleAt(scales, at)).cast(element);
    });
  }

  /// The largest biased exponent in a block, as in an f32.
  Expr largestExponent(Value input, ArrayRef<Expr> block) {
    Expr start = block.back() * blockSize;
    Value none = arith::ConstantIntOp::create(builder, 0, 32);
    auto step = [&](OpBuilder &, Location, Value position, ValueRange largest) {
      SmallVector<Expr> at(block);
      at.back() = {builder, position};
      Expr bits = read(input, at).bitcast(builder.getI32Type());
      Expr exponent = (bits & bits.integer(INT32_MAX)).quotient(1 << 23);
      scf::YieldOp::create(builder, exponent.max({builder, largest[0]}).get());
    };
    return {builder,
            scf::ForOp::create(builder, start, start + blockSize, start.integer(1), none, step)
                .getResult(0)};
  }

  void finish(ValueRange values) {
    SmallVector<Value> results;
    for (auto [value, type] : llvm::zip(values, op->getResultTypes()))
      results.push_back(builder.createOrFold<tensor::CastOp>(type, value));
    replace(op, results);
  }

  Operation *op;
  Builder builder;
  Type f32;
  int64_t blockSize;
};

bool isOnRankedFloats(Operation *op) {
  auto suits = [](Type type) {
    return isa<RankedTensorType>(type) && isa<FloatType>(getElementTypeOrSelf(type));
  };
  return llvm::all_of(op->getOperandTypes(), suits) && llvm::all_of(op->getResultTypes(), suits);
}

} // namespace

void lowerTosaBlockScales(Operation *op) {
  if (auto from = dyn_cast<tosa::CastFromBlockScaledOp>(op); from && isOnRankedFloats(op))
    BlockScales(op, from.getBlockSize()).lowerCastFrom();
  else if (auto to = dyn_cast<tosa::CastToBlockScaledOp>(op); to && isOnRankedFloats(op))
    BlockScales(op, to.getBlockSize()).lowerCastTo();
  else if (auto product = dyn_cast<tosa::MatmulTBlockScaledOp>(op); product && isOnRankedFloats(op))
    BlockScales(op, product.getBlockSize()).lowerMatmul();
}

} // namespace mlirjit
