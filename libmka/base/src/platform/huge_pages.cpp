#include <mka/internal/huge_pages.hpp>

#include <memory>
#include <mka/detail/platform/compiler.hpp>

#ifdef MKA_LINUX
#include <sys/mman.h>
#endif

namespace mka::detail {
namespace {

class HugePageResource final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* memory = std::pmr::new_delete_resource()->allocate(bytes, alignment);
    advise_huge_pages(memory, bytes);
    return memory;
  }

  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(memory, bytes, alignment);
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

void advise_huge_pages(void* memory, std::size_t bytes) {
  if (std::align(huge_page_bytes, huge_page_bytes, memory, bytes) == nullptr) return;
#ifdef MKA_LINUX
  madvise(memory, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
#endif
}

std::pmr::memory_resource& get_huge_page_resource() {
  // Never destroyed, since a world that is itself static may outlive this function's statics.
  static auto* const resource = new HugePageResource;
  return *resource;
}

}  // namespace mka::detail
