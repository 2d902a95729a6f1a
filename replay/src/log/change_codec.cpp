#include <algorithm>
#include <bit>
#include <mka/detail/state/string_pool.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <mka/internal/replay/change_codec.hpp>
#include <optional>
#include <utility>

#include "log/change_limits.hpp"

namespace mka {
namespace {

/// The low two bits of a batch's header.
enum class RowEncoding : std::uint8_t { gaps, bitmap, previous_batch, range };
constexpr std::uint64_t row_encoding_mask = 3;
constexpr std::uint64_t common_delta_flag = 4;
constexpr unsigned batch_flag_bits = 3;

constexpr std::size_t max_common_run = 255;
constexpr std::size_t max_varint_bytes = 10;
constexpr std::size_t max_capture_position = 65'535;
constexpr std::uint64_t cell_bytes_per_padding_byte = 1'024;

using CellSpan = std::span<const CellChange>;

constexpr std::uint64_t encode_zigzag(std::int64_t value) {
  return static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
}
constexpr std::uint64_t decode_zigzag(std::uint64_t code) { return code >> 1 ^ (0 - (code & 1)); }

/// Returns the zigzag code of the delta of `cell`, which has `64 - unused_bits` bits.
constexpr std::uint64_t encode_delta(const CellChange& cell, unsigned unused_bits) {
  return encode_zigzag(static_cast<std::int64_t>((cell.after - cell.before) << unused_bits) >>
                       unused_bits);
}

/// Returns the code of a delta that most of `cells` seem to have, by a majority vote on a sample.
std::optional<std::uint64_t> find_common_delta(CellSpan cells, unsigned unused_bits) {
  constexpr std::size_t min_cell_count = 4;
  constexpr std::size_t max_sample_count = 12;
  if (cells.size() < min_cell_count) return std::nullopt;
  const std::size_t sample_count = std::min(cells.size(), max_sample_count);
  const std::size_t stride = cells.size() / sample_count;
  std::uint64_t candidate = 0;
  std::size_t lead = 0;
  for (std::size_t sample = 0; sample < sample_count; ++sample) {
    const std::uint64_t code = encode_delta(cells[sample * stride], unused_bits);
    if (lead == 0) candidate = code;
    lead = code == candidate ? lead + 1 : lead - 1;
  }
  return 3 * lead >= sample_count ? std::optional(candidate) : std::nullopt;
}

RowEncoding choose_row_encoding(CellSpan cells, CellSpan previous_cells) {
  if (std::ranges::equal(cells, previous_cells, {}, &CellChange::row, &CellChange::row))
    return RowEncoding::previous_batch;
  const std::size_t row_span = cells.back().row - cells.front().row + 1;
  if (row_span == cells.size()) return RowEncoding::range;
  return row_span / 8 + 2 < cells.size() ? RowEncoding::bitmap : RowEncoding::gaps;
}

std::byte* store_rows(std::byte* out, CellSpan cells, RowEncoding encoding) {
  if (encoding == RowEncoding::previous_batch) return out;
  out = store_varint(out, cells.size());
  if (encoding == RowEncoding::range) return store_varint(out, cells.front().row);
  if (encoding == RowEncoding::gaps) {
    std::uint32_t next_row = 0;
    for (const CellChange& cell : cells)
      out = store_varint(out, cell.row - std::exchange(next_row, cell.row + 1));
    return out;
  }
  const std::uint32_t first_index = cells.front().row / 8;
  out = store_varint(out, first_index);
  const std::size_t bitmap_bytes = cells.back().row / 8 - first_index + 1;
  std::fill_n(out, bitmap_bytes, std::byte{0});
  // The current byte stays in a register, so that no store waits for the one before.
  std::uint32_t previous_index = first_index;
  std::uint32_t bits = 0;
  for (const CellChange& cell : cells) {
    const std::uint32_t index = cell.row / 8;
    bits = (bits & (0U - static_cast<std::uint32_t>(index == previous_index))) | 1U << cell.row % 8;
    out[index - first_index] = std::byte(bits);
    previous_index = index;
  }
  return out + bitmap_bytes;
}

std::byte* store_deltas(std::byte* out, CellSpan cells, unsigned unused_bits,
                        std::optional<std::uint64_t> common_delta) {
  if (!common_delta) {
    for (const CellChange& cell : cells) out = store_varint(out, encode_delta(cell, unused_bits));
    return out;
  }
  out = store_varint(out, *common_delta);
  const std::uint64_t shifted_delta = decode_zigzag(*common_delta) << unused_bits;
  std::size_t run_length = 0;
  for (const CellChange& cell : cells) {
    const bool is_common = (cell.after - cell.before) << unused_bits == shifted_delta;
    if (is_common && ++run_length < max_common_run) continue;
    *out++ = std::byte(std::exchange(run_length, 0));
    if (!is_common) out = store_varint(out, encode_delta(cell, unused_bits));
  }
  if (run_length > 0) *out++ = std::byte(run_length);
  return out;
}

}  // namespace

class ChangeCodec::Encoder {
 public:
  Encoder(ChangeCodec& codec, std::span<const ColumnEncoding> encodings,
          std::span<std::size_t> column_bytes)
      : codec_(codec), encodings_(encodings), column_bytes_(column_bytes) {}

  ByteSpan encode_log(const ChangeLog& log) {
    codec_.strings_.clear();
    for (const std::string& contents : log.strings)
      codec_.strings_.emplace_back(StringPool::compute_cell(contents), contents);
    std::ranges::sort(codec_.strings_, {}, get_string_cell);
    write_column_list(ColumnEncoding::omitted);
    write_column_list(ColumnEncoding::absolute);
    for (const ChangeLog::Capture& capture : log.captures) write_capture(capture);
    return ByteSpan(codec_.buffer_).first(size_);
  }

 private:
  static constexpr auto get_string_cell = &std::pair<std::uint64_t, std::string_view>::first;

  /// Returns the end of the output, with room for `byte_count` more bytes.
  std::byte* reserve_bytes(std::size_t byte_count) {
    if (codec_.buffer_.size() < size_ + byte_count) codec_.buffer_.resize(size_ + byte_count);
    return codec_.buffer_.data() + size_;
  }
  void commit_bytes(const std::byte* end) {
    size_ = static_cast<std::size_t>(end - codec_.buffer_.data());
  }
  void write_varint(std::uint64_t value) {
    commit_bytes(store_varint(reserve_bytes(max_varint_bytes), value));
  }

  void write_column_list(ColumnEncoding encoding) {
    const auto column_count = std::ranges::count(encodings_, encoding);
    write_varint(static_cast<std::uint64_t>(column_count));
    for (std::size_t number = 0, next = 0; column_count > 0 && number < encodings_.size();
         ++number) {
      if (encodings_[number] == encoding) write_varint(number - std::exchange(next, number + 1));
    }
  }

  void write_capture(const ChangeLog::Capture& capture) {
    const std::size_t capture_offset = size_;
    write_varint(capture.position);
    const std::size_t header_end = size_;
    std::size_t next_table = 0;
    for (const ChangeLog::Splice& splice : capture.splices) write_splice(splice, next_table);
    write_varint(0);
    std::size_t next_number = 0;
    CellSpan previous_cells;
    for (const ChangeLog::Batch& batch : capture.batches) {
      const std::size_t number = codec_.get_column_number(batch.column);
      if (encodings_[number] == ColumnEncoding::omitted) continue;
      const std::size_t batch_offset = size_;
      write_batch(number, number - std::exchange(next_number, number + 1), batch.cells,
                  std::exchange(previous_cells, batch.cells));
      column_bytes_[number] += size_ - batch_offset;
    }
    write_varint(0);
    // A capture that has only its two terminators is omitted.
    if (size_ == header_end + 2) size_ = capture_offset;
  }

  void write_splice(const ChangeLog::Splice& splice, std::size_t& next_table) {
    const std::size_t first = codec_.first_numbers_[splice.table];
    const auto encodings = encodings_.first(codec_.first_numbers_[splice.table + 1]).subspan(first);
    const std::size_t logged_count = encodings.size() - static_cast<std::size_t>(std::ranges::count(
                                                            encodings, ColumnEncoding::omitted));
    if (logged_count == 0) return;
    const std::size_t splice_offset = size_;
    write_varint(1 + splice.table - std::exchange(next_table, splice.table + 1));
    write_varint(splice.row_count);
    write_varint(splice.runs.size());
    RowRun previous;
    for (const RowRun& run : splice.runs) {
      write_varint(run.row - (previous.row + previous.count));
      write_varint(
          encode_zigzag(std::int64_t{run.source_row} - (previous.source_row + previous.count)));
      write_varint(run.count);
      previous = run;
    }
    const auto padding_bytes = static_cast<std::size_t>(codec_.count_padding_bytes(splice));
    commit_bytes(std::fill_n(reserve_bytes(padding_bytes), padding_bytes, std::byte{0}));
    for (std::size_t column = 0; column < encodings.size(); ++column) {
      if (encodings[column] != ColumnEncoding::omitted)
        column_bytes_[first + column] += (size_ - splice_offset) / logged_count + 1;
    }
  }

  void write_batch(std::size_t number, std::size_t gap, CellSpan cells, CellSpan previous_cells) {
    const Column& column = codec_.columns_[number];
    const auto unused_bits = static_cast<unsigned>(64 - 8 * column.width);
    const bool is_absolute = encodings_[number] == ColumnEncoding::absolute;
    const RowEncoding row_encoding = choose_row_encoding(cells, previous_cells);
    const auto common_delta =
        column.is_pooled ? std::nullopt : find_common_delta(cells, unused_bits);
    // A cell has at most a row gap of 5 bytes, a run length, an old value and a delta.
    const std::size_t max_cell_bytes = 6 + (is_absolute ? 2 : 1) * (column.width + 2);
    std::byte* out = reserve_bytes(4 * max_varint_bytes + cells.size() * max_cell_bytes);
    out = store_varint(out, (gap + 1) << batch_flag_bits | std::to_underlying(row_encoding) |
                                (common_delta ? common_delta_flag : 0));
    out = store_rows(out, cells, row_encoding);
    for (const CellChange& cell : is_absolute ? cells : CellSpan())
      out = store_varint(out, cell.before);
    commit_bytes(column.is_pooled ? out : store_deltas(out, cells, unused_bits, common_delta));
    for (const CellChange& cell : column.is_pooled ? cells : CellSpan()) write_contents(cell.after);
  }

  void write_contents(std::uint64_t cell) {
    const auto entry = std::ranges::lower_bound(codec_.strings_, cell, {}, get_string_cell);
    const bool is_found = entry != codec_.strings_.end() && entry->first == cell;
    const ByteSpan contents = is_found ? std::as_bytes(std::span(entry->second)) : ByteSpan();
    write_varint(contents.size());
    commit_bytes(std::ranges::copy(contents, reserve_bytes(contents.size())).out);
  }

  ChangeCodec& codec_;
  std::span<const ColumnEncoding> encodings_;
  std::span<std::size_t> column_bytes_;
  std::size_t size_ = 0;
};

class ChangeCodec::Decoder {
 public:
  Decoder(const ChangeCodec& codec, ByteSpan bytes)
      : codec_(codec), in_(bytes, "a step's change log is malformed despite a valid checksum") {}

  std::vector<ColumnRef> read_column_list() {
    std::vector<ColumnRef> columns(in_.read_index(codec_.columns_.size() + 1));
    std::size_t next_number = 0;
    for (ColumnRef& column : columns) {
      next_number += in_.read_index(codec_.columns_.size() - next_number);
      column = codec_.get_column_ref(next_number++);
    }
    return columns;
  }

  StepChanges read_changes() && {
    changes_.missing_columns = read_column_list();
    changes_.absolute_columns = read_column_list();
    while (in_.get_remaining_size() > 0) changes_.captures.push_back(read_capture());
    return std::move(changes_);
  }

 private:
  void count_entry() { in_.require(++entry_count_ <= max_logged_entries); }

  void count_cells(std::size_t count) {
    in_.require(count <= max_logged_cells - cell_count_);
    cell_count_ += count;
  }

  ChangeLog::Capture read_capture() {
    count_entry();
    ChangeLog::Capture capture{.position = in_.read_index(max_capture_position + 1)};
    const std::size_t table_count = codec_.first_numbers_.size() - 1;
    for (std::size_t next_table = 0;;) {
      const std::size_t distance = in_.read_index(table_count - next_table + 1);
      if (distance == 0) break;
      next_table += distance;
      capture.splices.push_back(read_splice(next_table - 1));
    }
    for (std::size_t next_number = 0;;) {
      const std::uint64_t header = in_.read_varint(UINT32_MAX);
      if (header == 0) break;
      count_entry();
      const auto distance = static_cast<std::size_t>(header >> batch_flag_bits);
      in_.require(distance > 0 && distance <= codec_.columns_.size() - next_number);
      next_number += distance;
      const Column& column = codec_.columns_[next_number - 1];
      in_.require(!std::ranges::binary_search(changes_.missing_columns, column.column_ref));
      std::vector<CellChange> cells =
          read_rows(static_cast<RowEncoding>(header & row_encoding_mask),
                    capture.batches.empty() ? CellSpan() : CellSpan(capture.batches.back().cells));
      read_values(column, header, cells);
      capture.batches.push_back({column.column_ref, std::move(cells)});
    }
    in_.require(!capture.splices.empty() || !capture.batches.empty());
    return capture;
  }

  ChangeLog::Splice read_splice(std::size_t table) {
    ChangeLog::Splice splice{table, in_.read_index(max_rows + 1)};
    count_entry();
    const std::size_t run_count = in_.read_index(in_.get_remaining_size() / 3 + 1);
    count_cells(run_count);
    splice.runs.resize(run_count);
    std::size_t next_row = 0;
    std::uint64_t next_source_row = 0;
    for (RowRun& run : splice.runs) {
      const std::size_t row = next_row + in_.read_index(splice.row_count - next_row + 1);
      const std::uint64_t source_row = next_source_row + decode_zigzag(in_.read_varint(UINT32_MAX));
      const std::size_t count = in_.read_index(splice.row_count - row + 1);
      in_.require(source_row <= max_rows - count);
      run = {static_cast<std::uint32_t>(row), static_cast<std::uint32_t>(source_row),
             static_cast<std::uint32_t>(count)};
      next_row = row + count;
      next_source_row = source_row + count;
    }
    const std::uint64_t padding_bytes = codec_.count_padding_bytes(splice);
    new_row_bytes_ += padding_bytes * cell_bytes_per_padding_byte;
    in_.require(padding_bytes <= in_.get_remaining_size() && new_row_bytes_ <= max_new_row_bytes);
    in_.read_bytes(static_cast<std::size_t>(padding_bytes));
    return splice;
  }

  std::vector<CellChange> read_rows(RowEncoding encoding, CellSpan previous_cells) {
    const std::size_t count = encoding == RowEncoding::previous_batch
                                  ? previous_cells.size()
                                  : in_.read_index(max_logged_cells + 1);
    count_cells(count);
    in_.require(count > 0 && count / max_common_run <= in_.get_remaining_size());
    std::vector<CellChange> cells;
    cells.reserve(count);
    const auto add_row = [&](std::size_t row) {
      in_.require(row < max_rows && cells.size() < count);
      cells.push_back({.row = static_cast<std::uint32_t>(row)});
    };
    if (encoding == RowEncoding::previous_batch) {
      for (const CellChange& cell : previous_cells) add_row(cell.row);
    } else if (encoding == RowEncoding::range) {
      for (std::size_t row = in_.read_index(max_rows); cells.size() < count; ++row) add_row(row);
    } else if (encoding == RowEncoding::gaps) {
      for (std::size_t row = 0; cells.size() < count; ++row)
        add_row(row += in_.read_index(max_rows));
    } else {
      for (std::size_t index = in_.read_index(max_rows / 8); cells.size() < count; ++index) {
        for (unsigned bits = in_.read_value<std::uint8_t>(); bits != 0; bits &= bits - 1)
          add_row(8 * index + static_cast<std::size_t>(std::countr_zero(bits)));
      }
    }
    return cells;
  }

  void read_values(const Column& column, std::uint64_t header, std::span<CellChange> cells) {
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * column.width);
    if (std::ranges::binary_search(changes_.absolute_columns, column.column_ref)) {
      for (CellChange& cell : cells) cell.before = in_.read_varint(mask);
    }
    if (column.is_pooled) {
      for (CellChange& cell : cells) {
        const ByteSpan bytes = in_.read_bytes(in_.read_index(in_.get_remaining_size()));
        const std::string_view contents(reinterpret_cast<const char*>(bytes.data()), bytes.size());
        cell.after = StringPool::compute_cell(contents);
        if (!contents.empty()) changes_.strings.emplace_back(contents);
      }
      return;
    }
    const auto set_delta = [&](CellChange& cell, std::uint64_t code) {
      cell.after = (cell.before + decode_zigzag(code)) & mask;
    };
    const bool has_common_delta = (header & common_delta_flag) != 0;
    const std::uint64_t common_delta = has_common_delta ? in_.read_varint(mask) : 0;
    for (std::size_t index = 0; index < cells.size();) {
      const std::size_t run_length = has_common_delta ? in_.read_value<std::uint8_t>() : 0;
      in_.require(run_length <= cells.size() - index);
      for (CellChange& cell : cells.subspan(index, run_length)) set_delta(cell, common_delta);
      index += run_length;
      if (run_length < max_common_run && index < cells.size())
        set_delta(cells[index++], in_.read_varint(mask));
    }
  }

  const ChangeCodec& codec_;
  ByteCursor in_;
  StepChanges changes_;
  std::size_t cell_count_ = 0;  // Each run of a splice counts as a cell.
  std::size_t entry_count_ = 0;
  std::uint64_t new_row_bytes_ = 0;  // Rounded down for each splice, as its padding is.
};

ChangeCodec::ChangeCodec(const Schema& schema) {
  for (std::size_t table = 0; table < schema.tables.size(); ++table) {
    first_numbers_.push_back(columns_.size());
    for (std::size_t column = 0; column < schema.tables[table].columns.size(); ++column) {
      const Type type = schema[{table, column}].type;
      columns_.push_back({{table, column}, get_cell_width(type), is_pooled(type)});
    }
  }
  first_numbers_.push_back(columns_.size());
}

std::uint64_t ChangeCodec::count_padding_bytes(const ChangeLog::Splice& splice) const {
  std::uint64_t row_bytes = 0;
  for (std::size_t number = first_numbers_[splice.table]; number < first_numbers_[splice.table + 1];
       ++number)
    row_bytes += columns_[number].width;
  return count_new_rows(splice) * row_bytes / cell_bytes_per_padding_byte;
}

ByteSpan ChangeCodec::encode_changes(const ChangeLog& log,
                                     std::span<const ColumnEncoding> encodings,
                                     std::span<std::size_t> column_bytes) {
  return Encoder(*this, encodings, column_bytes).encode_log(log);
}

StepChanges ChangeCodec::decode_changes(ByteSpan bytes) const {
  return Decoder(*this, bytes).read_changes();
}

std::vector<ColumnRef> ChangeCodec::decode_missing_columns(ByteSpan bytes) const {
  return Decoder(*this, bytes).read_column_list();
}

}  // namespace mka
