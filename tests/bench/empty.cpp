// The floor for a command's start-up: a program that links libcurl and does nothing.
#include <curl/curl.h>

int main(int argc, char**) { return argc > 1 && curl_version() == nullptr ? 1 : 0; }
