#include "client/load/inferred_names.h"

#include <ctype.h>

#include "common/base/text.h"
#include "common/recording/process_name.h"

enum {
    UIDS_PER_USER = 100000,
    FIRST_APP_UID = 10000,
    SHORTEST_END = 8, // of a package, by which it is recognised
    SERVER_THREADS_NEEDED = 2,
    NAMES_LISTED = 3,
};

// Their processes run on most phones, and often leave their name nowhere in a trace.
static const char *const platform_packages[] = {
    "com.android.bluetooth",
    "com.android.launcher3",
    "com.android.networkstack.process",
    "com.android.phone",
    "com.android.settings",
    "com.android.systemui",
    "com.android.vending",
    "com.google.android.apps.nexuslauncher",
    "com.google.android.gms",
    "com.google.android.gms.persistent",
    "com.google.android.googlequicksearchbox",
    "com.google.android.inputmethod.latin",
};

// No other process has these.
static const char *const server_threads[] = {"ActivityManager", "AlarmManager",   "InputDispatcher",
                                             "InputReader",     "PackageManager", "PowerManagerSer",
                                             "android.anim",    "android.display"};

// The name that something points to, unless it points to several.
struct candidate {
    const char *name;
    bool is_ambiguous;
};

struct process_clues {
    uint32_t uid;
    unsigned server_threads; // a bit for each
    uint32_t end;            // among the `ends`, or NOBODY
    struct candidate drawn;  // the package of the activities whose frames it draws
    const char *inferred;
};

struct inference {
    struct builder *builder;
    struct timeline *timeline;
    struct id_table places;      // of each pid among the timeline's processes
    struct process_clues *clues; // by that place, and one more for all other pids
    struct key_table ends;       // of packages, as the kernel's names show them
    VEC(struct candidate) by_end;
    unsigned end_lengths; // a bit for each
};

static struct process_clues *clues_of(struct inference *inference, uint32_t pid)
{
    return &inference->clues[id_table_intern(&inference->places, pid, inference->timeline->processes.count)];
}

static const char *process_name_of(struct inference *inference, uint32_t pid)
{
    size_t place = clues_of(inference, pid) - inference->clues;
    return place < inference->timeline->processes.count ? inference->timeline->processes.items[place].name
                                                        : "";
}

static void propose(struct candidate *candidate, const char *name)
{
    candidate->is_ambiguous |= candidate->name && candidate->name != name;
    candidate->name = name;
}

static const char *sole_name(struct candidate candidate)
{
    return candidate.is_ambiguous ? NULL : candidate.name;
}

// ART keeps a name's end, such as "ystemui:recents" of "com.android.systemui:recents".
static uint32_t seek_end(struct inference *inference, const char *name)
{
    size_t length = strcspn(name, ":");
    if (strlen(name) != KERNEL_THREAD_NAME_MAX || length < SHORTEST_END || text_starts_with(name, "com.") ||
        process_name_is_provisional(name) || process_name_is_binder_thread(name))
        return NOBODY;
    uint32_t id = key_table_intern(&inference->ends, name, length);
    VEC_EXTEND_TO(&inference->by_end, id);
    inference->end_lengths |= 1U << length;
    return id;
}

static void offer(struct inference *inference, const char *package, size_t size)
{
    for (size_t length = SHORTEST_END; length <= KERNEL_THREAD_NAME_MAX && length < size; length++) {
        if (!(inference->end_lengths >> length & 1))
            continue;
        uint32_t id = key_table_intern(&inference->ends, package + size - length, length);
        if (id >= inference->by_end.count)
            continue;
        char *copy = xstrndup(package, size);
        propose(&inference->by_end.items[id], builder_text(inference->builder, copy));
        free(copy);
    }
}

// Slices and counters are named after windows, activities and layers, and those after their packages.
static void offer_mentioned_packages(struct inference *inference)
{
    const struct key_table *strings = &builder_profile(inference->builder)->strings;
    for (uint32_t id = 0, count = strings->keys.count; id < count; id++) {
        const char *text = key_table_text(strings, id);
        for (const char *start = text, *end; *start; start = end + (*end != '\0')) {
            unsigned dots = 0;
            bool is_class = false;
            for (end = start; isalnum((unsigned char)*end) || *end == '_' || *end == '.'; end++) {
                dots += *end == '.';
                is_class |= isupper((unsigned char)*end) != 0;
            }
            // A text of just the kernel's length may itself have been cut.
            bool is_kernels = start == text && strlen(text) == KERNEL_THREAD_NAME_MAX;
            if (dots >= 2 && islower((unsigned char)*start) && !is_class && !is_kernels)
                offer(inference, start, end - start);
        }
    }
}

// An activity's layer is named as in "TX - com.example/com.example.Main#12".
static void take_layer(struct inference *inference, const struct timeline_frame *frame)
{
    const char *name = frame->layer + (text_starts_with(frame->layer, "TX - ") ? strlen("TX - ") : 0);
    size_t length = strcspn(name, "/ [(:");
    if (name[length] != '/' || !memchr(name, '.', length))
        return;
    char *package = xstrndup(name, length);
    propose(&clues_of(inference, frame->pid)->drawn, builder_text(inference->builder, package));
    free(package);
}

static void gather(struct inference *inference, const struct name_evidence *evidence)
{
    const struct timeline *timeline = inference->timeline;
    for (uint32_t i = 0; i < timeline->processes.count; i++)
        inference->clues[i].end = seek_end(inference, timeline->processes.items[i].name);
    VEC_EACH (owner, &evidence->owners)
        clues_of(inference, owner->pid)->uid = owner->uid % UIDS_PER_USER;
    VEC_EACH (task, &timeline->tasks)
        for (size_t i = 0; i < COUNT_OF(server_threads); i++)
            if (strcmp(task->name, server_threads[i]) == 0)
                clues_of(inference, task->pid)->server_threads |= 1U << i;
    VEC_EACH (frame, &timeline->actual_frames)
        if (!*process_name_of(inference, frame->pid))
            take_layer(inference, frame);
    if (!inference->end_lengths)
        return;
    VEC_EACH (package, &evidence->packages)
        offer(inference, package->name, strlen(package->name));
    for (size_t i = 0; i < COUNT_OF(platform_packages); i++)
        offer(inference, platform_packages[i], strlen(platform_packages[i]));
    offer_mentioned_packages(inference);
}

// NULL if nothing is better than `name`. `owner` is the one package that has the process's uid, or NULL.
static const char *infer(struct inference *inference, const char *name, const struct process_clues *clues,
                         const char *owner)
{
    if (!*name || process_name_is_binder_thread(name) || process_name_is_provisional(name))
        return __builtin_popcount(clues->server_threads) >= SERVER_THREADS_NEEDED
                   ? builder_text(inference->builder, "system_server")
               : owner ? owner
                       : sole_name(clues->drawn);
    if (clues->end == NOBODY)
        return NULL;
    const char *end = key_table_text(&inference->ends, clues->end);
    const char *package =
        owner && text_ends_with(owner, end) ? owner : sole_name(inference->by_end.items[clues->end]);
    if (!package || strcmp(package, end) == 0)
        return NULL;
    char *whole = xasprintf("%s%s", package, name + strlen(end));
    const char *kept = builder_text(inference->builder, whole);
    free(whole);
    return kept;
}

// An earlier process with the same pid keeps its own name.
static void rename_process(struct inference *inference, uint32_t pid, const char **name)
{
    const struct process_clues *clues = clues_of(inference, pid);
    if (clues->inferred && strcmp(*name, process_name_of(inference, pid)) == 0)
        *name = clues->inferred;
}

static void apply_and_note(struct inference *inference)
{
    struct timeline *timeline = inference->timeline;
    VEC_EACH (task, &timeline->tasks)
        rename_process(inference, task->pid, &task->process_name);
    VEC_EACH (name, &builder_profile(inference->builder)->thread_names)
        rename_process(inference, timeline->tasks.items[name->thread].pid, &name->process_name);

    char *list = NULL;
    size_t count = 0;
    VEC_EACH (process, &timeline->processes) {
        const char *inferred = clues_of(inference, process->pid)->inferred;
        process->name = inferred ? inferred : process->name;
        process->name_inferred = inferred != NULL;
        if (inferred && count++ < NAMES_LISTED)
            text_append(&list, "%s%s (%u)", list ? ", " : "", inferred, process->pid);
    }
    if (count > NAMES_LISTED)
        text_append(&list, " and %s more", format_count(count - NAMES_LISTED).text);
    if (count)
        builder_note(inference->builder, NOTE_PLAIN,
                     "the recording lacks some processes' whole names, so these are inferred from the names "
                     "of packages, windows and threads: %s",
                     list);
    free(list);
}

static void infer_all(struct inference *inference, const struct name_evidence *evidence)
{
    const struct timeline *timeline = inference->timeline;
    gather(inference, evidence);
    // The system's own uids are shared by daemons that are no package's.
    struct candidate *by_uid = xcalloc(evidence->packages.count + 1, sizeof *by_uid);
    struct id_table uids = {0};
    VEC_EACH (package, &evidence->packages)
        if (package->uid >= FIRST_APP_UID)
            propose(&by_uid[id_table_intern(&uids, package->uid, package - evidence->packages.items)],
                    package->name);
    for (size_t i = 0; i < timeline->processes.count; i++) {
        struct process_clues *clues = &inference->clues[i];
        const char *owner = sole_name(by_uid[id_table_intern(&uids, clues->uid, evidence->packages.count)]);
        clues->inferred = infer(inference, timeline->processes.items[i].name, clues, owner);
    }
    id_table_free(&uids);
    free(by_uid);
}

void inferred_names_apply(struct builder *builder, const struct name_evidence *evidence)
{
    struct timeline *timeline = &builder_profile(builder)->timeline;
    struct inference inference = {builder, timeline,
                                  .clues = xcalloc(timeline->processes.count + 1, sizeof *inference.clues)};
    for (uint32_t i = 0; i < timeline->processes.count; i++)
        id_table_intern(&inference.places, timeline->processes.items[i].pid, i);
    VEC_EACH (process, &evidence->inferred)
        clues_of(&inference, process->pid)->inferred = process->name;
    inference.clues[timeline->processes.count].inferred = NULL;
    if (!evidence->was_weighed)
        infer_all(&inference, evidence);
    apply_and_note(&inference);

    id_table_free(&inference.places);
    free(inference.clues);
    key_table_free(&inference.ends);
    VEC_FREE(&inference.by_end);
}

void name_evidence_free(struct name_evidence *evidence)
{
    VEC_FREE(&evidence->packages);
    VEC_FREE(&evidence->owners);
    VEC_FREE(&evidence->inferred);
}
