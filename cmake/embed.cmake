# Builds data FILES (named by their path in the source tree), PACKAGED files (given as NAME=PATH) and PROGRAMS (named by
# their target) into `target`, where base/resources.h finds them.
function(arbor_embed target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;PACKAGED;PROGRAMS")
  set(index 0)
  foreach(name IN LISTS arg_FILES arg_PACKAGED arg_PROGRAMS)
    set(path ${PROJECT_SOURCE_DIR}/${name})
    if(name IN_LIST arg_PROGRAMS)
      set(path ${PROJECT_BINARY_DIR}/${name})
      add_dependencies(${target} ${name})
    elseif(name IN_LIST arg_PACKAGED AND name MATCHES "^([^=]+)=(.+)$")
      set(name ${CMAKE_MATCH_1})
      set(path ${CMAKE_MATCH_2})
    endif()
    list(APPEND paths ${path})
    set(symbol arbor_resource_${index})
    string(APPEND blobs
      "asm(R\"(.pushsection .rodata\n${symbol}: .incbin \"${path}\"\n${symbol}_end: .popsection)\");\n"
      "extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND entries "    {\"${name}\", {${symbol}, ${symbol}_end}},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/resources.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "base/resources.h"
@blobs@
const arbor::Resources& arbor::resources() {
  static const Resources all{
@entries@  };
  return all;
}
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}")
  target_sources(${target} PRIVATE ${source})
endfunction()
