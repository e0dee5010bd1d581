#include "exec/environment.h"

#include <fnmatch.h>

#include <algorithm>

#include "exec/private_files.h"

namespace arbor {
namespace {

constexpr std::string_view k_variables =
    "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ XDG_CACHE_HOME XDG_DATA_DIRS SOURCE_DATE_EPOCH "
    "CC CXX FC AR CFLAGS CXXFLAGS CPPFLAGS FFLAGS LDFLAGS MAKEFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH "
    "LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH CMAKE_GENERATOR CMAKE_BUILD_PARALLEL_LEVEL "
    "VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION PYTHONPATH PYTHONHOME PYTHONHASHSEED "
    "CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS GOROOT GOPATH GOFLAGS GOCACHE GOMODCACHE CGO_ENABLED "
    "JAVA_HOME NODE_PATH CUDA_HOME CUDA_PATH CUDA_VISIBLE_DEVICES ROCM_PATH HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES "
    "OMP_* OPENBLAS_* MKL_* HF_HOME";

// Without the user's own tuning, the baseline would be slower than what they run, and each gain too large.
constexpr std::string_view k_engine_variables =
    "VLLM_* SGLANG_* SGL_* LLAMA_ARG_* GGML_* NCCL_* RCCL_* GLOO_* TORCH_* PYTORCH_* TORCHINDUCTOR_* TRITON_* "
    "FLASHINFER_* AITER_* CUDA_* HIP_* HSA_* KMP_* DNNL_* ONEDNN_* HF_HUB_CACHE HF_HUB_OFFLINE";

constexpr std::string_view k_network_variables =
    "http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE "
    "REQUESTS_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT PIP_INDEX_URL PIP_FIND_LINKS GOPROXY HF_HUB_*";

}  // namespace

bool is_engine_variable(const std::string& name) {
  const auto is_in = [&](std::string_view patterns) {
    return std::ranges::any_of(split(patterns, " "), [&](std::string_view pattern) {
      return fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0;
    });
  };
  return is_in(k_engine_variables) && !is_in(k_variables) &&
         !is_in("*CACHE_DIR *CACHE_ROOT *CACHE_PATH *_JIT_DIR *_EXTENSIONS_DIR *_WORKSPACE_* TRITON_HOME *_KEY_FILE");
}

Environment allowed_environment(const Environment& host, const Strings& extra, bool network) {
  Strings patterns = extra;
  for (const auto name : split(k_variables, " ")) patterns.emplace_back(name);
  for (const auto name : split(network ? k_network_variables : "", " ")) patterns.emplace_back(name);
  Environment allowed{{"PATH", "/usr/local/bin:/usr/bin:/bin"}};
  for (const auto& [name, value] : host) {
    if (is_engine_variable(name) && !is_secret_variable({name, value})) allowed[name] = value;
    for (const std::string& pattern : patterns) {
      if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) allowed[name] = value;
    }
  }
  for (const std::string& entry : extra) {
    if (const size_t equals = entry.find('='); equals != std::string::npos) {
      allowed[entry.substr(0, equals)] = entry.substr(equals + 1);
    }
  }
  return allowed;
}

}  // namespace arbor
