#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <mka/detail/save/file_kind.hpp>

namespace mka {
namespace {

bool matches_magic(ByteSpan start, std::string_view magic) {
  std::size_t mismatch_count = 0;
  for (std::size_t index = 0; index < start.size(); ++index) {
    if (start[index] != static_cast<std::byte>(magic[index])) ++mismatch_count;
  }
  return start.size() == magic.size() ? mismatch_count <= 1
                                      : start.size() >= 4 && mismatch_count == 0;
}

}  // namespace

bool has_mka_extension(const Path& file) {
  const std::string extension =
      boost::to_lower_copy(format_path(file.extension()), std::locale::classic());
  return extension == ".mks" || extension == ".mkr";
}

bool is_desync_bundle(const ByteSource& source) {
  Bytes buffer;
  return source.size() >= desync_bundle_magic.size() &&
         std::ranges::equal(source.read(0, desync_bundle_magic.size(), buffer),
                            std::as_bytes(std::span(desync_bundle_magic)));
}

FileKind detect_file_kind(const ByteSource& source) {
  Bytes buffer;
  const auto count = std::min<std::uint64_t>(source.size(), save_magic.size());
  const ByteSpan start = source.read(0, static_cast<std::size_t>(count), buffer);
  if (matches_magic(start, save_magic)) return FileKind::save;
  return matches_magic(start, recording_magic) ? FileKind::recording : FileKind::unknown;
}

}  // namespace mka
