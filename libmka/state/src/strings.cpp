#include <algorithm>
#include <mka/detail/state/strings.hpp>

namespace mka {

Strings::Strings(const StateView& state) {
  const auto table = state.schema().find(text_table);
  if (!table) return;
  bytes_.resize(state.rows(*table));
  copy_cells(state, {*table, 0}, {0, bytes_.size()}, reinterpret_cast<std::byte*>(bytes_.data()));
}

std::string_view Strings::at(std::uint64_t raw) const {
  return raw < bytes_.size() ? bytes_.c_str() + raw : "";
}

std::uint64_t Strings::intern(std::string_view text) {
  if (offsets_.empty()) {
    offsets_.emplace("", 0);
    for (std::size_t start = 0; start < bytes_.size(); start += at(start).size() + 1) {
      offsets_.try_emplace(std::string(at(start)), start);
    }
  }
  const auto [entry, is_new] = offsets_.try_emplace(std::string(text), bytes_.size());
  if (is_new) bytes_.append(entry->first).push_back('\0');
  return entry->second;
}

void Strings::store(Snapshot& state) const {
  const auto table = state.schema().find(text_table);
  if (!table) return;
  state.resize(*table, bytes_.size());
  std::ranges::copy(std::as_bytes(std::span(bytes_)), state.cells({*table, 0}).begin());
}

}  // namespace mka
