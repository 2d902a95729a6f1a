#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <mka/detail/save/file_kind.hpp>
#include <mka/replay/corpus.hpp>

namespace mka {
namespace {

namespace fs = std::filesystem;

constexpr int max_depth = 32;

std::string to_lower_case(const Path& name) {
  return boost::to_lower_copy(format_path(name), std::locale::classic());
}

void collect_corpus_files(const Path& directory, int depth, FileSystem& files,
                          std::vector<Path>& found) {
  if (depth > max_depth) {
    throw Error(ErrorKind::system,
                "it is nested more than " + std::to_string(max_depth) + " directories deep",
                "Look for a symbolic link cycle", format_path(directory));
  }
  for (const Path& path : files.list_entries(directory)) {
    const FileStatus status = files.get_status(path);
    if (status.is_directory) {
      collect_corpus_files(path, depth + 1, files, found);
    } else if (is_temporary_file(path)) {
      continue;
    } else if (has_mka_extension(path) ||  // Otherwise an emptied file would be skipped.
               (status.is_file && detect_file_kind(*files.open(path)) != FileKind::unknown)) {
      found.push_back(path);
    }
  }
}

Path resolve_path(const Path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

/// Returns whether a directory in the path from `corpus` to `file` is named "frozen", in any case.
/// Their common ancestors are ignored.
bool has_frozen_component(const Path& file, const Path& corpus) {
  const Path directories = file.lexically_relative(corpus).parent_path();
  return std::any_of(directories.begin(), directories.end(),
                     [](const Path& name) { return to_lower_case(name) == "frozen"; });
}

}  // namespace

std::vector<Path> find_corpus_files(const Path& directory, FileSystem& files) {
  std::vector<Path> found;
  collect_corpus_files(directory, 0, files, found);
  if (found.empty()) {
    throw Error(ErrorKind::usage, "the directory has no saves or recordings",
                {"Record some games into it", Advice::record}, format_path(directory));
  }
  std::ranges::sort(found, {}, [](const Path& file) { return file.generic_u8string(); });
  return found;
}

bool is_frozen(const Path& file, const Path& corpus) {
  return resolve_path(corpus).filename() == "frozen" || has_frozen_component(file, corpus) ||
         has_frozen_component(resolve_path(file), resolve_path(corpus));
}

bool is_protected_from_updates(const Path& file, const Path& corpus) {
  const Path directories = resolve_path(file).parent_path();
  return is_frozen(file, corpus) ||
         std::count(directories.begin(), directories.end(), Path("frozen")) != 0;
}

}  // namespace mka
