#define BOOST_TEST_MODULE mka
#ifdef MKA_UNIT_TESTS_ONLY
#include <boost/test/included/unit_test.hpp>
#else
#include <boost/test/unit_test.hpp>
#endif
