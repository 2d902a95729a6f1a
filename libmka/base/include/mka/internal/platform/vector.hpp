#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/detail/platform/compiler.hpp>

namespace mka::detail {

#ifdef MKA_GNU

template <class Cell, std::size_t bytes>
struct VectorTraits {
  using Type [[gnu::vector_size(bytes)]] = Cell;
};

/// A SIMD vector of unsigned integers. Operators apply to each lane, and wrap on overflow.
template <class Cell, std::size_t bytes>
using Vector = typename VectorTraits<Cell, bytes>::Type;

#else

template <class Cell, std::size_t bytes>
struct Vector {
  std::array<Cell, bytes / sizeof(Cell)> cells;

  Vector& operator+=(Cell other) {
    return transform_lanes([=](Wide cell, std::size_t) { return cell + other; });
  }
  Vector& operator-=(Cell other) {
    return transform_lanes([=](Wide cell, std::size_t) { return cell - other; });
  }
  Vector& operator*=(Cell other) {
    return transform_lanes([=](Wide cell, std::size_t) { return cell * other; });
  }
  Vector& operator&=(Cell other) {
    return transform_lanes([=](Wide cell, std::size_t) { return cell & other; });
  }
  Vector& operator>>=(unsigned bits) {
    return transform_lanes([=](Wide cell, std::size_t) { return cell >> bits; });
  }
  Vector& operator|=(const Vector& other) {
    return transform_lanes([&](Wide cell, std::size_t lane) { return cell | other.cells[lane]; });
  }

  friend Vector operator>>(Vector vector, unsigned bits) { return vector >>= bits; }
  friend Vector operator<<(Vector vector, unsigned bits) {
    return vector.transform_lanes([=](Wide cell, std::size_t) { return cell << bits; });
  }
  friend Vector operator^(Vector vector, const Vector& other) {
    return vector.transform_lanes(
        [&](Wide cell, std::size_t lane) { return cell ^ other.cells[lane]; });
  }
  friend Vector operator&(Vector vector, const Vector& other) {
    return vector.transform_lanes(
        [&](Wide cell, std::size_t lane) { return cell & other.cells[lane]; });
  }

 private:
  // A narrow cell would otherwise be promoted to int, which can overflow.
  using Wide = std::uint64_t;

  template <class Change>
  Vector& transform_lanes(Change next) {
    for (std::size_t lane = 0; lane < cells.size(); ++lane) {
      cells[lane] = static_cast<Cell>(next(cells[lane], lane));
    }
    return *this;
  }
};

#endif

}  // namespace mka::detail
