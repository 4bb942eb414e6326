// Each source has an allowance of trace events a second, so that a flood of one takes neither the recorders'
// time nor a recording's room from the others.
#pragma once

#include "common/recording/trace_event.h"
#include "daemon/platform/ftrace/ftrace_reader.h"

// Starts zeroed.
struct allowance {
    uint64_t a_second, earned_ns;
    uint64_t spent[SOURCE_COUNT];            // and not yet earned back
    struct ftrace_loss excess[SOURCE_COUNT]; // in this round
};

void allowance_begin_round(struct allowance *allowance, uint64_t now_ns, size_t cpus);

// Returns false if the event is one too many, and counts it as excess.
bool allowance_spend(struct allowance *allowance, enum source source, uint64_t time_ns, size_t bytes);
