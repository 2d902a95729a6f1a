# shellcheck shell=bash disable=SC2154
# Installs the compilers and libraries of the cross builds under build/, where the files in
# cmake/toolchains expect them. Source setup.sh first.

sources=$root/build/libraries/sources
# Zig's default cache directories are outside the checkout.
export ZIG_GLOBAL_CACHE_DIR=$root/build/zig/cache ZIG_LOCAL_CACHE_DIR=$root/build/zig/cache

# require_cross_compiler TARGET: does nothing for a target that the host's compilers build.
require_cross_compiler() {
  case $1 in
    aarch64) require_conda_packages "$root/build/gcc/$1" gxx_impl_linux-aarch64=15 ;;
    windows) require_conda_packages "$root/build/gcc/$1" gxx_impl_win-64=15 ;;
    i686 | s390x | macos) require_conda_packages "$root/build/zig" zig=0.15 ;;
  esac
}

# The source package of the distribution's own Zstandard. A private list of sources leaves the
# system's untouched, and needs no root.
fetch_sources() {
  [[ -f $sources/fetched ]] && return
  log_message "Fetching the sources of Zstandard"
  require_packages dpkg-dev
  rm -rf "$sources"
  mkdir -p "$sources"/apt/{parts,lists/partial}
  local file
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
    [[ -f $file ]] || continue
    sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"$sources/apt/parts/${file##*/}"
  done
  local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$sources/apt/parts"
    -o Dir::State::Lists="$sources/apt/lists" -o Dir::Cache="$sources/apt")
  # Third-party entries may have no sources. If one that matters failed, the next command fails.
  "${apt[@]}" update >"$sources/apt/update.log" 2>&1 || true
  run_quietly env --chdir "$sources" "${apt[@]}" source libzstd
  touch "$sources/fetched"
}

# require_cross_libraries TARGET: installs them in build/libraries/TARGET.
require_cross_libraries() {
  local prefix=$root/build/libraries/$1
  [[ -f $prefix/built ]] && return
  fetch_sources
  log_message "Building Zstandard for $1"
  run_cmake_configure -G Ninja -S "$sources"/libzstd-*/build/cmake -B "$prefix/build" \
    --toolchain "$root/cmake/toolchains/$1.cmake" --install-prefix "$prefix" \
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_POLICY_VERSION_MINIMUM=3.10 \
    -DZSTD_BUILD_SHARED=OFF -DZSTD_BUILD_PROGRAMS=OFF -DZSTD_LEGACY_SUPPORT=OFF \
    -DZSTD_MULTITHREAD_SUPPORT=OFF
  run_quietly cmake --build "$prefix/build" --target install
  # A cross compiler cannot be given all of /usr/include, only the header-only libraries in it.
  ln -sfn -t "$prefix/include" /usr/include/{xxhash.h,Random123,flatbuffers,CLI,nlohmann,boost}
  touch "$prefix/built"
}
