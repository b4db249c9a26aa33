#pragma once

#include <curl/curl.h>

namespace mcd::kube {

// libcurl brings some thirty libraries with it, and loading them takes as long as a whole validation. So it is loaded
// on first use, which a local command makes only to fetch a remote source.
struct Libcurl {
#define MCD_CURL_FUNCTIONS(each)                                                                                     \
  each(easy_cleanup) each(easy_escape) each(easy_getinfo) each(easy_init) each(easy_setopt) each(easy_strerror)      \
      each(free) each(global_init) each(multi_add_handle) each(multi_cleanup) each(multi_info_read) each(multi_init) \
          each(multi_remove_handle) each(multi_setopt) each(multi_socket_action) each(multi_strerror)                \
              each(slist_append) each(slist_free_all) each(url) each(url_cleanup) each(url_get) each(url_set)        \
                  each(version_info)
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared here.
#define MCD_DECLARE(name) decltype(&curl_##name) name;
  MCD_CURL_FUNCTIONS(MCD_DECLARE)
#undef MCD_DECLARE
};

// Throws when the library or one of its functions is missing.
const Libcurl& libcurl();

}  // namespace mcd::kube
