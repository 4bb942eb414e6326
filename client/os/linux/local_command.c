#include "client/os/linux/local_command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"

enum {
    EXIT_NOT_RUN = 127,
    TERMINATION_GRACE_MS = 5000,
    EXIT_POLL_MS = 2,
};

static void redirect(enum command_streams streams)
{
    if (streams == STREAMS_OUTPUT_TO_ERROR)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (streams != STREAMS_DETACHED)
        return;
    setsid();
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
}

static void put_first(const char *variable, const char *item)
{
    const char *others = getenv(variable);
    setenv(variable, others && *others ? xasprintf("%s:%s", item, others) : item, true);
}

// Before any that the user preloads, since an allocator there would not pass calls on. AddressSanitizer would
// end a program in which it is not the first.
static void add_preload(const char *library)
{
    put_first("LD_PRELOAD", library);
    put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
}

// If perfctl goes away first, the gate closes unopened and the command is never run.
static _Noreturn void run_when_released(char *const *argv, int gate, int exec_result)
{
    char go;
    if (io_read_all(gate, &go, 1) == 1) {
        execvp(argv[0], argv);
        int cause = errno;
        io_write_all(exec_result, &cause, sizeof cause);
    }
    _exit(EXIT_NOT_RUN);
}

bool local_command_fork(struct held_command *command, char *const *argv, enum command_streams streams,
                        struct error *error)
{
    int gate[2] = {-1, -1}, exec_result[2] = {-1, -1};
    pid_t pid = io_pipe(gate) && io_pipe(exec_result) ? fork() : -1;
    if (pid == 0) {
        close(gate[1]);
        redirect(streams);
        if (command->preload)
            add_preload(command->preload);
        run_when_released(argv, gate[0], exec_result[1]);
    }
    io_close(&gate[0]);
    io_close(&exec_result[1]);
    if (pid < 0) {
        io_close(&gate[1]);
        io_close(&exec_result[0]);
        return FAIL_ERRNO(error, "cannot run %s", argv[0]);
    }
    *command =
        (struct held_command){.pid = pid, .name = argv[0], .gate = gate[1], .exec_result = exec_result[0]};
    return true;
}

bool local_command_release(struct held_command *command, struct error *error)
{
    // A successful exec closes the pipe without a word.
    int cause = ESRCH;
    command->released =
        io_write_all(command->gate, "", 1) && io_read_all(command->exec_result, &cause, sizeof cause) == 0;
    io_close(&command->gate);
    io_close(&command->exec_result);
    errno = cause;
    return command->released || FAIL_ERRNO(error, "cannot run %s", command->name);
}

// It is left a zombie, whose last counts the daemon can still read.
static bool peek_at_exit(struct held_command *command)
{
    siginfo_t info = {0};
    if (waitid(P_PID, command->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
        return true;
    if (info.si_pid)
        command->status =
            info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : W_EXITCODE(0, info.si_status);
    return info.si_pid;
}

bool local_command_has_exited(struct held_command *command)
{
    if (command->pid && !command->exited && !command->lost)
        command->exited = peek_at_exit(command);
    return command->exited || command->lost;
}

bool local_command_end(struct held_command *command)
{
    if (!command->pid || command->lost)
        return false;
    io_close(&command->gate);
    io_close(&command->exec_result);
    if (local_command_has_exited(command)) {
        waitpid(command->pid, NULL, WNOHANG);
        return false;
    }

    kill(command->pid, SIGTERM);
    for (int waited = 0; waited < TERMINATION_GRACE_MS && !local_command_has_exited(command);
         waited += EXIT_POLL_MS)
        poll(NULL, 0, EXIT_POLL_MS);
    if (!command->exited)
        kill(command->pid, SIGKILL);
    command->exited = waitpid(command->pid, &command->status, 0);
    return command->released;
}
