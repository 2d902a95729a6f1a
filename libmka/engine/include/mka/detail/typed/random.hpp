#pragma once

#include <algorithm>
#include <array>
#include <mka/detail/core/random_stream.hpp>
#include <mka/detail/typed/column_access.hpp>
#include <stdexcept>

namespace mka {

/// Random numbers as a pure function of seed, step, stream, entity and draw number. Equal arguments
/// return equal numbers, so increment `draw` for more than one per entity and step. The entity is a
/// row, an id, a reference or `the_world`.
template <Name stream>
class Random : public detail::Accessor<AccessKind::random> {
 public:
  /// Caches the first random words of the next rows, which are much cheaper to generate in bulk.
  class State {
   public:
    explicit State(core::AccessorBinding binding) : call_(binding.call) {}
    Random get() { return Random(*this); }
    void finish() const { call_->draw_count += draw_count_; }

   private:
    friend Random;

    Call* call_;
    std::uint64_t draw_count_ = 0;
    RowRange cached_rows_;
    std::array<std::uint32_t, core::RandomStream::lane_count> words_{};
  };

  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access, {}, std::string(stream.get_view())});
  }

  /// Returns a uniform number in [`min`, `max`]. Throws `std::domain_error` if `min > max`.
  template <class Entity>
  std::int64_t between(Entity entity, std::int64_t min, std::int64_t max,
                       std::uint32_t draw = 0) const {
    if (min > max) throw std::domain_error("Random: the range is empty (min > max)");
    const auto start = static_cast<std::uint64_t>(min);
    ++state_->draw_count_;
    return static_cast<std::int64_t>(
        start + draw_uniform(entity, draw, static_cast<std::uint64_t>(max) - start));
  }

  /// Returns true with probability `hits / cases`.
  template <class Entity>
  bool chance(Entity entity, std::int64_t hits, std::int64_t cases, std::uint32_t draw = 0) const {
    return between(entity, 1, cases, draw) <= hits;
  }

  /// Returns a uniform index in [0, `count`).
  template <class Entity>
  std::size_t pick(Entity entity, std::size_t count, std::uint32_t draw = 0) const {
    return static_cast<std::size_t>(between(entity, 0, static_cast<std::int64_t>(count) - 1, draw));
  }

  /// Returns a uniform number in [0, 1).
  template <class Entity>
  Fixed fraction(Entity entity, std::uint32_t draw = 0) const {
    return Fixed::from_raw(between(entity, 0, Fixed(1).raw() - 1, draw));
  }

 private:
  explicit Random(State& state) : state_(&state) {}

  template <class T>
  core::RandomStream get_stream() const {
    constexpr std::uint64_t key = core::compute_stream_key(stream.get_view(), T::table_name);
    const StepContext& now = state_->call_->now;
    return {now.seed ^ key, static_cast<std::uint32_t>(now.step)};
  }

  template <template <class> class Handle, class T>
  std::uint64_t draw_uniform(Handle<T> entity, std::uint32_t draw, std::uint64_t max) const {
    const std::uint64_t id = Id<T>(entity).raw();
    if constexpr (std::is_same_v<Handle<T>, OwnRow<T>>) {
      if (draw == 0) return get_stream<T>().draw_uniform_from_word(get_first_word(entity), id, max);
    }
    return get_stream<T>().draw_uniform(id, draw, max);
  }

  template <class T>
  std::uint32_t get_first_word(OwnRow<T> row) const {
    RowRange& cached_rows = state_->cached_rows_;
    if (row.index() - cached_rows.first >= cached_rows.size()) {
      // Generate in bulk only while the system draws for consecutive rows.
      const std::size_t lookahead_count =
          row.index() == cached_rows.end ? state_->words_.size() : 1;
      cached_rows = {row.index(),
                     std::min<std::size_t>(row.index() + lookahead_count, row.get_run_end())};
      get_stream<T>().generate_first_words(row.get_table_ids(), cached_rows.first,
                                           {state_->words_.data(), cached_rows.size()});
    }
    return state_->words_[row.index() - cached_rows.first];
  }

  State* state_;
};

}  // namespace mka
