#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <mka/definition.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mka {

struct GameRequest;

/// The declarations that every game can make, on any engine: settings, versions and migrations.
class DefinitionBuilder {
 public:
  /// Each declares the setting `name` and returns its value. The first of `choices` is the default.
  /// Throws `ErrorKind::usage` if the value is not allowed, or `name` is already declared.
  std::int64_t setting(const std::string& name, std::int64_t default_value, std::int64_t min,
                       std::int64_t max, const std::string& help);
  std::string choice(const std::string& name, std::initializer_list<std::string_view> choices,
                     const std::string& help) {
    return choice(name, std::span(choices), help);
  }
  std::string choice(const std::string& name, std::span<const std::string_view> choices,
                     const std::string& help);
  /// Declares a free-text setting and returns its value. Files store it, so the value is untrusted.
  std::string text_setting(const std::string& name, const std::string& default_value,
                           const std::string& help);

  /// Sets the rules version. Increase it when the same commands give a different result: older
  /// recordings are then rejected.
  void rules_version(std::uint32_t version);
  /// Sets the game's release label, which its files store.
  void build(const std::string& label);
  /// Declares the `hash` of the data `name` that the rules were read from. A recording made with
  /// other data is rejected.
  void content(const std::string& name, std::uint64_t hash);

  void rename_table(std::string old_name, std::string new_name);
  void rename_column(std::string table, std::string old_name, std::string new_name);
  void rename_row(std::string table, std::string old_name, std::string new_name);
  /// Declares that references in older saves to the removed row `old_name` now point to
  /// `replacement`.
  void replace_row(std::string table, std::string old_name, std::string replacement);
  /// Lets a load discard the data that older saves have for the removed row `name`.
  void drop_row(std::string table, std::string name);
  /// Wherever an enum, variant, constant table or array index no longer has `old_name`, older saves
  /// get `new_name` in its place.
  void rename_value(std::string_view old_name, std::string_view new_name);
  /// Declares that the enum, constants or array of `column` only ever gained entries at the end, so
  /// that numbers which a save has no names for keep their meaning. With no `column`, it is for the
  /// array whose elements are the rows of `table`.
  void declare_appended(std::string table, std::string column = {});
  /// Gives `names` to the numbers 0, 1 and so on of `column`, or to its indices if it is an array,
  /// in saves that have no names for them. An empty `column` is as for `declare_appended`.
  void declare_former_names(std::string table, std::string column,
                            const std::vector<std::string>& names);
  /// Lets a load discard this table or column of older saves.
  void drop_table(std::string table);
  void drop_column(std::string table, std::string column);
  /// Appends a migration and increments the state version. The first converts version 1 to 2.
  void migration(std::string summary, std::function<void(Snapshot&)> apply);

  /// Runs `declarations` for `request`. For a new game, throws `ErrorKind::usage` for an undeclared
  /// setting. For a stored one, throws `ErrorKind::incompatible` for a value that is no longer
  /// allowed.
  void run_declarations(const GameRequest& request, const std::function<void()>& declarations);

 protected:
  /// `overrides` replaces the defaults of the settings that the game declares.
  explicit DefinitionBuilder(Settings overrides) : overrides_(std::move(overrides)) {}
  ~DefinitionBuilder() = default;

  virtual Definition& get_definition() = 0;
  void add_migration(std::string summary, std::function<void(StateEditor&)> apply);
  /// Records the game's compiler. Pass `MKA_COMPILER` from one of the game's translation units.
  void set_compiler(const char* compiler);

 private:
  std::string declare_setting(SettingInfo info);

  void update_build_label();

  Settings overrides_;
  std::string game_build_;
};

}  // namespace mka
