#include "transforms/arrays/Elements.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace mlirjit::arrays {

void emitFftStage(Builder &builder, Value real, Value imaginary, Expr half, Value cosines,
                  Value sines) {
  auto twiddle = [&](Expr k) -> std::pair<Expr, Expr> {
    if (cosines)
      return {load(builder, cosines, k.get()), load(builder, sines, k.get())};
    Expr fraction = k.cast(builder.getF64Type()) / half.cast(builder.getF64Type());
    Expr angle = fraction * fraction.real(-std::numbers::pi);
    Type element = typeOf(real).getElementType();
    return {angle.apply<math::CosOp>(angle.get()).cast(element),
            angle.apply<math::SinOp>(angle.get()).cast(element)};
  };
  forEachLine(builder, real, typeOf(real).getRank() - 1, [&](const Line &line) {
    repeat(builder, line.length.quotient(half * 2), [&](Expr pair) {
      repeat(builder, half, [&](Expr k) {
        Expr index = pair * half * 2 + k;
        Values even = line.at(index), odd = line.at(index + half);
        auto [cosine, sine] = twiddle(k);
        Expr x = load(builder, real, odd), y = load(builder, imaginary, odd);
        for (auto [part, turned] :
             {std::pair(real, cosine * x - sine * y), {imaginary, cosine * y + sine * x}}) {
          Expr kept = load(builder, part, even);
          store(builder, kept + turned, part, even);
          store(builder, kept - turned, part, odd);
        }
      });
    });
  });
}

} // namespace mlirjit::arrays
