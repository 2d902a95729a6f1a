#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace mka {

using Bytes = std::vector<std::byte>;
using ByteSpan = std::span<const std::byte>;

/// A read-only, random-access byte sequence. Thread-safe.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Returns the name for error messages: a UTF-8 path, or an empty string.
  virtual std::string get_name() const = 0;
  /// Returns the size in bytes at the time the source was opened.
  virtual std::uint64_t size() const = 0;
  /// Returns `count` bytes from `offset`, in the source's own memory or in `buffer`, which grows as
  /// required. Throws `ErrorKind::damaged`, before allocating, if the range exceeds `size()`.
  ByteSpan read(std::uint64_t offset, std::size_t count, Bytes& buffer) const;

 protected:
  /// Implements `read`, which has checked that the range is within `size()`.
  virtual ByteSpan fetch_range(std::uint64_t offset, std::size_t count, Bytes& buffer) const = 0;
};

using SourcePtr = std::shared_ptr<const ByteSource>;

SourcePtr memory_source(Bytes bytes, std::string name = {});
/// Returns a source for `size` bytes of `parent` from `offset`, such as a save inside a recording.
/// Throws `ErrorKind::damaged` if the range exceeds `parent`.
SourcePtr make_slice_source(SourcePtr parent, std::uint64_t offset, std::uint64_t size);

class ByteSink {
 public:
  virtual ~ByteSink() = default;
  /// Writes all of `bytes`, or throws.
  virtual void append(ByteSpan bytes) = 0;
};

class MemorySink final : public ByteSink {
 public:
  void append(ByteSpan more) override { bytes.insert(bytes.end(), more.begin(), more.end()); }

  Bytes bytes;
};

}  // namespace mka
