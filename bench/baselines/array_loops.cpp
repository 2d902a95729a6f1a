#include <numeric>

#include "scale_baselines.hpp"
#include "scale_formulas.hpp"

namespace mka::bench {
namespace {

/// An array for each column, as narrow as MKA's, and a loop for each system.
class ArrayLoops final : public ScaleBaseline {
 public:
  explicit ArrayLoops(const ScaleStart& start)
      : clock_{start.seed, start.date}, first_pop_(compute_pop_offsets(start.columns)) {
    for_each_array(*this, [&](const char* name, auto& array) {
      array.assign(start.columns.at(name).begin(), start.columns.at(name).end());
    });
  }

  void step() override {
    const std::size_t locations = wage_.size();
    for (std::size_t l = 0; l < locations; ++l) {
      const std::size_t first = first_pop_[l];
      grow_pops(size_.data() + first, wealth_.data() + first, first_pop_[l + 1] - first, growth_[l],
                wage_[l]);
    }
    for (std::size_t l = 0; l < locations; ++l) {
      population_[l] = sum_array(size_.data() + first_pop_[l], first_pop_[l + 1] - first_pop_[l]);
      growth_[l] = compute_growth(population_[l], capacity_[l], clock_.day);
    }
    for (std::size_t l = 0; l < locations; ++l)
      treasury_[owner_[l]] += compute_tax(population_[l], wage_[l], tax_[owner_[l]]);
    update_satisfaction(satisfaction_.data(), size_.data(), wealth_.data(), size_.size(), clock_);
    ++clock_.day;
  }

  std::uint64_t compute_fingerprint(Hashing hashing) const override {
    if (hashing == Hashing::nothing) return 0;
    if (hashing == Hashing::written_arrays) {
      return hash_arrays(0, size_, wealth_, satisfaction_, population_, growth_, treasury_);
    }
    std::uint64_t hash = 0;
    for_each_array(*this, [&](const char*, const auto& array) { hash = hash_arrays(hash, array); });
    return hash;
  }

  Columns get_columns() const override {
    Columns all;
    for_each_array(*this, [&](const char* name, const auto& array) {
      all[name].assign(array.begin(), array.end());
    });
    return all;
  }

 private:
  template <class Self, class Visit>
  static void for_each_array(Self& self, const Visit& visit) {
    visit("countries.tax", self.tax_);
    visit("countries.treasury", self.treasury_);
    visit("locations.owner", self.owner_);
    visit("locations.wage", self.wage_);
    visit("locations.population", self.population_);
    visit("locations.capacity", self.capacity_);
    visit("locations.growth", self.growth_);
    visit("pops.location", self.home_);
    visit("pops.size", self.size_);
    visit("pops.wealth", self.wealth_);
    visit("pops.satisfaction", self.satisfaction_);
    visit("pops.literacy", self.literacy_);
    visit("pops.founded", self.founded_);
    visit("pops.culture", self.culture_);
    visit("pops.religion", self.religion_);
    visit("pops.kind", self.kind_);
  }

  ScaleClock clock_;
  std::vector<std::uint32_t> first_pop_, owner_, home_;
  std::vector<std::int64_t> tax_, treasury_, wage_, population_, capacity_, growth_, size_, wealth_,
      satisfaction_, literacy_;
  std::vector<std::int32_t> founded_;
  std::vector<std::uint16_t> culture_;
  std::vector<std::uint8_t> religion_, kind_;
};

}  // namespace

std::unique_ptr<ScaleBaseline> make_array_loops(const ScaleStart& start) {
  return std::make_unique<ArrayLoops>(start);
}

std::int64_t sum_array(const std::int64_t* values, std::size_t count) {
  return std::accumulate(values, values + count, std::int64_t{0});
}

void update_followers(std::span<std::vector<std::int64_t>> columns, std::size_t batch_rows) {
  for (std::size_t first = 0; first < columns[0].size(); first += batch_rows) {
    const std::size_t count = std::min(batch_rows, columns[0].size() - first);
    for (std::size_t index = 1; index < columns.size(); ++index) {
      const auto cells = std::span(columns[index]).subspan(first, count);
      std::ranges::transform(
          cells, std::span(columns[index - 1]).subspan(first, count), cells.begin(),
          [](std::int64_t cell, std::int64_t leader) { return compute_follower(cell, leader); });
    }
  }
}

}  // namespace mka::bench
