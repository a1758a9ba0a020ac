#include "targets/cpu/codegen/LineTables.h"

#include "llvm/AsmParser/AsmParserContext.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace mlirjit {

void addLineTables(Module &module, const AsmParserContext &positions, StringRef name) {
  if (!module.debug_compile_units().empty())
    return;
  DIBuilder builder(module);
  DIFile *file = builder.createFile(name, "");
  builder.createCompileUnit(DISourceLanguageName(dwarf::DW_LANG_C), file, "mlirjit", false, "", 0);
  DISubroutineType *type = builder.createSubroutineType(builder.getOrCreateTypeArray({}));
  for (Function &function : module) {
    std::optional<FileLocRange> whole = positions.getFunctionLocation(&function);
    if (function.isDeclaration() || !whole)
      continue;
    unsigned line = whole->Start.Line + 1;
    DISubprogram *scope =
        builder.createFunction(file, function.getName(), "", file, line, type, line,
                               DINode::FlagZero, DISubprogram::SPFlagDefinition);
    function.setSubprogram(scope);
    for (Instruction &instruction : instructions(function)) {
      if (std::optional<FileLocRange> place = positions.getInstructionLocation(&instruction))
        line = place->Start.Line + 1;
      instruction.setDebugLoc(DILocation::get(module.getContext(), line, 0, scope));
    }
  }
  builder.finalize();
  module.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
}

} // namespace mlirjit
