// An ART method trace in memory, whichever form its file had: for each thread, the entries to methods and the
// exits from them. A sampled trace has the same records, which ART makes from the changes between two stacks.
#pragma once

#include "client/model/intern.h"
#include "common/base/error.h"
#include "common/perf_data/bytes.h"

enum {
    ART_MAX_RECORDS = 50000000,
    ART_MAX_THREADS = 65535,
    ART_ACTION_BITS = 2,
    ART_ACTION_MASK = 3,
    ART_HEADER_BYTES = 32,
};

// 19 hours. Sums over all threads stay exact.
#define ART_MAX_NS (UINT64_C(1) << 46)

// Of an exit that does not say which method it leaves.
#define ART_INNERMOST UINT32_MAX

enum art_action {
    ART_ENTER,
    ART_EXIT,
    ART_UNWIND, // an exit by an exception
};

struct art_record {
    uint64_t wall, cpu; // in the file's units while it is read, and then in ns: the first since the start
    uint32_t method;    // a place in `methods`
    uint32_t action : 2, exits : 30; // the second is for art_stacks.c: how many methods it really leaves
};

struct art_thread {
    uint32_t id;
    char *name; // or NULL
    VEC(struct art_record) records;
};

struct art_method {
    uint64_t id;
    char *name; // "a.B.c", or NULL
};

struct art_trace {
    bool has_wall, has_cpu;
    uint64_t start_ns;   // on the monotonic clock, or Dalvik's since 1970
    uint64_t elapsed_ns; // or 0
    uint32_t pid;        // or 0
    uint64_t record_count, stated_records;
    VEC(struct art_thread) threads;
    VEC(struct art_method) methods;
    struct id_table thread_places, method_places;

    bool has_summary, summary_says_cpu, summary_says_us;
    bool overflowed;     // ART's buffer
    bool omits_methods;  // ART's low-overhead mode
    bool is_of_messages; // its methods are a looper's messages
    bool is_cut;         // or damaged
    bool has_damaged_names;
    bool wraps; // its clock, of 32 bits
    bool rate_is_guessed, passes_limit;
};

bool art_trace_recognises(const char *head, size_t size);

// `trace` starts zeroed, and must be freed whatever the result.
bool art_trace_read(struct art_trace *trace, struct bytes file, const char *name, struct error *error);

void art_trace_free(struct art_trace *trace);

// ---- For the readers of its forms ----

static inline uint64_t art_number(struct bytes *bytes, size_t size)
{
    uint64_t value = 0;
    bytes_read(bytes, &value, size);
    return value;
}

uint32_t art_trace_method(struct art_trace *trace, uint64_t id);

// `fields` are the class, the name, the signature and the source file, between tabs.
void art_trace_name_method(struct art_trace *trace, uint64_t id, struct bytes fields);

void art_trace_name_thread(struct art_trace *trace, uint32_t id, struct bytes name);

// Returns false at a limit.
bool art_trace_add(struct art_trace *trace, uint32_t thread, struct art_record record);

// Takes the text from "*version" to "*end".
void art_trace_read_summary(struct art_trace *trace, struct bytes *text);

// A line of the summary's "*methods", which begins with the id.
void art_trace_read_method_line(struct art_trace *trace, struct bytes line);

// Versions 1 to 3, and 4 and 5. Each takes what follows the version in the header.
void art_read_fixed(struct art_trace *trace, struct bytes rest, unsigned version, bool is_streaming);
void art_read_compact(struct art_trace *trace, struct bytes rest, unsigned version);
