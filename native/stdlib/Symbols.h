#pragma once

#include "api/Api.h"

namespace mlirjit {

template <typename Function>
void addSymbol(std::vector<SupportSymbol> &table, std::string name, Function *function,
               std::string signature) {
  table.push_back({std::move(name), reinterpret_cast<uintptr_t>(function), std::move(signature)});
}

void addFloatEmulation(std::vector<SupportSymbol> &table);
void addSparseTensors(std::vector<SupportSymbol> &table);
void addUtilities(std::vector<SupportSymbol> &table);

} // namespace mlirjit
