# Declares src/NAME as a library that may use only the layers declared before it, and the given packages.
# A layer sees headers through a folder of links to itself and the layers below, so an upward include cannot compile.
function(arbor_layer name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  add_library(arbor_${name} STATIC ${sources})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${view}/${name} SYMBOLIC)
  target_include_directories(arbor_${name} PUBLIC ${view})
  target_link_libraries(arbor_${name} PUBLIC ${arbor_top_layer} ${ARGN})
  set(arbor_top_layer arbor_${name} PARENT_SCOPE)
endfunction()
