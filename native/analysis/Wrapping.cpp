#include "analysis/Wrapping.h"

#include "analysis/Facts.h"
#include "analysis/Ranges.h"
#include "analysis/ValueFlow.h"
#include "support/Marks.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// A term of a sum may be this large, and a factor of a product of atoms that large.
constexpr int64_t termLimit = int64_t(1) << 58, factorLimit = int64_t(1) << 31;

Value withoutCasts(Value value) {
  while (value.getDefiningOp<arith::IndexCastOp>() &&
         isWideInteger(value.getDefiningOp()->getOperand(0)))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

bool isRingOp(Operation *op) {
  return isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op);
}

/// One query, and what its answer takes of the function's arguments.
class Query {
public:
  bool isExact(Value value) {
    Operation *op = withoutCasts(value).getDefiningOp();
    if (!isRingOp(op))
      return true;
    if (--budget < 0)
      return false;
    auto hasExactOperands = [&] {
      return isExact(op->getOperand(0)) && isExact(op->getOperand(1));
    };
    if (op->hasAttr(marks::exact))
      return hasExactOperands();
    return isSmall(Polynomial::of(value), termLimit) ||
           (!ranges.mayOverflow(op) && hasExactOperands());
  }

  bool isSmall(const Polynomial &number, int64_t limit) {
    size_t before = assumed.size();
    for (const Polynomial::Term &term : number.getTerms()) {
      int64_t each =
          std::min(limit / std::abs(term.factor), term.atoms.size() > 1 ? factorLimit : limit);
      for (Value atom : term.atoms)
        if (!isBounded(atom, each, /*above=*/true) || !isBounded(atom, each, /*above=*/false))
          return assumed.truncate(before), false;
    }
    return true;
  }

  SmallVector<std::pair<Value, int64_t>> assumed;

private:
  bool isBounded(Value atom, int64_t limit, bool above) {
    Operation *op = atom.getDefiningOp();
    if (isa_and_nonnull<memref::DimOp, memref::ExtractStridedMetadataOp, linalg::IndexOp>(op))
      return true;
    if (--budget < 0)
      return false;
    if (isFunctionArgument(atom))
      return assumed.emplace_back(atom, limit), true;
    auto bounds = [&](Value value) {
      Polynomial number = Polynomial::of(value);
      return number.asAtom() ? isBounded(number.asAtom(), limit, above) : isSmall(number, limit);
    };
    if (CountedLoop loop = countedLoopOf(atom))
      return bounds(above ? loop.upper : loop.lower);
    // What a loop carries as an index is a position.
    if (!op && atom.getType().isIndex())
      return true;
    if (isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp>(op) && above == isa<arith::MinSIOp>(op))
      return bounds(op->getOperand(1)) || bounds(op->getOperand(0));
    llvm::ConstantRange range = ranges.of(atom);
    if (above ? range.getSignedMax().sle(limit) : range.getSignedMin().sge(-limit))
      return true;
    auto isSmallOperand = [&](unsigned i) {
      return isSmall(Polynomial::of(op->getOperand(i)), limit);
    };
    if (isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp, arith::SelectOp>(op))
      return llvm::all_of(op->getOperands().take_back(2), bounds);
    if (auto index = dyn_cast_or_null<WrapIndexOp>(op))
      return index.getAxis() || isSmallOperand(0);
    if (isa_and_nonnull<arith::DivSIOp, arith::FloorDivSIOp, arith::CeilDivSIOp, arith::ShRSIOp>(
            op))
      return isSmallOperand(0);
    if (isa_and_nonnull<arith::RemSIOp>(op))
      return isSmallOperand(1);
    return isa_and_nonnull<arith::DivUIOp, arith::RemUIOp, arith::ShRUIOp>(op) &&
           ranges.of(op->getOperand(isa<arith::RemUIOp>(op))).isAllNonNegative() &&
           isSmallOperand(isa<arith::RemUIOp>(op));
  }

  Ranges ranges;
  int budget = 200;
};

} // namespace

bool equalsItsPolynomial(Value value) { return Query().isExact(value); }

bool isModest(Value value) { return Query().isSmall(Polynomial::of(value), termLimit); }

Polynomial exactPolynomialOf(Value value) {
  return equalsItsPolynomial(value) ? Polynomial::of(value) : Polynomial::atom(withoutCasts(value));
}

Value checkArgumentsAreModest(FunctionOpInterface function) {
  Builder builder = Builder::atBlockBegin(function.getLoc(), &function.front());
  llvm::MapVector<Value, int64_t> limits;
  DenseSet<Value> seen;
  function.walk([&](Operation *op) {
    using namespace arith;
    // These are the ops that Facts.h draws inequalities from.
    if (!isa<CmpIOp, MinSIOp, MaxSIOp, SelectOp, ShRSIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp,
             WrapIndexOp, memref::LoadOp, memref::StoreOp, scf::ForOp, scf::ParallelOp,
             scf::WhileOp>(op) ||
        llvm::none_of(function.getArguments(), isWideInteger))
      return;
    for (Value operand : op->getOperands().drop_front(isa<memref::StoreOp>(op))) {
      Query query;
      if (isa<scf::WhileOp>(op) && operand.getType().isIndex())
        query.isSmall(Polynomial::of(operand), termLimit);
      else if (isWideInteger(operand) && seen.insert(operand).second)
        query.isExact(operand);
      for (auto [argument, limit] : query.assumed) {
        int64_t &least = limits.insert({argument, limit}).first->second;
        least = std::min(least, limit);
      }
    }
  });
  Expr holds = Expr::boolean(builder, true);
  for (auto [argument, limit] : limits) {
    Expr number(builder, argument);
    holds = holds & (number + limit).below(number.integer(2 * limit));
  }
  return holds;
}

} // namespace mlirjit
