#include "client/analysis/tally.h"

#include <math.h>

#include "client/model/undecided.h"
#include "client/text/names.h"

#define NO_KEY UINT32_MAX

// The stacks that have samples, as a tree in depth-first order: a node is followed by all that it calls.
struct node {
    uint32_t function, caller_function; // NO_KEY for no caller
    uint32_t end;                       // the place after its last descendant
    struct cost self, total;
    uint32_t library;
};

struct tree {
    const struct profile *profile;
    struct node *nodes;
    size_t count;
    const bool *chosen;          // by function, while neighbours are counted
    const enum java_home *homes; // by library, while forms are counted
};

static struct tree tree_build(const struct profile *profile, const struct cost *self)
{
    const struct profile_stack *stacks = profile->stacks.items;
    size_t count = profile->stacks.count;
    struct cost *total = xmemdup(self, count * sizeof *self);
    uint32_t *descendants = xcalloc(count, sizeof *descendants);
    for (size_t id = count - 1; id > EMPTY_STACK; id--) {
        cost_add(&total[stacks[id].caller], total[id]);
        descendants[stacks[id].caller] += cost_is_any(total[id]) ? descendants[id] + 1 : 0;
    }

    struct tree tree = {.profile = profile, .count = descendants[EMPTY_STACK]};
    tree.nodes = xcalloc(tree.count, sizeof *tree.nodes);
    uint32_t *next_child = xcalloc(count, sizeof *next_child);
    for (size_t id = EMPTY_STACK + 1; id < count; id++) {
        if (!cost_is_any(total[id]))
            continue;
        uint32_t caller = stacks[id].caller, place = next_child[caller];
        next_child[id] = place + 1;
        next_child[caller] = place + 1 + descendants[id];
        tree.nodes[place] =
            (struct node){profile_function_of(profile, id),
                          caller == EMPTY_STACK ? NO_KEY : profile_function_of(profile, caller),
                          next_child[caller],
                          self[id],
                          total[id],
                          profile->stack_frames.items[stacks[id].frame].library};
    }
    free(next_child);
    free(descendants);
    free(total);
    return tree;
}

// Says which row a node counts towards, or NO_KEY.
typedef uint32_t key_function(const struct tree *tree, const struct node *node);

// Returns a row for each key. A node below another with the same key is already in the total.
static struct row *sum_by_key(const struct tree *tree, key_function *key_of, size_t key_count)
{
    struct row *rows = xcalloc(key_count, sizeof *rows);
    uint32_t *counted_until = xcalloc(key_count, sizeof *counted_until);
    for (size_t place = 0; place < tree->count; place++) {
        const struct node *node = &tree->nodes[place];
        uint32_t key = key_of(tree, node);
        if (key == NO_KEY)
            continue;
        cost_add(&rows[key].self, node->self);
        if (place >= counted_until[key]) {
            cost_add(&rows[key].total, node->total);
            counted_until[key] = node->end;
        }
    }
    free(counted_until);
    return rows;
}

static uint32_t function_key(const struct tree *tree, const struct node *node)
{
    (void)tree;
    return node->function;
}

static uint32_t library_key(const struct tree *tree, const struct node *node)
{
    (void)tree;
    return node->library;
}

static uint32_t unnamed_key(const struct tree *tree, const struct node *node)
{
    return tree->profile->functions.items[node->function].named ? NO_KEY : library_key(tree, node);
}

static uint32_t form_key(const struct tree *tree, const struct node *node)
{
    enum java_home home = tree->homes[node->library];
    return home == NOT_JAVA ? NO_KEY : node->function * JAVA_HOME_COUNT + home;
}

static void sum_forms(struct tree tree, struct tally *tally)
{
    enum java_home *homes = java_homes_of(tree.profile);
    tree.homes = homes;
    size_t count = 0;
    for (size_t place = 0; place < tree.count; place++)
        if (form_key(&tree, &tree.nodes[place]) != NO_KEY)
            count = MAX(count, tree.nodes[place].function + 1);
    if (count) {
        struct row *rows = sum_by_key(&tree, form_key, count * JAVA_HOME_COUNT);
        for (size_t place = 0; place < tree.count; place++)
            if (form_key(&tree, &tree.nodes[place]) != NO_KEY)
                rows[form_key(&tree, &tree.nodes[place])].id = tree.nodes[place].library;
        tally->forms.items = (struct method_forms *)rows;
        tally->forms.count = tally->forms.capacity = count;
    }
    free(homes);
}

static uint32_t chosen_key(const struct tree *tree, const struct node *node)
{
    return tree->chosen[node->function] ? 0 : NO_KEY;
}

static uint32_t caller_key(const struct tree *tree, const struct node *node)
{
    return tree->chosen[node->function] ? node->caller_function : NO_KEY;
}

static uint32_t callee_key(const struct tree *tree, const struct node *node)
{
    return node->caller_function != NO_KEY && tree->chosen[node->caller_function] ? node->function : NO_KEY;
}

static int compare_costs(struct cost a, struct cost b)
{
    return a.weight != b.weight ? COMPARE(b.weight, a.weight) : COMPARE(b.samples, a.samples);
}

static int compare_by_self(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = compare_costs(a->self, b->self);
    order = order ? order : compare_costs(a->total, b->total);
    return order ? order : COMPARE(a->id, b->id);
}

static int compare_by_total(const void *left, const void *right)
{
    int order = compare_costs(((const struct row *)left)->total, ((const struct row *)right)->total);
    return order ? order : compare_by_self(left, right);
}

row_list tally_rank(struct row *rows, size_t count, bool by_total)
{
    row_list list = {rows, 0, count};
    for (size_t id = 0; id < count; id++) {
        rows[id].id = id;
        if (cost_is_any(rows[id].total))
            rows[list.count++] = rows[id];
    }
    VEC_SORT(&list, by_total ? compare_by_total : compare_by_self);
    return list;
}

static row_list rank_by_key(const struct tree *tree, key_function *key_of, size_t key_count, bool by_total)
{
    return tally_rank(sum_by_key(tree, key_of, key_count), key_count, by_total);
}

static struct neighbours find_neighbours(struct tree tree, const row_list *functions, const char *name,
                                         key_function *key_of)
{
    const struct profile *profile = tree.profile;
    struct neighbours found = {0};
    bool *chosen = xcalloc(profile->functions.count, sizeof *chosen);
    for (size_t i = 0; i < functions->count; i++) {
        const struct row *row = &functions->items[i];
        chosen[row->id] = name_matches(profile->functions.items[row->id].name, name);
        if (chosen[row->id])
            VEC_PUSH(&found.matches, *row);
    }
    tree.chosen = chosen;

    struct row *together = sum_by_key(&tree, chosen_key, 1);
    found.self = together->self;
    found.total = together->total;
    for (size_t root = 0; root < tree.count; root = tree.nodes[root].end)
        if (chosen[tree.nodes[root].function])
            cost_add(&found.outermost, tree.nodes[root].total);
    found.rows = rank_by_key(&tree, key_of, profile->functions.count, true);
    free(together);
    free(chosen);
    return found;
}

// The margin is widest for a share of one half. Samples of unequal weight tell as much as fewer equal ones
// would: Kish's effective sample size.
static double sampling_margin(struct cost all, double squared_weights)
{
    if (!all.weight)
        return 1;
    double effective_samples = (double)all.weight * (double)all.weight / squared_weights;
    return fmin(1.96 * sqrt(0.25 / effective_samples), 1);
}

// Returns the cost of each stack.
static struct cost *read_samples(const struct profile *profile, struct tally *tally)
{
    const struct profile_samples *samples = &profile->samples;
    struct cost *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    struct row *threads = xcalloc(profile->thread_names.count, sizeof *threads);
    double squared_weights = 0;
    for (size_t i = 0; i < samples->count; i++) {
        if (samples->event[i] != tally->event)
            continue;
        struct cost cost = {1, samples->weight[i]};
        cost_add(&tally->all, cost);
        cost_add(&stacks[samples->stack[i]], cost);
        cost_add(&threads[samples->thread_name[i]].self, cost);
        cost_add(&threads[samples->thread_name[i]].total, cost);
        tally->endings[samples->ending[i]]++;
        tally->truncated += ending_is_cut(samples->ending[i]);
        squared_weights += (double)cost.weight * (double)cost.weight;
    }
    tally->threads = tally_rank(threads, profile->thread_names.count, false);
    const struct profile_event *event = &profile->events.items[tally->event];
    // Every wait is recorded, so waits add time and no error.
    if (event->is_view)
        squared_weights = event->sampled_squares;
    bool exhaustive = event->period == 1 || event->off_cpu || (event->is_view && squared_weights == 0);
    if (event->is_timed) {
        squared_weights = (double)tally->all.weight * (double)event->period;
        exhaustive = !event->period;
    }
    tally->margin = exhaustive ? 0 : sampling_margin(tally->all, squared_weights);
    tally->unsampled = event->unsampled;
    tally->undecided = undecided_total(event);
    tally->all.weight += event->unsampled;
    stacks[profile->unsampled_stack].weight += event->unsampled;
    return stacks;
}

static struct tally tally_event(const struct profile *profile, uint32_t event, struct tally_request request)
{
    struct tally tally = {.event = event};
    struct cost *stack_costs = read_samples(profile, &tally);
    struct tree tree = tree_build(profile, stack_costs);
    free(stack_costs);

    tally.functions = rank_by_key(&tree, function_key, profile->functions.count, request.by_total);
    tally.libraries = rank_by_key(&tree, library_key, profile->libraries.count, request.by_total);
    tally.unnamed_libraries = rank_by_key(&tree, unnamed_key, profile->libraries.count, false);
    VEC_EACH (row, &tally.unnamed_libraries)
        tally.unnamed += row->self.samples;
    // A method trace does not say how a method ran.
    if (profile->origin.tool != TOOL_ART)
        sum_forms(tree, &tally);
    if (request.callers_of)
        tally.callers = find_neighbours(tree, &tally.functions, request.callers_of, caller_key);
    if (request.callees_of)
        tally.callees = find_neighbours(tree, &tally.functions, request.callees_of, callee_key);
    free(tree.nodes);
    return tally;
}

tally_list tally_events(const struct profile *profile, event_set events, struct tally_request request)
{
    tally_list tallies = {0};
    for (uint32_t event = 0; event < profile->events.count; event++)
        if (events & EVENT_BIT(event))
            VEC_PUSH(&tallies, tally_event(profile, event, request));
    return tallies;
}

void tally_free(struct tally *tally)
{
    row_list *lists[] = {&tally->unnamed_libraries, &tally->functions,       &tally->libraries,
                         &tally->threads,           &tally->callers.matches, &tally->callers.rows,
                         &tally->callees.matches,   &tally->callees.rows};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_FREE(lists[i]);
    VEC_FREE(&tally->forms);
}

void tally_list_free(tally_list *tallies)
{
    VEC_EACH (tally, tallies)
        tally_free(tally);
    VEC_FREE(tallies);
}
