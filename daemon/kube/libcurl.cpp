#include "daemon/kube/libcurl.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace mcd::kube {
namespace {

void* loaded(void* found) {
  if (found == nullptr) throw std::runtime_error(std::string("cannot load libcurl: ") + ::dlerror());
  return found;
}

}  // namespace

const Libcurl& libcurl() {
  static const Libcurl functions = [] {
    void* library = loaded(::dlopen("libcurl.so.4", RTLD_NOW));
#define MCD_LOAD(name) reinterpret_cast<decltype(&curl_##name)>(loaded(::dlsym(library, "curl_" #name))),
    return Libcurl{MCD_CURL_FUNCTIONS(MCD_LOAD)};
#undef MCD_LOAD
  }();
  return functions;
}

}  // namespace mcd::kube
