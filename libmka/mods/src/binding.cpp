#include "binding.hpp"

#include <algorithm>
#include <format>
#include <mka/detail/core/random_stream.hpp>
#include <mka/error.hpp>
#include <utility>

#include <mka/internal/names.hpp>
#include <mka/internal/text.hpp>

namespace mka::mods {
namespace {

class Binder {
 public:
  Binder(const Schema& schema, const Manifest& manifest, const Formula& formula)
      : schema_(schema), manifest_(manifest), formula_(formula) {}

  Binding bind() {
    get_entity_table(schema_, formula_.table);
    add_requirement(AccessKind::entities, formula_.table);
    std::vector<BoundSlot> slots;
    for (const Slot& slot : formula_.inputs) slots.push_back(bind_input(slot));
    for (const Slot& slot : formula_.outputs) slots.push_back(bind_output(slot));
    return {formula_.table, std::move(requirements_), std::move(slots), formula_.inputs.size()};
  }

 private:
  std::size_t add_requirement(AccessKind access, const std::string& table,
                              const std::string& name = {}) {
    const auto existing = std::ranges::find_if(requirements_, [&](const AccessRequirement& other) {
      return other.access == access && other.table == table && other.name == name;
    });
    if (existing != requirements_.end())
      return static_cast<std::size_t>(existing - requirements_.begin());
    requirements_.push_back({access, table, name});
    return requirements_.size() - 1;
  }

  const ColumnInfo& get_column(const std::string& table, const std::string& name) const {
    return schema_[schema_.column_named(table, name)];
  }

  static void validate_type(const std::string& owner, const Slot& slot, std::string_view actual) {
    const auto declared_type = slot.kind == Slot::Kind::flag ? "flag" : get_type_name(slot.type);
    if (declared_type == actual) return;
    throw_manifest_error(
        std::format("{}.{} has the type {}, not {}", owner, slot.name, actual, declared_type));
  }

  const ColumnInfo& get_typed_column(const std::string& table, const Slot& slot) const {
    const ColumnInfo& info = get_column(table, slot.name);
    validate_type(table, slot, get_type_name(info.type));
    return info;
  }

  /// Returns the name of the variable's table.
  std::string resolve_variable(const std::string& owner, const Slot& slot) const {
    std::string name = format_variable_table_name(owner, slot.name);
    const std::string owner_name = owner.empty() ? "world" : owner;
    std::vector<RecordInfo> others;
    for (const TableInfo& table : schema_.tables) {
      if (table.kind != TableKind::variable || table.owner != owner) continue;
      others.push_back({table.name.substr(owner_name.size() + 1)});
      if (table.name != name) continue;
      if (table.get_key_column_count() > 1) {
        throw_manifest_error(std::format(
            "{}.{} is a list or map, and a formula takes single values", owner_name, slot.name));
      }
      const bool is_flag = table.variable == VariableKind::flag;
      validate_type(owner_name, slot, is_flag ? "flag" : get_type_name(table.columns.back().type));
      return name;
    }
    throw_manifest_error(std::format("{} has no variable '{}'", owner_name, slot.name),
                         "Its variables are: " + format_name_list(others));
  }

  std::size_t bind_column_read(const std::string& table, const Slot& slot) {
    if (get_typed_column(table, slot).local) {
      throw_manifest_error(
          std::format("{}.{} is local, so no formula can read it", table, slot.name));
    }
    const bool is_written =
        table == formula_.table && std::ranges::any_of(formula_.outputs, [&](const Slot& output) {
          return output.kind == Slot::Kind::column && output.name == slot.name;
        });
    if (is_written && !slot.references.empty()) {
      throw_manifest_error(std::format("it reads {}.{} of other rows while it writes that column",
                                       join_strings(slot.references, "."), slot.name),
                           "Write to another column, and copy that back in a second formula");
    }
    return add_requirement(is_written ? AccessKind::write : AccessKind::read, table, slot.name);
  }

  /// Adds a hop for each reference of the input, and returns the table that the last one refers to.
  std::string follow_references(BoundSlot& bound) {
    std::string table = formula_.table;
    for (const std::string& name : bound.slot.references) {
      const ColumnInfo& reference = get_column(table, name);
      if (reference.target.empty())
        throw_manifest_error(std::format("{}.{} is not a reference", table, name));
      bound.hops.push_back({add_requirement(AccessKind::read, table, name),
                            add_requirement(AccessKind::entities, reference.target),
                            reference.type == Type::id});
      table = reference.target;
    }
    return table;
  }

  BoundSlot bind_input(const Slot& slot) {
    BoundSlot bound{slot};
    if (slot.kind == Slot::Kind::column) {
      bound.requirement_index = bind_column_read(follow_references(bound), slot);
    } else if (slot.is_variable()) {
      bound.is_world_variable = slot.references == std::vector<std::string>{"world"};
      bound.requirement_index = add_requirement(
          AccessKind::read_keyed,
          resolve_variable(bound.is_world_variable ? "" : follow_references(bound), slot));
    } else if (slot.kind == Slot::Kind::random) {
      // The prefix separates the mod's streams from those of the game and of other mods.
      const std::string stream = manifest_.name + "." + slot.name;
      bound.requirement_index = add_requirement(AccessKind::random, {}, stream);
      bound.stream_key = core::compute_stream_key(stream, formula_.table);
    }
    return bound;
  }

  BoundSlot bind_output(const Slot& slot) {
    const bool is_local = !slot.is_variable() && get_typed_column(formula_.table, slot).local;
    if (manifest_.is_cosmetic && !is_local) {
      throw_manifest_error(
          std::format("a cosmetic mod may write only local columns, and {}.{} is game state",
                      formula_.table, slot.name));
    }
    return {slot,
            {},
            slot.is_variable()
                ? add_requirement(AccessKind::write_keyed, resolve_variable(formula_.table, slot))
                : add_requirement(AccessKind::write, formula_.table, slot.name)};
  }

  const Schema& schema_;
  const Manifest& manifest_;
  const Formula& formula_;
  std::vector<AccessRequirement> requirements_;
};

}  // namespace

const TableInfo& get_entity_table(const Schema& schema, const std::string& name) {
  const TableInfo& table = schema.tables[schema.table_named(name)];
  if (!table.is_entity_table())
    throw_manifest_error(std::format("'{}' is not a fixed or dynamic table", name));
  return table;
}

Binding bind_formula(const Schema& schema, const Manifest& manifest, const Formula& formula) {
  try {
    return Binder(schema, manifest, formula).bind();
  } catch (const Error& error) {
    throw_manifest_error(std::format("in formula '{}', {}", formula.name, error.cause()),
                         error.next_step());
  }
}

}  // namespace mka::mods
