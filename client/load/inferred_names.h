// Whole names for the processes that a recording knows only by the kernel's name for them. Each is inferred,
// and a note says so.
#pragma once

#include "client/load/builder.h"

struct process_owner {
    uint32_t pid, uid;
};

// A zeroed one is empty. Its texts are the profile's.
struct name_evidence {
    VEC(struct package {
        const char *name;
        uint32_t uid;
    })
    packages;
    VEC(struct process_owner) owners; // a later one for the same pid counts

    // Of an export, which has the outcome in place of the evidence.
    bool was_weighed;
    VEC(struct process) inferred;
};

// For an assembled profile.
void inferred_names_apply(struct builder *builder, const struct name_evidence *evidence);

void name_evidence_free(struct name_evidence *evidence);
