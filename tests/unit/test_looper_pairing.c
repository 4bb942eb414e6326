#include "common/base/clock.h"
#include "common/pairing/looper.h"
#include "common/perf_data/replay.h"
#include "tests/unit/unit.h"

enum {
    TID = 7,
    FUNCTION_BYTES = 16,
};

typedef VEC(struct paired_turn) turn_list;

static void keep_turn(void *turns, const struct paired_turn *turn)
{
    VEC_PUSH((turn_list *)turns, *turn);
}

// A sleep from simpleperf's samples. `stack` has a place in `names` for each frame, innermost first.
static void sleep_in(struct looper_pairing *pairing, const char *stack, uint64_t start_ms, uint64_t end_ms)
{
    static const char *const names[] = {"__epoll_pwait", "poll_once", "loop", "main", "fetch", "modal"};
    struct perf_code code = {.kind = PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        VEC_PUSH(&code.symbols.symbols,
                 ((struct symbol){i * FUNCTION_BYTES, FUNCTION_BYTES, .name = names[i]}));
    const struct perf_mapping mapping = {.end = COUNT_OF(names) * FUNCTION_BYTES, .code = &code};
    struct perf_thread thread = {.tid = TID};
    struct replay_item *item = NEW(struct replay_item);
    item->thread = &thread;
    item->time_ns = start_ms * NS_PER_MS;
    item->wait.ended_ns = end_ms * NS_PER_MS;
    item->end = PERFD__STACK_END__STACK_END_WHOLE;
    for (; *stack; stack++)
        item->frames[item->frame_count++] =
            (struct replay_frame){&mapping, (uint64_t)(*stack - '0') * FUNCTION_BYTES};
    struct trace_event polls[2];
    assert_int_equal(replay_infer_polls(item, polls), 2);
    looper_pairing_take(pairing, &polls[0]);
    looper_pairing_take(pairing, &polls[1]);
    free(item);
    symbol_table_free(&code.symbols);
}

static uint64_t longest_turn_ms(const char *inner_stack)
{
    turn_list turns = {0};
    struct looper_pairing *pairing = looper_pairing_new(keep_turn, &turns);
    for (uint64_t ms = 5; ms < 30; ms += 5)
        sleep_in(pairing, "0123", ms, ms + 4);
    sleep_in(pairing, inner_stack, 30, 1028);
    sleep_in(pairing, "0123", 1029, 1039);
    looper_pairing_finish(pairing, 1040 * NS_PER_MS);
    uint64_t longest_ns = 0;
    VEC_EACH (turn, &turns)
        longest_ns = MAX(longest_ns, turn->end_ns - turn->start_ns);
    VEC_FREE(&turns);
    return longest_ns / NS_PER_MS;
}

UNIT_TEST(simpleperfs_stacks_tell_a_wait_in_a_message_from_a_modal_loop)
{
    assert_int_equal(longest_turn_ms("0423"), 1000);
    assert_int_equal(longest_turn_ms("01423"), 1000);
    assert_int_equal(longest_turn_ms("012523"), 1);
}

static uint64_t pick(uint64_t *seed, uint64_t count)
{
    return unit_random(seed) % count;
}

// Whatever is taken for a wait, each moment between two polls is in exactly one turn.
UNIT_TEST(turns_cover_all_the_time_between_polls_once)
{
    for (uint64_t round = 0; round < 2000; round++) {
        uint64_t seed = round, now_ns = 1;
        turn_list turns = {0};
        VEC(uint64_t) exits = {0};
        struct looper_pairing *pairing = looper_pairing_new(keep_turn, &turns);
        struct poll_row row = {0};
        for (uint64_t polls = 1 + pick(&seed, 200); polls > 0; polls--) {
            if (pick(&seed, 4) == 0)
                row.site = (struct poll_site){pick(&seed, 4), 100000 - 600 * pick(&seed, 4)};
            row.had_events = pick(&seed, 2);
            struct trace_event event = poll_row_event(TRACE_KIND(POLL_ENTER), now_ns, 0, TID, row);
            looper_pairing_take(pairing, &event);
            now_ns += 1 + pick(&seed, 3 * NS_PER_MS);
            event = poll_row_event(TRACE_KIND(POLL_EXIT), now_ns, 0, TID, row);
            looper_pairing_take(pairing, &event);
            VEC_PUSH(&exits, now_ns);
            now_ns += 1 + pick(&seed, NS_PER_MS);
        }
        looper_pairing_finish(pairing, now_ns);

        size_t covered = 0;
        for (size_t i = 0; i < turns.count; i++) {
            const struct paired_turn *turn = &turns.items[i];
            assert_true(covered < exits.count && turn->start_ns == exits.items[covered]);
            assert_int_equal(turn->whole, i + 1 < turns.count);
            while (covered < exits.count && exits.items[covered] < turn->end_ns)
                covered++;
        }
        assert_int_equal(covered, exits.count);
        VEC_FREE(&turns);
        VEC_FREE(&exits);
    }
}

UNIT_MAIN(cmocka_unit_test(simpleperfs_stacks_tell_a_wait_in_a_message_from_a_modal_loop),
          cmocka_unit_test(turns_cover_all_the_time_between_polls_once))
