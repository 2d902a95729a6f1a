#pragma once

#include <mka/detail/typed/column_access.hpp>
#include <mka/detail/typed/entity_access.hpp>
#include <span>

// Accessors for array columns. Each element is a separate column, so `price[good]` is an ordinary
// accessor, and a loop over the rows of `price[good][row]` can be vectorised.

namespace mka {
namespace detail {

template <class Array, template <class> class Access>
class ArrayAccessor
    : public Accessor<Access<Element<Array>>::access, Access<Element<Array>>::requirement_count> {
  using ElementAccessor = Access<Element<Array>>;
  using Index = typename ShapeOf<Array>::Index;

 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    ElementAccessor::declare_access(requirements);
    for (AccessRequirement& requirement :
         std::span(requirements).last(ElementAccessor::requirement_count))
      requirement.is_array = true;
  }

  explicit ArrayAccessor(core::AccessorBinding binding)
      : call_(binding.call), elements_(binding.at<core::ColumnCells>(0).elements) {}

  std::size_t size() const { return elements_.size(); }

  ElementAccessor operator[](std::size_t index) const
    requires std::is_void_v<Index>
  {
    return get_element(index);
  }
  ElementAccessor operator[](Row<Index> row) const
    requires(!std::is_void_v<Index>)
  {
    return get_element(row.index());
  }
  ElementAccessor operator[](Ref<Index> ref) const
    requires(!std::is_void_v<Index>)
  {
    return get_element(ref.row);
  }

 private:
  ElementAccessor get_element(std::size_t index) const {
    if (index >= size()) core::throw_element_range_error(elements_, index);
    return ElementAccessor({call_, elements_.data() + index});
  }

  Call* call_;
  std::span<void* const> elements_;
};

}  // namespace detail

template <detail::ArrayColumn Array>
struct Read<Array> : detail::ArrayAccessor<Array, mka::Read> {
  using detail::ArrayAccessor<Array, mka::Read>::ArrayAccessor;
};

template <detail::ArrayColumn Array>
struct ReadOwn<Array> : detail::ArrayAccessor<Array, mka::ReadOwn> {
  using detail::ArrayAccessor<Array, mka::ReadOwn>::ArrayAccessor;
};

template <detail::ArrayColumn Array>
struct Write<Array> : detail::ArrayAccessor<Array, mka::Write> {
  using detail::ArrayAccessor<Array, mka::Write>::ArrayAccessor;
};

template <detail::ArrayColumn Array>
struct WriteSome<Array> : detail::ArrayAccessor<Array, mka::WriteSome> {
  using detail::ArrayAccessor<Array, mka::WriteSome>::ArrayAccessor;
};

template <detail::ArrayColumn Array>
struct WriteAny<Array> : detail::ArrayAccessor<Array, mka::WriteAny> {
  using detail::ArrayAccessor<Array, mka::WriteAny>::ArrayAccessor;
};

template <detail::ArrayColumn Array>
class WriteById<Array> : public detail::ArrayAccessor<Array, mka::WriteById> {
 public:
  using detail::ArrayAccessor<Array, mka::WriteById>::ArrayAccessor;
};

template <detail::ArrayColumn Array>
class ReadArchive<Array> : public detail::Accessor<AccessKind::archive, 2> {
  using ElementAccessor = ReadArchive<detail::Element<Array>>;

 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    ElementAccessor::declare_access(requirements);
    requirements.back().is_array = true;
  }

  explicit ReadArchive(core::AccessorBinding binding)
      : ids_(binding.targets[0]), elements_(binding.at<core::ColumnCells>(1).elements) {}

  ElementAccessor operator[](typename detail::ShapeOf<Array>::Key key) const {
    const std::size_t index = detail::ShapeOf<Array>::get_index(key);
    if (index >= elements_.size()) core::throw_element_range_error(elements_, index);
    const std::array targets{ids_, elements_[index]};
    return ElementAccessor({nullptr, targets.data()});
  }

 private:
  void* ids_;
  std::span<void* const> elements_;
};

}  // namespace mka
