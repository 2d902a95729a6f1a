// Validates the layout of the struct that a formula returns through a pointer.
//
// A module doesn't describe that layout, so it is inferred from the stores through the pointer.
// Each member requires a store that shows its type. A function without one is rejected even if it
// may be correct; compiled to return multiple results, it is validated by its signature instead.

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wasm/passes.hpp"
#include "wasm/result_stores.hpp"

namespace mka::mods {
namespace {

constexpr std::string_view multiple_result_options =
    "-mmultivalue -Xclang -target-abi -Xclang experimental-mv";

std::string_view get_c_type_name(wabt::Type type) {
  if (is_wasm_float(type)) return type == wabt::Type::F32 ? "float" : "double";
  return type == wabt::Type::I32 ? "int32_t" : "int64_t";
}

struct ResultMember {
  std::string_view name;
  wabt::Type type;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  bool contains(std::uint64_t byte) const { return byte >= offset && byte < offset + size; }
  bool overlaps(const ResultStore& store) const {
    return store.offset < offset + size && offset < store.offset + store.size;
  }
  bool matches(const ResultStore& store) const {
    return store.type == type && store.offset == offset && store.size == size;
  }
};

/// Returns whether the constant of `store` covers `member`, and is a likely value of its type. The
/// bits of a float of ordinary magnitude make a huge integer, and those of a small integer make a
/// subnormal float or a NaN.
bool is_plausible_constant(const ResultStore& store, const ResultMember& member) {
  if (store.offset > member.offset || store.offset + store.size < member.offset + member.size)
    return false;
  const std::uint64_t bits = store.bits >> (8 * (member.offset - store.offset));
  const auto low_bits = static_cast<std::uint32_t>(bits);
  if ((member.size == 4 ? low_bits : bits) == 0) return true;
  const double magnitude = std::abs(member.size == 4 ? double{std::bit_cast<float>(low_bits)}
                                                     : std::bit_cast<double>(bits));
  const bool is_ordinary_float = magnitude >= 1e-20 && magnitude <= 1e20;
  return is_wasm_float(member.type) ? magnitude >= 1e-20 : !is_ordinary_float;
}

std::string describe_store(const ResultStore& store) {
  if (is_wasm_float(store.type))
    return std::format("stores a {} at byte {}", get_c_type_name(store.type), store.offset);
  if (store.size >= 4 && store.source == ResultStore::Source::memory)
    return std::format("copies {} bytes of an unknown type to byte {}", store.size, store.offset);
  if (store.size >= 4 && store.source == ResultStore::Source::constant)
    return std::format("stores the constant {:#x} at byte {}", store.bits, store.offset);
  return std::format("stores an integer of {} bits at byte {}", 8 * store.size, store.offset);
}

class ResultStructValidator {
 public:
  ResultStructValidator(const Formula& formula, const ResultAccesses& accesses)
      : accesses_(accesses) {
    std::uint64_t alignment = 4;
    for (const Slot& output : formula.outputs) {
      const wabt::Type type = to_wasm_type(output.type);
      const std::uint64_t size = type == wabt::Type::I64 || type == wabt::Type::F64 ? 8 : 4;
      members_.push_back({output.name, type, (size_ + size - 1) / size * size, size});
      size_ = members_.back().offset + size;
      alignment = std::max(alignment, size);
    }
    size_ = (size_ + alignment - 1) / alignment * alignment;
    is_block_copy_ = std::ranges::all_of(members_, [this](const ResultMember& member) {
      return std::ranges::any_of(accesses_.stores, [&](const ResultStore& store) {
        return member.overlaps(store) && is_copy_store(store);
      });
    });
  }

  /// Returns how the stores contradict the expected layout or fail to show it, if they do.
  std::optional<std::string> find_layout_error() const {
    for (const ResultMember& member : members_) {
      auto layout_error = find_contradiction(member);
      if (!layout_error) layout_error = find_unverified_type(member);
      if (layout_error)
        return std::format("{} of its result, where the output '{}' is", *layout_error,
                           member.name);
    }
    for (const ResultStore& store : accesses_.stores) {
      if (store.offset + store.size > size_)
        return std::format("writes past the {} bytes that the manifest's outputs take", size_);
      if (const auto byte = find_written_padding(store))
        return std::format("{} of its result, where byte {} is padding", describe_store(store),
                           *byte);
    }
    return std::nullopt;
  }

  std::string format_struct() const {
    std::string text = "struct {";
    for (const ResultMember& member : members_)
      text += std::format(" {} {};", get_c_type_name(member.type), member.name);
    return text + " }";
  }

 private:
  /// A compiler copies a struct by 8 bytes, and by 4 if that many remain.
  bool is_copy_store(const ResultStore& store) const {
    return store.source == ResultStore::Source::memory &&
           (store.size == 8 || (size_ % 8 == 4 && store.offset == size_ - 4));
  }

  std::optional<std::string> find_contradiction(const ResultMember& member) const {
    for (const ResultStore& store : accesses_.stores) {
      if (!member.overlaps(store) || member.matches(store)) continue;
      // A compiler may narrow an update of a member.
      if (is_wasm_float(store.type) || (store.size < 4 && !accesses_.has_loads))
        return describe_store(store);
    }
    for (std::uint64_t byte = member.offset; accesses_.is_complete && member.contains(byte);
         ++byte) {
      const auto writes_byte = [byte](const ResultStore& store) {
        return byte >= store.offset && byte < store.offset + store.size;
      };
      if (std::ranges::none_of(accesses_.stores, writes_byte))
        return std::format("never writes byte {}", byte);
    }
    return std::nullopt;
  }

  std::optional<std::string> find_unverified_type(const ResultMember& member) const {
    const auto proves_type = [&](const ResultStore& store) {
      return member.matches(store) && store.source != ResultStore::Source::constant &&
             !(is_block_copy_ && is_copy_store(store));
    };
    if (std::ranges::any_of(accesses_.stores, proves_type)) return std::nullopt;
    for (const ResultStore& store : accesses_.stores) {
      if (!member.overlaps(store)) continue;
      if (store.source != ResultStore::Source::constant || !is_plausible_constant(store, member))
        return describe_store(store);
    }
    if (accesses_.is_complete) return std::nullopt;
    return std::format("has no store that shows the type at byte {}", member.offset);
  }

  /// Returns a padding byte that `store` writes, except by zeroing or by copying the struct.
  std::optional<std::uint64_t> find_written_padding(const ResultStore& store) const {
    for (std::uint64_t index = 0; index < store.size && !is_copy_store(store); ++index) {
      const std::uint64_t byte = store.offset + index;
      const bool is_zero =
          store.source == ResultStore::Source::constant && (store.bits >> (8 * index) & 0xFF) == 0;
      const auto contains_byte = [byte](const ResultMember& member) {
        return member.contains(byte);
      };
      if (!is_zero && std::ranges::none_of(members_, contains_byte)) return byte;
    }
    return std::nullopt;
  }

  const ResultAccesses& accesses_;
  std::vector<ResultMember> members_;
  std::uint64_t size_ = 0;
  bool is_block_copy_ = false;
};

}  // namespace

void validate_result_struct(const wabt::Module& module, wabt::Index function,
                            const Formula& formula) {
  const ResultAccesses accesses = trace_result_accesses(module, function);
  const ResultStructValidator validator(formula, accesses);
  const auto layout_error = validator.find_layout_error();
  if (!layout_error) return;
  throw_module_error(
      std::format("its function '{}' {}", formula.name, *layout_error),
      std::format("Return {}, or correct the manifest. If both are correct, compile with "
                  "{}, which puts the members' types in the function's signature",
                  validator.format_struct(), multiple_result_options));
}

}  // namespace mka::mods
