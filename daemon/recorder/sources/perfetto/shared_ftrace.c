#include "daemon/recorder/sources/perfetto/shared_ftrace.h"

#include <string.h>

#include "common/base/message.h"
#include "daemon/platform/ftrace/atrace.h"
#include "daemon/platform/ftrace/ftrace.h"

// Before Android 13 perfd cannot tell its own sessions from others, but there the service leaves a buffer
// alone that is in use.
bool shared_ftrace_is_held(struct perfetto_consumer *consumer)
{
    struct error ignored;
    struct perfetto_offer offer;
    return consumer && perfetto_consumer_ask(consumer, PERFETTO_FTRACE, &offer, &ignored) &&
           offer.has_source && offer.other_sessions > 0;
}

struct perfetto_feed *shared_ftrace_start(struct perfetto_consumer *consumer, uint64_t tags, const char *app,
                                          struct recorder *recorder, struct traced_threads *threads,
                                          struct error *error)
{
    string_list events = {0}, categories = atrace_category_names(tags), apps = {0};
    for (enum tracepoint tracepoint = 0; tracepoint < TRACEPOINT_COUNT; tracepoint++) {
        const struct tracepoint_facts *facts = &tracepoint_facts[tracepoint];
        if (recorder->sources & SOURCE_BIT(facts->source) && !facts->is_fallback)
            VEC_PUSH(&events, xstrdup(facts->folder + strlen("events/")));
    }
    if (app[0]) {
        VEC_PUSH(&apps, xstrdup(app));
        VEC_PUSH(&apps, xasprintf("%s:*", app));
    }
    // The compact form leaves out the thread that ran, so after a switch that the kernel did not trace, one
    // thread's wake-ups and exit would be put down to another.
    Traced__CompactSched compact = TRACED__COMPACT_SCHED__INIT;
    compact.choice_case = TRACED__COMPACT_SCHED__CHOICE_ENABLED;
    compact.enabled = false;
    Traced__FtraceConfig ftrace = TRACED__FTRACE_CONFIG__INIT;
    SET_REPEATED(&ftrace, events, &events);
    SET_REPEATED(&ftrace, atrace_categories, &categories);
    SET_REPEATED(&ftrace, atrace_apps, &apps);
    ftrace.compact_sched = &compact;
    Traced__SourceConfig source = TRACED__SOURCE_CONFIG__INIT;
    source.name = PERFETTO_FTRACE;
    source.ftrace = &ftrace;
    struct perfetto_feed *feed = perfetto_feed_start(consumer, &source, recorder, threads, error);
    if (feed)
        NOTE(recorder->notes,
             "a Perfetto session has the trace buffer, so trace events come through Perfetto");
    string_list_free(&events);
    string_list_free(&categories);
    string_list_free(&apps);
    return feed;
}
