#pragma once

#include <cstddef>
#include <mka/save/file_system.hpp>
#include <span>
#include <vector>

namespace mka {

/// Returns, for each of `paths`, the index of the first one with the same bytes. That is its own
/// index if it is the first, or is no readable regular file.
std::vector<std::size_t> find_identical_files(std::span<const Path> paths, FileSystem& files);

}  // namespace mka
