#include <format>
#include <mka/error.hpp>
#include <mka/save/bytes.hpp>
#include <utility>

namespace mka {
namespace {

void require_valid_range(const ByteSource& source, std::uint64_t offset, std::uint64_t count) {
  if (offset <= source.size() && count <= source.size() - offset) return;
  throw Error(ErrorKind::damaged,
              std::format("the file has {} bytes, too few for {} bytes at offset {}", source.size(),
                          count, offset),
              {"Check it", Advice::check}, source.get_name());
}

class MemorySource final : public ByteSource {
 public:
  MemorySource(Bytes bytes, std::string name) : bytes_(std::move(bytes)), name_(std::move(name)) {}

  std::string get_name() const override { return name_; }
  std::uint64_t size() const override { return bytes_.size(); }

 private:
  ByteSpan fetch_range(std::uint64_t offset, std::size_t count, Bytes& /*buffer*/) const override {
    return ByteSpan(bytes_).subspan(static_cast<std::size_t>(offset), count);
  }

  Bytes bytes_;
  std::string name_;
};

class SliceSource final : public ByteSource {
 public:
  SliceSource(SourcePtr parent, std::uint64_t offset, std::uint64_t size)
      : parent_(std::move(parent)), offset_(offset), size_(size) {}

  std::string get_name() const override { return parent_->get_name(); }
  std::uint64_t size() const override { return size_; }

 private:
  ByteSpan fetch_range(std::uint64_t offset, std::size_t count, Bytes& buffer) const override {
    return parent_->read(offset_ + offset, count, buffer);
  }

  SourcePtr parent_;
  std::uint64_t offset_;
  std::uint64_t size_;
};

}  // namespace

ByteSpan ByteSource::read(std::uint64_t offset, std::size_t count, Bytes& buffer) const {
  require_valid_range(*this, offset, count);
  return fetch_range(offset, count, buffer);
}

SourcePtr memory_source(Bytes bytes, std::string name) {
  return std::make_shared<MemorySource>(std::move(bytes), std::move(name));
}

SourcePtr make_slice_source(SourcePtr parent, std::uint64_t offset, std::uint64_t size) {
  require_valid_range(*parent, offset, size);
  return std::make_shared<SliceSource>(std::move(parent), offset, size);
}

}  // namespace mka
