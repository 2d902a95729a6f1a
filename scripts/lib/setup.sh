# shellcheck shell=bash
# Sourced by every script: installs what is missing, and builds presets. Changes the working
# directory to the root of the checkout.

set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
root=$PWD
cores=$(nproc)
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}
# The user's PATH, which scripts/isolate replaces.
host_path=${MKA_HOST_PATH:-$PATH}
source scripts/lib/isolation.sh

find_host_program() { PATH=$host_path type -P "$1"; }

log_message() { printf '== %s\n' "$*" >&2; }
exit_with_error() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Shows a command's output only if it fails, and then without Ninja's progress lines.
run_quietly() {
  local output
  output=$("$@" 2>&1) || exit_with_error "$* failed:"$'\n'"$(grep -Ev '^\[[0-9]+/[0-9]+\] ' <<<"$output")"
}

# expect_json EXIT_CODE JQ_CONDITION MKA_COMMAND...: fails unless both match the command's result.
expect_json() {
  local output code=0
  output=$("${@:3}" --json) || code=$?
  if ((code != $1)) || [[ $(jq "$2" <<<"$output") != true ]]; then
    exit_with_error "${*:3} should exit with $1 and have $2, but exited with $code and printed $output"
  fi
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }
is_available() { [[ $(LC_ALL=C apt-cache policy "$1") == *'Candidate: '[0-9]* ]]; }

# find_first_match TEST 'A|B': prints the first of the names that passes.
find_first_match() {
  local name
  for name in ${2//|/ }; do
    if "$1" "$name"; then echo "$name" && return; fi
  done
  return 1
}

# install_packages PACKAGE...: a lock serializes concurrent scripts' calls of apt-get.
install_packages() {
  local package chosen=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  log_message "Installing missing packages: $*"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || exit_with_error "installing requires root, and sudo is missing. Install the packages as root."
    # A background job cannot prompt for a password.
    [[ -t 0 ]] || apt=(--non-interactive "${apt[@]}")
    apt=(sudo "${apt[@]}")
  fi
  mkdir -p "$root/build"
  apt=(flock --close "$root/build/apt.lock" "${apt[@]}")
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update >&2 || log_message "Some package lists could not be updated; continuing."
  for package; do
    chosen+=("$(find_first_match is_available "$package")") ||
      exit_with_error "this release has no package $package. Debian 12 has all that the scripts need."
  done
  run_quietly "${apt[@]}" install -y --no-install-recommends "${chosen[@]}"
}

# Declares that the script uses the packages, and installs those that are missing. 'A|B' is for one
# whose name varies by release.
require_packages() {
  if ! command -v apt-get >/dev/null; then
    log_message "This is not Debian or Ubuntu, so install these packages manually: $*"
    return
  fi
  local package missing=()
  for package; do
    find_first_match is_installed "$package" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]} == 0)) || PATH=$host_path install_packages "${missing[@]}"
  if is_isolated; then allow_packages "$@"; fi
}

# Debian 12's own GCC, CMake and Node.js are too old, so the scripts leave those to the user.
require_program() {
  command -v "$1" >/dev/null || exit_with_error "MKA needs $2. docs/platforms.md says where to get it."
}

require_build_packages() {
  require_program "${CXX:-c++}" "GCC 16"
  require_program cmake "CMake 4.4"
  require_packages binutils libc6-dev ninja-build \
    libzstd-dev libxxhash-dev librandom123-dev \
    libflatbuffers-dev flatbuffers-compiler libcli11-dev nlohmann-json3-dev libboost-dev \
    libboost-test-dev wabt libsqlite3-dev libcpp-httplib-dev pkg-config \
    libbox2d-dev liblua5.4-dev libchipmunk-dev libenet-dev
}

# Clang compiles the mod that is written in C, and checks the options for clang-cl. Python tests the
# C API, and gdb serves mka debug.
require_test_packages() {
  require_build_packages
  require_packages clang-22 lld-22 python3 gdb
}

require_clang() { require_packages clang-22 lld-22 libclang-rt-22-dev llvm-22; }

# list_source_files PATHSPEC...: the files that Git tracks or would track.
list_source_files() { git ls-files --cached --others --exclude-standard -- "$@"; }

# The linters and the browser driver for the viewer's page, in view/node_modules.
require_page_tools() {
  require_program npm "Node.js 26"
  [[ view/node_modules/.package-lock.json -nt view/package-lock.json ]] && return
  log_message "Installing the page's tools from npm"
  run_quietly npm ci --prefix view --engine-strict --ignore-scripts --no-audit --no-fund
}

# require_conda_packages DIRECTORY PACKAGE...: installs conda-forge's packages in DIRECTORY.
require_conda_packages() {
  local directory=$1 stamp=$1/.mka-packages
  shift
  [[ -f $stamp && $(<"$stamp") == "$*" ]] && return
  command -v micromamba >/dev/null ||
    exit_with_error "$* come from conda-forge, which needs micromamba on the PATH." \
      "See https://mamba.readthedocs.io for how to install it, then run this again."
  log_message "Installing from conda-forge into ${directory#"$root/"}: $*"
  run_quietly micromamba create --yes --prefix "$directory" --channel conda-forge "$@"
  echo "$*" >"$stamp"
}

run_cmake_configure() {
  if command -v ccache >/dev/null; then
    export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_C_COMPILER_LAUNCHER=ccache
    export CCACHE_BASEDIR=$root
  fi
  # CMake caches the paths that it finds, so it must not search the isolated PATH. After the
  # compiler's directory it prefers the packages' programs to others, such as pyenv's Python.
  local compiler cmake
  compiler=$(find_host_program "${CXX:-c++}") || compiler=/usr/bin/c++
  cmake=$(find_host_program cmake)
  PATH=${compiler%/*}:/usr/bin:$host_path run_quietly "$cmake" "$@"
}

# build_targets BUILD_DIRECTORY TARGET...
build_targets() {
  if [[ -t 2 ]]; then
    cmake --build "$1" --target "${@:2}" >&2
  else
    # Ninja reports the errors of all files, not only of the first.
    run_quietly cmake --build "$1" --target "${@:2}" -- -k 0
  fi
  if is_isolated; then record_build_inputs "$@"; fi
}

# build_preset PRESET [TARGET]...: in build/PRESET.
build_preset() {
  local preset=$1
  shift
  log_message "Building ${*:-everything} in build/$preset"
  run_cmake_configure --preset "$preset"
  build_targets "build/$preset" "${@:-all}"
}

# run_ctest CTEST_OPTION...
run_ctest() {
  if is_isolated; then ctest "$@" --show-only=json-v1 | record_used_paths; fi
  ctest "$@"
}

# Lets the release preset find EnTT and Blosc2, which Debian 12 lacks.
require_peer_libraries() {
  require_conda_packages "$root/build/peers" entt c-blosc2
  run_cmake_configure --preset release -DEnTT_DIR="$root/build/peers/lib/EnTT/cmake"
}

configure_benchmarks() {
  require_packages libcereal-dev
  require_peer_libraries
  run_cmake_configure --preset release -DMKA_BUILD_BENCH=ON
}
