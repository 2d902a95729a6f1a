#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/internal/state/change_log.hpp>
#include <mka/save/bytes.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The encoding of one step's change log, which is independent of other steps. See
// docs/replay-format.md.

namespace mka {

/// The maximum number of changed cells in one step's log.
inline constexpr std::size_t max_logged_cells = std::size_t{1} << 23;

/// How a step stores the changed cells of a column.
enum class ColumnEncoding : std::uint8_t {
  deltas,    ///< The reader must have the column's previous cells. The step omits its diagnostics.
  absolute,  ///< Each cell has its old value too.
  omitted,   ///< The column is listed as missing.
};

/// One step's decoded change log.
struct StepChanges {
  /// The columns whose changes are omitted, in order.
  std::vector<ColumnRef> missing_columns = {};
  /// The columns whose cells have their true `before` and `after`, in order. In other columns
  /// `before` is 0 and `after` is the delta, or the new value of a pooled cell, until
  /// `LoggedState::apply_step` resolves them.
  std::vector<ColumnRef> absolute_columns = {};
  std::vector<ChangeLog::Capture> captures = {};
  std::vector<std::string> strings = {};  ///< The contents of the new pooled cells.
};

class ChangeCodec {
 public:
  explicit ChangeCodec(const Schema& schema);

  /// Columns are numbered across all tables.
  std::size_t get_column_count() const { return columns_.size(); }
  std::size_t get_column_number(ColumnRef column) const {
    return first_numbers_[column.table] + column.column;
  }
  ColumnRef get_column_ref(std::size_t number) const { return columns_[number].column_ref; }
  std::size_t get_cell_bytes(std::size_t number) const { return columns_[number].width; }

  /// Returns the encoding of `log`, valid until the next call. `encodings` and `column_bytes` are
  /// indexed by column number. Adds the size of each column's batches to `column_bytes`, with an
  /// equal share of its table's splices. Those are omitted if all of the table's columns are.
  ByteSpan encode_changes(const ChangeLog& log, std::span<const ColumnEncoding> encodings,
                          std::span<std::size_t> column_bytes);
  /// Throws `ErrorKind::damaged` if `bytes` is malformed. Rows are not checked against any state.
  StepChanges decode_changes(ByteSpan bytes) const;
  /// Decodes only `StepChanges::missing_columns`.
  std::vector<ColumnRef> decode_missing_columns(ByteSpan bytes) const;

 private:
  class Encoder;
  class Decoder;
  struct Column {
    ColumnRef column_ref;
    std::size_t width = 0;
    bool is_pooled = false;
  };

  /// Returns the number of zero bytes that follow a splice, so that the memory for its new rows is
  /// proportional to the size of the encoding.
  std::uint64_t count_padding_bytes(const ChangeLog::Splice& splice) const;

  std::vector<Column> columns_;
  std::vector<std::size_t> first_numbers_;  // Of each table, and then the column count.
  // Scratch buffers of the encoder.
  Bytes buffer_;
  std::vector<std::pair<std::uint64_t, std::string_view>> strings_;
};

}  // namespace mka
