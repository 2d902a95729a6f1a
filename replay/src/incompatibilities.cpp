#include <algorithm>
#include <format>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/identity_diff.hpp>
#include <mka/internal/schema_diff.hpp>
#include <mka/internal/text.hpp>
#include <mka/replay/player.hpp>
#include <utility>

namespace mka {
namespace {

constexpr std::size_t max_listed_incompatibilities = 8;

struct GameDescription {
  const Identity& identity;
  const Schema& schema;
  const Calendar& calendar;
  std::span<const ValueRename> value_renames = {};
};

/// Lists the differences that prevent `current` from replaying a recording of `required`.
class IncompatibilityList {
 public:
  IncompatibilityList(GameDescription required, GameDescription current) {
    const IdentityDiff diff = compare_identities(required.identity, current.identity);
    compare_mods(diff.mods);
    // If the mods differ, their columns would only repeat that difference.
    const bool has_same_mods = messages.empty();
    compare_identity_fields(required.identity, current.identity, diff);
    if (required.calendar != current.calendar) add("its start date or step length differs");
    if (has_same_mods) compare_schemas(required.schema, current.schema, current.value_renames);
  }

  std::vector<std::string> messages;

 private:
  void add(std::string message) { messages.push_back(std::move(message)); }

  void compare_mods(std::span<const ModDifference> differences) {
    using enum ModDifference::Kind;
    const auto format_mod = [](const ModInfo& mod) {
      return std::format("mod {} {} (content {})", mod.name, mod.version, hash_text(mod.hash));
    };
    for (const ModDifference& difference : differences) {
      if (difference.is_cosmetic()) continue;
      const std::string mod = format_mod(difference.get_mod());
      const auto kind = difference.kind;
      if (kind == missing) add("it needs " + mod + ", which this game lacks");
      if (kind == changed) add("it needs " + mod + ", not " + format_mod(*difference.current));
      if (kind == moved) add(mod + " has a different position in this game");
      if (kind == extra) add("it was made without " + mod);
    }
  }

  void compare_identity_fields(const Identity& recorded, const Identity& current,
                               const IdentityDiff& diff) {
    const auto compare = [this](std::string_view label, const auto& required, const auto& actual) {
      if (required != actual)
        this->add(std::format("it needs {} {}, not {}", label, required, actual));
    };
    compare("the game", recorded.game, current.game);
    compare("rules version", recorded.rules_version, current.rules_version);
    compare("state version", recorded.state_version, current.state_version);
    for (const auto& [name, stored, current_value] : diff.content) {
      if (stored) {
        compare("content " + name, *stored, current_value.value_or("none"));
      } else {
        add("it was made without content " + name);
      }
    }
    for (const auto& [name, stored, current_value] : diff.settings) {
      if (stored && current_value) compare("setting " + name + " =", *stored, *current_value);
    }
  }

  /// Reports `match` under `label` if it is missing, extra or moved, since order can affect the
  /// simulation. Returns whether both schemas have it.
  bool compare_position(const SchemaMatch& match, const std::string& label) {
    using enum SchemaDifference;
    if (match.has(missing)) add("it needs " + label + ", which this game lacks");
    if (match.has(extra)) add("it was made without " + label);
    if (match.has(moved)) add(label + " has a different position in this game");
    return !match.has(missing) && !match.has(extra);
  }

  void compare_columns(std::string_view noun, const SchemaMatch& owner,
                       std::span<const ColumnInfo> recorded, std::span<const ColumnInfo> current) {
    for (const SchemaMatch& column : owner.columns) {
      const std::string label = std::format("{} {}.{}", noun, owner.name, column.name);
      if (!compare_position(column, label)) continue;
      if (column.has(SchemaDifference::type)) {
        add(std::format("it needs {} as {}, not {}", label,
                        format_field_type(recorded[column.stored_index]),
                        format_field_type(current[column.current_index])));
      } else if (column.has(SchemaDifference::numbering)) {
        add("the enum of " + label + " is numbered differently in this game");
      } else if (column.has(SchemaDifference::target) || column.has(SchemaDifference::attributes)) {
        add(label + " is declared differently in this game");
      }
    }
  }

  void compare_schemas(Schema recorded, Schema current, std::span<const ValueRename> renames) {
    // Format 2 has no auxiliary tables. Where one is not empty, the fingerprints differ.
    if (std::ranges::none_of(recorded.tables, is_auxiliary))
      std::erase_if(current.tables, is_auxiliary);
    for (Schema* schema : {&recorded, &current}) {
      for (TableInfo& table : schema->tables)
        std::erase_if(table.columns, [](const ColumnInfo& column) { return column.local; });
    }
    const SchemaDiff diff = diff_schemas(recorded, current, renames);
    for (const SchemaMatch& table : diff.tables) {
      const std::string label = std::format("table {}", table.name);
      if (!compare_position(table, label)) continue;
      const TableInfo& recorded_table = recorded.tables[table.stored_index];
      const TableInfo& current_table = current.tables[table.current_index];
      if (table.has(SchemaDifference::kind)) add(label + " has a different kind in this game");
      if (are_names_different(recorded_table.row_names, current_table.row_names))
        add(label + " has different row names in this game");
      compare_columns("column", table, recorded_table.columns, current_table.columns);
    }
    for (const SchemaMatch& command : diff.commands) {
      if (!compare_position(command, std::format("command {}", command.name))) continue;
      compare_columns("field", command, recorded.commands[command.stored_index].fields,
                      current.commands[command.current_index].fields);
    }
  }
};

NextStep suggest_next_step(const Identity& recorded, const Identity& current) {
  if (!std::ranges::all_of(compare_identities(recorded, current).mods,
                           &ModDifference::is_cosmetic)) {
    return {"Provide the mods that it was made with", Advice::give_mods};
  }
  if (recorded.content == current.content)
    return {"Use the build that made it: " + recorded.build, Advice::use_original_program};
  const std::string content = "Give the game the content that it was made with, and no other";
  const bool has_same_versions = recorded.rules_version == current.rules_version &&
                                 recorded.state_version == current.state_version;
  return {has_same_versions ? content : content + ", in the build that made it: " + recorded.build,
          Advice::use_original_program};
}

}  // namespace

std::vector<std::string> find_incompatibilities(const Identity& identity, const Schema& schema,
                                                const Calendar& calendar, const Definition& rules) {
  return IncompatibilityList({identity, schema, calendar},
                             {rules.identity, rules.schema, rules.calendar, rules.value_renames})
      .messages;
}

std::vector<std::string> find_incompatibilities(const Recording& recording,
                                                const Definition& rules) {
  return find_incompatibilities(recording.get_identity(), recording.get_schema(),
                                recording.get_start_clock().calendar, rules);
}

std::vector<std::string> find_incompatibilities(const Recording& recording,
                                                const Recording& other) {
  return IncompatibilityList(
             {recording.get_identity(), recording.get_schema(),
              recording.get_start_clock().calendar},
             {other.get_identity(), other.get_schema(), other.get_start_clock().calendar})
      .messages;
}

std::string format_incompatibilities(std::vector<std::string> incompatibilities) {
  if (incompatibilities.size() > max_listed_incompatibilities) {
    const std::size_t omitted_count = incompatibilities.size() - max_listed_incompatibilities;
    incompatibilities.resize(max_listed_incompatibilities);
    incompatibilities.push_back(format_omitted(omitted_count));
  }
  return join_strings(incompatibilities, "; ");
}

void require_replayable(const Recording& recording, const Definition& rules) {
  std::vector<std::string> incompatibilities = find_incompatibilities(recording, rules);
  if (incompatibilities.empty()) return;
  throw Error(ErrorKind::incompatible,
              "the recording is incompatible with this game: " +
                  format_incompatibilities(std::move(incompatibilities)),
              suggest_next_step(recording.get_identity(), rules.identity), recording.get_name());
}

std::shared_ptr<const Definition> definition_for(const Recording& recording,
                                                 const Catalog& catalog) try {
  auto rules = catalog.define(recording.get_identity());
  require_replayable(recording, *rules);
  return rules;
} catch (const Error& error) {
  throw error.with_file(recording.get_name());
}

}  // namespace mka
