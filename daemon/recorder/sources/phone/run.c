#include "daemon/recorder/sources/phone/phone.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/base/io.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/linux/children.h"

#define CTRL_C "\003"

enum {
    STARTED_FD = 3,
    // Above every descriptor that the child is given, so that one cannot replace another.
    SPARE_FD = 10,
    CANNOT_EXECUTE = 127,
};

struct run {
    enum run_state state;
    pid_t pid; // 0 once it has been waited for
    int status;
    int terminal, output, started;
    char path[64];
    struct child remover;
    char said[2048]; // the end of its output
    size_t said_size;
};

// A shell that removes the file when its input ends, and so however this process ends.
static bool start_remover(struct run *run, struct error *error)
{
    char *argv[] = {"sh", "-c", "read -r line; rm -f \"$0\"", run->path, NULL};
    return program_spawn(&(struct program){.path = ANDROID_SHELL, .argv = argv}, &run->remover, error);
}

// In the child. This process has other threads, so nothing here may take a lock.
static _Noreturn void become_simpleperf(char *const argv[], pid_t parent, int terminal, int output,
                                        int started)
{
    const int ignored[] = {SIGPIPE, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_DFL);
    setpriority(PRIO_PROCESS, 0, 0);
    started = fcntl(started, F_DUPFD_CLOEXEC, SPARE_FD);
    // A terminal that nobody has open sends no signals.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && setsid() >= 0 &&
        ioctl(terminal, TIOCSCTTY, 0) == 0 && dup2(terminal, STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
        dup2(started, STARTED_FD) >= 0)
        execv(ANDROID_SIMPLEPERF, argv);
    _exit(CANNOT_EXECUTE);
}

// Returns the child's side, or -1.
static int open_terminal(struct run *run)
{
    char name[64];
    run->terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    return run->terminal >= 0 && unlockpt(run->terminal) == 0 &&
                   ptsname_r(run->terminal, name, sizeof name) == 0
               ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)
               : -1;
}

static bool spawn(struct run *run, const string_list *options, struct error *error)
{
    char started_fd[8];
    snprintf(started_fd, sizeof started_fd, "%d", STARTED_FD);
    char *const head[] = {ANDROID_SIMPLEPERF, "record", "-o", run->path, "--start_profiling_fd", started_fd};
    char **argv = xcalloc(COUNT_OF(head) + options->count + 1, sizeof *argv);
    memcpy(argv, head, sizeof head);
    memcpy(argv + COUNT_OF(head), options->items, options->count * sizeof *argv);

    int terminal = open_terminal(run), output[2] = {-1, -1}, started[2] = {-1, -1};
    pid_t parent = getpid();
    pid_t pid = terminal >= 0 && io_pipe(output) && io_pipe(started) ? fork() : -1;
    if (pid == 0)
        become_simpleperf(argv, parent, terminal, output[1], started[1]);
    if (pid < 0)
        error_set_errno(error, "cannot run " ANDROID_SIMPLEPERF);
    free(argv);
    io_close(&terminal);
    io_close(&output[1]);
    io_close(&started[1]);
    run->pid = MAX(pid, 0);
    fcntl(run->output = output[0], F_SETFL, O_NONBLOCK);
    fcntl(run->started = started[0], F_SETFL, O_NONBLOCK);
    return pid > 0;
}

struct run *run_start(const string_list *options, struct error *error)
{
    if (access(ANDROID_SIMPLEPERF, X_OK) < 0) {
        error_set(error, ERROR_UNSUPPORTED,
                  "this device has no " ANDROID_SIMPLEPERF "; it comes with Android 10 and later");
        return NULL;
    }
    struct run *run =
        NEW_WITH(struct run, .terminal = -1, .output = -1, .started = -1, .remover = {0, -1, -1});
    snprintf(run->path, sizeof run->path, RUN_FOLDER "/perfd-simpleperf-%d.data", getpid());
    if (start_remover(run, error) && spawn(run, options, error))
        return run;
    run_free(run);
    return NULL;
}

void run_prepare_wait(const struct run *run, poll_list *waits)
{
    VEC_PUSH(waits, (struct pollfd){.fd = run->output, .events = POLLIN});
    VEC_PUSH(waits, (struct pollfd){.fd = run->started, .events = POLLIN});
}

static void read_output(struct run *run)
{
    const size_t half = sizeof run->said / 2;
    for (ssize_t size = 1; size > 0 && run->output >= 0;) {
        if (run->said_size > half) {
            memmove(run->said, run->said + run->said_size - half, half);
            run->said_size = half;
        }
        size = read(run->output, run->said + run->said_size, sizeof run->said - 1 - run->said_size);
        run->said_size += MAX(size, 0);
        run->said[run->said_size] = '\0';
        // It says so only once it has tried its events.
        if (run->state == RUN_PREPARING && strstr(run->said, "Waiting for process of app"))
            run->state = RUN_WAITING;
        if (size == 0)
            io_close(&run->output);
    }
}

enum run_state run_check(struct run *run)
{
    bool exited = run->pid && waitpid(run->pid, &run->status, WNOHANG) == run->pid;
    read_output(run);
    char word[16];
    ssize_t size = run->started < 0 ? -1 : read(run->started, word, sizeof word);
    if (size > 0)
        run->state = RUN_SAMPLING;
    if (size >= 0 || exited)
        io_close(&run->started);
    if (exited) {
        run->pid = 0;
        run->state = run->status == 0 && run->state == RUN_SAMPLING ? RUN_SUCCEEDED : RUN_FAILED;
    }
    return run->state;
}

void run_interrupt(struct run *run)
{
    io_write_all(run->terminal, CTRL_C, 1);
}

void run_explain(const struct run *run, struct error *error)
{
    // Its log lines are "simpleperf E file.cpp:12] text". Of its errors, the first is the cause.
    const char *line = strstr(run->said, "simpleperf E "), *text = line ? strstr(line, "] ") : NULL;
    text = text ? text + 2 : run->said;
    char *how = children_describe_exit(run->status);
    error_set(error, ERROR_UNSUPPORTED, "simpleperf %s%s%.*s", how, *text ? ": " : "",
              (int)MIN(strcspn(text, "\n"), 300), text);
    free(how);
}

int run_open_file(const struct run *run, struct error *error)
{
    int fd = open(run->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot open simpleperf's file");
    return fd;
}

void run_free(struct run *run)
{
    if (!run)
        return;
    if (run->pid && kill(run->pid, SIGKILL) == 0)
        waitpid(run->pid, NULL, 0);
    io_close(&run->terminal);
    io_close(&run->output);
    io_close(&run->started);
    io_close(&run->remover.input);
    io_close(&run->remover.output);
    if (run->remover.pid)
        waitpid(run->remover.pid, NULL, 0);
    free(run);
}
