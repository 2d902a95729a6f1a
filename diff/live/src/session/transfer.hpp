#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mka/internal/cell_packer.hpp>
#include <mka/internal/chunk_reader.hpp>
#include <mka/state/kept_state.hpp>
#include <utility>
#include <vector>

#include "session/framing.hpp"

// Transfers a state to a peer that has a similar one, its *base*.
//
// The sender sends a manifest with the hash of each chunk. The receiver splits each differing chunk
// of its base into *pieces* and sends their hashes, and the sender responds with the pieces that
// differ. A keyed table's chunk is a range of keys, so an inserted row shifts only that chunk's
// pieces.

namespace mka::diff {

/// Returns the columns that peers share, in the order in which messages number them.
std::vector<ColumnRef> list_shared_columns(const Schema& schema);

class StateSender {
 public:
  explicit StateSender(std::shared_ptr<const KeptState> state);

  std::unique_ptr<live::OutlineT> make_manifest() const;
  void set_request(live::WantT request);
  /// Sends cells until `out` has `budget` bytes pending, or the read limit for one call is reached.
  void send_cells(Framing& out, std::size_t budget);
  bool is_done() const { return is_done_; }
  const std::shared_ptr<const KeptState>& get_state() const { return state_; }

 private:
  /// Sends the differing pieces of the next block of rows. Returns the number of bytes read.
  std::size_t send_block(Framing& out);

  std::shared_ptr<const KeptState> state_;
  std::vector<ColumnRef> columns_;
  std::vector<std::vector<RowRange>> chunks_;  // For each table.
  std::optional<live::WantT> request_;
  std::size_t request_index_ = 0;  // The current index into `request_->chunks`.
  std::size_t first_hash_ = 0;     // That chunk's first index into `request_->hashes`.
  std::size_t row_ = 0;            // The next row within that chunk.
  bool is_done_ = false;
  ChunkReader reader_;
  detail::CellPacker packer_;
};

/// A peer's state: the base, patched with the received cells. Local cells read as zero.
class FetchedState final : public StateView {
 public:
  /// Throws `ErrorKind::damaged` if `manifest` does not match the schema of `base`, or describes
  /// more than `max_bytes` of cells.
  FetchedState(std::shared_ptr<const KeptState> base, Identity identity,
               const live::OutlineT& manifest, std::uint64_t max_bytes);

  /// Returns the request for the differing chunks. Call it once, with the constructor's `manifest`
  /// and the digest of the base.
  live::WantT make_request(const live::OutlineT& manifest, const Digest& base);
  void apply_cells(const live::CellsT& cells);
  /// Returns the fingerprint in the peer's manifest.
  std::uint64_t get_claimed_fingerprint() const { return claimed_fingerprint_; }

  const Identity& identity() const override { return identity_; }
  const Schema& schema() const override { return base_->schema(); }
  std::size_t rows(std::size_t table) const override;
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override;

 private:
  struct Chunk {
    RowRange rows;
    RowRange in_base;
  };
  struct Patch {
    std::vector<std::uint64_t> cells = {};  ///< The entire chunk, once any cell has arrived.
    std::size_t next_row = 0;
  };

  /// `subrange` is relative to the start of `chunk`. Rows that the base lacks are zero.
  void copy_base(ColumnRef column, const Chunk& chunk, RowRange subrange, std::byte* out) const;

  std::shared_ptr<const KeptState> base_;
  Identity identity_;
  std::uint64_t claimed_fingerprint_ = 0;
  std::vector<ColumnRef> columns_;
  std::vector<std::vector<Chunk>> chunks_;                      // For each table.
  std::map<std::pair<ColumnRef, std::size_t>, Patch> patches_;  // For each requested chunk.
  detail::CellPacker packer_;
};

}  // namespace mka::diff
