#include "support/Names.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/RuntimeLibcalls.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace mlirjit {

static constexpr StringLiteral userSuffix = ".user";

bool isLibraryFunction(StringRef name) {
  static const auto *library = new TargetLibraryInfoImpl(Triple(sys::getProcessTriple()));
  LibFunc ignored;
  return library->getLibFunc(name, ignored) ||
         is_contained<StringRef>({"erfc", "erfcf", "csin", "ccos", "ctan", "ctanh", "clog"},
                                 name) ||
         !RTLIB::RuntimeLibcallsInfo::lookupLibcallImplName(name).empty();
}

static bool isReserved(StringRef name) {
  for (StringRef prefix :
       {"mlir", "_mlir", "__", ".L", "print", "memrefCopy", "vector_print", "rsqrt"})
    if (name.starts_with(prefix))
      return true;
  return name.ends_with(userSuffix) || isLibraryFunction(name);
}

std::string linkName(StringRef name) {
  return isReserved(name) ? (name + userSuffix).str() : name.str();
}

StringRef userName(StringRef name) {
  name.consume_back(userSuffix);
  return name;
}

static StringRef plainName(StringRef name) {
  name.consume_front(cInterfacePrefix);
  return userName(name);
}

bool prints(StringRef function) {
  StringRef name = plainName(function);
  return name.starts_with("print") || name.starts_with("mlirjit.print") || name == "puts" ||
         name == "putchar";
}

bool onlyReadsMemRefs(StringRef function) {
  StringRef name = plainName(function);
  return name.starts_with("printMemref") || name.starts_with("verifyMemRef");
}

bool takesOwnership(StringRef function) {
  StringRef name = plainName(function);
  return name == "free" || name == "realloc";
}

} // namespace mlirjit
