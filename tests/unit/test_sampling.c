// What sampling asks of the kernel, and what a kernel can send that no machine of the tests' sends on demand.
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/platform/perf/perf_record.h"
#include "daemon/recorder/sources/stacks/coverage.h"
#include "daemon/recorder/tasks/tasks.h"
#include "tests/unit/unit.h"

UNIT_TEST(cycles_that_stand_still_while_the_target_runs_are_a_problem)
{
    struct sampled_event cycles = {.type.name = "cpu-cycles", .frequency = 10000};
    pid_t self = getpid();
    const struct sampler sampler = {.events = {.items = &cycles, .count = 1},
                                    .target.processes = {.items = &self, .count = 1}};
    struct coverage coverage;
    note_list notes = {0};
    coverage_begin(&coverage, &sampler);
    while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < coverage.cpu_ns_at_start + 20 * NS_PER_MS)
        continue;

    coverage_judge_silence(&coverage, 0, 1000, &notes);
    assert_int_equal(notes.count, 0);
    coverage_judge_silence(&coverage, 0, 0, &notes);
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

// This process plays a parent that has forked and then execed by the time that /proc is read. Its own parent
// plays the child, which is still running the old program.
UNIT_TEST(mappings_that_proc_shows_are_not_backdated_over_a_fork)
{
    pid_t parent = getpid(), child = getppid();
    struct error error;
    note_list notes = {0};
    const struct loader loader = {.worker = worker_start("loader", &error)};
    struct tasks *tasks = tasks_new(&loader, &notes);
    uint64_t forked_ns = monotonic_ns() - 2;
    tasks_read_process(tasks, parent);
    uint64_t new_code = (uintptr_t)tasks_new;
    assert_non_null(address_space_find(&tasks_find_thread(tasks, parent, parent)->process->space, new_code));

    struct perf_record fork = {.type = PERF_RECORD_FORK, .pid = child, .tid = child, .time = forked_ns};
    struct perf_record exec = {.type = PERF_RECORD_COMM, .pid = parent, .tid = parent, .time = forked_ns + 1};
    fork.parent.pid = fork.parent.tid = parent;
    exec.rename.by_exec = true;
    tasks_apply(tasks, &fork, NULL);
    tasks_apply(tasks, &exec, NULL);
    while (!tasks_find_thread(tasks, child, child))
        worker_wait(loader.worker);

    struct thread *thread = tasks_find_thread(tasks, child, child);
    struct proc_stat stat;
    assert_true(proc_read_stat(child, child, &stat));
    assert_string_equal(thread->name, stat.name);
    assert_int_equal(thread->born_ns, forked_ns);
    assert_true(thread->process->space.mappings.count > 0);
    assert_null(address_space_find(&thread->process->space, new_code));
    worker_stop(loader.worker);
    tasks_free(tasks);
    notes_free(&notes);
}

UNIT_TEST(a_thread_whose_exit_was_lost_is_forgotten)
{
    const pid_t living = getpid(), gone = INT32_MAX;
    struct tasks *tasks = tasks_new(NULL, NULL);
    tasks_apply(tasks, &(struct perf_record){.type = PERF_RECORD_FORK, .pid = living, .tid = living}, NULL);
    tasks_apply(tasks, &(struct perf_record){.type = PERF_RECORD_FORK, .pid = living, .tid = gone}, NULL);
    tasks_doubt_all(tasks);
    // Its samples may still be waiting.
    tasks_sweep(tasks, monotonic_ns());
    assert_non_null(tasks_known_thread(tasks, gone));
    tasks_sweep(tasks, UINT64_MAX);
    assert_true(tasks_known_thread(tasks, living) && !tasks_known_thread(tasks, gone));
    tasks_free(tasks);
}

UNIT_TEST(a_buffer_is_sized_in_time_and_frame_pointers_copy_no_stack)
{
    Perfd__Spec spec = PERFD__SPEC__INIT;
    spec.stack_bytes = 32 << 10;
    spec.call_graph = PERFD__CALL_GRAPH__CALL_GRAPH_FP;
    struct sampled_event event = {.attributes = {.freq = 1}};
    events_set_call_graph(&event.attributes, &spec);
    assert_int_equal(event.attributes.sample_type, PERF_SAMPLE_CALLCHAIN);
    assert_false(event.attributes.exclude_callchain_user);

    spec.call_graph = PERFD__CALL_GRAPH__CALL_GRAPH_DWARF;
    events_set_call_graph(&event.attributes, &spec);
    for (uint64_t rate = 100; rate <= 51200; rate *= 2) {
        event.attributes.sample_freq = rate;
        uint64_t size = events_buffer_size(&(event_list){.items = &event, .count = 1});
        assert_true(size * 1000 / (rate * spec.stack_bytes) >= (rate < 1000 ? 128 : 16));
    }
}

UNIT_MAIN(cmocka_unit_test(a_thread_whose_exit_was_lost_is_forgotten),
          cmocka_unit_test(mappings_that_proc_shows_are_not_backdated_over_a_fork),
          cmocka_unit_test(a_buffer_is_sized_in_time_and_frame_pointers_copy_no_stack),
          cmocka_unit_test(cycles_that_stand_still_while_the_target_runs_are_a_problem),
          cmocka_unit_test(a_sample_of_an_exiting_task_has_no_pid_registers_or_stack))
