#include "api/Api.h"

#include "llvm/Support/MathExtras.h"

#include <link.h>

// The linker puts this at the start of our library.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[];

namespace mlirjit {

/// The linker's hash of this library, from its note.
std::string buildId() {
  auto *header = reinterpret_cast<const ElfW(Ehdr) *>(__ehdr_start);
  auto *segments = reinterpret_cast<const ElfW(Phdr) *>(__ehdr_start + header->e_phoff);
  // Tools that repair a wheel may move the notes, so go by address and not by offset.
  for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; ++segment) {
    if (segment->p_type != PT_NOTE)
      continue;
    const char *next = __ehdr_start + segment->p_vaddr, *end = next + segment->p_memsz;
    while (next + sizeof(ElfW(Nhdr)) <= end) {
      auto *note = reinterpret_cast<const ElfW(Nhdr) *>(next);
      const char *content = next + sizeof *note + llvm::alignTo(note->n_namesz, 4);
      if (note->n_type == NT_GNU_BUILD_ID)
        return {content, note->n_descsz};
      next = content + llvm::alignTo(note->n_descsz, 4);
    }
  }
  return "";
}

} // namespace mlirjit
