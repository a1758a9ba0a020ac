#include "stdlib/Symbols.h"

namespace mlirjit {

std::vector<SupportSymbol> supportSymbols() {
  std::vector<SupportSymbol> table;
  addFloatEmulation(table);
  return table;
}

} // namespace mlirjit
