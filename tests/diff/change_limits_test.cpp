// Tests the limits on the memory that one step's change log can demand.

#include <boost/test/unit_test.hpp>
#include <cstddef>
#include <cstdint>
#include <mka/error.hpp>
#include <mka/internal/replay/change_codec.hpp>
#include <vector>

namespace change_limits_test {
namespace {

using namespace mka;

/// Encodes and decodes `captures` for one table with one column of 8-byte cells.
std::size_t count_decoded_captures(const std::vector<ChangeLog::Capture>& captures) {
  Schema schema;
  schema.tables.push_back(
      {.name = "units", .kind = TableKind::described, .columns = {{"gold", Type::i64}}});
  ChangeCodec codec(schema);
  ChangeLog log;
  log.captures = captures;
  const std::vector<ColumnEncoding> encodings(1, ColumnEncoding::deltas);
  std::vector<std::size_t> column_bytes(1);
  return codec.decode_changes(codec.encode_changes(log, encodings, column_bytes)).captures.size();
}

ChangeLog::Capture make_splice_capture(std::size_t row_count) {
  ChangeLog::Capture capture;
  capture.splices.push_back({.table = 0, .row_count = row_count});
  return capture;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(change_limits)

BOOST_AUTO_TEST_CASE(the_new_rows_of_all_captures_are_limited_to_256_mib) {
  std::vector<ChangeLog::Capture> captures(2, make_splice_capture(std::size_t{1} << 24));
  BOOST_TEST(count_decoded_captures(captures) == 2U);
  captures.push_back(make_splice_capture(128));
  BOOST_CHECK_THROW(count_decoded_captures(captures), Error);
}

BOOST_AUTO_TEST_CASE(captures_and_splices_are_limited_to_262144_in_total) {
  std::vector<ChangeLog::Capture> captures(131'072, make_splice_capture(0));
  BOOST_TEST(count_decoded_captures(captures) == captures.size());
  captures.push_back(make_splice_capture(0));
  BOOST_CHECK_THROW(count_decoded_captures(captures), Error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace change_limits_test
