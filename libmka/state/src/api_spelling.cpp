#include <array>
#include <format>
#include <mka/detail/struct_binding.hpp>
#include <mka/internal/api_spelling.hpp>
#include <mka/internal/enumerators.hpp>

namespace mka {
namespace {

/// A format string for each `ApiLanguage`.
struct ApiSpellings {
  ApiCall value;
  std::string_view cpp;
  std::string_view c;
};

constexpr auto api_spellings = std::to_array<ApiSpellings>({
    {ApiCall::declare_appended, R"(declare_appended("{}", "{}"))",
     R"(mka_declare_appended(game, "{}", "{}"))"},
    {ApiCall::declare_former_names, R"(declare_former_names("{}", "{}", {{...}}))",
     R"(mka_declare_former_names(game, "{}", "{}", "..."))"},
    {ApiCall::rename_value, R"(rename_value("{}", ...))", R"(mka_rename_value(game, "{}", ...))"},
    {ApiCall::drop_row, R"(drop_row("{}", "{}"))", R"(mka_drop_row(game, "{}", "{}"))"},
    {ApiCall::derived, R"(derived("{}"))", R"(mka_derived(item, "{}"))"},
    {ApiCall::fixed_size, R"(fixed_size("{}"))", R"(mka_fixed_size(item, "{}"))"},
    {ApiCall::rename_any_value, "rename_value", "mka_rename_value"},
    {ApiCall::name_values, "name_values", "mka_name_values"},
    {ApiCall::name_bits, "name_bits", "mka_name_bits"},
    {ApiCall::name_indices, "name_indices", "mka_name_indices"},
    {ApiCall::rebuild, "mka::items or mka::linked", "mka_rebuild"},
    {ApiCall::describe_writable_text, "std::string, constant or one_of",
     "mka_string, mka_constant or mka_one_of"},
    {ApiCall::has_table, "has_table", "mka_old_has_table"},
    {ApiCall::add_table, "add_table", "mka_old_add_table"},
    {ApiCall::has_value, "has_value", "mka_old_has_value"},
    {ApiCall::convert_column, "convert_column", "mka_old_convert_column"},
    {ApiCall::move_row, "move_row", "mka_old_move_row"},
    {ApiCall::initialize_member, "the game constructs it",
     "start or rebuild gives it to the same row, or else zero"},
});
static_assert(covers_enum(api_spellings));

}  // namespace

std::string format_api_call(const Definition& game, ApiCall call, std::string_view first,
                            std::string_view second) {
  const StructBinding* binding = find_struct_binding(game);
  const bool is_c = binding != nullptr && binding->get_api_language() == ApiLanguage::c;
  const ApiSpellings& spellings = api_spellings[static_cast<std::size_t>(call)];
  return std::vformat(is_c ? spellings.c : spellings.cpp, std::make_format_args(first, second));
}

}  // namespace mka
