#include "replace.hpp"

#include <algorithm>
#include <chrono>
#include <format>
#include <mka/error.hpp>

#include "container/heading.hpp"

namespace mka {
namespace {

/// Returns why `old` requires a backup before a save of `state` replaces it, if it does.
std::optional<std::string> find_backup_reason(const ByteSource& old, const StateView& state) {
  if (container::read_header(old) > save_format_version) return "it has a newer save format";
  try {
    const container::Metadata stored = container::read_metadata_frame(old).metadata;
    if (is_newer_release(stored.identity, state.identity())) {
      return "it is from a newer release, " + format_release(stored.identity);
    }
    if (state.is_in_mid_step() && !stored.mid_step)
      return "the new save is from the middle of a step";
    if (may_be_newer(stored, state)) return "it has tables or columns that this release lacks";
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::system) throw;
  }
  return std::nullopt;
}

/// Copies `old` to the first unused name of "NAME.kept.mks", "NAME.kept-2.mks" and so on, and
/// returns that path.
Path write_backup(const ByteSource& old, const Path& path, FileSystem& files) {
  constexpr std::uint64_t buffer_size = 1 << 20;
  for (int number = 1;; ++number) {
    Path name = path;
    name.replace_extension(number == 1 ? ".kept" : std::format(".kept-{}", number));
    name += path.extension();
    if (files.get_status(name).exists) continue;
    AtomicFile copy(name, files);
    Bytes buffer;
    for (std::uint64_t offset = 0; offset < old.size(); offset += buffer_size) {
      const auto count = static_cast<std::size_t>(std::min(buffer_size, old.size() - offset));
      copy.append(old.read(offset, count, buffer));
    }
    if (copy.commit_if_free()) return name;
  }
}

}  // namespace

bool may_be_newer(const Description& stored, const StateView& state) {
  if (is_newer_release(stored.identity, state.identity())) return true;
  if (stored.identity.game != state.identity().game ||
      is_newer_release(state.identity(), stored.identity)) {
    return false;
  }
  return std::ranges::any_of(stored.schema.tables, [&](const TableInfo& table) {
    const auto current = state.schema().find(table.name);
    if (!current) return table.mod.empty();
    return std::ranges::any_of(table.columns, [&](const ColumnInfo& column) {
      return column.mod.empty() && !state.schema().tables[*current].find(column.name);
    });
  });
}

std::optional<BackupFile> commit_save(AtomicFile& file, const Path& path, const StateView& state,
                                      FileSystem& files) {
  std::optional<BackupFile> backup;
  if (files.get_status(path).is_file) {
    const SourcePtr old = files.open(path);
    if (const auto reason = find_backup_reason(*old, state))
      backup = BackupFile{write_backup(*old, path, files), *reason};
  }
  file.commit();
  return backup;
}

SaveOptions add_timestamp(SaveOptions options) {
  if (!options.written) {
    options.written = std::chrono::floor<SaveTime::duration>(std::chrono::system_clock::now());
  }
  return options;
}

SaveSummary write_save(const StateView& state, const Path& path, Workers& workers,
                       const SaveOptions& options, FileSystem& files) {
  AtomicFile file(path, files);
  SaveSummary summary = write_save(state, file, workers, add_timestamp(options));
  summary.kept = commit_save(file, path, state, files);
  return summary;
}

}  // namespace mka
