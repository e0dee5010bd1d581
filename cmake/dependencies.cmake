# Finds the libraries among the system's packages. With ARBOR_PORTABLE, it takes their static forms.
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
set(Boost_USE_STATIC_LIBS ON) # the shared one would bring in three more formats' libraries
find_package(Boost REQUIRED COMPONENTS iostreams)
find_package(CLI11 REQUIRED)
foreach(header utf8.h protozero/pbf_reader.hpp kainjow/mustache.hpp rapidjson/document.h toml++/toml.h)
  string(MAKE_C_IDENTIFIER ${header} name)
  find_path(${name} ${header} REQUIRED)
  include_directories(SYSTEM ${${name}})
endforeach()
add_compile_definitions(TOML_HEADER_ONLY=0)

# Sets `variable` to the libraries that follow it, as the linker takes them.
function(arbor_libraries variable)
  if(ARBOR_PORTABLE)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  endif()
  set(found "")
  foreach(name IN LISTS ARGN)
    unset(path)
    find_library(path ${name} NO_CACHE)
    if(NOT path)
      message(FATAL_ERROR "The library ${name} is missing. scripts/setup installs it on Debian. Where it comes only as a "
        "shared library, pass -DARBOR_PORTABLE=OFF")
    endif()
    list(APPEND found ${path})
  endforeach()
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

arbor_libraries(zlib z)
arbor_libraries(sqlite sqlite3)
arbor_libraries(yaml yaml-cpp)
arbor_libraries(event event_extra event_core)
arbor_libraries(iberty iberty)
arbor_libraries(dw dw elf lzma bz2 zstd z)
pkg_check_modules(regex REQUIRED re2) # newer ones need Abseil
arbor_libraries(re2 ${regex_LIBRARIES})
arbor_libraries(curl curl ssl crypto)

if(ARBOR_PORTABLE)
  # The packaged libcurl calls libraries for protocols that Arbor never speaks, and some of those have no static form.
  # Their names are given to a function of base/curl.cpp.
  list(GET curl 0 archive)
  execute_process(COMMAND ${CMAKE_NM} --undefined-only ${archive} OUTPUT_VARIABLE called ERROR_QUIET)
  string(REGEX MATCHALL " (Brotli|GSS_|gss_|RTMP_|ZSTD_|ber_|ldap_|idn2_|libssh2_|ssh_|sftp_|nghttp2_|psl_)[A-Za-z0-9_]*"
    absent "${called}")
  list(REMOVE_DUPLICATES absent)
  list(TRANSFORM absent REPLACE " (.+)" "PROVIDE(\\1 = arbor_absent)")
  file(CONFIGURE OUTPUT absent.ld CONTENT "${absent};")
  list(APPEND curl -Wl,${PROJECT_BINARY_DIR}/absent.ld -static-pie -Wl,--gc-sections)
endif()
