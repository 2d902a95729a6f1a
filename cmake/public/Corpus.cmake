# mka_add_corpus_test(NAME PROGRAM target FOLDER directory
#                     [THREADS count...] [SHARDS count] [OPTIONS option...])
#
# Adds the test NAME, in which the program verifies every save and recording in the directory. With
# SHARDS it adds NAME.1, NAME.2 and so on, which share the work. In a cross build they run through
# CMAKE_CROSSCOMPILING_EMULATOR.
function(mka_add_corpus_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROGRAM;FOLDER;SHARDS" "THREADS;OPTIONS")
  if(NOT arg_PROGRAM OR NOT arg_FOLDER OR DEFINED arg_UNPARSED_ARGUMENTS
     OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "Usage: mka_add_corpus_test(NAME PROGRAM target FOLDER directory "
                        "[THREADS count...] [SHARDS count] [OPTIONS option...])")
  endif()
  if(NOT DEFINED arg_THREADS)
    set(arg_THREADS 1 2 8)
  endif()
  list(JOIN arg_THREADS "," threads)
  cmake_path(ABSOLUTE_PATH arg_FOLDER NORMALIZE)
  set(verify ${arg_PROGRAM} corpus verify ${arg_FOLDER} --threads ${threads} ${arg_OPTIONS})

  if(NOT DEFINED arg_SHARDS)
    add_test(NAME ${name} COMMAND ${verify})
  elseif(arg_SHARDS MATCHES "^[1-9][0-9]*$")
    foreach(shard RANGE 1 ${arg_SHARDS})
      add_test(NAME ${name}.${shard} COMMAND ${verify} --shard ${shard}/${arg_SHARDS})
    endforeach()
  else()
    message(FATAL_ERROR "SHARDS must be a positive integer, not '${arg_SHARDS}'.")
  endif()
endfunction()
