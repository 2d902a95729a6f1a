#include <algorithm>
#include <format>
#include <mka/catalog.hpp>
#include <mka/detail/definition_builder.hpp>
#include <mka/detail/state/editor.hpp>
#include <mka/error.hpp>
#include <mka/internal/names.hpp>
#include <mka/internal/numbers.hpp>
#include <mka/internal/platform/float_mode.hpp>

namespace mka {
namespace {

[[noreturn]] void throw_setting_error(const SettingInfo& info, const std::string& value) {
  throw Error(ErrorKind::usage, std::format("setting '{}' cannot be '{}'", info.name, value),
              "Use " + info.allowed);
}

}  // namespace

std::string DefinitionBuilder::declare_setting(SettingInfo info) {
  if (find_index_by_name(get_definition().settings, info.name)) {
    throw Error(ErrorKind::usage, std::format("setting '{}' is declared twice", info.name));
  }
  const auto overrides = overrides_.find(info.name);
  std::string value = overrides == overrides_.end() ? info.default_value : overrides->second;
  get_definition().identity.settings[info.name] = value;
  get_definition().settings.push_back(std::move(info));
  return value;
}

std::int64_t DefinitionBuilder::setting(const std::string& name, std::int64_t default_value,
                                        std::int64_t min, std::int64_t max,
                                        const std::string& help) {
  const std::string text = declare_setting(
      {name, std::to_string(default_value), std::format("{} to {}", min, max), help});
  const auto value = parse_decimal<std::int64_t>(text);
  if (!value || *value < min || *value > max)
    throw_setting_error(get_definition().settings.back(), text);
  get_definition().identity.settings[name] = std::to_string(*value);
  return *value;
}

std::string DefinitionBuilder::choice(const std::string& name,
                                      std::span<const std::string_view> choices,
                                      const std::string& help) {
  std::string allowed;
  for (const std::string_view& choice : choices) {
    if (!allowed.empty()) allowed += &choice == &choices.back() ? " or " : ", ";
    allowed += choice;
  }
  std::string text = declare_setting(
      {name, std::string(std::empty(choices) ? "" : *choices.begin()), allowed, help});
  if (!std::ranges::contains(choices, text))
    throw_setting_error(get_definition().settings.back(), text);
  return text;
}

std::string DefinitionBuilder::text_setting(const std::string& name,
                                            const std::string& default_value,
                                            const std::string& help) {
  return declare_setting({name, default_value, "any text", help});
}

void DefinitionBuilder::rules_version(std::uint32_t version) {
  get_definition().identity.rules_version = version;
}
void DefinitionBuilder::build(const std::string& label) {
  get_definition().identity.release = label;
  update_build_label();
}
void DefinitionBuilder::set_compiler(const char* compiler) {
  if (!game_build_.empty()) return;
  game_build_ = format_game_build(compiler);
  update_build_label();
}
void DefinitionBuilder::update_build_label() {
  Identity& identity = get_definition().identity;
  identity.build = (identity.release.empty() ? "" : identity.release + ", ") +
                   (game_build_.empty() ? format_engine_build() : game_build_);
}
void DefinitionBuilder::content(const std::string& name, std::uint64_t hash) {
  get_definition().identity.content[name] = hash;
}

void DefinitionBuilder::rename_table(std::string old_name, std::string new_name) {
  get_definition().renames.push_back({std::move(old_name), {}, std::move(new_name)});
}

void DefinitionBuilder::rename_column(std::string table, std::string old_name,
                                      std::string new_name) {
  get_definition().renames.push_back({std::move(table), std::move(old_name), std::move(new_name)});
}

void DefinitionBuilder::rename_row(std::string table, std::string old_name, std::string new_name) {
  get_definition().row_renames.push_back(
      {std::move(table), std::move(old_name), std::move(new_name)});
}

void DefinitionBuilder::replace_row(std::string table, std::string old_name,
                                    std::string replacement) {
  get_definition().row_replacements.push_back(
      {std::move(table), std::move(old_name), std::move(replacement)});
}

void DefinitionBuilder::drop_row(std::string table, std::string name) {
  replace_row(std::move(table), std::move(name), {});
}

void DefinitionBuilder::rename_value(std::string_view old_name, std::string_view new_name) {
  get_definition().value_renames.push_back({to_value_name(old_name), to_value_name(new_name)});
}

void DefinitionBuilder::declare_appended(std::string table, std::string column) {
  declare_former_names(std::move(table), std::move(column), {});
}

void DefinitionBuilder::declare_former_names(std::string table, std::string column,
                                             const std::vector<std::string>& names) {
  get_definition().former_numberings.push_back(
      {std::move(table), std::move(column), make_enum_names(names)});
}

void DefinitionBuilder::drop_table(std::string table) { rename_table(std::move(table), {}); }

void DefinitionBuilder::drop_column(std::string table, std::string column) {
  rename_column(std::move(table), std::move(column), {});
}

void DefinitionBuilder::migration(std::string summary, std::function<void(Snapshot&)> apply) {
  add_migration(std::move(summary),
                [apply = std::move(apply)](StateEditor& editor) { apply(editor.get_snapshot()); });
}

void DefinitionBuilder::add_migration(std::string summary,
                                      std::function<void(StateEditor&)> apply) {
  get_definition().migrations.push_back(
      {get_definition().identity.state_version++, std::move(summary), std::move(apply)});
}

void DefinitionBuilder::run_declarations(const GameRequest& request,
                                         const std::function<void()>& declarations) {
  get_definition().identity.uses_format2_rules =
      request.stored != nullptr && request.stored->uses_format2_rules;
  try {
    const DefaultFloatMode float_mode;
    declarations();
  } catch (const Error& error) {
    if (request.stored == nullptr || error.kind() != ErrorKind::usage) throw;
    throw Error(ErrorKind::incompatible, error.cause(),
                {format_original_program_hint(*request.stored), Advice::use_original_program});
  }
  if (request.stored != nullptr) return;
  for (const auto& setting : overrides_) {
    if (find_index_by_name(get_definition().settings, setting.first)) continue;
    throw Error(ErrorKind::usage,
                std::format("{} has no setting '{}'", request.name, setting.first),
                "Its settings are: " + format_name_list(get_definition().settings));
  }
}

}  // namespace mka
