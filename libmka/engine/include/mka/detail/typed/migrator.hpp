#pragma once

#include <functional>
#include <mka/detail/state/editor.hpp>
#include <mka/detail/typed/declarations.hpp>
#include <mka/error.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mka {
namespace detail {

template <class C>
concept ScalarColumn = requires { C::get_info(); } && !ArrayColumn<C>;
template <class V>
concept ScalarVariable = V::kind == VariableKind::number || V::kind == VariableKind::entity;
template <class V, VariableKind kind>
concept VariableOf = V::kind == kind;

}  // namespace detail

/// A migration's typed access to an old save, with the current names but the save's own rows. To
/// change a type, read through a declaration with the old type and write through one with the new
/// type. References are renumbered after the last migration. Writes are visible immediately.
class Migrator {
  template <class Declaration>
  using Owner = Id<typename Declaration::Owner>;

 public:
  explicit Migrator(StateEditor& editor) : editor_(&editor) {}

  /// Finds the row `name` in the save or the current game. A new row has its start values.
  template <class T>
  std::optional<Ref<T>> find_row(std::string_view name) const {
    const auto found = editor_->find_row(T::table_name, name);
    return found ? std::optional(Ref<T>{static_cast<std::uint32_t>(*found)}) : std::nullopt;
  }
  /// Like `find_row`, but also adds a row that the game has replaced or dropped. Throws if `name`
  /// is unknown.
  template <class T>
  Ref<T> row(std::string_view name) const {
    return {static_cast<std::uint32_t>(editor_->get_row(T::table_name, name))};
  }
  /// Assigns `names` to the rows of `T`, in a save from before the table had row names.
  template <class T>
  void name_rows(std::vector<std::string> names) const {
    editor_->name_rows(T::table_name, std::move(names));
  }
  /// Declares the rows that `T` had in the last release before this migration, so that a save
  /// which skipped that release has them too. Call it before any other access to `T`.
  template <class T>
  void declare_rows(const std::vector<std::string>& names) const {
    editor_->declare_rows(T::table_name, names);
  }
  /// Declares the start values of that release. The writes in `assign` apply only to the named rows
  /// and columns that the save lacks, and not to cells that a migration has set.
  void declare_start_values(const std::function<void()>& assign) const {
    editor_->declare_start_values(assign);
  }

  /// Returns the ids of all entities of `T`. A new named row must be declared or requested first.
  template <class T>
  std::vector<Id<T>> all() const {
    return to_ids<T>(editor_->list_ids(T::table_name));
  }
  /// Returns the ids in the archive of `T`. `get` and `set` access their columns.
  template <class T>
  std::vector<Id<T>> all_archived() const {
    return to_ids<T>(editor_->list_archived_ids(T::table_name));
  }
  /// Creates an entity whose cells are zero, and returns its id.
  template <class T>
  Id<T> create() const {
    return Id<T>::from_raw(editor_->create(T::table_name));
  }
  /// Creates an entity with the cells and variables of `id`, and its links in both directions.
  template <class T>
  Id<T> copy(Id<T> id) const {
    return Id<T>::from_raw(editor_->copy_entity(T::table_name, id.raw()));
  }
  /// Deletes `id` when the migration ends, applying the delete rules and the archive. Emits no
  /// event.
  template <class T>
  void destroy(Id<T> id) const {
    editor_->destroy(T::table_name, id.raw());
  }

  template <detail::ScalarColumn C>
  typename C::Value get(Owner<C> id) const {
    return read_element<C>(id, {});
  }
  template <detail::ScalarColumn C>
  void set(Owner<C> id, typename C::Value value) const {
    write_element<C>(id, {}, value);
  }
  template <detail::ArrayColumn C>
  typename detail::ShapeOf<C>::Cell get(Owner<C> id, typename detail::ShapeOf<C>::Key key) const {
    return read_element<C>(id, get_element_name<C>(key));
  }
  template <detail::ArrayColumn C>
  void set(Owner<C> id, typename detail::ShapeOf<C>::Key key,
           typename detail::ShapeOf<C>::Cell value) const {
    write_element<C>(id, get_element_name<C>(key), value);
  }

  template <class Var>
  bool has(Owner<Var> owner) const {
    return !editor_->list_entries(get_variable_info<Var>(), owner.raw()).empty();
  }
  template <class Var>
  void erase(Owner<Var> owner) const {
    editor_->erase(get_variable_info<Var>(), owner.raw(), std::nullopt);
  }
  template <detail::VariableOf<VariableKind::flag> Var>
  void set(Owner<Var> owner) const {
    editor_->put_entry(get_variable_info<Var>(), owner.raw(), {});
  }
  template <detail::ScalarVariable Var>
  typename Var::Value get(Owner<Var> owner) const {
    const auto found = editor_->list_entries(get_variable_info<Var>(), owner.raw());
    return detail::from_raw<typename Var::Value>(found.empty() ? 0 : found[0].second);
  }
  template <detail::ScalarVariable Var>
  void set(Owner<Var> owner, typename Var::Value value) const {
    editor_->put_entry(get_variable_info<Var>(), owner.raw(), {0, detail::to_raw(value)});
  }

  template <detail::VariableOf<VariableKind::map> Var>
  auto entries(Owner<Var> owner) const {
    return read_entries<typename Var::Key, typename Var::Value>(get_variable_info<Var>(),
                                                                owner.raw());
  }
  /// Returns zero if the map has no such key.
  template <detail::VariableOf<VariableKind::map> Var>
  typename Var::Value get(Owner<Var> owner, typename Var::Key key) const {
    return detail::from_raw<typename Var::Value>(
        editor_->find_value(get_variable_info<Var>(), owner.raw(), detail::to_raw(key))
            .value_or(0));
  }
  template <detail::VariableOf<VariableKind::map> Var>
  bool has(Owner<Var> owner, typename Var::Key key) const {
    return editor_->find_value(get_variable_info<Var>(), owner.raw(), detail::to_raw(key))
        .has_value();
  }
  template <detail::VariableOf<VariableKind::map> Var>
  void set(Owner<Var> owner, typename Var::Key key, typename Var::Value value) const {
    editor_->put_entry(get_variable_info<Var>(), owner.raw(),
                       {detail::to_raw(key), detail::to_raw(value)});
  }
  template <detail::VariableOf<VariableKind::map> Var>
  void erase(Owner<Var> owner, typename Var::Key key) const {
    editor_->erase(get_variable_info<Var>(), owner.raw(), detail::to_raw(key));
  }

  template <detail::VariableOf<VariableKind::list> Var>
  std::vector<typename Var::Value> items(Owner<Var> owner) const {
    std::vector<typename Var::Value> list;
    for (const auto& entry : editor_->list_entries(get_variable_info<Var>(), owner.raw())) {
      list.push_back(detail::from_raw<typename Var::Value>(entry.second));
    }
    return list;
  }
  template <detail::VariableOf<VariableKind::list> Var>
  void assign(Owner<Var> owner, const std::vector<typename Var::Value>& list) const {
    erase<Var>(owner);
    for (std::size_t index = 0; index < list.size(); ++index) {
      editor_->put_entry(get_variable_info<Var>(), owner.raw(),
                         {index, detail::to_raw(list[index])});
    }
  }

  /// Returns the links of `from` as pairs of target and value. A migration may also change a frozen
  /// relation.
  template <class R>
  auto links(Id<typename R::From> from) const {
    return read_entries<Id<typename R::To>, typename R::Value>(get_relation_info<R>(), from.raw());
  }
  template <class R>
  void link(Id<typename R::From> from, Id<typename R::To> to, typename R::Value value = {}) const {
    editor_->put_entry(get_relation_info<R>(), from.raw(), {to.raw(), detail::to_raw(value)});
  }
  template <class R>
  void unlink(Id<typename R::From> from, Id<typename R::To> to) const {
    editor_->erase(get_relation_info<R>(), from.raw(), to.raw());
  }

  std::string text(Text handle) const { return editor_->get_text(detail::to_raw(handle)); }
  Text add_text(std::string_view string) const {
    return detail::from_raw<Text>(editor_->add_text(string));
  }

  /// Returns the raw cells, for changes that the typed calls cannot make. Include
  /// <mka/state/snapshot.hpp> to use them.
  Snapshot& snapshot() const { return editor_->get_snapshot(); }

 private:
  template <class T>
  static std::vector<Id<T>> to_ids(const std::vector<std::uint64_t>& raw_ids) {
    std::vector<Id<T>> ids;
    ids.reserve(raw_ids.size());
    for (const std::uint64_t id : raw_ids) ids.push_back(Id<T>::from_raw(id));
    return ids;
  }
  // These results are never destroyed, since a game may load in an exit handler.
  template <class C>
  static const ColumnInfo& get_column_info() {
    static const auto* const info = new ColumnInfo(C::get_info());
    return *info;
  }
  template <class Var>
  static const StateEditor::Keyed& get_variable_info() {
    static const auto* const keyed =
        new StateEditor::Keyed{format_variable_table_name(Var::Owner::table_name, Var::name),
                               detail::describe_cell<typename Var::Key>({}),
                               detail::describe_cell<typename Var::Value>({})};
    return *keyed;
  }
  template <class R>
  static const StateEditor::Keyed& get_relation_info() {
    static const auto* const keyed =
        new StateEditor::Keyed{std::string(R::name), detail::describe_cell<Id<typename R::To>>({}),
                               detail::describe_cell<typename R::Value>({})};
    return *keyed;
  }

  template <class C>
  std::string get_element_name(typename detail::ShapeOf<C>::Key key) const {
    using Shape = detail::ShapeOf<C>;
    if constexpr (std::is_void_v<typename Shape::Index>) {
      return std::to_string(key);
    } else {
      return editor_->get_row_name(Shape::Index::table_name, key.row);
    }
  }
  template <class C>
  auto read_element(Owner<C> id, std::string_view element_name) const {
    return detail::from_raw<typename detail::ShapeOf<C>::Cell>(
        editor_->get(C::Owner::table_name, get_column_info<C>(), element_name, id.raw()));
  }
  template <class C>
  void write_element(Owner<C> id, std::string_view element_name,
                     typename detail::ShapeOf<C>::Cell value) const {
    editor_->set(C::Owner::table_name, get_column_info<C>(), element_name, id.raw(),
                 detail::to_raw(value));
  }
  template <class Key, class Value>
  std::vector<std::pair<Key, Value>> read_entries(const StateEditor::Keyed& keyed,
                                                  std::uint64_t owner) const {
    std::vector<std::pair<Key, Value>> typed;
    for (const auto& [key, value] : editor_->list_entries(keyed, owner)) {
      typed.emplace_back(detail::from_raw<Key>(key), detail::from_raw<Value>(value));
    }
    return typed;
  }

  StateEditor* editor_;
};

}  // namespace mka
