// Folded stacks, as flame graph tools read them: "thread;root;leaf 12". Lines are merged and sorted as ids,
// and become text only as they are written, so memory does not grow with the depth of the stacks.
#include <inttypes.h>
#include <string.h>

#include "client/analysis/path_tree.h"
#include "client/report/exports/export_format.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum {
    ROOT = 0
};

struct line {
    const char *thread;
    bool truncated;
    uint32_t path, rank;
    uint64_t samples, weight;
};

struct folding {
    struct key_table labels;
    struct path_tree tree; // keyed by label
    VEC(struct line) lines;
};

static uint32_t label_of(struct folding *folding, const char *name)
{
    char *text = text_printable(*name ? name : "[unnamed]");
    for (char *separator = text; (separator = strchr(separator, ';'));)
        *separator = ':';
    uint32_t label = key_table_intern_text(&folding->labels, text);
    free(text);
    return label;
}

// Returns each stack's path.
static uint32_t *find_paths(struct folding *folding, const struct profile *profile)
{
    uint32_t *labels = xcalloc(profile->functions.count, sizeof *labels);
    for (size_t id = 0; id < profile->functions.count; id++)
        labels[id] = label_of(folding, profile->functions.items[id].name);

    uint32_t *paths = xcalloc(profile->stacks.count, sizeof *paths);
    VEC_PUSH(&folding->tree.paths, (struct call_path){0});
    for (size_t id = EMPTY_STACK + 1; id < profile->stacks.count; id++)
        paths[id] = path_tree_extend(&folding->tree, paths[profile->stacks.items[id].caller],
                                     labels[profile_function_of(profile, id)]);
    free(labels);
    return paths;
}

struct sibling {
    uint32_t parent, path;
    const char *label;
};

static int compare_siblings(const void *left, const void *right)
{
    const struct sibling *a = left, *b = right;
    return a->parent != b->parent ? COMPARE(a->parent, b->parent) : strcmp(a->label, b->label);
}

// Returns each path's place in alphabetical order, frame by frame.
static uint32_t *rank_paths(const struct folding *folding)
{
    size_t count = folding->tree.paths.count;
    uint32_t *descendants = xcalloc(count, sizeof *descendants);
    VEC(struct sibling) siblings = {0};
    for (size_t id = count - 1; id > ROOT; id--) {
        struct call_path path = folding->tree.paths.items[id];
        descendants[path.caller] += descendants[id] + 1;
        VEC_PUSH(&siblings, (struct sibling){path.caller, id, key_table_text(&folding->labels, path.key)});
    }
    VEC_SORT(&siblings, compare_siblings);

    // A parent has a lower id than its children, so it is ranked before them.
    uint32_t *ranks = xcalloc(count, sizeof *ranks), next = 0;
    VEC_EACH (sibling, &siblings) {
        if (sibling == siblings.items || sibling[-1].parent != sibling->parent)
            next = ranks[sibling->parent] + 1;
        ranks[sibling->path] = next;
        next += descendants[sibling->path] + 1;
    }
    VEC_FREE(&siblings);
    free(descendants);
    return ranks;
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    if (a->thread != b->thread)
        return strcmp(a->thread, b->thread);
    return COMPARE(map_pair(a->truncated, a->rank), map_pair(b->truncated, b->rank));
}

// What no sample shows has a line only where lines go by weight.
static struct folding fold(const struct profile *profile, uint32_t event, bool by_weight)
{
    struct folding folding = {0};
    uint32_t *paths = find_paths(&folding, profile), *ranks = rank_paths(&folding);
    uint32_t *threads = xcalloc(profile->thread_names.count, sizeof *threads);
    for (size_t id = 0; id < profile->thread_names.count; id++)
        threads[id] = label_of(&folding, profile->thread_names.items[id].name);

    const struct profile_samples *samples = &profile->samples;
    struct id_table known = {0};
    for (size_t i = 0; i < samples->count; i++) {
        if (samples->event[i] != event)
            continue;
        uint32_t thread = threads[samples->thread_name[i]], path = paths[samples->stack[i]];
        bool truncated = ending_is_cut(samples->ending[i]);
        uint32_t line = id_table_intern(&known, map_pair(thread * 2 + truncated, path), folding.lines.count);
        if (line >= folding.lines.count)
            VEC_PUSH(&folding.lines, (struct line){key_table_text(&folding.labels, thread), truncated, path,
                                                   ranks[path], 0, 0});
        folding.lines.items[line].samples++;
        folding.lines.items[line].weight += samples->weight[i];
    }
    uint64_t unsampled = profile->events.items[event].unsampled;
    uint32_t path = paths[profile->unsampled_stack];
    if (unsampled && by_weight)
        VEC_PUSH(&folding.lines, (struct line){UNSAMPLED_NAME, false, path, ranks[path], 0, unsampled});
    VEC_SORT(&folding.lines, compare_lines);
    id_table_free(&known);
    free(threads);
    free(ranks);
    free(paths);
    return folding;
}

static void folding_free(struct folding *folding)
{
    key_table_free(&folding->labels);
    path_tree_free(&folding->tree);
    VEC_FREE(&folding->lines);
}

typedef VEC(const char *) stack_frame_list;

// Replaces `frames` with the line's, innermost first.
static void list_stack_frames(const struct folding *folding, const struct line *line,
                              stack_frame_list *frames)
{
    frames->count = 0;
    for (uint32_t path = line->path; path != ROOT; path = folding->tree.paths.items[path].caller)
        VEC_PUSH(frames, key_table_text(&folding->labels, folding->tree.paths.items[path].key));
    if (line->truncated)
        VEC_PUSH(frames, TRUNCATED_ROOT);
}

static void write_lines(const struct profile *profile, uint32_t event, bool in_microseconds, FILE *out)
{
    struct folding folding = fold(profile, event, in_microseconds);
    stack_frame_list frames = {0};
    for (size_t i = 0; i < folding.lines.count && !ferror(out); i++) {
        const struct line *line = &folding.lines.items[i];
        list_stack_frames(&folding, line, &frames);
        fputs(line->thread, out);
        while (frames.count) {
            fputc(';', out);
            fputs(frames.items[--frames.count], out);
        }
        fprintf(out, " %" PRIu64 "\n",
                in_microseconds ? (line->weight + NS_PER_US / 2) / NS_PER_US
                : event_counts_bytes(&profile->events.items[event]) ? line->weight
                                                                    : line->samples);
    }
    VEC_FREE(&frames);
    folding_free(&folding);
}

static void write_samples(const struct profile *profile, uint32_t event, FILE *out)
{
    write_lines(profile, event, false, out);
}

static void write_microseconds(const struct profile *profile, uint32_t event, FILE *out)
{
    write_lines(profile, event, true, out);
}

static json_t *lines_json(const struct profile *profile, uint32_t event, bool by_weight)
{
    struct folding folding = fold(profile, event, by_weight);
    stack_frame_list frames = {0};
    json_t *stacks = json_array();
    VEC_EACH (line, &folding.lines) {
        json_t *names = json_array();
        for (list_stack_frames(&folding, line, &frames); frames.count;)
            json_array_append_new(names, json_string(frames.items[--frames.count]));
        json_array_append_new(stacks, json_pack("{s:s,s:o,s:I,s:I}", "thread", line->thread, "frames", names,
                                                "samples", (json_int_t)line->samples, "weight",
                                                (json_int_t)line->weight));
    }
    VEC_FREE(&frames);
    folding_free(&folding);
    return stacks;
}

static json_t *samples_json(const struct profile *profile, uint32_t event)
{
    return lines_json(profile, event, false);
}

static json_t *time_json(const struct profile *profile, uint32_t event)
{
    return lines_json(profile, event, true);
}

static bool check_samples(const struct profile *profile, uint32_t event, const char **note,
                          struct error *error)
{
    (void)error;
    if (event_has_waits(&profile->events.items[event]))
        *note = "a wait is one sample however long it is; --format folded-time counts microseconds";
    return true;
}

static bool check_time(const struct profile *profile, uint32_t event, const char **note, struct error *error)
{
    (void)note;
    const struct profile_event *counted = &profile->events.items[event];
    return event_counts_time(counted) ||
           FAIL(error, ERROR_INVALID, "%s does not count time, which folded-time needs", counted->name);
}

const struct export_format folded_format = {
    .write = write_samples, .to_json = samples_json, .json_key = "stacks", .check = check_samples};

const struct export_format folded_time_format = {
    .write = write_microseconds, .to_json = time_json, .json_key = "stacks", .check = check_time};
