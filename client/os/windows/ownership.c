#include "client/os/ownership.h"

#include "client/os/files.h"
#include "client/os/windows/win32.h"
#include "common/base/text.h"

#include <sddl.h>

bool ownership_is_root(void)
{
    return false;
}

// For the user, the system and administrators, and nothing from the folder above. A share may know the user
// only as the owner. Free the descriptor with LocalFree.
static bool private_rights(bool is_folder, SECURITY_ATTRIBUTES *rights)
{
    *rights = (SECURITY_ATTRIBUTES){.nLength = sizeof *rights};
    union {
        TOKEN_USER about;
        char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
    } user;
    HANDLE token;
    if (!win32_check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token)))
        return false;
    char *id;
    bool is_known = win32_check(GetTokenInformation(token, TokenUser, &user, sizeof user, &(DWORD){0}) &&
                                ConvertSidToStringSidA(user.about.User.Sid, &id));
    CloseHandle(token);
    if (!is_known)
        return false;
    const char *inherited = is_folder ? "OICI" : "";
    char *text = xasprintf("D:P(A;%s;FA;;;%s)(A;%s;FA;;;OW)(A;%s;FA;;;SY)(A;%s;FA;;;BA)", inherited, id,
                           inherited, inherited, inherited);
    bool made = win32_check(ConvertStringSecurityDescriptorToSecurityDescriptorA(
        text, SDDL_REVISION_1, &rights->lpSecurityDescriptor, NULL));
    free(text);
    LocalFree(id);
    return made;
}

static int make_file(const char *path, SECURITY_ATTRIBUTES *rights)
{
    // After a colon, NTFS would make a hidden stream of another file.
    if (strchr(text_basename(path + (path[0] && path[1] == ':' ? 2 : 0)), ':')) {
        errno = EINVAL;
        return -1;
    }
    return win32_descriptor(
        win32_open(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT, rights), 0);
}

// No folder is for a group here, so every mode is a private one.
int ownership_make_file(const char *path, unsigned mode)
{
    (void)mode;
    SECURITY_ATTRIBUTES rights;
    int fd = private_rights(false, &rights) ? make_file(path, &rights) : -1;
    LocalFree(rights.lpSecurityDescriptor);
    return fd;
}

int ownership_make_public_file(const char *path, const char *replaced)
{
    wchar_t *wide = wide_path(replaced);
    DWORD size = 0;
    GetFileSecurityW(wide, DACL_SECURITY_INFORMATION, NULL, 0, &size);
    SECURITY_ATTRIBUTES rights = {sizeof rights, xmalloc(size), FALSE};
    bool replaces =
        size && GetFileSecurityW(wide, DACL_SECURITY_INFORMATION, rights.lpSecurityDescriptor, size, &size);
    int fd = make_file(path, replaces ? &rights : NULL);
    free(rights.lpSecurityDescriptor);
    free(wide);
    return fd;
}

bool ownership_make_folder(const char *path, unsigned mode)
{
    (void)mode;
    // For a drive's root, CreateDirectory would say that access is denied.
    if (file_status_of_link(path).kind != FILE_MISSING) {
        errno = EEXIST;
        return false;
    }
    wchar_t *wide = wide_path(path);
    SECURITY_ATTRIBUTES rights;
    bool made = private_rights(true, &rights) && win32_check(CreateDirectoryW(wide, &rights));
    LocalFree(rights.lpSecurityDescriptor);
    free(wide);
    return made;
}

// A program is known by its name.
bool ownership_let_all_run(const char *path)
{
    return file_exists(path);
}
