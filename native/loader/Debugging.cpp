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
  ArrayRef<object::ELF64LE::Shdr> headers = cantFail(file.sections());
  for (const object::ELF64LE::Shdr &header : headers) {
    jitlink::Section *section = graph.findSectionByName(cantFail(file.getSectionName(header)));
    if (section && (header.sh_flags & ELF::SHF_ALLOC))
      const_cast<object::ELF64LE::Shdr &>(header).sh_addr =
          jitlink::SectionRange(*section).getStart().getValue();
  }
}

/// perf reads this file, at this fixed path, when it makes its report. The names come from the
/// object, because the linker's graph keeps none for local functions.
static void writePerfMap(StringRef object) {
  auto file = cantFail(object::ELF64LEFile::create(object));
  ArrayRef<object::ELF64LE::Shdr> headers = cantFail(file.sections());
  std::string lines;
  for (const object::ELF64LE::Shdr &table : headers) {
    if (table.sh_type != ELF::SHT_SYMTAB)
      continue;
    StringRef names = cantFail(file.getStringTableForSymtab(table));
    ArrayRef<object::ELF64LE::Sym> symbols = cantFail(file.symbols(&table));
    for (const object::ELF64LE::Sym &symbol : symbols)
      if (symbol.getType() == ELF::STT_FUNC && symbol.isDefined() &&
          symbol.st_shndx < headers.size())
        lines += formatv("{0:x-} {1:x-} {2}\n", headers[symbol.st_shndx].sh_addr + symbol.st_value,
                         uint64_t(symbol.st_size), cantFail(symbol.getName(names)));
  }
  std::string path = formatv("/tmp/perf-{0}.map", getpid());
  int map = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (map < 0)
    return;
  [[maybe_unused]] ssize_t written = write(map, lines.data(), lines.size());
  close(map);
}

DebugRegistration::DebugRegistration(std::string contents, jitlink::LinkGraph &graph)
    : object(std::move(contents)) {
  recordAddresses(object, graph);
  writePerfMap(object);
  entry = mlirjit_show_debugger(object.data(), object.size());
}

DebugRegistration::~DebugRegistration() {
  if (entry)
    mlirjit_hide_from_debugger(entry);
}

} // namespace mlirjit
