kube = declare_dependency(
  link_with: static_library(
    'kube',
    'backoff.cpp',
    'client.cpp',
    'credentials.cpp',
    'download.cpp',
    'http.cpp',
    'json.cpp',
    'url.cpp',
    'watch.cpp',
    dependencies: [curl, host, json, rendering],
  ),
  dependencies: [host, json, rendering],
)
