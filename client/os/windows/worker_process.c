// A worker's standard input is a pipe from its parent. First comes a handle to write its error to. After
// that, each byte is an order, and the end kills it.
#include "client/os/worker_process.h"

#include <assert.h>
#include <signal.h>

#include "client/os/host.h"
#include "client/os/interrupts.h"
#include "client/os/threads.h"
#include "client/os/windows/process.h"
#include "client/os/windows/startup.h"
#include "common/base/io.h"
#include "common/base/memory.h"

enum {
    INTERRUPT = 'i',
    KILL = 'k',
};

// Exit codes from here on are the system's, for a crash.
#define FIRST_FAILURE_STATUS 0xc0000000

struct worker_process {
    HANDLE process, orders, errors;
    struct pipe_reader streams[WORKER_STREAMS];
};

static void close_all(const HANDLE *handles, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (handles[i])
            CloseHandle(handles[i]);
}

static void free_worker(struct worker_process *worker)
{
    close_all((HANDLE[]){worker->process, worker->orders, worker->errors}, 3);
    for (size_t i = 0; i < WORKER_STREAMS; i++)
        pipe_reader_close(&worker->streams[i]);
    free(worker);
}

static bool send_order(const struct worker_process *worker, const void *bytes, DWORD size)
{
    return win32_check(WriteFile(worker->orders, bytes, size, &size, NULL));
}

struct worker_process *worker_process_start(char *const *argv)
{
    struct worker_process *worker = NEW(struct worker_process);
    HANDLE streams[3] = {0}, errors = NULL, their_errors;
    char *program = host_own_program();
    bool started = win32_check(CreatePipe(&streams[0], &worker->orders, NULL, 0) &&
                               CreatePipe(&worker->errors, &errors, NULL, 2 * sizeof(struct error))) &&
                   (streams[1] = pipe_reader_open(&worker->streams[WORKER_OUTPUT])) &&
                   (streams[2] = pipe_reader_open(&worker->streams[WORKER_NOTES])) &&
                   (worker->process = process_start(program, argv, streams)) &&
                   win32_check(DuplicateHandle(GetCurrentProcess(), errors, worker->process, &their_errors, 0,
                                               FALSE, DUPLICATE_SAME_ACCESS)) &&
                   send_order(worker, &their_errors, sizeof their_errors);
    free(program);
    close_all((HANDLE[]){streams[0], streams[1], streams[2], errors}, 4);
    if (started)
        return worker;
    free_worker(worker);
    return NULL;
}

size_t worker_process_read(struct worker_process *worker, char *bytes, size_t size,
                           enum worker_stream *stream)
{
    struct pipe_reader *output = &worker->streams[WORKER_OUTPUT], *notes = &worker->streams[WORKER_NOTES];
    assert(size >= sizeof output->bytes);
    size_t count = 0;
    while (!count && (output->pipe || notes->pipe)) {
        bool is_note =
            notes->pipe &&
            (!output->pipe ||
             WaitForMultipleObjects(2, (HANDLE[]){pipe_reader_event(notes), pipe_reader_event(output)}, FALSE,
                                    INFINITE) == WAIT_OBJECT_0);
        *stream = is_note ? WORKER_NOTES : WORKER_OUTPUT;
        count = pipe_reader_take(&worker->streams[*stream], bytes);
    }
    return count;
}

// It kills itself, since TerminateProcess from here would leave its half-written file.
void worker_process_stop(const struct worker_process *worker, bool at_once)
{
    send_order(worker, &(char){at_once ? KILL : INTERRUPT}, 1);
}

struct worker_end worker_process_finish(struct worker_process *worker)
{
    DWORD status = 0, count = 0;
    WaitForSingleObject(worker->process, INFINITE);
    GetExitCodeProcess(worker->process, &status);
    struct worker_end end = {0};
    if (status < FIRST_FAILURE_STATUS)
        end.exit_status = (int)status;
    else
        end.signal = status == STATUS_CONTROL_C_EXIT ? SIGINT : SIGSEGV;
    end.failed =
        ReadFile(worker->errors, &end.error, sizeof end.error, &count, NULL) && count == sizeof end.error;
    free_worker(worker);
    return end;
}

static void *obey_parent(void *parent)
{
    for (char order; io_read_all(*(int *)parent, &order, 1) == 1 && order == INTERRUPT;)
        interrupts_raise();
    interrupts_exit_at_once();
    return NULL;
}

int worker_process_attach(void)
{
    // It lasts as long as the process.
    static int parent;
    parent = io_duplicate(STDIN_FILENO);
    dup2(open("NUL", O_RDONLY), STDIN_FILENO);
    HANDLE errors;
    errno = EPIPE;
    bool is_attached =
        io_read_all(parent, &errors, sizeof errors) == sizeof errors && thread_start(obey_parent, &parent);
    return is_attached ? win32_descriptor(errors, 0) : -1;
}
