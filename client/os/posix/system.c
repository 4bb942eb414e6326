#include "client/os/system.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/io.h"

bool system_sync_path(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;
    io_close(&fd);
    return synced;
}

void system_allow_many_files(void)
{
    struct rlimit limit;
    // An older macOS has no hard limit, but refuses more than this.
    const rlim_t open_max = 10240;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) < 0 &&
        limit.rlim_cur < open_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_max, limit.rlim_max});
}

bool system_is_this_machine(const char *name, const char *kernel_release)
{
    struct utsname own;
    return uname(&own) == 0 && strcmp(own.release, kernel_release) == 0 &&
           (!name || strcmp(own.nodename, name) == 0);
}

void system_sleep_ms(int ms)
{
    poll(NULL, 0, ms);
}
