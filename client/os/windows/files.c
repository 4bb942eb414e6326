#include "client/os/files.h"

#include <wchar.h>

#include "client/os/windows/win32.h"

// From 1601 to 1970, in Windows' ticks of 100 ns.
#define UNIX_EPOCH_TICKS INT64_C(116444736000000000)

enum {
    RENAME_TRIES = 40,
    RENAME_PAUSE_MS = 50,
    RENAME_REPLACES = 1,
    RENAME_AS_POSIX = 2,
};

static uint64_t unix_ns_of(LARGE_INTEGER time)
{
    return (uint64_t)MAX(time.QuadPart - UNIX_EPOCH_TICKS, 0) * 100;
}

// Files that are kept in the cloud, or compressed, are reparse points too.
static bool is_link(HANDLE file)
{
    FILE_ATTRIBUTE_TAG_INFO tag;
    return GetFileInformationByHandleEx(file, FileAttributeTagInfo, &tag, sizeof tag) &&
           tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT && IsReparseTagNameSurrogate(tag.ReparseTag);
}

static struct file_status describe(HANDLE file)
{
    DWORD type = GetFileType(file);
    if (type == FILE_TYPE_CHAR || type == FILE_TYPE_PIPE)
        return (struct file_status){.kind = FILE_OTHER, .is_pipe = type == FILE_TYPE_PIPE};
    BY_HANDLE_FILE_INFORMATION about;
    FILE_BASIC_INFO times;
    if (!win32_check(GetFileInformationByHandle(file, &about) &&
                     GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times)))
        return (struct file_status){0};
    bool is_folder = about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
    return (struct file_status){
        .kind = is_link(file) ? FILE_OTHER
                : is_folder   ? FILE_FOLDER
                              : FILE_REGULAR,
        .size = (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow,
        .modified_unix_ns = unix_ns_of(times.LastWriteTime),
        .changed_unix_ns = unix_ns_of(times.ChangeTime),
        .volume = about.dwVolumeSerialNumber,
        .number = (uint64_t)about.nFileIndexHigh << 32 | about.nFileIndexLow,
        .is_read_only = !is_folder && about.dwFileAttributes & FILE_ATTRIBUTE_READONLY,
    };
}

// Opening a named pipe, even for a look, would use up its connection.
static bool is_device(const char *path)
{
    wchar_t *wide = wide_path(path);
    bool is = wcsncmp(wide, L"\\\\.\\", 4) == 0 && !wcschr(wide, ':');
    free(wide);
    return is;
}

static struct file_status look_at(const char *path, DWORD flags)
{
    if (is_device(path))
        return (struct file_status){.kind = FILE_OTHER, .is_pipe = true};
    HANDLE file =
        win32_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | flags, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return (struct file_status){0};
    struct file_status status = describe(file);
    CloseHandle(file);
    return status;
}

struct file_status file_status(const char *path)
{
    return look_at(path, 0);
}

struct file_status file_status_of_link(const char *path)
{
    return look_at(path, FILE_FLAG_OPEN_REPARSE_POINT);
}

struct file_status file_status_of_open(int fd)
{
    return describe(handle_of(fd));
}

bool file_exists(const char *path)
{
    return file_status(path).kind != FILE_MISSING;
}

static bool can_open(const char *path, DWORD access)
{
    HANDLE file = win32_open(path, access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return file != INVALID_HANDLE_VALUE && CloseHandle(file);
}

bool file_is_readable(const char *path)
{
    return is_device(path) || can_open(path, FILE_READ_DATA);
}

bool file_refuses_writing(const char *path)
{
    return !can_open(path, FILE_WRITE_DATA) && errno == EACCES;
}

int file_open(const char *path)
{
    return open(path, O_RDONLY);
}

int file_open_untrusted(const char *path)
{
    errno = EINVAL;
    return file_status_of_link(path).kind == FILE_REGULAR ? file_open(path) : -1;
}

bool file_is_seekable(int fd)
{
    return GetFileType(handle_of(fd)) == FILE_TYPE_DISK;
}

bool file_copy_time(int from, int to)
{
    FILETIME written;
    return win32_check(GetFileTime(handle_of(from), NULL, NULL, &written) &&
                       SetFileTime(handle_of(to), NULL, NULL, &written));
}

uint64_t file_free_bytes(int fd)
{
    DWORD count = GetFinalPathNameByHandleW(handle_of(fd), NULL, 0, 0);
    wchar_t *path = xcalloc(count + 1, sizeof *path);
    GetFinalPathNameByHandleW(handle_of(fd), path, count, 0);
    wchar_t *slash = wcsrchr(path, '\\');
    if (slash)
        slash[1] = '\0';
    ULARGE_INTEGER bytes;
    bool is_known = slash && GetDiskFreeSpaceExW(path, &bytes, NULL, NULL);
    free(path);
    return is_known ? bytes.QuadPart : UINT64_MAX;
}

bool file_list_names(const char *folder, string_list *names)
{
    char *pattern = xasprintf("%s/*", folder);
    wchar_t *wide = wide_path(pattern);
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(wide, &entry);
    // An empty drive has not even . and ..
    bool listed = win32_check(search != INVALID_HANDLE_VALUE || GetLastError() == ERROR_FILE_NOT_FOUND);
    free(wide);
    free(pattern);
    if (search == INVALID_HANDLE_VALUE)
        return listed;
    do {
        if (wcscmp(entry.cFileName, L".") != 0 && wcscmp(entry.cFileName, L"..") != 0)
            VEC_PUSH(names, utf8_from_wide(entry.cFileName));
    } while (FindNextFileW(search, &entry));
    FindClose(search);
    return true;
}

// Only this way replaces a file that is open, and only NTFS has it.
static bool rename_as_posix(const char *from, const wchar_t *to)
{
    HANDLE file =
        win32_open(from, DELETE, OPEN_EXISTING, FILE_FLAG_WRITE_THROUGH | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    size_t name_size = wcslen(to) * sizeof *to;
    FILE_RENAME_INFO *request = xcalloc(1, sizeof *request + name_size);
    request->Flags = RENAME_REPLACES | RENAME_AS_POSIX;
    request->FileNameLength = name_size;
    memcpy(request->FileName, to, name_size);
    bool renamed = SetFileInformationByHandle(file, FileRenameInfoEx, request, sizeof *request + name_size);
    free(request);
    CloseHandle(file);
    return renamed;
}

static bool try_rename(const char *from, const wchar_t *wide_from, const wchar_t *to)
{
    if (win32_check(MoveFileExW(wide_from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)))
        return true;
    int cause = errno;
    bool renamed = cause == EACCES && rename_as_posix(from, to);
    errno = cause;
    return renamed;
}

// Virus scanners and the search index hold a new file for a moment.
bool file_rename(const char *from, const char *to)
{
    wchar_t *wide_from = wide_path(from), *wide_to = wide_path(to);
    bool renamed;
    for (int tries = 1; !(renamed = try_rename(from, wide_from, wide_to)) &&
                        (errno == EACCES || errno == EBUSY) && tries < RENAME_TRIES;
         tries++)
        Sleep(RENAME_PAUSE_MS);
    free(wide_from);
    free(wide_to);
    return renamed;
}

bool file_truncate(FILE *file)
{
    return (errno = _chsize_s(fileno(file), 0)) == 0;
}

bool file_sync(FILE *file)
{
    return win32_check(FlushFileBuffers(handle_of(fileno(file))));
}

void file_remove_folder_if_empty(const char *path)
{
    if (file_status_of_link(path).kind == FILE_FOLDER)
        remove(path);
}
