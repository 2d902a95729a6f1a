#include "discovery.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cerrno>
#include <format>
#include <fstream>
#include <mka/detail/state/digest.hpp>
#include <mka/error.hpp>
#include <mka/save/file_system.hpp>
#include <optional>
#include <ranges>
#include <tuple>
#include <utility>

namespace mka::mods {
namespace {

namespace fs = std::filesystem;

constexpr const char* manifest_name = "mod.json";
constexpr std::size_t max_manifest_bytes = 1 << 20;
constexpr std::size_t max_module_bytes = 8 << 20;

[[noreturn]] void throw_read_error(const fs::path& path, std::error_code error_code) {
  throw Error(ErrorKind::system, "it can't be read: " + error_code.message(),
              "Check the name and its permissions", format_path(path));
}

std::string read_text(const fs::path& path, std::size_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  if (text.contains('\0')) {
    throw Error(ErrorKind::usage, "it contains zero bytes, so it is UTF-16 or binary data",
                "Save it as UTF-8 text", format_path(path));
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

/// Removes blank lines and leading and trailing whitespace, which editors and version control may
/// change. A string in the WebAssembly text format cannot span lines.
std::string strip_whitespace(std::string_view text) {
  constexpr std::string_view space = " \t";
  std::string stripped;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::size_t first = line.find_first_not_of(space);
    if (first == std::string_view::npos) continue;
    stripped.append(line.substr(first, line.find_last_not_of(space) + 1 - first)).push_back('\n');
  }
  return stripped;
}

Mod read_manifest(const fs::path& directory) {
  Mod mod;
  mod.manifest_file = format_path(directory / manifest_name);
  try {
    mod.manifest = parse_manifest(read_text(directory / manifest_name, max_manifest_bytes));
  } catch (const Error& error) {
    throw error.with_file(mod.manifest_file);
  }
  return mod;
}

void read_module(const fs::path& directory, Mod& mod) {
  const fs::path path = directory / utf8_path(mod.manifest.module);
  mod.module_file = format_path(path);
  mod.module = (mod.is_text() ? read_text : read_file)(path, max_module_bytes);
  mod.hash = hash_content(mod.manifest.canonical_json +
                          (mod.is_text() ? strip_whitespace(mod.module) : mod.module));
}

std::vector<fs::path> list_entries(const fs::path& directory) {
  std::vector<fs::path> entries;
  std::error_code error_code;
  for (fs::directory_iterator iterator(directory, error_code), end; !error_code && iterator != end;
       iterator.increment(error_code)) {
    if (!format_path(iterator->path().filename()).starts_with('.'))
      entries.push_back(iterator->path());
  }
  if (error_code) throw_read_error(directory, error_code);
  std::ranges::sort(entries);
  return entries;
}

/// Modules match too, so that a mod with a misnamed manifest is reported instead of skipped.
bool is_mod_file(const fs::path& entry) {
  return entry.filename() == manifest_name || entry.extension() == ".wasm" ||
         entry.extension() == ".wat";
}

bool is_mod_directory(const fs::path& directory) {
  std::error_code ignored;
  return fs::is_directory(directory, ignored) &&
         std::ranges::any_of(list_entries(directory), is_mod_file);
}

std::vector<fs::path> list_mod_directories(const fs::path& directory) {
  std::error_code ignored;
  if (fs::exists(directory / manifest_name, ignored)) return {directory};
  std::vector<fs::path> found = list_entries(directory);
  std::erase_if(found, [](const fs::path& entry) { return !is_mod_directory(entry); });
  return found;
}

Mod* find_mod(std::vector<Mod>& mods, const std::string& name) {
  const auto found =
      std::ranges::find_if(mods, [&](const Mod& mod) { return mod.manifest.name == name; });
  return found == mods.end() ? nullptr : &*found;
}

/// Cosmetic mods come last, so that they can't move another mod's formulas to other stages.
std::vector<Mod> sort_by_load_order(std::vector<Mod> mods) {
  std::ranges::sort(mods, {}, [](const Mod& mod) {
    return std::tie(mod.manifest.is_cosmetic, mod.manifest.name);
  });
  return mods;
}

FoundMod describe_mod(const fs::path& directory) {
  try {
    const Manifest manifest = read_manifest(directory).manifest;
    return {directory,
            {directory / manifest_name, directory / utf8_path(manifest.module)},
            manifest.name,
            manifest.game,
            manifest.is_cosmetic};
  } catch (const Error&) {
    FoundMod broken{directory, list_entries(directory)};
    std::erase_if(broken.files, [](const fs::path& entry) { return !is_mod_file(entry); });
    return broken;
  }
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  std::error_code error_code;
  const std::uintmax_t size = fs::file_size(path, error_code);
  if (error_code) throw_read_error(path, error_code);
  if (size > max_bytes) {
    throw Error(ErrorKind::usage, std::format("it is larger than {} MiB", max_bytes >> 20),
                "Make the mod smaller", format_path(path));
  }
  std::string bytes(static_cast<std::size_t>(size), '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw_read_error(path, {errno, std::generic_category()});
  }
  return bytes;
}

std::uint64_t hash_content(std::string_view bytes) {
  return hash_bytes(std::as_bytes(std::span(bytes)));
}

std::vector<Mod> read_all_mods(const std::vector<fs::path>& directories) {
  std::vector<Mod> mods;
  for (const fs::path& parent : directories) {
    const std::vector<fs::path> found = list_mod_directories(parent);
    if (found.empty()) {
      throw Error(ErrorKind::usage, "there is no mod.json in it or in its subdirectories",
                  "Specify a mod's directory, or a directory of mods", format_path(parent));
    }
    for (const fs::path& directory : found) {
      Mod mod = read_manifest(directory);
      read_module(directory, mod);
      const Mod* duplicate = find_mod(mods, mod.manifest.name);
      if (duplicate == nullptr) {
        mods.push_back(std::move(mod));
      } else if (duplicate->hash != mod.hash) {
        throw Error(ErrorKind::usage,
                    std::format("{} is another mod named '{}'", duplicate->manifest_file,
                                mod.manifest.name),
                    "Remove or rename one of them", mod.manifest_file);
      }
    }
  }
  return sort_by_load_order(std::move(mods));
}

std::vector<Mod> read_named_mods(const std::vector<fs::path>& directories,
                                 const std::vector<ModInfo>& required_mods) {
  std::vector<Mod> mods;
  std::optional<Error> first_failure;
  for (const fs::path& parent : directories) {
    std::error_code ignored;
    if (required_mods.empty() || !fs::exists(parent, ignored)) continue;
    for (const fs::path& directory : list_mod_directories(parent)) {
      try {
        Mod mod = read_manifest(directory);
        const auto info = std::ranges::find(required_mods, mod.manifest.name, &ModInfo::name);
        if (info == required_mods.end()) continue;
        read_module(directory, mod);
        mod.is_stored_version = mod.hash == info->hash;
        Mod* duplicate = find_mod(mods, info->name);
        if (duplicate == nullptr) {
          mods.push_back(std::move(mod));
        } else if (mod.is_stored_version) {
          *duplicate = std::move(mod);
        }
      } catch (const Error& error) {
        if (!first_failure) first_failure = error;
      }
    }
  }
  // An unreadable mod is an error only if a required mod was not found.
  for (const ModInfo& info : required_mods) {
    if (!first_failure || info.cosmetic || find_mod(mods, info.name) != nullptr) continue;
    throw Error(ErrorKind::incompatible,
                std::format("the mod '{}' was not found; it may be the unreadable mod {}: {}",
                            info.name, first_failure->file(), first_failure->cause()),
                first_failure->next());
  }
  return sort_by_load_order(std::move(mods));
}

}  // namespace mka::mods

std::vector<mka::FoundMod> mka::mods::find_mods(const std::filesystem::path& directory) try {
  return mods::list_mod_directories(directory) | std::views::transform(mods::describe_mod) |
         std::ranges::to<std::vector>();
} catch (const Error&) {
  return {};
}
