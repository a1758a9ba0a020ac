#include "analysis/Polynomial.h"

#include "analysis/ValueFlow.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

constexpr size_t maxTerms = 12, maxDegree = 3;
constexpr int64_t maxFactor = 1 << 24;

Polynomial expand(Value value, int &budget) {
  if (auto number = getConstantIntValue(value); number && Polynomial(*number).isSmall())
    return *number;
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::IndexCastOp>(op) && isWideInteger(op->getOperand(0)))
    return expand(op->getOperand(0), budget);
  if (--budget < 0 || !isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return Polynomial::atom(value);
  Polynomial a = expand(op->getOperand(0), budget), b = expand(op->getOperand(1), budget);
  Polynomial whole = isa<arith::AddIOp>(op) ? a + b : isa<arith::SubIOp>(op) ? a - b : a * b;
  return whole.isSmall() ? whole : Polynomial::atom(value);
}

} // namespace

bool isWideInteger(Value value) {
  return value.getType().isIndex() || value.getType().isInteger(64);
}

Polynomial::Polynomial(int64_t constant) { add({{}, constant}); }

Polynomial Polynomial::atom(Value value) {
  Polynomial alone;
  alone.add({{value}, 1});
  return alone;
}

Polynomial Polynomial::of(OpFoldResult number) {
  int budget = 64;
  return isa<Value>(number) ? expand(cast<Value>(number), budget) : *getConstantIntValue(number);
}

/// Terms stay in insertion order, so that the emitted code is deterministic.
void Polynomial::add(Term term) {
  Term *like = llvm::find_if(terms, [&](const Term &other) {
    return std::is_permutation(term.atoms.begin(), term.atoms.end(), other.atoms.begin(),
                               other.atoms.end());
  });
  if (like == terms.end() && term.factor)
    terms.push_back(std::move(term));
  else if (like != terms.end() && !(like->factor += term.factor))
    terms.erase(like);
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  Polynomial sum = *this;
  for (const Term &term : other.terms)
    sum.add(term);
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  Polynomial product;
  for (const Term &left : terms) {
    for (const Term &right : other.terms) {
      Term term{left.atoms, left.factor * right.factor};
      term.atoms.append(right.atoms);
      product.add(std::move(term));
    }
  }
  return product;
}

bool Polynomial::isSmall() const {
  return terms.size() <= maxTerms && degree() <= maxDegree &&
         llvm::all_of(terms, [](const Term &term) {
           return term.factor >= -maxFactor && term.factor <= maxFactor;
         });
}

size_t Polynomial::degree() const {
  size_t highest = 0;
  for (const Term &term : terms)
    highest = std::max(highest, term.atoms.size());
  return highest;
}

SmallVector<Value> Polynomial::atoms() const {
  SetVector<Value> all;
  for (const Term &term : terms)
    all.insert_range(term.atoms);
  return SmallVector<Value>(all.begin(), all.end());
}

bool Polynomial::isDefinedOutside(Operation *op) const {
  return llvm::none_of(atoms(), [&](Value atom) { return isDefinedIn(atom, op); });
}

std::optional<int64_t> Polynomial::constant() const {
  return degree() ? std::nullopt : std::optional(terms.empty() ? 0 : terms.front().factor);
}

Value Polynomial::asAtom() const {
  bool isAtom = terms.size() == 1 && terms.front().factor == 1 && terms.front().atoms.size() == 1;
  return isAtom ? terms.front().atoms.front() : nullptr;
}

std::pair<Polynomial, Polynomial> Polynomial::split(Value variable) const {
  Polynomial slope, rest;
  for (Term term : terms) {
    Value *found = llvm::find(term.atoms, variable);
    bool moves = found != term.atoms.end();
    if (moves)
      term.atoms.erase(found);
    (moves ? slope : rest).add(std::move(term));
  }
  return {slope, rest};
}

bool Polynomial::isNeverNegative() const {
  return isNeverNegative([](Value atom) { return bool(atom.getDefiningOp<memref::DimOp>()); });
}

bool Polynomial::isNeverNegative(function_ref<bool(Value)> isNonNegative) const {
  return llvm::all_of(terms, [&](const Term &term) {
    return term.factor > 0 && llvm::all_of(term.atoms, isNonNegative);
  });
}

Expr Polynomial::emit(Builder &builder, Type type, function_ref<Value(Value)> valueOf) const {
  Expr zero = Expr::index(builder, 0).cast(type), sum = zero;
  for (const Term &term : terms) {
    Expr product = zero.integer(term.factor);
    for (Value atom : term.atoms)
      product = Expr(builder, valueOf ? valueOf(atom) : atom).cast(type) * product;
    sum = sum + product;
  }
  return sum;
}

} // namespace mlirjit
