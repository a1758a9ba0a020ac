#include "loader/Debugging.h"

#include "llvm/Object/ELF.h"
#include "llvm/Support/FormatVariadic.h"

#include <fcntl.h>
#include <unistd.h>

using namespace llvm;

namespace mlirjit {

/// A debugger relocates the line tables itself, once each section says where it lies.
static void recordAddresses(std::string &object, jitlink::LinkGraph &graph) {
  auto file = cantFail(object::ELF64LEFile::create(object));
  for (const object::ELF64LE::Shdr &header : cantFail(file.sections())) {
    jitlink::Section *section = graph.findSectionByName(cantFail(file.getSectionName(header)));
    if (section && (header.sh_flags & ELF::SHF_ALLOC))
      const_cast<object::ELF64LE::Shdr &>(header).sh_addr =
          jitlink::SectionRange(*section).getStart().getValue();
  }
}

/// perf reads this file, at this fixed path, when it makes its report.
static void writePerfMap(jitlink::LinkGraph &graph) {
  std::string lines;
  for (jitlink::Symbol *symbol : graph.defined_symbols())
    if (symbol->hasName() && symbol->isCallable())
      lines += formatv("{0:x-} {1:x-} {2}\n", symbol->getAddress().getValue(), symbol->getSize(),
                       *symbol->getName());
  std::string path = formatv("/tmp/perf-{0}.map", getpid());
  int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0)
    return;
  [[maybe_unused]] ssize_t written = write(file, lines.data(), lines.size());
  close(file);
}

DebugRegistration::DebugRegistration(std::string contents, jitlink::LinkGraph &graph)
    : object(std::move(contents)) {
  recordAddresses(object, graph);
  writePerfMap(graph);
  entry = mlirjit_show_debugger(object.data(), object.size());
}

DebugRegistration::~DebugRegistration() {
  if (entry)
    mlirjit_hide_from_debugger(entry);
}

} // namespace mlirjit
