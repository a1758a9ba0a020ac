#include "stdlib/Symbols.h"

namespace mlirjit {

std::vector<SupportSymbol> supportSymbols() {
  std::vector<SupportSymbol> table;
  addFloatEmulation(table);
  addSparseTensors(table);
  addUtilities(table);
  return table;
}

} // namespace mlirjit
