#include "log/step_codec.hpp"

#include <algorithm>
#include <bit>
#include <format>
#include <mka/internal/byte_cursor.hpp>
#include <mka/internal/command_codec.hpp>
#include <mka/internal/state/call_codec.hpp>
#include <mka/internal/state/sketch.hpp>
#include <utility>

namespace mka {
namespace {

constexpr std::size_t max_chunks = count_chunks(max_rows);
constexpr std::uint32_t first_enum_checked_format = 3;
/// Added to a column's check bit count. Without it, the bucket numbers skip the marker buckets.
constexpr std::size_t has_markers_flag = 64;

ByteCursor make_payload_cursor(ByteSpan payload) {
  return ByteCursor(payload, "a step's payload is malformed despite a valid checksum");
}

void set_bit(std::byte* bits, std::size_t index) { bits[index / 8] |= std::byte(1U << index % 8); }

bool get_bit(ByteSpan bits, std::size_t index) {
  return (bits[index / 8] >> index % 8 & std::byte{1}) != std::byte{0};
}

void write_chunks(Bytes& out, std::span<const StepDigest::Chunk> chunks) {
  const std::size_t first = chunks.empty() ? 0 : chunks.front().chunk;
  const std::size_t bitmap_bytes = chunks.empty() ? 0 : (chunks.back().chunk - first) / 8 + 1;
  append_varint(out, first);
  append_varint(out, bitmap_bytes);
  std::byte* const bitmap = append_zeros(out, bitmap_bytes + 2 * chunks.size());
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    set_bit(bitmap, chunks[index].chunk - first);
    store_number(bitmap + bitmap_bytes + 2 * index, 2, chunks[index].tag);
  }
}

void read_chunks(ByteCursor& in, std::vector<StepDigest::Chunk>& chunks) {
  const std::size_t first = in.read_index(max_chunks);
  const ByteSpan bitmap = in.read_bytes(in.read_index(max_chunks / 8 + 1));
  for (std::size_t index = 0; index < bitmap.size(); ++index) {
    for (auto bits = std::to_integer<unsigned>(bitmap[index]); bits != 0; bits &= bits - 1) {
      const std::size_t chunk = first + 8 * index + std::countr_zero(bits);
      in.require(chunk < max_chunks);
      chunks.push_back(
          {static_cast<std::uint32_t>(chunk), static_cast<std::uint16_t>(in.read_number(2))});
    }
  }
}

/// Packs numbers of any width into zeroed bytes, lowest bit first. It stores 64-bit words, so the
/// output needs 8 bytes of padding.
class BitWriter {
 public:
  explicit BitWriter(std::byte* output) : output_(output) {}

  void write_bits(std::uint64_t number, std::size_t bits) {
    if (bits > 56) {
      write_bits(get_low_bits(number, 32), 32);
      return write_bits(number >> 32, bits - 32);
    }
    pending_ |= number << pending_bit_count_;
    store_little_endian(output_, pending_);
    pending_bit_count_ += bits;
    output_ += pending_bit_count_ / 8;
    pending_ >>= pending_bit_count_ / 8 * 8;
    pending_bit_count_ %= 8;
  }

 private:
  std::byte* output_;
  std::uint64_t pending_ = 0;
  std::size_t pending_bit_count_ = 0;
};

/// Returns the number of `bits` bits that starts at bit `first` of `bytes`.
std::uint64_t read_bits(ByteSpan bytes, std::size_t first, std::size_t bits) {
  if (bits > 56) return read_bits(bytes, first, 32) | read_bits(bytes, first + 32, bits - 32) << 32;
  const ByteSpan rest = bytes.subspan(first / 8);
  const std::uint64_t word = rest.size() >= 8 ? load_little_endian<std::uint64_t>(rest.data())
                                              : load_number(rest.data(), rest.size());
  return get_low_bits(word >> first % 8, bits);
}

struct BucketLayout {
  std::size_t parity_bits = 0;
  std::size_t bitmap_bytes = 0;
  std::size_t total_bytes = 0;
};

BucketLayout compute_bucket_layout(std::span<const StepDigest::Bucket> buckets,
                                   std::size_t check_bit_count) {
  std::uint64_t parities = 0;
  for (const StepDigest::Bucket& bucket : buckets) parities |= bucket.change.parity;
  const auto parity_bits = static_cast<std::size_t>(std::bit_width(parities));
  const std::size_t bitmap_bytes = buckets.empty() ? 0 : buckets.back().bucket / 8 + 1;
  return {parity_bits, bitmap_bytes,
          3 + bitmap_bytes + (buckets.size() * (check_bit_count + parity_bits) + 7) / 8};
}

/// Writes the hash and parity widths, a bitmap of the buckets, and then each bucket's hash and
/// parity.
void write_buckets(Bytes& out, std::span<const StepDigest::Bucket> buckets,
                   const StepDigest::Column& column) {
  const std::size_t check_bit_count = column.check_bit_count;
  const auto [parity_bits, bitmap_bytes, size] = compute_bucket_layout(buckets, check_bit_count);
  std::byte* const start = append_zeros(out, size + 8);
  start[0] = static_cast<std::byte>(check_bit_count + (column.has_markers ? has_markers_flag : 0));
  start[1] = static_cast<std::byte>(parity_bits);
  start[2] = static_cast<std::byte>(bitmap_bytes);
  BitWriter changes(start + 3 + bitmap_bytes);
  for (const StepDigest::Bucket& bucket : buckets) {
    const bool is_renumbered = !column.has_markers && bucket.bucket >= first_level_bucket;
    set_bit(start + 3, bucket.bucket - (is_renumbered ? marker_bucket_count : 0));
    changes.write_bits(get_low_bits(bucket.change.hash, check_bit_count), check_bit_count);
    changes.write_bits(bucket.change.parity, parity_bits);
  }
  out.resize(out.size() - 8);
}

void read_buckets(ByteCursor& in, StepDigest::Column& column,
                  std::vector<StepDigest::Bucket>& buckets) {
  const std::size_t header = in.read_index(2 * has_markers_flag);
  column.has_markers = header >= has_markers_flag;
  column.check_bit_count = header % has_markers_flag;
  in.require(column.check_bit_count >= compute_check_bit_count(0) &&
             column.check_bit_count <= compute_check_bit_count(max_rows));
  const std::size_t parity_bits = in.read_index(65);
  const ByteSpan bitmap = in.read_bytes(in.read_index(max_buckets / 8 + 2));
  column.first_bucket = buckets.size();
  for (std::size_t index = 0; index < bitmap.size(); ++index) {
    for (auto bits = std::to_integer<unsigned>(bitmap[index]); bits != 0; bits &= bits - 1) {
      buckets.push_back({8 * index + std::countr_zero(bits), {}});
      if (!column.has_markers && buckets.back().bucket >= lane_count)
        buckets.back().bucket += marker_bucket_count;
      in.require(buckets.back().bucket < max_buckets);
    }
  }
  column.bucket_count = buckets.size() - column.first_bucket;
  const std::size_t stride = column.check_bit_count + parity_bits;
  const ByteSpan changes = in.read_bytes((column.bucket_count * stride + 7) / 8);
  for (std::size_t index = 0; index < column.bucket_count; ++index) {
    buckets[column.first_bucket + index].change = {
        read_bits(changes, index * stride, column.check_bit_count),
        read_bits(changes, index * stride + column.check_bit_count, parity_bits)};
  }
}

}  // namespace

void append_section(Bytes& out, SectionTag tag, ByteSpan contents) {
  append_varint(out, std::to_underlying(tag));
  append_varint(out, contents.size());
  out.insert(out.end(), contents.begin(), contents.end());
}

std::size_t count_diagnostic_bytes(const StepDigest& step_digest, const StepDigest::Column& column,
                                   std::size_t width) {
  // A gap, a hash, a parity, the first chunk, a bitmap with its length, and the tags.
  const std::size_t entry_bytes =
      11 + width + (column.chunk_count + 7) / 8 + 2 * column.chunk_count;
  return entry_bytes +
         compute_bucket_layout(step_digest.get_buckets(column), column.check_bit_count).total_bytes;
}

StepCodec::StepCodec(const Schema& schema, std::uint32_t format)
    : format_(format), commands_(schema.commands), table_count_(schema.tables.size()) {
  for (std::size_t table = 0; table < table_count_; ++table) {
    const auto& columns = schema.tables[table].columns;
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (columns[column].local) continue;
      columns_.push_back({{table, column}, get_cell_width(columns[column].type)});
    }
  }
}

void StepCodec::require_recordable(std::span<const Command> commands) const {
  if (commands.size() > max_step_commands) {
    throw Error(ErrorKind::usage,
                std::format("a step has {} commands, and the limit of a recording is {}",
                            commands.size(), max_step_commands));
  }
  for (const Command& command : commands) {
    require_well_formed(commands_, command);
  }
}

void StepCodec::write_commands(Bytes& out, std::span<const Command> commands) const {
  append_varint(out, commands.size());
  for (const Command& command : commands) detail::encode_command(out, commands_, command);
  if (format_ < first_enum_checked_format ||
      std::ranges::none_of(commands, &Command::uses_format2_rules)) {
    return;
  }
  std::byte* const unchecked = append_zeros(out, (commands.size() + 7) / 8);
  for (std::size_t index = 0; index < commands.size(); ++index) {
    if (commands[index].uses_format2_rules) set_bit(unchecked, index);
  }
}

void StepCodec::read_commands(ByteSpan payload, RecordedStep& step) const {
  step.is_complete = false;
  step.fingerprint = 0;
  step.commands.clear();
  step.outcomes.clear();
  step.digest.clear();
  ByteCursor in = make_payload_cursor(payload);
  for (std::uint64_t remaining_count = in.read_varint(max_step_commands); remaining_count > 0;
       --remaining_count) {
    step.commands.push_back(detail::decode_command(in, commands_));
    step.commands.back().uses_format2_rules = format_ < first_enum_checked_format;
  }
  if (format_ >= first_enum_checked_format && in.get_remaining_size() > 0) {
    const ByteSpan unchecked = in.read_bytes((step.commands.size() + 7) / 8);
    for (std::size_t index = 0; index < step.commands.size(); ++index) {
      step.commands[index].uses_format2_rules = get_bit(unchecked, index);
    }
  }
  in.require(in.get_remaining_size() == 0);
}

void StepCodec::write_result(Bytes& out, std::span<const Outcome> outcomes,
                             std::uint64_t fingerprint, const StepDigest& step_digest) const {
  append_little_endian(out, 8, fingerprint);
  std::byte* const accepted = append_zeros(out, (outcomes.size() + 7) / 8);
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    if (outcomes[index] == Outcome::accepted) set_bit(accepted, index);
  }

  append_varint(out, step_digest.tables.size());
  std::size_t next_table = 0;
  for (const StepDigest::Table& table : step_digest.tables) {
    append_varint(out, table.table - next_table);
    append_varint(out, table.row_count);
    next_table = table.table + 1;
  }

  append_varint(out, step_digest.columns.size());
  auto next = columns_.begin();
  for (const StepDigest::Column& column : step_digest.columns) {
    const auto found =
        std::ranges::lower_bound(next, columns_.end(), column.column, {}, &Column::column_ref);
    append_varint(out, found - next);
    append_little_endian(out, 8, column.digest.hash);
    append_little_endian(out, found->width, column.digest.parity);
    write_chunks(out, step_digest.get_chunks(column));
    next = found + 1;
  }
  if (step_digest.has_details) write_details(out, step_digest);
}

void StepCodec::write_details(Bytes& out, const StepDigest& step_digest) const {
  for (const StepDigest::Column& column : step_digest.columns) {
    write_buckets(out, step_digest.get_buckets(column), column);
  }
  append_varint(out, step_digest.writers.size());
  for (const StepDigest::Writer& writer : step_digest.writers) {
    append_varint(out, static_cast<std::uint64_t>(writer.kind));
    if (is_external_write(writer.kind)) {
      append_varint(out,
                    std::ranges::lower_bound(columns_, writer.column, {}, &Column::column_ref) -
                        columns_.begin());
    } else {
      append_little_endian(out, 2 + writer_hash_bytes,
                           std::uint64_t{writer.hash} << 16 | writer.id);
    }
  }
  append_varint(out, step_digest.writer_names.size());
  for (const std::string& name : step_digest.writer_names) {
    append_varint(out, name.size());
    std::ranges::copy(std::as_bytes(std::span(name)), append_zeros(out, name.size()));
  }
  if (step_digest.changes.coverage != ChangeCoverage::none) write_changes(out, step_digest.changes);
  if (step_digest.calls.is_empty()) return;
  Bytes calls;
  encode_step_calls(calls, step_digest.calls);
  append_section(out, SectionTag::calls, calls);
}

void StepCodec::write_changes(Bytes& out, const ColumnChanges& changes) const {
  append_varint(out, static_cast<std::uint64_t>(changes.coverage));
  append_varint(out, changes.entries.size());
  for (const ColumnChange& change : changes.entries) {
    append_varint(out, change.position);
    append_varint(out, std::ranges::lower_bound(columns_, change.column, {}, &Column::column_ref) -
                           columns_.begin());
    append_little_endian(out, writer_hash_bytes, change.delta);
  }
}

void StepCodec::read_changes(ByteCursor& in, StepDigest& step_digest) const {
  ColumnChanges& changes = step_digest.changes;
  for (std::size_t remaining_count = in.read_index(in.get_remaining_size()); remaining_count > 0;
       --remaining_count) {
    changes.entries.push_back({in.read_index(step_digest.writers.size() + 2),
                               columns_[in.read_index(columns_.size())].column_ref,
                               in.read_number(writer_hash_bytes)});
  }
}

void StepCodec::read_details(ByteCursor& in, StepDigest& step_digest) const {
  step_digest.has_details = true;
  for (StepDigest::Column& column : step_digest.columns)
    read_buckets(in, column, step_digest.buckets);
  for (std::size_t remaining_count = in.read_index(in.get_remaining_size()); remaining_count > 0;
       --remaining_count) {
    StepDigest::Writer& writer = step_digest.writers.emplace_back();
    writer.kind = in.read_enumerator<WriterKind>();
    if (is_external_write(writer.kind)) {
      writer.column = columns_[in.read_index(columns_.size())].column_ref;
    } else {
      writer.id = static_cast<std::uint16_t>(in.read_number(2));
      writer.hash = static_cast<std::uint32_t>(in.read_number(writer_hash_bytes));
    }
  }
  for (std::size_t remaining_count = in.read_index(step_digest.writers.size() + 1);
       remaining_count > 0; --remaining_count) {
    const ByteSpan name = in.read_bytes(in.read_index(in.get_remaining_size()));
    step_digest.writer_names.emplace_back(reinterpret_cast<const char*>(name.data()), name.size());
  }
}

void StepCodec::read_sections(ByteCursor& in, StepDigest& step_digest) {
  constexpr auto max_coverage_tag = std::to_underlying(ChangeCoverage::invocations_and_start);
  for (std::uint64_t seen_tags = 0; in.get_remaining_size() > 0;) {
    const auto tag = static_cast<std::uint8_t>(in.read_index(64));
    const std::uint64_t tag_bit = tag <= max_coverage_tag ? 1 : std::uint64_t{1} << tag;
    in.require(tag != 0 && (seen_tags & tag_bit) == 0);
    seen_tags |= tag_bit;
    if (tag <= max_coverage_tag) {
      step_digest.changes.coverage = static_cast<ChangeCoverage>(tag);
      read_changes(in, step_digest);
      continue;
    }
    // A section with an unknown tag is skipped.
    const ByteSpan contents = in.read_bytes(in.read_index(in.get_remaining_size()));
    if (tag == std::to_underlying(SectionTag::change_log)) {
      const ByteSpan block = change_log_decoder_.decode_block(contents);
      step_digest.change_log.assign(block.begin(), block.end());
    } else if (tag == std::to_underlying(SectionTag::calls)) {
      ByteCursor section = make_payload_cursor(contents);
      step_digest.calls = decode_step_calls(section);
      section.require(section.get_remaining_size() == 0);
    }
  }
}

void StepCodec::read_result(ByteSpan payload, RecordedStep& step) {
  ByteCursor in = make_payload_cursor(payload);
  step.fingerprint = in.read_number(8);
  const ByteSpan accepted = in.read_bytes((step.commands.size() + 7) / 8);
  for (std::size_t index = 0; index < step.commands.size(); ++index) {
    step.outcomes.push_back(get_bit(accepted, index) ? Outcome::accepted : Outcome::rejected);
  }

  StepDigest& step_digest = step.digest;
  for (std::size_t remaining_count = in.read_index(table_count_ + 1), next = 0; remaining_count > 0;
       --remaining_count, ++next) {
    next += in.read_index(table_count_ - next);
    step_digest.tables.push_back({next, in.read_index(max_rows + 1)});
  }
  for (std::size_t remaining_count = in.read_index(columns_.size() + 1), next = 0;
       remaining_count > 0; --remaining_count, ++next) {
    next += in.read_index(columns_.size() - next);
    const CellsDigest digest{in.read_number(8), in.read_number(columns_[next].width)};
    const std::size_t first = step_digest.chunks.size();
    read_chunks(in, step_digest.chunks);
    step_digest.columns.push_back(
        {columns_[next].column_ref, digest, first, step_digest.chunks.size() - first});
  }
  if (format_ > 1 && in.get_remaining_size() > 0) read_details(in, step_digest);
  if (format_ > 2) read_sections(in, step_digest);
  in.require(in.get_remaining_size() == 0);
  step.is_complete = true;
}

std::size_t count_commands(ByteSpan commands) {
  return make_payload_cursor(commands).read_index(max_step_commands + 1);
}

std::uint64_t read_fingerprint(ByteSpan result) {
  return make_payload_cursor(result).read_number(8);
}

}  // namespace mka
