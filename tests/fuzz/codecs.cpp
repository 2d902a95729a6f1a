#include <algorithm>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/enumerators.hpp>
#include <vector>

#include "codec/block.hpp"
#include "fuzz.hpp"

// An input is a type, a method, a count of two bytes, and bytes to use both as cells and as an
// encoding.

namespace mka::fuzz {
namespace {

void check_round_trip(Type type, codec::Method method, ByteSpan bytes) {
  const std::size_t width = get_cell_width(type);
  const std::size_t count = std::min(bytes.size() / width, chunk_rows);
  if (count == 0) return;
  const Bytes cells(bytes.data(), bytes.data() + count * width);
  codec::BlockCodec codec;
  const ByteSpan encoded = codec.encode({type, cells.data(), count}, method);
  Bytes decoded(cells.size());
  try {
    codec.decode(Bytes(encoded.begin(), encoded.end()), method, width, count, decoded.data());
  } catch (const Error&) {
    require(false, "the codec rejects its own encoding");
  }
  require(decoded == cells, "decoded cells differ from the input");
}

}  // namespace

void test_input(std::span<const std::byte> input) {
  ByteCursor in(input);
  const auto type = static_cast<Type>(in.read_value<std::uint8_t>() % enumerator_count<Type>);
  const auto method =
      static_cast<codec::Method>(in.read_value<std::uint8_t>() % enumerator_count<codec::Method>);
  const std::size_t count = in.read_value<std::uint16_t>() % chunk_rows + 1;
  check_round_trip(type, method, in.get_remaining_bytes());

  Bytes cells(count * get_cell_width(type));
  codec::BlockCodec().decode(in.get_remaining_bytes(), method, get_cell_width(type), count,
                             cells.data());
  check_round_trip(type, codec::Method::packed, cells);
}

}  // namespace mka::fuzz
