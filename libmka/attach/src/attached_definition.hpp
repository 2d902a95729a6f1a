#pragma once

#include <mka/detail/attach/attached_game.hpp>
#include <string>
#include <vector>

#include "described_tables.hpp"

namespace mka {

struct AttachedDefinition final : Definition, StructBinding {
  /// A game callback, and its index in `routine_infos`.
  template <class Function>
  struct Routine {
    std::size_t index = 0;
    Function run = {};
  };

  layout::Item state;
  std::vector<attached::DescribedTable> tables;

  Routine<std::function<std::shared_ptr<void>(std::uint64_t seed)>> start;
  /// `run` is empty for a watched game. Writes after the last named part are attributed to it.
  Routine<AttachedBuilder::Work> step;
  Routine<AttachedBuilder::Work> after_load;
  std::vector<Routine<AttachedBuilder::Handler>> handlers;
  std::vector<Routine<AttachedBuilder::Bot>> bots;
  std::vector<Routine<AttachedBuilder::Invariant>> invariants;
  std::vector<Routine<AttachedBuilder::Work>> queries;
  std::vector<std::shared_ptr<const void>> command_tags;
  std::vector<AttachedBuilder::CommandCheck> command_checks;  ///< Empty for a command of bytes.
  ApiLanguage language = ApiLanguage::cpp;
  bool is_restorable = false;
  bool is_in_globals = false;

  bool can_load() const override { return is_restorable; }
  std::unique_ptr<Simulation> create(std::uint64_t seed,
                                     const WorldOptions& options) const override;
  std::unique_ptr<Simulation> load(const StateView& stored,
                                   const WorldOptions& options) const override;
  std::unique_ptr<Simulation> load_migrated(const StateView& stored, const UnsetCells& unset,
                                            const WorldOptions& options) const override;

  ApiLanguage get_api_language() const override { return language; }
  void require_storable(const Command& command) const override;
  bool has_member(const Simulation& game, ColumnRef column, std::size_t row) const override;
  bool has_setter(ColumnRef column) const override;
};

/// Returns `thrown` as an `Error`. Any other exception type becomes `ErrorKind::game`.
inline Error to_error(const std::exception& thrown) {
  const auto* error = dynamic_cast<const Error*>(&thrown);
  return error != nullptr ? *error : Error(ErrorKind::game, thrown.what());
}

/// Downcasts `definition`. Throws `ErrorKind::usage` for a game on MKA's engine.
const AttachedDefinition& get_attached_definition(const Definition& definition);

}  // namespace mka
