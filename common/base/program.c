#include "common/base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/vec.h"

enum {
    LONG_TIMEOUT_SECONDS = 900,
    CANCEL_POLL_MS = 100,
    READ_SIZE = 16 << 10,
};

// Returns its id, or -1 with errno set. A stream of -1 is inherited.
static pid_t spawn(const struct program *program, const int streams[3], short flags)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (streams[fd] >= 0)
            posix_spawn_file_actions_adddup2(&files, streams[fd], fd);
    if (program->third_input)
        posix_spawn_file_actions_addopen(&files, STDERR_FILENO + 1, program->third_input, O_RDONLY, 0);
    else if (program->third_fd)
        posix_spawn_file_actions_adddup2(&files, program->third_fd, STDERR_FILENO + 1);

    // A worker's thread has its signals blocked, and the child would too.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | flags);

    pid_t pid;
    int failure = posix_spawnp(&pid, program->path, &files, &attributes, program->argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return (errno = failure) ? -1 : pid;
}

int program_spawn_in_background(const char *path, char *const *argv, const int streams[3])
{
    return spawn(&(struct program){.path = path, .argv = argv}, streams, POSIX_SPAWN_SETPGROUP);
}

bool program_spawn(const struct program *program, struct child *child, struct error *error)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    bool has_pipes = io_pipe(input) && io_pipe(output);
    const int streams[] = {input[0], output[1],
                           program->merge_errors ? output[1]
                           : program->errors_fd  ? program->errors_fd
                                                 : -1};
    pid_t pid = has_pipes ? spawn(program, streams, 0) : -1;
    io_close(&input[0]);
    io_close(&output[1]);
    if (pid < 0) {
        io_close(&input[1]);
        io_close(&output[0]);
        return FAIL_ERRNO(error, "cannot run %s", program->path);
    }
    *child = (struct child){pid, input[1], output[0]};
    fcntl(child->input, F_SETFL, O_NONBLOCK);
    fcntl(child->output, F_SETFL, O_NONBLOCK);
    return true;
}

static char *read_output(int fd, char *const argv[], int seconds, const _Atomic bool *cancelled,
                         struct error *error)
{
    VEC(char) text = {0};
    uint64_t deadline = monotonic_ns() + seconds * NS_PER_SECOND;
    for (uint64_t now; (now = monotonic_ns()) < deadline && text.count < PROGRAM_MAX_OUTPUT &&
                       !(cancelled && *cancelled);) {
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1,
             cancelled ? CANCEL_POLL_MS : (deadline - now) / NS_PER_MS + 1);
        ssize_t size = read(fd, VEC_RESERVE(&text, READ_SIZE) + text.count, READ_SIZE);
        if (size == 0) {
            text.items[text.count - (text.count && text.items[text.count - 1] == '\n')] = '\0';
            return text.items;
        }
        text.count += MAX(size, 0);
    }
    program_explain_overrun(argv, seconds, text.count, error);
    VEC_FREE(&text);
    return NULL;
}

static char *run_for(char *const argv[], int seconds, const _Atomic bool *cancelled, bool *succeeded,
                     struct error *error)
{
    struct child child;
    if (!program_spawn(&(struct program){.path = argv[0], .argv = argv, .merge_errors = true}, &child, error))
        return NULL;
    io_close(&child.input);
    char *output = read_output(child.output, argv, seconds, cancelled, error);
    io_close(&child.output);

    // One that has taken another uid cannot be killed, and then must not be waited for.
    int status = -1;
    waitpid(child.pid, &status, output || kill(child.pid, SIGKILL) == 0 ? 0 : WNOHANG);
    *succeeded = status == 0;
    return output;
}

char *program_run(char *const argv[], bool *succeeded, struct error *error)
{
    return run_for(argv, PROGRAM_RUN_SECONDS, NULL, succeeded, error);
}

char *program_run_long(char *const argv[], const _Atomic bool *cancelled, bool *succeeded,
                       struct error *error)
{
    return run_for(argv, LONG_TIMEOUT_SECONDS, cancelled, succeeded, error);
}
