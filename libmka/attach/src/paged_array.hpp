#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/leaf_pool.hpp>
#include <mka/internal/state/change_log.hpp>
#include <span>
#include <vector>

namespace mka::attached {

/// Rows of a fixed width, with one page for each leaf of the fingerprint. A page that has been
/// shared is copied before it is next written, so checkpoints need no copy of their own.
class PagedArray {
 public:
  PagedArray(detail::LeafPool& pool, std::size_t width) : pool_(&pool), width_(width) {}

  std::size_t size() const { return size_; }
  std::size_t get_width() const { return width_; }
  std::size_t get_page_count() const { return pages_.size(); }

  /// Returns the address of `row`, which the later rows of its page follow.
  const std::byte* get_row(std::size_t row) const {
    return pages_[row / leaf_rows].bytes.get() + row % leaf_rows * width_;
  }
  /// Like `get_row`, and marks the page as modified.
  std::byte* edit_row(std::size_t row) {
    Page& page = pages_[row / leaf_rows];
    if (page.is_shared) unshare_page(row / leaf_rows);
    page.is_modified = true;
    return page.bytes.get() + row % leaf_rows * width_;
  }
  void copy_rows(RowRange range, std::byte* out) const;

  std::shared_ptr<const std::byte> share_page(std::size_t page);
  /// Returns whether `page` has been modified since the last call for it.
  bool take_modified_flag(std::size_t page);

  /// Rearranges the rows as `ChangeLog::Splice` specifies.
  void splice(std::span<const RowRun> runs, std::size_t row_count);

 private:
  struct Page {
    std::shared_ptr<std::byte> bytes;
    bool is_shared = false;
    bool is_modified = true;
  };

  void unshare_page(std::size_t page);

  detail::LeafPool* pool_;
  std::size_t width_;
  std::size_t size_ = 0;
  std::vector<Page> pages_;
};

}  // namespace mka::attached
