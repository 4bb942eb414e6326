// Read before every file that is compiled for macOS. It adds the few calls of Linux's that posix/ and common/
// use.
#pragma once

#include <crt_externs.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/os/not_linux/glibc.h"

#define environ (*_NSGetEnviron())
#define st_atim st_atimespec
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec

// These always close on exec.
#undef SOCK_CLOEXEC
#define SOCK_CLOEXEC 0
#define socket(family, type, protocol) macos_socket(family, type, protocol)
#define socketpair(family, type, protocol, ends) macos_socketpair(family, type, protocol, ends)
#define pipe2 macos_pipe2
int macos_socket(int family, int type, int protocol);
int macos_socketpair(int family, int type, int protocol, int ends[2]);
int macos_pipe2(int ends[2], int flags);

// They take two steps for that, and fopen ignores "e", so a new program gets only what it is handed.
#define posix_spawnattr_setflags(attributes, flags) \
    posix_spawnattr_setflags(attributes, (flags) | POSIX_SPAWN_CLOEXEC_DEFAULT)

// macOS's own leaves the data in the drive's cache.
#define fsync macos_fsync
int macos_fsync(int fd);
