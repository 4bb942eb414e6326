#include "client/lab/crew.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/os/interrupts.h"
#include "client/os/system.h"
#include "client/text/json_fields.h"
#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

enum {
    OUTPUT,
    NOTES,
    STREAMS,
    READ_SIZE = 64 << 10,
};

struct member {
    struct crew_outcome *outcome;
    pid_t pid; // 0 once it has ended
    int fds[STREAMS];
    byte_list notes;
    struct error *error; // in memory that its process shares; the code is empty unless the work failed
};

struct crew {
    const struct crew_job *job;
    VEC(struct member) members;
    size_t working;
    int lifeline[2]; // only perfctl's own process holds the writing end
    sigset_t usual_mask;
};

static void *end_with_parent(void *lifeline)
{
    char nothing;
    io_read_all(*(int *)lifeline, &nothing, 1);
    _exit(EXIT_FAILURE);
}

static _Noreturn void do_work(struct crew *crew, const struct member *member, int output, int notes)
{
    // Outside the terminal's group, so that Ctrl-C comes once, through the parent.
    setpgid(0, 0);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(notes, STDERR_FILENO);
    close(crew->lifeline[1]);
    pthread_t watcher;
    pthread_create(&watcher, NULL, end_with_parent, &crew->lifeline[0]);
    pthread_sigmask(SIG_SETMASK, &crew->usual_mask, NULL);

    struct error error;
    int exit_status = EXIT_SUCCESS;
    if (!crew->job->work(crew->job->context, member->outcome->serial, &exit_status, &error))
        *member->error = error;
    fflush(stdout);
    _exit(exit_status);
}

static void announce(const struct crew *crew, const struct member *member)
{
    if (crew->job->take_outcome)
        crew->job->take_outcome(crew->job->context, member->outcome);
}

static void start_member(struct crew *crew, struct member *member)
{
    int output[2] = {-1, -1}, notes[2] = {-1, -1};
    pid_t pid = crew->lifeline[0] >= 0 && io_pipe(output) && io_pipe(notes) ? fork() : -1;
    if (pid == 0)
        do_work(crew, member, output[1], notes[1]);
    io_close(&output[1]);
    io_close(&notes[1]);
    if (pid < 0) {
        error_set_errno(&member->outcome->error, "cannot start a process for this device");
        member->outcome->failed = true;
        io_close(&output[0]);
        io_close(&notes[0]);
    } else {
        member->pid = pid;
        crew->working++;
    }
    member->fds[OUTPUT] = output[0];
    member->fds[NOTES] = notes[0];
}

static void pass_on_line(const struct crew *crew, const struct member *member, int stream, const char *line)
{
    const char *serial = member->outcome->serial;
    if (stream == OUTPUT)
        crew->job->take_line(crew->job->context, serial, line);
    else if (text_starts_with(line, NOTE_PREFIX))
        print_note("%s: %s", serial, line + strlen(NOTE_PREFIX));
    else
        print_line(stderr, "%s: %s", serial, line);
}

static void read_stream(const struct crew *crew, struct member *member, int stream)
{
    byte_list *text = stream == OUTPUT ? &member->outcome->output : &member->notes;
    char *fresh = VEC_RESERVE(text, READ_SIZE + 1) + text->count;
    ssize_t size = read(member->fds[stream], fresh, READ_SIZE);
    if (size < 0 && errno == EINTR)
        return;
    bool by_line = stream == NOTES || crew->job->take_line;
    if (size <= 0) {
        io_close(&member->fds[stream]);
        size = by_line && text->count;
        *fresh = '\n';
    }
    text->count += size;
    char *line = text->items, *limit = text->items + text->count;
    for (char *end; by_line && (end = memchr(fresh, '\n', limit - fresh)); line = fresh = end + 1) {
        *end = '\0';
        pass_on_line(crew, member, stream, line);
    }
    text->count = limit - line;
    if (line != text->items)
        memmove(text->items, line, text->count);
    text->items[text->count] = '\0';
}

static void end_member(struct crew *crew, struct member *member, bool is_late)
{
    if (is_late)
        kill(member->pid, SIGKILL);
    int status = 0;
    waitpid(member->pid, &status, 0);
    member->pid = 0;
    crew->working--;
    for (int stream = 0; stream < STREAMS; stream++)
        io_close(&member->fds[stream]);

    struct crew_outcome *outcome = member->outcome;
    if (is_late)
        error_set(&outcome->error, ERROR_UNREACHABLE,
                  "no result within %s, though the device may yet act on it; --device-timeout allows longer",
                  format_duration(crew->job->limit_ns).text);
    else if (WIFSIGNALED(status) && interrupts_take())
        error_set(&outcome->error, CREW_INTERRUPTED, "interrupted");
    else if (WIFSIGNALED(status))
        error_set(&outcome->error, ERROR_INTERNAL, "its process was ended by signal %d", WTERMSIG(status));
    else
        outcome->error = *member->error;
    outcome->failed = outcome->error.code[0];
    outcome->exit_status = WEXITSTATUS(status);
    announce(crew, member);
}

// Only the time spent waiting is taken from `left_ns`: a pager that holds up the printing makes no device
// late.
static void serve_members(struct crew *crew, struct pollfd *waits, uint64_t *left_ns)
{
    size_t count = 0;
    VEC_EACH (member, &crew->members)
        for (int stream = 0; stream < STREAMS; stream++)
            waits[count++] = (struct pollfd){.fd = member->fds[stream], .events = POLLIN};
    waits[count] = (struct pollfd){.fd = interrupts_catch(), .events = POLLIN};
    uint64_t before_ns = monotonic_ns();
    poll(waits, count + 1, MIN(*left_ns / NS_PER_MS + 1, INT_MAX));
    uint64_t waited_ns = monotonic_ns() - before_ns;
    *left_ns -= MIN(waited_ns, *left_ns);

    VEC_EACH (member, &crew->members) {
        for (int stream = 0; stream < STREAMS; stream++)
            if (waits++->revents)
                read_stream(crew, member, stream);
        if (member->pid && member->fds[OUTPUT] < 0 && member->fds[NOTES] < 0)
            end_member(crew, member, false);
    }
}

static void await_members(struct crew *crew)
{
    uint64_t left_ns = crew->job->limit_ns ? crew->job->limit_ns : UINT64_MAX;
    struct pollfd *waits = xcalloc(crew->members.count * STREAMS + 1, sizeof *waits);
    for (bool told = false; crew->working;) {
        serve_members(crew, waits, &left_ns);
        // A reader that has gone, such as `head`, ends work that would go on for ever.
        bool stops = interrupts_take() || (crew->job->take_line && ferror(stdout));
        VEC_EACH (member, &crew->members)
            if (member->pid && !left_ns)
                end_member(crew, member, true);
            else if (member->pid && stops && !told)
                kill(member->pid, SIGTERM);
        told |= stops;
    }
    free(waits);
}

crew_outcome_list crew_run(const string_list *serials, const struct crew_job *job)
{
    crew_outcome_list outcomes = {0};
    VEC_EACH (serial, serials)
        VEC_PUSH(&outcomes, (struct crew_outcome){.serial = *serial});
    size_t shared_size = (serials->count + 1) * sizeof(struct error);
    struct error *errors = mmap(NULL, shared_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must_allocate(errors == MAP_FAILED ? NULL : errors);
    system_allow_many_files();
    struct crew crew = {.job = job, .lifeline = {-1, -1}};
    io_pipe(crew.lifeline);

    // Signals are caught, and results printed, only once all have started: the processes would inherit both.
    fflush(stdout);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &crew.usual_mask);
    for (size_t i = 0; i < serials->count; i++) {
        VEC_PUSH(&crew.members, (struct member){.outcome = &outcomes.items[i], .error = &errors[i]});
        start_member(&crew, &crew.members.items[i]);
    }
    interrupts_catch();
    pthread_sigmask(SIG_SETMASK, &crew.usual_mask, NULL);
    VEC_EACH (member, &crew.members)
        if (!member->pid)
            announce(&crew, member);
    await_members(&crew);

    VEC_EACH (member, &crew.members)
        VEC_FREE(&member->notes);
    VEC_FREE(&crew.members);
    io_close(&crew.lifeline[0]);
    io_close(&crew.lifeline[1]);
    munmap(errors, shared_size);
    return outcomes;
}

void crew_free_outcomes(crew_outcome_list *outcomes)
{
    VEC_EACH (outcome, outcomes)
        VEC_FREE(&outcome->output);
    VEC_FREE(outcomes);
}

json_t *crew_outcome_json(const struct crew_outcome *outcome)
{
    if (outcome->failed)
        return device_error_json(outcome->serial, &outcome->error);
    json_t *entry = device_result_json(outcome->serial,
                                       json_loadb(outcome->output.items, outcome->output.count, 0, NULL));
    if (outcome->exit_status)
        set_number(entry, "exit_status", outcome->exit_status);
    return entry;
}

json_t *device_result_json(const char *serial, json_t *result)
{
    return json_pack("{s:o,s:o?}", "serial", json_text(serial), "result", result);
}

json_t *device_error_json(const char *serial, const struct error *error)
{
    json_t *entry = json_pack("{s:o}", "serial", json_text(serial));
    json_object_update_new(entry, error_json(error));
    return entry;
}
