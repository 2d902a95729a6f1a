#include <zstd.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

#include "codec/block.hpp"
#include "savefmt/states.hpp"

namespace mka::test::codec_test {
namespace {

using codec::Method;
using Random = std::mt19937_64;
using Cells = std::vector<std::uint64_t>;

/// Returns `count` cells from one of eight distributions, each of which targets a different
/// encoding.
Cells make_cells(Random& random, int distribution, std::size_t width, std::size_t count) {
  const std::uint64_t mask =
      codec::make_low_mask(static_cast<unsigned>(random() % (8 * width + 1)));
  const std::uint64_t base = random() % 2 == 0 ? random() : 0 - mask / 2;
  const std::uint64_t step = 2 + random() % 1'000;
  Cells cells(count);
  std::uint64_t last = base;
  for (std::size_t row = 0; row < count; ++row) {
    const std::uint64_t noise = random() & mask;
    const bool is_outlier = random() % 100 == 0;
    const std::array<std::uint64_t, 8> distributions{
        base + noise,
        base + noise % 50 * step,
        base + noise % 50 * step + (is_outlier ? 1 : 0),
        is_outlier ? noise : base,
        random() % 5 == 0 ? noise : base,
        last + noise % 7,
        is_outlier ? noise : last,
        noise >> random() % 64};
    last = distributions.at(static_cast<std::size_t>(distribution));
    store_cell(reinterpret_cast<std::byte*>(cells.data()), width, row, last);
  }
  return cells;
}

std::byte* get_bytes(Cells& cells) { return reinterpret_cast<std::byte*>(cells.data()); }

constexpr std::array methods{Method::plain,       Method::packed,      Method::plain_zstd,
                             Method::planes_zstd, Method::packed_zstd, Method::binned};

BOOST_AUTO_TEST_SUITE(codecs)

BOOST_AUTO_TEST_CASE(every_method_round_trips_every_distribution_and_type) {
  Random random(1);
  codec::BlockCodec codec;
  for (int type = 0; type <= static_cast<int>(Type::i64); ++type) {
    const std::size_t width = get_cell_width(static_cast<Type>(type));
    for (int distribution = 0; distribution < 8; ++distribution) {
      for (const std::size_t count : {1, 2, 31, 32, 33, 500, 1'023, 1'024, 1'025, 3'001}) {
        Cells cells = make_cells(random, distribution, width, count);
        for (const Method method : methods) {
          const ByteSpan encoded =
              codec.encode({static_cast<Type>(type), get_bytes(cells), count}, method);
          Cells decoded(count, 0xAAAA'AAAA'AAAA'AAAA);
          codec.decode(Bytes(encoded.begin(), encoded.end()), method, width, count,
                       get_bytes(decoded));
          BOOST_REQUIRE_MESSAGE(std::memcmp(cells.data(), decoded.data(), count * width) == 0,
                                "type " << type << ", shape " << distribution << ", count " << count
                                        << ", method " << static_cast<int>(method));
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_full_group_round_trips_at_every_bit_width) {
  Random random(2);
  codec::BlockCodec codec;
  for (const Type type : {Type::u8, Type::u16, Type::u32, Type::u64}) {
    const std::size_t width = get_cell_width(type);
    for (unsigned bits = 0; bits <= 8 * width; ++bits) {
      Cells cells(1'024);
      Cells decoded(1'024);
      for (std::size_t row = 0; row < 1'024; ++row) {
        store_cell(get_bytes(cells), width, row, random() & codec::make_low_mask(bits));
      }
      const ByteSpan encoded = codec.encode({type, get_bytes(cells), 1'024}, Method::packed);
      BOOST_TEST(encoded.size() <= 2 + width + 128 * bits);
      codec.decode(Bytes(encoded.begin(), encoded.end()), Method::packed, width, 1'024,
                   get_bytes(decoded));
      BOOST_REQUIRE(cells == decoded);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_truncated_or_extended_encoding_is_rejected) {
  Random random(3);
  codec::BlockCodec codec;
  for (int distribution = 0; distribution < 8; ++distribution) {
    Cells cells = make_cells(random, distribution, 2, 100);
    for (const Method method : methods) {
      const ByteSpan encoded = codec.encode({Type::u16, get_bytes(cells), 100}, method);
      const Bytes intact(encoded.begin(), encoded.end());
      for (std::size_t size = 0; size <= intact.size() + 1; ++size) {
        if (size == intact.size()) continue;
        Bytes other = intact;
        other.resize(size);
        Cells decoded(100);
        BOOST_CHECK_THROW(codec.decode(other, method, 2, 100, get_bytes(decoded)), Error);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_save_is_within_two_percent_of_zstd_where_packing_is_poor) {
  constexpr std::size_t rows = 400'000;
  Random random(4);
  std::normal_distribution<double> normal(100, 15);
  std::geometric_distribution<std::uint64_t> geometric(0.3);
  const std::vector<std::pair<Type, std::function<std::uint64_t()>>> columns{
      {Type::f64, [&] { return std::bit_cast<std::uint64_t>(normal(random)); }},
      {Type::u8, [&] { return geometric(random); }},
      {Type::i64, [&] { return (std::uint64_t{1} << 40) / (1 + (random() >> 24)); }},
      {Type::u32, [&] { return random(); }}};
  for (const auto& [type, generate_value] : columns) {
    Snapshot state(create_village_world());
    const ColumnRef column{state.add_table({"values", TableKind::fixed, {{"value", type}}}), 0};
    state.resize(column.table, rows);
    for (std::size_t row = 0; row < rows; ++row) state.set(column, row, generate_value());
    const ByteSpan raw = state.cells(column);
    Bytes compressed(ZSTD_compressBound(raw.size()));
    const std::size_t zstd =
        ZSTD_compress(compressed.data(), compressed.size(), raw.data(), raw.size(), 1);
    const Save save = open_save(save_to_bytes(state));
    BOOST_TEST(save.get_stored_bytes(column) * 100 <= zstd * 102, get_type_name(type));
    BOOST_TEST(compute_state_fingerprint(save) == compute_state_fingerprint(state));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::codec_test
