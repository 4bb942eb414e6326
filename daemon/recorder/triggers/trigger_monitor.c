#include "daemon/recorder/triggers/trigger_monitor.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/recording/marker.h"
#include "common/recording/memory_kill.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/recorder/channel/channel.h"
#include "daemon/recorder/targets/membership.h"
#include "daemon/recorder/triggers/open_spans.h"
#include "daemon/recorder/triggers/swap_watch.h"
#include "daemon/spec/ring_spec.h"

// Between looks for what is stuck, and between reports, so that a flood of triggers is not one of reports.
#define ROUND_NS (100 * NS_PER_MS)

struct report_job {
    struct job job;
    Perfd__RecorderTrigger report;
};

struct trigger_monitor {
    const Perfd__RecorderConfig *config;
    struct stream *stream;
    struct open_spans *spans;
    bool watches;             // the recorder has a source that can meet a rule
    struct swap_watch *swaps; // NULL without a looper rule
    uint64_t checked_ns;      // the time of the last round's look
    uint64_t started_boot_ns, next_round_ns, next_report_ns;
    struct report_job *unsent[MAX_TRIGGER_RULES];
    bool judges_frames_by_slices;              // the session has no frame timeline
    uint64_t latest_frames[MAX_TRIGGER_RULES]; // the pid and vsync id that last met each rule
};

// ---- Reports ----

static void send_report(struct job *job)
{
    channel_report_trigger(&((struct report_job *)job)->report);
}

static void free_report(struct job *job)
{
    free(((struct report_job *)job)->report.text);
    free(job);
}

static struct report_job *new_report(size_t rule, uint64_t time_ns, uint32_t tid)
{
    struct report_job *job = NEW(struct report_job);
    *job = (struct report_job){
        {.run = send_report, .finish = free_report},
        {PROTOBUF_C_MESSAGE_INIT(&perfd__recorder_trigger__descriptor), rule, .time_ns = time_ns, tid}};
    return job;
}

// Returns the report that needs its text, or NULL if the rule's has one already.
static Perfd__RecorderTrigger *meet(struct trigger_monitor *monitor, size_t rule, uint64_t time_ns,
                                    uint32_t tid)
{
    struct report_job **unsent = &monitor->unsent[rule];
    if (!*unsent)
        *unsent = new_report(rule, time_ns, tid);
    return (*unsent)->report.count++ ? NULL : &(*unsent)->report;
}

void trigger_monitor_finish(struct trigger_monitor *monitor)
{
    for (size_t rule = 0; rule < MAX_TRIGGER_RULES; rule++) {
        if (!monitor->unsent[rule])
            continue;
        text_repair_utf8(monitor->unsent[rule]->report.text);
        stream_submit(monitor->stream, &monitor->unsent[rule]->job);
        monitor->unsent[rule] = NULL;
        monitor->next_report_ns = monotonic_ns() + ROUND_NS;
    }
}

// ---- What takes too long ----

// The kernel cuts a thread's name short, and a rule may give it whole.
static bool is_on_thread(const Perfd__TriggerRule *rule, const struct span_owner *owner)
{
    return !rule->name[0] || strncmp(rule->name, owner->name, TASK_NAME_SIZE - 1) == 0 ||
           (strcmp(rule->name, "main") == 0 && owner->pid == owner->tid);
}

static bool is_about(const struct trigger_monitor *monitor, const Perfd__TriggerRule *rule,
                     const struct timed_span *span, const struct span_owner *owner)
{
    bool is_named = span->kind == TRIGGER_KIND(SLICE) ? marker_is_named(span->name, rule->name)
                                                      : is_on_thread(rule, owner);
    return is_named && (span->kind == TRIGGER_KIND(LOOPER) ||
                        membership_has(monitor->config, monitor->started_boot_ns, owner->pid, owner->tid));
}

static char *describe(const struct timed_span *span, const struct span_owner *owner)
{
    uint64_t ms = (span->end_ns - span->start_ns) / NS_PER_MS;
    if (span->kind == TRIGGER_KIND(FRAME))
        return xasprintf("a frame of process %d took %" PRIu64 " ms, going by its slices", owner->pid, ms);
    char *text = span->kind == TRIGGER_KIND(SLICE)
                     ? xasprintf("the slice '%s'", span->name)
                     : xstrdup(span->kind == TRIGGER_KIND(BINDER) ? "a binder call" : "a looper message");
    text_append(&text, " on %s (tid %" PRIu32 ") %s %" PRIu64 " ms",
                owner->pid == owner->tid ? "the main thread"
                : owner->name[0]         ? owner->name
                                         : "a thread",
                span->tid, span->has_ended ? "took" : "had not ended after", ms);
    return text;
}

static void judge(void *context, const struct timed_span *span)
{
    struct trigger_monitor *monitor = context;
    const Perfd__Spec *spec = monitor->config->spec;
    bool is_frame = span->kind == TRIGGER_KIND(FRAME);
    if (is_frame && !monitor->judges_frames_by_slices)
        return;
    for (size_t i = 0; i < spec->n_trigger_on; i++) {
        const Perfd__TriggerRule *rule = spec->trigger_on[i];
        uint64_t passed_ns = span->start_ns + rule->threshold_ns + (span->follows_swap ? SWAP_DELAY_NS : 0);
        if (rule->kind != span->kind || passed_ns > span->end_ns || passed_ns <= span->checked_ns)
            continue;
        struct span_owner owner = open_spans_owner(monitor->spans, span->tid);
        if (!is_about(monitor, rule, span, &owner))
            continue;
        // Reports count only the frames and slices that have ended.
        uint64_t time_ns = (is_frame || span->name) && span->has_ended ? span->end_ns + 1 : passed_ns;
        Perfd__RecorderTrigger *report =
            meet(monitor, i, MAX(time_ns, monitor->checked_ns), is_frame ? (uint32_t)owner.pid : span->tid);
        if (report)
            report->text = describe(span, &owner);
    }
}

// SurfaceFlinger makes up the start of a frame so late that it has forgotten its prediction, so such a one
// meets any rule. A frame has a row for each of its layers.
static void judge_timeline(struct trigger_monitor *monitor, const struct trace_event *frame)
{
    const Perfd__Spec *spec = monitor->config->spec;
    bool is_untimed = frame->frame.flags & FRAME_FLAG(PREDICTION_EXPIRED);
    uint64_t length_ns = MAX(frame->frame.length_ns, 0), key = map_pair(frame->tid, frame->frame.vsync_id);
    for (size_t i = 0; i < spec->n_trigger_on && !(frame->frame.flags & FRAME_FLAG(OF_DISPLAY)); i++) {
        const Perfd__TriggerRule *rule = spec->trigger_on[i];
        if (rule->kind != TRIGGER_KIND(FRAME) || (length_ns < rule->threshold_ns && !is_untimed) ||
            key == monitor->latest_frames[i] ||
            !membership_has(monitor->config, monitor->started_boot_ns, frame->tid, frame->tid))
            continue;
        monitor->latest_frames[i] = key;
        Perfd__RecorderTrigger *report =
            meet(monitor, i, MAX(frame->time_ns + length_ns + 1, monitor->checked_ns), frame->tid);
        if (report)
            report->text =
                is_untimed
                    ? xasprintf("a frame of process %" PRIu32 " was too late for Android to time", frame->tid)
                    : xasprintf("a frame of process %" PRIu32 " took %" PRIu64 " ms", frame->tid,
                                length_ns / NS_PER_MS);
    }
}

void trigger_monitor_notice_start(struct trigger_monitor *monitor, source_set sources)
{
    monitor->judges_frames_by_slices = !(sources & SOURCE_BIT(SOURCE_FRAMES));
}

uint64_t trigger_monitor_work(struct trigger_monitor *monitor)
{
    if (!monitor->watches)
        return UINT64_MAX;
    uint64_t now = monotonic_ns();
    if (now >= monitor->next_round_ns) {
        monitor->next_round_ns = now + ROUND_NS;
        uint64_t known_ns = stream_now(monitor->stream);
        open_spans_visit(monitor->spans, known_ns);
        monitor->checked_ns = known_ns;
        if (monitor->swaps)
            swap_watch_report(monitor->swaps);
    }
    if (now >= monitor->next_report_ns)
        trigger_monitor_finish(monitor);
    return monitor->next_round_ns;
}

// ---- Render loops ----

static void take_swap(void *monitor, uint32_t tid, uint64_t time_ns)
{
    open_spans_take_swap(((struct trigger_monitor *)monitor)->spans, tid, time_ns);
}

void trigger_monitor_notice_wait(struct trigger_monitor *monitor, const struct stream_sample *wait)
{
    if (monitor->swaps)
        swap_watch_take_wait(monitor->swaps, wait);
}

void trigger_monitor_notice_exit(struct trigger_monitor *monitor, uint32_t tid, uint64_t time_ns)
{
    open_spans_take(monitor->spans, &(struct trace_event){time_ns, TRACE_KIND(SWITCH_OUT), TRACE_NO_CPU, tid,
                                                          .switch_out.state = THREAD_STATE(DEAD)});
}

void trigger_monitor_notice_swaps(struct trigger_monitor *monitor, const Perfd__RecorderSwaps *report)
{
    if (monitor->swaps)
        swap_watch_take_report(monitor->swaps, report);
}

// ---- Memory ----

// A process must fall a tenth below the threshold before it can cross it again, since sizes waver.
void trigger_monitor_notice_memory(struct trigger_monitor *monitor, pid_t pid, const char *name,
                                   uint64_t bytes, uint32_t *rules_met)
{
    _Static_assert(MAX_TRIGGER_RULES <= 32, "each rule needs a bit");
    const Perfd__Spec *spec = monitor->config->spec;
    for (size_t i = 0; i < spec->n_trigger_on; i++) {
        uint64_t threshold = spec->trigger_on[i]->threshold_bytes;
        if (bytes < threshold - threshold / 10)
            *rules_met &= ~(1U << i);
        if (spec->trigger_on[i]->kind != TRIGGER_KIND(MEMORY) || bytes <= threshold || *rules_met & 1U << i)
            continue;
        *rules_met |= 1U << i;
        Perfd__RecorderTrigger *report = meet(monitor, i, monotonic_ns(), pid);
        if (report)
            report->text = xasprintf("%s (pid %d) held %.1f MiB, which is more than %.1f MiB", name, pid,
                                     (double)bytes / (1 << 20), (double)threshold / (1 << 20));
    }
}

// The death is seen by one recorder and the kill often by another, so the daemon puts them together.
static void report_kill(struct trigger_monitor *monitor, const struct trace_event *kill)
{
    pid_t pid = open_spans_owner(monitor->spans, kill->tid).pid;
    struct report_job *job = new_report(0, kill->time_ns, pid > 0 ? (uint32_t)pid : kill->tid);
    job->report.tells_of_kill = true;
    job->report.text = memory_kill_words(kill->killer, kill->killed.inferred);
    stream_submit(monitor->stream, &job->job);
}

// ---- Markers and deaths ----

static void take(void *context, const struct trace_event *event)
{
    struct trigger_monitor *monitor = context;
    const Perfd__Spec *spec = monitor->config->spec;
    open_spans_take(monitor->spans, event);
    if (monitor->swaps)
        swap_watch_take_event(monitor->swaps, event);
    if (event->kind == TRACE_KIND(ACTUAL_FRAME))
        judge_timeline(monitor, event);
    struct trace_event kill;
    if (memory_kill_read(event, &kill) && ring_spec_has_rule(spec, TRIGGER_KIND(DEATH)))
        report_kill(monitor, &kill);
    const struct trace_kind_facts *facts = trace_kind_facts(event->kind);
    for (size_t i = 0; facts && facts->fires_trigger && event->name && i < spec->n_trigger_on; i++) {
        Perfd__RecorderTrigger *report = ring_spec_matches_marker(spec->trigger_on[i], event->name)
                                             ? meet(monitor, i, event->time_ns, event->tid)
                                             : NULL;
        if (report)
            report->text = xasprintf("thread %" PRIu32 " marked '%s'", event->tid, event->name);
    }
}

void trigger_monitor_notice_death(struct trigger_monitor *monitor, pid_t pid, const char *name)
{
    const Perfd__Spec *spec = monitor->config->spec;
    for (size_t i = 0; i < spec->n_trigger_on; i++) {
        Perfd__RecorderTrigger *report =
            spec->trigger_on[i]->kind == TRIGGER_KIND(DEATH) ? meet(monitor, i, monotonic_ns(), pid) : NULL;
        if (report)
            report->text = xasprintf("%s (pid %d) ended", name, pid);
    }
}

// ---- Making and freeing ----

static void restate(void *monitor, struct trace_columns *rows, uint64_t time_ns)
{
    open_spans_restate(((struct trigger_monitor *)monitor)->spans, rows, time_ns);
}

struct trigger_monitor *trigger_monitor_new(const Perfd__RecorderConfig *config, struct stream *stream)
{
    struct trigger_monitor *monitor = NEW(struct trigger_monitor);
    *monitor = (struct trigger_monitor){config, stream, open_spans_new(judge, monitor),
                                        .watches = config->spec->n_trigger_on &&
                                                   config->sources != SOURCE_BIT(SOURCE_STACKS)};
    monitor->started_boot_ns = clock_ns(CLOCK_BOOTTIME);
    if (ring_spec_has_rule(config->spec, TRIGGER_KIND(LOOPER)))
        monitor->swaps = swap_watch_new(stream, take_swap, monitor);
    stream_set_tap(stream, (struct stream_tap){take, restate, monitor});
    return monitor;
}

void trigger_monitor_free(struct trigger_monitor *monitor)
{
    if (!monitor)
        return;
    open_spans_free(monitor->spans);
    swap_watch_free(monitor->swaps);
    for (size_t rule = 0; rule < MAX_TRIGGER_RULES; rule++)
        if (monitor->unsent[rule])
            free_report(&monitor->unsent[rule]->job);
    free(monitor);
}
