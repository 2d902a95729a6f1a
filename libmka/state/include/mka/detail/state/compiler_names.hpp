#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <mka/detail/spelled_values.hpp>
#include <mka/detail/state/enum_names.hpp>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

// Takes the names of enum values and of types from the compiler.
//
// C++23 cannot list an enum's values, but a function template's signature spells each argument: by
// name if it has one, and as a cast otherwise. So values are *probed*. All from -128 to 255 are,
// and beyond those each *anchor*: a number at which programmers start a range, or a single bit.
// From an anchor that has a name, the probe follows the run of named values to its end.

namespace mka {
namespace detail {

template <class Spelled>
const char* spelled_type() {
  return std::source_location::current().function_name();
}

/// A list of numbers that is filled at compile time.
struct NumberList {
  std::int64_t numbers[192] = {};
  std::size_t size = 0;

  constexpr void add_multiples(std::int64_t first, std::int64_t step, int count) {
    for (int index = 0; index < count; ++index) numbers[size++] = first + step * index;
  }
};

/// The anchors from `min` to `max`.
template <std::int64_t min, std::int64_t max>
inline constexpr NumberList enum_anchors = [] {
  NumberList all;
  all.add_multiples(-1'000, 100, 9);
  all.add_multiples(300, 100, 17);
  all.add_multiples(2'000, 500, 16);
  all.add_multiples(11'000, 1'000, 9);
  for (std::int64_t step = 10'000; step <= 1'000'000; step *= 10) all.add_multiples(step, step, 9);
  all.add_multiples(1'001, 1'000, 10);
  all.add_multiples(0x100, 0x100, 15);
  all.add_multiples(0x1000, 0x1000, 16);
  for (int bit = 17; bit < 63; ++bit) all.add_multiples(std::int64_t{1} << bit, 0, 1);
  for (const std::int64_t number : {-10'000, 301, 501, 10'001, 100'001, 10'000'000})
    all.add_multiples(number, 0, 1);
  NumberList valid{{min, max}, 2};
  for (std::size_t index = 0; index < all.size; ++index) {
    if (all.numbers[index] > min && all.numbers[index] < max)
      valid.numbers[valid.size++] = all.numbers[index];
  }
  return valid;
}();

/// Appends the names in a result of `spelled_values`, whose values count up from `first`.
void parse_spelled_values(const char* spelled, std::int64_t first, EnumNames& names);
/// Returns the type in a result of `spelled_type`, with its namespaces and template arguments.
std::string_view parse_spelled_type(std::string_view spelled);
/// Sorts `names` by number, and removes repeated numbers.
void sort_enum_names(EnumNames& names);

// A plain enum has no constants beyond the bits that its names need. Compilers allow them, reject
// them, or make that a matter for this warning.
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wenum-constexpr-conversion"
#endif

/// Returns the first of `limit`, `limit / 2` and so on that is a constant of `Enum`.
template <class Enum, std::int64_t limit>
constexpr std::int64_t find_enum_limit() {
  if constexpr (requires { typename std::integral_constant<Enum, static_cast<Enum>(limit)>; }) {
    return limit;
  } else {
    return find_enum_limit<Enum, limit / 2>();
  }
}

template <class Enum>
class EnumProbe {
  using Number = std::underlying_type_t<Enum>;
  using Limits = std::numeric_limits<Number>;
  // `char` is signed on some platforms only, so its common part counts.
  static constexpr bool is_char = std::is_same_v<Number, char>;
  static constexpr bool is_u64 = sizeof(Number) == 8 && !Limits::is_signed;

 public:
  static constexpr std::int64_t min = find_enum_limit<Enum, is_char ? 0 : (Limits::min)()>();
  static constexpr std::int64_t max =
      find_enum_limit<Enum, is_char  ? 127
                            : is_u64 ? INT64_MAX
                                     : static_cast<std::int64_t>((Limits::max)())>();

  /// Appends the names of up to `count` values from `first`.
  template <std::int64_t first, int count>
  static void add_range(EnumNames& names) {
    constexpr int valid_count = first > max - count ? static_cast<int>(max - first + 1) : count;
    const auto get_signature = []<int... index>(std::integer_sequence<int, index...>) {
      return spelled_values<static_cast<Enum>(first + index)...>();
    };
    parse_spelled_values(get_signature(std::make_integer_sequence<int, valid_count>()), first,
                         names);
  }

  /// Appends the names in the run of named values that starts at `first`.
  template <std::int64_t first>
  static void add_run(EnumNames& names) {
    constexpr int block_size = 16;
    add_range<first, block_size>(names);
    if constexpr (first <= max - block_size) {
      if constexpr (select_named<first + block_size - 1, first + block_size>().size > 0)
        add_run<first + block_size>(names);
    }
  }

  static void add_anchored_runs(EnumNames& names) {
    static constexpr NumberList anchors =
        select_named_anchors(std::make_index_sequence<enum_anchors<min, max>.size>());
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      (add_run<anchors.numbers[index]>(names), ...);
    }(std::make_index_sequence<anchors.size>());
    if constexpr (is_u64 && max == INT64_MAX) {
      add_range<INT64_MIN, 1>(names);
      add_range<-1, 1>(names);
    }
  }

 private:
  template <std::int64_t... numbers>
  static constexpr NumberList select_named() {
    const std::int64_t probed[] = {numbers...};
    NumberList named;
    visit_enumerator_names(spelled_values<static_cast<Enum>(numbers)...>(),
                           [&](std::size_t index, const char* /*first*/, const char* /*end*/) {
                             named.numbers[named.size++] = probed[index];
                           });
    return named;
  }

  template <std::size_t... index>
  static constexpr NumberList select_named_anchors(std::index_sequence<index...> /*all*/) {
    return select_named<enum_anchors<min, max>.numbers[index]...>();
  }
};

#ifdef __clang__
#pragma clang diagnostic pop
#endif

}  // namespace detail

/// Returns the names of the values of `Enum` that the probe finds, or none for another type. A
/// range that starts at an unusual number is found if a function beside the enum lists its start:
///
///     constexpr auto list_enum_ranges(ItemId) { return std::array{ItemId::first_potion}; }
template <class Enum>
EnumNames enum_names() {
  EnumNames names;
  if constexpr (std::is_enum_v<Enum>) {
    using Prober = detail::EnumProbe<Enum>;
    if constexpr (Prober::min < 0) {
      constexpr int first = Prober::min < -128 ? -128 : static_cast<int>(Prober::min);
      Prober::template add_range<first, -first>(names);
    }
    Prober::template add_range<0, 256>(names);
    if constexpr (Prober::max > 255) Prober::add_anchored_runs(names);
    if constexpr (requires { list_enum_ranges(Enum{}); }) {
      [&]<std::size_t... index>(std::index_sequence<index...>) {
        (Prober::template add_run<static_cast<std::int64_t>(list_enum_ranges(Enum{})[index])>(
             names),
         ...);
      }(std::make_index_sequence<list_enum_ranges(Enum{}).size()>());
    }
    detail::sort_enum_names(names);
  }
  return names;
}

}  // namespace mka
