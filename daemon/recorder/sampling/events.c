#include "daemon/recorder/sampling/events.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/base/clock.h"
#include "common/base/environment.h"

enum {
    // The kernel's timers go no faster, though it would weigh each sample as if they did.
    MIN_CLOCK_PERIOD_NS = 10000,

    // A buffer must bridge the time that its reader is kept off the CPU. A sample takes the whole copy size
    // in it, so at high rates the margin gives way to the cost in locked memory.
    WANTED_BUFFER_MS = 128,
    NEEDED_BUFFER_MS = 16,
    MIN_BUFFER_SIZE = 256 << 10,
    USUAL_BUFFER_SIZE = 4 << 20,
    MAX_BUFFER_SIZE = 32 << 20,
    SAMPLE_SIZE_WITHOUT_STACK = 400,
    // For an event whose rate cannot be known beforehand.
    ASSUMED_RATE = 4000,
};

// A whole number of samples a second is still in step with a timer of one second. Of all fractions, this one
// spreads the samples over such a timer's cycle most evenly.
#define GOLDEN_FRACTION 0.381966

const struct arch *events_arm_kernel(void)
{
    static const struct arch *kernel;
    struct utsname machine;
    // An arm64 kernel calls itself armv8l to a program with a 32-bit personality.
    if (!kernel)
        kernel = uname(&machine) == 0 &&
                         (strcmp(machine.machine, "aarch64") == 0 || strcmp(machine.machine, "armv8l") == 0)
                     ? &arch_arm64
                     : &arch_arm;
    return kernel;
}

void events_set_call_graph(struct perf_event_attr *attributes, const Perfd__Spec *spec)
{
    if (spec->call_graph != PERFD__CALL_GRAPH__CALL_GRAPH_NONE)
        attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_DWARF) {
        attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        // Only the kernel's walk of frame pointers can follow Go from one stack to another.
        attributes->exclude_callchain_user = !arch_is_x86(NATIVE_ARCH);
        attributes->sample_regs_user = arch_perf_register_mask(NATIVE_ARCH);
        attributes->sample_stack_user = spec->stack_bytes;
    }
}

static void set_frequency(struct sampled_event *event, const Perfd__Spec *spec, note_list *notes)
{
    uint32_t wanted = spec->frequency ? spec->frequency : DEFAULT_FREQUENCY;
    uint32_t limit = MIN(perf_event_max_frequency(), NS_PER_SECOND / MIN_CLOCK_PERIOD_NS);
    // The kernel's limit is a round number, so the default stays as far below it as below 1,000.
    event->frequency = wanted <= limit ? wanted : spec->frequency ? limit : MAX(limit * wanted / 1000, 1);
    if (wanted > limit)
        NOTE(notes, "sampling at %u Hz, not %u: the kernel's limit is %u (kernel.perf_event_max_sample_rate)",
             event->frequency, wanted, limit);
    if (!spec->frequency && event_is_clock(&event->type)) {
        event->attributes.sample_period = (uint64_t)(NS_PER_SECOND / (event->frequency + GOLDEN_FRACTION));
    } else {
        event->attributes.freq = 1;
        event->attributes.sample_freq = event->frequency;
    }
}

static void set_rate(struct sampled_event *event, const Perfd__Spec *spec, note_list *notes)
{
    struct perf_event_attr *attributes = &event->attributes;
    bool every_hit = event->type.type == PERF_TYPE_TRACEPOINT && !spec->frequency;
    if (spec->period || every_hit) {
        attributes->sample_period = MAX(spec->period, event_is_clock(&event->type) ? MIN_CLOCK_PERIOD_NS : 1);
        if (spec->period && attributes->sample_period != spec->period)
            NOTE(notes, "%s is sampled every %d ns, the kernel's shortest period, not every %" PRIu64,
                 event->type.name, MIN_CLOCK_PERIOD_NS, spec->period);
    } else {
        set_frequency(event, spec, notes);
    }
    // Asking for the period makes the kernel sample every software event, whatever period was set.
    if (attributes->freq || attributes->sample_period == 1)
        attributes->sample_type |= PERF_SAMPLE_PERIOD;
}

static bool is_refusal(int cause)
{
    return cause == EACCES || cause == EPERM;
}

// Trying on this process tells what the event itself needs, apart from rights over the target.
static bool prepare_event(struct sampled_event *event, const char *name, const Perfd__Spec *spec,
                          const char *target_name, note_list *notes, struct error *error)
{
    if (!event_parse(name, &event->type, error) || !event_resolve(&event->type, error))
        return false;
    struct perf_event_attr *attributes = &event->attributes;
    *attributes = perf_event_attributes(event->type.type, event->type.config);
    attributes->exclude_kernel = attributes->exclude_callchain_kernel = event->type.user_only;
    attributes->exclude_user = event->type.kernel_only;
    attributes->exclude_idle = event_is_clock(&event->type);
    events_set_call_graph(attributes, spec);
    set_rate(event, spec, notes);
    if (perf_event_allowed(*attributes, 0))
        return true;

    attributes->exclude_kernel = attributes->exclude_callchain_kernel = 1;
    if (!is_refusal(errno) || event_needs_kernel(&event->type) || !perf_event_allowed(*attributes, 0)) {
        perf_event_explain(error, event->type.name, target_name);
        return false;
    }
    NOTE(notes, "permission to sample the kernel was refused, so it is left out; %s", advice_on_rights());
    return true;
}

static bool prepare_default_event(struct sampled_event *event, const Perfd__Spec *spec,
                                  const char *target_name, note_list *notes, struct error *error)
{
    if (prepare_event(event, "cpu-cycles", spec, target_name, notes, error))
        return true;
    if (!prepare_event(event, "cpu-clock", spec, target_name, notes, error))
        return false;
    NOTE(notes, "this machine has no PMU that can sample cpu-cycles, so the event is cpu-clock");
    return true;
}

bool events_prepare(event_list *events, const Perfd__RecorderConfig *config, const char *target_name,
                    note_list *notes, struct error *error)
{
    const Perfd__Spec *spec = config->spec;
    for (size_t i = 0; i < MAX(config->n_event_positions, 1); i++) {
        struct sampled_event event = {.position = config->n_event_positions ? config->event_positions[i] : 0};
        if (event.position < spec->n_events
                ? !prepare_event(&event, spec->events[event.position], spec, target_name, notes, error)
                : !prepare_default_event(&event, spec, target_name, notes, error))
            return false;
        VEC_PUSH(events, event);
    }
    return true;
}

Perfd__Event events_describe(const struct sampled_event *event)
{
    Perfd__Event description = PERFD__EVENT__INIT;
    description.name = (char *)event->type.name;
    description.unit = (char *)event->type.unit;
    description.frequency = event->frequency;
    description.period = event->frequency ? 0 : event->attributes.sample_period;
    description.kernel = !event->attributes.exclude_kernel;
    description.position = event->position;
    return description;
}

unsigned events_buffer_kinds(const event_list *events)
{
    unsigned kinds = 1 << BUFFER_TASKS;
    VEC_EACH (event, events)
        kinds |= 1 << event->buffer;
    return kinds;
}

uint64_t events_rate(const struct sampled_event *event)
{
    const struct perf_event_attr *attributes = &event->attributes;
    return attributes->freq               ? attributes->sample_freq
           : event_is_clock(&event->type) ? NS_PER_SECOND / attributes->sample_period
                                          : 0;
}

size_t events_buffer_size(const event_list *events)
{
    uint64_t bytes_per_second = 0;
    VEC_EACH (event, events) {
        const struct perf_event_attr *attributes = &event->attributes;
        uint64_t rate = events_rate(event) ? events_rate(event) : ASSUMED_RATE;
        // A record's size is 16 bits, and the kernel trims the stack to fit.
        bytes_per_second += rate * MIN(attributes->sample_stack_user + SAMPLE_SIZE_WITHOUT_STACK, UINT16_MAX);
    }
    uint64_t size = MAX(MIN(bytes_per_second * WANTED_BUFFER_MS / 1000, USUAL_BUFFER_SIZE), MIN_BUFFER_SIZE);
    return MIN(MAX(size, bytes_per_second * NEEDED_BUFFER_MS / 1000), MAX_BUFFER_SIZE);
}
