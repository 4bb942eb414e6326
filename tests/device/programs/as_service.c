// as_service CAPABILITY,... PROGRAM...: starts a program as Android's init starts perfd: as root, with only
// these capabilities (by number), the groups of perfd.rc, and a socket that is bound and not yet listening.
#include <err.h>
#include <grp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SHELL = 2000,
    READPROC = 3009,
    PACKAGE_INFO = 1032
};

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    struct sockaddr_un address = {AF_UNIX, "/dev/socket/perfd"};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    unlink(address.sun_path);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || chown(address.sun_path, 0, SHELL) < 0 ||
        chmod(address.sun_path, 0660) < 0 || setgroups(2, (gid_t[]){READPROC, PACKAGE_INFO}) < 0)
        err(1, "cannot set the service up");
    char number[16];
    snprintf(number, sizeof number, "%d", fd);
    setenv("ANDROID_SOCKET_perfd", number, 1);

    uint64_t kept = 0;
    for (char *word = strtok(argv[1], ","); word; word = strtok(NULL, ","))
        kept |= UINT64_C(1) << strtol(word, NULL, 10);
    // Root has its bounding set after an exec, and nothing else.
    for (int capability = 0; capability < 64; capability++)
        if (!(kept >> capability & 1))
            prctl(PR_CAPBSET_DROP, capability);
    execv(argv[2], argv + 2);
    err(1, "cannot run %s", argv[2]);
}
