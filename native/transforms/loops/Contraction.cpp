// C[m, n] += A[m, k] * B[k, n], with any further loops and any index maps, so that batched and
// transposed products and convolutions all fit. A panel of B is packed; A is read where it lies.
#include "transforms/loops/LoopNest.h"

#include "support/Marks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {
namespace {

using Values = LoopNest::Values;

constexpr int64_t tileRows = 6;
/// The packed panel stays in the L1 cache, and a block of rows of A in L2.
constexpr int64_t panelBytes = 16 << 10;
constexpr int64_t blockRows = 24 * tileRows;
/// Smaller products are done before a panel would be packed.
constexpr double fewestProducts = 4096;

/// One side of the product: an operand, perhaps converted to the accumulator's type.
struct Factor {
  OpOperand *operand;
  Operation *conversion;
};

struct Plan {
  Factor a, b;
  OpOperand *c;
  unsigned m, n, k;
  /// The other reduction loops, which are short and are not blocked.
  SmallVector<unsigned> window;
  int64_t windowSize = 1;
  SmallVector<unsigned> outer;
};

std::optional<Factor> matchFactor(linalg::LinalgOp op, Value value) {
  Operation *conversion = value.getDefiningOp();
  if (conversion) {
    if (!isa<CastOpInterface>(conversion) || conversion->getBlock() != op.getBlock())
      return std::nullopt;
    value = conversion->getOperand(0);
  }
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock() ||
      argument.getArgNumber() >= op.getNumDpsInputs())
    return std::nullopt;
  return Factor{op.getDpsInputOperand(argument.getArgNumber()), conversion};
}

bool matchBody(linalg::LinalgOp op, Plan &plan) {
  if (op.getNumDpsInits() != 1 || op.getRegionOutputArgs().size() != 1)
    return false;
  Value accumulator = op.getRegionOutputArgs().front();
  Type type = accumulator.getType();
  Operation *sum = op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  if (!(isa<Float32Type, Float64Type>(type) || type.isInteger(32) || type.isInteger(64)) ||
      !isa_and_nonnull<arith::AddFOp, arith::AddIOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), accumulator))
    return false;
  Operation *product = sum->getOperand(sum->getOperand(0) == accumulator).getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product))
    return false;
  auto a = matchFactor(op, product->getOperand(0)), b = matchFactor(op, product->getOperand(1));
  if (!a || !b)
    return false;
  plan.a = *a;
  plan.b = *b;
  plan.c = op.getDpsInitOperand(0);
  return true;
}

bool chooseLoops(LoopNest &nest, Plan &plan) {
  auto size = [&](unsigned loop) { return nest.sizes[loop].constant().value_or(1 << 20); };
  auto isOnlyIn = [&](const Factor &factor, const Factor &other, unsigned loop) {
    return nest.dependsOn(*factor.operand, loop) && !nest.dependsOn(*other.operand, loop);
  };
  AffineMap output = nest.map(*plan.c);
  if (!output.isProjectedPermutation())
    return false;

  // Vectors run along the last of the output's axes that can fill one.
  std::optional<unsigned> m, n, k;
  for (unsigned axis = output.getNumResults(); axis-- > 0 && !n;) {
    unsigned loop = output.getDimPosition(axis);
    if (size(loop) >= 4 && isOnlyIn(plan.a, plan.b, loop))
      std::swap(plan.a, plan.b);
    if (size(loop) >= 4 && isOnlyIn(plan.b, plan.a, loop))
      n = loop;
  }
  double products = 1;
  for (unsigned loop = 0; loop < nest.sizes.size(); ++loop) {
    products *= static_cast<double>(size(loop));
    if (!nest.isIndependent(loop))
      k = k && size(*k) > size(loop) ? k : loop;
    else if (isOnlyIn(plan.a, plan.b, loop))
      m = m && size(*m) > size(loop) ? m : loop;
  }
  if (!m || !n || !k || size(*m) < 3 || products < fewestProducts)
    return false;
  plan.m = *m;
  plan.n = *n;
  plan.k = *k;
  for (unsigned loop = 0; loop < nest.sizes.size(); ++loop) {
    if (loop == m || loop == n || loop == k)
      continue;
    if (nest.isIndependent(loop)) {
      plan.outer.push_back(loop);
      continue;
    }
    plan.window.push_back(loop);
    if (size(loop) > 128 || (plan.windowSize *= size(loop)) > 128)
      return false;
  }
  return true;
}

class Kernel {
public:
  Kernel(LoopNest &nest, const Plan &plan, const Cpu &cpu)
      : nest(nest), builder(nest.builder), plan(plan),
        element(getElementTypeOrSelf(plan.c->get())) {
    int64_t bits = element.getIntOrFloatBitWidth(), lanes = cpu.vectorBits / bits;
    // The accumulators take three quarters of the registers.
    columns = lanes * cpu.vectorRegisters / 8;
    while (columns > lanes && nest.sizes[plan.n].constant().value_or(columns) <= columns / 2)
      columns /= 2;
    row = VectorType::get(columns, element);
    depth = std::max<int64_t>(panelBytes / (columns * bits / 8) / plan.windowSize, 1);
    depth = std::min(depth, nest.sizes[plan.k].constant().value_or(depth));
  }

  void emit() {
    Values counts =
        llvm::map_to_vector(plan.outer, [&](unsigned i) { return nest.sizes[i].get(); });
    counts.push_back(nest.sizes[plan.m].ceilDiv(index(blockRows)));
    counts.push_back(nest.sizes[plan.n].ceilDiv(index(columns)));
    nest.inParallel(counts, [&](ValueRange at) {
      for (auto [loop, position] : llvm::zip(plan.outer, at))
        nest.point[loop] = position;
      emitBlock(span(plan.m, {builder, at[at.size() - 2]}, blockRows),
                span(plan.n, {builder, at.back()}, columns));
    });
  }

private:
  struct Span {
    Expr start, length;
  };

  Expr index(int64_t number) { return Expr::index(builder, number); }

  Span span(unsigned loop, Expr piece, int64_t length) {
    Expr start = piece * length;
    std::optional<int64_t> size = nest.sizes[loop].constant();
    if (size && *size % length == 0)
      return {start, index(length)};
    return {start, (nest.sizes[loop] - start).min(index(length))};
  }

  template <typename Op, typename... Arguments> Op safe(Arguments... arguments) {
    auto op = Op::create(builder, arguments...);
    op->setAttr(marks::safe, builder.getUnitAttr());
    return op;
  }

  Value scratch(int64_t rows) {
    return memref::AllocaOp::create(builder, MemRefType::get({rows, columns}, element),
                                    builder.getI64IntegerAttr(64));
  }

  Value load(const Factor &factor) {
    Value value = nest.load(*factor.operand);
    if (!factor.conversion)
      return value;
    IRMapping mapping;
    mapping.map(factor.conversion->getOperand(0), value);
    return builder.clone(*factor.conversion, mapping)->getResult(0);
  }

  /// Runs `body` for each row of the panel, with the reduction loops set to match.
  Values overPanel(Span k, ValueRange carried, function_ref<Values(Expr, ValueRange)> body,
                   size_t level = 0, std::optional<Expr> outerRow = std::nullopt) {
    bool isLast = level == plan.window.size();
    unsigned loop = isLast ? plan.k : plan.window[level];
    Expr count = isLast ? k.length : nest.sizes[loop];
    auto step = [&](Expr i, ValueRange values) {
      nest.point[loop] = isLast ? k.start + i : i;
      Expr panelRow = outerRow ? *outerRow * count + i : i;
      return isLast ? body(panelRow, values) : overPanel(k, values, body, level + 1, panelRow);
    };
    return nest.repeat(count, carried, step).getResults();
  }

  void emitBlock(Span m, Span n) {
    Value panel = scratch(depth * plan.windowSize), tile = scratch(tileRows);
    nest.repeat(nest.sizes[plan.k].ceilDiv(index(depth)), [&](Expr piece) {
      Span k = span(plan.k, piece, depth);
      pack(panel, k, n);
      nest.repeat(m.length.ceilDiv(index(tileRows)), [&](Expr i) {
        Span rows{m.start + i * tileRows, (m.length - i * tileRows).min(index(tileRows))};
        multiply(tile, panel, k, rows);
        addToOutput(tile, rows, n);
      });
    });
  }

  Value zeroRow() { return arith::ConstantOp::create(builder, builder.getZeroAttr(row)); }

  void pack(Value panel, Span k, Span n) {
    OpOperand &b = *plan.b.operand;
    overPanel(k, {}, [&](Expr panelRow, ValueRange) {
      if (plan.b.conversion || !nest.isContiguous(b, plan.n)) {
        nest.repeat(index(columns), [&](Expr j) {
          nest.point[plan.n] = n.start + j.min(n.length - 1);
          safe<memref::StoreOp>(load(plan.b), panel, Values{panelRow, j});
        });
        return Values();
      }
      nest.point[plan.n] = n.start;
      Value mask = vector::CreateMaskOp::create(builder, row.clone(builder.getI1Type()),
                                                ValueRange{n.length.get()});
      Value loaded = safe<vector::MaskedLoadOp>(row, b.get(), nest.indices(b), mask, zeroRow());
      safe<vector::StoreOp>(loaded, panel, Values{panelRow, index(0)});
      return Values();
    });
  }

  /// Rows past the end repeat the last one, and are not used.
  void multiply(Value tile, Value panel, Span k, Span rows) {
    Values rowIndices;
    for (int64_t i = 0; i < tileRows; ++i)
      rowIndices.push_back(rows.start + index(i).min(rows.length - 1));
    Values sums = overPanel(k, Values(tileRows, zeroRow()), [&](Expr panelRow, ValueRange partial) {
      Expr b(builder, safe<vector::LoadOp>(row, panel, Values{panelRow, index(0)}));
      Values next;
      for (auto [at, sum] : llvm::zip(rowIndices, partial)) {
        nest.point[plan.m] = at;
        Expr a(builder, vector::BroadcastOp::create(builder, row, load(plan.a)));
        next.push_back(isa<FloatType>(element) ? a.apply<vector::FMAOp>(a.get(), b.get(), sum)
                                               : a * b + Expr(builder, sum));
      }
      return next;
    });
    for (auto [i, sum] : llvm::enumerate(sums))
      safe<vector::StoreOp>(sum, tile, Values{index(i), index(0)});
  }

  void addToOutput(Value tile, Span rows, Span n) {
    OpOperand &c = *plan.c;
    nest.repeat(rows.length, [&](Expr i) {
      nest.point[plan.m] = rows.start + i;
      auto byElement = [&] {
        nest.repeat(n.length,
                    [&](Expr j) {
                      nest.point[plan.n] = n.start + j;
                      Expr term(builder, safe<memref::LoadOp>(tile, Values{i, j}));
                      nest.store(c, Expr(builder, nest.load(c)) + term);
                    })
            ->setAttr(marks::scalar, builder.getUnitAttr());
      };
      if (!nest.isContiguous(c, plan.n))
        return byElement();
      auto isWhole = scf::IfOp::create(builder, (n.length == columns).get(), /*withElse=*/true);
      OpBuilder::InsertionGuard restore(builder);
      builder.setInsertionPointToStart(isWhole.elseBlock());
      byElement();
      builder.setInsertionPointToStart(isWhole.thenBlock());
      nest.point[plan.n] = n.start;
      Expr term(builder, safe<vector::LoadOp>(row, tile, Values{i, index(0)}));
      Expr before(builder, safe<vector::LoadOp>(row, c.get(), nest.indices(c)));
      safe<vector::StoreOp>((before + term).get(), c.get(), nest.indices(c));
    });
  }

  LoopNest &nest;
  Builder &builder;
  const Plan &plan;
  Type element;
  VectorType row;
  int64_t columns, depth;
};

} // namespace

bool emitContraction(LoopNest &nest, const Cpu &cpu) {
  Plan plan;
  if (!matchBody(nest.op, plan) || !chooseLoops(nest, plan))
    return false;
  Kernel(nest, plan, cpu).emit();
  return true;
}

} // namespace mlirjit
