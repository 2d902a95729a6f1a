#pragma once

#include <array>
#include <cstddef>
#include <mka/detail/rules.hpp>
#include <mka/detail/typed/declarations.hpp>
#include <string>
#include <string_view>
#include <type_traits>

namespace mka {

/// Names a command, timer, message or event, and then each of its fields in order:
///   static constexpr auto record = mka::describe("set_tax", "country", "rate");
/// Omitting a field is a compile error.
template <class... Names>
constexpr auto describe(std::string_view name, Names... fields) {
  static_assert(sizeof...(fields) <= max_command_fields, "a record has at most 64 fields");
  return std::array<std::string_view, 1 + sizeof...(fields)>{name, fields...};
}

/// The event that the engine emits for each deleted entity, once its row is in the archive.
template <class T>
struct Deleted {
  Id<T> id;
};

namespace detail {

template <class Record>
inline constexpr std::size_t field_count = Record::record.size() - 1;

// A structured binding needs one name for each field, so there is a case for each count.
#define MKA_WITH_FIELDS(n, ...)   \
  if constexpr (count == (n)) {   \
    auto& [__VA_ARGS__] = record; \
    visit(__VA_ARGS__);           \
  }
#define MKA_EIGHT(p) p##1, p##2, p##3, p##4, p##5, p##6, p##7, p##8
#define MKA_WITH_MORE_FIELDS(n, ...)                         \
  MKA_WITH_FIELDS((n) + 1, __VA_ARGS__, a)                   \
  MKA_WITH_FIELDS((n) + 2, __VA_ARGS__, a, b)                \
  MKA_WITH_FIELDS((n) + 3, __VA_ARGS__, a, b, c)             \
  MKA_WITH_FIELDS((n) + 4, __VA_ARGS__, a, b, c, d)          \
  MKA_WITH_FIELDS((n) + 5, __VA_ARGS__, a, b, c, d, e)       \
  MKA_WITH_FIELDS((n) + 6, __VA_ARGS__, a, b, c, d, e, f)    \
  MKA_WITH_FIELDS((n) + 7, __VA_ARGS__, a, b, c, d, e, f, g) \
  MKA_WITH_FIELDS((n) + 8, __VA_ARGS__, a, b, c, d, e, f, g, h)

template <std::size_t count, class Record, class Visit>
void visit_many_fields(Record& record, const Visit& visit) {
  MKA_WITH_MORE_FIELDS(8, MKA_EIGHT(a))
  MKA_WITH_MORE_FIELDS(16, MKA_EIGHT(a), MKA_EIGHT(b))
  MKA_WITH_MORE_FIELDS(24, MKA_EIGHT(a), MKA_EIGHT(b), MKA_EIGHT(c))
  MKA_WITH_MORE_FIELDS(32, MKA_EIGHT(a), MKA_EIGHT(b), MKA_EIGHT(c), MKA_EIGHT(d))
  MKA_WITH_MORE_FIELDS(40, MKA_EIGHT(a), MKA_EIGHT(b), MKA_EIGHT(c), MKA_EIGHT(d), MKA_EIGHT(e))
  MKA_WITH_MORE_FIELDS(48, MKA_EIGHT(a), MKA_EIGHT(b), MKA_EIGHT(c), MKA_EIGHT(d), MKA_EIGHT(e),
                       MKA_EIGHT(f))
  MKA_WITH_MORE_FIELDS(56, MKA_EIGHT(a), MKA_EIGHT(b), MKA_EIGHT(c), MKA_EIGHT(d), MKA_EIGHT(e),
                       MKA_EIGHT(f), MKA_EIGHT(g))
}

/// Calls `visit` with all the fields of a plain struct.
template <class Record, class Visit>
void visit_fields(Record& record, const Visit& visit) {
  constexpr std::size_t count = field_count<std::remove_const_t<Record>>;
  MKA_WITH_FIELDS(1, a)
  MKA_WITH_FIELDS(2, a, b)
  MKA_WITH_FIELDS(3, a, b, c)
  MKA_WITH_FIELDS(4, a, b, c, d)
  MKA_WITH_FIELDS(5, a, b, c, d, e)
  MKA_WITH_FIELDS(6, a, b, c, d, e, f)
  MKA_WITH_FIELDS(7, a, b, c, d, e, f, g)
  MKA_WITH_FIELDS(8, a, b, c, d, e, f, g, h)
  if constexpr (count > 8) visit_many_fields<count>(record, visit);
  static_assert(count > 0 || std::is_empty_v<Record>, "describe() must name every field");
}

#undef MKA_WITH_MORE_FIELDS
#undef MKA_EIGHT
#undef MKA_WITH_FIELDS

/// Returns the name and fields of a timer, message or event type.
template <class Record>
RecordInfo describe_record(const Record& record) {
  static_assert(field_count<Record> <= max_fields, "only a command has more than 8 fields");
  RecordInfo info{std::string(Record::record[0])};
  visit_fields(record, [&]<class... Values>(const Values&...) {
    (info.fields.push_back(describe_cell<Values>(Record::record[info.fields.size() + 1])), ...);
  });
  return info;
}

template <class T>
RecordInfo describe_record(const Deleted<T>& /*record*/) {
  return {get_deletion_event_name(T::table_name), {describe_cell<Id<T>>("id")}};
}

template <class Record>
Fields to_fields(const Record& record) {
  Fields fields{};
  visit_fields(record, [&](auto... values) { fields = {to_raw(values)...}; });
  return fields;
}

template <class Record>
Record from_fields(const Fields& fields) {
  Record record{};
  visit_fields(record, [&]<class... Values>(Values&... values) {
    std::size_t index = 0;
    ((values = from_raw<Values>(fields[index++])), ...);
  });
  return record;
}

}  // namespace detail
}  // namespace mka
