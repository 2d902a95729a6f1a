# Checks the three tiers of headers under ROOT: public, mka/detail/ and mka/internal/.
cmake_minimum_required(VERSION 4.4)

set(max_public_header_count 60)

# Fails for each of the remaining arguments, a path in ROOT, that includes a header from one of the
# directories that the regular expression `tiers` matches.
function(forbid_includes tiers)
  if(NOT ARGN)
    message(SEND_ERROR "There are no files in ${ROOT} to check for includes from ${tiers}")
  endif()
  foreach(path IN LISTS ARGN)
    file(STRINGS ${ROOT}/${path} lines REGEX "^ *# *include *[<\"]mka/(${tiers})/")
    if(lines)
      message(SEND_ERROR "${path} must not have: ${lines}")
    endif()
  endforeach()
endfunction()

file(GLOB include_directories ${ROOT}/*/include ${ROOT}/*/*/include)
list(TRANSFORM include_directories APPEND /*)
file(GLOB_RECURSE headers RELATIVE ${ROOT} ${include_directories})
list(FILTER headers EXCLUDE REGEX "^build|/internal/")
forbid_includes(internal ${headers})

list(FILTER headers EXCLUDE REGEX "/detail/")
list(LENGTH headers public_header_count)
if(public_header_count GREATER max_public_header_count)
  message(SEND_ERROR "There are ${public_header_count} public headers, and the limit is "
                     "${max_public_header_count}")
endif()

file(GLOB_RECURSE game_sources RELATIVE ${ROOT} ${ROOT}/examples/* ${ROOT}/corpus/*pp
                                                ${ROOT}/tests/outside/*)
forbid_includes("detail|internal" ${game_sources})
