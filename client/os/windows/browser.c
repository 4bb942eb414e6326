#include "client/os/browser.h"

#include "client/os/paths.h"
#include "client/os/system.h"
#include "client/os/windows/process.h"

#include <objbase.h>
#include <shellapi.h>

static bool open_with(char *program, char *path)
{
    HANDLE process = process_start(program, (char *[]){program, path, NULL}, (HANDLE[3]){0});
    return process && CloseHandle(process);
}

// As a page, whatever its name ends in: the shell would run a file that is called page.cmd.
static bool open_as_page(const char *path)
{
    wchar_t *wide = wide_from_utf8(path);
    CoInitializeEx(NULL, COINIT_APARTMENTTHREADED | COINIT_DISABLE_OLE1DDE);
    bool opened = win32_check(ShellExecuteExW(&(SHELLEXECUTEINFOW){
        .cbSize = sizeof(SHELLEXECUTEINFOW),
        .fMask = SEE_MASK_NOASYNC | SEE_MASK_FLAG_NO_UI | SEE_MASK_CLASSNAME,
        .lpFile = wide,
        .lpClass = L".html",
        .nShow = SW_SHOWNORMAL,
    }));
    free(wide);
    return opened;
}

bool browser_open(const char *path, struct error *error)
{
    char *program = (char *)system_variable("BROWSER", NULL);
    // Absolute, so that no name is taken for an option or an address.
    char *absolute = path_resolve(path);
    for (char *slash = absolute; slash && (slash = strchr(slash, '/'));)
        *slash = '\\';
    bool opened = (absolute && (program ? open_with(program, absolute) : open_as_page(absolute))) ||
                  FAIL_ERRNO(error, "cannot open %s with %s", path, program ? program : "the browser");
    free(absolute);
    return opened;
}
