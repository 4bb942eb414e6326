// The `heap` source for a command: samples what common/recording/heap_signals.h describes. It keeps nothing
// of an allocation, since a reader pairs each with its free.
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <math.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/recording/heap_signals.h"
#include "daemon/recorder/code/module.h"
#include "daemon/recorder/sampling/sampler.h"

#define SLOWEST_LOAD_NS NS_PER_SECOND

// One in which the library has not yet spoken.
struct silent_program {
    char name[TASK_NAME_SIZE];
    uint64_t began_ns;
    bool is_loading; // the dynamic linker is there, and has not passed the library over
    bool has_library;
};

struct heap {
    struct sampler sampler;
    struct map silent;        // by pid, struct silent_program
    struct map thread_counts; // by pid
};

static bool add_event(struct sampler *sampler, enum heap_word word, struct error *error)
{
    struct sampled_event event = {.type.name = "the heap",
                                  .attributes = perf_event_attributes(PERF_TYPE_BREAKPOINT, 0)};
    struct perf_event_attr *attributes = &event.attributes;
    attributes->bp_type = HW_BREAKPOINT_W;
    attributes->bp_addr = HEAP_SIGNAL_PAGE + word * sizeof(uint64_t);
    attributes->bp_len = sizeof(uint64_t);
    attributes->sample_period = 1;
    attributes->exclude_callchain_kernel = 1;
    if (word == HEAP_WORD_ALLOCATED)
        events_set_call_graph(attributes, sampler->recorder->config->spec);
    attributes->sample_type |= PERF_SAMPLE_REGS_USER;
    attributes->sample_regs_user = arch_perf_register_mask(NATIVE_ARCH);
    VEC_PUSH(&sampler->events, event);
    if (perf_event_allowed(*attributes, 0))
        return true;
    if (errno != EACCES && errno != EPERM)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "heap needs two hardware watchpoints, and this machine has none");
    perf_event_explain(error, event.type.name, sampler->target_name);
    return false;
}

static bool keep_all(struct sampler *sampler, struct pending_record *pending)
{
    (void)sampler, (void)pending;
    return true;
}

static void end_silence(struct heap *heap, pid_t pid)
{
    free((void *)map_get(&heap->silent, pid));
    map_remove(&heap->silent, pid);
}

// A program that is killed while it is being loaded, or outlives the recording then, has allocated nothing.
static void note_silence(const struct heap *heap, const struct silent_program *program, uint64_t now_ns)
{
    if (program->is_loading && now_ns < program->began_ns + SLOWEST_LOAD_NS)
        return;
    NOTE_PROBLEM(
        heap->sampler.recorder->notes,
        "the allocations of %s are missing, since it did not load perfd's library: it is static, 32-bit "
        "or setuid, or was run without LD_PRELOAD",
        program->name);
}

static void add_free(const struct heap *heap, const struct perf_record *record, uint64_t address)
{
    stream_add_trace(heap->sampler.recorder->stream,
                     &(struct trace_event){record->time, TRACE_KIND(FREE), TRACE_NO_CPU, record->tid,
                                           .free = {.pid = record->pid, .address = (int64_t)address}});
}

static struct silent_program *silent_program_of(const struct heap *heap, pid_t pid)
{
    return (struct silent_program *)map_get(&heap->silent, pid);
}

static void begin_program(struct heap *heap, const struct perf_record *record)
{
    struct silent_program *program = NEW(struct silent_program);
    *program = (struct silent_program){.began_ns = record->time};
    memcpy(program->name, record->rename.name, sizeof program->name);
    map_put(&heap->silent, record->pid, (uintptr_t)program);
}

// What is preloaded is the first library that the dynamic linker maps.
static void follow_loading(struct silent_program *program, const char *path)
{
    if (!program || program->has_library || *path != '/')
        return;
    program->has_library = strstr(path, "/" HEAP_LIBRARY);
    program->is_loading = program->has_library || strstr(path, "/ld-linux");
}

static void end_program(struct heap *heap, const struct perf_record *record)
{
    const struct silent_program *program = silent_program_of(heap, record->pid);
    if (program)
        note_silence(heap, program, record->time);
    end_silence(heap, record->pid);
}

// A process can outlive its first thread.
static void follow_programs(struct heap *heap, const struct perf_record *record)
{
    uintptr_t threads = map_get(&heap->thread_counts, record->pid);
    if (record->type == PERF_RECORD_COMM && record->rename.by_exec) {
        end_program(heap, record);
        begin_program(heap, record);
        map_put(&heap->thread_counts, record->pid, 1);
        add_free(heap, record, 0);
    } else if (record->type == PERF_RECORD_FORK) {
        map_put(&heap->thread_counts, record->pid, record->pid == record->tid ? 1 : threads + 1);
    } else if (record->type == PERF_RECORD_EXIT && threads > 1) {
        map_put(&heap->thread_counts, record->pid, threads - 1);
    } else if (record->type == PERF_RECORD_EXIT && threads) {
        map_remove(&heap->thread_counts, record->pid);
        end_program(heap, record);
        stream_add_trace(heap->sampler.recorder->stream,
                         &(struct trace_event){record->time, TRACE_KIND(ENDED), TRACE_NO_CPU, record->pid,
                                               .ended.whole_process = true});
    }
}

static void take_news(struct heap *heap, const struct perf_record *record, uint64_t address,
                      enum heap_news news)
{
    const struct recorder *recorder = heap->sampler.recorder;
    const struct silent_program *program = silent_program_of(heap, record->pid);
    if (news == HEAP_FREED && address)
        add_free(heap, record, address);
    else if (news == HEAP_TABLE_FULL)
        NOTE_PROBLEM(recorder->notes,
                     "some allocations are missing, since too many of those sampled were live");
    else if (news == HEAP_OWN_ALLOCATOR)
        NOTE_PROBLEM(recorder->notes, "allocations of %s are missing, since it has an allocator of its own",
                     program ? program->name : "a program");
    if (news == HEAP_WATCHING || news == HEAP_OWN_ALLOCATOR)
        end_silence(heap, record->pid);
}

// An allocation's size, over the chance that it was sampled.
static uint64_t weight_of(uint64_t size, unsigned halvings)
{
    return (uint64_t)((double)size / -expm1(-(double)size / HEAP_MEAN_DISTANCE) + 0.5) << halvings;
}

static bool take(void *context, struct thread *thread, const struct pending_record *pending)
{
    struct heap *heap = context;
    const struct perf_record *record = &pending->record;
    follow_programs(heap, record);
    if (record->type == PERF_RECORD_MMAP2 && pending->module)
        follow_loading(silent_program_of(heap, record->pid), module_path(pending->module));
    if (record->type != PERF_RECORD_SAMPLE || !record->sample.registers)
        return true;
    // The three are the first in DWARF's order, on x86-64 as on arm64.
    uint64_t registers[MAX_REGISTERS];
    arch_read_perf_registers(NATIVE_ARCH, record->sample.is_32_bit, record->sample.registers, registers);
    uint64_t address = registers[0], size = registers[1];
    uint32_t detail = registers[2];
    if (registers[2] >> 32 != HEAP_SIGNAL_MAGIC)
        return true;
    if (pending->event == HEAP_WORD_OTHER) {
        take_news(heap, record, address, detail);
        return true;
    }
    if (!address || !size || size >> 48 || detail > HEAP_MOST_HALVINGS || size << detail >> 48)
        return true;
    struct stream_sample sample = {record->time,        weight_of(size, detail), thread,
                                   .cpu = pending->cpu, .address = address,      .size = size};
    if (!pipeline_walk(heap->sampler.pipeline, &record->sample, &sample))
        return false;
    stream_add_sample(heap->sampler.recorder->stream, &sample);
    return true;
}

static bool start(void *state, struct recorder *recorder, struct error *error)
{
    struct sampler *sampler = state;
    const Perfd__Spec *spec = recorder->config->spec;
    if (!spec->command[0])
        return FAIL(
            error, ERROR_UNSUPPORTED,
            "heap cannot be recorded of a program that is already running; have perfctl run it, as in "
            "'perfctl record --sources heap -- COMMAND'");
    Perfd__Event event = PERFD__EVENT__INIT;
    event.name = "allocated";
    event.unit = "bytes";
    event.period = HEAP_MEAN_DISTANCE;
    event.kernel = true;
    event.position = MAX(spec->n_events, 1) + 1;
    event.heap = HEAP_EVENT(ALLOCATED);
    stream_add_event(recorder->stream, &event);
    return sampler_find_target(sampler, recorder, error) && add_event(sampler, HEAP_WORD_ALLOCATED, error) &&
           add_event(sampler, HEAP_WORD_OTHER, error) && sampler_attach(sampler, keep_all, take, error) &&
           sampler_go(sampler, error);
}

static bool stop(void *state)
{
    struct heap *heap = state;
    bool target_lives = sampler_stop(state);
    MAP_EACH (struct silent_program, program, &heap->silent)
        note_silence(heap, program, monotonic_ns());
    return target_lives;
}

static void close_heap(void *state)
{
    struct heap *heap = state;
    sampler_close(&heap->sampler);
    map_free_with_values(&heap->silent);
    map_free(&heap->thread_counts);
}

const struct driver heap_driver = {
    .state_size = sizeof(struct heap),
    .start = start,
    .prepare_wait = sampler_prepare_wait,
    .work = sampler_work,
    .stop = stop,
    .close = close_heap,
    .settle = sampler_settle,
    .real_time = true,
};
