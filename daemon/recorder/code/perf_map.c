#include "daemon/recorder/code/perf_map.h"

#include <pthread.h>
#include <string.h>

#include "common/base/clock.h"
#include "daemon/recorder/code/perf_map_file.h"

enum {
    // Each keeps its lines and a descriptor for as long as a descendant lives.
    MAX_ANCESTORS = 32
};

struct perf_map {
    struct job job;
    struct binary *binary; // that owns it

    // Set before the first look has ended, and never again.
    struct binary *parent; // a reference, or NULL
    uint64_t forked_ns;
    unsigned descendants; // that were known only from /proc, and led to this one

    // The draining thread's.
    bool is_busy;
    uint64_t answered_ns; // samples up to this time need no further look
    uint64_t asked_ns;
    unsigned ancestors;

    pthread_mutex_t lock; // for these two; the draining thread never waits for it
    struct perf_map_file source;
    struct jit_map *lines;

    // The writer's.
    uint32_t named_version;
    bool was_lagging, is_last_chance;
    char *problem;
};

static void look(struct perf_map *map, bool last_chance)
{
    pthread_mutex_lock(&map->lock);
    bool is_first = !map->source.knows_owner;
    perf_map_file_look(&map->source, map->lines, last_chance);
    // It was forked before the recording began.
    if (is_first && !map->parent && map->source.forked_from > 1 && map->descendants < MAX_ANCESTORS) {
        map->parent = perf_map_new_binary(map->source.forked_from, NULL, 0);
        map->parent->perf_map->descendants = map->descendants + 1;
        map->forked_ns = map->source.started_ns;
    }
    pthread_mutex_unlock(&map->lock);
}

static void run_look(struct job *job)
{
    look((struct perf_map *)job, false);
}

static void finish_look(struct job *job)
{
    struct perf_map *map = (struct perf_map *)job;
    map->is_busy = false;
    map->answered_ns = map->asked_ns;
    binary_release(map->binary);
}

struct binary *perf_map_new_binary(pid_t pid, struct binary *parent, uint64_t forked_ns)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
    struct binary *binary = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_JIT, path);
    struct perf_map *map = binary->perf_map = NEW(struct perf_map);
    *map = (struct perf_map){.job = {.run = run_look, .finish = finish_look},
                             .binary = binary,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .source.pid = pid,
                             .lines = jit_map_new()};
    if (parent && parent->perf_map->ancestors < MAX_ANCESTORS) {
        map->parent = binary_hold(parent);
        map->forked_ns = forked_ns;
        map->ancestors = parent->perf_map->ancestors + 1;
    }
    return binary;
}

static void ask_loader(struct perf_map *map, const struct loader *loader, uint64_t time_ns)
{
    if (map->is_busy)
        return;
    map->is_busy = true;
    map->asked_ns = MAX(monotonic_ns(), time_ns);
    binary_hold(map->binary);
    worker_submit(loader->worker, &map->job);
}

void perf_map_look(struct binary *binary, const struct loader *loader, uint64_t time_ns)
{
    if (time_ns > binary->perf_map->answered_ns)
        ask_loader(binary->perf_map, loader, time_ns);
}

static bool try_site(struct perf_map *map, const struct loader *loader, uint64_t time_ns, uint64_t address,
                     jit_site *site)
{
    bool is_known = map->answered_ns && pthread_mutex_trylock(&map->lock) == 0;
    if (is_known) {
        if (time_ns > map->answered_ns && !map->is_busy && perf_map_file_is_unchanged(&map->source))
            map->answered_ns = MAX(map->source.looked_ns, time_ns);
        is_known = time_ns <= map->answered_ns;
        *site = is_known ? jit_map_site(map->lines, address, time_ns) : 0;
        pthread_mutex_unlock(&map->lock);
    }
    if (!is_known)
        ask_loader(map, loader, time_ns);
    return is_known;
}

struct binary *perf_map_find(struct binary *binary, const struct loader *loader, uint64_t time_ns,
                             uint64_t *address)
{
    jit_site own;
    if (!try_site(binary->perf_map, loader, time_ns, *address, &own))
        return NULL;
    for (const struct perf_map *child = binary->perf_map; child->parent && jit_site_is_undescribed(own);
         child = child->parent->perf_map) {
        jit_site inherited;
        if (!try_site(child->parent->perf_map, loader, child->forked_ns, *address, &inherited))
            return NULL;
        if (!jit_site_is_undescribed(inherited)) {
            *address = inherited;
            return child->parent;
        }
    }
    *address = own;
    return binary;
}

static char *describe_problem(const struct perf_map *map)
{
    const struct perf_map_file *source = &map->source;
    if (jit_map_is_full(map->lines))
        return xasprintf("%s is too large to read, so generated code lacks names", map->binary->path);
    if (source->file || !(source->objection || source->refusal))
        return NULL;
    return xasprintf("%s was not used to name generated code: %s", map->binary->path,
                     source->objection ? source->objection : strerror(source->refusal));
}

static struct perf_map *parent_of(struct perf_map *map)
{
    pthread_mutex_lock(&map->lock);
    const struct binary *parent = map->parent;
    pthread_mutex_unlock(&map->lock);
    return parent ? parent->perf_map : NULL;
}

enum perf_map_change perf_map_refresh(struct perf_map *map, bool last_chance, note_list *notes)
{
    look(map, last_chance);
    for (struct perf_map *ancestor = map; last_chance && (ancestor = parent_of(ancestor));)
        look(ancestor, false);
    map->is_last_chance = last_chance;

    pthread_mutex_lock(&map->lock);
    free(map->problem);
    map->problem = describe_problem(map);
    uint32_t version = jit_map_version(map->lines);
    bool lags = jit_map_lags(map->lines);
    pthread_mutex_unlock(&map->lock);

    if (map->problem)
        NOTE(notes, "%s", map->problem);
    bool has_changed = last_chance || version != map->named_version || lags != map->was_lagging;
    map->named_version = version;
    map->was_lagging = lags;
    return !has_changed ? PERF_MAP_SAME : lags ? PERF_MAP_RENAMES_ANY : PERF_MAP_NAMES_UNNAMED;
}

const char *perf_map_problem(const struct perf_map *map)
{
    return map->problem;
}

// What the address held when the process was forked.
static void add_inherited(struct perf_map *child, uint64_t address, struct jit_candidates *found)
{
    for (struct perf_map *map; found->may_be_older && (map = parent_of(child)); child = map) {
        pthread_mutex_lock(&map->lock);
        jit_site site = jit_map_site(map->lines, address, child->forked_ns);
        found->may_be_older = jit_site_is_undescribed(site);
        if (!found->may_be_older)
            jit_map_name_site(map->lines, site, found);
        pthread_mutex_unlock(&map->lock);
    }
}

// A child that never made a file is described in an ancestor's, if at all: late, or through the descriptor
// that it inherited.
static void add_any_of_ancestors(struct perf_map *child, uint64_t address, struct jit_candidates *found)
{
    for (struct perf_map *map = parent_of(child); map; map = parent_of(map)) {
        pthread_mutex_lock(&map->lock);
        jit_map_name_address(map->lines, address, found);
        pthread_mutex_unlock(&map->lock);
    }
}

char *perf_map_name(struct perf_map *map, uint64_t *site, note_list *notes)
{
    struct jit_candidates found = {0};
    pthread_mutex_lock(&map->lock);
    jit_map_name_site(map->lines, *site, &found);
    *site = jit_map_address(map->lines, *site);
    bool has_file = map->source.file || map->problem;
    pthread_mutex_unlock(&map->lock);

    add_inherited(map, *site, &found);
    if (!has_file && map->is_last_chance)
        add_any_of_ancestors(map, *site, &found);
    if (found.count > 1)
        NOTE(notes, JIT_CANDIDATES_NOTE);
    return jit_candidates_join(&found);
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    binary_release(map->parent);
    perf_map_file_close(&map->source);
    jit_map_free(map->lines);
    pthread_mutex_destroy(&map->lock);
    free(map->problem);
    free(map);
}
