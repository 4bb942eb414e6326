#include <string.h>

#include "daemon/recorder/sampling/backlog.h"
#include "daemon/recorder/sampling/events.h"
#include "tests/unit/unit.h"

enum {
    THREADS = 40,
    MEMORY = 100 << 10,
    LARGEST_COPY = 65528,
    SAMPLES = 3000,
};

// Threads that each change a few bytes of their stack between samples. The same seed gives the same samples.
struct world {
    unsigned seed;
    uint64_t registers[MAX_REGISTERS];
    uint8_t memory[THREADS][MEMORY];
};

static struct pending_record next_sample(struct world *world, unsigned threads)
{
    pid_t tid = (pid_t)(rand_r(&world->seed) % threads);
    size_t sp = rand_r(&world->seed) % (MEMORY - LARGEST_COPY),
           size = rand_r(&world->seed) % (LARGEST_COPY + 1);
    for (int i = 0; i < 3; i++)
        world->memory[tid][rand_r(&world->seed) % MEMORY] = rand_r(&world->seed);
    for (size_t i = 0; i < MAX_REGISTERS; i++)
        world->registers[i] = sp;
    return (struct pending_record){.record = {.type = PERF_RECORD_SAMPLE,
                                              .tid = tid,
                                              .sample = {.registers = world->registers,
                                                         .register_count = MAX_REGISTERS,
                                                         .stack = world->memory[tid] + sp,
                                                         .stack_size = size}}};
}

static void expect_next(struct backlog *backlog, struct world *world, unsigned threads)
{
    struct perf_sample expected = next_sample(world, threads).record.sample;
    const struct perf_sample *found = &backlog_peek(backlog)->record.sample;
    assert_int_equal(found->stack_size, expected.stack_size);
    assert_true(memcmp(found->stack, expected.stack, expected.stack_size) == 0);
    backlog_pop(backlog);
}

// Returns the most bytes that it held.
static size_t pass_through(unsigned threads)
{
    struct world *before = NEW(struct world), *after = NEW(struct world);
    struct backlog backlog = {0};
    size_t most = 0;
    for (int i = 0; i < SAMPLES; i++) {
        struct pending_record sample = next_sample(before, threads);
        assert_true(backlog_push(&backlog, &sample));
        most = MAX(most, backlog.bytes);
        if (i % 3 == 0)
            expect_next(&backlog, after, threads);
        while ((i == SAMPLES / 10 || i == SAMPLES - 1) && backlog_peek(&backlog))
            expect_next(&backlog, after, threads);
    }
    assert_int_equal(backlog.bytes, 0);
    free(before);
    free(after);
    return most;
}

UNIT_TEST(stacks_come_out_of_the_queue_as_they_went_in)
{
    pass_through(THREADS);
}

UNIT_TEST(a_long_queue_keeps_only_what_changed)
{
    assert_in_range(pass_through(2), 1, SAMPLES * LARGEST_COPY / 20);
}

UNIT_MAIN(cmocka_unit_test(stacks_come_out_of_the_queue_as_they_went_in),
          cmocka_unit_test(a_long_queue_keeps_only_what_changed))
