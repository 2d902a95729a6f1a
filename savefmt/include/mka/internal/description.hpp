#pragma once

#include <mka/detail/state/identity.hpp>
#include <mka/save/bytes.hpp>
#include <mka/state/schema.hpp>

namespace mka {

/// The identity and schema of a state, without its rows.
struct Description {
  Identity identity;
  Schema schema;
};

/// Returns the compressed encoding of `identity` and `schema`, without a checksum. The encoding is
/// not canonical, so compare decoded values.
Bytes encode_description(const Identity& identity, const Schema& schema);
/// Decodes the untrusted `bytes`. Throws `ErrorKind::damaged` if they are malformed or oversized,
/// or if the schema is invalid.
Description decode_description(ByteSpan bytes);

}  // namespace mka
