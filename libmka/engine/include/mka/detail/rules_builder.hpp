#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <mka/detail/definition_builder.hpp>
#include <mka/detail/rules.hpp>
#include <string>
#include <string_view>

namespace mka {

/// Collects a game's declarations at run time. `Game` is its typed interface; mods use it directly.
class RulesBuilder : public DefinitionBuilder {
 public:
  /// `overrides` replaces the defaults of the settings that the game declares later.
  explicit RulesBuilder(std::string game, Settings overrides = {});

  /// Sets the date of step 0 to `start`, and the duration of a step to `step_length`.
  void calendar(Date start, StepLength step_length = {});

  /// Adds a fixed or dynamic table. `info` lists only the game's own columns. A column with an
  /// `index_table` expands to one column for each row of that table.
  void add_table(TableInfo info, TableOptions options);
  void add_column(std::string_view table, ColumnInfo info);
  void add_relation(std::string name, std::string from, std::string to, ColumnInfo value,
                    bool is_frozen);
  /// `owner` is empty for a world variable. Only the type and target of `key` and `value` are used,
  /// and only if `kind` has that column.
  void add_variable(const std::string& owner, const std::string& name, VariableKind kind,
                    ColumnInfo key, ColumnInfo value, const std::string& mod = {});
  void add_routine(Routine routine);
  void add_mod(ModInfo mod);

  /// Returns the declarations so far, without the engine's internal tables.
  const Rules& get_declared_rules() const { return rules_; }

  /// Validates the declarations and schedules the stages. Throws `ErrorKind::usage` for an invalid
  /// declaration.
  std::shared_ptr<const Rules> finish() &&;

 protected:
  std::uint32_t get_declared_row(std::string_view table, std::string_view name) const;
  /// Each throws a usage error unless `table` has been declared with a `column` that takes `names`.
  void set_value_names(std::string_view table, std::string_view column, const EnumNames& names);
  void set_index_names(std::string_view table, std::string_view column, const EnumNames& names);

 private:
  Definition& get_definition() override { return rules_; }

  Rules rules_;
};

}  // namespace mka
