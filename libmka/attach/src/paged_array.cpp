#include "paged_array.hpp"

#include <algorithm>
#include <cstring>
#include <mka/internal/checkpoint_builder.hpp>
#include <mka/internal/numbers.hpp>
#include <utility>

namespace mka::attached {

void PagedArray::copy_rows(RowRange range, std::byte* out) const {
  for (std::size_t row = range.first; row < range.end;) {
    const std::size_t count = std::min(range.end - row, leaf_rows - row % leaf_rows);
    std::memcpy(out + (row - range.first) * width_, get_row(row), count * width_);
    row += count;
  }
}

std::shared_ptr<const std::byte> PagedArray::share_page(std::size_t page) {
  pages_[page].is_shared = true;
  return pages_[page].bytes;
}

bool PagedArray::take_modified_flag(std::size_t page) {
  return std::exchange(pages_[page].is_modified, false);
}

void PagedArray::unshare_page(std::size_t page) {
  const RowRange range = detail::get_leaf_range(size_, page);
  auto copy = pool_->allocate_block(range.size(), width_);
  copy_rows(range, copy.get());
  pages_[page] = {std::move(copy)};
}

void PagedArray::splice(std::span<const RowRun> runs, std::size_t row_count) {
  // A page is released once its last row has been copied, so that a shift needs little memory.
  std::vector<std::uint32_t> needed_rows(pages_.size());
  const auto for_each_source_page = [](RowRange sources, const auto& visit) {
    for (std::size_t row = sources.first; row < sources.end;) {
      const std::size_t count = std::min(sources.end - row, leaf_rows - row % leaf_rows);
      visit(row / leaf_rows, static_cast<std::uint32_t>(count));
      row += count;
    }
  };
  for (const RowRun& run : runs) {
    for_each_source_page(
        {run.source_row, std::size_t{run.source_row} + run.count},
        [&](std::size_t page, std::uint32_t count) { needed_rows[page] += count; });
  }

  std::vector<Page> pages(ceil_div(row_count, leaf_rows));
  auto run = runs.begin();
  for (std::size_t page = 0; page < pages.size(); ++page) {
    const RowRange range = detail::get_leaf_range(row_count, page);
    const auto get_run_end = [&] { return std::size_t{run->row} + run->count; };
    while (run != runs.end() && get_run_end() <= range.first) ++run;
    if (run != runs.end() && run->row == run->source_row && run->row <= range.first &&
        get_run_end() >= range.end && detail::get_leaf_range(size_, page) == range) {
      pages[page] = std::move(pages_[page]);
      continue;
    }
    pages[page].bytes = pool_->allocate_block(range.size(), width_);
    for (std::size_t row = range.first; row < range.end;) {
      std::byte* const out = pages[page].bytes.get() + (row - range.first) * width_;
      const bool is_new = run == runs.end() || row < run->row;
      const std::size_t end =
          run == runs.end() ? range.end
                            : std::min<std::size_t>(range.end, is_new ? run->row : get_run_end());
      if (is_new) {
        std::memset(out, 0, (end - row) * width_);
      } else {
        const RowRange sources{run->source_row + (row - run->row),
                               run->source_row + (end - run->row)};
        copy_rows(sources, out);
        for_each_source_page(sources, [&](std::size_t source_page, std::uint32_t count) {
          if ((needed_rows[source_page] -= count) == 0) pages_[source_page].bytes.reset();
        });
        if (end == get_run_end()) ++run;
      }
      row = end;
    }
  }
  pages_ = std::move(pages);
  size_ = row_count;
}

}  // namespace mka::attached
