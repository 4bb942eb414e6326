# The Debian source packages that the Makefile beside this builds, and the tools that it needs.
HOST_SOURCE_PACKAGES := elfutils jansson libiberty libzstd minizip protobuf-c sqlite3 xz-utils zlib
HOST_BUILD_PACKAGES := dpkg-dev bzip2 xz-utils gcc libc6-dev tcl
