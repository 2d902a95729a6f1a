#pragma once

#include <boost/test/unit_test.hpp>
#include <mka/error.hpp>
#include <mka/game.hpp>
#include <mka/world.hpp>
#include <string>

namespace mka::test {

template <class Define>
std::shared_ptr<const Rules> build_rules(const Define& define) {
  Game game("test");
  define(game);
  return std::move(game).finish();
}

/// Returns the message of the error that `work` throws, and expects it to be of `kind`.
template <class Work>
std::string catch_error_message(ErrorKind kind, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    BOOST_TEST(static_cast<int>(error.kind()) == static_cast<int>(kind), error.what());
    return error.what();
  }
  return "no error";
}

inline boost::test_tools::assertion_result contains(const std::string& text,
                                                    const std::string& fragment) {
  boost::test_tools::assertion_result result(text.contains(fragment));
  result.message() << "'" << text << "' lacks '" << fragment << "'";
  return result;
}

inline std::vector<std::uint64_t> read_column_cells(const StateView& view, std::string_view table,
                                                    std::string_view column) {
  const ColumnRef column_ref = view.schema().column_named(table, column);
  return read_cells(view, column_ref, {0, view.rows(column_ref.table)});
}

/// Returns whether every level of the incremental digest of `world` equals a full rehash.
inline bool is_digest_consistent(const World& world) {
  const Digest full = compute_digest(world, world.workers());
  for (std::size_t table = 0; table < full.tables.size(); ++table) {
    for (std::size_t column = 0; column < full.tables[table].columns.size(); ++column) {
      const ColumnDigest& recomputed = full[{table, column}];
      const ColumnDigest& incremental = world.digest()[{table, column}];
      if (recomputed.hash != incremental.hash || recomputed.parity != incremental.parity)
        return false;
      for (std::size_t chunk = 0;
           chunk < std::max(recomputed.chunks.size(), incremental.chunks.size()); ++chunk) {
        if (recomputed.get_chunk_hash(chunk) != incremental.get_chunk_hash(chunk)) return false;
      }
    }
  }
  return full.fingerprint == world.fingerprint();
}

}  // namespace mka::test
