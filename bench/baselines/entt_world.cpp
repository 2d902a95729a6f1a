#include <entt/entity/registry.hpp>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "scale_baselines.hpp"
#include "scale_formulas.hpp"

namespace mka::bench {
namespace {

enum class Entity : std::uint64_t {};  // The default type stops at a million entities.

/// EnTT stores components in pages. With a single page, each storage is a contiguous array.
constexpr std::size_t max_entity_count = 1 << 21;

struct Country {
  static constexpr std::size_t page_size = max_entity_count;
  std::int64_t tax;
  std::int64_t treasury;
};
struct Location {
  static constexpr std::size_t page_size = max_entity_count;
  Entity owner;
  std::uint32_t first_pop;
  std::uint32_t pop_count;
  std::int64_t wage;
  std::int64_t population;
  std::int64_t capacity;
  std::int64_t growth;
};

/// The columns that no system reads, with the same total width as in MKA.
struct [[gnu::packed]] Traits {
  static constexpr std::size_t page_size = max_entity_count;
  std::int64_t literacy;
  std::uint32_t location;
  std::int32_t founded;
  std::uint16_t culture;
  std::uint8_t religion;
  std::uint8_t kind;
};

template <class Tag>
struct Amount {
  static constexpr std::size_t page_size = max_entity_count;
  std::int64_t value;

  operator std::int64_t() const { return value; }  // NOLINT: The shared formulas take it as one.
};
using Size = Amount<struct SizeTag>;
using Wealth = Amount<struct WealthTag>;
using Satisfaction = Amount<struct SatisfactionTag>;

/// Pops are in an owning group, so their storages have one order. They are created in location
/// order, so a location's pops are a slice of each storage. Loops over slices vectorise, and are
/// much faster than `each` with a lookup for every pop.
class EnttWorld final : public ScaleBaseline {
 public:
  explicit EnttWorld(const ScaleStart& start) : clock_{start.seed, start.date} {
    const auto get_cell = [&](const char* name, std::size_t row) {
      return start.columns.at(name)[row];
    };
    const std::vector<std::uint32_t> first = compute_pop_offsets(start.columns);
    if (first.back() > max_entity_count)
      throw std::length_error("the pop count exceeds max_entity_count");
    (void)registry_.group<Size, Wealth, Satisfaction, Traits>();
    std::vector<Entity> countries(start.columns.at("countries.tax").size());
    for (std::size_t c = 0; c < countries.size(); ++c) {
      countries[c] = registry_.create();
      registry_.emplace<Country>(countries[c], get_cell("countries.tax", c),
                                 get_cell("countries.treasury", c));
    }
    for (std::size_t l = 0; l + 1 < first.size(); ++l) {
      registry_.emplace<Location>(registry_.create(), countries[get_cell("locations.owner", l)],
                                  first[l], first[l + 1] - first[l], get_cell("locations.wage", l),
                                  get_cell("locations.population", l),
                                  get_cell("locations.capacity", l),
                                  get_cell("locations.growth", l));
    }
    for (std::size_t p = 0; p < first.back(); ++p) {
      const Entity pop = registry_.create();
      registry_.emplace<Size>(pop, get_cell("pops.size", p));
      registry_.emplace<Wealth>(pop, get_cell("pops.wealth", p));
      registry_.emplace<Satisfaction>(pop, get_cell("pops.satisfaction", p));
      registry_.emplace<Traits>(pop, get_cell("pops.literacy", p),
                                static_cast<std::uint32_t>(get_cell("pops.location", p)),
                                static_cast<std::int32_t>(get_cell("pops.founded", p)),
                                static_cast<std::uint16_t>(get_cell("pops.culture", p)),
                                static_cast<std::uint8_t>(get_cell("pops.religion", p)),
                                static_cast<std::uint8_t>(get_cell("pops.kind", p)));
    }
  }

  void step() override {
    const std::span sizes = get_components<Size>();
    Wealth* wealth = get_components<Wealth>().data();
    const std::span locations = get_components<Location>();
    for (const Location& location : locations) {
      grow_pops(sizes.data() + location.first_pop, wealth + location.first_pop, location.pop_count,
                location.growth, location.wage);
    }
    for (Location& location : locations) {
      const std::span pops = sizes.subspan(location.first_pop, location.pop_count);
      location.population = std::accumulate(pops.begin(), pops.end(), std::int64_t{0});
      location.growth = compute_growth(location.population, location.capacity, clock_.day);
    }
    auto& countries = registry_.storage<Country>();
    for (const Location& location : locations) {
      Country& owner = countries.get(location.owner);
      owner.treasury += compute_tax(location.population, location.wage, owner.tax);
    }
    update_satisfaction(get_components<Satisfaction>().data(), sizes.data(), wealth, sizes.size(),
                        clock_);
    ++clock_.day;
  }

  std::uint64_t compute_fingerprint(Hashing hashing) const override {
    if (hashing == Hashing::nothing) return 0;
    const std::uint64_t written = hash_arrays(
        0, get_components<Size>(), get_components<Wealth>(), get_components<Satisfaction>(),
        get_components<Location>(), get_components<Country>());
    return hashing == Hashing::all_arrays ? hash_arrays(written, get_components<Traits>())
                                          : written;
  }

  Columns get_columns() const override {
    Columns columns;
    const auto add_column = [&](const char* name, const auto& components, auto projection) {
      auto& values = columns[name];
      for (const auto& component : components) values.push_back(std::invoke(projection, component));
    };
    add_column("countries.tax", get_components<Country>(), &Country::tax);
    add_column("countries.treasury", get_components<Country>(), &Country::treasury);
    add_column("locations.owner", get_components<Location>(), [&](const Location& location) {
      return static_cast<std::int64_t>(registry_.storage<Country>().index(location.owner));
    });
    add_column("locations.wage", get_components<Location>(), &Location::wage);
    add_column("locations.population", get_components<Location>(), &Location::population);
    add_column("locations.capacity", get_components<Location>(), &Location::capacity);
    add_column("locations.growth", get_components<Location>(), &Location::growth);
    add_column("pops.size", get_components<Size>(), &Size::value);
    add_column("pops.wealth", get_components<Wealth>(), &Wealth::value);
    add_column("pops.satisfaction", get_components<Satisfaction>(), &Satisfaction::value);
    add_column("pops.literacy", get_components<Traits>(), [](Traits pop) { return pop.literacy; });
    add_column("pops.location", get_components<Traits>(), [](Traits pop) { return pop.location; });
    add_column("pops.founded", get_components<Traits>(), [](Traits pop) { return pop.founded; });
    add_column("pops.culture", get_components<Traits>(), [](Traits pop) { return pop.culture; });
    add_column("pops.religion", get_components<Traits>(), [](Traits pop) { return pop.religion; });
    add_column("pops.kind", get_components<Traits>(), [](Traits pop) { return pop.kind; });
    return columns;
  }

 private:
  template <class Component>
  std::span<Component> get_components() const {
    auto& storage = registry_.storage<Component>();
    return {storage.raw()[0], storage.size()};
  }

  mutable entt::basic_registry<Entity> registry_;
  ScaleClock clock_;
};

}  // namespace

std::unique_ptr<ScaleBaseline> make_entt_world(const ScaleStart& start) {
  return std::make_unique<EnttWorld>(start);
}

}  // namespace mka::bench
