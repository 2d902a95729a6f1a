#include <boost/test/unit_test.hpp>
#include <latch>
#include <mka/workers.hpp>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

namespace workers_test {

using mka::Workers;

BOOST_AUTO_TEST_SUITE(workers)

BOOST_AUTO_TEST_CASE(run_each_item_once) {
  for (const unsigned threads : {1, 2, 16}) {
    Workers pool(threads);
    std::vector<std::size_t> runs(50);
    for (std::size_t job = 0; job < 2'000; ++job) {
      pool.for_each(job % 50, [&](std::size_t item, unsigned worker) {
        runs[item] += worker < threads ? 1 : 1'000'000;
      });
    }
    for (std::size_t item = 0; item < runs.size(); ++item)
      BOOST_TEST_REQUIRE(runs[item] == 40 * (49 - item));
  }
}

BOOST_AUTO_TEST_CASE(all_run_concurrently_when_oversubscribed) {
  Workers pool(8, true);
  std::latch all_started(8);
  std::vector<std::thread::id> ids(8);
  pool.for_each(8, [&](std::size_t item, unsigned) {
    ids[item] = std::this_thread::get_id();
    all_started.arrive_and_wait();
  });
  BOOST_TEST(std::set(ids.begin(), ids.end()).size() == 8U);
}

BOOST_AUTO_TEST_CASE(throw_the_exception_of_the_lowest_item) {
  Workers pool(4, true);
  const auto throw_from_item_30 = [](std::size_t item, unsigned) {
    if (item >= 30) throw std::runtime_error(std::to_string(item));
  };
  for (int round = 0; round < 20; ++round) {
    BOOST_CHECK_EXCEPTION(pool.for_each(100, throw_from_item_30), std::runtime_error,
                          [](const auto& error) { return std::string(error.what()) == "30"; });
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace workers_test
