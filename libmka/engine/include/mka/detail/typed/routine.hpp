#pragma once

#include <array>
#include <cstring>
#include <mka/detail/core/call.hpp>
#include <mka/detail/isa.hpp>
#include <mka/detail/typed/group_access.hpp>
#include <mka/detail/typed/record_access.hpp>
#include <mka/detail/typed/records.hpp>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

// Converts a function to a `Routine`: its parameter types declare the access requirements.

namespace mka::detail {

template <class... Parameters>
struct ParameterList {};

template <class Function>
struct Signature : Signature<decltype(&Function::operator())> {};
template <class Result, class... Parameters>
struct Signature<Result (*)(Parameters...)> {
  using Type = ParameterList<std::remove_cvref_t<Parameters>...>;
};
template <class Class, class Result, class... Parameters>
struct Signature<Result (Class::*)(Parameters...) const> : Signature<Result (*)(Parameters...)> {};
template <>
struct Signature<std::nullptr_t> {
  using Type = void;
};

/// Passes a command that contains strings or vectors by reference, to avoid a copy.
template <class Parameter>
using ForwardedParameter =
    std::conditional_t<std::is_trivially_copyable_v<Parameter>, Parameter, const Parameter&>;

/// A plain function as a type, so that calls to it can be inlined.
template <auto function, class = typename Signature<decltype(function)>::Type>
struct InlinedFunction;
template <auto function, class... Parameters>
struct InlinedFunction<function, ParameterList<Parameters...>> {
  auto operator()(ForwardedParameter<Parameters>... parameters) const {
    return function(parameters...);
  }
};

template <class Parameter>
inline constexpr bool is_rows = false;
template <class T>
inline constexpr bool is_rows<Rows<T>> = true;

template <class Accessor>
struct Stateless {
  Accessor accessor;

  explicit Stateless(core::AccessorBinding binding) : accessor(binding) {}
  Accessor get() const { return accessor; }
  void finish() const {}
};

template <class Accessor>
struct StateOf {
  using Type = Stateless<Accessor>;
};
template <class Accessor>
  requires requires { typename Accessor::State; }
struct StateOf<Accessor> {
  using Type = typename Accessor::State;
};

/// Constructs the accessors for `call` and passes them to `body`.
template <class... Accessors, class Body, std::size_t... index>
void call_with_accessors(Call& call, const Body& body, std::index_sequence<index...> /*indices*/) {
  [[maybe_unused]] constexpr auto binding_offsets = [] {
    std::array<std::size_t, sizeof...(Accessors) + 1> offsets{};
    ((offsets[index + 1] = offsets[index] + Accessors::requirement_count), ...);
    return offsets;
  }();
  [&](auto... states) {
    body(states.get()...);
    (states.finish(), ...);
  }(typename StateOf<Accessors>::Type({&call, call.bindings + binding_offsets[index]})...);
}

template <class Record, class Handle>
void for_each_record(const Call& call, const Handle& handle) {
  for (std::size_t offset = 0; offset < call.records.size(); offset += sizeof(Record)) {
    Record record{};
    std::memcpy(static_cast<void*>(&record), call.records.data() + offset, sizeof record);
    handle(record);
  }
}

/// Which groups share a batch depends on whether their system is fused in that step. Such a system
/// is called for one group at a time, so that its result cannot depend on fusion.
template <class Accessor, class T>
inline constexpr bool iterates_own_groups = false;
template <class Key, class T>
inline constexpr bool iterates_own_groups<OwnGroups<Key>, T> =
    !std::is_same_v<typename Key::Owner, T>;

/// Calls `function` for each row range or record in `call`, or once if it takes neither.
template <Role role, class Subject, class Function, class... Accessors>
void invoke_function(Call& call, const Function& function, Accessors... accessors) {
  if constexpr (is_rows<Subject>) {
    for (const RowRange range : call.row_ranges) {
      if constexpr ((iterates_own_groups<Accessors, typename Subject::Owner> || ...)) {
        for (std::size_t row = range.first; row < range.end; ++row)
          function(Subject({row, row + 1}, call.ids), accessors...);
      } else {
        function(Subject(range, call.ids), accessors...);
      }
    }
  } else if constexpr (role == Role::command) {
    call.has_passed =
        function(unpack_command<Subject>(*call.command, call.handler_storage), accessors...);
  } else if constexpr (role == Role::timer) {
    function(from_fields<Subject>(*call.fields), accessors...);
  } else if constexpr (Mergeable<Subject>) {
    Subject total{};
    for_each_record<Subject>(call,
                             [&](const Subject& partial_total) { total.merge(partial_total); });
    function(total, accessors...);
  } else if constexpr (!std::is_void_v<Subject>) {
    for_each_record<Subject>(call, [&](const Subject& record) { function(record, accessors...); });
  } else if constexpr (role == Role::invariant) {
    const std::optional<std::string> problem = function(accessors...);
    call.has_passed = !problem;
    *call.failure_detail = problem.value_or("");
  } else {
    function(accessors...);
  }
}

/// Returns whether a loop with `access` can be vectorised. Only such systems are compiled once for
/// each instruction set, since each copy includes all the code that the system calls.
constexpr bool is_vectorisable(AccessKind access) {
  return access == AccessKind::read || access == AccessKind::read_own ||
         access == AccessKind::write || access == AccessKind::groups ||
         access == AccessKind::own_groups || access == AccessKind::entities ||
         access == AccessKind::reduce || access == AccessKind::random ||
         access == AccessKind::context;
}

template <Role role, class Subject, class... Accessors, class Function>
Routine bind_checked_routine(Function function) {
  Routine routine{.name = {}, .role = role};
  (Accessors::declare_access(routine.requirements), ...);
  if constexpr (is_rows<Subject>) {
    routine.table = Subject::Owner::table_name;
  } else if constexpr (role == Role::command) {
    routine.record = describe_command<Subject>();
    routine.make_handler_storage = make_unpacked_command<Subject>;
  } else if constexpr (!std::is_void_v<Subject>) {
    routine.record = describe_record(Subject{});
    routine.record_bytes = sizeof(Subject);
    routine.is_reduction_handler = Mergeable<Subject>;
  }
  routine.run = [function = std::move(function)](Call& call) {
    const auto run = [&] {
      call_with_accessors<Accessors...>(
          call,
          [&](Accessors... accessors) {
            invoke_function<role, Subject>(call, function, accessors...);
          },
          std::index_sequence_for<Accessors...>{});
    };
    if constexpr (is_rows<Subject> && (is_vectorisable(Accessors::access) && ...)) {
      run_with_active_isa(run);
    } else {
      run();
    }
  };
  return routine;
}

template <Role role, class Subject, class Function, class... Accessors>
constexpr bool is_result_missing() {
  if constexpr (role == Role::command) {
    return std::is_void_v<std::invoke_result_t<const Function&, const Subject&, Accessors...>>;
  } else if constexpr (role == Role::invariant) {
    return std::is_void_v<std::invoke_result_t<const Function&, Accessors...>>;
  } else {
    return false;
  }
}

/// Validates the signature of `function`. An invalid one gives a single compile error, because the
/// routine's body is then not instantiated.
template <Role role, class Subject, class... Accessors, class Function>
Routine bind_routine([[maybe_unused]] Function function) {
  [[maybe_unused]] constexpr bool is_batched = is_rows<Subject>;
  if constexpr (!(requires { Accessors::access; } && ...)) {
    static_assert(always_false<Function>,
                  "every parameter must be an accessor, such as Read<Column>");
  } else if constexpr (is_batched && ((Accessors::access == AccessKind::create) || ...)) {
    static_assert(always_false<Function>,
                  "a system with Rows runs on many threads, so it cannot take Create: take "
                  "Send<Message>, and create the row in that message's handler");
  } else if constexpr (is_batched &&
                       !(is_access_allowed(role, is_batched, Accessors::access) && ...)) {
    static_assert(always_false<Function>,
                  "a system with Rows may not take one of its parameters: for WriteAny, WriteById, "
                  "Timers or WriteText, take Send<Message> and use them in that message's handler");
  } else if constexpr (role == Role::system && !is_batched &&
                       (requires_rows(Accessors::access) || ...)) {
    static_assert(
        always_false<Function>,
        "ReadOwn, OwnGroups, Write and WriteSome need Rows as the system's first parameter");
  } else if constexpr (!(is_access_allowed(role, is_batched, Accessors::access) && ...)) {
    static_assert(always_false<Function>,
                  "this kind of routine may not take one of its parameters: see docs/engine.md");
  } else if constexpr (is_result_missing<role, Subject, Function, Accessors...>()) {
    static_assert(role != Role::command,
                  "a command's handler must return a bool: true to accept it, false to reject it");
    static_assert(
        role != Role::invariant,
        "an invariant must return std::optional<std::string>: what is wrong, if anything");
  } else {
    return bind_checked_routine<role, Subject, Accessors...>(std::move(function));
  }
  return {};
}

template <Role role, class Function>
Routine make_routine(Function function, ParameterList<> /*parameters*/) {
  return bind_routine<role, void>(std::move(function));
}

template <Role role, class Function, class First, class... Rest>
Routine make_routine(Function function, ParameterList<First, Rest...> /*parameters*/) {
  constexpr bool handles_record =
      role == Role::command || role == Role::timer || role == Role::message || role == Role::event;
  if constexpr (handles_record || (role == Role::system && is_rows<First>)) {
    return bind_routine<role, First, Rest...>(std::move(function));
  } else {
    return bind_routine<role, void, First, Rest...>(std::move(function));
  }
}

}  // namespace mka::detail
