#include <algorithm>
#include <bit>
#include <format>
#include <mka/detail/state/enum_names.hpp>
#include <mka/internal/names.hpp>
#include <ranges>
#include <unordered_map>

namespace mka {
namespace {

/// A flag in the top bit of a signed column is stored as a negative number, with all higher bits
/// set. Clearing the bits above the top one leaves one bit for it, as for any other flag.
bool is_single_flag(std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  const int lowest_bit = std::countr_zero(bits);
  const bool is_sign_bit = lowest_bit >= 7 && std::has_single_bit(lowest_bit + 1U);
  return number < 0 ? is_sign_bit && std::has_single_bit(0 - bits) : std::has_single_bit(bits);
}

/// Calls `visit` with each flag that `number` combines, and returns false as soon as `visit` does.
/// `sign_flag` is the enum's negative flag, or 0 if it has none.
template <class Visit>
bool visit_flags(std::int64_t number, std::int64_t sign_flag, const Visit& visit) {
  const bool has_sign_flag = sign_flag != 0 && (number & sign_flag) == sign_flag;
  auto bits = static_cast<std::uint64_t>(has_sign_flag ? number & ~sign_flag : number);
  for (; bits != 0; bits &= bits - 1) {
    if (!visit(static_cast<std::int64_t>(bits & (0 - bits)))) return false;
  }
  return !has_sign_flag || visit(sign_flag);
}

/// Returns the number of `names` that are neither zero nor one flag.
std::ptrdiff_t count_masks(const EnumNames& names) {
  return std::ranges::count_if(names, [](const EnumValue& value) {
    return value.number != 0 && !is_single_flag(value.number);
  });
}

std::int64_t get_sign_flag(std::int64_t lowest_number) {
  return lowest_number < 0 && is_single_flag(lowest_number) ? lowest_number : 0;
}

bool are_all_flags_named(const EnumNames& names, std::int64_t number) {
  return visit_flags(number, get_sign_flag(names.front().number),
                     [&](std::int64_t flag) { return find_enum_name(names, flag).has_value(); });
}

/// Returns whether `number` combines several flags, each of which has a name in `names`.
bool is_covered_mask(const EnumNames& names, std::int64_t number) {
  return number != 0 && !is_single_flag(number) && are_all_flags_named(names, number);
}

}  // namespace

std::optional<std::string_view> find_enum_name(const EnumNames& names, std::int64_t number) {
  const auto found = std::ranges::lower_bound(names, number, {}, &EnumValue::number);
  if (found == names.end() || found->number != number) return std::nullopt;
  return found->name;
}

std::optional<std::int64_t> find_enum_number(const EnumNames& names, std::string_view name) {
  const auto found = find_index_by_name(names, name);
  return found ? std::optional(names[*found].number) : std::nullopt;
}

std::string to_value_name(std::string_view text) {
  std::string name;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    const bool is_digit = byte >= '0' && byte <= '9';
    const bool is_letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
    if (byte >= 0x80) {
      name += std::format("{}{:02x}", name.empty() ? "_" : "", byte);
    } else {
      if (is_digit && name.empty()) name += '_';
      name += is_digit || is_letter ? character : '_';
    }
  }
  return name.empty() ? "_" : name;
}

EnumNames make_enum_names(std::span<const std::string> names) {
  EnumNames numbered;
  for (const std::string& name : names)
    numbered.push_back({std::ssize(numbered), to_value_name(name)});
  return numbered;
}

bool is_flag_set(const EnumNames& names) {
  const auto mask_count = count_masks(names);
  if (std::ranges::count_if(names, is_single_flag, &EnumValue::number) <= mask_count) return false;
  // 0, 1, 2 and 1, 2, 3, 4 are plain sequences, though most of their numbers have one bit.
  const std::uint64_t span = static_cast<std::uint64_t>(names.back().number) -
                             static_cast<std::uint64_t>(names.front().number);
  return span >= names.size() || (mask_count == 0 && names.front().number != 0);
}

bool is_valid_enum_value(const EnumNames& names, std::int64_t number) {
  if (names.size() < 2 || find_enum_name(names, number)) return true;
  return is_flag_set(names) && are_all_flags_named(names, number);
}

std::optional<std::string> format_enum_value(const EnumNames& names, std::int64_t number) {
  if (const auto name = find_enum_name(names, number)) return std::string(*name);
  if (number == 0 || !is_flag_set(names)) return std::nullopt;
  std::string text;
  const auto append_flag = [&](std::int64_t flag) {
    const auto name = find_enum_name(names, flag);
    if (name) text.append(text.empty() ? "" : "|").append(*name);
    return name.has_value();
  };
  if (!visit_flags(number, get_sign_flag(names.front().number), append_flag)) return std::nullopt;
  return text;
}

std::optional<std::int64_t> parse_enum_value(const EnumNames& names, std::string_view text) {
  if (!text.contains('|')) return find_enum_number(names, text);
  if (!is_flag_set(names)) return std::nullopt;
  std::int64_t number = 0;
  for (const auto token : std::views::split(text, '|')) {
    std::string_view name(token.begin(), token.end());
    while (name.starts_with(' ')) name.remove_prefix(1);
    while (name.ends_with(' ')) name.remove_suffix(1);
    const auto flag = find_enum_number(names, name);
    if (!flag) return std::nullopt;
    number |= *flag;
  }
  return number;
}

std::vector<std::string_view> list_successive_names(std::string_view name,
                                                    std::span<const ValueRename> renames) {
  std::vector<std::string_view> names{name};
  for (std::size_t index = 0; index < names.size(); ++index) {
    for (const ValueRename& rename : renames) {
      if (rename.old_name == names[index] && !std::ranges::contains(names, rename.new_name))
        names.emplace_back(rename.new_name);
    }
  }
  return names;
}

std::vector<std::string_view> list_names_to_intern(std::string_view name,
                                                   std::span<const EnumValue> current,
                                                   std::span<const ValueRename> renames) {
  std::vector<std::string_view> names = list_successive_names(name, renames);
  std::erase_if(names, [&](std::string_view successor) {
    return successor != name && !std::ranges::contains(current, successor, &EnumValue::name);
  });
  return names;
}

std::optional<std::string_view> find_current_name(
    std::string_view name, std::span<const ValueRename> renames,
    const std::function<bool(std::string_view)>& is_stored,
    const std::function<bool(std::string_view)>& is_current) {
  std::optional<std::string_view> found;
  // The hop limit ends a chain of renames that is a cycle.
  for (std::size_t hop = 0; hop <= renames.size(); ++hop) {
    if (is_current(name)) found = name;
    const auto rename = std::ranges::find_if(renames, [&](const ValueRename& each) {
      return each.old_name == name && !(is_current(name) && is_stored(each.new_name));
    });
    if (rename == renames.end()) break;
    name = rename->new_name;
  }
  return found;
}

Renumbering::Renumbering(const EnumNames& stored, const EnumNames& current,
                         std::span<const ValueRename> renames)
    : has_flags_(is_flag_set(current) &&
                 (is_flag_set(stored) || (!stored.empty() && count_masks(stored) == 0))) {
  std::unordered_map<std::string_view, std::int64_t> current_numbers(current.size());
  for (const EnumValue& value : current) current_numbers.emplace(value.name, value.number);
  const auto is_stored = [&](std::string_view name) {
    return find_enum_number(stored, name).has_value();
  };
  const auto is_current = [&](std::string_view name) { return current_numbers.contains(name); };
  entries_.reserve(stored.size());
  for (const EnumValue& value : stored) {
    Entry& entry = entries_.emplace_back(Entry{value.number, std::nullopt});
    const auto name =
        find_current_name(value.name, renames, std::cref(is_stored), std::cref(is_current));
    if (name) entry.current_number = current_numbers.at(*name);
  }
  // An enum whose zero has become a flag was a sequence, so its other numbers combine nothing.
  const Entry* zero = find_entry(0);
  if (zero != nullptr && zero->current_number.value_or(0) != 0 && !is_flag_set(stored))
    has_flags_ = false;
  // A name that has moved between one bit and several is a plain enumerator, and so are the others.
  const bool are_masks_distinct = std::ranges::all_of(entries_, [](const Entry& entry) {
    return is_single_flag(entry.stored_number) ==
           is_single_flag(entry.current_number.value_or(entry.stored_number));
  });
  // A mask such as `all` stands for the flags that it had. A short sequence with a sentinel looks
  // like flags too, so unless flags cover each mask, the current mask must contain the result.
  const bool is_stored_flag_set =
      is_flag_set(stored) &&
      count_masks(stored) == std::ranges::count_if(stored, [&](const EnumValue& value) {
        return is_covered_mask(stored, value.number);
      });
  const bool may_have_masks = are_masks_distinct && (is_stored_flag_set || is_flag_set(current));
  for (Entry& entry : entries_) {
    if (may_have_masks && is_covered_mask(stored, entry.stored_number)) {
      std::int64_t flags = 0;
      bool has_all_flags = true;
      visit_flags(entry.stored_number, get_sign_flag(stored.front().number),
                  [&](std::int64_t flag) {
                    const auto current_flag = find_entry(flag)->current_number;
                    flags |= current_flag.value_or(0);
                    has_all_flags = has_all_flags && current_flag.has_value();
                    return true;
                  });
      if (is_stored_flag_set || (entry.current_number.value_or(0) & flags) == flags)
        entry.current_number = has_all_flags ? std::optional(flags) : std::nullopt;
    }
    is_identity_ = is_identity_ && entry.current_number == entry.stored_number;
  }
}

const Renumbering::Entry* Renumbering::find_entry(std::int64_t stored_number) const {
  const auto found = std::ranges::lower_bound(entries_, stored_number, {}, &Entry::stored_number);
  return found != entries_.end() && found->stored_number == stored_number ? &*found : nullptr;
}

std::optional<std::int64_t> Renumbering::translate(std::int64_t number) const {
  if (const Entry* entry = find_entry(number)) return entry->current_number;
  if (!has_flags_) return std::nullopt;
  std::int64_t combined = 0;
  const auto add_flag = [&](std::int64_t flag) {
    const Entry* entry = find_entry(flag);
    if (entry == nullptr || !entry->current_number) return false;
    combined |= *entry->current_number;
    return true;
  };
  if (!visit_flags(number, get_sign_flag(entries_.front().stored_number), add_flag))
    return std::nullopt;
  return combined;
}

bool is_renumbered(const EnumNames& stored, const EnumNames& current,
                   std::span<const ValueRename> renames) {
  return !stored.empty() && !current.empty() && stored != current &&
         !Renumbering(stored, current, renames).is_identity();
}

std::optional<std::int64_t> renumber_value(const EnumNames& stored, const EnumNames& current,
                                           std::int64_t number,
                                           std::span<const ValueRename> renames) {
  return Renumbering(stored, current, renames).translate(number);
}

}  // namespace mka
