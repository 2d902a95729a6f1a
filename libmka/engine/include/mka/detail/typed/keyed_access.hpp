#pragma once

#include <initializer_list>
#include <mka/detail/core/keyed.hpp>
#include <mka/detail/typed/column_access.hpp>
#include <mka/detail/typed/ranges.hpp>
#include <mka/detail/typed/records.hpp>
#include <optional>
#include <utility>

// Accessors for script variables, relations and timers. A system's writes to variables and
// relations become visible when its stage ends; a handler's are visible immediately.

namespace mka {
namespace detail {

template <AccessKind access>
class KeyedAccessor : public Accessor<access> {
 public:
  explicit KeyedAccessor(core::AccessorBinding binding)
      : call_(binding.call), table_(&binding.at<core::KeyedTable>(0)) {}

 protected:
  using Change = core::Effect::Kind;

  void submit_change(Change kind, core::Key key, std::uint64_t value = 0) const {
    static_assert(access == AccessKind::write_keyed, "this parameter can only read");
    core::submit_effect(*call_, {kind, table_, key, value});
  }

  Call* call_;
  core::KeyedTable* table_;
};

template <class Var, AccessKind access>
class VariableAccessor : public KeyedAccessor<access> {
  using Owner = Id<typename Var::Owner>;
  using Key = typename Var::Key;
  using Value = typename Var::Value;
  using Change = core::Effect::Kind;
  static constexpr bool is_flag = Var::kind == VariableKind::flag;
  static constexpr bool is_list = Var::kind == VariableKind::list;
  static constexpr bool is_map = Var::kind == VariableKind::map;
  static constexpr bool is_scalar = !is_flag && !is_list && !is_map;
  static constexpr bool is_addable = std::is_integral_v<Value> || std::is_same_v<Value, Fixed>;

 public:
  using KeyedAccessor<access>::KeyedAccessor;

  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access, format_variable_table_name(Var::Owner::table_name, Var::name)});
  }

  /// Returns whether the variable is set for `owner`; for a list or map, whether it is non-empty.
  bool has(Owner owner) const { return !make_cursor(owner).is_done(); }
  void erase(Owner owner) const { this->submit_change(Change::erase_all, {owner.raw()}); }

  // clang-format off
  void set(Owner owner) const requires is_flag {
    this->submit_change(Change::put, {owner.raw()});
  }

  /// Returns the value for `owner`, or zero (the null id) if it is unset.
  Value get(Owner owner) const requires is_scalar { return get_value({owner.raw()}); }
  void set(Owner owner, Value value) const requires is_scalar {
    this->submit_change(Change::put, {owner.raw()}, to_raw(value));
  }
  void add(Owner owner, Value amount) const requires (is_scalar && is_addable) {
    this->submit_change(Change::add, {owner.raw()}, to_raw(amount));
  }

  std::size_t size(Owner owner) const requires is_list {
    return core::get_list_size(*this->table_, owner.raw());
  }
  auto items(Owner owner) const requires is_list {
    return CursorRange(core::ListCursor(*this->table_, owner.raw()),
                       [](const auto& cursor) { return from_raw<Value>(cursor.get_value()); });
  }
  void append(Owner owner, Value item) const requires is_list {
    this->submit_change(Change::append, {owner.raw()}, to_raw(item));
  }
  /// These two return `std::nullopt` if the list is empty.
  std::optional<Value> front(Owner owner) const requires is_list {
    return to_value(core::find_list_item(*this->table_, owner.raw(), 0));
  }
  std::optional<Value> back(Owner owner) const requires is_list {
    return to_value(core::find_last_list_item(*this->table_, owner.raw()));
  }
  /// Returns the item at `index`, or zero (the null id) if `index` is out of range.
  Value get(Owner owner, std::size_t index) const requires is_list {
    return from_raw<Value>(core::find_list_item(*this->table_, owner.raw(), index).value_or(0));
  }
  void prepend(Owner owner, Value item) const requires is_list { insert(owner, 0, item); }
  /// These two move no other item, and do nothing to an empty list.
  void pop_front(Owner owner) const requires is_list {
    this->submit_change(Change::pop_front, {owner.raw()});
  }
  void pop_back(Owner owner) const requires is_list {
    this->submit_change(Change::pop_back, {owner.raw()});
  }
  /// These three fail the step if `index` is out of range when the change is applied.
  void insert(Owner owner, std::size_t index, Value item) const requires is_list {
    this->submit_change(Change::insert, {owner.raw(), index}, to_raw(item));
  }
  void set(Owner owner, std::size_t index, Value item) const requires is_list {
    this->submit_change(Change::put, {owner.raw(), index}, to_raw(item));
  }
  void erase(Owner owner, std::size_t index) const requires is_list {
    this->submit_change(Change::erase, {owner.raw(), index});
  }
  /// Replaces the list with `range`, which may be a filtered view of its own `items`.
  template <class Range = std::initializer_list<Value>>
  void assign(Owner owner, Range&& range) const requires is_list {
    std::uint64_t count = 0;
    for (const Value item : range) {
      this->submit_change(Change::assign_item, {owner.raw(), count++}, to_raw(item));
    }
    this->submit_change(Change::end_assign, {owner.raw(), count});
  }
  /// Removes every item equal to `item`. An iteration over `items` stays valid.
  void remove(Owner owner, Value item) const requires is_list {
    this->submit_change(Change::remove, {owner.raw()}, to_raw(item));
  }

  bool has(Owner owner, Key key) const requires is_map {
    return core::find_value(core::get_rows(*this->table_), {owner.raw(), to_raw(key)}).has_value();
  }
  Value get(Owner owner, Key key) const requires is_map {
    return get_value({owner.raw(), to_raw(key)});
  }
  /// Returns the pairs of key and value, ordered by the keys' bit patterns.
  auto entries(Owner owner) const requires is_map {
    return CursorRange(make_cursor(owner), [](const auto& cursor) {
      return std::pair(from_raw<Key>(cursor.get_key().second),
                       from_raw<Value>(cursor.get_value()));
    });
  }
  void set(Owner owner, Key key, Value value) const requires is_map {
    this->submit_change(Change::put, {owner.raw(), to_raw(key)}, to_raw(value));
  }
  void add(Owner owner, Key key, Value amount) const requires (is_map && is_addable) {
    this->submit_change(Change::add, {owner.raw(), to_raw(key)}, to_raw(amount));
  }
  void erase(Owner owner, Key key) const requires is_map {
    this->submit_change(Change::erase, {owner.raw(), to_raw(key)});
  }
  // clang-format on

 private:
  core::KeyCursor make_cursor(Owner owner) const {
    return {core::get_rows(*this->table_), owner.raw()};
  }
  static std::optional<Value> to_value(std::optional<std::uint64_t> raw) {
    return raw ? std::optional(from_raw<Value>(*raw)) : std::nullopt;
  }
  Value get_value(core::Key key) const {
    return from_raw<Value>(core::find_value(core::get_rows(*this->table_), key).value_or(0));
  }
};

struct EdgeCursor {
  std::span<const core::Edge> remaining;

  bool is_done() const { return remaining.empty(); }
  void advance() { remaining = remaining.subspan(1); }
  const core::Edge* get_position() const { return remaining.data(); }
};

template <class Relation, AccessKind access>
class LinkAccessor : public KeyedAccessor<access> {
  using A = typename Relation::From;
  using B = typename Relation::To;
  using Value = typename Relation::Value;
  using Change = core::Effect::Kind;

 public:
  using KeyedAccessor<access>::KeyedAccessor;

  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access, std::string(Relation::name)});
  }

  bool has(Id<A> from, Id<B> to) const { return get(from, to).has_value(); }
  std::optional<Value> get(Id<A> from, Id<B> to) const {
    const auto raw = core::find_value(core::get_rows(*this->table_), {from.raw(), to.raw()});
    return raw ? std::optional(from_raw<Value>(*raw)) : std::nullopt;
  }

  /// Return the outgoing or incoming links of `entity` as pairs of the other entity and the value,
  /// in order of id. The entity is a `Ref` in a frozen relation, and otherwise an `Id`.
  auto from(Id<A> entity) const { return get_links<B>(entity.raw(), false); }
  auto to(Id<B> entity) const { return get_links<A>(entity.raw(), true); }

  void link(Id<A> from, Id<B> to, Value value = {}) const {
    this->submit_change(Change::put, {from.raw(), to.raw()}, to_raw(value));
  }
  void unlink(Id<A> from, Id<B> to) const {
    this->submit_change(Change::erase, {from.raw(), to.raw()});
  }

 private:
  template <class Target>
  auto get_links(std::uint64_t entity, bool is_reversed) const {
    const core::KeyedTable& table = *this->table_;
    if constexpr (Relation::frozen) {
      const auto edges = entity == 0
                             ? EdgeCursor{}
                             : EdgeCursor{core::get_edges(table, get_id_slot(entity), is_reversed)};
      return CursorRange(edges, [](const EdgeCursor& cursor) {
        return std::pair(Ref<Target>{cursor.remaining[0].other_row},
                         from_raw<Value>(cursor.remaining[0].value));
      });
    } else {
      const core::KeyCursor first(
          is_reversed ? core::get_reversed_rows(table) : core::get_rows(table), entity);
      return CursorRange(first, [](const core::KeyCursor& cursor) {
        return std::pair(Id<Target>::from_raw(cursor.get_key().second),
                         from_raw<Value>(cursor.get_value()));
      });
    }
  }
};

}  // namespace detail

template <class Var>
using ReadVar = detail::VariableAccessor<Var, AccessKind::read_keyed>;
template <class Var>
using WriteVar = detail::VariableAccessor<Var, AccessKind::write_keyed>;

template <class Relation>
using ReadLinks = detail::LinkAccessor<Relation, AccessKind::read_keyed>;
template <class Relation>
using WriteLinks = detail::LinkAccessor<Relation, AccessKind::write_keyed>;

/// Sets and cancels timers that pass a `Record` to its handler.
template <class Record>
class Timers : public detail::KeyedAccessor<AccessKind::set_timer> {
 public:
  using KeyedAccessor::KeyedAccessor;

  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access, format_timer_table_name(Record::record[0])});
  }

  /// Schedules `record` for the first step that starts on or after `due`, and on the next day at
  /// the earliest.
  TimerId set(Date due, const Record& record) const {
    return TimerId{core::set_timer(*table_, due, detail::to_fields(record))};
  }

  /// Cancels `timer`. Returns false if it has already fired or been cancelled.
  bool cancel(TimerId timer) const { return core::cancel_timer(*table_, detail::to_raw(timer)); }
};

}  // namespace mka
