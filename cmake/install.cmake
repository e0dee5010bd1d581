# What `cmake --install` and `cpack` deliver. The manual page and the completions come from the program itself.
include(GNUInstallDirs)

set(generated ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET arbor POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND arbor manual | gzip -9n > ${generated}/arbor.1.gz
  COMMAND arbor completion bash > ${generated}/arbor
  COMMAND arbor completion zsh > ${generated}/_arbor
  COMMAND arbor completion fish > ${generated}/arbor.fish)

install(TARGETS arbor)
install(FILES ${generated}/arbor.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/arbor DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${generated}/_arbor DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES ${generated}/arbor.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES README.md ARCHITECTURE.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
# These are built into the program.
foreach(package libjs-chart.js node-d3-hierarchy libiberty-dev libutfcpp-dev libprotozero-dev libkainjow-mustache-dev
    libc6-dev libfmt-dev nlohmann-json3-dev libsqlite3-dev libtomlplusplus-dev libcli11-dev libre2-dev libexpected-dev
    libcurl4-openssl-dev libssl-dev libyaml-cpp-dev rapidjson-dev libevent-dev libeigen3-dev libboost-iostreams-dev
    libelf-dev libdw-dev zlib1g-dev liblzma-dev libbz2-dev libzstd-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright terms)
  install(FILES ${terms} DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright.${package} OPTIONAL)
endforeach()
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME arbor-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Arbor maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "autonomous performance optimiser that proves each gain")
set(CPACK_PACKAGE_DESCRIPTION "Arbor profiles a program or an LLM server, searches a tree of changes to its
settings and source, and returns a faster version with the evidence.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
if(NOT ARBOR_PORTABLE)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS "git (>= 1:2.32)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, ccache, python3, libmimalloc2.0, libjemalloc2, libtcmalloc-minimal4")
include(CPack)
