#include "client/os/system.h"

#include "client/os/windows/win32.h"

#include <bcrypt.h>

enum {
    MAX_STREAMS = 8192 // the C runtime's limit
};

bool system_sync_path(const char *path)
{
    bool is_folder = system_is_folder(path);
    HANDLE file = win32_open(path, GENERIC_WRITE, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    bool synced = file != INVALID_HANDLE_VALUE && win32_check(FlushFileBuffers(file));
    if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
    // Shares and FAT cannot flush a folder, and file_rename has written through.
    return synced || is_folder;
}

void system_allow_many_files(void)
{
    _setmaxstdio(MAX_STREAMS);
}

int getentropy(void *bytes, size_t size)
{
    return BCryptGenRandom(NULL, bytes, size, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0 ? 0 : -1;
}

bool system_is_this_machine(const char *name, const char *kernel_release)
{
    (void)name, (void)kernel_release;
    return false;
}

void system_sleep_ms(int ms)
{
    Sleep(ms);
}
