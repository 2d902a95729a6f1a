#pragma once

#include <mka/detail/rules.hpp>
#include <mka/error.hpp>
#include <optional>
#include <string>

namespace mka {

/// Validates each routine's access requirements against the schema, and assigns the systems to
/// stages. Throws `ErrorKind::usage` for an invalid declaration.
Plan make_plan(const Rules& rules);

Error make_declaration_error(const Rules& rules, const std::string& cause);
void validate_column_type(const Schema& schema, ColumnRef column, std::optional<Type> expected);

/// Returns the role and name of `routine`, such as "system 'growth'", and its mod if it has one.
std::string describe_routine(const Routine& routine);

}  // namespace mka
