#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <cstring>
#include <mka/attach.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/watch.hpp>
#include <random>
#include <streambuf>
#include <string>
#include <vector>

#include "bench.hpp"

namespace mka::bench {
namespace {

constexpr std::size_t default_count = 100'000;
constexpr TimingOptions long_timing{.round_count = 41, .warm_up_round_count = 5};

struct Unit {
  std::uint64_t id = 0;
  float x = 0, y = 0, dx = 0, dy = 0;
  std::int32_t hp = 0, armour = 0, ammo = 0, target = 0, order = 0;
  std::uint16_t kind = 0;
  std::uint8_t side = 0;
  double energy = 0;
  std::uint64_t drawn_at = 0;

  void serialize(auto& archive) {
    archive(id, x, y, dx, dy, hp, armour, ammo, target, order, kind, side, energy, drawn_at);
  }
};
static_assert(sizeof(Unit) == 64);

void describe(Describe<std::vector<Unit>>& state) {
  state.table("units", std::identity(), key("id", &Unit::id))
      .field("x", &Unit::x)
      .field("y", &Unit::y)
      .field("dx", &Unit::dx)
      .field("dy", &Unit::dy)
      .field("hp", &Unit::hp)
      .field("armour", &Unit::armour)
      .field("ammo", &Unit::ammo)
      .field("target", &Unit::target)
      .field("order", &Unit::order)
      .field("kind", &Unit::kind)
      .field("side", &Unit::side)
      .field("energy", &Unit::energy)
      .field("drawn_at", &Unit::drawn_at);
}

/// Each item type has one kind of member besides its id.
struct StringItem {
  std::uint32_t id = 0;
  std::string value;
  void serialize(auto& archive) { archive(id, value); }
};
struct ListItem {
  std::uint32_t id = 0;
  std::vector<std::int32_t> value;
  void serialize(auto& archive) { archive(id, value); }
};
struct PointerItem {
  std::uint32_t id = 0;
  PointerItem* value = nullptr;
  void serialize(auto& archive) { archive(id, value->id); }
};

/// A preallocated output buffer for Cereal, which is reused across ticks.
struct Buffer final : std::streambuf {
  explicit Buffer(std::size_t items) : storage(64 * items + 8) {}
  void rewind() { setp(storage.data(), storage.data() + storage.size()); }
  std::span<const std::byte> get_written_bytes() const {
    return std::as_bytes(std::span(pbase(), pptr()));
  }

  std::vector<char> storage;
};

template <class Items>
Workload make_cereal_workload(Items& items, Buffer& buffer,
                              const std::function<void()>& mutate_items) {
  const auto serialize_and_hash = [&] {
    buffer.rewind();
    std::ostream stream(&buffer);
    cereal::BinaryOutputArchive archive(stream);
    archive(items);
    do_not_optimize(hash_bytes(buffer.get_written_bytes()));
  };
  return {"cereal and XXH3", serialize_and_hash, mutate_items};
}

WatchOptions make_watch_options() {
  return {.record = get_scratch_path("watched.mkr"), .keyframe_interval = 0};
}

std::vector<Unit> make_units(std::size_t count) {
  std::vector<Unit> units(count);
  for (std::size_t row = 0; row < count; ++row) units[row].id = row + 1;
  return units;
}

Measurement benchmark_units(const std::string& label, std::size_t count, std::size_t stride,
                            bool has_target) {
  std::vector<Unit> units = make_units(count);
  std::minstd_rand random(1);
  const auto mutate_items = [&] {
    for (std::size_t row = random() % stride; row < count; row += stride) {
      Unit& unit = units[row];
      unit.x += 1;
      unit.y += 2;
      ++unit.hp;
      unit.energy += 0.5;
    }
  };
  Watch watch("units", units, describe, make_watch_options());
  std::vector<Unit> copy(count);
  const auto copy_and_hash = [&] {
    std::memcpy(copy.data(), units.data(), count * sizeof(Unit));
    do_not_optimize(hash_bytes(std::as_bytes(std::span(copy))));
  };
  Buffer buffer(count);
  const auto times = time_workloads({{"MKA", [&] { watch.tick(); }, mutate_items},
                                     {"memcpy and XXH3", copy_and_hash, mutate_items},
                                     make_cereal_workload(units, buffer, mutate_items)},
                                    long_timing);
  report_ratio(label, times[0], times[1], has_target ? make_max_ratio(1.5) : Target{});
  report_ratio(label, times[0], times[2], has_target ? make_max_ratio(0.2) : Target{});
  return times[0];
}

template <class Item, class Change>
void benchmark_member(const std::string& label, const Change& mutate_item) {
  std::vector<Item> items(default_count);
  std::minstd_rand random(1);
  for (std::uint32_t row = 0; row < default_count; ++row) items[row].id = row;
  for (Item& item : items) mutate_item(item, items[random() % default_count]);
  const auto mutate_items = [&] {
    for (std::size_t row = random() % 100; row < default_count; row += 100)
      mutate_item(items[row], items[random() % default_count]);
  };
  const auto describe_items = [](Describe<std::vector<Item>>& state) {
    state.table("items", std::identity(), key("id", &Item::id))
        .pointer("value", &Item::value, "items");
  };
  Watch watch("items", items, describe_items, make_watch_options());
  Buffer buffer(default_count);
  const auto times = time_workloads({{"MKA", [&] { watch.tick(); }, mutate_items},
                                     make_cereal_workload(items, buffer, mutate_items)},
                                    long_timing);
  report_ratio(label, times[0], times[1]);
}

const Benchmark structs{
    "attach/structs", "Describing, fingerprinting and recording structs of 64 bytes", [] {
      const Measurement default_time =
          benchmark_units("100,000, of which 1% change", default_count, 100, true);
      benchmark_units("100,000, four fields of each change", default_count, 1, true);
      benchmark_units("1,000, four fields of each change", 1'000, 1, false);
      const Measurement large =
          benchmark_units("a million, of which 1% change", 10 * default_count, 100, false);
      report_ratio("ten times as many", large, {"100,000", default_time.value});

      std::vector<Unit> units = make_units(default_count);
      Watch idle("units", units, describe);
      constexpr int tick_count = 100'000;
      const double seconds = measure_seconds([&] {
        for (int tick = 0; tick < tick_count; ++tick) {
          end_part("move");
          idle.tick();
          do_not_optimize(idle);
        }
      });
      report_measurement("a part and a tick while nothing is recorded",
                         Measurement{"MKA", seconds}.divide_by(tick_count));
    }};

const Benchmark members{
    "attach/members", "100,000 structs with one member, of which 1% change", [] {
      benchmark_member<StringItem>("a string", [](StringItem& item, StringItem& other) {
        item.value = "Unit number " + std::to_string(other.id);
      });
      benchmark_member<ListItem>("a list of four numbers", [](ListItem& item, ListItem& other) {
        item.value.assign(4, static_cast<std::int32_t>(other.id));
      });
      benchmark_member<PointerItem>(
          "a pointer", [](PointerItem& item, PointerItem& other) { item.value = &other; });
    }};

}  // namespace
}  // namespace mka::bench
