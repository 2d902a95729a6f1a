// Writes the generated mod, which is compiled into the tests, to the directory in its argument.

#include "mods/test_functions.hpp"

int main(int argument_count, char** arguments) {
  if (argument_count != 2) return 2;
  mka::test::write_functions(arguments[1], mka::test::make_compiled_in_functions());
}
