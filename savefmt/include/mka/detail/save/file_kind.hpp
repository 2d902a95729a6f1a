#pragma once

#include <cstdint>
#include <mka/save/file_system.hpp>
#include <string_view>

namespace mka {

/// The first eight bytes of each kind of file.
inline constexpr std::string_view save_magic = "\x89MKSAV\r\n";
inline constexpr std::string_view recording_magic = "\x89MKREC\r\n";
inline constexpr std::string_view desync_bundle_magic = "\x89MKTIC\r\n";

enum class FileKind : std::uint8_t { unknown, save, recording };

/// Returns the kind of `source` from its magic number, tolerating one wrong byte or truncation
/// after the fourth byte. An `unknown` file may be a save with a corrupt header, which `check_save`
/// detects.
FileKind detect_file_kind(const ByteSource& source);

/// Returns whether the extension of `file` is `.mks` or `.mkr`, in any letter case.
bool has_mka_extension(const Path& file);

/// Returns whether `source` starts with the magic number of a desync ticket (`.mkt`).
bool is_desync_bundle(const ByteSource& source);

}  // namespace mka
