# Adds the sources of one folder of src/ to `target` as one translation unit. Most of a build's time goes on headers, which
# this reads once for each folder. So file-local names must differ within a folder.
function(arbor_add_folder target folder)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/${folder}/*.cpp)
  set(text "")
  foreach(source IN LISTS sources)
    if(source IN_LIST arbor_separate_sources)
      target_sources(${target} PRIVATE src/${source})
    else()
      string(APPEND text "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT units/${folder}.cpp CONTENT "${text}" @ONLY)
  target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/units/${folder}.cpp)
endfunction()

# Declares src/NAME as a library that may use only the layers declared before it, and the given packages.
# A layer sees headers through a folder of links to itself and the layers below, so an upward include cannot compile.
function(arbor_layer name)
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${view}/${name} SYMBOLIC)
  add_library(arbor_${name} STATIC)
  file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/${name}/*.cpp)
  list(TRANSFORM folders REPLACE "/[^/]+$" "")
  list(REMOVE_DUPLICATES folders)
  list(REMOVE_ITEM folders exec/init workload/command/watch) # programs of their own
  foreach(folder IN LISTS folders)
    arbor_add_folder(arbor_${name} ${folder})
  endforeach()
  target_include_directories(arbor_${name} PUBLIC ${view})
  target_link_libraries(arbor_${name} PUBLIC ${arbor_top_layer} ${ARGN})
  set(arbor_top_layer arbor_${name} PARENT_SCOPE)
endfunction()
