// What one event's samples add up to, by function, library and thread. Samples are read once; the rest is a
// few passes over the distinct stacks, however deep they are.
#pragma once

#include "client/model/java.h"
#include "client/model/profile.h"

struct cost {
    uint64_t samples, weight;
};

static inline void cost_add(struct cost *sum, struct cost cost)
{
    sum->samples += cost.samples;
    sum->weight += cost.weight;
}

// What is unsampled has weight, and no samples.
static inline bool cost_is_any(struct cost cost)
{
    return cost.samples || cost.weight;
}

// `self` is the samples that were taken in it, and `total` those that have it on their stack, once or more.
struct row {
    uint32_t id;
    struct cost self, total;
};

// Heaviest first. Rows without a cost are left out.
typedef VEC(struct row) row_list;

// A Java method's costs in each form that it ran in, by enum java_home. A row's id is that form's library.
struct method_forms {
    struct row rows[JAVA_HOME_COUNT];
};

// The direct callers, or callees, of the functions that go by one name.
struct neighbours {
    row_list matches;        // the functions that have the name
    struct cost self, total; // of those together
    struct cost outermost;   // where one of them has no caller
    // By function. `total` is the samples whose stack has the call, and `self` those that end with it.
    row_list rows;
};

struct tally_request {
    const char *callers_of, *callees_of; // or NULL
    bool by_total;                       // rank by total, rather than by self
};

struct tally {
    uint32_t event;
    struct cost all;
    uint64_t unsampled; // of the weight of `all`; it is a function and a library, but no thread
    uint64_t undecided; // weight that the filter left out, and that may belong
    uint64_t endings[ENDING_COUNT];
    uint64_t truncated;
    // Samples taken in code without a name: in all, and by library.
    uint64_t unnamed;
    row_list unnamed_libraries;
    // How far sampling alone may put a share off, from 0 to 1, with 95% confidence.
    double margin;
    row_list functions, libraries, threads;
    struct neighbours callers, callees;
    VEC(struct method_forms) forms; // by function; it may end early, and is empty without Java
};

typedef VEC(struct tally) tally_list;

// A tally for each of `events`, in their order.
tally_list tally_events(const struct profile *profile, event_set events, struct tally_request request);

// Takes over an array with a row for each id.
row_list tally_rank(struct row *rows, size_t count, bool by_total);

void tally_free(struct tally *tally);
void tally_list_free(tally_list *tallies);
