#include <format>
#include <mka/detail/save/check.hpp>
#include <mka/error.hpp>
#include <mka/save/save.hpp>

#include "container/encoder.hpp"
#include "container/file_analysis.hpp"
#include "container/reader.hpp"
#include "mid_step.hpp"

namespace mka {
namespace {

using container::Reader;

/// Opens `source`. Without `base`, a failure throws the same diagnosis that `check_save` returns.
std::shared_ptr<const Reader> open_reader(const SourcePtr& source,
                                          std::shared_ptr<const Reader> base) {
  const bool has_no_base = base == nullptr;
  try {
    return std::make_shared<Reader>(source, std::move(base));
  } catch (const Error& error) {
    throw has_no_base ? container::make_diagnosed_error(*source, error)
                      : error.with_file(source->get_name());
  }
}

[[noreturn]] void throw_corruption_error(const Save& save, std::string cause) {
  throw Error(ErrorKind::damaged, std::move(cause), {"Salvage it", Advice::salvage},
              save.get_name());
}

}  // namespace

Save::Save(const Path& path, FileSystem& files) : Save(files.open(path)) {}
Save::Save(const SourcePtr& source) : reader_(open_reader(source, nullptr)) {}
Save::Save(const SourcePtr& source, const Save& base)
    : reader_(open_reader(source, base.reader_)) {}

std::string Save::get_name() const { return reader_->get_source().get_name(); }
const SaveSummary& Save::get_summary() const { return reader_->get_summary(); }
const SaveHeading& Save::get_heading() const { return reader_->get_heading(); }
Attachments Save::read_attachments() const { return reader_->read_attachments(); }
const Identity& Save::identity() const { return reader_->get_index().identity; }
const Schema& Save::schema() const { return reader_->get_index().schema; }
std::size_t Save::rows(std::size_t table) const { return reader_->get_index().rows[table]; }

const std::byte* Save::read(ColumnRef column, RowRange range, std::byte* scratch) const {
  reader_->read_rows(column, range, scratch);
  return scratch;
}

std::uint64_t Save::get_stored_bytes(ColumnRef column) const {
  std::uint64_t bytes = 0;
  for (std::size_t block = 0; block < count_chunks(rows(column.table)); ++block) {
    bytes +=
        reader_->get_index().block_sizes[reader_->get_layout().get_block_index({column, block})];
  }
  return bytes;
}

void Save::verify_checksums(Workers& workers) const { reader_->verify_checksums(workers); }

void Save::verify(Workers& workers) const {
  read_attachments();
  const container::Layout& layout = reader_->get_layout();
  const container::Metadata& stored = reader_->get_index();
  const auto blocks = layout.list_blocks();
  std::vector<std::uint64_t> parities(blocks.size());
  std::vector<container::BlockEncoder> readers(workers.get_thread_count());
  workers.for_each(blocks.size(), [&](std::size_t number, unsigned worker) {
    const RowRange range = layout.get_block_rows(blocks[number]);
    const codec::Block block = readers[worker].read_block(*this, blocks[number].column, range);
    const CellsDigest digest = hash_leaves(block.cells, get_cell_width(block.type), range);
    parities[number] = digest.parity;
    if (digest.hash == stored.block_hashes[number]) return;
    throw_corruption_error(*this, std::format("{} doesn't match its hash in rows {} to {}",
                                              schema().format_column_name(blocks[number].column),
                                              range.first, range.end - 1));
  });
  container::Metadata actual;
  container::add_column_digests(*this, layout, parities, actual);
  if (actual.parities != stored.parities ||
      actual.keyed_chunk_counts != stored.keyed_chunk_counts ||
      actual.keyed_chunk_hashes != stored.keyed_chunk_hashes) {
    throw_corruption_error(*this, "its cells don't match its fingerprint");
  }
  if (const auto violation = is_in_mid_step() ? std::nullopt : find_validation_error(*this))
    throw_corruption_error(*this, violation->cause);
}

SaveOptions make_copy_options(const Save& save) {
  return {.attachments = save.read_attachments(),
          .written = save.get_heading().written.value_or(SaveTime()),
          .lineage = save.identity().lineage};
}

CheckResult check_save(const SourcePtr& source, Workers& workers) {
  try {
    const Save save(source);
    save.verify(workers);
    CheckResult result{
        .game = save.identity().game, .clock = read_clock(save), .heading = save.get_heading()};
    if (save.is_in_mid_step()) {
      const Error error = make_mid_step_error(save.get_heading());
      result.status = CheckStatus::mid_step;
      result.cause = error.cause();
      result.next_step = error.next();
    } else if (const auto lossy = save.identity().lineage.lossy_step) {
      result.cause = std::format(
          "it comes from a salvage, and cells may have been substituted by step {}", *lossy);
      result.next_step = "Use an intact save from before that step for an exact state";
    }
    return result;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::system) throw;
    return container::diagnose_error(*source, error);
  }
}

}  // namespace mka
