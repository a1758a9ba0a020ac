#include "support/Names.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/RuntimeLibcalls.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace mlirjit {

static constexpr StringLiteral userSuffix = ".user";

static bool isReserved(StringRef name) {
  for (StringRef prefix : {"mlir", "_mlir", "__", ".L", "print", "memrefCopy", "vector_print"})
    if (name.starts_with(prefix))
      return true;
  static const TargetLibraryInfoImpl library{Triple(sys::getProcessTriple())};
  LibFunc ignored;
  return name.ends_with(userSuffix) || library.getLibFunc(name, ignored) ||
         !RTLIB::RuntimeLibcallsInfo::lookupLibcallImplName(name).empty() ||
         is_contained<std::initializer_list<StringRef>>({"erfc", "erfcf", "rsqrt", "rsqrtf"}, name);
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
  return name.starts_with("print") || name == "puts" || name == "putchar";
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
