#pragma once

#include <mka/definition.hpp>
#include <mka/error.hpp>
#include <optional>

// The policy for loading a state without migrating it: no table may differ in any way.

namespace mka {

/// Returns an error that names the first table or column in which `stored` differs from `game`.
std::optional<Error> find_schema_mismatch(const Schema& stored, const Definition& game);
/// Returns the error that `game.require_fit(state)` throws, if any.
std::optional<Error> find_state_mismatch(const StateView& state, const Definition& game);

}  // namespace mka
