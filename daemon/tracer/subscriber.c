#include "daemon/tracer/subscriber.h"

#include <event2/buffer.h>

#include "common/recording/trace_event.h"

// For each source, to a recorder that is not reading.
enum {
    MAX_QUEUED_BYTES = 8 << 20
};

static void send_packet(struct subscriber *subscriber, struct wire_header header, const void *payload)
{
    struct evbuffer *output = bufferevent_get_output(subscriber->socket);
    struct evbuffer_iovec room;
    size_t size = sizeof header + header.size;
    evbuffer_reserve_space(output, size, &room, 1);
    memcpy(room.iov_base, &header, sizeof header);
    memcpy((char *)room.iov_base + sizeof header, payload, header.size);
    room.iov_len = size;
    evbuffer_commit_space(output, &room, 1);
}

void subscriber_send_record(struct subscriber *subscriber, enum tracepoint tracepoint,
                            const struct ftrace_record *record)
{
    enum source source = tracepoint_facts[tracepoint].source;
    if (!(subscriber->sources & SOURCE_BIT(source)))
        return;
    if (subscriber->queued_bytes[source] >= MAX_QUEUED_BYTES) {
        ftrace_loss_add(&subscriber->dropped[source],
                        (struct ftrace_loss){1, record->time_ns, record->time_ns});
        return;
    }
    subscriber->queued_bytes[source] += sizeof(struct wire_header) + record->size;
    send_packet(subscriber, (struct wire_header){record->time_ns, record->size, record->cpu, tracepoint},
                record->bytes);
}

static void send_gap(struct subscriber *subscriber, struct wire_gap gap)
{
    gap.sources &= subscriber->sources;
    if (gap.sources && gap.loss.last_ns)
        send_packet(subscriber, (struct wire_header){.size = sizeof gap, .kind = PACKET_GAP}, &gap);
}

void subscribers_send_gap(const subscriber_list *subscribers, source_set sources, struct ftrace_loss loss,
                          Perfd__GapCause cause)
{
    VEC_EACH (subscriber, subscribers)
        send_gap(*subscriber, (struct wire_gap){loss, sources, cause});
}

void subscriber_send_signal(struct subscriber *subscriber, uint16_t kind)
{
    send_packet(subscriber, (struct wire_header){.kind = kind}, "");
}

void subscriber_settle(struct subscriber *subscriber)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        send_gap(subscriber,
                 (struct wire_gap){subscriber->dropped[source], SOURCE_BIT(source), GAP_CAUSE(SLOW_WRITER)});
        subscriber->dropped[source] = (struct ftrace_loss){0};
    }
}

void subscriber_note_progress(struct subscriber *subscriber)
{
    // The queue is not kept by source, so each is taken to have gone in step with the others.
    uint64_t total = 0, left = evbuffer_get_length(bufferevent_get_output(subscriber->socket));
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        total += subscriber->queued_bytes[source];
    for (enum source source = 0; left < total && source < SOURCE_COUNT; source++)
        subscriber->queued_bytes[source] = subscriber->queued_bytes[source] * left / total;
}
