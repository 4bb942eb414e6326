// Windows' own headers, and what every file here needs to call it.
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

// Windows has numbers of these names.
#pragma push_macro("ERROR_BUSY")
#pragma push_macro("ERROR_DISK_FULL")
#pragma push_macro("ERROR_NOT_FOUND")
#undef ERROR_BUSY
#undef ERROR_DISK_FULL
#undef ERROR_NOT_FOUND
#define WIN32_LEAN_AND_MEAN
#include <winsock2.h>

#include <windows.h>
enum {
    WIN32_DISK_FULL = ERROR_DISK_FULL
};
#pragma pop_macro("ERROR_BUSY")
#pragma pop_macro("ERROR_DISK_FULL")
#pragma pop_macro("ERROR_NOT_FOUND")

// Descriptors below these are the C runtime's. A socket's is its handle, plus the first.
enum {
    FIRST_SOCKET_FD = 1 << 28,
    FIRST_LOCK_FD = 1 << 29,
};

static inline SOCKET socket_of(int fd)
{
    return fd >= FIRST_SOCKET_FD && fd < FIRST_LOCK_FD ? (SOCKET)(fd - FIRST_SOCKET_FD) : INVALID_SOCKET;
}

HANDLE handle_of(int fd);

// The caller frees these.
wchar_t *wide_from_utf8(const char *text);
char *utf8_from_wide(const wchar_t *text);
// Absolute, and in the form that may be longer than 260 characters.
wchar_t *wide_path(const char *path);

// From the thread's last error.
void win32_set_errno(void);

static inline bool win32_check(bool succeeded)
{
    if (!succeeded)
        win32_set_errno();
    return succeeded;
}

// As CreateFile, with errno set after a failure. Others may still read, write, rename and delete the file.
HANDLE win32_open(const char *path, DWORD access, DWORD disposition, DWORD flags,
                  SECURITY_ATTRIBUTES *rights);

// Takes over the handle, which may be that of a failure. `flags` may have O_APPEND.
int win32_descriptor(HANDLE handle, int flags);
