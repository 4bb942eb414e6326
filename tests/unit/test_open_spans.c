#include "daemon/recorder/triggers/open_spans.h"
#include "tests/unit/unit.h"

static void add_start(void *sum, const struct timed_span *span)
{
    *(uint64_t *)sum += span->start_ns;
}

// Through Perfetto, a gap comes before the events that other CPUs had during it.
UNIT_TEST(a_slice_that_begins_in_a_gap_is_not_taken_for_stuck)
{
    uint64_t starts = 0;
    struct open_spans *spans = open_spans_new(add_start, &starts);
    open_spans_take(spans,
                    &(struct trace_event){100, TRACE_KIND(GAP),
                                          .gap = {.sources = SOURCE_BIT(SOURCE_MARKERS), .length_ns = 100}});
    open_spans_take(spans, &(struct trace_event){150, TRACE_KIND(SLICE_BEGIN), .tid = 7, .name = "inside"});
    open_spans_take(spans, &(struct trace_event){250, TRACE_KIND(SLICE_BEGIN), .tid = 8, .name = "after"});
    open_spans_visit(spans, 1000);
    assert_int_equal(starts, 250);
    open_spans_free(spans);
}

UNIT_MAIN(cmocka_unit_test(a_slice_that_begins_in_a_gap_is_not_taken_for_stuck))
