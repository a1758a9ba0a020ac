// Arithmetic on any float format that LLVM knows, under the names that upstream's passes call. A
// number is its format's code and its bits.
#include "stdlib/Symbols.h"

#include "runtime/host.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/Support/Format.h"

using llvm::APFloat;

namespace mlirjit {
namespace {

constexpr auto nearest = APFloat::rmNearestTiesToEven;

const llvm::fltSemantics &semantics(int32_t format) {
  return APFloat::EnumToSemantics(static_cast<APFloat::Semantics>(format));
}

APFloat decode(int32_t format, uint64_t bits) {
  const llvm::fltSemantics &kind = semantics(format);
  return APFloat(kind, llvm::APInt(64, bits).zextOrTrunc(APFloat::getSizeInBits(kind)));
}

uint64_t encode(const APFloat &number) { return number.bitcastToAPInt().getZExtValue(); }

APFloat add(const APFloat &a, const APFloat &b) { return a + b; }
APFloat subtract(const APFloat &a, const APFloat &b) { return a - b; }
APFloat multiply(const APFloat &a, const APFloat &b) { return a * b; }
APFloat divide(const APFloat &a, const APFloat &b) { return a / b; }

APFloat remainder(const APFloat &a, const APFloat &b) {
  APFloat result = a;
  result.remainder(b);
  return result;
}

template <APFloat (*operation)(const APFloat &, const APFloat &)>
uint64_t binary(int32_t format, uint64_t a, uint64_t b) {
  return encode(operation(decode(format, a), decode(format, b)));
}

template <bool (APFloat::*test)() const> bool classify(int32_t format, uint64_t bits) {
  return (decode(format, bits).*test)();
}

uint64_t negate(int32_t format, uint64_t bits) { return encode(-decode(format, bits)); }
uint64_t magnitude(int32_t format, uint64_t bits) { return encode(abs(decode(format, bits))); }

int8_t compare(int32_t format, uint64_t a, uint64_t b) {
  return static_cast<int8_t>(decode(format, a).compare(decode(format, b)));
}

uint64_t fusedMultiplyAdd(int32_t format, uint64_t a, uint64_t b, uint64_t c) {
  APFloat result = decode(format, a);
  result.fusedMultiplyAdd(decode(format, b), decode(format, c), nearest);
  return encode(result);
}

uint64_t convert(int32_t from, int32_t to, uint64_t bits) {
  APFloat number = decode(from, bits);
  // A format with no NaN, or no sign, has nothing to give here, and APFloat would trap.
  if (number.isNaN() && !APFloat::semanticsHasNaN(semantics(to)))
    return 0;
  if (!APFloat::semanticsHasSignedRepr(semantics(to)))
    number.clearSign();
  bool losesInformation;
  number.convert(semantics(to), nearest, &losesInformation);
  return encode(number);
}

uint64_t toInteger(int32_t format, int32_t width, bool isUnsigned, uint64_t bits) {
  llvm::APSInt result(width, isUnsigned);
  bool isExact;
  decode(format, bits).convertToInteger(result, APFloat::rmTowardZero, &isExact);
  return result.getZExtValue();
}

uint64_t fromInteger(int32_t format, int32_t width, bool isUnsigned, uint64_t bits) {
  APFloat result(semantics(format));
  result.convertFromAPInt(llvm::APInt(64, bits).zextOrTrunc(width), !isUnsigned, nearest);
  return encode(result);
}

void print(int32_t format, uint64_t bits) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%lg", decode(format, bits).convertToDouble());
  mlirjit_write(1, text.data(), text.size());
}

} // namespace

void addFloatEmulation(std::vector<SupportSymbol> &table) {
  auto offer = [&](const char *name, auto *function, const char *signature) {
    addSymbol(table, std::string("_mlir_apfloat_") + name, function, signature);
  };
  const char *unary = "i64 (i32, i64)", *twoNumbers = "i64 (i32, i64, i64)",
             *test = "i1 (i32, i64)";
  addSymbol(table, "printApFloat", print, "void (i32, i64)");
  offer("add", binary<add>, twoNumbers);
  offer("subtract", binary<subtract>, twoNumbers);
  offer("multiply", binary<multiply>, twoNumbers);
  offer("divide", binary<divide>, twoNumbers);
  offer("remainder", binary<remainder>, twoNumbers);
  offer("minimum", binary<llvm::minimum>, twoNumbers);
  offer("maximum", binary<llvm::maximum>, twoNumbers);
  offer("minnum", binary<llvm::minnum>, twoNumbers);
  offer("maxnum", binary<llvm::maxnum>, twoNumbers);
  offer("neg", negate, unary);
  offer("abs", magnitude, unary);
  offer("isfinite", classify<&APFloat::isFinite>, test);
  offer("isinfinite", classify<&APFloat::isInfinity>, test);
  offer("isnormal", classify<&APFloat::isNormal>, test);
  offer("isnan", classify<&APFloat::isNaN>, test);
  offer("compare", compare, "i8 (i32, i64, i64)");
  offer("fused_multiply_add", fusedMultiplyAdd, "i64 (i32, i64, i64, i64)");
  offer("convert", convert, "i64 (i32, i32, i64)");
  offer("convert_to_int", toInteger, "i64 (i32, i32, i1, i64)");
  offer("convert_from_int", fromInteger, "i64 (i32, i32, i1, i64)");
}

} // namespace mlirjit
