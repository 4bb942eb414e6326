// Works out how to sample each event that a recorder was given, within what this kernel allows.
#pragma once

#include "common/unwind/arch.h"
#include "daemon/platform/perf/event_names.h"
#include "daemon/platform/perf/perf_event.h"
#include "daemon/recorder/channel/notes.h"
#include "daemon/recorder/channel/recorder.pb-c.h"
#include "daemon/recorder/sampling/cpu_buffers.h"
#include "proto/recording.pb-c.h"

// The kernel's architecture, which numbers the registers in a sample.
#if defined(__x86_64__)
#define NATIVE_ARCH (&arch_x86_64)
#elif defined(__aarch64__)
#define NATIVE_ARCH (&arch_arm64)
#elif defined(__arm__)
#define NATIVE_ARCH (events_arm_kernel())
#else
#error "perfd records on x86-64, arm64 and arm"
#endif

// The 32-bit build also runs on a 64-bit kernel, and samples 64-bit programs there.
const struct arch *events_arm_kernel(void);

// Prime, so that it is in step with no round interval and no display's rate.
enum {
    DEFAULT_FREQUENCY = 997
};

struct sampled_event {
    struct event_type type;
    struct perf_event_attr attributes;
    uint32_t frequency; // 0 if a period was asked for
    uint32_t position;  // among the session's events
    enum buffer_kind buffer;
    const char *filter; // of a tracepoint, or NULL
    bool is_on_request; // only attachments_sample_thread opens it; it must be the last
};

typedef VEC(struct sampled_event) event_list;

// `target_name` is for errors, such as "process 12". Fallbacks and limits are noted.
bool events_prepare(event_list *events, const Perfd__RecorderConfig *config, const char *target_name,
                    note_list *notes, struct error *error);

// Asks for what the Spec's way of finding stacks needs.
void events_set_call_graph(struct perf_event_attr *attributes, const Perfd__Spec *spec);

// The result points into `event`.
Perfd__Event events_describe(const struct sampled_event *event);

// A bit for each kind of buffer that the events need.
unsigned events_buffer_kinds(const event_list *events);

// Samples a second of a running thread, or 0 if that cannot be known beforehand.
uint64_t events_rate(const struct sampled_event *event);

// The size of sample buffer that the events need on each CPU.
size_t events_buffer_size(const event_list *events);
