#include "rules/planner.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <set>
#include <tuple>

namespace mka {
namespace {

template <class Item>
void sort_unique(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

/// Validates one routine's access requirements and computes its access set. The caller adds the
/// routine's name to any error.
class AccessSetBuilder {
 public:
  AccessSetBuilder(const Rules& rules, const Routine& routine)
      : rules_(rules), schema_(rules.schema), routine_(routine) {}

  AccessSet build() {
    if (!is_valid_name(routine_.name))
      throw_usage_error("its name must be letters, digits and '_'");
    if (!routine_.run) throw_usage_error("it has no function to run");
    if (is_batched()) get_entity_table(routine_.table);
    for (const AccessRequirement& requirement : routine_.requirements) {
      if (!is_access_allowed(routine_.role, is_batched(), requirement.access))
        throw_usage_error(
            std::format("it declares an access to '{}' that its role doesn't allow",
                        requirement.name.empty() ? requirement.table : requirement.name));
      add_requirement(requirement);
    }
    for (const ColumnRef column : written_in_batches_) {
      if (std::ranges::count(access_set_.reads, column) +
              std::ranges::count(written_in_batches_, column) >
          1) {
        throw_usage_error(schema_.format_column_name(column) +
                          " is written, so no other parameter may access it");
      }
    }
    for (const Routine* handler : handlers_) {
      const AccessSet handler_access = AccessSetBuilder(rules_, *handler).build();
      access_set_.reads.append_range(handler_access.reads);
      access_set_.writes.append_range(handler_access.writes);
      access_set_.creates_in.append_range(handler_access.creates_in);
      access_set_.destroys_in.append_range(handler_access.destroys_in);
    }
    sort_unique(access_set_.reads);
    sort_unique(access_set_.writes);
    sort_unique(access_set_.creates_in);
    sort_unique(access_set_.destroys_in);
    const auto local_count = std::ranges::count_if(
        access_set_.writes, [&](ColumnRef column_ref) { return schema_[column_ref].local; });
    if (local_count > 0 && (local_count != std::ssize(access_set_.writes) ||
                            !access_set_.destroys_in.empty() || sends_records_)) {
      throw_usage_error("it writes a local column, so it may change nothing else");
    }
    return access_set_;
  }

 private:
  [[noreturn]] static void throw_usage_error(const std::string& cause) {
    throw Error(ErrorKind::usage, cause);
  }

  bool is_batched() const { return !routine_.table.empty(); }

  std::size_t get_entity_table(const std::string& name) const {
    const std::size_t table = schema_.table_named(name);
    if (!schema_.tables[table].is_entity_table())
      throw_usage_error(std::format("'{}' is not a fixed or dynamic table", name));
    return table;
  }

  std::size_t get_dynamic_table(const std::string& name) const {
    const std::size_t table = schema_.table_named(name);
    if (schema_.tables[table].kind != TableKind::dynamic)
      throw_usage_error(std::format("'{}' is not dynamic", name));
    return table;
  }

  ColumnRef resolve_column(const AccessRequirement& requirement) const {
    get_entity_table(requirement.table);
    const ColumnRef column_ref = schema_.column_named(requirement.table, requirement.name);
    validate_column_type(schema_, column_ref, requirement.type);
    const bool is_write =
        requirement.access == AccessKind::write || requirement.access == AccessKind::write_some;
    if (schema_[column_ref].local && !is_write)
      throw_usage_error(schema_.format_column_name(column_ref) +
                        " is local, so no routine can read it");
    return column_ref;
  }

  /// The group key `key` relates two tables. Returns the one that the system doesn't iterate over.
  const std::string& get_related_table(const AccessRequirement& key) const {
    const ColumnInfo& column = schema_[resolve_column(key)];
    if (!column.group_key || column.type != Type::ref || column.target == key.table)
      throw_usage_error(key.name + " is not a group key with a Ref to another table");
    if (routine_.table != key.table && routine_.table != column.target) {
      throw_usage_error(std::format("OwnGroups of {}.{} is for a system over {} or {}, not over {}",
                                    key.table, key.name, key.table, column.target, routine_.table));
    }
    return routine_.table == key.table ? column.target : key.table;
  }

  bool has_own_groups_for(const std::string& table) const {
    return std::ranges::any_of(routine_.requirements, [&](const AccessRequirement& requirement) {
      return requirement.access == AccessKind::own_groups &&
             get_related_table(requirement) == table;
    });
  }

  void add_write(const AccessRequirement& requirement) {
    const ColumnRef column_ref = resolve_column(requirement);
    const bool is_fixed = schema_.tables[column_ref.table].kind == TableKind::fixed;
    if (is_fixed ? schema_[column_ref].group_key && routine_.role != Role::start
                 : column_ref.column == 0) {
      throw_usage_error(schema_.format_column_name(column_ref) +
                        " is an id or a fixed table's group key, which can't be changed");
    }
    if (is_batched() && requirement.table != routine_.table)
      throw_usage_error(schema_.format_column_name(column_ref) +
                        " is not in the table of its rows");
    if (is_batched()) written_in_batches_.push_back(column_ref);
    access_set_.writes.push_back(column_ref);
  }

  void add_table_columns(std::vector<ColumnRef>& columns, std::size_t table) const {
    for (std::size_t column = 0; column < schema_.tables[table].columns.size(); ++column) {
      columns.push_back({table, column});
    }
  }

  void add_keyed_access(const AccessRequirement& requirement) {
    const auto table = schema_.find(requirement.table);
    const bool is_timer = requirement.access == AccessKind::set_timer;
    if (!table || !schema_.tables[*table].is_keyed() ||
        (schema_.tables[*table].kind == TableKind::timer) != is_timer) {
      throw_usage_error(std::format("'{}' is not a declared {}", requirement.table,
                                    is_timer ? "timer" : "variable or relation"));
    }
    if (requirement.access == AccessKind::read_keyed)
      return add_table_columns(access_set_.reads, *table);
    if (rules_.table_options[*table].frozen && routine_.role != Role::start) {
      throw_usage_error(
          std::format("'{}' is frozen, so only a start routine can write it", requirement.table));
    }
    add_table_columns(access_set_.writes, *table);
    if (is_timer) access_set_.writes.push_back(schema_.column_named(clock_table, "next_timer"));
  }

  void add_record_use(const AccessRequirement& requirement, Role role) {
    sends_records_ = true;
    const auto handler = std::ranges::find_if(rules_.routines, [&](const Routine& other) {
      return other.role == role && other.record.name == requirement.name;
    });
    if (handler == rules_.routines.end())
      throw_usage_error(
          std::format("{} '{}' has no handler", get_role_name(role), requirement.name));
    if (role == Role::command) return;
    if (handler->record_bytes != requirement.record_bytes ||
        handler->is_reduction_handler != (requirement.access == AccessKind::reduce)) {
      throw_usage_error(std::format("{} '{}' has a different type than its handler's parameter",
                                    get_role_name(role), requirement.name));
    }
    if (role == Role::message) handlers_.push_back(&*handler);
  }

  void add_requirement(const AccessRequirement& requirement) {
    switch (requirement.access) {
      case AccessKind::read_own:
        if (requirement.table != routine_.table && !has_own_groups_for(requirement.table))
          throw_usage_error(requirement.name +
                            " is not in the table of its rows, nor in one that OwnGroups gives");
        [[fallthrough]];
      case AccessKind::read:
        return access_set_.reads.push_back(resolve_column(requirement));
      case AccessKind::write:
      case AccessKind::write_some:
      case AccessKind::write_any:
        return add_write(requirement);
      case AccessKind::index:
        if (schema_[resolve_column(requirement)].target.empty())
          throw_usage_error(requirement.name + " is not a reference, so it has no index");
        return;
      case AccessKind::groups:
        if (!schema_[resolve_column(requirement)].group_key)
          throw_usage_error(requirement.name + " is not a group key");
        return;
      case AccessKind::own_groups:
        get_related_table(requirement);
        return;
      case AccessKind::entities:
        get_entity_table(requirement.table);
        return;
      case AccessKind::archive:
        if (!rules_.table_options[get_dynamic_table(requirement.table)].archive)
          throw_usage_error(requirement.table + " has no archive");
        if (!requirement.name.empty()) resolve_column(requirement);
        return;
      case AccessKind::create:
        if (resolve_column(requirement).column == 0)
          throw_usage_error(
              std::format("it creates rows with a value for {}.{}, which the engine assigns",
                          requirement.table, requirement.name));
        return access_set_.creates_in.push_back(get_dynamic_table(requirement.table));
      case AccessKind::destroy:
        return access_set_.destroys_in.push_back(get_dynamic_table(requirement.table));
      case AccessKind::read_keyed:
      case AccessKind::write_keyed:
      case AccessKind::set_timer:
        return add_keyed_access(requirement);
      case AccessKind::read_text:
        return add_table_columns(access_set_.reads, schema_.table_named(text_table));
      case AccessKind::write_text:
        return add_table_columns(access_set_.writes, schema_.table_named(text_table));
      case AccessKind::send:
      case AccessKind::reduce:
        return add_record_use(requirement, Role::message);
      case AccessKind::emit:
        return add_record_use(requirement, Role::event);
      case AccessKind::issue:
        return add_record_use(requirement, Role::command);
      case AccessKind::random:
      case AccessKind::context:
        return;
    }
  }

  const Rules& rules_;
  const Schema& schema_;
  const Routine& routine_;
  AccessSet access_set_;
  std::vector<ColumnRef> written_in_batches_;
  std::vector<const Routine*> handlers_;
  bool sends_records_ = false;
};

void validate_routine_names(const Rules& rules) {
  std::set<std::tuple<Role, std::string_view, std::string_view>> names;
  std::map<std::string_view, std::size_t> event_bytes;
  for (const Routine& routine : rules.routines) {
    if (!names.emplace(routine.role, routine.mod, routine.name).second) {
      throw make_declaration_error(rules, describe_routine(routine) + " is declared twice");
    }
    if (routine.role == Role::event &&
        event_bytes.emplace(routine.record.name, routine.record_bytes).first->second !=
            routine.record_bytes) {
      throw make_declaration_error(
          rules, std::format("two event types are named '{}'", routine.record.name));
    }
  }
}

/// Assigns each system to the stage after the last earlier system that it conflicts with.
void assign_stages(const Rules& rules, Plan& plan) {
  // For each column, the first stage in which it may be read, and in which it may be written.
  std::map<ColumnRef, std::size_t> first_readable_stage;
  std::map<ColumnRef, std::size_t> first_writable_stage;
  for (std::size_t system = 0; system < rules.routines.size(); ++system) {
    if (rules.routines[system].role != Role::system) continue;
    AccessSet& access_set = plan.access_sets[system];
    std::vector<ColumnRef> writes = access_set.writes;
    // Allocating ids counts as writing the id column, which orders the systems that create rows.
    for (const std::size_t table : access_set.creates_in) writes.push_back({table, 0});

    std::size_t& stage = access_set.stage;
    for (const ColumnRef column_ref : access_set.reads)
      stage = std::max(stage, first_readable_stage[column_ref]);
    for (const ColumnRef column_ref : writes)
      stage = std::max(stage, first_writable_stage[column_ref]);
    for (const ColumnRef column_ref : access_set.reads)
      first_writable_stage[column_ref] = std::max(first_writable_stage[column_ref], stage + 1);
    for (const ColumnRef column_ref : writes)
      first_readable_stage[column_ref] = first_writable_stage[column_ref] = stage + 1;
    plan.stages.resize(std::max(plan.stages.size(), stage + 1));
    plan.stages[stage].push_back(system);
  }
}

}  // namespace

Error make_declaration_error(const Rules& rules, const std::string& cause) {
  return {ErrorKind::usage,
          std::format("game '{}' has an invalid declaration: {}", rules.identity.game, cause),
          "Correct the declaration"};
}

void validate_column_type(const Schema& schema, ColumnRef column, std::optional<Type> expected) {
  if (!expected || *expected == schema[column].type) return;
  throw Error(ErrorKind::usage,
              std::format("{} is declared as {}, not {}", schema.format_column_name(column),
                          get_type_name(schema[column].type), get_type_name(*expected)));
}

std::string describe_routine(const Routine& routine) {
  return std::format("{} '{}'{}", get_role_name(routine.role), routine.name,
                     routine.mod.empty() ? "" : std::format(" of mod '{}'", routine.mod));
}

Plan make_plan(const Rules& rules) {
  validate_routine_names(rules);
  Plan plan;
  plan.access_sets.resize(rules.routines.size());
  // Systems are validated last, so that an error in a message handler isn't attributed to its
  // sender.
  for (const bool is_system_pass : {false, true}) {
    for (std::size_t index = 0; index < rules.routines.size(); ++index) {
      const Routine& routine = rules.routines[index];
      if ((routine.role == Role::system) != is_system_pass) continue;
      try {
        plan.access_sets[index] = AccessSetBuilder(rules, routine).build();
      } catch (const Error& error) {
        throw make_declaration_error(
            rules, std::format("in {}, {}", describe_routine(routine), error.cause()));
      }
    }
  }
  assign_stages(rules, plan);
  return plan;
}

}  // namespace mka
