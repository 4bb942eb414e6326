#include "daemon/recorder/sources/heapprofd/heap_session.h"

#include "common/base/message.h"
#include "common/perfetto/heap_profile.h"

enum {
    BUFFER_KB = 16 << 10,
    FLUSH_TIMEOUT_MS = 500,
    DUMP_INTERVAL_MS = 1000,
    // Each sample puts its stack's bytes here. The app is never made to wait for room: when little is left
    // it samples less, and when none is, its profile ends.
    SHARED_BYTES = 32 << 20,
    LITTLE_ROOM_BYTES = SHARED_BYTES / 4,
    WIDEST_INTERVAL = 16 * HEAPPROFD_INTERVAL,
    MOST_MEMORY_KB = 1 << 20,
    PACKET_INTERNED_DATA = 12,
};

static void ignore_event(void *context, const struct trace_event *event)
{
    (void)context, (void)event;
}

static bool enable(struct perfetto_consumer *consumer, const string_list *names, source_set sources,
                   struct error *error)
{
    Traced__ContinuousDumps dumps = TRACED__CONTINUOUS_DUMPS__INIT;
    dumps.phase_ms = dumps.interval_ms = DUMP_INTERVAL_MS;
    Traced__HeapConfig config = TRACED__HEAP_CONFIG__INIT;
    char *heaps[2];
    config.heaps = heaps;
    if (sources & SOURCE_BIT(SOURCE_HEAP))
        heaps[config.n_heaps++] = "libc.malloc";
    if (sources & SOURCE_BIT(SOURCE_JAVA_HEAP))
        heaps[config.n_heaps++] = PERFETTO_JAVA_HEAP;
    SET_REPEATED(&config, process_names, names);
    config.interval_bytes = HEAPPROFD_INTERVAL;
    config.dumps = &dumps;
    config.shared_bytes = SHARED_BYTES;
    config.widen_below_bytes = LITTLE_ROOM_BYTES;
    config.widest_interval_bytes = WIDEST_INTERVAL;
    config.most_memory_kb = MOST_MEMORY_KB;
    Traced__SourceConfig source = TRACED__SOURCE_CONFIG__INIT;
    source.name = PERFETTO_HEAPS;
    source.heap = &config;
    return perfetto_consumer_start(consumer,
                                   &(struct perfetto_session_plan){{&source}, .buffer_kb = BUFFER_KB}, error);
}

static bool end(struct heap_session *session)
{
    perfetto_consumer_close(session->consumer);
    session->consumer = NULL;
    return false;
}

bool heap_session_start(struct heap_session *session, const string_list *names, source_set sources,
                        struct perfetto_listener listener, struct error *error)
{
    listener.event = ignore_event;
    *session =
        (struct heap_session){perfetto_consumer_take(error), .decoder = perfetto_decoder_new(listener)};
    struct perfetto_offer offer;
    return (session->consumer && perfetto_consumer_ask(session->consumer, PERFETTO_HEAPS, &offer, error) &&
            (offer.has_source ||
             FAIL(error, ERROR_UNSUPPORTED, "this device has no heapprofd, which records an app's heap")) &&
            enable(session->consumer, names, sources, error)) ||
           end(session);
}

// heapprofd interns a few strings as it accepts a config, and says nothing of one that it refuses.
static void decode(void *context, const uint8_t *packet, size_t size)
{
    struct heap_session *session = context;
    session->is_live |= wire_find((struct bytes){packet, size}, PACKET_INTERNED_DATA).number != 0;
    perfetto_decoder_feed_packet(session->decoder, packet, size);
}

bool heap_session_collect(struct heap_session *session, struct error *error)
{
    // heapprofd keeps the end of a dump until it is flushed. If it is too busy now, that comes next time.
    bool is_whole;
    return (perfetto_consumer_flush(session->consumer, FLUSH_TIMEOUT_MS, &is_whole, error) &&
            perfetto_consumer_read(session->consumer, decode, session, error)) ||
           end(session);
}

bool heap_session_stop(struct heap_session *session, struct error *error)
{
    bool has_stopped = perfetto_consumer_stop(session->consumer, error) &&
                       perfetto_consumer_read(session->consumer, decode, session, error);
    end(session);
    return has_stopped;
}

void heap_session_close(struct heap_session *session)
{
    end(session);
    perfetto_decoder_free(session->decoder);
}
