#include "daemon/tracer/tracer.h"

#include <event2/event.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/error_message.h"
#include "daemon/platform/capabilities.h"
#include "daemon/platform/helper.h"
#include "daemon/platform/linux/descriptors.h"
#include "daemon/platform/linux/log.h"
#include "daemon/platform/linux/message_buffer.h"
#include "daemon/platform/linux/timer.h"
#include "daemon/tracer/tracer_parts.h"

// By the clock, not by poll: before Linux 6.1 that would wake this process for every event.
enum {
    ROUND_MS = 100,
    HURRIED_ROUND_MS = 20,
    MAX_REQUEST_SIZE = 4096,
    MAX_WRITE_SIZE = 1 << 20,
};

struct tracer {
    struct event_base *loop;
    struct event *from_daemon, *round;
    struct buffers buffers;
    struct categories categories;
    struct allowance allowance;
    subscriber_list subscribers;
    uint32_t subscribers_ever;
};

static void run_round(struct tracer *tracer)
{
    bool hurry = drain_run(&tracer->allowance, &tracer->buffers, &tracer->subscribers);
    timer_set(tracer->round, (hurry ? HURRIED_ROUND_MS : ROUND_MS) * NS_PER_MS);
}

static void on_round(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct tracer *tracer = context;
    if (tracer->subscribers.count)
        run_round(tracer);
    buffers_remove_unused(&tracer->buffers);
    if (tracer->subscribers.count == 0)
        send(TRACER_SOCKET, &tracer->subscribers_ever, sizeof tracer->subscribers_ever, MSG_DONTWAIT);
}

// Before the tags are written again, which would hide it.
static void report_changed_tags(struct tracer *tracer)
{
    if (!categories_were_changed(&tracer->categories))
        return;
    VEC_EACH (subscriber, &tracer->subscribers)
        if ((*subscriber)->sources && categories_wanted_by(*subscriber))
            subscriber_send_signal(*subscriber, PACKET_TAGS_CHANGED);
}

// Gives up what only this subscriber wanted.
static void unsubscribe(struct subscriber *subscriber)
{
    struct tracer *tracer = subscriber->tracer;
    bool had_categories = categories_wanted_by(subscriber);
    if (had_categories)
        report_changed_tags(tracer);
    message_free(subscriber->request);
    subscriber->request = NULL;
    subscriber->sources = 0;

    source_set wanted = 0;
    VEC_EACH (other, &tracer->subscribers)
        wanted |= (*other)->sources;
    struct error error;
    if (had_categories && !categories_update(&tracer->categories, &tracer->subscribers, &error))
        log_error("%s", error.message);
    buffers_keep_only(&tracer->buffers, wanted);
}

static void drop(struct subscriber *subscriber)
{
    struct tracer *tracer = subscriber->tracer;
    unsubscribe(subscriber);
    VEC_EACH (slot, &tracer->subscribers)
        if (*slot == subscriber)
            *slot = tracer->subscribers.items[--tracer->subscribers.count];
    bufferevent_free(subscriber->socket);
    free(subscriber);
    event_active(tracer->round, EV_TIMEOUT, 0);
}

static void on_all_sent(struct bufferevent *socket, void *subscriber)
{
    (void)socket;
    drop(subscriber);
}

// The recorder hears that it has everything only when the settings are back, so that whoever stopped the
// session can go straight on to another tracer.
static void on_socket_event(struct bufferevent *socket, short events, void *context)
{
    struct subscriber *subscriber = context;
    if (!(events & BEV_EVENT_READING) || !(events & BEV_EVENT_EOF)) {
        drop(subscriber);
        return;
    }
    run_round(subscriber->tracer);
    unsubscribe(subscriber);
    subscriber_send_signal(subscriber, PACKET_END);
    bufferevent_setcb(socket, NULL, on_all_sent, on_socket_event, subscriber);
}

// An error, and the message that points into it.
struct refusal {
    struct error error;
    Perfd__Error message;
};

static Perfd__Error *as_message(struct refusal *refusal)
{
    refusal->message = error_to_message(&refusal->error);
    return &refusal->message;
}

static Perfd__TraceGrant *grant_source(struct tracer *tracer, enum source source)
{
    Perfd__TraceGrant grant = PERFD__TRACE_GRANT__INIT;
    grant.source = source;
    struct refusal refusal;
    const struct buffer *buffer = buffers_provide(&tracer->buffers, source, &refusal.error);
    if (buffer) {
        grant.folder = buffer->folder;
        grant.tracepoints = buffer->tracepoints;
    } else {
        grant.error = as_message(&refusal);
    }
    return message_copy(&grant.base);
}

static void switch_on_categories(struct subscriber *subscriber, source_set granted, Perfd__TraceReply *reply,
                                 struct refusal *refusal)
{
    struct tracer *tracer = subscriber->tracer;
    if (!categories_wanted_by(subscriber))
        return;
    report_changed_tags(tracer);
    bool has_markers = granted & SOURCE_BIT(SOURCE_MARKERS);
    if (has_markers && categories_update(&tracer->categories, &tracer->subscribers, &refusal->error))
        return;
    subscriber->request->tags = 0;
    message_set_string(&subscriber->request->app, "");
    if (has_markers) {
        reply->atrace_error = as_message(refusal);
        struct error ignored;
        categories_update(&tracer->categories, &tracer->subscribers, &ignored);
    }
}

static void subscribe(struct subscriber *subscriber)
{
    struct tracer *tracer = subscriber->tracer;
    run_round(tracer); // it may find that a buffer has been taken
    Perfd__TraceGrant *grants[SOURCE_COUNT];
    Perfd__TraceReply reply = PERFD__TRACE_REPLY__INIT;
    reply.grants = grants;
    source_set granted = 0;
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        if (!(subscriber->request->sources & ftrace_sources() & SOURCE_BIT(source)))
            continue;
        grants[reply.n_grants] = grant_source(tracer, source);
        granted |= grants[reply.n_grants++]->error ? 0 : SOURCE_BIT(source);
    }
    struct refusal refusal;
    switch_on_categories(subscriber, granted, &reply, &refusal);

    run_round(tracer); // what came before its sources were all on is not for it
    subscriber->sources = granted;
    message_buffer_put(bufferevent_get_output(subscriber->socket), &reply.base);
    for (size_t i = 0; i < reply.n_grants; i++)
        message_free(grants[i]);
}

static void on_request(struct bufferevent *socket, void *context)
{
    struct subscriber *subscriber = context;
    void *request = NULL;
    struct error ignored; // the recorder reports that the tracer has gone
    if (subscriber->request ||
        !message_buffer_take(bufferevent_get_input(socket), &perfd__trace_request__descriptor,
                             MAX_REQUEST_SIZE, &request, NULL, &ignored))
        drop(subscriber);
    else if ((subscriber->request = request))
        subscribe(subscriber);
}

static void on_descriptor(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct tracer *tracer = context;
    int socket = descriptor_receive(fd);
    if (socket < 0) {
        event_del(tracer->from_daemon);
        return;
    }
    evutil_make_socket_nonblocking(socket);
    struct subscriber *subscriber = NEW(struct subscriber);
    subscriber->tracer = tracer;
    subscriber->socket = bufferevent_socket_new(tracer->loop, socket, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_set_max_single_write(subscriber->socket, MAX_WRITE_SIZE);
    bufferevent_setcb(subscriber->socket, on_request, NULL, on_socket_event, subscriber);
    bufferevent_enable(subscriber->socket, EV_READ);
    VEC_PUSH(&tracer->subscribers, subscriber);
    tracer->subscribers_ever++;
}

int tracer_main(void)
{
    helper_prepare("perfd-tracer");
    fcntl(TRACER_SOCKET, F_SETFD, FD_CLOEXEC);
    struct error error;
    int journal_fd = descriptor_receive(TRACER_SOCKET);
    if (journal_fd < 0)
        error_set(&error, ERROR_USAGE, TRACER_FLAG " is for perfd's own use");
    if (journal_fd < 0 || !capabilities_limit_tracer(&error)) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }

    struct journal *journal = journal_open(journal_fd);
    struct tracer tracer = {must_allocate(event_base_new()), .buffers.journal = journal,
                            .categories.journal = journal};
    tracer.from_daemon = event_new(tracer.loop, TRACER_SOCKET, EV_READ | EV_PERSIST, on_descriptor, &tracer);
    tracer.round = evtimer_new(tracer.loop, on_round, &tracer);
    event_add(tracer.from_daemon, NULL);
    event_base_dispatch(tracer.loop);

    event_free(tracer.round);
    event_free(tracer.from_daemon);
    event_base_free(tracer.loop);
    VEC_FREE(&tracer.subscribers);
    journal_close(journal);
    return EXIT_SUCCESS;
}
