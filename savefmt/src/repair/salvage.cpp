#include <algorithm>
#include <array>
#include <format>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/line_endings.hpp>
#include <mka/save/salvage.hpp>

#include "container/file_analysis.hpp"
#include "mid_step.hpp"
#include "repair/crash_risks.hpp"
#include "repair/described.hpp"
#include "repair/recovery_state.hpp"

namespace mka {
namespace {

using container::BlockId;
using repair::RecoveryState;

[[noreturn]] void throw_unrecoverable_error(std::string cause) {
  throw Error(ErrorKind::damaged, std::move(cause), "Use an earlier save");
}

/// Decodes each verifiable block into a `RecoveryState`, and marks the other cells as missing.
class BlockRecoverer {
 public:
  BlockRecoverer(const ByteSource& source, const container::FileAnalysis& analysis,
                 const Save* older)
      : source_(source),
        analysis_(analysis),
        metadata_(*analysis.metadata),
        layout_(metadata_),
        older_(older),
        recovery_(Snapshot(metadata_.identity, metadata_.schema)) {}

  RecoveryState recover_blocks(Workers& workers) && {
    const std::uint64_t bytes = source_.size() + (older_ ? older_->get_summary().file_bytes : 0);
    if (layout_.get_cell_bytes() >
        std::min<std::uint64_t>(container::get_max_cell_bytes(bytes), SIZE_MAX / 2)) {
      throw_unrecoverable_error(
          std::format("the file is too small for the {} bytes of cells that its metadata lists",
                      layout_.get_cell_bytes()));
    }
    for (std::size_t table = 0; table < metadata_.rows.size(); ++table) {
      recovery_.state.resize(table, metadata_.rows[table], workers);
    }
    const std::vector<BlockId> blocks = layout_.list_blocks();
    std::vector<std::uint8_t> decoded(blocks.size());
    std::vector<Decoder> decoders(workers.get_thread_count());
    workers.for_each(blocks.size(), [&](std::size_t number, unsigned worker) {
      decoded[number] = try_decode_block(blocks[number], decoders[worker]) ? 1 : 0;
    });
    for (std::size_t number = 0; number < blocks.size(); ++number) {
      const BlockId id = blocks[number];
      if (decoded[number] == 0 && !try_restore_block(id) && !try_restore_clock(id)) {
        recovery_.mark_missing(id.column, layout_.get_block_rows(id));
      }
    }
    return std::move(recovery_);
  }

 private:
  /// The scratch memory of one worker thread.
  struct Decoder {
    codec::BlockCodec codec;
    Bytes buffer;
  };

  std::size_t get_block_width(BlockId id) const {
    return get_cell_width(metadata_.schema[id.column].type);
  }
  std::byte* get_cells(BlockId id) {
    return recovery_.state.cells(id.column).data() +
           layout_.get_block_rows(id).first * get_block_width(id);
  }
  bool has_index() const { return !metadata_.block_hashes.empty(); }
  bool matches_index(BlockId id) {
    return hash_leaves(get_cells(id), get_block_width(id), layout_.get_block_rows(id)).hash ==
           metadata_.block_hashes[layout_.get_block_index(id)];
  }

  bool try_decode_block(BlockId id, Decoder& decoder) {
    const auto block = analysis_.blocks.find(id);
    if (block == analysis_.blocks.end()) return false;
    const auto [first, end] = block->second;
    const ByteSpan frame =
        source_.read(first, static_cast<std::size_t>(end - first), decoder.buffer);
    const auto header = container::check_frame(frame);
    if (!header) return false;
    try {
      decoder.codec.decode(frame.subspan(container::frame_header_bytes), header->method,
                           get_block_width(id), layout_.get_block_rows(id).size(), get_cells(id));
    } catch (const Error&) {
      return false;
    }
    return !has_index() || matches_index(id);
  }

  /// Copies block `id` from the older save, and returns whether it matches the hash in the index.
  bool try_restore_block(BlockId id) {
    if (older_ == nullptr || !has_index()) return false;
    const ColumnInfo& info = metadata_.schema[id.column];
    const RowRange rows = layout_.get_block_rows(id);
    const auto table = older_->schema().find(metadata_.schema.tables[id.column.table].name);
    if (!table || older_->rows(*table) < rows.end) return false;
    const auto column = older_->schema().tables[*table].find(info.name);
    if (!column || older_->schema()[{*table, *column}].type != info.type) return false;
    copy_cells(*older_, {*table, *column}, rows, get_cells(id));
    if (!matches_index(id)) return false;
    recovery_.add_cell_note(RecoveryAction::restored, id.column, rows,
                            "the older save has the same cells");
    return true;
  }

  bool try_restore_clock(BlockId id) {
    const TableInfo& info = metadata_.schema.tables[id.column.table];
    if (info.kind != TableKind::clock || metadata_.clock.size() != info.columns.size())
      return false;
    recovery_.state.set(id.column, 0, metadata_.clock[id.column.column]);
    recovery_.add_cell_note(RecoveryAction::restored, id.column, {0, 1},
                            "from the metadata's copy of the clock");
    return true;
  }

  const ByteSource& source_;
  const container::FileAnalysis& analysis_;
  const container::Metadata& metadata_;
  container::Layout layout_;
  const Save* older_;
  RecoveryState recovery_;
};

void require_same_campaign(const StateView& corrupt, const Save& older) {
  const Clock current = read_clock(corrupt);
  const Clock previous = read_clock(older);
  const auto make_error = [&](std::string_view difference) {
    return Error(ErrorKind::incompatible,
                 std::format("this is a save of another campaign: its {} differs", difference),
                 "Use an earlier save of the same campaign as the older save, or omit it",
                 older.get_name());
  };
  if (corrupt.identity().game != older.identity().game || current.seed != previous.seed ||
      current.calendar != previous.calendar)
    throw make_error("game, seed or calendar");
  for (const auto& [name, value] : corrupt.identity().settings) {
    const auto other = older.identity().settings.find(name);
    if (other != older.identity().settings.end() && other->second != value)
      throw make_error(std::format("setting '{}'", name));
  }
  if (previous.step <= current.step) return;
  throw Error(ErrorKind::usage,
              std::format("this save is at step {}, later than the corrupt one at step {}",
                          previous.step, current.step),
              "Continue from it instead", older.get_name());
}

std::vector<std::string> list_lineage_warnings(const SaveHeading& older,
                                               const SaveHeading& corrupt) {
  std::vector<std::string> warnings;
  const Lineage& previous = older.identity.lineage;
  const Lineage& current = corrupt.identity.lineage;
  if (previous.lossy_step) {
    warnings.push_back(std::format(
        "the older save comes from a salvage, so borrowed cells may be zeros or guesses that were "
        "substituted by step {}",
        *previous.lossy_step));
  }
  if (previous.campaign != 0 && current.campaign != 0 &&
      !descends_from(current, corrupt.step, previous, older.step)) {
    warnings.push_back(std::format(
        "the older save is from {}, so borrowed cells match this save's history only if both had "
        "the same inputs",
        previous.campaign == current.campaign ? "another branch of the campaign"
                                              : "another campaign with the same seed"));
  }
  return warnings;
}

bool has_different_numbering(const Schema& older, const Schema& corrupt) {
  return std::ranges::any_of(older.tables, [&](const TableInfo& old) {
    const auto table = corrupt.find(old.name);
    if (!table) return false;
    const TableInfo& current = corrupt.tables[*table];
    return are_names_different(old.row_names, current.row_names) ||
           std::ranges::any_of(old.columns, [&](const ColumnInfo& column) {
             const auto old_column = current.find(column.name);
             return old_column && is_renumbered(column.names, current.columns[*old_column].names);
           });
  });
}

/// Adds the attachments, list of saves, risks and warnings to `result`, and marks its lineage as
/// lossy if cells were lost.
void complete_result(SalvageResult& result, const container::FileAnalysis& analysis,
                     const Save* older) {
  result.attachments = analysis.attachments;
  for (const auto& [name, size] : analysis.metadata->attachments) {
    if (!analysis.attachments.contains(name)) result.lost_attachments.push_back(name);
  }
  result.saves = analysis.saves;
  result.selected_index = analysis.selected_index;
  if (result.has_every_cell()) return;
  repair::classify_losses(result);
  const SaveHeading& heading = analysis.saves[analysis.selected_index].heading;
  result.state.edit_identity().lineage.lossy_step = read_clock(result.state).step;
  if (older == nullptr) return;
  if (std::ranges::contains(result.notes, RecoveryAction::borrowed, &SalvageNote::action)) {
    result.warnings = list_lineage_warnings(older->get_heading(), heading);
  }
  if (has_different_numbering(older->schema(), result.state.schema())) {
    result.warnings.emplace_back(
        "the older save has other rows or enum values, so nothing that depends on those was "
        "borrowed; migrate it first to recover more");
  }
  if (!older->identity().lineage.lossy_step) return;
  for (SalvageNote& note : result.notes) {
    if (note.action != RecoveryAction::borrowed) continue;
    note.reason += note.reason.empty() ? "from a salvaged save" : ", from a salvaged save";
  }
}

SalvageResult recover_save(const ByteSource& source, const Save* older,
                           std::optional<std::size_t> save_index, Workers& workers) {
  const container::FileAnalysis analysis = container::analyze_file(source, save_index);
  if (!analysis.metadata) {
    const CheckResult result =
        container::diagnose_error(source, Error(ErrorKind::damaged, "its description is invalid"));
    throw Error(to_error_kind(result.status), result.cause, result.next_step);
  }
  if (analysis.metadata->mid_step)
    throw make_mid_step_error(analysis.saves[analysis.selected_index].heading);
  if (older != nullptr && older->is_in_mid_step()) {
    throw make_mid_step_error(older->get_heading(), older->get_name());
  }
  RecoveryState recovery = BlockRecoverer(source, analysis, older).recover_blocks(workers);
  if (older != nullptr) require_same_campaign(recovery.state, *older);
  if (analysis.blocks.empty()) throw_unrecoverable_error("none of its blocks are intact");
  repair::restore_selectors(recovery);
  repair::restore_array_keys(recovery);
  const StringPool pool = repair::recover_pool(recovery, older);
  repair::fill_gaps(recovery, older);
  // Validation is much faster than repair, and most lost cells violate no constraint.
  if (recovery.has_removed_rows() || find_validation_error(recovery.state))
    repair::repair_constraints(recovery);
  repair::repair_described_tables(recovery);
  SalvageResult result = std::move(recovery).finish();
  if (!result.has_every_cell()) repair::group_lists(result.state);
  pool.store(result.state);
  if (const auto violation = find_validation_error(result.state))
    throw_unrecoverable_error("it cannot be repaired: " + violation->cause);
  complete_result(result, analysis, older);
  return result;
}

}  // namespace

std::string_view get_recovery_action_name(RecoveryAction action) {
  constexpr std::array<std::string_view, 5> names{"restored", "borrowed", "lost", "removed",
                                                  "repaired"};
  return names.at(static_cast<std::size_t>(action));
}

bool SalvageResult::has_every_cell() const {
  return std::ranges::all_of(
      notes, [](const SalvageNote& note) { return note.action == RecoveryAction::restored; });
}

SaveOptions SalvageResult::make_save_options() const {
  return {.attachments = attachments,
          .written = saves.at(selected_index).heading.written.value_or(SaveTime())};
}

SalvageResult salvage_save(const SourcePtr& source, Workers& workers, const Save* older,
                           std::optional<std::size_t> save_index) {
  try {
    const SourcePtr original = undo_crlf(*source);
    SalvageResult result = recover_save(original ? *original : *source, older, save_index, workers);
    result.undid_crlf = original != nullptr;
    return result;
  } catch (const Error& error) {
    throw error.with_file(source->get_name());
  }
}

}  // namespace mka
