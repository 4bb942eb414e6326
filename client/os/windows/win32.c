#include "client/os/windows/win32.h"

#include <wchar.h>

#include "common/base/memory.h"

HANDLE handle_of(int fd)
{
    return fd < 0 ? INVALID_HANDLE_VALUE : (HANDLE)_get_osfhandle(fd);
}

wchar_t *wide_from_utf8(const char *text)
{
    int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = xcalloc(count, sizeof *wide);
    MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

char *utf8_from_wide(const wchar_t *text)
{
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = xcalloc(size, 1);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}

wchar_t *wide_path(const char *path)
{
    static const wchar_t for_drive[] = L"\\\\?\\", for_share[] = L"\\\\?\\UNC\\";
    wchar_t *given = wide_from_utf8(path);
    DWORD count = GetFullPathNameW(given, 0, NULL, NULL);
    wchar_t *full = xcalloc(count + 1, sizeof *full),
            *result = xcalloc(count + COUNT_OF(for_share), sizeof *full);
    GetFullPathNameW(given, count, full, NULL);
    if (full[0] != '\\')
        wcscpy(result, *full ? for_drive : L"");
    // A device's name, such as NUL, has come out as \\.\NUL.
    bool is_share = full[0] == '\\' && !((full[2] == '?' || full[2] == '.') && full[3] == '\\');
    if (is_share)
        wcscpy(result, for_share);
    wcscat(result, is_share ? full + 2 : full);
    free(given);
    free(full);
    return result;
}

static int errno_for(DWORD code)
{
    static const struct {
        int number;
        DWORD codes[8];
    } known[] = {
        {ENOENT,
         {ERROR_FILE_NOT_FOUND, ERROR_PATH_NOT_FOUND, ERROR_INVALID_DRIVE, ERROR_BAD_NETPATH,
          ERROR_BAD_NET_NAME, ERROR_BAD_PATHNAME, ERROR_NOT_READY, ERROR_DELETE_PENDING}},
        {EINVAL, {ERROR_INVALID_NAME, ERROR_INVALID_PARAMETER}},
        {EACCES, {ERROR_ACCESS_DENIED, ERROR_NETWORK_ACCESS_DENIED, WSAEACCES}},
        {EBUSY, {ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION, ERROR_USER_MAPPED_FILE}},
        {EEXIST, {ERROR_FILE_EXISTS, ERROR_ALREADY_EXISTS}},
        {ENOSPC, {WIN32_DISK_FULL, ERROR_HANDLE_DISK_FULL, ERROR_DISK_QUOTA_EXCEEDED}},
        {ENOMEM, {ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY, ERROR_COMMITMENT_LIMIT, WSAENOBUFS}},
        {EMFILE, {ERROR_TOO_MANY_OPEN_FILES, WSAEMFILE}},
        {EBADF, {ERROR_INVALID_HANDLE, WSAENOTSOCK}},
        {EROFS, {ERROR_WRITE_PROTECT}},
        {ENOTDIR, {ERROR_DIRECTORY}},
        {ENOTEMPTY, {ERROR_DIR_NOT_EMPTY}},
        {ENAMETOOLONG, {ERROR_FILENAME_EXCED_RANGE}},
        {ENOEXEC, {ERROR_BAD_EXE_FORMAT, ERROR_EXE_MACHINE_TYPE_MISMATCH}},
        {EXDEV, {ERROR_NOT_SAME_DEVICE}},
        {EPIPE, {ERROR_BROKEN_PIPE, ERROR_NO_DATA, WSAESHUTDOWN}},
        {ECONNREFUSED, {WSAECONNREFUSED}},
        {ECONNRESET, {WSAECONNRESET, WSAECONNABORTED}},
        {EHOSTUNREACH, {WSAEHOSTUNREACH, WSAENETUNREACH, WSAEADDRNOTAVAIL, WSAEAFNOSUPPORT}},
        {ETIMEDOUT, {WSAETIMEDOUT}},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        for (size_t j = 0; j < COUNT_OF(known[i].codes) && known[i].codes[j]; j++)
            if (known[i].codes[j] == code)
                return known[i].number;
    return EIO;
}

void win32_set_errno(void)
{
    errno = errno_for(GetLastError());
}

HANDLE win32_open(const char *path, DWORD access, DWORD disposition, DWORD flags, SECURITY_ATTRIBUTES *rights)
{
    wchar_t *wide = wide_path(path);
    HANDLE file = CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, rights,
                              disposition, flags, NULL);
    if (!win32_check(file != INVALID_HANDLE_VALUE)) {
        // Nothing has a name that Windows does not allow, such as a pattern that matched nothing.
        if (errno == EINVAL && disposition == OPEN_EXISTING)
            errno = ENOENT;
        DWORD attributes = errno == EACCES ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
        if (attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY &&
            !(flags & FILE_FLAG_BACKUP_SEMANTICS))
            errno = disposition == CREATE_NEW ? EEXIST : EISDIR;
    }
    free(wide);
    return file;
}

int win32_descriptor(HANDLE handle, int flags)
{
    if (handle == INVALID_HANDLE_VALUE)
        return -1;
    int fd = _open_osfhandle((intptr_t)handle, O_BINARY | O_NOINHERIT | flags);
    if (fd < 0)
        CloseHandle(handle);
    return fd;
}
