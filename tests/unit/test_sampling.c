// What a kernel can send that no machine of the tests' sends on demand.
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/platform/perf_record.h"
#include "daemon/recorder/sources/stacks/coverage.h"
#include "tests/unit/unit.h"

UNIT_TEST(cycles_that_stand_still_while_the_target_runs_are_a_problem)
{
    struct sampled_event cycles = {.type.name = "cpu-cycles",
                                   .attributes = {.freq = 1, .sample_freq = 10000}};
    pid_t self = getpid();
    const event_list events = {.items = &cycles, .count = 1};
    const pid_list processes = {.items = &self, .count = 1};
    struct coverage coverage;
    note_list notes = {0};
    coverage_begin(&coverage, &events, &processes, false);
    while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < coverage.cpu_ns_at_start + 20 * NS_PER_MS)
        continue;

    coverage_judge(&coverage, 0, 1000, &notes);
    assert_int_equal(notes.count, 0);
    coverage_judge(&coverage, 0, 0, &notes);
    assert_true(notes.count == 1 && notes.items[0].problem && strstr(notes.items[0].text, "counted nothing"));
    notes_free(&notes);
    coverage_free(&coverage);
}

UNIT_TEST(a_sample_of_an_exiting_task_has_no_pid_registers_or_stack)
{
    struct perf_event_attr attributes = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = 0xff;
    attributes.sample_stack_user = 4096;
    struct {
        struct perf_event_header header;
        uint64_t id, ip;
        pid_t pid, tid;
        uint64_t time, abi, stack_size;
    } raw = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, sizeof raw},
             1,
             0x1000,
             -1,
             -1,
             7,
             PERF_SAMPLE_REGS_ABI_NONE,
             0};

    struct perf_record record;
    assert_true(perf_record_parse_sample(&raw.header, &attributes, &record));
    assert_true(record.pid == -1 && record.time == 7 && record.sample.ip == 0x1000);
    assert_true(!record.sample.registers && record.sample.stack_size == 0);
    raw.abi = PERF_SAMPLE_REGS_ABI_64;
    assert_false(perf_record_parse_sample(&raw.header, &attributes, &record));
}

UNIT_MAIN(cmocka_unit_test(cycles_that_stand_still_while_the_target_runs_are_a_problem),
          cmocka_unit_test(a_sample_of_an_exiting_task_has_no_pid_registers_or_stack))
