#include "row_copy.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mka/detail/isa.hpp>
#include <mka/internal/platform/vector.hpp>
#include <type_traits>

#include "row_alignment.hpp"

namespace mka::attached {
namespace {

using WideWindow = detail::Vector<std::uint64_t, 16>;

template <class Window>
Window load_window(const std::byte* address) {
  Window window;
  std::memcpy(&window, address, sizeof window);
  return window;
}

template <class Window>
bool has_set_bit(Window window) {
  if constexpr (std::is_integral_v<Window>) {
    return window != 0;
  } else {
    const auto words = std::bit_cast<std::array<std::uint64_t, 2>>(window);
    return (words[0] | words[1]) != 0;
  }
}

/// The windows of a row. If `fixed_count` is not 0, it is their number, and loops over them unroll
/// with the offsets and masks in registers.
template <class Word, std::size_t fixed_count>
class WindowSet {
 public:
  using Window = Word;
  static constexpr std::size_t unrolled_count = fixed_count;

  WindowSet(std::span<const std::ptrdiff_t> offsets, const std::byte* masks)
      : offsets_(offsets), masks_(masks) {
    for (std::size_t index = 0; index < fixed_count; ++index) {
      fixed_offsets_[index] = offsets[index];
      fixed_masks_[index] = load_window<Window>(masks + index * sizeof(Window));
    }
  }

  std::size_t size() const { return fixed_count > 0 ? fixed_count : offsets_.size(); }
  std::size_t get_row_size() const { return size() * sizeof(Window); }
  const std::byte* get_address(const std::byte* item, std::size_t index) const {
    return item + (fixed_count > 0 ? fixed_offsets_[index] : offsets_[index]);
  }
  Window get_mask(std::size_t index) const {
    return fixed_count > 0 ? fixed_masks_[index]
                           : load_window<Window>(masks_ + index * sizeof(Window));
  }
  /// Returns the bits of window `index` that differ between `item` and its `copy`.
  Window compare(const std::byte* item, const std::byte* copy, std::size_t index) const {
    return static_cast<Window>(load_window<Window>(get_address(item, index)) ^
                               load_window<Window>(copy + index * sizeof(Window)));
  }
  /// Like `compare`, for only the bits of members.
  Window compare_members(const std::byte* item, const std::byte* copy, std::size_t index) const {
    return static_cast<Window>(compare(item, copy, index) & get_mask(index));
  }

 private:
  std::span<const std::ptrdiff_t> offsets_;
  const std::byte* masks_;
  std::ptrdiff_t fixed_offsets_[fixed_count + 1] = {};
  Window fixed_masks_[fixed_count + 1] = {};
};

/// Returns whether any of `row_count` items differs from `copy`. It takes half the time of
/// `find_differing_rows`, as it tests the bits only once.
template <class Windows, class GetItem>
bool has_differing_row(const Windows windows, std::size_t row_count, const std::byte* copy,
                       const GetItem get_item) {
  typename Windows::Window bits[Windows::unrolled_count] = {};
  MKA_UNROLL
  for (std::size_t offset = 0; offset < row_count; ++offset, copy += windows.get_row_size()) {
    for (std::size_t index = 0; index < Windows::unrolled_count; ++index)
      bits[index] |= windows.compare(get_item(offset), copy, index);
  }
  for (std::size_t index = 0; index < Windows::unrolled_count; ++index) {
    if (has_set_bit(bits[index] & windows.get_mask(index))) return true;
  }
  return false;
}

/// Lists the rows of `block` whose item differs from `copy`. The results of 64 rows are collected
/// in a register, since a branch or a store that depends on each result would stall the next loads.
template <class Windows, class GetItem>
void find_differing_rows(const Windows windows, RowRange block, const std::byte* copy,
                         const GetItem get_item, RowCopy::Differences& differences) {
  std::size_t count = 0;
  for (std::size_t first = 0; first < block.size(); first += 64) {
    const std::size_t end = std::min(block.size(), first + 64);
    std::uint64_t row_bits = 0;
    MKA_UNROLL
    for (std::size_t offset = first; offset < end; ++offset, copy += windows.get_row_size()) {
      const std::byte* const item = get_item(offset);
      auto bits = windows.compare_members(item, copy, 0);
      for (std::size_t index = 1; index < windows.size(); ++index)
        bits |= windows.compare_members(item, copy, index);
      row_bits = 2 * row_bits + (has_set_bit(bits) ? 1 : 0);
    }
    // The lowest bit is that of the last row.
    count += static_cast<std::size_t>(std::popcount(row_bits));
    for (std::size_t index = count; row_bits != 0; row_bits &= row_bits - 1) {
      const std::size_t offset = end - 1 - static_cast<std::size_t>(std::countr_zero(row_bits));
      differences.rows[--index] = static_cast<std::uint32_t>(block.first + offset);
      differences.items[index] = get_item(offset);
    }
  }
  differences.count = count;
}

}  // namespace

/// Chooses the largest window size that wastes little memory.
RowCopy::Windows RowCopy::place_windows(std::span<const Member> members) {
  std::vector<Member> sorted(members.begin(), members.end());
  std::ranges::sort(sorted, {}, &Member::offset);
  const auto get_end = [](const Member& member) {
    return member.offset + static_cast<std::ptrdiff_t>(member.size);
  };
  const std::ptrdiff_t end = get_end(std::ranges::max(sorted, {}, get_end));
  const auto cover_members = [&](std::size_t size) {
    Windows windows{size};
    std::ptrdiff_t covered_end = sorted.front().offset;
    const auto signed_size = static_cast<std::ptrdiff_t>(size);
    for (const Member& member : sorted) {
      while (covered_end < get_end(member)) {
        windows.offsets.push_back(
            std::min(std::max(covered_end, member.offset), end - signed_size));
        covered_end = windows.offsets.back() + signed_size;
      }
    }
    return windows;
  };
  const auto span = static_cast<std::size_t>(end - sorted.front().offset);
  Windows windows = cover_members(std::min(max_window_size, std::bit_floor(span)));
  const std::size_t min_bytes =
      4 * cover_members(std::min<std::size_t>(4, windows.size)).offsets.size();
  while (windows.size > 4 && 4 * windows.size * windows.offsets.size() > 5 * min_bytes)
    windows = cover_members(windows.size / 2);
  return windows;
}

RowCopy::RowCopy(detail::LeafPool& pool, std::span<const Member> members)
    : windows_(place_windows(members)),
      masks_(windows_.size * windows_.offsets.size()),
      differing_bits_(masks_.size() + max_window_size),
      rows_(pool, masks_.size()) {
  const auto size = static_cast<std::ptrdiff_t>(windows_.size);
  const auto& offsets = windows_.offsets;
  are_windows_adjacent_ =
      std::ranges::adjacent_find(offsets, [size](std::ptrdiff_t first, std::ptrdiff_t second) {
        return second != first + size;
      }) == offsets.end();
  for (const Member& member : members) {
    for (std::size_t index = 0; index < member.size; ++index) {
      const std::ptrdiff_t offset = member.offset + static_cast<std::ptrdiff_t>(index);
      const auto window =
          static_cast<std::size_t>(std::ranges::upper_bound(offsets, offset) - offsets.begin()) - 1;
      const auto byte = static_cast<std::size_t>(offset - offsets[window]);
      masks_[window * windows_.size + byte] = std::byte{0xFF};
      if (index == 0 || pieces_.back().window != window) pieces_.push_back({member.column, window});
      pieces_.back().mask[byte] = std::byte{0xFF};
    }
  }
}

template <class Visit>
void RowCopy::dispatch_on_windows(const Visit& visit) const {
  const auto visit_with = [&]<class Window, std::size_t count>() {
    visit(WindowSet<Window, count>(windows_.offsets, masks_.data()));
  };
  const auto dispatch_on_count = [&]<class Window>(Window /*type*/) {
    const std::size_t count = windows_.offsets.size();
    if constexpr (sizeof(Window) >= 4) {
      if (count == 1) return visit_with.template operator()<Window, 1>();
      if (count == 3) return visit_with.template operator()<Window, 3>();
    }
    if constexpr (sizeof(Window) == max_window_size) {
      if (count == 5) return visit_with.template operator()<Window, 5>();
      if (count == 2) return visit_with.template operator()<Window, 2>();
      if (count == 4) return visit_with.template operator()<Window, 4>();
    }
    visit_with.template operator()<Window, 0>();
  };
  if (windows_.size == max_window_size) return dispatch_on_count(WideWindow{});
  dispatch_on_width(windows_.size, dispatch_on_count);
}

void RowCopy::splice(std::span<const RowRun> runs, const ItemList& items) {
  rows_.splice(runs, items.size());
  dispatch_on_windows([&]<class Windows>(const Windows windows) {
    using Window = typename Windows::Window;
    Window all_bits;
    std::memset(&all_bits, 0xFF, sizeof all_bits);
    for_each_new_range(runs, items.size(), [&](RowRange range) {
      for (std::size_t row = range.first; row < range.end; ++row) {
        const auto* const item = static_cast<const std::byte*>(items.at(row));
        std::byte* const copy = rows_.edit_row(row);
        for (std::size_t index = 0; index < windows.size(); ++index) {
          const auto inverse =
              static_cast<Window>(load_window<Window>(windows.get_address(item, index)) ^ all_bits);
          std::memcpy(copy + index * sizeof inverse, &inverse, sizeof inverse);
        }
      }
    });
  });
}

void RowCopy::compare(const ItemList& items, RowRange block, Differences& differences) {
  const bool expects_no_difference = block.first > 0 && differences.count == 0;
  differences.count = 0;
  differences.columns.clear();
  const std::byte* const copy = rows_.get_row(block.first);
  const auto run = items.find_run(block);
  if (run && are_windows_adjacent_ && run->stride == masks_.size() &&
      std::memcmp(run->first + windows_.offsets.front(), copy, block.size() * masks_.size()) == 0)
    return;
  std::array<void*, rows_per_block> scratch;
  void* const* const addresses =
      run ? nullptr
          : items.get_addresses(block.first, std::span(scratch).first(block.size())).data();
  dispatch_on_windows([&]<class Windows>(const Windows windows) {
    const auto compare_items = [&](const auto get_item) {
      if constexpr (Windows::unrolled_count > 0) {
        run_with_active_isa([&] {
          if (!expects_no_difference || has_differing_row(windows, block.size(), copy, get_item))
            find_differing_rows(windows, block, copy, get_item, differences);
        });
      } else {
        find_differing_rows(windows, block, copy, get_item, differences);
      }
    };
    if (run) {
      compare_items([first = run->first, stride = std::size_t{run->stride}](std::size_t index) {
        return first + index * stride;
      });
    } else {
      compare_items(
          [addresses](std::size_t index) { return static_cast<std::byte*>(addresses[index]); });
    }
    for (std::size_t window = 0; window < windows.size() && differences.count > 0; ++window) {
      typename Windows::Window bits{};
      for (std::size_t index = 0; index < differences.count; ++index) {
        const std::size_t offset = (differences.rows[index] - block.first) * windows.get_row_size();
        bits |= windows.compare_members(differences.items[index], copy + offset, window);
      }
      std::memcpy(&differing_bits_[window * sizeof bits], &bits, sizeof bits);
    }
  });
  if (differences.count > 0) list_differing_columns(differences.columns);
}

void RowCopy::list_differing_columns(std::vector<std::size_t>& columns) const {
  for (const Piece& piece : pieces_) {
    const bool is_different =
        has_set_bit(load_window<WideWindow>(&differing_bits_[piece.window * windows_.size]) &
                    load_window<WideWindow>(piece.mask.data()));
    if (is_different && (columns.empty() || columns.back() != piece.column))
      columns.push_back(piece.column);
  }
}

void RowCopy::update(const Differences& differences) {
  const std::size_t first_row = differences.rows[0];
  std::byte* const first_copy = rows_.edit_row(first_row);
  dispatch_on_windows([&]<class Windows>(const Windows windows) {
    constexpr std::size_t size = sizeof(typename Windows::Window);
    for (std::size_t index = 0, count = differences.count; index < count; ++index) {
      const std::byte* const item = differences.items[index];
      std::byte* const copy =
          first_copy + (differences.rows[index] - first_row) * windows.get_row_size();
      for (std::size_t window = 0; window < windows.size(); ++window)
        std::memcpy(copy + window * size, windows.get_address(item, window), size);
    }
  });
}

}  // namespace mka::attached
