#pragma once

#include <cstddef>
#include <memory_resource>

namespace mka::detail {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Advises the kernel to use huge pages for the aligned part of `memory`. Linux only.
void advise_huge_pages(void* memory, std::size_t bytes);

/// Returns a resource that allocates with `new` and calls `advise_huge_pages`.
std::pmr::memory_resource& get_huge_page_resource();

}  // namespace mka::detail
