#!/usr/bin/env bash
# Tests that scripts/isolate rejects a script that uses an installed package without declaring it.

source "$(dirname "$0")/../../scripts/lib/setup.sh"

require_packages binutils libc6-dev ninja-build libzstd-dev jq

project=$root/build/isolation_test
rm -rf "$project"
mkdir -p "$project"
cat >"$project/CMakeLists.txt" <<'END'
cmake_minimum_required(VERSION 4.4)
project(isolation_test C)
add_library(uses_header OBJECT uses_header.c)
add_executable(uses_library main.c)
find_library(zstd_library zstd REQUIRED)
target_link_libraries(uses_library ${zstd_library})
enable_testing()
find_program(jq_program jq REQUIRED)
add_test(NAME uses_program COMMAND ${jq_program} --version)
END
echo '#include <zstd.h>' >"$project/uses_header.c"
echo 'int main(void) { return 0; }' >"$project/main.c"
cat >"$project/script" <<'END'
#!/usr/bin/env bash
source scripts/lib/setup.sh
require_packages binutils libc6-dev ninja-build $DECLARED_PACKAGE
"$@"
END
chmod +x "$project/script"
run_cmake_configure -G Ninja -S "$project" -B "$project/build"

# check_requires_package PACKAGE EXPECTED_MESSAGE COMMAND...: COMMAND must pass if PACKAGE is
# declared, and otherwise fail with EXPECTED_MESSAGE.
check_requires_package() {
  local output isolate=(scripts/isolate build/isolation_test/script "${@:3}")
  DECLARED_PACKAGE=$1 run_quietly "${isolate[@]}"
  if output=$(DECLARED_PACKAGE='' LC_ALL=C "${isolate[@]}" 2>&1); then
    exit_with_error "'${*:3}' passed although $1 was not declared."
  fi
  [[ $output == *"$2"* ]] || exit_with_error "expected '$2' in the output of '${*:3}', but got: $output"
}

check_requires_package jq 'jq: command not found' jq --version
check_requires_package jq 'jq: /usr/bin/jq' run_ctest --test-dir build/isolation_test/build
check_requires_package libzstd-dev /usr/include/zstd.h \
  build_targets build/isolation_test/build uses_header
check_requires_package libzstd-dev libzstd.so build_targets build/isolation_test/build uses_library
echo "scripts/isolate detects an undeclared program, test command, header and library."
