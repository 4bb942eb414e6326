#include "client/os/host.h"

#include <sqlite3.h>

#include "client/os/paths.h"
#include "client/os/windows/startup.h"
#include "client/os/windows/win32.h"

#include <shellapi.h>

enum {
    MAX_PATH_LENGTH = 32768
};

const struct host host = {
    .name = "Windows",
    .program_suffix = ".exe",
    .android_studio_sdk = {"LOCALAPPDATA", "/Android/Sdk"},
};

// As NAME=VALUE. They last as long as the process, and so do the arguments.
static string_list variables, arguments;

char *windows_getenv(const char *name)
{
    size_t length = strlen(name);
    VEC_EACH (variable, &variables)
        if (strncasecmp(*variable, name, length) == 0 && (*variable)[length] == '=')
            return *variable + length + 1;
    return NULL;
}

static void read_variables(void)
{
    wchar_t *all = must_allocate(GetEnvironmentStringsW());
    for (const wchar_t *next = all; *next; next += wcslen(next) + 1)
        VEC_PUSH(&variables, utf8_from_wide(next));
    FreeEnvironmentStringsW(all);
}

static void read_arguments(int *argc, char ***argv)
{
    wchar_t **words = must_allocate(CommandLineToArgvW(GetCommandLineW(), argc));
    for (int i = 0; i < *argc; i++)
        VEC_PUSH(&arguments, utf8_from_wide(words[i]));
    VEC_PUSH(&arguments, NULL);
    *argv = arguments.items;
    LocalFree(words);
}

// So that a descriptor of -1 fails with EBADF, as it does elsewhere, and does not end the program.
static void on_invalid_argument(const wchar_t *expression, const wchar_t *function, const wchar_t *file,
                                unsigned line, uintptr_t reserved)
{
    (void)expression, (void)function, (void)file, (void)line, (void)reserved;
}

void host_prepare(int *argc, char ***argv)
{
    _set_invalid_parameter_handler(on_invalid_argument);
    // An empty card reader must not open a dialog.
    SetErrorMode(SEM_FAILCRITICALERRORS);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        _setmode(fd, O_BINARY);
    // Before 2020, the C runtime would keep notes for a pipe until the exit.
    setvbuf(stderr, NULL, _IONBF, 0);
    read_variables();
    read_arguments(argc, argv);
    terminal_prepare();
    interrupts_prepare();
    sqlite3_vfs_register(sqlite3_vfs_find("win32-longpath"), true);
}

char *host_own_program(void)
{
    wchar_t *wide = xcalloc(MAX_PATH_LENGTH, sizeof *wide);
    GetModuleFileNameW(NULL, wide, MAX_PATH_LENGTH);
    char *path = utf8_from_wide(wide);
    path_respell(path);
    free(wide);
    return path;
}
