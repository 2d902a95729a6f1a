#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mka/detail/sort.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/diff/desync.hpp>
#include <mka/internal/enumerators.hpp>
#include <utility>

namespace mka {
namespace {

struct OuterPhaseName {
  OuterPhase value;
  std::string_view name;
};

constexpr auto outer_phase_names = std::to_array<OuterPhaseName>({
    {OuterPhase::start, "start"},
    {OuterPhase::loading, "loading"},
    {OuterPhase::queries, "queries"},
});
static_assert(covers_enum(outer_phase_names));

template <class Float, class Bits>
std::optional<std::uint64_t> compute_float_distance(std::uint64_t a, std::uint64_t b) {
  const auto x = std::bit_cast<Float>(static_cast<Bits>(a));
  const auto y = std::bit_cast<Float>(static_cast<Bits>(b));
  if (std::isnan(x) || std::isnan(y)) return std::nullopt;
  const auto [low, high] =
      std::minmax<std::int64_t>({compute_total_order_key(x), compute_total_order_key(y)});
  return static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
}

}  // namespace

const DifferingChunk* DifferingColumn::find_first_chunk() const {
  const auto containing_chunk = std::ranges::find_if(chunks, [&](const DifferingChunk& chunk) {
    return !cells.empty() && cells[0].row >= chunk.rows.first && cells[0].row < chunk.rows.end;
  });
  if (containing_chunk != chunks.end()) return &*containing_chunk;
  return chunks.empty() ? nullptr : chunks.data();
}

bool Desync::has_note(NoteKind kind) const {
  return std::ranges::contains(notes, kind, &DesyncNote::kind);
}

std::optional<Role> parse_role(std::string_view name) {
  const auto found = std::ranges::find(role_traits, name, &RoleTraits::name);
  return found == role_traits.end() ? std::nullopt : std::optional(found->value);
}

std::string_view get_phase_name(const SourcePhase& phase) {
  if (const auto* outer = std::get_if<OuterPhase>(&phase))
    return outer_phase_names[std::to_underlying(*outer)].name;
  return std::holds_alternative<Phase>(phase) ? get_step_phase_name(std::get<Phase>(phase)) : "";
}

SourcePhase parse_phase(std::string_view name) {
  for (std::size_t index = 0; index < phase_count; ++index) {
    if (get_step_phase_name(static_cast<Phase>(index)) == name) return static_cast<Phase>(index);
  }
  for (const OuterPhaseName& phase : outer_phase_names) {
    if (phase.name == name) return phase.value;
  }
  return {};
}

std::optional<std::uint64_t> compute_ulp_distance(Type type, const DifferingCell& cell) {
  const auto& [a, b] = cell.values;
  if (!is_float(type) || !a || !b) return std::nullopt;
  return type == Type::f32 ? compute_float_distance<float, std::uint32_t>(a->raw, b->raw)
                           : compute_float_distance<double, std::uint64_t>(a->raw, b->raw);
}

}  // namespace mka
