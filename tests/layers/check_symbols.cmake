# Fails unless the symbol table of PROGRAM matches each of REQUIRED and none of FORBIDDEN.
cmake_minimum_required(VERSION 4.4)

execute_process(COMMAND ${NM} --demangle --no-sort ${PROGRAM} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
foreach(name IN LISTS REQUIRED FORBIDDEN)
  string(FIND "${symbols}" "${name}" offset)
  if(offset EQUAL -1 AND name IN_LIST REQUIRED)
    message(SEND_ERROR "${PROGRAM} has no symbol that contains '${name}'")
  elseif(NOT offset EQUAL -1 AND name IN_LIST FORBIDDEN)
    message(SEND_ERROR "${PROGRAM} links a tool: it has a symbol that contains '${name}'")
  endif()
endforeach()
