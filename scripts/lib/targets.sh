# shellcheck shell=bash disable=SC2034,SC2154
# The platforms of scripts/matrix: how each is built and started. Source setup.sh first.

source scripts/lib/cross.sh

# The first is the reference that the others are compared with.
all_targets=(release clang i686 aarch64 s390x windows latest)

declare -A descriptions=(
  [release]='x86-64, g++'
  [clang]='x86-64, clang, no extensions'
  [i686]='32-bit x86, musl'
  [aarch64]='64-bit Arm, in QEMU'
  [s390x]='big-endian, musl, in QEMU'
  [windows]='Windows x64, in Wine'
  [latest]='x86-64, newest libraries'
)

# Debian's packages. require_cross_compiler installs the cross compilers.
declare -A packages=(
  [clang]='clang-22 lld-22 llvm-22 libc++-22-dev libc++abi-22-dev'
  [aarch64]='qemu-user'
  [s390x]='qemu-user'
  [windows]='wine64 wine'
)

has_toolchain_file() { [[ -f cmake/toolchains/$1.cmake ]]; }

# Prints the command that runs a target's mka from the root of the checkout.
get_mka_command() {
  case $1 in
    aarch64 | s390x) echo "qemu-$1 build/$1/bin/mka" ;;
    windows) echo "wine build/windows/bin/mka.exe" ;;
    baseline | avx2 | avx512) echo "env MKA_ISA=$1 build/release/bin/mka" ;;
    *) echo "build/$1/bin/mka" ;;
  esac
}

# run_mka_on TARGET ARGUMENT...
run_mka_on() {
  local command
  read -ra command <<<"$(get_mka_command "$1")"
  timeout 900 "${command[@]}" "${@:2}"
}

# install_target_packages TARGET...: downloads all that the targets need.
install_target_packages() {
  local target target_packages=()
  for target; do
    read -ra target_packages <<<"${target_packages[*]} ${packages[$target]:-}"
    require_cross_compiler "$target"
    if has_toolchain_file "$target"; then fetch_sources; fi
    [[ $target != latest ]] ||
      require_conda_packages "$root/build/libraries/latest" zstd xxhash flatbuffers cli11 nlohmann_json \
        libboost-headers wabt
  done
  ((${#target_packages[@]} == 0)) || require_packages "${target_packages[@]}"
}

# build_target TARGET CMAKE_TARGET...
build_target() {
  if has_toolchain_file "$1"; then require_cross_libraries "$1"; fi
  build_preset "$@"
}

# Starts Wine's services in a private prefix. Otherwise they would inherit the first program's
# output pipe, and restart for each program.
start_wine() {
  export WINEPREFIX=$root/build/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
  mkdir -p "$WINEPREFIX"
  trap 'wineserver --kill' EXIT
  { wineserver --persistent=600; wine wineboot; } >"$WINEPREFIX/boot.log" 2>&1
}

has_instruction_set() {
  case $1 in
    avx2) grep -qw avx2 /proc/cpuinfo ;;
    avx512) grep -qw avx512vl /proc/cpuinfo ;;
  esac
}
