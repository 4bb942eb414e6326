#include "daemon/recorder/sources/stacks/copy_fitter.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "daemon/platform/capabilities.h"
#include "daemon/platform/cpus.h"

enum {
    // Up to here there is too little to gain for any risk to the stacks.
    CHEAP_RATE = 1000,
    // The idle stages take two more descriptors for each.
    MAX_THREADS_TIMES_CPUS = 256,
    DESCRIPTOR_LIMIT_SHARE = 16,

    // Half rings wake late, which is too late for the trial's full copies.
    TRIAL_SAMPLES_TO_WAKE = 12,
    QUIET_SAMPLES_TO_PASS = 400,
    MAX_TRIAL_SAMPLES = 2000,
    MAX_TRIAL_NOVELTIES = 128,
    REACH_TO_PASS = SMALL_COPY_BYTES / 3 * 2,
    REACH_TO_GROW = SMALL_COPY_BYTES / 8 * 7,
};

// Both stages run for this long, so that a thread that was being created at the change is sampled throughout.
#define OVERLAP_NS (10 * NS_PER_MS)
#define SLOWEST_FORK_NS NS_PER_SECOND
// Samples that wait for a file may be cut ones, and nothing shows it yet. At 4 kHz the first may have
// lain in the ring for 30 ms.
#define MAX_UNSEEN_NS (45 * NS_PER_MS)

static bool has_few_threads(const struct target *target)
{
    cpu_list cpus = cpus_present();
    size_t needed = target_count_threads(target) * cpus.count;
    VEC_FREE(&cpus);
    struct rlimit files;
    return needed <= MAX_THREADS_TIMES_CPUS && getrlimit(RLIMIT_NOFILE, &files) == 0 &&
           needed <= files.rlim_cur / DESCRIPTOR_LIMIT_SHARE;
}

// What an app or the whole system will run is not known.
bool copy_fitter_may_fit(const Perfd__Spec *spec)
{
    return spec->fit_stack_copy && spec->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_DWARF && !spec->app[0] &&
           !spec->system_wide && (spec->frequency > CHEAP_RATE || spec->period);
}

void copy_fitter_begin(struct copy_fitter *fitter, struct sampler *sampler)
{
    *fitter = (struct copy_fitter){.sampler = sampler, .overlap_ends_ns = UINT64_MAX};
    const Perfd__Spec *spec = sampler->recorder->config->spec;
    struct sampled_event *event = sampler->events.items;
    if (!copy_fitter_may_fit(spec) || sampler->events.count > 1 || event->type.type == PERF_TYPE_TRACEPOINT ||
        events_rate(event) <= CHEAP_RATE || !has_few_threads(&sampler->target))
        return;
    fitter->stage = fitter->wanted = event->first_stage = COPY_ON_TRIAL;
    // Half a ring bridges the trial, and the time to map a whole one, only for a reader that is never kept
    // waiting.
    if (!spec->buffer_bytes && events_ring_size(&sampler->events) <= USUAL_RING_SIZE &&
        capabilities_permit(CAP_SYS_NICE) && capabilities_permit(CAP_IPC_LOCK)) {
        sampler->has_half_rings = true;
        event->attributes.wakeup_events = TRIAL_SAMPLES_TO_WAKE;
    }
}

static bool is_watching(const struct copy_fitter *fitter)
{
    return fitter->wanted == COPY_ON_TRIAL || fitter->wanted == COPY_SMALL;
}

void copy_fitter_see_sample(struct copy_fitter *fitter, const struct pending_record *pending,
                            const struct stream_sample *walked)
{
    bool is_cut = walked->end == PERFD__STACK_END__STACK_END_COPY_TOO_SMALL;
    if (is_cut && pending->stage == COPY_SMALL)
        NOTE(fitter->sampler->recorder->notes,
             "the stacks suddenly grew, and some were cut before the copy had grown too; --stack-size 64K "
             "keeps it at its full size");
    if (!is_watching(fitter))
        return;
    fitter->busy_cpu_index = pending->cpu_index;
    bool on_trial = fitter->stage == COPY_ON_TRIAL;
    if (is_cut || walked->stack_reach > (on_trial ? REACH_TO_PASS : REACH_TO_GROW) ||
        (on_trial && ++fitter->trial_samples > MAX_TRIAL_SAMPLES))
        fitter->wanted = COPY_FULL;
    else if (on_trial && ++fitter->quiet_samples >= QUIET_SAMPLES_TO_PASS)
        fitter->wanted = COPY_SMALL;
}

void copy_fitter_see_task_record(struct copy_fitter *fitter, const struct perf_record *record)
{
    bool may_be_fork = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_LOST;
    fitter->has_seen_fork |= may_be_fork && record->time < fitter->staged_ns + SLOWEST_FORK_NS;
    // A process that is found while it runs has no record of its fork, nor of the code that it has loaded.
    bool is_novelty = may_be_fork || record->type == PERF_RECORD_MMAP2 || record->type == RECORD_ADOPTION;
    if (!is_watching(fitter) || !is_novelty)
        return;
    fitter->quiet_samples = 0;
    fitter->wanted = fitter->stage == COPY_ON_TRIAL && ++fitter->novelties <= MAX_TRIAL_NOVELTIES
                         ? COPY_ON_TRIAL
                         : COPY_FULL;
}

static void begin_stage(struct copy_fitter *fitter)
{
    struct sampler *sampler = fitter->sampler;
    note_list *notes = sampler->recorder->notes;
    enum copy_stage stage = fitter->stage = fitter->wanted;
    size_t cpu_count = rings_cpu_count(&sampler->rings), first = fitter->busy_cpu_index;
    for (size_t i = 0; i < cpu_count; i++) {
        size_t cpu_index = (first + i) % cpu_count;
        if (stage == COPY_FULL && sampler->has_half_rings &&
            !rings_replace(&sampler->rings, cpu_index, USUAL_RING_SIZE))
            NOTE(notes,
                 "a ring could not grow with the copy of the stack, which makes lost samples likelier: %s",
                 strerror(errno));
        if (!attachments_begin_stage(sampler->attachments, cpu_index, stage))
            NOTE_PROBLEM(notes, "samples are missing, since the copy of the stack could not change size: %s",
                         strerror(errno));
        // Mapping a ring takes milliseconds.
        sampler_drain(sampler, monotonic_ns());
    }
    fitter->staged_ns = monotonic_ns();
    fitter->overlap_ends_ns = fitter->staged_ns + OVERLAP_NS;
}

static void end_overlap(struct copy_fitter *fitter)
{
    struct sampler *sampler = fitter->sampler;
    attachments_repeat_stage(sampler->attachments);
    attachments_end_earlier_stages(sampler->attachments);
    sampler_reveal_losses(sampler);
    rings_close_replaced(&sampler->rings);
    fitter->overlap_ends_ns = UINT64_MAX;
}

void copy_fitter_act(struct copy_fitter *fitter)
{
    if (fitter->stage == COPY_AS_ASKED)
        return;
    uint64_t now = monotonic_ns(), unseen_ns = now - pipeline_done_until(fitter->sampler->pipeline, now);
    if (fitter->stage == COPY_SMALL && unseen_ns > MAX_UNSEEN_NS)
        fitter->wanted = COPY_FULL;
    if (fitter->has_seen_fork)
        attachments_repeat_stage(fitter->sampler->attachments);
    fitter->has_seen_fork = false;

    if (fitter->wanted > fitter->stage && (fitter->wanted == COPY_FULL || unseen_ns == 0))
        begin_stage(fitter);
    else if (now >= fitter->overlap_ends_ns)
        end_overlap(fitter);
}
