// The limits of a recorder and of the tracer that no target here can be made to pass, under caps on memory
// and CPU time.
#include <event2/buffer.h>
#include <event2/event.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/perfetto/decoder.h"
#include "common/recording/trace_columns.h"
#include "common/symbols/dex_file.h"
#include "daemon/recorder/code/art/jit_methods.h"
#include "daemon/recorder/sampling/backlog.h"
#include "daemon/tracer/subscriber.h"
#include "tests/unit/unit.h"
#include "tests/workloads/art_jit.h"

#define MIB (UINT64_C(1) << 20)

// Only a build with the sanitizers has it. They need terabytes of addresses.
__attribute__((weak)) void __asan_init(void); // NOLINT(bugprone-reserved-identifier)

static void cap_at(rlim_t megabytes)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){__asan_init ? 50 : 5, RLIM_INFINITY});
    if (!__asan_init)
        setrlimit(RLIMIT_DATA, &(struct rlimit){megabytes * MIB, RLIM_INFINITY});
}

UNIT_TEST(a_full_queue_refuses_samples_and_still_takes_a_fork)
{
    cap_at(64);
    static const uint8_t stack[60000];
    struct pending_record sample = {
        .record = {.type = PERF_RECORD_SAMPLE, .sample = {.stack = stack, .stack_size = sizeof stack}}};
    struct backlog backlog = {0};
    while (backlog_push(&backlog, &sample))
        continue;
    assert_in_range(backlog.bytes, 48 * MIB - sizeof stack, 48 * MIB + sizeof stack);
    assert_true(backlog_push(&backlog, &(struct pending_record){.record.type = PERF_RECORD_FORK}));
    backlog_clear(&backlog);
}

UNIT_TEST(trace_records_past_a_sources_room_become_a_gap_and_spare_other_sources)
{
    cap_at(64);
    static const uint8_t text[1024 - sizeof(struct wire_header)];
    const uint64_t sent = 100000, fitting = 8 * MIB / 1024;
    struct event_base *loop = event_base_new();
    struct subscriber subscriber = {.socket = bufferevent_socket_new(loop, -1, 0),
                                    .sources = ftrace_sources()};
    struct ftrace_record record = {.bytes = text, .size = sizeof text};
    while (++record.time_ns <= sent)
        subscriber_send_record(&subscriber, TRACEPOINT_MARKER, &record);
    subscriber_send_record(&subscriber, TRACEPOINT_SWITCH, &record);
    subscriber_settle(&subscriber);

    struct evbuffer *queue = bufferevent_get_output(subscriber.socket);
    struct wire_gap gap;
    size_t gap_start = (fitting + 1) * 1024 + sizeof(struct wire_header);
    assert_int_equal(evbuffer_get_length(queue), gap_start + sizeof gap);
    memcpy(&gap, evbuffer_pullup(queue, -1) + gap_start, sizeof gap);
    assert_int_equal(gap.sources, SOURCE_BIT(SOURCE_MARKERS));
    assert_int_equal(gap.loss.count, sent - fitting);
    assert_true(gap.loss.first_ns == fitting + 1 && gap.loss.last_ns == sent);
    bufferevent_free(subscriber.socket);
    event_base_free(loop);
}

UNIT_TEST(a_long_text_is_cut)
{
    cap_at(64);
    char *text = xasprintf("%*s", 1000000, "x");
    struct trace_columns columns = {0};
    trace_columns_add(&columns, &(struct trace_event){.kind = TRACE_KIND(INSTANT), .name = text});
    assert_int_equal(columns.text_table.items[0].len, 4096);
    trace_columns_free(&columns);
    free(text);
}

static bool read_own(__attribute__((unused)) void *context, uint64_t address, void *bytes, size_t size)
{
    return memcpy(bytes, (void *)(uintptr_t)address, size);
}

static const struct memory_reader own = {read_own, NULL};

UNIT_TEST(a_list_of_art_with_one_entry_too_many_is_malformed)
{
    cap_at(64);
    const size_t limit = 262144;
    struct jit_entry *entries = xcalloc(limit + 1, sizeof *entries);
    for (size_t i = 0; i <= limit; i++)
        entries[i] = (struct jit_entry){i < limit ? &entries[i + 1] : NULL, .size = 1};
    struct jit_descriptor list = {.version = 1, .first = entries + 1, .magic = "Android2"};
    struct art_descriptor descriptor = {&own, (uintptr_t)&list, EM_X86_64};
    struct art_list found = {0};
    assert_int_equal(art_list_read(&descriptor, &found), ART_READ);
    assert_int_equal(found.entries.count, limit);
    list.first = entries;
    assert_int_equal(art_list_read(&descriptor, &found), ART_MALFORMED);
    VEC_FREE(&found.entries);
    free(entries);
}

// Returns how many of the methods, each in an image of that size, have their names.
static size_t name_padded_methods(size_t count, size_t image_size, const char **fault)
{
    struct jit_descriptor list = {.version = 1, .magic = "Android2"};
    VEC(struct jit_entry *) entries = {0};
    for (size_t i = 1; i <= count; i++) {
        struct jit_entry *entry = publish(&list, &(struct method){i << 8, 32, 8, "a.A.run"}, 1, false);
        VEC_PUSH(&entries, entry);
        entry->symfile = xreallocarray(entry->symfile, entry->size = image_size, 1);
    }
    struct jit_methods *methods = jit_methods_new((struct art_descriptor){&own, (uintptr_t)&list, EM_X86_64});
    uint64_t time = monotonic_ns();
    jit_methods_refresh(methods);
    size_t named = 0;
    for (size_t i = 1; i <= count; i++)
        named += jit_methods_find(methods, i << 8, time) != NULL;
    *fault = jit_methods_fault(methods);
    jit_methods_free(methods);
    VEC_EACH (entry, &entries)
        withdraw(&list, *entry);
    VEC_FREE(&entries);
    return named;
}

UNIT_TEST(jit_images_that_are_too_large_alone_or_together_lose_their_names)
{
    // The images that are read from take 200 MiB of it.
    cap_at(360);
    const char *fault;
    assert_int_equal(name_padded_methods(1, 4 * MIB, &fault), 1);
    assert_null(fault);
    assert_int_equal(name_padded_methods(1, 4 * MIB + 1, &fault), 0);
    assert_non_null(strstr(fault, "too large"));
    assert_in_range(name_padded_methods(50, 4 * MIB, &fault), 16, 33);
    assert_non_null(strstr(fault, "too large"));
}

UNIT_TEST(a_dex_file_that_is_too_large_is_not_copied)
{
    cap_at(64);
    struct error error;
    assert_null(dex_file_copy(&own, &(struct dex_place){.end = 128 * MIB + 1}, "x.dex", &error));
    assert_string_equal(error.message, "x.dex is a dex file of more than 128 MiB");
}

UNIT_TEST(days_of_a_live_sessions_clock_snapshots_take_no_memory)
{
    cap_at(16);
    enum {
        SNAPSHOTS = 1 << 20,
        TIME_AT = 7,
    };
    struct perfetto_decoder *decoder = perfetto_decoder_new((struct perfetto_listener){0});
    // A snapshot of the boot clock, with three bytes for its time.
    uint8_t packet[] = {0x32, 8, 0x0a, 6, 0x08, 6, 0x10, 0, 0, 0};
    for (uint32_t time = 1; time <= SNAPSHOTS; time++) {
        memcpy(packet + TIME_AT, (uint8_t[]){time | 0x80, time >> 7 | 0x80, time >> 14}, 3);
        perfetto_decoder_feed_packet(decoder, packet, sizeof packet);
        if (time % 64 == 0)
            assert_int_equal(perfetto_decoder_settle(decoder)->problems.count, 0);
    }
    assert_int_equal(perfetto_decoder_finish(decoder)->packets, SNAPSHOTS);
    perfetto_decoder_free(decoder);
}

UNIT_MAIN(cmocka_unit_test(days_of_a_live_sessions_clock_snapshots_take_no_memory),
          cmocka_unit_test(a_full_queue_refuses_samples_and_still_takes_a_fork),
          cmocka_unit_test(trace_records_past_a_sources_room_become_a_gap_and_spare_other_sources),
          cmocka_unit_test(a_long_text_is_cut),
          cmocka_unit_test(a_list_of_art_with_one_entry_too_many_is_malformed),
          cmocka_unit_test(jit_images_that_are_too_large_alone_or_together_lose_their_names),
          cmocka_unit_test(a_dex_file_that_is_too_large_is_not_copied))
