#!/bin/sh
# Prints the project's version.
sed -n "s/^  version: '\(.*\)',\$/\1/p" "$(dirname "$0")/../meson.build"
