#include <boost/test/unit_test.hpp>
#include <filesystem>
#include <fstream>
#include <mka/internal/cores.hpp>
#include <mka/workers.hpp>
#include <string>
#include <thread>

#include "temporary_directory.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace cores_test {

namespace {

struct CgroupFixture {
  void write_file(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(directory.get_path(name).parent_path());
    std::ofstream(directory.get_path(name)) << text;
  }
  unsigned read_quota() const {
    return mka::detail::read_cpu_quota(directory.get_path("")).value_or(0);
  }

  mka::test::TemporaryDirectory directory;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cores, CgroupFixture)

BOOST_AUTO_TEST_CASE(the_smallest_ancestor_quota_applies) {
  BOOST_TEST(read_quota() == 0U);
  write_file("proc/self/cgroup", "0::/jobs/ours\n");
  write_file("sys/fs/cgroup/jobs/ours/cpu.max", "max 100000\n");
  BOOST_TEST(read_quota() == 0U);
  write_file("sys/fs/cgroup/cpu.max", "800000 100000\n");
  write_file("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  BOOST_TEST(read_quota() == 3U);
}

BOOST_AUTO_TEST_CASE(a_cgroup_v1_container_reads_its_quota_at_the_root) {
  write_file("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f\n0::/\n");
  write_file("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  BOOST_TEST(read_quota() == 0U);
  write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  BOOST_TEST(read_quota() == 2U);
}

#if defined(__linux__) && !defined(MKA_STANDARD_ONLY)
BOOST_AUTO_TEST_CASE(the_default_thread_count_obeys_affinity) {
  unsigned threads = 0;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) threads = mka::Workers(0).get_thread_count();
  }).join();
  BOOST_TEST(threads == 1U);
}
#endif

BOOST_AUTO_TEST_SUITE_END()

}  // namespace cores_test
