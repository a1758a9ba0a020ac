#include "compiler/Parse.h"

#include "compiler/Limits.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "targets/cpu/codegen/LineTables.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Parser/Parser.h"
#include "llvm/AsmParser/AsmParserContext.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

namespace mlirjit {

/// Gives an op its position in the text if its own location, such as `loc(unknown)`, has no line.
static void restoreLines(const AsmParserState &parsed, llvm::SourceMgr &files, StringAttr name) {
  for (const AsmParserState::OperationDefinition &definition : parsed.getOpDefs()) {
    if (sourcePosition(definition.op->getLoc()))
      continue;
    auto [line, column] = files.getLineAndColumn(definition.loc.Start);
    Location position = FileLineColLoc::get(name, line, column);
    auto named = definition.op->getLoc()->findInstanceOf<NameLoc>();
    definition.op->setLoc(named ? NameLoc::get(named.getName(), position) : position);
  }
}

/// `ArgumentNames` finds a parameter's name by its position in the text.
static void locateParameters(const AsmParserState &parsed, llvm::SourceMgr &files,
                             StringAttr name) {
  for (const AsmParserState::BlockDefinition &definition : parsed.getBlockDefs()) {
    if (!isa_and_nonnull<FunctionOpInterface>(definition.block->getParentOp()) ||
        !definition.block->isEntryBlock())
      continue;
    for (auto [argument, written] :
         llvm::zip(definition.block->getArguments(), definition.arguments))
      if (written.loc.isValid()) {
        auto [line, column] = files.getLineAndColumn(written.loc.Start);
        argument.setLoc(FileLineColLoc::get(name, line, column));
      }
  }
}

static LogicalResult parseInto(Block &block, const Source &source, MLIRContext &context) {
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  llvm::MemoryBufferRef buffer(source.text, source.name);
  llvm::SourceMgr files;
  if (isBytecode(buffer)) {
    // Resources in bytecode need more alignment than a string has.
    auto aligned = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
        source.text.size(), source.name, llvm::Align(4096));
    llvm::copy(source.text, aligned->getBufferStart());
    return readBytecodeFile(aligned->getMemBufferRef(), &block, config);
  }
  files.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(buffer), {});
  if (!StringRef(source.text).contains("loc("))
    return parseAsmSourceFile(files, &block, config);
  AsmParserState parsed;
  if (failed(parseAsmSourceFile(files, &block, config, &parsed)))
    return failure();
  restoreLines(parsed, files, StringAttr::get(&context, source.name));
  locateParameters(parsed, files, StringAttr::get(&context, source.name));
  return success();
}

OwningOpRef<ModuleOp> parseMlir(const Source &source, const Options &options,
                                MLIRContext &context) {
  Block block;
  if (failed(parseInto(block, source, context)))
    return nullptr;
  Location start = FileLineColLoc::get(&context, source.name, 0, 0);
  if (!options.implicitModule && block.getOperations().size() != 1) {
    emitError(start) << "source must contain a single top-level operation, found: "
                     << block.getOperations().size();
    return nullptr;
  }
  if (!options.implicitModule && !isa<ModuleOp>(block.front())) {
    emitError(UnknownLoc::get(&context), "top-level op must be a symbol table.");
    return nullptr;
  }
  auto module =
      mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(&block, &context, start);
  if (!module || failed(verify(*module)) || failed(checkSizeLimits(*module)))
    return nullptr;
  return module;
}

std::unique_ptr<llvm::Module> parseLlvm(const Source &source, const Options &options,
                                        llvm::LLVMContext &context,
                                        const llvm::TargetMachine &machine,
                                        Diagnostics &diagnostics) {
  llvm::SMDiagnostic error;
  std::string layout = machine.createDataLayout().getStringRepresentation();
  llvm::ParserCallbacks callbacks([&](StringRef, StringRef) { return layout; });
  llvm::AsmParserContext positions;
  bool wantsLines = (options.debug || options.explain) && options.isLlvm && !options.isPrepared;
  auto module = llvm::parseIR({source.text, source.name}, error, context, callbacks,
                              wantsLines ? &positions : nullptr);
  if (!module) {
    diagnostics.add({Diagnostic::Error, error.getMessage().str(), source.name,
                     unsigned(std::max(error.getLineNo(), 0)), unsigned(error.getColumnNo() + 1)});
    return nullptr;
  }
  const llvm::Triple &written = module->getTargetTriple(), &ours = machine.getTargetTriple();
  if ((written.getArch() != llvm::Triple::UnknownArch && written.getArch() != ours.getArch()) ||
      (written.getOS() != llvm::Triple::UnknownOS && written.getOS() != ours.getOS())) {
    diagnostics.error("the module is for " + written.str() + ", but " +
                      (options.triple.empty() ? "this machine" : "the target") + " is " +
                      ours.str());
    return nullptr;
  }
  module->setTargetTriple(ours);
  if (wantsLines)
    addLineTables(*module, positions, source.name);
  return module;
}

ArgumentNames::ArgumentNames(const Source &source) : file(source.name) {
  files.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source.text), {});
}

StringRef ArgumentNames::of(BlockArgument argument) {
  auto function = cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (auto kept =
          function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), marks::argumentName))
    return kept;
  auto position = dyn_cast<FileLineColLoc>(argument.getLoc());
  if (!position || position.getFilename() != file)
    return "";
  const char *start =
      files.FindLocForLineAndColumn(1, position.getLine(), position.getColumn()).getPointer();
  if (!start || *start != '%')
    return "";
  size_t length = 1;
  while (llvm::isAlnum(start[length]) || StringRef("_.$-").contains(start[length]))
    ++length;
  return {start, length};
}

void ArgumentNames::keepIn(ModuleOp module) {
  for (auto function : module.getOps<FunctionOpInterface>()) {
    if (function.isExternal() || !function.isPublic())
      continue;
    for (BlockArgument argument : function.getArguments().take_front(function.getNumArguments()))
      if (StringRef name = of(argument); !name.empty())
        function.setArgAttr(argument.getArgNumber(), marks::argumentName,
                            StringAttr::get(module.getContext(), name));
  }
}

} // namespace mlirjit
