// The calls on files that prelude.h and sys/mman.h declare.
#include <sys/mman.h>

#include "client/os/files.h"
#include "client/os/system.h"
#include "client/os/windows/win32.h"
#include "common/base/io.h"
#include "common/base/map.h"

int windows_access(const char *path, int mode)
{
    return (mode == F_OK ? file_exists(path) : file_is_readable(path)) ? 0 : -1;
}

int windows_open(const char *path, int flags)
{
    DWORD access = flags & O_RDWR     ? GENERIC_READ | GENERIC_WRITE
                   : flags & O_WRONLY ? GENERIC_WRITE
                                      : GENERIC_READ;
    DWORD disposition = flags & O_TRUNC ? CREATE_ALWAYS : flags & O_CREAT ? OPEN_ALWAYS : OPEN_EXISTING;
    return win32_descriptor(win32_open(path, access, disposition, 0, NULL), flags & O_APPEND);
}

// Takes over `fd`, which may be -1.
static FILE *stream_for(int fd, const char *mode)
{
    FILE *stream = fd < 0 ? NULL : fdopen(fd, mode);
    if (!stream)
        io_close(&fd);
    return stream;
}

FILE *windows_fopen(const char *path, const char *mode)
{
    bool updates = strchr(mode, '+');
    int flags = (updates        ? O_RDWR
                 : *mode == 'r' ? O_RDONLY
                                : O_WRONLY) |
                (*mode == 'a'   ? O_CREAT | O_APPEND
                 : *mode == 'w' ? O_CREAT | O_TRUNC
                                : 0);
    return stream_for(windows_open(path, flags), (char[]){*mode, 'b', updates ? '+' : '\0', '\0'});
}

int windows_remove(const char *path)
{
    wchar_t *wide = wide_path(path);
    bool removed = win32_check(GetFileAttributesW(wide) & FILE_ATTRIBUTE_DIRECTORY ? RemoveDirectoryW(wide)
                                                                                   : DeleteFileW(wide));
    free(wide);
    return removed ? 0 : -1;
}

int windows_stat(const char *path, struct stat *status)
{
    struct file_status found = file_status(path);
    *status = (struct stat){.st_size = found.size,
                            .st_mode = found.kind == FILE_REGULAR  ? S_IFREG
                                       : found.kind == FILE_FOLDER ? S_IFDIR
                                                                   : S_IFCHR};
    return found.kind == FILE_MISSING ? -1 : 0;
}

// Nobody else can open it, and it goes with its handle, however perfctl ends.
FILE *windows_tmpfile(void)
{
    wchar_t wide[MAX_PATH + 2] = L"";
    GetTempPathW(COUNT_OF(wide), wide);
    char *folder = utf8_from_wide(wide), *path = xasprintf("%sperfctl-%s", folder, system_token().text);
    wchar_t *name = wide_path(path);
    HANDLE file = CreateFileW(name, GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_NEW,
                              FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NULL);
    win32_check(file != INVALID_HANDLE_VALUE);
    free(name);
    free(path);
    free(folder);
    return stream_for(win32_descriptor(file, 0), "wb+");
}

// The file of each view. Windows would delete a temporary one with its last handle, view or not.
static struct map mapped_files;
static SRWLOCK mapped_files_lock = SRWLOCK_INIT;

void *mmap(void *address, size_t size, int protection, int flags, int fd, uint64_t offset)
{
    (void)address, (void)flags;
    bool writes = protection & PROT_WRITE;
    HANDLE section =
        CreateFileMappingW(handle_of(fd), NULL, writes ? PAGE_WRITECOPY : PAGE_READONLY, 0, 0, NULL);
    void *view = section ? MapViewOfFile(section, writes ? FILE_MAP_COPY : FILE_MAP_READ, offset >> 32,
                                         (DWORD)offset, size)
                         : NULL;
    win32_check(view);
    if (section)
        CloseHandle(section);
    if (!view)
        return MAP_FAILED;
    HANDLE file = NULL, self = GetCurrentProcess();
    DuplicateHandle(self, handle_of(fd), self, &file, 0, FALSE, DUPLICATE_SAME_ACCESS);
    AcquireSRWLockExclusive(&mapped_files_lock);
    map_put(&mapped_files, (uintptr_t)view, (uintptr_t)must_allocate(file));
    ReleaseSRWLockExclusive(&mapped_files_lock);
    return view;
}

int munmap(void *address, size_t size)
{
    (void)size;
    AcquireSRWLockExclusive(&mapped_files_lock);
    HANDLE file = (HANDLE)(uintptr_t)map_get(&mapped_files, (uintptr_t)address);
    map_remove(&mapped_files, (uintptr_t)address);
    ReleaseSRWLockExclusive(&mapped_files_lock);
    return win32_check(UnmapViewOfFile(address) && CloseHandle(file)) ? 0 : -1;
}
