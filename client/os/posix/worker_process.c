#include "client/os/worker_process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/os/host.h"
#include "client/os/interrupts.h"
#include "client/os/threads.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/program.h"

struct worker_process {
    pid_t pid;
    // The other ends of its standard streams. That of its input is a socket, which only the parent holds
    // open.
    int fds[1 + WORKER_STREAMS];
};

static void free_worker(struct worker_process *worker)
{
    for (size_t i = 0; i < COUNT_OF(worker->fds); i++)
        io_close(&worker->fds[i]);
    free(worker);
}

struct worker_process *worker_process_start(char *const *argv)
{
    struct worker_process *worker = NEW(struct worker_process);
    int input[2] = {-1, -1}, output[2] = {-1, -1}, notes[2] = {-1, -1};
    char *program = host_own_program();
    bool started =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input) == 0 && io_pipe(output) && io_pipe(notes) &&
        (worker->pid = program_spawn_in_background(program, argv, (int[]){input[1], output[1], notes[1]})) >=
            0;
    *worker = (struct worker_process){worker->pid, {input[0], output[0], notes[0]}};
    free(program);
    io_close(&input[1]);
    io_close(&output[1]);
    io_close(&notes[1]);
    if (started)
        return worker;
    free_worker(worker);
    return NULL;
}

size_t worker_process_read(struct worker_process *worker, char *bytes, size_t size,
                           enum worker_stream *stream)
{
    int *fds = worker->fds + STDOUT_FILENO;
    while (fds[WORKER_OUTPUT] >= 0 || fds[WORKER_NOTES] >= 0) {
        struct pollfd waits[] = {{fds[WORKER_OUTPUT], POLLIN, 0}, {fds[WORKER_NOTES], POLLIN, 0}};
        if (poll(waits, COUNT_OF(waits), -1) <= 0)
            continue;
        *stream = waits[WORKER_NOTES].revents ? WORKER_NOTES : WORKER_OUTPUT;
        ssize_t count = read(fds[*stream], bytes, size);
        if (count > 0)
            return count;
        io_close(&fds[*stream]);
    }
    return 0;
}

void worker_process_stop(const struct worker_process *worker, bool at_once)
{
    // It kills itself as if its parent had gone, since a SIGKILL from here would leave its half-written file.
    if (at_once)
        shutdown(worker->fds[STDIN_FILENO], SHUT_WR);
    kill(worker->pid, at_once ? SIGCONT : SIGTERM);
}

struct worker_end worker_process_finish(struct worker_process *worker)
{
    int status = 0;
    waitpid(worker->pid, &status, 0);
    struct worker_end end = {.exit_status = WEXITSTATUS(status),
                             .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0};
    end.failed = recv(worker->fds[STDIN_FILENO], &end.error, sizeof end.error, MSG_DONTWAIT) > 0;
    free_worker(worker);
    return end;
}

static void *end_with_parent(void *parent)
{
    char nothing;
    io_read_all(*(int *)parent, &nothing, 1);
    interrupts_exit_at_once();
    return NULL;
}

int worker_process_attach(void)
{
    // They last as long as the process.
    static int parent;
    static struct thread *volatile watcher;
    parent = io_duplicate(STDIN_FILENO);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    watcher = thread_start(end_with_parent, &parent);
    return watcher ? parent : -1;
}
