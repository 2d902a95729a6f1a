#include "store/text_pool.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>
#include <string>

namespace mka::core {
namespace {

std::uint64_t hash_string(std::string_view text) {
  return hash_bytes(std::as_bytes(std::span(text)));
}

}  // namespace

std::string_view TextPool::at(std::uint32_t offset) const {
  if (offset >= bytes_.size()) {
    throw std::out_of_range(std::format(
        "text handle {} is outside this world's text table of {} bytes", offset, bytes_.size()));
  }
  return reinterpret_cast<const char*>(bytes_.columns[0].data) + offset;
}

std::uint32_t TextPool::intern(std::string_view text) {
  if (text.empty()) return 0;
  if (text.contains('\0')) throw std::domain_error("text cannot contain a zero byte");
  while (indexed_bytes_ < bytes_.size()) {
    const auto offset = static_cast<std::uint32_t>(indexed_bytes_);
    // A loaded file may contain duplicates. Only the first occurrence is indexed.
    if (!find(at(offset))) offsets_.emplace(hash_string(at(offset)), offset);
    indexed_bytes_ += at(offset).size() + 1;
  }
  if (const auto existing = find(text)) return *existing;

  const std::string copy(text);  // `text` may point into the pool, which can be reallocated.
  const std::size_t offset = bytes_.size();
  bytes_.resize(offset + copy.size() + 1);
  std::copy_n(copy.c_str(), copy.size() + 1,
              reinterpret_cast<char*>(bytes_.columns[0].data) + offset);
  return static_cast<std::uint32_t>(offset);
}

void TextPool::evict_from(std::size_t offset) {
  if (offset >= indexed_bytes_) return;
  std::size_t first = std::max<std::size_t>(offset, 1);
  while (bytes_.columns[0].get(first - 1) != 0) --first;
  for (std::size_t next = first; next < indexed_bytes_;) {
    const std::string_view text = at(static_cast<std::uint32_t>(next));
    const auto [entry, end] = offsets_.equal_range(hash_string(text));
    const auto match =
        std::find_if(entry, end, [&](const auto& existing) { return existing.second == next; });
    if (match != end) offsets_.erase(match);
    next += text.size() + 1;
  }
  indexed_bytes_ = first;
}

std::optional<std::uint32_t> TextPool::find(std::string_view text) const {
  for (auto [entry, end] = offsets_.equal_range(hash_string(text)); entry != end; ++entry) {
    if (at(entry->second) == text) return entry->second;
  }
  return std::nullopt;
}

std::string_view get_text(const TextPool& pool, std::uint32_t offset) { return pool.at(offset); }
std::uint32_t intern_text(TextPool& pool, std::string_view text) { return pool.intern(text); }

}  // namespace mka::core
