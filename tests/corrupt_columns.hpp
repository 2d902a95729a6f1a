#pragma once

#include <cstddef>
#include <map>
#include <mka/detail/save/check.hpp>
#include <mka/save/save.hpp>
#include <string>
#include <utility>

namespace mka::test {

/// Returns, for each "TABLE.COLUMN" of the save in `intact`, a copy with one corrupt block.
inline std::map<std::string, Bytes> corrupt_each_column(const Bytes& intact) {
  constexpr std::size_t file_header_bytes = 16;
  constexpr std::size_t min_frame_bytes = 24;
  Workers workers(1);
  std::map<std::string, Bytes> copies;
  for (std::size_t offset = file_header_bytes; offset < intact.size(); offset += min_frame_bytes) {
    Bytes bytes = intact;
    bytes[offset] ^= std::byte{0x10};
    const CheckResult check = check_save(memory_source(bytes), workers);
    if (check.gaps.size() != 1) continue;
    copies.try_emplace(check.gaps[0].table + '.' + check.gaps[0].column, std::move(bytes));
  }
  return copies;
}

}  // namespace mka::test
