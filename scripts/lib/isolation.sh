# shellcheck shell=bash disable=SC2154
# The implementation of scripts/isolate. Its state is in $MKA_ISOLATION_DIRECTORY:
#
#   bin/           symbolic links to the programs on the isolated PATH
#   allowed_files  the files of the base system, the toolchain and the declared packages
#   used_files     the absolute paths that builds and CTest commands used

# The programs that the user provides. No script installs them.
toolchain_programs=("${CXX:-c++}" "${CC:-cc}" c++ cc g++ gcc gcov cmake cpack ctest node npm
  micromamba ccache sudo)

is_isolated() { [[ -n ${MKA_ISOLATION_DIRECTORY:-} ]]; }

# list_dependency_closure PACKAGE...: prints those that are installed and, recursively, their
# dependencies. Of the alternatives 'A|B' it takes the first that is installed.
list_dependency_closure() {
  dpkg-query -W -f '${db:Status-Status}\t${Package}\t${Provides}\t${Pre-Depends},${Depends}\n' |
    sed -E 's/\([^)]*\)|:[a-z0-9]+| //g' | awk -F '\t' -v roots="$*" '
      function visit_all(list,    groups, names, group, i, count, name) {
        split(list, groups, ",")
        for (group in groups) {
          count = split(groups[group], names, "|")
          for (i = 1; i <= count; ++i) {
            name = names[i]
            if (!(name in dependencies) && name in provider) name = provider[name]
            if (!(name in dependencies)) continue
            if (!visited[name]++) { print name; visit_all(dependencies[name]) }
            break
          }
        }
      }
      $1 != "not-installed" && $1 != "config-files" {
        dependencies[$2] = $4
        split($3, provided, ",")
        for (key in provided) provider[provided[key]] = $2
      }
      END { gsub(" ", ",", roots); visit_all(roots) }'
}

# Maps /bin, /sbin and /lib* to their directories in /usr, in the paths on standard input.
merge_usr_paths() { sed -E 's,^/(s?bin|lib[^/]*)/,/usr/\1/,'; }

# Prints the programs of update-alternatives, such as /usr/bin/which, whose selected implementation
# is among the files on standard input.
list_alternative_links() {
  awk 'FILENAME == "-" { files[$0]; next } $2 in files { print "/usr/bin/" $1 }' - \
    <(find /etc/alternatives -lname '*bin/*' -printf '%f %l\n' | sed 's, /bin/, /usr/bin/,')
}

# allow_packages PACKAGE...: allows their files and those of their dependencies.
allow_packages() {
  local directory=$MKA_ISOLATION_DIRECTORY files program programs=()
  files=$(list_dependency_closure "$@" | xargs dpkg-query --listfiles | merge_usr_paths)
  files+=$'\n'$(list_alternative_links <<<"$files")
  echo "$files" >>"$directory/allowed_files"
  while read -r program; do
    [[ -L $directory/bin/${program##*/} ]] || programs+=("$program")
  done < <(grep -E '^/usr/s?bin/[^/]+$' <<<"$files" | sort -u -t / -k 4)
  ((${#programs[@]} == 0)) || ln -s -t "$directory/bin" "${programs[@]}"
}

# list_owning_packages FILE...
list_owning_packages() {
  { dpkg-query --search "$@" 2>/dev/null || true; } | sed -n '/^diversion /!s/[:,].*//p' | sort -u
}

create_isolation_directory() {
  local directory=$MKA_ISOLATION_DIRECTORY name program packages
  rm -rf "$directory"
  mkdir -p "$directory/bin"
  touch "$directory"/{allowed,used}_files
  for name in "${toolchain_programs[@]}"; do
    program=$(find_host_program "$name") || continue
    ln -sf "$program" "$directory/bin"
    printf '%s\n' "$program" "$(realpath "$program")" >>"$directory/allowed_files"
  done
  mapfile -t packages < <(
    mapfile -t programs <"$directory/allowed_files"
    list_owning_packages "${programs[@]}"
    dpkg-query -W -f '${Package} ${Priority} ${Essential}\n' | awk '$2 == "required" || $3 == "yes" { print $1 }'
  )
  allow_packages "${packages[@]}"
  # The base system's awk, where the user has selected another.
  [[ -L $directory/bin/awk ]] || ln -s /usr/bin/mawk "$directory/bin/awk"
}

# Appends the absolute paths in the text on standard input to used_files.
record_used_paths() {
  { grep -oP '(?<![\w./+-])/[\w./+-]+' || true; } | sort -u >>"$MKA_ISOLATION_DIRECTORY/used_files"
}

# record_build_inputs BUILD_DIRECTORY TARGET...: records the programs, headers and libraries that
# built the targets. Other targets in the directory may belong to other scripts.
record_build_inputs() {
  local ninja=(ninja -C "$1" -t)
  {
    "${ninja[@]}" commands "${@:2}"
    # The tool 'inputs' of Ninja 1.11 omits the objects of an object library.
    "${ninja[@]}" graph "${@:2}" | sed -n 's/^"[^"]*" \[label="\([^"]*\)"\]$/\1/p' |
      xargs --delimiter '\n' "${ninja[@]}" deps
  } | record_used_paths
}

# Prints the directories whose files need no package: the checkout, temporary files, and the
# installation prefixes of a compiler and a CMake that are not the system's.
list_exempt_directories() {
  local compiler_directory
  compiler_directory=$("${CXX:-c++}" -print-file-name=include)
  realpath --canonicalize-missing "$root" "$root/build" "${TMPDIR:-/tmp}" \
    "$(realpath --canonicalize-missing "$compiler_directory" | sed -E 's,/lib(64)?/(gcc|clang).*,,')" \
    "$(realpath "$(find_host_program cmake)")/../.." | grep -vx /usr
}

# Prints the used files that are neither allowed nor exempt. A symbolic link and its target are
# both checked, because libfoo.so and libfoo.so.1 belong to different packages.
list_undeclared_files() {
  local directory=$MKA_ISOLATION_DIRECTORY file files=()
  while read -r file; do
    [[ ! -f $file ]] || files+=("$file")
  done < <(sort -u "$directory/used_files")
  ((${#files[@]})) || return 0
  {
    printf '%s\n' "${files[@]}" | xargs realpath
    paste -d / <(printf '%s\n' "${files[@]%/*}" | xargs realpath) <(printf '%s\n' "${files[@]##*/}")
  } | sort -u | awk '
    FILENAME == ARGV[1] { exempt[$0 "/"]; next }
    FILENAME == ARGV[2] { allowed[$0]; next }
    !($0 in allowed) {
      for (prefix in exempt) if (index($0, prefix) == 1) next
      print
    }' <(list_exempt_directories) "$directory/allowed_files" -
}

# Prints each package that owns some of the files on standard input, with the first such file.
summarize_by_package() {
  local files
  mapfile -t files
  { LC_ALL=C dpkg-query --search "${files[@]}" 2>&1 || true; } |
    sed 's/^dpkg-query: no path found matching pattern/no package:/' |
    awk -F : '!seen[$1]++ { print "  " $0 }'
}
