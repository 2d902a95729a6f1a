#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <functional>
#include <mka/detail/attach/numbering.hpp>
#include <mka/detail/attach/values.hpp>
#include <mka/detail/state/compiler_names.hpp>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// Finds names and signatures for a variant's alternatives and for constants, from their C++ types.

namespace mka::layout {

template <class V>
SpelledType spell_type() {
  SpelledType type{detail::parse_spelled_type(detail::spelled_type<std::remove_cv_t<V>>())};
  if constexpr (std::is_arithmetic_v<V>) {
    type.portable_name = get_type_name(get_number_type<std::remove_cv_t<V>>());
  } else if constexpr (std::is_convertible_v<V, std::string_view>) {
    type.portable_name = "string";
  } else if (type.spelling.find("std::") < type.spelling.find('<')) {
    // Standard libraries spell the default arguments of their templates differently.
    type.portable_name = get_type_label({type.spelling.substr(0, type.spelling.find('<'))});
    if constexpr (requires { typename V::value_type; }) {
      type.portable_name += "_" + get_type_label(spell_type<typename V::value_type>());
    } else if constexpr (requires { typename V::element_type; }) {
      type.portable_name += "_" + get_type_label(spell_type<typename V::element_type>());
    }
  }
  return type;
}

template <class V>
concept NameText = std::is_convertible_v<const V&, std::string_view>;

template <class V>
concept HasNameMember = requires(const V& entry) {
  { entry.name } -> std::convertible_to<std::string_view>;
};

/// Returns `name`, which is text, an enum or an integer, as text.
template <class V>
std::string format_entry_name(const V& name) {
  if constexpr (std::is_enum_v<V>) {
    // Never destroyed, since a game may tick in an exit handler.
    static const auto* const names = new EnumNames(enum_names<V>());
    const auto number = static_cast<std::int64_t>(name);
    return std::string(find_enum_name(*names, number).value_or(std::to_string(number)));
  } else if constexpr (std::is_integral_v<V>) {
    return std::to_string(name);
  } else if constexpr (std::is_array_v<V>) {
    return {name, std::ranges::find(name, '\0')};
  } else if constexpr (std::is_pointer_v<V>) {
    return name == nullptr ? "" : name;
  } else {
    return std::string(std::string_view(name));
  }
}

/// Gives `column`, which is described as `name`, the signatures and the names of `constants`.
template <class Constants, class GetName>
void identify_constants(Column& column, const std::string& name, Constants& constants,
                        const GetName& get_name) {
  using Entry = std::remove_reference_t<std::ranges::range_reference_t<Constants>>;
  std::vector<const void*> entries;
  std::vector<std::string> names;
  for (Entry& entry : constants) {
    entries.push_back(std::addressof(entry));
    // A table that isn't const may not be filled yet, or may hold translated text.
    if constexpr (!std::is_null_pointer_v<GetName>) {
      names.push_back(format_entry_name(std::invoke(get_name, entry)));
    } else if constexpr (std::is_const_v<Entry> && NameText<Entry>) {
      names.push_back(format_entry_name(entry));
    } else if constexpr (std::is_const_v<Entry> && HasNameMember<Entry>) {
      names.push_back(format_entry_name(entry.name));
    }
  }
  set_constant_signatures(column, entries, sizeof(Entry));
  column.names = number_distinct_names(names);
  if (!std::is_null_pointer_v<GetName> && column.names.size() != names.size()) {
    throw_usage_error(
        "the constants of '" + name + "' do not have distinct names",
        "Name up to 65,536 of them by a member that differs in each, and fill their table "
        "before the game is defined");
  }
}

/// Gives `column` the signatures of `choices`, which point to objects or to functions.
template <class Choice>
void identify_choices(Column& column, const std::vector<Choice>& choices) {
  using Pointee = std::remove_pointer_t<Choice>;
  if constexpr (std::is_pointer_v<Choice> && std::is_object_v<Pointee> &&
                requires { sizeof(Pointee); }) {
    set_constant_signatures(column, std::vector<const void*>(choices.begin(), choices.end()),
                            sizeof(Pointee));
  } else {
    std::vector<std::uintptr_t> addresses(choices.size());
    for (std::size_t index = 0; index < choices.size(); ++index) {
      std::memcpy(&addresses[index], static_cast<const void*>(&choices[index]),
                  (std::min)(sizeof(std::uintptr_t), sizeof(Choice)));
    }
    set_address_signatures(column, addresses);
  }
}

}  // namespace mka::layout
