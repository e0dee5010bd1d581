// The library's own code, which Debian has only as a header and as a shared library.
#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
