#include "client/analysis/heap_sites.h"

#include <math.h>
#include <string.h>

#include "client/model/lookup.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define SHORTEST_JUDGED_NS (200 * NS_PER_MS)
#define DEVIATIONS 1.96
// A cache that fills ever more slowly adds less than this part of its mean growth in the last quarter.
#define LEAST_LATE_SHARE 0.3

enum {
    FEWEST_SAMPLES = 8,
    SHOWN_DEPTH = 4,
};

// The selected part of a process's life.
struct life {
    uint64_t from_ns, to_ns;
};

struct lives {
    struct id_table ids;
    VEC(struct life) list;
};

double heap_margin(const struct heap_amount *amount)
{
    return DEVIATIONS * sqrt(amount->variance);
}

// An allocation that had the chance p of being sampled weighs size / p, and varies by weight^2 (1 - p).
static void add_block(struct heap_amount *amount, const struct heap *heap, const struct heap_block *block,
                      int sign)
{
    double weight = (double)block->weight, size = (double)block->size;
    amount->bytes += sign * weight;
    amount->variance += weight * (size > 0 ? fmax(weight - size, 0) : (double)heap->period);
    amount->count += size > 0 ? sign * weight / size : NAN;
    amount->samples += size > 0 ? 1 : MAX(block->weight / MAX(heap->period, 1), 1);
}

static struct life *life_of(struct lives *lives, const struct timeline *timeline, uint32_t pid)
{
    uint32_t id = id_table_intern(&lives->ids, pid, lives->list.count);
    if (id == lives->list.count)
        VEC_PUSH(&lives->list, (struct life){NEVER_NS, timeline->from_ns});
    return &lives->list.items[id];
}

// Of processes that had one pid, from the first's first allocation to the last's end.
static struct lives find_lives(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    struct lives lives = {0};
    VEC_EACH (block, &profile->heap.blocks) {
        struct life *life = life_of(&lives, timeline, block->pid);
        life->from_ns = MIN(life->from_ns, MAX(block->allocated_ns, timeline->from_ns));
        life->to_ns = MAX(life->to_ns, MIN(block->allocated_ns + 1, timeline->to_ns));
    }
    VEC_EACH (task, &timeline->tasks) {
        struct life *life = life_of(&lives, timeline, task->pid);
        life->to_ns = MAX(life->to_ns, MIN(task->process_died_ns, timeline->to_ns));
    }
    return lives;
}

static void lives_free(struct lives *lives)
{
    id_table_free(&lives->ids);
    VEC_FREE(&lives->list);
}

// -1 before the life, and HEAP_QUARTERS after it.
static int quarter_of(const struct life *life, uint64_t time_ns)
{
    return time_ns < life->from_ns ? -1
           : time_ns >= life->to_ns
               ? HEAP_QUARTERS
               : (int)MIN((time_ns - life->from_ns) * HEAP_QUARTERS / (life->to_ns - life->from_ns),
                          HEAP_QUARTERS - 1);
}

static void add_to_site(struct heap_site *site, const struct profile *profile, const struct life *life,
                        const struct heap_block *block)
{
    const struct heap *heap = &profile->heap;
    bool is_selected = timeline_selects(&profile->timeline, block->allocated_ns);
    bool is_retained = block->freed_ns == NEVER_NS && !block->is_java;
    if (is_selected)
        add_block(&site->allocated, heap, block, 1);
    if (is_selected && is_retained)
        add_block(&site->retained, heap, block, 1);
    if (is_selected) {
        site->enlargements = block->size > site->last_size ? site->enlargements + 1 : 0;
        site->last_size = block->size;
    }
    int born = quarter_of(life, block->allocated_ns), freed = quarter_of(life, block->freed_ns);
    if (block->is_java || born == freed)
        return;
    if (born >= 0)
        add_block(&site->growth[born], heap, block, 1);
    if (born >= 0 && is_retained)
        add_block(&site->kept[born], heap, block, 1);
    if (freed >= 0 && freed < HEAP_QUARTERS)
        add_block(&site->growth[freed], heap, block, -1);
}

static bool is_clear(const struct heap_amount *amount)
{
    return amount->bytes > heap_margin(amount);
}

// What is merely in use at the end was not allocated a quarter of the time before. Nor was a buffer that is
// enlarged again and again, which its sizes give away.
static enum heap_trend judge(const struct heap_site *site)
{
    const struct heap_amount *third = &site->growth[2], *last = &site->growth[3];
    double all = site->growth[0].bytes + site->growth[1].bytes + third->bytes + last->bytes;
    bool is_enlarged = site->enlargements > FEWEST_SAMPLES && site->retained.samples;
    if (is_clear(third) && is_clear(last) && (is_clear(&site->kept[2]) || is_enlarged) &&
        last->bytes >= LEAST_LATE_SHARE * all / HEAP_QUARTERS)
        return HEAP_GROWING;
    if (!is_enlarged && site->retained.bytes == site->kept[3].bytes &&
        100 * site->retained.bytes <= site->allocated.bytes)
        return HEAP_FREED_AGAIN;
    bool has_grown_late = third->bytes > 0 || last->bytes > 0;
    return has_grown_late &&
                   (site->retained.samples < FEWEST_SAMPLES || 2 * last->bytes > site->retained.bytes)
               ? HEAP_UNSURE
               : HEAP_LEVEL;
}

static void conclude(struct heap_site *site, const struct heap *heap, const struct life *life)
{
    uint64_t length_ns = life->to_ns - MIN(life->from_ns, life->to_ns);
    site->process_end_ns = life->to_ns;
    site->trend = site->is_java ? HEAP_UNSURE : judge(site);
    if (site->trend != HEAP_FREED_AGAIN && (heap->may_lack_frees || length_ns < SHORTEST_JUDGED_NS))
        site->trend = HEAP_UNSURE;
    site->bytes_a_second =
        (site->growth[2].bytes + site->growth[3].bytes) * 2 * NS_PER_SECOND / (double)length_ns;
}

// A template's name may follow its return type.
static bool is_of_cpp_library(const char *name)
{
    const char *word = name + strcspn(name, "<(");
    while (word > name && word[-1] != ' ')
        word--;
    return text_starts_with(word, "std::") || text_starts_with(word, "__gnu_cxx::");
}

// Without inlining, a container's own functions would fill all of a site's depth.
static uint32_t site_stack(const struct profile *profile, uint32_t stack)
{
    while (profile->stacks.items[stack].caller != EMPTY_STACK &&
           is_of_cpp_library(profile->functions.items[profile_function_of(profile, stack)].name))
        stack = profile->stacks.items[stack].caller;
    return stack;
}

static uint32_t site_id(struct key_table *keys, const struct profile *profile, const struct heap_block *block,
                        uint32_t stack)
{
    uint32_t key[2 + HEAP_SITE_DEPTH] = {block->pid, block->is_java};
    for (size_t i = 2; i < COUNT_OF(key) && stack != EMPTY_STACK;
         i++, stack = profile->stacks.items[stack].caller)
        key[i] = profile_function_of(profile, stack) + 1;
    return key_table_intern(keys, key, sizeof key);
}

struct heap_sites heap_sites_find(const struct profile *profile)
{
    const struct heap *heap = &profile->heap;
    struct heap_sites sites = {profile, .site_of_block = xcalloc(heap->blocks.count + 1, sizeof(uint32_t))};
    struct lives lives = find_lives(profile);
    struct key_table keys = {0};
    sites.all.is_java = true;
    for (size_t i = 0; i < heap->blocks.count; i++) {
        const struct heap_block *block = &heap->blocks.items[i];
        uint32_t stack = site_stack(profile, block->stack);
        uint32_t id = timeline_selects_process(&profile->timeline, block->pid)
                          ? site_id(&keys, profile, block, stack)
                          : NOBODY;
        sites.site_of_block[i] = id;
        if (id == NOBODY)
            continue;
        VEC_EXTEND_TO(&sites.list, id);
        struct heap_site *site = &sites.list.items[id];
        site->pid = block->pid;
        site->stack = stack;
        site->is_java = block->is_java;
        const struct life *life = life_of(&lives, &profile->timeline, block->pid);
        add_to_site(site, profile, life, block);
        add_to_site(&sites.all, profile, life, block);
        sites.all.is_java &= block->is_java;
    }
    VEC_EACH (site, &sites.list)
        conclude(site, heap, life_of(&lives, &profile->timeline, site->pid));
    key_table_free(&keys);
    lives_free(&lives);
    return sites;
}

// A process's heap goes with it, but the last step still has what was retained.
series heap_sites_over_time(const struct heap_sites *sites, uint32_t pid, uint32_t site, size_t count)
{
    const struct profile *profile = sites->profile;
    uint64_t from_ns = profile->timeline.from_ns;
    uint64_t step_ns = (profile->timeline.to_ns - from_ns) / count + 1;
    series points = {0};
    VEC_EXTEND_TO(&points, count);
    for (size_t i = 0; i < profile->heap.blocks.count; i++) {
        const struct heap_block *block = &profile->heap.blocks.items[i];
        uint32_t own = sites->site_of_block[i];
        if (own == NOBODY || block->is_java || (pid && pid != block->pid) || (site != NOBODY && site != own))
            continue;
        uint64_t end_ns = MIN(block->freed_ns, sites->list.items[own].process_end_ns + step_ns);
        size_t first = MIN((MAX(block->allocated_ns, from_ns) - from_ns) / step_ns, count);
        points.items[first].value += (int64_t)block->weight;
        points.items[MAX(first, MIN((MAX(end_ns, from_ns) - from_ns) / step_ns, count))].value -=
            (int64_t)block->weight;
    }
    points.count = count;
    for (size_t i = 0; i < count; i++)
        points.items[i] = (struct point){MIN(from_ns + (i + 1) * step_ns, profile->timeline.to_ns - 1),
                                         points.items[i].value + (i ? points.items[i - 1].value : 0)};
    return points;
}

static struct value count_of(const struct heap_amount *amount)
{
    return KNOWN_IF(!isnan(amount->count), (uint64_t)llround(fmin(amount->count, 0x1p62)));
}

// A text in full has what was retained, and any other what was allocated.
void heap_amount_columns(struct cells *out, const void *row)
{
    const struct heap_site *site = row;
#define BYTES(number) ((uint64_t)llround(fmin(number, 0x1p62)))
    COLUMN("allocated_bytes", out->in_full ? NULL : "Allocated", UNIT_BYTES, BYTES(site->allocated.bytes));
    COLUMN("allocated_margin", out->in_full ? NULL : "+/-", UNIT_BYTES, BYTES(heap_margin(&site->allocated)));
    COLUMN("allocated_count", out->in_full ? NULL : "Count", UNIT_COUNT, count_of(&site->allocated));
    COLUMN("retained_bytes", out->in_full ? "Retained" : NULL, UNIT_BYTES,
           KNOWN_IF(!site->is_java, BYTES(site->retained.bytes)));
    COLUMN("retained_margin", out->in_full ? "+/-" : NULL, UNIT_BYTES,
           KNOWN_IF(!site->is_java, BYTES(heap_margin(&site->retained))));
    COLUMN("retained_count", out->in_full ? "Count" : NULL, UNIT_COUNT,
           KNOWN_IF(!site->is_java, count_of(&site->retained)));
}

static char *describe_trend(const struct heap_site *site)
{
    static const char *const words[] = {"too little to tell", "", "levels off", "freed again"};
    return site->trend == HEAP_GROWING
               ? xasprintf("LEAK? grows by %s/s", format_size(BYTES(site->bytes_a_second)).text)
               : xstrdup(words[site->trend]);
}

void heap_site_columns(struct cells *out, const void *row)
{
    static const char *const trends[] = {"unsure", "growing", "level", "freed"};
    const struct heap_site *site = row;
    const struct profile *profile = out->context;
    FIELD("pid", UNIT_NUMBER, site->pid);
    FIELD("function", UNIT_WORDS, TAKEN(profile_describe_stack(profile, site->stack, 1)));
    COLUMN("stack", out->title, UNIT_SUBJECT,
           TAKEN(profile_describe_stack(profile, site->stack, out->is_text ? SHOWN_DEPTH : HEAP_SITE_DEPTH)));
    FIELD("java", UNIT_FLAG, site->is_java);
    heap_amount_columns(out, row);
    COLUMN("trend", out->in_full ? "Trend" : NULL, UNIT_WORDS,
           SHOWN_AS(KNOWN_IF(!site->is_java, trends[site->trend]), TAKEN(describe_trend(site))));
    FIELD("growth_bytes_a_second", UNIT_NUMBER,
          KNOWN_IF(site->trend == HEAP_GROWING, BYTES(site->bytes_a_second)));
}

void heap_sites_free(struct heap_sites *sites)
{
    VEC_FREE(&sites->list);
    free(sites->site_of_block);
}
