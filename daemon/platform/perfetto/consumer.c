#include "daemon/platform/perfetto/consumer.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "daemon/platform/android/android.h"

// As `perfetto --query` lists a session, followed by the recorder's pid and a count. No two may share a name.
#define SESSION_NAME_FORMAT "perfd %s %d.%u"

enum {
    MAX_FRAME_BYTES = 128 << 10, // the service's own limit
    // More than the service allows its sources for any step.
    PATIENCE_SECONDS = 10,
    // A source on the monotonic clock is misplaced after a suspend, until the next snapshot of the clocks.
    SNAPSHOT_INTERVAL_MS = 1000,
    BUILTIN_CLOCK_MONOTONIC = 3,
};

struct perfetto_consumer {
    int fd;
    Traced__Frame *binding;
    uint64_t requests;
    uint64_t session_request; // 0 unless a session is running
};

static VEC(int) prepared_fds;
static struct error prepared_error;

static const char *socket_path(void)
{
    const char *chosen = getenv("PERFETTO_CONSUMER_SOCK_NAME");
    return chosen                 ? chosen
           : android_is_present() ? "/dev/socket/traced_consumer"
                                  : "/run/perfetto/traced-consumer.sock";
}

bool perfetto_service_exists(struct error *error)
{
    return access(socket_path(), F_OK) == 0 || errno != ENOENT ||
           FAIL(error, ERROR_UNSUPPORTED, "Perfetto's service is not running here");
}

void perfetto_consumer_prepare(void)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path());
    const struct timeval patience = {PATIENCE_SECONDS, 0};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        connect(fd, (struct sockaddr *)&address, sizeof address) == 0) {
        VEC_PUSH(&prepared_fds, fd);
        return;
    }
    error_set(&prepared_error, errno == EACCES ? ERROR_PERMISSION : ERROR_UNSUPPORTED,
              "cannot reach Perfetto's service at %s: %s", address.sun_path, strerror(errno));
    io_close(&fd);
}

// ---- Frames ----

static bool fail_as_lost(struct error *error)
{
    return FAIL(error, ERROR_UNSUPPORTED, "Perfetto's service has %s",
                errno == EAGAIN ? "stopped answering" : "closed the connection");
}

static void *unpack(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData bytes, struct error *error)
{
    void *message = protobuf_c_message_unpack(type, NULL, bytes.len, bytes.data);
    if (!message)
        error_set(error, ERROR_UNSUPPORTED, "Perfetto's service has sent a message that makes no sense");
    return message;
}

static bool send_frame(struct perfetto_consumer *consumer, Traced__Frame *frame, struct error *error)
{
    frame->request_id = ++consumer->requests;
    ProtobufCBinaryData packed = message_pack_prefixed(&frame->base);
    uint32_t length = htole32(packed.len - sizeof length);
    memcpy(packed.data, &length, sizeof length);
    bool sent = io_write_all(consumer->fd, packed.data, packed.len) || fail_as_lost(error);
    free(packed.data);
    return sent;
}

static Traced__Frame *read_frame(const struct perfetto_consumer *consumer, struct error *error)
{
    static uint8_t bytes[MAX_FRAME_BYTES];
    uint32_t length;
    errno = 0;
    if (io_read_all(consumer->fd, &length, sizeof length) == sizeof length &&
        (length = le32toh(length)) <= sizeof bytes &&
        io_read_all(consumer->fd, bytes, length) == (ssize_t)length)
        return unpack(&traced__frame__descriptor, (ProtobufCBinaryData){length, bytes}, error);
    fail_as_lost(error);
    return NULL;
}

static void explain_end(const Traced__Frame *frame, struct error *error)
{
    Traced__EnableReply *reply =
        frame->reply ? unpack(&traced__enable_reply__descriptor, frame->reply->message, error) : NULL;
    const char *why = reply ? reply->error : "";
    error_set(error, ERROR_BUSY, "Perfetto's service has ended perfd's session%s%.300s", *why ? ": " : "",
              why);
    message_free(reply);
}

// Replies to earlier requests are passed over. That to the session's start says that it has ended.
static Traced__Frame *await_reply(struct perfetto_consumer *consumer, uint64_t request, struct error *error)
{
    for (Traced__Frame *frame; (frame = read_frame(consumer, error));) {
        bool has_ended = frame->request_id == consumer->session_request;
        consumer->session_request = has_ended ? 0 : consumer->session_request;
        if (frame->request_id == request)
            return frame;
        if (has_ended)
            explain_end(frame, error);
        message_free(frame);
        if (has_ended)
            break;
    }
    return NULL;
}

// `request` may be NULL.
static bool call(struct perfetto_consumer *consumer, const char *method, const ProtobufCMessage *request,
                 struct error *error)
{
    const Traced__Binding *binding = consumer->binding->binding;
    Traced__Call call = TRACED__CALL__INIT;
    for (size_t i = 0; binding && i < binding->n_methods; i++)
        call.method_id =
            strcmp(binding->methods[i]->name, method) == 0 ? binding->methods[i]->id : call.method_id;
    if (!binding || !call.method_id)
        return FAIL(error, ERROR_UNSUPPORTED, "Perfetto's service is too old to have %s", method);
    call.service_id = binding->service_id;
    if (request)
        call.request = message_pack(request);
    Traced__Frame frame = TRACED__FRAME__INIT;
    frame.call = &call;
    bool sent = send_frame(consumer, &frame, error);
    free(call.request.data);
    return sent;
}

// Calls a method that takes nothing, and answers with one message or several.
static bool call_for_stream(struct perfetto_consumer *consumer, const char *method,
                            const ProtobufCMessageDescriptor *type,
                            void (*take)(void *context, const void *message), void *context,
                            struct error *error)
{
    bool has_more = call(consumer, method, NULL, error), succeeded = false;
    while (has_more) {
        Traced__Frame *frame = await_reply(consumer, consumer->requests, error);
        const Traced__Reply *reply = frame && frame->reply && frame->reply->success ? frame->reply : NULL;
        if (frame && !reply)
            error_set(error, ERROR_UNSUPPORTED, "Perfetto's service has refused %s", method);
        void *message = reply ? unpack(type, reply->message, error) : NULL;
        if (message)
            take(context, message);
        succeeded = message;
        has_more = message && reply->has_more;
        message_free(message);
        message_free(frame);
    }
    return succeeded;
}

// ---- Methods ----

struct perfetto_consumer *perfetto_consumer_take(struct error *error)
{
    *error = prepared_error;
    if (!prepared_fds.count)
        return NULL;
    struct perfetto_consumer *consumer =
        NEW_WITH(struct perfetto_consumer, .fd = prepared_fds.items[--prepared_fds.count]);
    Traced__Bind bind = TRACED__BIND__INIT;
    bind.service = "ConsumerPort";
    Traced__Frame frame = TRACED__FRAME__INIT;
    frame.bind = &bind;
    if (send_frame(consumer, &frame, error) &&
        (consumer->binding = await_reply(consumer, consumer->requests, error)))
        return consumer;
    perfetto_consumer_close(consumer);
    return NULL;
}

struct question {
    const char *source;
    struct perfetto_offer *offer;
};

static void take_state(void *context, const void *message)
{
    const struct question *question = context;
    const Traced__State *state = ((const Traced__StateReply *)message)->state;
    if (!state)
        return;
    for (size_t i = 0; i < state->n_sources; i++)
        question->offer->has_source |= state->sources[i]->description &&
                                       strcmp(state->sources[i]->description->name, question->source) == 0;
    question->offer->other_sessions += state->started_sessions;
    for (size_t i = 0; i < state->n_sessions; i++)
        question->offer->other_sessions -=
            strcmp(state->sessions[i]->state, "STARTED") == 0 &&
            text_starts_with(state->sessions[i]->name, "perfd ") &&
            !text_starts_with(state->sessions[i]->name, "perfd " PERFETTO_FTRACE);
}

bool perfetto_consumer_ask(struct perfetto_consumer *consumer, const char *source,
                           struct perfetto_offer *offer, struct error *error)
{
    *offer = (struct perfetto_offer){0};
    return call_for_stream(consumer, "QueryServiceState", &traced__state_reply__descriptor, take_state,
                           &(struct question){source, offer}, error);
}

bool perfetto_consumer_start(struct perfetto_consumer *consumer, const struct perfetto_session_plan *plan,
                             struct error *error)
{
    static unsigned sessions;
    char name[96];
    snprintf(name, sizeof name, SESSION_NAME_FORMAT, plan->sources[0]->name, getpid(), ++sessions);
    Traced__Buffer buffer = TRACED__BUFFER__INIT;
    buffer.size_kb = plan->buffer_kb;
    Traced__Source first = TRACED__SOURCE__INIT, second = TRACED__SOURCE__INIT;
    first.config = plan->sources[0];
    second.config = plan->sources[1];
    Traced__Builtins builtins = TRACED__BUILTINS__INIT;
    builtins.snapshot_interval_ms = SNAPSHOT_INTERVAL_MS;
    builtins.trace_clock = plan->on_monotonic_clock ? BUILTIN_CLOCK_MONOTONIC : 0;
    Traced__Config config = TRACED__CONFIG__INIT;
    config.n_buffers = 1;
    config.n_sources = second.config ? 2 : 1;
    config.buffers = (Traced__Buffer *[]){&buffer};
    config.sources = (Traced__Source *[]){&first, &second};
    config.builtins = &builtins;
    config.session_name = name;
    Traced__EnableRequest request = TRACED__ENABLE_REQUEST__INIT;
    request.config = &config;
    bool sent = call(consumer, "EnableTracing", &request.base, error);
    consumer->session_request = consumer->requests;
    return sent;
}

bool perfetto_consumer_flush(struct perfetto_consumer *consumer, uint32_t timeout_ms, bool *is_whole,
                             struct error *error)
{
    Traced__FlushRequest request = TRACED__FLUSH_REQUEST__INIT;
    request.timeout_ms = timeout_ms;
    Traced__Frame *frame = call(consumer, "Flush", &request.base, error)
                               ? await_reply(consumer, consumer->requests, error)
                               : NULL;
    bool answered = frame;
    *is_whole = frame && frame->reply && frame->reply->success;
    message_free(frame);
    return answered;
}

struct reading {
    void (*take)(void *context, const uint8_t *packet, size_t size);
    void *context;
    VEC(uint8_t) packet; // so far
};

static void take_pieces(void *context, const void *message)
{
    struct reading *reading = context;
    const Traced__ReadReply *reply = message;
    for (size_t i = 0; i < reply->n_pieces; i++) {
        ProtobufCBinaryData data = reply->pieces[i]->data;
        VEC_RESERVE(&reading->packet, data.len + 1);
        if (data.len)
            memcpy(reading->packet.items + reading->packet.count, data.data, data.len);
        reading->packet.count += data.len;
        if (reply->pieces[i]->ends_packet) {
            reading->take(reading->context, reading->packet.items, reading->packet.count);
            reading->packet.count = 0;
        }
    }
}

bool perfetto_consumer_read(struct perfetto_consumer *consumer,
                            void (*take)(void *context, const uint8_t *packet, size_t size), void *context,
                            struct error *error)
{
    struct reading reading = {take, .context = context};
    bool succeeded = call_for_stream(consumer, "ReadBuffers", &traced__read_reply__descriptor, take_pieces,
                                     &reading, error);
    VEC_FREE(&reading.packet);
    return succeeded;
}

bool perfetto_consumer_stop(struct perfetto_consumer *consumer, struct error *error)
{
    Traced__Frame *frame = call(consumer, "DisableTracing", NULL, error)
                               ? await_reply(consumer, consumer->session_request, error)
                               : NULL;
    bool has_stopped = frame;
    message_free(frame);
    return has_stopped;
}

void perfetto_consumer_close(struct perfetto_consumer *consumer)
{
    if (!consumer)
        return;
    io_close(&consumer->fd);
    message_free(consumer->binding);
    free(consumer);
}
