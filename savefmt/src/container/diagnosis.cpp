#include <algorithm>
#include <format>
#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/line_endings.hpp>
#include <mka/internal/text.hpp>

#include "container/file_analysis.hpp"
#include "schema_queries.hpp"

namespace mka {
namespace container {
namespace {

/// Never destroyed, since a game may open a save in an exit handler.
const NextStep& salvage_hint = *new NextStep{
    "Salvage it, with an earlier save to supply the lost cells if there is one", Advice::salvage};
constexpr const char* earlier_save_hint = "Nothing can be recovered from it: use an earlier save";

std::vector<CellRange> find_gaps(const FileAnalysis& analysis) {
  std::vector<CellRange> gaps;
  const Metadata& metadata = *analysis.metadata;
  const Layout layout(metadata);
  auto next = analysis.blocks.begin();
  for (const ColumnRef column : list_column_refs(metadata.schema)) {
    const std::string& table = metadata.schema.tables[column.table].name;
    std::size_t row = 0;
    const auto skip_to_rows = [&](RowRange rows) {
      if (rows.first > row)
        gaps.push_back({table, metadata.schema[column].name, {row, rows.first}});
      row = rows.end;
    };
    for (; next != analysis.blocks.end() && next->first.column == column; ++next)
      skip_to_rows(layout.get_block_rows(next->first));
    skip_to_rows({metadata.rows[column.table], metadata.rows[column.table]});
  }
  return gaps;
}

std::string format_lost_cells(const std::vector<CellRange>& gaps) {
  if (gaps.empty()) return "all of its cells are intact";
  const auto& [table, column, rows] = gaps.front();
  std::string text =
      std::format("it has lost {}.{} rows {} to {}", table, column, rows.first, rows.end - 1);
  if (gaps.size() == 2) text += " and 1 more range";
  if (gaps.size() > 2) text += " " + format_omitted(gaps.size() - 1) + " ranges";
  return text;
}

/// Returns whether the file ends within a frame or trailer, as opposed to ending in corrupt bytes.
bool is_truncated(const ByteSource& source, const FileAnalysis& analysis) {
  const std::uint64_t size = source.size();
  if (analysis.index_end) return size - *analysis.index_end < trailer_bytes;
  if (size >= trailer_bytes && read_trailer(source, size - trailer_bytes)) return false;
  if (analysis.holes.empty() || analysis.holes.back().end != size) return true;
  const std::uint64_t last = analysis.holes.back().first;
  if (size - last < frame_header_bytes) return true;
  Bytes buffer;
  const auto header = peek_frame(source.read(last, frame_header_bytes, buffer));
  return header && header->get_frame_size() > size - last;
}

/// Returns the error cause if the file contains several saves, or extra bytes before the save.
std::optional<std::string> describe_extra_data(const ByteSource& source,
                                               const FileAnalysis& analysis) {
  if (analysis.saves.size() > 1) {
    const bool is_complete = std::ranges::all_of(analysis.saves, &SaveInFile::is_complete);
    return std::format("the file contains {}{} saves, of which the default is at step {}",
                       is_complete ? "" : "fragments of ", analysis.saves.size(),
                       analysis.saves[analysis.selected_index].heading.step);
  }
  if (analysis.start.value_or(0) == 0 || !analysis.saves[0].is_complete) return std::nullopt;
  Bytes buffer;
  if (as_string_view(source.read(*analysis.start, save_magic.size(), buffer)) != save_magic)
    return {};
  return std::format("{} extra bytes precede the save", *analysis.start);
}

CheckResult classify_file(const ByteSource& source, const FileAnalysis& analysis) {
  if (auto cause = describe_extra_data(source, analysis))
    return {CheckStatus::damaged, std::move(*cause)};
  const bool is_mka_file = analysis.has_frames || detect_file_kind(source) == FileKind::save;
  for (const ByteRange hole : analysis.holes) {
    const auto zeros = find_zeros(source, hole);
    if (zeros && zeros->end - zeros->first == source.size()) {
      return {CheckStatus::zero_filled, "the file contains only zeros"};
    }
    if (zeros && is_mka_file) {
      return {CheckStatus::zero_filled,
              std::format("bytes {} to {} of the file are zeros", zeros->first, zeros->end - 1)};
    }
  }
  if (source.size() == 0) return {CheckStatus::truncated, "the file is empty"};
  if (!is_mka_file) {
    return {CheckStatus::not_mka, "this is not an MKA save or recording",
            "Check that it is the right file, and unpack it if it came in an archive"};
  }
  if (is_truncated(source, analysis)) {
    return {CheckStatus::truncated,
            std::format("the file is truncated after {} bytes", source.size())};
  }
  if (analysis.holes.empty()) return {};
  const ByteRange hole = analysis.holes.front();
  if (analysis.index_end && hole.first == *analysis.index_end + trailer_bytes) {
    return {CheckStatus::damaged,
            std::format("{} trailing bytes follow the save", hole.end - hole.first)};
  }
  return {CheckStatus::damaged,
          std::format("the file is corrupt within bytes {} to {}", hole.first, hole.end - 1)};
}

}  // namespace

CheckResult diagnose_file(const ByteSource& source, const FileAnalysis& analysis) {
  if (analysis.version > save_format_version) {
    return {CheckStatus::too_new,
            std::format("it has save format {}, and this program reads up to {}", *analysis.version,
                        save_format_version),
            "Open it with a newer release"};
  }
  CheckResult result = classify_file(source, analysis);
  if (analysis.metadata) {
    result.game = analysis.metadata->identity.game;
    result.heading = analysis.saves[analysis.selected_index].heading;
    result.gaps = find_gaps(analysis);
    if (result.status == CheckStatus::ok && !result.gaps.empty()) {
      result.status = CheckStatus::damaged;
      result.cause = "blocks are missing or corrupt, or belong to another save";
    }
    if (result.status != CheckStatus::ok) result.cause += "; " + format_lost_cells(result.gaps);
  }
  if (result.status != CheckStatus::ok && result.next_step.empty()) {
    result.next_step = analysis.metadata ? salvage_hint : earlier_save_hint;
  }
  return result;
}

CheckResult diagnose_error(const ByteSource& source, const Error& error) {
  if (is_desync_bundle(source)) {
    return {CheckStatus::not_mka,
            "this is a desync ticket, not a save",
            {"Bisect it, which can also unpack the files in it", Advice::bisect}};
  }
  if (detect_file_kind(source) == FileKind::recording) {
    return {CheckStatus::not_mka,
            "this is a recording, not a save",
            {"Replay it to make a save", Advice::replay_to_save}};
  }
  const SourcePtr original = undo_crlf(source);
  const FileAnalysis analysis = analyze_file(original ? *original : source);
  CheckResult result = diagnose_file(original ? *original : source, analysis);
  if (original) return add_crlf_diagnosis(std::move(result));
  if (result.status != CheckStatus::ok) return result;
  result.status = CheckStatus::damaged;
  result.cause = error.cause();
  result.next_step = analysis.metadata ? salvage_hint : earlier_save_hint;
  return result;
}

Error make_diagnosed_error(const ByteSource& source, const Error& error) {
  if (error.kind() != ErrorKind::damaged) return error.with_file(source.get_name());
  const CheckResult result = diagnose_error(source, error);
  return {to_error_kind(result.status), result.cause, result.next_step, source.get_name()};
}

}  // namespace container

std::string_view get_check_status_name(CheckStatus status) {
  constexpr std::array<std::string_view, 9> names{"ok",         "truncated",   "zero-filled",
                                                  "damaged",    "too-new",     "not-mka",
                                                  "unreadable", "stray-bytes", "mid-step"};
  return names.at(static_cast<std::size_t>(status));
}

ErrorKind to_error_kind(CheckStatus status) {
  if (status == CheckStatus::too_new) return ErrorKind::incompatible;
  return status == CheckStatus::unreadable ? ErrorKind::system : ErrorKind::damaged;
}

}  // namespace mka
