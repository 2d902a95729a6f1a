#include "manifest.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/text.hpp>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <utility>

#include <mka/internal/names.hpp>

namespace mka::mods {
namespace {

using Json = nlohmann::json;
using StringList = std::initializer_list<std::string_view>;

constexpr int max_nesting = 8;
constexpr std::size_t max_list_items = 256;
constexpr std::size_t max_references = 4;
constexpr std::size_t max_version_bytes = 64;
constexpr std::uint32_t max_upper_bound = 0x7fff'ffff;

Json parse_json(std::string_view text) {
  std::vector<std::set<std::string>> keys;
  const auto validate_event = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > max_nesting)
      throw_manifest_error(std::format("it is nested more than {} deep", max_nesting));
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      throw_manifest_error(std::format("the key '{}' is given twice", value.get<std::string>()));
    }
    return true;
  };
  try {
    return Json::parse(text, validate_event, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw_manifest_error(
        std::format("it is not JSON: {}", message.substr(message.find(' ') + 1, 300)));
  }
}

/// A JSON object with its path in the manifest, such as "formulas[0].inputs[2]", for error
/// messages.
class ManifestObject {
 public:
  ManifestObject(const Json& json, std::string path) : json_(json), path_(std::move(path)) {
    if (!json.is_object()) throw_manifest_error(get_description() + " must be an object");
  }

  std::string get_description() const { return path_.empty() ? "the manifest" : path_; }
  bool has_key(const char* key) const { return json_.contains(key); }

  [[noreturn]] void throw_value_error(const char* key, const std::string& rule) const {
    throw_manifest_error(std::format("{} {}", get_key_path(key), rule));
  }

  void validate_keys(StringList keys) const {
    for (const auto& item : json_.items()) {
      if (std::ranges::contains(keys, item.key())) continue;
      throw_manifest_error(std::format("{} can't have the key '{}'", get_description(), item.key()),
                           "Its keys are: " + join_strings(keys, ", "));
    }
  }

  std::string get_string(const char* key) const {
    if (!get_value(key).is_string()) throw_value_error(key, "must be a string");
    return get_value(key).get<std::string>();
  }

  std::string get_name(const char* key) const { return validate_name(key, get_string(key)); }

  std::string validate_name(const char* key, std::string name) const {
    if (is_valid_name(name)) return name;
    throw_value_error(
        key, std::format("has '{}', but a name is up to {} ASCII letters, digits and '_', and "
                         "doesn't start with a digit",
                         name, max_name_bytes));
  }

  /// Returns the index of the value of `key` in `choices`.
  std::size_t get_choice_index(const char* key, std::span<const std::string_view> choices) const {
    const auto found = std::ranges::find(choices, get_string(key));
    if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
    throw_value_error(key, std::format("is '{}', but must be one of: {}", get_string(key),
                                       join_strings(choices, ", ")));
  }

  bool get_boolean(const char* key, bool fallback) const {
    if (!has_key(key)) return fallback;
    if (!get_value(key).is_boolean()) throw_value_error(key, "must be true or false");
    return get_value(key).get<bool>();
  }

  std::uint32_t get_positive_integer(const char* key, std::uint32_t max) const {
    const auto value =
        get_value(key).is_number_unsigned() ? get_value(key).get<std::uint64_t>() : 0;
    if (value < 1 || value > max)
      throw_value_error(key, std::format("must be an integer from 1 to {}", max));
    return static_cast<std::uint32_t>(value);
  }

  std::vector<ManifestObject> get_objects(const char* key, std::size_t max = max_list_items) const {
    std::vector<ManifestObject> items;
    if (!has_key(key)) return items;
    if (!get_value(key).is_array() || get_value(key).size() > max) {
      throw_value_error(key, std::format("must be a list of at most {} items", max));
    }
    for (const Json& item : get_value(key)) {
      items.emplace_back(item, std::format("{}[{}]", get_key_path(key), items.size()));
    }
    return items;
  }

 private:
  std::string get_key_path(const char* key) const {
    return path_.empty() ? key : path_ + "." + key;
  }

  const Json& get_value(const char* key) const {
    if (!has_key(key))
      throw_manifest_error(std::format("{} lacks the key '{}'", get_description(), key));
    return json_.at(key);
  }

  const Json& json_;
  std::string path_;
};

/// Returns a scalar type, `ref` or `id` if `allow_references`, or nothing for a flag.
std::optional<Type> read_type(const ManifestObject& object, bool allow_references,
                              bool allow_flag) {
  std::vector<std::string_view> names;
  for (const TypeTraits& type : cell_type_traits) {
    const bool is_reference = type.value == Type::ref || type.value == Type::id;
    if (type.is_scalar || (allow_references && is_reference)) names.push_back(type.name);
  }
  if (allow_flag) names.emplace_back("flag");
  return parse_type(names[object.get_choice_index("type", names)]);
}

StateDeclaration read_declaration(const ManifestObject& object, bool is_variable) {
  const auto type = read_type(object, /*allow_references=*/false, is_variable);
  return {object.get_name("table"), {object.get_name("name"), type.value_or(Type::u8)}, !type};
}

Slot read_state_slot(const ManifestObject& object, bool allow_references) {
  const bool is_variable = object.has_key("variable");
  const char* key = is_variable ? "variable" : "column";
  object.validate_keys({key, "type"});
  Slot slot{is_variable ? Slot::Kind::variable : Slot::Kind::column};
  std::string path = object.get_string(key);
  for (std::size_t dot = 0; (dot = path.find('.')) != std::string::npos; path.erase(0, dot + 1)) {
    if (slot.references.size() == max_references) {
      object.throw_value_error(key,
                               std::format("goes through more than {} references", max_references));
    }
    slot.references.push_back(object.validate_name(key, path.substr(0, dot)));
  }
  slot.name = object.validate_name(key, path);
  const auto type = read_type(object, allow_references, is_variable);
  slot.type = type.value_or(Type::u32);
  if (!type) slot.kind = Slot::Kind::flag;
  return slot;
}

Slot read_input(const ManifestObject& object) {
  if (object.has_key("column") || object.has_key("variable"))
    return read_state_slot(object, /*allow_references=*/true);
  if (object.has_key("random")) {
    object.validate_keys({"random", "below"});
    return {Slot::Kind::random,
            {},
            object.get_name("random"),
            Type::u32,
            object.get_positive_integer("below", max_upper_bound)};
  }
  if (!object.has_key("clock")) {
    throw_manifest_error(object.get_description() +
                         " needs one of the keys column, variable, clock or random");
  }
  object.validate_keys({"clock"});
  const std::array<Slot, 3> clocks{{{Slot::Kind::step, {}, "step", Type::u64},
                                    {Slot::Kind::date, {}, "date", Type::date},
                                    {Slot::Kind::days, {}, "days", Type::i32}}};
  return clocks[object.get_choice_index("clock", StringList{"step", "date", "days"})];
}

Formula read_formula(const ManifestObject& object) {
  object.validate_keys({"name", "table", "every", "inputs", "outputs"});
  constexpr std::array periods{Every::step, Every::day, Every::week, Every::month, Every::year};
  const auto every =
      object.get_choice_index("every", StringList{"step", "day", "week", "month", "year"});
  Formula formula{object.get_name("name"), object.get_name("table"), periods[every]};
  for (const ManifestObject& input : object.get_objects("inputs", max_inputs)) {
    formula.inputs.push_back(read_input(input));
  }
  for (const ManifestObject& output : object.get_objects("outputs", max_outputs)) {
    Slot slot = read_state_slot(output, /*allow_references=*/false);
    if (!slot.references.empty())
      throw_manifest_error(output.get_description() + " must belong to the formula's own row");
    if (std::ranges::contains(formula.outputs, slot))
      throw_manifest_error(output.get_description() + " is given twice");
    formula.outputs.push_back(std::move(slot));
  }
  if (formula.outputs.empty())
    throw_manifest_error(object.get_description() + " needs at least one item in 'outputs'");
  return formula;
}

void read_metadata(const ManifestObject& root, Manifest& manifest) {
  manifest.name = root.get_name("name");
  manifest.version = root.get_string("version");
  if (manifest.version.empty() || manifest.version.size() > max_version_bytes ||
      !std::ranges::all_of(manifest.version, [](char c) { return c >= ' ' && c <= '~'; })) {
    root.throw_value_error(
        "version", std::format("must be 1 to {} printable ASCII characters", max_version_bytes));
  }
  if (root.has_key("game")) manifest.game = root.get_string("game");
  if (root.has_key("description")) root.get_string("description");
  manifest.is_cosmetic = root.get_boolean("cosmetic", false);
  manifest.module = root.get_string("module");
  if (manifest.module.find_first_of(std::string_view("/\\:\0", 4)) != std::string::npos ||
      !(manifest.module.ends_with(".wasm") || manifest.module.ends_with(".wat"))) {
    root.throw_value_error("module", "must name a .wasm or .wat file in the mod's own directory");
  }
}

}  // namespace

void throw_manifest_error(const std::string& cause, std::string next_step) {
  throw Error(ErrorKind::usage, cause, std::move(next_step));
}

std::vector<Slot> Formula::get_slots() const {
  std::vector<Slot> all = inputs;
  all.append_range(outputs);
  return all;
}

Manifest parse_manifest(std::string_view text) {
  const Json json = parse_json(text);
  const ManifestObject root(json, {});
  if (root.has_key("format") && root.get_positive_integer("format", max_upper_bound) > 1) {
    throw Error(ErrorKind::incompatible, "its format is newer than 1, which this program reads",
                "Use a newer program");
  }
  root.validate_keys({"format", "name", "version", "description", "game", "cosmetic", "module",
                      "columns", "variables", "formulas"});
  Manifest manifest;
  read_metadata(root, manifest);
  for (const ManifestObject& object : root.get_objects("columns")) {
    object.validate_keys({"table", "name", "type", "local"});
    ColumnInfo& column = manifest.columns.emplace_back(read_declaration(object, false)).info;
    column.local = object.get_boolean("local", manifest.is_cosmetic);
    column.mod = manifest.name;
    if (manifest.is_cosmetic && !column.local)
      object.throw_value_error("local", "must be true in a cosmetic mod");
  }
  for (const ManifestObject& object : root.get_objects("variables")) {
    if (manifest.is_cosmetic)
      throw_manifest_error("a cosmetic mod can't add variables, which are game state");
    object.validate_keys({"table", "name", "type"});
    manifest.variables.push_back(read_declaration(object, true));
  }
  for (const ManifestObject& object : root.get_objects("formulas")) {
    Formula formula = read_formula(object);
    if (find_index_by_name(manifest.formulas, formula.name)) {
      throw_manifest_error(std::format("two formulas are named '{}'", formula.name));
    }
    manifest.formulas.push_back(std::move(formula));
  }
  if (manifest.formulas.empty())
    throw_manifest_error("the manifest needs at least one item in 'formulas'");
  manifest.canonical_json = json.dump();
  return manifest;
}

}  // namespace mka::mods
