#include "platform/static_storage.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include <mka/internal/platform/features.hpp>

#ifdef MKA_READS_OWN_ELF
#include <cxxabi.h>
#include <link.h>
#include <sys/auxv.h>

#include <fstream>
#include <memory>
#endif

namespace mka::diff {

#ifdef MKA_READS_OWN_ELF

namespace {

/// Reads `bytes` of items at `offset`. Returns an empty vector if the file ends before them.
template <class Item>
std::vector<Item> read_items(std::ifstream& file, std::uint64_t offset, std::uint64_t bytes) {
  std::vector<Item> items(bytes / sizeof(Item));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()),
            static_cast<std::streamsize>(items.size() * sizeof(Item)));
  return file ? items : std::vector<Item>();
}

std::string demangle_symbol(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(
      std::string_view(symbol).starts_with("_Z")
          ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
          : nullptr,
      std::free);
  return name ? name.get() : symbol;
}

bool may_belong_to_game(std::string_view name) {
  constexpr std::array others{"mka::",   "std::",
                              "CLI::",   "flatbuffers::",
                              "wabt::",  "Wabt",
                              "boost::", "httplib::",
                              "_",       "guard variable",
                              "vtable",  "typeinfo",
                              "VTT",     "construction vtable",
                              "DW."};
  return !name.contains('@') &&
         std::ranges::none_of(others, [&](const char* start) { return name.starts_with(start); });
}

std::uintptr_t get_load_address() {
  std::uintptr_t base = 0;
  // The program comes first.
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* out) {
        *static_cast<std::uintptr_t*>(out) = info->dlpi_addr;
        return 1;
      },
      &base);
  return base;
}

}  // namespace

std::optional<StaticStorage> StaticStorage::read_from_executable() {
  // A static program's variables can't be told from the C library's.
  if (getauxval(AT_BASE) == 0) return std::nullopt;
  std::ifstream file("/proc/self/exe", std::ios::binary);
  const auto header = read_items<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (header.empty()) return std::nullopt;
  const auto sections =
      read_items<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return std::nullopt;
  const auto names =
      read_items<char>(file, sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);

  const Elf64_Shdr& section_names_header = sections.at(header[0].e_shstrndx);
  const auto section_names =
      read_items<char>(file, section_names_header.sh_offset, section_names_header.sh_size);
  const auto is_writable = [&](const Elf64_Shdr& section) {
    // Only the loader writes to that one.
    return (section.sh_flags & SHF_WRITE) != 0 &&
           std::string_view(&section_names.at(section.sh_name)) != ".data.rel.ro";
  };

  StaticStorage storage;
  const std::uintptr_t base = get_load_address();
  for (const Elf64_Sym& symbol : read_items<Elf64_Sym>(file, table->sh_offset, table->sh_size)) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0 ||
        symbol.st_shndx >= sections.size() || !is_writable(sections[symbol.st_shndx]) ||
        symbol.st_name >= names.size()) {
      continue;
    }
    std::string name = demangle_symbol(&names[symbol.st_name]);
    if (!may_belong_to_game(name)) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the symbol gives an address.
    const auto* address = reinterpret_cast<const std::byte*>(base + symbol.st_value);
    storage.variables_.push_back({address, symbol.st_size, std::move(name)});
    storage.copy_.insert(storage.copy_.end(), address, address + symbol.st_size);
  }
  return storage;
}

#else

std::optional<StaticStorage> StaticStorage::read_from_executable() { return std::nullopt; }

#endif

std::vector<std::size_t> StaticStorage::collect_changes() {
  std::vector<std::size_t> changed;
  std::byte* copy = copy_.data();
  for (std::size_t index = 0; index < variables_.size(); copy += variables_[index++].size) {
    const Variable& variable = variables_[index];
    if (std::memcmp(copy, variable.address, variable.size) == 0) continue;
    std::memcpy(copy, variable.address, variable.size);
    changed.push_back(index);
  }
  return changed;
}

std::string StaticStorage::format_name(std::size_t variable) const {
  std::string full = variables_[variable].name;
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (std::size_t offset = 0; (offset = full.find(unnamed)) != std::string::npos;)
    full.erase(offset, unnamed.size());
  // For a static local variable, omit the function's parameters and any enclosing lambdas.
  const std::size_t parameters = full.find('(');
  const std::size_t last = full.rfind("::");
  if (parameters == std::string::npos || last == std::string::npos || last < parameters)
    return full;
  return full.substr(0, parameters) + "()" + full.substr(last);
}

}  // namespace mka::diff
