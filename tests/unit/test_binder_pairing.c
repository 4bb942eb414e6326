// Random traffic of nested, one-way and failing calls, whose true outcomes are known.
#include "common/base/vec.h"
#include "common/pairing/binder.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 200,
    CONVERSATIONS = 4,
    ROUNDS = 10,
    MAX_DEPTH = 4,
};

// The events' times are set when conversations are interleaved, so a call has the places of its own.
struct true_call {
    struct paired_call call;
    size_t sent, received, replied, ended;
    int times_reported;
};

struct traffic {
    uint64_t seed;
    VEC(struct trace_event) events;
    VEC(struct true_call) calls; // by code
    bool has_gaps;
    size_t finished;
};

static uint64_t below(struct traffic *traffic, uint64_t bound)
{
    return unit_random(&traffic->seed) % bound;
}

// Returns its place.
#define EMIT(traffic, name, thread, ...)                                                      \
    (VEC_PUSH(&(traffic)->events,                                                             \
              (struct trace_event){0, TRACE_KIND(name), 0, thread, .values = {__VA_ARGS__}}), \
     (traffic)->events.count - 1)

static void converse(struct traffic *traffic, uint32_t caller, uint32_t server, int depth)
{
    static const enum call_outcome outcomes[] = {CALL_COMPLETED, CALL_COMPLETED, CALL_ONE_WAY, CALL_FAILED};
    uint32_t code = traffic->calls.count, id = 2 * code + 1;
    struct true_call truth = {.call = {.caller_tid = caller,
                                       .server_tid = server,
                                       .bytes = below(traffic, 1000),
                                       .reply_bytes = -1,
                                       .outcome = outcomes[below(traffic, COUNT_OF(outcomes))]}};
    VEC_PUSH(&traffic->calls, truth);
    bool one_way = truth.call.outcome == CALL_ONE_WAY;
    truth.ended = truth.sent = EMIT(traffic, BINDER_SEND, caller, id, server, 0, false, one_way, code);
    (void)EMIT(traffic, BINDER_SIZE, caller, id, truth.call.bytes);
    truth.received = EMIT(traffic, BINDER_RECEIVE, server, id);
    while (!one_way && depth < MAX_DEPTH && below(traffic, 3) == 0)
        converse(traffic, server, caller, depth + 1);

    if (truth.call.outcome == CALL_FAILED) {
        truth.ended = EMIT(traffic, BINDER_FAILURE, caller, BINDER_FAILURE(FAILED));
    } else if (!one_way) {
        truth.call.reply_bytes = below(traffic, 1000);
        truth.replied = EMIT(traffic, BINDER_SEND, server, id + 1, caller, caller, true);
        (void)EMIT(traffic, BINDER_SIZE, server, id + 1, truth.call.reply_bytes);
        truth.ended = EMIT(traffic, BINDER_RECEIVE, caller, id + 1);
    }
    traffic->calls.items[code] = truth;
}

static void check_call(void *context, const struct paired_call *call)
{
    struct traffic *traffic = context;
    // A failure whose call was lost in a gap has no server.
    if (!call->server_pid && traffic->has_gaps)
        return;
    struct true_call *truth = &traffic->calls.items[call->code];
    const struct trace_event *events = traffic->events.items;
    assert_int_equal(truth->times_reported++, 0);
    assert_int_equal(call->caller_tid, truth->call.caller_tid);
    assert_int_equal(call->sent_ns, events[truth->sent].time_ns);
    if (traffic->has_gaps && (call->outcome == CALL_UNFINISHED || !call->received_ns))
        return;

    traffic->finished++;
    assert_int_equal(call->outcome, truth->call.outcome);
    assert_int_equal(call->server_tid, truth->call.server_tid);
    assert_int_equal(call->bytes, truth->call.bytes);
    assert_int_equal(call->reply_bytes, truth->call.reply_bytes);
    assert_int_equal(call->received_ns, events[truth->received].time_ns);
    assert_int_equal(call->replied_ns, truth->replied ? events[truth->replied].time_ns : 0);
    assert_int_equal(call->end_ns, events[truth->ended].time_ns);
}

// Each conversation has two threads of its own, and its events stay in order among the others'.
static void play(struct traffic *traffic)
{
    size_t next[CONVERSATIONS], end[CONVERSATIONS];
    for (uint32_t i = 0; i < CONVERSATIONS; i++) {
        next[i] = traffic->events.count;
        for (int round = 0; round < ROUNDS; round++)
            converse(traffic, 10 + 2 * i + round % 2, 11 + 2 * i - round % 2, 0);
        end[i] = traffic->events.count;
    }
    struct binder_pairing *pairing = binder_pairing_new((struct binder_listener){check_call, NULL, traffic});
    uint64_t now = 1, gap_end = 0;
    while (now <= traffic->events.count) {
        size_t i = below(traffic, CONVERSATIONS);
        if (next[i] == end[i])
            continue;
        if (traffic->has_gaps && now >= gap_end && below(traffic, 60) == 0) {
            gap_end = now + 1 + below(traffic, 8);
            binder_pairing_take(pairing, &(struct trace_event){now, TRACE_KIND(GAP),
                                                               .gap = {.sources = SOURCE_BIT(SOURCE_BINDER),
                                                                       .length_ns = gap_end - now}});
        }
        struct trace_event *event = &traffic->events.items[next[i]++];
        event->time_ns = now++;
        if (event->time_ns >= gap_end || below(traffic, 2))
            binder_pairing_take(pairing, event);
    }
    binder_pairing_finish(pairing, now);
}

// Returns the percentage of the calls that were paired.
static size_t play_all(bool has_gaps)
{
    size_t finished = 0, calls = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct traffic traffic = {seed, .has_gaps = has_gaps};
        play(&traffic);
        finished += traffic.finished;
        calls += traffic.calls.count;
        VEC_FREE(&traffic.events);
        VEC_FREE(&traffic.calls);
    }
    return 100 * finished / calls;
}

UNIT_TEST(every_call_is_reported_once_with_its_true_outcome)
{
    assert_int_equal(play_all(false), 100);
}

UNIT_TEST(lost_events_leave_calls_unfinished_and_never_wrong)
{
    assert_in_range(play_all(true), 40, 95);
}

UNIT_MAIN(cmocka_unit_test(every_call_is_reported_once_with_its_true_outcome),
          cmocka_unit_test(lost_events_leave_calls_unfinished_and_never_wrong))
