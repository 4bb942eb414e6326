#include "client/os/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/os/system.h"

// The browser outlives perfctl, so it must hold neither its pipes nor its place in the terminal's foreground.
static int spawn_detached(char *const *argv)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t pid;
    int result = posix_spawnp(&pid, argv[0], &files, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return result;
}

bool browser_open(const char *path, struct error *error)
{
    char *program = (char *)system_variable("BROWSER", "xdg-open");
    // Absolute, so that no name is taken for an option or an address.
    char *absolute = realpath(path, NULL);
    bool opened = (absolute && !(errno = spawn_detached((char *[]){program, absolute, NULL}))) ||
                  FAIL_ERRNO(error, "cannot open %s with %s", path, program);
    free(absolute);
    return opened;
}
