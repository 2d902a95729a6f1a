#include "platform/cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <mka/detail/state/digest.hpp>
#include <mka/error.hpp>

#include "discovery.hpp"

namespace mka::mods {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_entry_bytes = 256 << 20;
constexpr mode_t shared_write_bits = S_IWGRP | S_IWOTH;

fs::path get_environment_path(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path get_configured_directory() {
  if (const fs::path cache_root = get_environment_path("MKA_CACHE"); !cache_root.empty())
    return cache_root / "mods";
  if (const fs::path shared = get_environment_path("XDG_CACHE_HOME"); shared.is_absolute())
    return shared / "mka/mods";
  const fs::path home = get_environment_path("HOME");
  return home.is_absolute() ? home / ".cache/mka/mods" : "";
}

bool is_private(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         !S_ISLNK(status.st_mode) && (status.st_mode & shared_write_bits) == 0;
}

/// Returns whether no other user except root can replace an entry of `directory`.
bool is_trusted_parent(const fs::path& directory) {
  struct stat status{};
  return lstat(directory.c_str(), &status) == 0 &&
         (status.st_uid == geteuid() || status.st_uid == 0) &&
         ((status.st_mode & shared_write_bits) == 0 || (status.st_mode & S_ISVTX) != 0);
}

std::string make_trailer(std::string_view library, const std::string& cache_key) {
  return cache_key + hash_text(hash_content(library));
}

}  // namespace

std::optional<fs::path> prepare_cache_directory() {
  fs::path directory;
  for (const fs::path& component : get_configured_directory())
    mkdir((directory /= component).c_str(), S_IRWXU);
  std::error_code error_code;
  directory = fs::canonical(directory, error_code);
  if (error_code || !is_private(directory) || access(directory.c_str(), W_OK) != 0)
    return std::nullopt;
  for (fs::path ancestor = directory; ancestor.has_relative_path();) {
    ancestor = ancestor.parent_path();
    if (!is_trusted_parent(ancestor)) return std::nullopt;
  }
  return directory;
}

fs::path get_cache_entry_path(const fs::path& directory, const std::string& cache_key) {
  return directory / (hash_text(hash_content(cache_key)) + ".so");
}

void append_trailer(const fs::path& library, const std::string& cache_key) {
  const std::string trailer = make_trailer(read_file(library, max_entry_bytes), cache_key);
  std::ofstream out(library, std::ios::binary | std::ios::app);
  if (!(out << trailer).flush() || chmod(library.c_str(), S_IRWXU) != 0) {
    throw Error(ErrorKind::system, library.string() + " can't be written");
  }
}

bool has_valid_trailer(const fs::path& library, const std::string& cache_key) {
  if (!is_private(library)) return false;
  try {
    const std::string bytes = read_file(library, max_entry_bytes);
    const std::size_t trailer_size = make_trailer({}, cache_key).size();
    return bytes.size() > trailer_size &&
           bytes.ends_with(make_trailer(
               std::string_view(bytes).substr(0, bytes.size() - trailer_size), cache_key));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace mka::mods
