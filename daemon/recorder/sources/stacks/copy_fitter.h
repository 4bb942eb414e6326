// Fits the kernel's copy of the stack to a target whose stacks prove shallow. A sample takes the whole copy
// size in the ring, so a small copy means a fifth of the wake-ups, from a ring of half the size.
//
// The copy starts full, and becomes small only after a trial. At the first sign that it may not be enough, it
// becomes full for good: a deep stack, or a thread or code that the trial did not see.
#pragma once

#include "daemon/recorder/sources/stacks/sampler.h"

struct copy_fitter {
    struct sampler *sampler;
    enum copy_stage stage, wanted;
    unsigned trial_samples;
    unsigned novelties;     // new threads, processes and code
    unsigned quiet_samples; // since the last novelty
    size_t busy_cpu_index;
    uint64_t staged_ns;
    uint64_t overlap_ends_ns; // when copy_fitter_act is due, or UINT64_MAX
    bool has_seen_fork;
};

// Whether the Spec alone allows it. If so, the recorder may have to map larger rings after it has started.
bool copy_fitter_may_fit(const Perfd__Spec *spec);

// Call it once the sampler has its target and its events, and before it attaches. It decides whether the copy
// is fitted at all; if not, the other calls do nothing.
void copy_fitter_begin(struct copy_fitter *fitter, struct sampler *sampler);

// For the pipeline's taker.
void copy_fitter_see_sample(struct copy_fitter *fitter, const struct pending_record *pending,
                            const struct stream_sample *walked);
void copy_fitter_see_task_record(struct copy_fitter *fitter, const struct perf_record *record);

// Changes the size if that is due. Call it after each drain.
void copy_fitter_act(struct copy_fitter *fitter);
