#pragma once

#include <mka/catalog.hpp>
#include <mka/detail/platform/float_check.hpp>
#include <mka/detail/rules_builder.hpp>
#include <mka/detail/sort.hpp>
#include <mka/detail/state/bit_names.hpp>
#include <mka/detail/typed/array_access.hpp>
#include <mka/detail/typed/column_access.hpp>
#include <mka/detail/typed/entity_access.hpp>
#include <mka/detail/typed/group_access.hpp>
#include <mka/detail/typed/keyed_access.hpp>
#include <mka/detail/typed/migrator.hpp>
#include <mka/detail/typed/random.hpp>
#include <mka/detail/typed/record_access.hpp>
#include <mka/detail/typed/routine.hpp>
#include <mka/error.hpp>
#include <mka/world.hpp>
#include <source_location>
#include <string>
#include <utility>

namespace mka {

/// A system's period, and its batch size in rows (0 lets the engine choose).
struct SystemOptions {
  Every every;
  std::size_t batch_rows;

  SystemOptions(Every period, std::size_t rows = 0) : every(period), batch_rows(rows) {}
};

/// Declares a game. Pass each routine as the template argument `function`, or as a lambda in `body`
/// if it captures settings or content. A routine can access only what its parameters declare. An
/// invalid declaration throws `ErrorKind::usage` when the game is loaded.
class Game : public RulesBuilder {
  using Location = std::source_location;

 public:
  using RulesBuilder::RulesBuilder;

  /// Declares a table with the columns `First` and `Rest`.
  template <class First, class... Rest>
  void table(TableOptions options = {}) {
    using T = typename First::Owner;
    static_assert((std::is_same_v<T, typename Rest::Owner> && ...), "list columns of one table");
    TableInfo info{std::string(T::table_name), T::table_kind};
    (detail::add_columns<First>(info.columns), ..., detail::add_columns<Rest>(info.columns));
    add_table(std::move(info), std::move(options));
  }

  /// Declares that the integer column `C` of a declared table holds values or flags of `Enum`.
  template <class C, class Enum>
  void name_values() {
    set_value_names(C::Owner::table_name, C::name, enum_names<Enum>());
  }

  /// Declares that the integer column `C` of a declared table holds `1 << value` for `Enum` values.
  template <class C, class Enum>
  void name_bits() {
    set_value_names(C::Owner::table_name, C::name, to_bit_names(enum_names<Enum>()));
  }

  /// Declares that `Enum` indexes the `std::array` column `C` of a declared table.
  template <class C, class Enum>
  void name_indices() {
    static_assert(requires { detail::ShapeOf<C>::length; }, "give a std::array column");
    set_index_names(C::Owner::table_name, C::name, enum_names<Enum>());
  }

  /// Returns the row `name` of the declared table `T`. Throws `ErrorKind::usage` if there is none.
  template <class T>
  Ref<T> row(std::string_view name) const {
    return {get_declared_row(T::table_name, name)};
  }

  using RulesBuilder::migration;
  /// Appends the migration `apply`, described by `summary`, to the game's sequence of migrations.
  void migration(std::string summary, std::function<void(Migrator&)> apply) {
    add_migration(std::move(summary), [apply = std::move(apply)](StateEditor& editor) {
      Migrator state(editor);
      apply(state);
    });
  }

  /// Declares the script variables `Vars`.
  template <class... Vars>
  void variables() {
    (add_variable(std::string(Vars::Owner::table_name), std::string(Vars::name), Vars::kind,
                  detail::describe_cell<typename Vars::Key>({}),
                  detail::describe_cell<typename Vars::Value>({})),
     ...);
  }

  /// Declares the relations `Relations`.
  template <class... Relations>
  void relations() {
    (add_relation(std::string(Relations::name), std::string(Relations::From::table_name),
                  std::string(Relations::To::table_name),
                  detail::describe_cell<typename Relations::Value>({}), Relations::frozen),
     ...);
  }

  /// Declares a routine that initialises a new world. Start routines run in declaration order, and
  /// each sees the entities that earlier ones created.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void start(std::string name, Function body = {}, Location location = Location::current()) {
    add_routine(make_named_routine<Role::start>(std::move(name), std::move(body), location));
  }

  /// Declares a system. If its first parameter is `Rows<Table>`, it runs in batches on all threads,
  /// and `Every::month` distributes the rows over the month. Use a small `options.batch_rows` if
  /// single rows are expensive.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void system(std::string name, SystemOptions options, Function body = {},
              Location location = Location::current()) {
    Routine routine = make_named_routine<Role::system>(std::move(name), std::move(body), location);
    routine.every = options.every;
    routine.batch_rows = options.batch_rows;
    add_routine(std::move(routine));
  }

  /// Declares the handler of the command type of its first parameter. It returns true to accept.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void command(Function body = {}, Location location = Location::current()) {
    add_routine(make_named_routine<Role::command>({}, std::move(body), location));
  }

  /// Declares the handler of the timer type of its first parameter.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void timer(Function body = {}, Location location = Location::current()) {
    add_routine(make_named_routine<Role::timer>({}, std::move(body), location));
  }

  /// Declares the handler of the message or reduction type of its first parameter.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void message(Function body = {}, Location location = Location::current()) {
    add_routine(make_named_routine<Role::message>({}, std::move(body), location));
  }

  /// Declares a handler of the event type of its first parameter. Handlers run in declaration
  /// order.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void on(std::string name, Function body = {}, Location location = Location::current()) {
    add_routine(make_named_routine<Role::event>(std::move(name), std::move(body), location));
  }

  /// Declares a routine that runs at `point`.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void hook(std::string name, Point point, Function body = {},
            Location location = Location::current()) {
    Routine routine = make_named_routine<Role::hook>(std::move(name), std::move(body), location);
    routine.point = point;
    add_routine(std::move(routine));
  }

  /// Declares a bot, which reads the state and issues commands through `Issue<Command>`.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void bot(std::string name, Function body = {}, Location location = Location::current()) {
    add_routine(make_named_routine<Role::bot>(std::move(name), std::move(body), location));
  }

  /// Declares the reads of a user interface between steps. An audit verifies that they change
  /// nothing.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void query(std::string name, Function body = {}, Location location = Location::current()) {
    add_routine(make_named_routine<Role::query>(std::move(name), std::move(body), location));
  }

  /// Declares an invariant, which returns `std::nullopt` or a description of the violation.
  template <auto function = nullptr, class Function = detail::InlinedFunction<function>>
  void invariant(std::string name, Function body = {}, Location location = Location::current()) {
    add_routine(make_named_routine<Role::invariant>(std::move(name), std::move(body), location));
  }

 private:
  template <Role role, class Function>
  Routine make_named_routine(std::string name, Function body, Location location) {
    Routine routine =
        detail::make_routine<role>(std::move(body), typename detail::Signature<Function>::Type{});
    routine.name = name.empty() ? routine.record.name : std::move(name);
    routine.source = format_source_location(location.file_name(), location.line());
    set_compiler(MKA_COMPILER);
    detail::require_deterministic_floats(routine.name, detail::has_exact_floats,
                                         detail::has_exact_floats_with_fma);
    return routine;
  }
};

}  // namespace mka
