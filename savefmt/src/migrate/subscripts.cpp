// A short array or a variant is stored as columns and lists with subscripts in their names, such as
// "stock[2]" and "order[1].target". The names count positions, as they are in the fingerprint, and
// `subscript_names` says what each position means.

#include <algorithm>
#include <format>
#include <mka/internal/numbers.hpp>
#include <optional>
#include <set>

#include "migrate/index_matcher.hpp"
#include "migrate/numberings.hpp"

namespace mka::migrate {
namespace {

/// Calls `visit(open, close, position)` for the brackets of each subscript in `name`.
template <class Visit>
void visit_subscripts(std::string_view name, const Visit& visit) {
  std::size_t position = 0;
  for (std::size_t open = name.find('['); open != name.npos; open = name.find('[', open + 1)) {
    if (const std::size_t close = name.find(']', open); close != name.npos)
      visit(open, close, position++);
  }
}

/// Returns what precedes the name of a column of `table` in its path.
std::string get_column_prefix(const TableInfo& table) {
  std::string path = get_member_path(table, {.name = "_"});
  path.pop_back();
  return path;
}

std::optional<std::uint32_t> parse_subscript(std::string_view name, std::size_t open,
                                             std::size_t close) {
  return parse_decimal<std::uint32_t>(name.substr(open + 1, close - open - 1));
}

/// Returns the path of the column that says which alternative the variant at `path` contains.
std::string get_kind_path(const std::string& path) {
  // A variant that is itself the item of a container has the columns "kind" and "value[0]".
  for (const std::string_view unnamed : {"@value", "@items"}) {
    if (path.ends_with(unnamed)) return path.substr(0, path.size() - unnamed.size()) + "@kind";
  }
  return path + ".kind";
}

class SubscriptMatcher {
 public:
  SubscriptMatcher(const Schema& stored, const Definition& rules)
      : rules_(rules),
        stored_arrays_(list_subscripted_arrays(stored)),
        arrays_(list_subscripted_arrays(rules.schema)) {
    for (const TableInfo& table : rules.schema.tables) {
      for (const ColumnInfo& column : table.columns) {
        if (!column.names.empty()) named_columns_.insert(get_member_path(table, column));
      }
    }
  }

  /// Renames `component`, a column or a table, whose path starts with `stored_prefix` in the save
  /// and with `prefix` now.
  template <class Component>
  void match_component(const std::string& stored_prefix, const std::string& prefix,
                       Component& component) {
    std::string name;
    std::size_t copied = 0;
    visit_subscripts(component.name, [&](std::size_t open, std::size_t close,
                                         std::size_t position) {
      name.append(component.name, copied, open - copied);
      copied = open;
      const auto index = parse_subscript(component.name, open, close);
      const std::string path = prefix + name;
      if (!has_names(path)) return;
      const std::string stored_path = stored_prefix + component.name.substr(0, open);
      const IndexMatcher& matcher = get_matcher(stored_path, path);
      // `rename_column` may have put an element's name in place of its index.
      std::string element = index ? matcher.get_stored_name(*index)
                                  : component.name.substr(open + 1, close - open - 1);
      if (element.empty()) return;
      const EnumValue* current = find_free_index(matcher, element);
      if (current != nullptr) element = current->name;
      const std::string subscript = current != nullptr ? std::to_string(current->number) : element;
      if (!index || subscript != std::to_string(*index)) moved_paths_.insert(path);
      component.subscript_names.resize(std::max(component.subscript_names.size(), position + 1));
      component.subscript_names[position] = element;
      name += '[' + subscript;
      copied = close;
    });
    component.name = name.append(component.name, copied);
  }

  const std::set<std::string>& get_moved_paths() const { return moved_paths_; }

 private:
  /// A variant whose alternatives are all empty has names, but no subscripts.
  bool has_names(const std::string& path) const {
    const auto array = arrays_.find(path);
    return array != arrays_.end() ? !array->second.names.empty()
                                  : named_columns_.contains(get_kind_path(path));
  }

  static const EnumNames& get_names(const SubscriptedArrays& arrays, const std::string& path) {
    static const EnumNames no_names;
    const auto array = arrays.find(path);
    return array == arrays.end() ? no_names : array->second.names;
  }

  const EnumNames& get_stored_names(const std::string& stored_path, const std::string& path) const {
    const EnumNames& names = get_names(stored_arrays_, stored_path);
    if (!names.empty()) return names;
    const FormerNumbering* declared = find_former_numbering(rules_, path);
    if (declared == nullptr) declared = find_former_numbering(rules_, get_kind_path(path));
    return declared == nullptr ? names : declared->names;
  }

  const IndexMatcher& get_matcher(const std::string& stored_path, const std::string& path) {
    return matchers_
        .try_emplace(stored_path, get_stored_names(stored_path, path), get_names(arrays_, path),
                     rules_.value_renames)
        .first->second;
  }

  /// Returns the current index of `element`, or null. Two stored elements cannot share one index,
  /// so it goes to the one that has its name, or else to the first.
  static const EnumValue* find_free_index(const IndexMatcher& matcher, const std::string& element) {
    const EnumValue* current = matcher.find_current(element);
    if (current == nullptr || current->name == element) return current;
    bool is_earlier = true;
    for (const EnumValue& other : matcher.get_stored_names()) {
      is_earlier = is_earlier && other.name != element;
      if ((is_earlier || other.name == current->name) &&
          matcher.find_current(other.name) == current) {
        return nullptr;
      }
    }
    return current;
  }

  const Definition& rules_;
  SubscriptedArrays stored_arrays_;
  SubscriptedArrays arrays_;
  std::map<std::string, IndexMatcher> matchers_;  // By stored path.
  std::set<std::string> named_columns_;
  std::set<std::string> moved_paths_;
};

}  // namespace

SubscriptedArrays list_subscripted_arrays(const Schema& schema) {
  SubscriptedArrays arrays;
  const auto add_subscripts = [&](const std::string& prefix, const auto& component) {
    visit_subscripts(
        component.name, [&](std::size_t open, std::size_t close, std::size_t position) {
          const auto index = parse_subscript(component.name, open, close);
          if (!index) return;
          Dimension& array = arrays[prefix + component.name.substr(0, open)];
          array.length = std::max<std::uint32_t>(array.length, *index + 1);
          const bool has_name = position < component.subscript_names.size() &&
                                !component.subscript_names[position].empty();
          if (!has_name || find_enum_name(array.names, *index)) return;
          array.names.insert(
              std::ranges::lower_bound(array.names, std::int64_t{*index}, {}, &EnumValue::number),
              {*index, component.subscript_names[position]});
        });
  };
  for (const TableInfo& table : schema.tables) {
    add_subscripts("", table);
    const std::string prefix = get_column_prefix(table);
    for (const ColumnInfo& column : table.columns) add_subscripts(prefix, column);
  }
  return arrays;
}

void match_subscripts(Schema& stored, const Definition& rules, Notes& notes) {
  SubscriptMatcher matcher(stored, rules);
  std::map<std::string, std::string> table_names;
  for (TableInfo& table : stored.tables) {
    const std::string stored_name = table.name;
    const std::string stored_prefix = get_column_prefix(table);
    matcher.match_component("", "", table);
    if (table.name != stored_name) table_names.emplace(stored_name, table.name);
    const std::string prefix = get_column_prefix(table);
    for (ColumnInfo& column : table.columns) matcher.match_component(stored_prefix, prefix, column);
  }
  const auto rename_table_reference = [&](std::string& name) {
    if (const auto found = table_names.find(name); found != table_names.end()) name = found->second;
  };
  for (TableInfo& table : stored.tables) {
    rename_table_reference(table.owner);
    for (ColumnInfo& column : table.columns) rename_table_reference(column.target);
  }
  for (const std::string& path : matcher.get_moved_paths())
    notes.push_back(std::format("matched the elements of {} by their names", path));
}

void check_subscript_counts(const Schema& stored, const Definition& rules, Problems& problems) {
  const SubscriptedArrays stored_arrays = list_subscripted_arrays(stored);
  for (const auto& [path, array] : list_subscripted_arrays(rules.schema)) {
    const auto old = stored_arrays.find(path);
    if (old == stored_arrays.end() || old->second.length >= array.length) continue;
    const bool has_names = !array.names.empty();
    if (has_names && !old->second.names.empty()) continue;
    if (find_former_numbering(rules, get_kind_path(path)) != nullptr) continue;
    check_unnamed_length(rules, path, old->second.length, array.length, has_names, problems);
  }
}

}  // namespace mka::migrate
