# Finds the page's libraries among the system's packages, and sets `web_files` and `web_libraries` for arbor_embed().
function(arbor_web_library variable name package)
  find_file(${variable} ${name} PATHS /usr/share /usr/local/share PATH_SUFFIXES ${ARGN} NO_DEFAULT_PATH)
  if(NOT ${variable})
    message(FATAL_ERROR "The dashboard needs ${name}. Install the package ${package}, as scripts/setup does, "
      "or name the file with -D${variable}=PATH")
  endif()
  set(web_libraries ${web_libraries} web/lib/${name}=${${variable}} PARENT_SCOPE)
endfunction()

arbor_web_library(ARBOR_CHART_JS chart.min.js "libjs-chart.js (version 3 or later)" javascript/chart.js)
arbor_web_library(ARBOR_D3_HIERARCHY_JS d3-hierarchy.min.js node-d3-hierarchy
  nodejs/d3-hierarchy/dist javascript/d3-hierarchy)
file(GLOB web_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} web/*.html web/*.css web/*.js)
