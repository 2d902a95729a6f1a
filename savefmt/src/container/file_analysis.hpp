#pragma once

#include <cstdint>
#include <map>
#include <mka/detail/save/check.hpp>
#include <mka/save/salvage.hpp>
#include <optional>
#include <vector>

#include "container/layout.hpp"
#include "container/scan.hpp"

namespace mka::container {

/// The intact contents of a possibly corrupt save file, found by a full scan.
struct FileAnalysis {
  std::optional<std::uint32_t> version;  ///< From an intact header. A newer format is not scanned.
  std::vector<SaveInFile> saves;
  std::size_t selected_index = 0;    ///< The entry of `saves` that the fields below describe.
  std::optional<Metadata> metadata;  ///< From the index, or else the metadata frame.
  std::optional<std::uint64_t> index_end;
  std::optional<std::uint64_t> start;   ///< The save's file offset, derived from its trailer.
  std::map<BlockId, ByteRange> blocks;  ///< Intact frames that belong to `metadata`.
  Attachments attachments;              ///< Intact attachments that belong to `metadata`.
  std::vector<ByteRange> holes;         ///< Ranges outside any intact frame, in order.
  bool has_frames = false;
};

/// Scans `source` and selects the save at `save_index`; by default the latest valid or most
/// complete one. Throws `ErrorKind::usage` if `save_index` is out of range.
FileAnalysis analyze_file(const ByteSource& source, std::optional<std::size_t> save_index = {});

/// Classifies the corruption in `source`. The status is `ok` if all bytes are intact.
CheckResult diagnose_file(const ByteSource& source, const FileAnalysis& analysis);

/// Diagnoses `source`, which caused `error`. If all bytes are intact, the result has the cause of
/// `error`.
CheckResult diagnose_error(const ByteSource& source, const Error& error);
/// Returns `error` with the name of `source`. For `ErrorKind::damaged`, the result of
/// `diagnose_error` replaces its kind and message.
Error make_diagnosed_error(const ByteSource& source, const Error& error);

}  // namespace mka::container
