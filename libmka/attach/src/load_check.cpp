#include "load_check.hpp"

#include <format>
#include <mka/internal/api_spelling.hpp>
#include <mka/internal/auxiliary_tables.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace mka::attached {
namespace {

constexpr layout::LoadRestriction read_only_container{
    "is const, or has const items", "Describe it through a reference that is not const"};

void require_known_derived_name(const Definition& game, const layout::Item& item,
                                const std::optional<layout::Column>& key) {
  if (!item.derived_key.empty() && (!key || key->name != item.derived_key)) {
    layout::throw_usage_error(format_api_call(game, ApiCall::derived, item.derived_key) +
                                  " names no member that is listed before it",
                              "Call it on the description that lists the member");
  }
  for (const layout::Table& table : item.tables)
    require_known_derived_name(game, table.item, table.key);
}

bool is_derived_table(const AttachedDefinition& game, std::size_t table) {
  const DescribedTable& described = game.tables[table];
  return described.source->is_derived ||
         (described.owner && is_derived_table(game, *described.owner));
}

[[noreturn]] void throw_unloadable_error(const AttachedDefinition& game, const std::string& name,
                                         std::string_view cause, const std::string& next_step) {
  layout::throw_usage_error(std::format("{} is restorable, but a load cannot write {}, which {}",
                                        game.identity.game, name, cause),
                            next_step);
}

std::string format_derived_hint(const Definition& game, const layout::LoadRestriction& restriction,
                                const std::string& member) {
  return std::format(
      "{}; or declare {} after it if the game's own code gives it the saved value in a load",
      restriction.hint, format_api_call(game, ApiCall::derived, member));
}

void require_loadable_container(const AttachedDefinition& game, std::size_t table) {
  const layout::Table& source = *game.tables[table].source;
  const std::string& name = game.schema.tables[table].name;
  if (source.is_read_only) {
    throw_unloadable_error(game, name, read_only_container.cause,
                           format_derived_hint(game, read_only_container, source.name));
  }
  const std::string rebuild_hint =
      "Give it a rebuild function with " + format_api_call(game, ApiCall::rebuild);
  if (source.item.has_mixed_sizes && !source.has_custom_rebuild) {
    throw_unloadable_error(game, name, "has items that differ in size", rebuild_hint);
  }
  if (source.rebuild || !source.needs_rebuild) return;
  const layout::LoadRestriction restriction = source.load_restriction.value_or(
      layout::LoadRestriction{"has no function that rebuilds it", rebuild_hint});
  throw_unloadable_error(
      game, name, restriction.cause,
      std::format("{}; or declare {} after it if it always has the "
                  "items of the game's start",
                  restriction.hint, format_api_call(game, ApiCall::fixed_size, source.name)));
}

void require_loadable_column(const AttachedDefinition& game, ColumnRef column_ref) {
  const DescribedTable& table = game.tables[column_ref.table];
  const layout::Column* source = table.find_source_column(column_ref.column);
  if (source == nullptr || source->is_derived) return;
  const ColumnInfo& column = game.schema[column_ref];
  if (column.name == table.source->item.derived_key) return;
  // A key that has no getter is written by its container.
  if (source->load_restriction || (source->get && !source->set)) {
    const std::string setter_hint =
        std::format("Give it a setter, and use {} for borrowed text",
                    format_api_call(game, ApiCall::describe_writable_text));
    const layout::LoadRestriction restriction =
        source->load_restriction.value_or(layout::LoadRestriction{
            "has no setter, is const, or is text that the game only borrows", setter_hint});
    throw_unloadable_error(
        game, game.schema.format_column_name(column_ref), restriction.cause,
        format_derived_hint(game, restriction,
                            source->name.empty() ? table.source->name : source->name));
  }
  const auto target = table.targets[column_ref.column];
  if (!source->needs_owner || !target || game.tables[*target].source->shared_type != nullptr)
    return;
  throw_unloadable_error(
      game, game.schema.format_column_name(column_ref),
      std::format("is a std::shared_ptr or std::weak_ptr into {}, where a load finds no owner",
                  column.target),
      std::format("Make {} a standard container of std::shared_ptr, or give 'pointer' a getter "
                  "and a setter for the raw pointer",
                  column.target));
}

}  // namespace

void require_loadable(const AttachedDefinition& game) {
  require_known_derived_name(game, game.state, std::nullopt);
  if (!game.is_restorable) return;
  for (std::size_t table = 0; table < game.tables.size(); ++table) {
    const TableInfo& info = game.schema.tables[table];
    if (info.kind != TableKind::described || is_auxiliary(info) || is_derived_table(game, table))
      continue;
    require_loadable_container(game, table);
    for (std::size_t column = 0; column < info.columns.size(); ++column)
      require_loadable_column(game, {table, column});
  }
}

}  // namespace mka::attached
