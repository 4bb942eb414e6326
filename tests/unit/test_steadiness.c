// When looks at a frame's callers may be believed.
#include "daemon/recorder/sampling/steadiness.h"

#include "tests/unit/unit.h"

struct story {
    struct steadiness steadiness;
    uint32_t number;
};

// Returns the last of the looks.
static struct look see(struct story *story, uint64_t answer, unsigned times)
{
    struct look look = {0};
    while (times-- > 0)
        look = steadiness_add(&story->steadiness, answer, (struct moment){++story->number, .is_fresh = true});
    return look;
}

static bool confirms(const struct story *story, struct look look)
{
    return steadiness_confirms(&story->steadiness, look, false);
}

UNIT_TEST(one_answer_needs_many_looks_or_other_evidence)
{
    struct story story = {0};
    struct look look = see(&story, 1, 2);
    assert_false(confirms(&story, look));
    assert_true(steadiness_confirms(&story.steadiness, look, true));
    see(&story, 1, CONSTANT_RUN);
    assert_true(confirms(&story, look));
}

UNIT_TEST(of_long_runs_only_the_first_look_after_a_change_is_doubted)
{
    struct story story = {0};
    struct look before = see(&story, 1, STEADY_RUN), change = see(&story, 2, 1), after = see(&story, 2, 1);
    assert_true(confirms(&story, before));
    assert_false(confirms(&story, after));
    see(&story, 2, STEADY_RUN);
    assert_true(confirms(&story, after));
    assert_false(steadiness_confirms(&story.steadiness, change, true));
}

UNIT_TEST(a_short_run_speaks_against_earlier_and_later_looks)
{
    struct story story = {0};
    struct look earlier = see(&story, 1, 100);
    see(&story, 2, STEADY_RUN - 1);
    struct look later = see(&story, 1, 100);
    assert_false(confirms(&story, earlier));
    assert_false(confirms(&story, later));
}

UNIT_TEST(a_short_first_run_speaks_only_against_itself)
{
    struct story story = {0};
    struct look first = see(&story, 1, 3), second = see(&story, 2, STEADY_RUN);
    assert_false(confirms(&story, first));
    assert_true(confirms(&story, second));
}

UNIT_TEST(what_is_never_there_twice_in_a_row_may_be_dead)
{
    struct story story = {0};
    struct look look;
    for (int i = 0; i < 100; i++, story.number++)
        look = see(&story, 1, 1);
    assert_false(steadiness_confirms(&story.steadiness, look, true));
    steadiness_add(&story.steadiness, 1, (struct moment){++story.number, .is_exact = true, .is_fresh = true});
    assert_true(confirms(&story, look));
}

UNIT_TEST(looks_at_one_state_of_memory_count_once)
{
    struct story story = {0};
    struct look look = see(&story, 1, 1);
    for (int i = 0; i < 100; i++)
        look = steadiness_add(&story.steadiness, 1, (struct moment){.number = ++story.number});
    assert_false(steadiness_confirms(&story.steadiness, look, true));
}

UNIT_MAIN(cmocka_unit_test(one_answer_needs_many_looks_or_other_evidence),
          cmocka_unit_test(of_long_runs_only_the_first_look_after_a_change_is_doubted),
          cmocka_unit_test(a_short_run_speaks_against_earlier_and_later_looks),
          cmocka_unit_test(a_short_first_run_speaks_only_against_itself),
          cmocka_unit_test(what_is_never_there_twice_in_a_row_may_be_dead),
          cmocka_unit_test(looks_at_one_state_of_memory_count_once))
