#include "platform/imports.hpp"

#include <mka/internal/platform/features.hpp>

#ifdef MKA_READS_OWN_ELF

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>

namespace mka::diff {
namespace {

using Replacements = std::map<std::string_view, void*>;

#ifdef __x86_64__
constexpr std::uint32_t call_slot = R_X86_64_JUMP_SLOT;
constexpr std::uint32_t address_slot = R_X86_64_GLOB_DAT;
#else
constexpr std::uint32_t call_slot = R_AARCH64_JUMP_SLOT;
constexpr std::uint32_t address_slot = R_AARCH64_GLOB_DAT;
#endif

template <class Type>
Type* to_pointer(std::uintptr_t address) {
  return reinterpret_cast<Type*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// The program, or one of its libraries.
class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& info) : base_(info.dlpi_addr) {
    for (const Elf64_Phdr& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      const std::uintptr_t start = base_ + segment.p_vaddr;
      if (segment.p_type == PT_GNU_RELRO) {
        protected_from_ = get_page_start(start);
        protected_to_ = get_page_start(start + segment.p_memsz);
      }
      // Only in a writable section has the loader turned the offsets into addresses.
      if (segment.p_type != PT_DYNAMIC || (segment.p_flags & PF_W) == 0) continue;
      for (const auto* entry = to_pointer<const Elf64_Dyn>(start); entry->d_tag != DT_NULL;
           ++entry) {
        entries_[entry->d_tag] = entry->d_un.d_val;
      }
    }
  }

  void redirect(const Replacements& replacements) {
    for (const auto& [table, size] :
         {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& slot : std::span(to_pointer<const Elf64_Rela>(entries_[table]),
                                              entries_[size] / sizeof(Elf64_Rela))) {
        const auto type = ELF64_R_TYPE(slot.r_info);
        if (type != call_slot && type != address_slot) continue;
        const Elf64_Sym& symbol =
            to_pointer<const Elf64_Sym>(entries_[DT_SYMTAB])[ELF64_R_SYM(slot.r_info)];
        if (symbol.st_shndx != SHN_UNDEF) continue;
        const auto found =
            replacements.find(to_pointer<const char>(entries_[DT_STRTAB]) + symbol.st_name);
        if (found != replacements.end()) write_slot(base_ + slot.r_offset, found->second);
      }
    }
  }

 private:
  static std::uintptr_t get_page_start(std::uintptr_t address) {
    return address & ~static_cast<std::uintptr_t>(getpagesize() - 1);
  }

  void write_slot(std::uintptr_t slot, void* value) const {
    const bool is_protected = slot >= protected_from_ && slot < protected_to_;
    void* const page = to_pointer<void>(get_page_start(slot));
    if (is_protected && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
    to_pointer<std::atomic<void*>>(slot)->store(value);
    if (is_protected) mprotect(page, 1, PROT_READ);
  }

  std::uintptr_t base_;
  std::uintptr_t protected_from_ = 0;
  std::uintptr_t protected_to_ = 0;
  std::map<Elf64_Sxword, std::uintptr_t> entries_;
};

}  // namespace

bool redirect_imports(std::span<const Redirection> redirections) {
  const bool is_static = getauxval(AT_BASE) == 0;
  if (is_static) return false;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Replacements replacements;
  for (const Redirection& redirection : redirections) {
    void* const original = dlsym(RTLD_NEXT, redirection.name);
    if (original == nullptr || original != dlsym(RTLD_DEFAULT, redirection.name)) continue;
    if (*redirection.original == nullptr) *redirection.original = original;
    replacements[redirection.name] = redirection.replacement;
  }
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
        LoadedObject(*info).redirect(*static_cast<const Replacements*>(data));
        return 0;
      },
      &replacements);
  return !replacements.empty();
}

}  // namespace mka::diff

#else

bool mka::diff::redirect_imports(std::span<const Redirection> /*redirections*/) { return false; }

#endif
