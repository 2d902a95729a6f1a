#include <algorithm>
#include <cstring>
#include <format>
#include <mka/detail/isa.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/detail/state/identity.hpp>
#include <mka/internal/text.hpp>
#include <mka/state/cell_texts.hpp>
#include <span>
#include <string_view>

#ifdef MKA_LINUX
#include <link.h>
#endif

#include "platform/build_id.hpp"

namespace mka {
namespace {

#if defined(__x86_64__) || defined(_M_X64)
constexpr const char* processor = "x86_64";
#elif defined(__i386__) || defined(_M_IX86)
constexpr const char* processor = "i686";
#elif defined(__aarch64__) || defined(_M_ARM64)
constexpr const char* processor = "aarch64";
#elif defined(__s390x__)
constexpr const char* processor = "s390x";
#else
constexpr const char* processor = "other";
#endif

#if defined(_WIN32)
constexpr const char* platform = "windows";
#elif defined(__linux__)
constexpr const char* platform = "linux";
#elif defined(__APPLE__)
constexpr const char* platform = "macos";
#else
constexpr const char* platform = "other";
#endif

#ifdef MKA_LINUX
/// Returns the GNU build id in a segment's `notes`. Each note is a padded header, name and value.
std::string_view find_build_id(std::string_view notes, std::size_t alignment) {
  const auto align_size = [&](std::size_t size) {
    return (size + alignment - 1) / alignment * alignment;
  };
  for (ElfW(Nhdr) note; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t value = align_size(sizeof note + note.n_namesz);
    if (value + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
      return notes.substr(value, note.n_descsz);
    }
    notes.remove_prefix(std::min(notes.size(), align_size(value + note.n_descsz)));
  }
  return {};
}

/// Returns the build id of the loaded ELF object that contains `address`.
std::string_view find_build_id_by_address(const void* address) {
  struct Search {
    std::uintptr_t address;
    std::string_view id = {};
  } search{reinterpret_cast<std::uintptr_t>(address)};
  const auto visit_object = [](dl_phdr_info* file, std::size_t /*size*/, void* data) {
    Search& query = *static_cast<Search*>(data);
    const std::span segments(file->dlpi_phdr, file->dlpi_phnum);
    const bool contains_address = std::ranges::any_of(segments, [&](const auto& segment) {
      return segment.p_type == PT_LOAD &&
             query.address - file->dlpi_addr - segment.p_vaddr < segment.p_memsz;
    });
    for (const auto& segment : segments) {
      if (!contains_address || segment.p_type != PT_NOTE || !query.id.empty()) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      const auto* notes = reinterpret_cast<const char*>(file->dlpi_addr + segment.p_vaddr);
      query.id = find_build_id({notes, segment.p_memsz}, segment.p_align == 8 ? 8 : 4);
    }
    return contains_address ? 1 : 0;
  };
  dl_iterate_phdr(visit_object, &search);
  return search.id;
}
#else
std::string_view find_build_id_by_address(const void* /*address*/) { return {}; }
#endif

std::string format_build(const char* compiler) {
  return std::format("mka {}, {}, {} {}", MKA_VERSION, compiler, processor, platform);
}

}  // namespace

std::uint64_t hash_build_id(const void* address) {
  const std::string_view id = find_build_id_by_address(address);
  return id.empty() ? 0 : hash_bytes(std::as_bytes(std::span(id)));
}

std::string format_engine_build() { return format_build(MKA_COMPILER); }

std::string format_game_build(const char* compiler) {
  const std::string_view id = find_build_id_by_address(compiler);
  return format_build(compiler) + (id.empty() ? "" : ", build id " + format_hex(id));
}

std::string format_machine(unsigned threads) {
  return std::format("{}, {}", get_isa_name(get_active_isa()), format_quantity(threads, "thread"));
}

}  // namespace mka
