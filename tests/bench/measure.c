// measure RESULT_FILE COMMAND...: runs a command, and writes the CPU seconds of its whole process tree, then
// the sum of its processes' peak RSS in KiB. Each peak is read as the process exits, so none is missed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/io.h"

static long peak_rss_kib(pid_t pid)
{
    char status[4096];
    const char *line =
        io_read_text(status, sizeof status, "/proc/%d/status", pid) ? strstr(status, "VmHWM:") : NULL;
    return line ? strtol(line + strlen("VmHWM:"), NULL, 10) : 0;
}

int main(int argc, char **argv)
{
    FILE *result = argc > 2 ? fopen(argv[1], "we") : NULL;
    if (!result)
        return 2;
    // So that the time of a process that its parent does not wait for is counted too.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t command = fork();
    if (command == 0) {
        raise(SIGSTOP);
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    waitpid(command, NULL, WUNTRACED);
    if (ptrace(PTRACE_SEIZE, command, 0, PTRACE_O_TRACEEXIT | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK) < 0)
        perror("measure");
    kill(command, SIGCONT);

    int status, command_status = 1;
    long rss_kib = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        int event = status >> 16;
        if (WIFSTOPPED(status) && event == PTRACE_EVENT_EXIT)
            rss_kib += peak_rss_kib(pid);
        if (WIFSTOPPED(status))
            ptrace(PTRACE_CONT, pid, 0, event ? 0L : (long)WSTOPSIG(status));
        else if (pid == command)
            command_status = WIFEXITED(status) ? WEXITSTATUS(status) : 1;
    }
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    fprintf(result, "%ld.%06ld %ld\n", (long)usage.ru_utime.tv_sec, (long)usage.ru_utime.tv_usec, rss_kib);
    return fclose(result) == 0 ? command_status : 1;
}
