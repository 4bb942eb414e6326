// Tries what a recorder has given up, and prints the name of each thing that it may still do.
//
// As a library in LD_PRELOAD it tries when a real recorder exits, in the folder that TRY_RIGHTS_IN names.
// Linked with the filter, as `try_rights FOLDER RIGHTS`, it tries in a thread that is older than the filter;
// RIGHTS is a right_set, or "unfiltered". The folder must hold a file called "file".
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "daemon/platform/syscall_filter.h"

// A call that fails for another reason has passed the filter.
static const char *unless_refused(const char *name, long result)
{
    return result >= 0 || errno != EPERM ? name : "";
}

#define TRY(name, call) (end = stpcpy(end, unless_refused(" " name, (long)(call))))

static void try_all(const char *folder_name)
{
    int folder = open(folder_name, O_RDONLY | O_DIRECTORY);
    struct perf_event_attr dummy = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof dummy, .config = PERF_COUNT_SW_DUMMY};
    char byte = 0;
    struct iovec piece = {&byte, 1};
    // One write, since several recorders share the log.
    char line[256] = "", *end = line;
    TRY("read", openat(folder, "file", O_RDONLY));
    TRY("write", openat(folder, "file", O_WRONLY));
    TRY("truncate", openat(folder, "file", O_RDONLY | O_TRUNC));
    TRY("create", openat(folder, "new", O_RDONLY | O_CREAT, 0600));
    TRY("chmod", fchmodat(folder, "file", 0600, 0));
    TRY("mkdir", mkdirat(folder, "folder", 0700));
    TRY("rename", renameat(folder, "new", folder, "renamed"));
    TRY("unlink", unlinkat(folder, "renamed", 0));
    TRY("exec", execv("", (char *[]){"", NULL}));
    // These flags contradict each other, so no process is made.
    TRY("fork", syscall(SYS_clone, CLONE_SIGHAND, 0, 0, 0, 0));
    TRY("socket", socket(AF_UNIX, SOCK_STREAM, 0));
    TRY("signal", kill(getpid(), SIGCONT));
    TRY("set_owner", fcntl(folder, F_SETOWN, getpid()));
    TRY("ioctl", ioctl(folder, FIOCLEX));
    TRY("thread_events", syscall(SYS_perf_event_open, &dummy, 0, -1, -1, 0));
    TRY("cpu_events", syscall(SYS_perf_event_open, &dummy, -1, 0, -1, 0));
    TRY("read_memory", process_vm_readv(getpid(), &piece, 1, &piece, 1, 0));
    TRY("write_memory", process_vm_writev(getpid(), &piece, 1, &piece, 1, 0));
    TRY("load_bpf", syscall(SYS_bpf, BPF_PROG_LOAD, NULL, 0));
    fprintf(stderr, "may:%s\n", line);
}

#ifdef PRELOADED
static __attribute__((destructor)) void try_at_exit(void)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, "perfd-recorder") == 0)
        try_all(getenv("TRY_RIGHTS_IN"));
}
#else
static pthread_mutex_t not_yet_filtered = PTHREAD_MUTEX_INITIALIZER;

static void *try_when_filtered(void *folder)
{
    pthread_mutex_lock(&not_yet_filtered);
    try_all(folder);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    struct error error;
    pthread_mutex_lock(&not_yet_filtered);
    if (argc != 3 || pthread_create(&thread, NULL, try_when_filtered, argv[1]) != 0 ||
        (strcmp(argv[2], "unfiltered") != 0 && !syscall_filter_install(strtoul(argv[2], NULL, 10), &error)))
        return 1;
    pthread_mutex_unlock(&not_yet_filtered);
    return pthread_join(thread, NULL);
}
#endif
