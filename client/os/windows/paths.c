#include "client/os/paths.h"

#include <ctype.h>

#include "client/os/files.h"
#include "client/os/windows/win32.h"
#include "common/base/text.h"

static bool is_slash(char letter)
{
    return letter == '/' || letter == '\\';
}

static bool has_drive(const char *path)
{
    return isalpha((unsigned char)path[0]) && path[1] == ':';
}

// Of C:/, C:, //server/share/, //?/C:/ or /.
static size_t root_length(const char *path)
{
    size_t length = has_drive(path) ? 2 : 0;
    if (path[0] == '/' && path[1] == '/') {
        length = 2 + strcspn(path + 2, "/");
        if (path[length])
            length += 1 + strcspn(path + length + 1, "/");
    }
    return length + (path[length] == '/');
}

void path_respell(char *path)
{
    // Windows PowerShell passes 'a folder\' on with the closing quote in place of the backslash.
    for (; *path; path++)
        if (*path == '\\' || (*path == '"' && !path[1]))
            *path = '/';
}

// As Windows' own programs match: in either case, and with brackets that mean themselves.
static bool name_matches(const wchar_t *pattern, const wchar_t *name)
{
    for (const wchar_t *after_star = NULL, *resume = NULL; *name;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = name;
        } else if (*pattern == '?' ||
                   (*pattern && CompareStringOrdinal(pattern, 1, name, 1, TRUE) == CSTR_EQUAL)) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[wcsspn(pattern, L"*")];
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// The first `settled` bytes of the path have no wildcard.
static void add_matches(const char *path, size_t settled, string_list *paths)
{
    size_t start = settled + strcspn(path + settled, "*?"), end = start + strcspn(path + start, "/");
    if (!path[start]) {
        if (file_exists(path))
            VEC_PUSH(paths, xstrdup(path));
        return;
    }
    while (start > settled && path[start - 1] != '/')
        start--;
    char *folder = xasprintf("%.*s.", (int)start, path), *part = xstrndup(path + start, end - start);
    wchar_t *pattern = wide_from_utf8(part);
    string_list names = {0};
    file_list_names(folder, &names);
    VEC_SORT(&names, compare_names);
    VEC_EACH (name, &names) {
        wchar_t *wide = wide_from_utf8(*name);
        char *next = xasprintf("%.*s%s%s", (int)start, path, *name, path + end);
        if ((**name != '.' || *part == '.') && name_matches(pattern, wide))
            add_matches(next, start + strlen(*name), paths);
        free(next);
        free(wide);
    }
    string_list_free(&names);
    free(pattern);
    free(part);
    free(folder);
}

void path_expand_wildcards(const char *argument, string_list *paths)
{
    size_t before = paths->count, root = root_length(argument);
    if (strpbrk(argument + root, "*?"))
        add_matches(argument, root, paths);
    if (paths->count == before)
        VEC_PUSH(paths, xstrdup(argument));
}

bool path_is_absolute(const char *path)
{
    return has_drive(path) ? is_slash(path[2]) : is_slash(path[0]) && is_slash(path[1]);
}

// Windows signs in at a share with the user's password as soon as it is looked at.
bool path_is_local(const char *path)
{
    return !is_slash(path[0]) || !is_slash(path[1]);
}

bool path_stays_inside(const char *path)
{
    return path[0] == '/' && !strstr(path, "/..") && !strpbrk(path, "\\:");
}

// Takes over a path that begins with \\?\.
static char *plain_spelling(wchar_t *wide)
{
    char *path = utf8_from_wide(wide);
    path_respell(path);
    char *plain = text_starts_with(path, "//?/UNC/")
                      ? xasprintf("/%s", path + strlen("//?/UNC"))
                      : xstrdup(path + (text_starts_with(path, "//?/") ? 4 : 0));
    free(path);
    free(wide);
    return plain;
}

char *path_resolve(const char *path)
{
    HANDLE file = win32_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return NULL;
    // It fails on a drive that the mount manager does not know, such as a RAM disk.
    DWORD count = GetFinalPathNameByHandleW(file, NULL, 0, 0);
    wchar_t *wide = count ? xcalloc(count + 1, sizeof *wide) : wide_path(path);
    if (count)
        GetFinalPathNameByHandleW(file, wide, count + 1, 0);
    CloseHandle(file);
    return plain_spelling(wide);
}

char *path_parent(const char *path)
{
    size_t root = root_length(path), end = strlen(path);
    while (end > root && path[end - 1] == '/')
        end--;
    while (end > root && path[end - 1] != '/')
        end--;
    while (end > root && path[end - 1] == '/')
        end--;
    return end ? xstrndup(path, end) : xstrdup(".");
}

char *path_for_sqlite(const char *path)
{
    wchar_t *wide = wide_path(path);
    char *narrow = utf8_from_wide(wide);
    free(wide);
    return narrow;
}
