#include "daemon/sessions/recorders/recorder_link.h"

#include <event2/bufferevent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/base/error_message.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/message.h"
#include "common/base/session_reasons.h"
#include "common/base/text.h"
#include "daemon/platform/linux/message_buffer.h"

// More than a day of the fastest sampling. A false count near 2^63 would spoil the catalogue's totals for
// good.
#define MAX_LOST_IN_CHUNK (UINT64_C(1) << 40)

enum {
    // With its length, it goes through a pipe whole.
    MAX_SWAPS_SIZE = PIPE_BUF - 16,
    MAX_REPORT_SIZE = 2 * (CHUNK_HEADER_SIZE + CHUNK_MAX_PAYLOAD) + 64 // with its crash copy
};

struct recorder_link {
    struct children *children;
    const struct recorder_handlers *handlers;
    void *context;
    uint32_t stream;
    pid_t pid;
    struct bufferevent *commands, *reports;
    int errors; // a pipe from its standard error, or -1 if that is the daemon's
    bool ready, paused, said_goodbye;
    // A recorder that ends without a word has died once both are true.
    bool reports_ended, exited;
    int exit_status;
};

static void report_death_if_known(struct recorder_link *link)
{
    if (!link->reports_ended || !link->exited)
        return;
    struct error error;
    char *how = children_describe_exit(link->exit_status);
    char said[256] = "";
    bool has_reason = link->errors >= 0 && read(link->errors, said, sizeof said - 1) > 0;
    said[strcspn(said, "\n")] = '\0';
    error_set(&error, REASON_RECORDER_DIED, "the recorder (pid %d) %s%s%s", link->pid, how,
              has_reason ? ": " : "", text_repair_utf8(said));
    free(how);
    link->handlers->ended(link->context, NULL, &error);
}

static void on_exit_status(int status, void *context)
{
    struct recorder_link *link = context;
    link->exited = true;
    link->exit_status = status;
    report_death_if_known(link);
}

static void on_reports_ended(struct bufferevent *reports, short events, void *context)
{
    (void)reports, (void)events;
    struct recorder_link *link = context;
    link->reports_ended = true;
    report_death_if_known(link);
}

static void end_for_nonsense(struct recorder_link *link)
{
    struct error error;
    error_set(&error, ERROR_INTERNAL, "the recorder (pid %d) sent something that is not part of a recording",
              link->pid);
    link->handlers->ended(link->context, NULL, &error);
}

static bool is_own_chunk(const struct recorder_link *link, ProtobufCBinaryData chunk,
                         struct chunk_header *header)
{
    return chunk_verify(chunk.data, chunk.len, header) && header->stream == link->stream &&
           header->lost <= MAX_LOST_IN_CHUNK;
}

// For a chunk, it fills in `header`.
static bool makes_sense(const struct recorder_link *link, const Perfd__RecorderReport *report,
                        struct chunk_header *header)
{
    switch (report->body_case) {
    case REPORT_BODY(NOTE):
        return true;
    case REPORT_BODY(ERROR):
        return *report->error->code && *report->error->message;
    case REPORT_BODY(READY):
        return !link->ready;
    case REPORT_BODY(CHUNK):
        return link->ready && is_own_chunk(link, report->chunk->whole, header) &&
               (!report->chunk->crash_copy.len ||
                is_own_chunk(link, report->chunk->crash_copy, &(struct chunk_header){0}));
    case REPORT_BODY(FOUND):
    case REPORT_BODY(TRIGGER):
    case REPORT_BODY(SWAPS):
    case REPORT_BODY(END):
        return link->ready;
    default:
        return false;
    }
}

// Returns false if the link may have been freed.
static bool handle_report(struct recorder_link *link, const Perfd__RecorderReport *report)
{
    struct chunk_header header;
    struct error error;
    if (!makes_sense(link, report, &header)) {
        end_for_nonsense(link);
    } else if (report->body_case == REPORT_BODY(END)) {
        link->said_goodbye = true;
        link->handlers->ended(link->context, report->end, NULL);
    } else if (report->body_case == REPORT_BODY(ERROR)) {
        link->said_goodbye = true;
        error_from_message(&error, report->error);
        link->handlers->ended(link->context, NULL, &error);
    } else {
        if (report->body_case == REPORT_BODY(READY)) {
            link->ready = link->paused = true;
            bufferevent_disable(link->reports, EV_READ);
        }
        link->handlers->report(link->context, report, &header);
        return true;
    }
    return false;
}

static void on_reports(struct bufferevent *reports, void *context)
{
    struct recorder_link *link = context;
    for (bool alive = true; alive && !link->paused;) {
        void *report;
        struct error error;
        if (!message_buffer_take(bufferevent_get_input(reports), &perfd__recorder_report__descriptor,
                                 MAX_REPORT_SIZE, &report, NULL, &error)) {
            end_for_nonsense(link);
            return;
        }
        alive = report && handle_report(link, report);
        message_free(report);
    }
}

struct recorder_link *recorder_link_start(struct event_base *loop, struct children *children,
                                          const struct program *program, const Perfd__RecorderConfig *config,
                                          const struct recorder_handlers *handlers, void *context,
                                          struct error *error)
{
    struct recorder_link *link = NEW(struct recorder_link);
    struct child child;
    // SELinux keeps run-as from appending to the log. Nobody reads this pipe before the end, so it never
    // blocks.
    struct program with_errors = *program;
    int errors[2] = {-1, -1};
    if (config->delete_own_binary && pipe2(errors, O_CLOEXEC | O_NONBLOCK) == 0)
        with_errors.errors_fd = errors[1];
    bool spawned = children_spawn(children, &with_errors, on_exit_status, link, &child, error);
    io_close(&errors[1]);
    if (!spawned) {
        io_close(&errors[0]);
        free(link);
        return NULL;
    }
    *link = (struct recorder_link){
        .children = children,
        .handlers = handlers,
        .context = context,
        .stream = config->stream,
        .pid = child.pid,
        .errors = errors[0],
        .commands = bufferevent_socket_new(loop, child.input, BEV_OPT_CLOSE_ON_FREE),
        .reports = bufferevent_socket_new(loop, child.output, BEV_OPT_CLOSE_ON_FREE),
    };
    message_buffer_put(bufferevent_get_output(link->commands), &config->base);
    bufferevent_setcb(link->reports, on_reports, NULL, on_reports_ended, link);
    bufferevent_enable(link->reports, EV_READ);
    return link;
}

// Not through the buffer, which waits for the loop's next pass, and is dropped when the pipe is closed.
static void send_at_once(const struct recorder_link *link, const Perfd__RecorderCommand *command)
{
    if (link->commands)
        message_write(bufferevent_getfd(link->commands), &command->base);
}

void recorder_link_tell_start(struct recorder_link *link, uint64_t started_ns, source_set running,
                              bool has_switches)
{
    Perfd__RecorderCommand command = PERFD__RECORDER_COMMAND__INIT;
    command.started_ns = started_ns;
    command.session_sources = running;
    command.session_has_switches = has_switches;
    send_at_once(link, &command);
}

void recorder_link_resume(struct recorder_link *link)
{
    link->paused = false;
    bufferevent_enable(link->reports, EV_READ);
    bufferevent_trigger(link->reports, EV_READ, BEV_TRIG_DEFER_CALLBACKS);
}

void recorder_link_flush(struct recorder_link *link, uint64_t time_ns)
{
    Perfd__RecorderCommand command = PERFD__RECORDER_COMMAND__INIT;
    command.flush_at_ns = time_ns;
    if (link->commands)
        message_buffer_put(bufferevent_get_output(link->commands), &command.base);
}

static void close_commands(struct recorder_link *link)
{
    if (link->commands)
        bufferevent_free(link->commands);
    link->commands = NULL;
}

void recorder_link_pass_swaps(struct recorder_link *link, Perfd__RecorderSwaps *report)
{
    Perfd__RecorderCommand command = PERFD__RECORDER_COMMAND__INIT;
    command.swaps = report;
    if (link->commands && !evbuffer_get_length(bufferevent_get_output(link->commands)) &&
        protobuf_c_message_get_packed_size(&command.base) <= MAX_SWAPS_SIZE)
        message_buffer_put(bufferevent_get_output(link->commands), &command.base);
}

void recorder_link_stop(struct recorder_link *link, uint64_t stopped_ns)
{
    Perfd__RecorderCommand command = PERFD__RECORDER_COMMAND__INIT;
    command.stopped_ns = stopped_ns;
    send_at_once(link, &command);
    close_commands(link);
}

void recorder_link_free(struct recorder_link *link)
{
    if (!link)
        return;
    if (!link->exited)
        children_abandon(link->children, link->pid, !link->said_goodbye);
    close_commands(link);
    bufferevent_free(link->reports);
    io_close(&link->errors);
    free(link);
}
