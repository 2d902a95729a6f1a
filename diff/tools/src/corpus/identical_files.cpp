#include "corpus/identical_files.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <mka/detail/state/digest.hpp>
#include <mka/error.hpp>
#include <numeric>

namespace mka {
namespace {

constexpr std::uint64_t compared_block_bytes = 1 << 20;

ByteSpan read_compared_block(const ByteSource& source, std::uint64_t offset, Bytes& buffer) {
  const std::uint64_t size = std::min(compared_block_bytes, source.size() - offset);
  return source.read(offset, static_cast<std::size_t>(size), buffer);
}

std::vector<std::uint64_t> hash_file_blocks(const ByteSource& source) {
  std::vector<std::uint64_t> hashes;
  Bytes buffer;
  for (std::uint64_t offset = 0; offset < source.size(); offset += compared_block_bytes) {
    hashes.push_back(hash_bytes(read_compared_block(source, offset, buffer)));
  }
  return hashes;
}

bool have_equal_bytes(const ByteSource& first, const ByteSource& second) {
  if (first.size() != second.size()) return false;
  Bytes first_buffer;
  Bytes second_buffer;
  for (std::uint64_t offset = 0; offset < first.size(); offset += compared_block_bytes) {
    if (!std::ranges::equal(read_compared_block(first, offset, first_buffer),
                            read_compared_block(second, offset, second_buffer))) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::vector<std::size_t> find_identical_files(std::span<const Path> paths, FileSystem& files) {
  std::vector<std::size_t> first_indices(paths.size());
  std::iota(first_indices.begin(), first_indices.end(), std::size_t{0});
  std::map<std::vector<std::uint64_t>, std::size_t> index_by_hashes;
  for (std::size_t index = 0; index < paths.size(); ++index) {
    try {
      if (!files.get_status(paths[index]).is_file) continue;
      const SourcePtr source = files.open(paths[index]);
      const std::size_t first =
          index_by_hashes.try_emplace(hash_file_blocks(*source), index).first->second;
      if (first != index && have_equal_bytes(*files.open(paths[first]), *source)) {
        first_indices[index] = first;
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the file's own check reports it.
    }
  }
  return first_indices;
}

}  // namespace mka
