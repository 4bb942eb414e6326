// A recording in memory, whatever its format was: columns of samples over interned stacks. Analyses and
// exports read it; loaders fill it in through builder.h, and selection.h then says what is wanted of it. An
// id is an index into the array of its kind, and every string belongs to the profile and is never NULL.
#pragma once

#include <string.h>

#include "client/model/intern.h"
#include "client/model/timeline.h"
#include "common/base/error.h"

enum {
    PROFILE_MAX_EVENTS = 64,
    PROFILE_MAX_DEPTH = 4096,
    EMPTY_STACK = 0,
};

// What exports and the page put cut stacks under, so that no function seems to have two ancestries.
#define TRUNCATED_ROOT "[truncated]"

// The function, and its library, that stand for what the kernel counted and no sample shows.
#define UNSAMPLED_NAME "[unsampled]"

// A bit for each event.
typedef uint64_t event_set;
#define EVENT_BIT(event) ((event_set)1 << (event))
#define ALL_EVENTS (~(event_set)0)

enum code_kind {
    CODE_FILE,
    CODE_KERNEL,
    CODE_GENERATED,
    CODE_UNMAPPED,
    CODE_DEX,
};

static inline bool code_is_generated(enum code_kind kind)
{
    return kind == CODE_GENERATED || kind == CODE_DEX;
}

// Why a stack has no further caller.
enum stack_ending {
    ENDING_WHOLE,
    ENDING_INFERRED,
    ENDING_JOINED,
    ENDING_NOT_RECORDED,
    ENDING_COPY_TOO_SMALL,
    ENDING_NO_RULE,
    ENDING_TOO_DEEP,
    ENDING_UNREADABLE,
    ENDING_BAD_FRAME,
    ENDING_OTHER_STACK,
    ENDING_SIMPLEPERF,
    ENDING_PERFETTO,
    ENDING_OTHER_CUT,
    ENDING_BORROWED,
    ENDING_COUNT,
};

static inline bool ending_is_cut(enum stack_ending ending)
{
    return ending >= ENDING_COPY_TOO_SMALL && ending != ENDING_BORROWED;
}

enum loss_kind {
    // These count samples.
    LOST_RING_FULL,
    LOST_QUEUE_FULL,
    LOST_SLOW_WRITER,
    LOST_UNREAD_PROCESS,
    LOST_TO_DAMAGE,
    // These count other things.
    LOST_TASK_RECORDS,
    LOST_THROTTLED,
    LOST_CPU_ONLINE,
    LOST_OTHER,
    LOSS_KIND_COUNT,
    LOSS_KINDS_OF_SAMPLES = LOST_TASK_RECORDS,
};

// Why a filter could not tell whether some of an event belongs to what it keeps.
enum undecided_kind {
    UNDECIDED_CUT,       // the function may be among the callers that a stack lacks
    UNDECIDED_UNNAMED,   // or in generated code that has no name
    UNDECIDED_LOST,      // nobody knows whose a lost sample was
    UNDECIDED_UNSAMPLED, // nor whose the part that no sample shows
    UNDECIDED_KERNEL,    // nor for whom the kernel worked, where it may not be sampled
    UNDECIDED_KIND_COUNT,
};

struct profile_event {
    const char *name, *unit;
    uint32_t position;
    uint32_t frequency;
    uint64_t period;
    bool kernel;
    bool off_cpu;   // a sample is a wait: its time is when it began, and its weight is how long it was
    uint64_t taken; // samples in the filter's time range, whether or not its other tests kept them

    bool is_counted;    // the kernel's own count is known
    uint64_t unsampled; // the weight of that count which no sample has; a part of every total
    uint64_t undecided[UNDECIDED_KIND_COUNT]; // weights that the filter left out

    // Of a method trace. A sample is a stretch of a thread's time, as a wait is, so their number means
    // nothing. `period` is how often the stack was looked at, or 0 if every change of it was seen.
    bool is_timed;

    // Of an event that has both running and waits: one that time_view.h made, or a method trace's wall time.
    bool is_view;
    bool is_copy;           // its samples are other events', as in the first kind
    double sampled_squares; // the sum of the squared weights of those that are not waits
};

static inline bool event_counts_time(const struct profile_event *event)
{
    return strcmp(event->unit, "ns") == 0;
}

static inline bool event_counts_bytes(const struct profile_event *event)
{
    return strcmp(event->unit, "bytes") == 0;
}

// The time between samples, for an event that counts time or has a frequency.
uint64_t event_period_ns(const struct profile_event *event);

static inline bool event_has_waits(const struct profile_event *event)
{
    return event->off_cpu || event->is_view;
}

// Whether a sample begins at its time, and lasts as long as it weighs.
static inline bool event_has_lengths(const struct profile_event *event)
{
    return event->off_cpu || event->is_timed;
}

// What the search for a library's source lines came to.
enum library_lines {
    LINES_NO_FILE,
    LINES_NOT_IN_FILE,
    LINES_IN_MISSING_FILE, // the file names a separate debug file
    LINES_DAMAGED,
    LINES_READ,
};

struct profile_library {
    const char *path, *base_name;
    const char *build_id; // in hexadecimal, or empty
    const char *problem;  // why it could not be read, or empty
    enum code_kind kind;
    uint64_t address_bias;   // an address of its code less that code's offset in the file
    bool has_several_builds; // of which `build_id` is the last
    bool is_duplicate;       // unread, where another file at its path was read; `path` then says so
    bool has_symbol_table;   // a .symtab, or a perf map
    bool lacks_addresses;    // some of its frames have offsets in its file, which no symbol file can name
    enum library_lines lines;
    const char *map_id; // of R8's mapping for its Java names, or NULL
};

// For a library that was recorded with several. No mapping has it.
#define SEVERAL_MAP_IDS "(several)"

// One for each name and library.
struct profile_function {
    const char *name;
    uint32_t library;
    bool named;    // false if `name` only says where the code is
    uint32_t home; // the library that says whose code it is: a Java method's dex file, if that is known
    const char
        *inlined; // some of the methods that the JIT is known to have inlined in it, as a list; or NULL
};

struct stack_frame {
    uint32_t function;
    uint32_t line; // in `source`, which is empty unless a symbol file told it
    uint64_t address;
    const char *source;
    uint32_t library; // its function's, unless that is a Java method which also ran in another form
};

// A frame on top of a stack with a lower id.
struct profile_stack {
    uint32_t caller, frame;
};

// What a thread was called when it was sampled. Reports and exports keep its names apart.
struct thread_name {
    uint32_t thread;
    const char *name, *process_name;
};

struct sample {
    uint64_t time_ns, weight;
    uint32_t thread, stack, cpu, event;
    enum stack_ending ending;
    uint32_t thread_name; // the builder fills it in
};

// Columns, in no particular order of rows.
struct profile_samples {
    size_t count, capacity;
    uint64_t *time_ns, *weight;
    uint32_t *thread; // among the timeline's tasks
    uint32_t *thread_name, *stack, *cpu;
    uint8_t *event, *ending;
};

struct timed_loss {
    uint64_t first_ns, last_ns; // of the time that it may affect
    uint64_t count;
    enum loss_kind kind;
};

// Events that share a buffer also share its losses.
struct profile_losses {
    event_set events;
    VEC(struct timed_loss) list;
    uint64_t count[LOSS_KIND_COUNT]; // of those that may fall in the selected time
};

// The kernel's count of an event less its samples' weights, over a stretch of time.
struct unsampled_stretch {
    uint64_t first_ns, last_ns;
    int64_t weight; // below 0 where samples have caught up with the count
    uint32_t event;
};

// A sampled allocation, or all that one of heapprofd's dumps added to a stack.
struct heap_block {
    uint64_t allocated_ns, freed_ns; // the second is NEVER_NS if it was retained
    uint64_t weight;                 // the bytes that it stands for
    uint64_t size;                   // its own; 0 if it is not a single allocation
    uint32_t pid, stack;
    bool is_java; // so it is not known when it was freed
};

struct heap {
    VEC(struct heap_block) blocks; // in order of allocation; no filter has touched them
    uint64_t period;               // in bytes
    bool may_lack_frees;           // records were lost
};

struct profile_note {
    const char *text;
    bool problem;
    bool is_caveat; // about how the file was read, which every command shows
};

struct profile_label {
    const char *key, *value;
};

enum recording_tool {
    TOOL_PERFD,
    TOOL_SIMPLEPERF,
    TOOL_LINUX_PERF,
    TOOL_FTRACE, // or one that saves its text, as atrace does
    TOOL_PERFETTO,
    TOOL_ART, // its method traces, which have no samples to count
    TOOL_COUNT,
};

// The kernel followed frame pointers, or gave no callers.
#define NO_STACK_COPY UINT32_MAX

// Where the recording came from. What it does not say is empty, or 0.
// How a launch was controlled, as Spec has it, and what the device said of the app's code. Each may be empty.
struct run_control {
    const char *start, *compile, *drive, *compilation;
    uint32_t warm_up;
};

struct profile_origin {
    enum recording_tool tool;
    const char *session, *target, *version;
    const char *app; // the package, if that is the target
    const char *host, *architecture, *kernel;
    const char *model, *build_fingerprint, *boot_id;
    struct run_control control;
    bool is_system_wide;
    bool has_command;     // the target is a command that perfctl ran
    uint64_t duration_ns; // after which the session was to end
    uint32_t stack_bytes; // that the kernel copied for each sample, or NO_STACK_COPY
    uint32_t cpus;
    uint64_t started_unix_ns, booted_unix_ns;
    VEC(struct profile_label) labels;
    // The note on why each source could not run, or NULL. Asking again would not help.
    const char *left_out[SOURCE_COUNT];
    // How the session ended.
    const char *state, *reason, *message;
};

// What the user says that a frame is. Zeroed for the defaults.
struct frame_options {
    const char *slice; // each slice of this name is a frame, and nothing else is; borrowed
    uint64_t budget_ns;
};

struct profile {
    const char *name;      // of the file, for messages
    const char *selection; // what the filter kept, in words that follow "samples"; empty without a filter
    struct profile_origin origin;
    uint64_t start_ns, end_ns;

    VEC(struct profile_event) events; // by position; at least one, nameless if the recording has none
    VEC(struct profile_library) libraries;
    VEC(struct profile_function) functions;
    VEC(struct stack_frame) stack_frames;
    VEC(struct profile_stack) stacks;
    VEC(struct thread_name) thread_names;
    struct profile_samples samples;
    uint32_t unsampled_stack; // its one frame is UNSAMPLED_NAME; empty unless an event has such weight
    struct timeline timeline;
    struct heap heap;
    struct trace_log *trace_log; // the events behind the timeline, in order; NULL unless they were asked for
    struct frame_options framing;
    struct frame_set *drawn_frames; // NULL until profile_drawn_frames is asked for them

    VEC(struct profile_losses) losses;
    VEC(struct unsampled_stretch) unsampled;
    VEC(struct profile_note) notes;
    struct key_table strings;
};

static inline uint64_t profile_clamp_time(const struct profile *profile, uint64_t time_ns)
{
    return MIN(MAX(time_ns, profile->start_ns), MAX(profile->end_ns, profile->start_ns));
}

// The innermost function of a stack that is not empty.
static inline uint32_t profile_function_of(const struct profile *profile, uint32_t stack)
{
    return profile->stack_frames.items[profile->stacks.items[stack].frame].function;
}

// The library that its code ran in.
static inline const struct profile_library *profile_library_of(const struct profile *profile, uint32_t stack)
{
    return &profile->libraries.items[profile->stack_frames.items[profile->stacks.items[stack].frame].library];
}

// A copy of the thread that had this one of the `thread_names`, under that name.
static inline struct task profile_thread_as_named(const struct profile *profile, uint32_t id)
{
    const struct thread_name *name = &profile->thread_names.items[id];
    struct task thread = profile->timeline.tasks.items[name->thread];
    thread.name = name->name;
    thread.process_name = name->process_name;
    return thread;
}

static inline struct sample samples_get(const struct profile_samples *samples, size_t row)
{
    return (struct sample){samples->time_ns[row], samples->weight[row],     samples->thread[row],
                           samples->stack[row],   samples->cpu[row],        samples->event[row],
                           samples->ending[row],  samples->thread_name[row]};
}

static inline void samples_set(struct profile_samples *samples, size_t row, const struct sample *sample)
{
    samples->time_ns[row] = sample->time_ns;
    samples->weight[row] = sample->weight;
    samples->thread[row] = sample->thread;
    samples->thread_name[row] = sample->thread_name;
    samples->stack[row] = sample->stack;
    samples->cpu[row] = sample->cpu;
    samples->event[row] = sample->event;
    samples->ending[row] = sample->ending;
}

void profile_add_sample(struct profile *profile, const struct sample *sample);

// False for a recording of other sources alone, whose one event is nameless.
static inline bool profile_has_stacks(const struct profile *profile)
{
    return *profile->events.items[0].name || !timeline_has_more_than(&profile->timeline, 0) ||
           profile->timeline.sources & SOURCE_BIT(SOURCE_STACKS);
}

// The samples among the losses.
uint64_t profile_losses_samples(const struct profile_losses *losses);

// Samples lost by this event, or by those that it shares a buffer with.
uint64_t profile_lost_samples(const struct profile *profile, uint32_t event);

// `name` may leave out the event's modifiers. NULL is the first event that has samples.
bool profile_find_event(const struct profile *profile, const char *name, uint32_t *event,
                        struct error *error);

// The names of some events, between commas. The caller frees it.
char *profile_event_names(const struct profile *profile, event_set events);

// At most `depth` of its innermost functions: "read < load < main". The caller frees it.
char *profile_describe_stack(const struct profile *profile, uint32_t stack, size_t depth);

// "Pixel 8, aarch64, 9 CPUs, kernel 6.1.75", or empty if the recording does not say. The caller frees it.
char *profile_describe_device(const struct profile_origin *origin);

// Accepts NULL.
void profile_free(struct profile *profile);
