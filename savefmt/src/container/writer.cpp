#include "container/writer.hpp"

#include <algorithm>
#include <mka/error.hpp>

#include "container/encoder.hpp"
#include "container/heading.hpp"
#include "container/layout.hpp"
#include "container/reader.hpp"

namespace mka {
namespace container {
namespace {

// The cell bytes per batch, chosen so that a worker thread's output stays in its cache.
constexpr std::size_t batch_bytes = std::size_t{512} << 10;
constexpr std::size_t batches_per_worker = 4;
constexpr std::size_t max_batches_per_round = 16;  // Bounds the memory of two buffered rounds.

Metadata make_metadata(const StateView& state, const SaveOptions& options) {
  Metadata metadata{{state.identity(), state.schema()}};
  metadata.format = save_format_version;
  metadata.written = options.written.value_or(SaveTime()).time_since_epoch().count();
  metadata.mid_step = state.is_in_mid_step();
  metadata.autosave = options.autosave;
  for (const auto& [name, bytes] : options.attachments) {
    const std::size_t size = std::min(bytes.size(), max_attachment_bytes + 1);
    metadata.attachments.push_back({name, static_cast<std::uint32_t>(size)});
  }
  if (const auto violation = validate_attachments(metadata.attachments))
    throw Error(ErrorKind::usage, *violation);
  for (std::size_t table = 0; table < metadata.schema.tables.size(); ++table) {
    metadata.rows.push_back(static_cast<std::uint32_t>(std::min(state.rows(table), max_rows + 1)));
  }
  const std::size_t clock = metadata.schema.table_named(clock_table);
  for (std::size_t column = 0; column < metadata.schema.tables[clock].columns.size(); ++column) {
    metadata.clock.push_back(read_cell(state, {clock, column}, 0));
  }
  const Lineage& lineage = options.lineage ? *options.lineage : state.identity().lineage;
  const std::uint64_t step = metadata.clock.front();
  metadata.identity.lineage =
      metadata.written == 0 ? lineage.resolve(step) : lineage.resolve_for_file(step);
  return metadata;
}

/// A state with zeros in its local columns. The string table is local only to the fingerprint.
class ZeroedLocalView final : public StateView {
 public:
  explicit ZeroedLocalView(const StateView& state) : state_(state) {}

  const Identity& identity() const override { return state_.identity(); }
  const Schema& schema() const override { return state_.schema(); }
  std::size_t rows(std::size_t table) const override { return state_.rows(table); }
  bool is_in_mid_step() const override { return state_.is_in_mid_step(); }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    if (!schema()[column].local || schema().tables[column.table].kind == TableKind::strings) {
      return state_.read(column, range, scratch);
    }
    std::fill_n(scratch, range.size() * get_cell_width(schema()[column].type), std::byte{0});
    return scratch;
  }

 private:
  const StateView& state_;
};

class Writer {
 public:
  Writer(const StateView& state, ByteSink& sink, Workers& workers, const SaveOptions& options,
         const BaseSave* original)
      : state_(state),
        sink_(sink),
        workers_(workers),
        options_(options),
        original_(original),
        metadata_(make_metadata(state, options)),
        layout_(metadata_),
        blocks_(layout_.list_blocks()),
        encoders_(workers.get_thread_count()),
        parities_(blocks_.size()) {}

  SaveSummary write_file() {
    Bytes start = make_header(save_format_version);
    metadata_.tag =
        compute_tag(append_frame({FrameKind::metadata}, encode_metadata(metadata_), start));
    FrameHeader attachment{.kind = FrameKind::attachment, .tag = metadata_.tag};
    for (const auto& [name, bytes] : options_.attachments) {
      append_frame(attachment, as_byte_span(bytes), start);
      ++attachment.id.block;
    }
    append_bytes(start);

    metadata_.first_block = written_bytes_;
    write_blocks();
    add_column_digests(state_, layout_, parities_, metadata_);
    if (original_ != nullptr) add_original_parities();
    SaveSummary summary = make_summary(metadata_, layout_);
    metadata_.fingerprint = summary.digest.fingerprint;

    Bytes end = make_padding();
    const Bytes trailer = make_trailer(written_bytes_ + end.size());
    append_frame({FrameKind::index}, encode_metadata(metadata_), end);
    end.insert(end.end(), trailer.begin(), trailer.end());
    append_bytes(end);
    summary.file_bytes = written_bytes_;
    summary.codec_samples = plan_.codec_samples;
    return summary;
  }

 private:
  void append_bytes(ByteSpan bytes) {
    if (!bytes.empty()) sink_.append(bytes);
    written_bytes_ += bytes.size();
  }

  std::size_t get_cell_bytes(BlockId id) const {
    return layout_.get_block_rows(id).size() * get_cell_width(state_.schema()[id.column].type);
  }

  /// Returns the index of each batch's first block, followed by the block count.
  std::vector<std::size_t> compute_batch_starts() const {
    std::vector<std::size_t> starts;
    std::size_t bytes = batch_bytes;
    for (std::size_t number = 0; number < blocks_.size(); ++number) {
      if (bytes >= batch_bytes) {
        starts.push_back(number);
        bytes = 0;
      }
      bytes += get_cell_bytes(blocks_[number]);
    }
    starts.push_back(blocks_.size());
    return starts;
  }

  /// Encodes the blocks in double-buffered rounds: one worker thread writes the previous round's
  /// batches while the others encode the next.
  void write_blocks() {
    metadata_.block_sizes.resize(blocks_.size());
    metadata_.block_checks.resize(blocks_.size());
    metadata_.block_hashes.resize(blocks_.size());
    if (!options_.compact && original_ == nullptr) {
      const CodecSamples* earlier =
          options_.base != nullptr ? options_.base->codec_samples.get() : nullptr;
      plan_ = plan_codecs(state_, blocks_, earlier, workers_, encoders_);
    }

    const std::vector<std::size_t> starts = compute_batch_starts();
    const std::size_t batch_count = starts.size() - 1;
    const std::size_t round_size =
        workers_.get_lane_count() == 1
            ? 1
            : std::min(max_batches_per_round, batches_per_worker * workers_.get_lane_count());
    std::vector<Bytes> encoding(round_size);
    std::vector<Bytes> encoded(round_size);
    for (std::size_t first = 0; first < batch_count + round_size; first += round_size) {
      const std::size_t count = first < batch_count ? std::min(round_size, batch_count - first) : 0;
      workers_.for_each(count + 1, [&](std::size_t item, unsigned worker) {
        if (item == 0) return flush_batches(encoded);
        for (std::size_t index = starts[first + item - 1]; index < starts[first + item]; ++index) {
          encode_block(index, encoders_[worker], encoding[item - 1]);
        }
      });
      encoding.swap(encoded);
    }
  }

  void flush_batches(std::vector<Bytes>& batches) {
    for (Bytes& frames : batches) {
      append_bytes(frames);
      frames.clear();
    }
  }

  bool is_in_base(BlockId id, std::uint64_t hash) const {
    if (options_.base == nullptr) return false;
    const auto [table, column] = id.column;
    const auto& hashes = options_.base->block_hashes.at(table).at(column);
    return get_chunk_range(options_.base->digest.tables[table].rows, id.block) ==
               layout_.get_block_rows(id) &&
           hashes[id.block] == hash;
  }

  void encode_block(std::size_t number, BlockEncoder& encoder, Bytes& out) {
    const BlockId id = blocks_[number];
    if (original_ != nullptr && !original_->changed.contains(id)) return copy_block(number, out);
    const RowRange rows = layout_.get_block_rows(id);
    const codec::Block block = encoder.read_block(state_, id.column, rows);
    const CellsDigest digest = hash_leaves(block.cells, get_cell_width(block.type), rows);
    metadata_.block_hashes[number] = digest.hash;
    parities_[number] = digest.parity ^ (original_ != nullptr ? original_->changed.at(id) : 0);
    if (is_in_base(id, digest.hash)) return;
    const std::size_t start = out.size();
    const CodecHint* hint = plan_.hints.empty() ? nullptr : &plan_.hints[number];
    metadata_.block_checks[number] =
        static_cast<std::uint32_t>(encoder.append_block(id, metadata_.tag, block, hint, out));
    metadata_.block_sizes[number] = static_cast<std::uint32_t>(out.size() - start);
  }

  void copy_block(std::size_t number, Bytes& out) {
    const Reader& reader = Reader::from_save(original_->save);
    const std::size_t start = out.size();
    metadata_.block_hashes[number] = reader.get_index().block_hashes[number];
    metadata_.block_checks[number] =
        static_cast<std::uint32_t>(reader.copy_frame(blocks_[number], metadata_.tag, out));
    metadata_.block_sizes[number] = static_cast<std::uint32_t>(out.size() - start);
  }

  /// A save stores only one parity per column, so the blocks have contributed deltas. This XORs in
  /// the original parities.
  void add_original_parities() {
    const auto& stored = Reader::from_save(original_->save).get_index().parities;
    for (std::size_t index = 0; index < stored.size(); ++index)
      metadata_.parities[index] ^= stored[index];
  }

  /// Returns a padding frame that makes the file satisfy `get_max_cell_bytes`, or no bytes if it
  /// already does.
  Bytes make_padding() const {
    std::uint64_t stored = 0;
    for (std::size_t number = 0; number < blocks_.size(); ++number) {
      if (metadata_.block_sizes[number] != 0) stored += get_cell_bytes(blocks_[number]);
    }
    Bytes frame;
    if (stored <= get_max_cell_bytes(written_bytes_)) return frame;
    const std::uint64_t padding_bytes =
        (stored - get_max_cell_bytes(written_bytes_)) / cell_bytes_per_file_byte;
    append_frame({FrameKind::padding},
                 Bytes(static_cast<std::size_t>(padding_bytes), std::byte{0x55}), frame);
    return frame;
  }

  const StateView& state_;
  ByteSink& sink_;
  Workers& workers_;
  const SaveOptions& options_;
  const BaseSave* original_;
  Metadata metadata_;
  Layout layout_;
  std::vector<BlockId> blocks_;
  std::vector<BlockEncoder> encoders_;
  CodecPlan plan_;
  std::vector<std::uint64_t> parities_;
  std::uint64_t written_bytes_ = 0;
};

}  // namespace

SaveSummary write_unchecked(const StateView& state, ByteSink& sink, Workers& workers,
                            const SaveOptions& options, const BaseSave* original) {
  if (!options.without_local) return Writer(state, sink, workers, options, original).write_file();
  return Writer(ZeroedLocalView(state), sink, workers, options, nullptr).write_file();
}

}  // namespace container

SaveSummary write_save(const StateView& state, ByteSink& sink, Workers& workers,
                       const SaveOptions& options) {
  state.synchronize();
  std::optional<std::string> cause = find_validation_error(state.schema());
  // A mid-step state may be invalid, and is saved for debugging.
  if (const auto violation =
          cause || state.is_in_mid_step() ? std::nullopt : find_validation_error(state))
    cause = violation->cause;
  if (cause) {
    throw Error(ErrorKind::usage, "this state would not load again, so it is not saved: " + *cause);
  }
  return container::write_unchecked(state, sink, workers, options);
}

}  // namespace mka
