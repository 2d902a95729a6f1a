#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/definition.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/state/view.hpp>
#include <mka/workers.hpp>
#include <vector>

namespace mka {

namespace detail {
struct CheckpointTable;
class CheckpointBuilder;
}  // namespace detail

/// An immutable checkpoint of one step's state, from `Simulation::keep`. Any thread may read it
/// while the game runs, and it may outlive the game. Consecutive checkpoints share their unchanged
/// leaves.
class KeptState final : public StateView, public std::enable_shared_from_this<KeptState> {
 public:
  /// Copies and hashes `state`. Throws `ErrorKind::incompatible` if its tables differ from those of
  /// `game`, and `ErrorKind::damaged` if it is invalid.
  static std::shared_ptr<const KeptState> create_copy(const StateView& state,
                                                      const Definition& game, Workers& workers);

  const Clock& clock() const { return clock_; }
  const Digest& digest() const { return digest_; }
  std::uint64_t fingerprint() const { return digest_.fingerprint; }
  /// Returns the approximate memory use in bytes, excluding what is shared with `other`, if not
  /// null.
  std::uint64_t estimate_memory_bytes(const KeptState* other = nullptr) const;

  const Identity& identity() const override { return identity_; }
  const Schema& schema() const override { return game_->schema; }
  std::size_t rows(std::size_t table) const override;
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override;

 private:
  friend class detail::CheckpointBuilder;
  KeptState() = default;

  std::shared_ptr<const Definition> game_;
  Identity identity_;
  Clock clock_;
  Digest digest_;
  std::vector<std::shared_ptr<const detail::CheckpointTable>> tables_;
  bool is_copy_ = false;
};

}  // namespace mka
