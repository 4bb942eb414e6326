#include "client/analysis/tally_sum.h"

#include <math.h>

#include "common/base/text.h"

struct tally_sum {
    struct profile *names;
    const struct profile *adding; // the recording in hand
    struct key_table libraries, functions, threads;
    struct tally tally; // until the end, each list has a row for each id
    double variance;    // of a share of the weight, in the units of `margin`
};

typedef uint32_t id_finder(struct tally_sum *sum, uint32_t id);

struct tally_sum *tally_sum_new(void)
{
    return NEW_WITH(struct tally_sum, .names = NEW(struct profile));
}

static const char *keep(struct tally_sum *sum, const char *text)
{
    return key_table_keep(&sum->names->strings, text);
}

static uint32_t find_library(struct tally_sum *sum, uint32_t id)
{
    struct profile_library library = sum->adding->libraries.items[id];
    // An app's folder has another random name at each installation.
    bool is_of_app = text_starts_with(library.path, "/data/app/");
    id = key_table_intern_text(&sum->libraries, is_of_app ? library.base_name : library.path);
    library.path = keep(sum, library.path);
    library.base_name = keep(sum, library.base_name);
    library.build_id = keep(sum, library.build_id);
    library.problem = keep(sum, library.problem);
    if (id == sum->names->libraries.count)
        VEC_PUSH(&sum->names->libraries, library);
    struct profile_library *known = &sum->names->libraries.items[id];
    known->has_several_builds |= library.has_several_builds || known->build_id != library.build_id;
    known->has_symbol_table &= library.has_symbol_table;
    known->problem = *known->problem ? known->problem : library.problem;
    return id;
}

static uint32_t find_function(struct tally_sum *sum, uint32_t id)
{
    struct profile_function function = sum->adding->functions.items[id];
    // An address is the same code only in the same build.
    const char *build = function.named ? "" : sum->adding->libraries.items[function.library].build_id;
    function.library = find_library(sum, function.library);
    function.home = find_library(sum, function.home);
    function.name = keep(sum, function.name);
    const uint64_t key[] = {function.home, text_key(function.name), text_key(keep(sum, build))};
    id = key_table_intern(&sum->functions, key, sizeof key);
    if (id == sum->names->functions.count)
        VEC_PUSH(&sum->names->functions, function);
    return id;
}

static uint32_t find_thread(struct tally_sum *sum, uint32_t id)
{
    struct thread_name name = sum->adding->thread_names.items[id];
    name.name = keep(sum, name.name);
    name.process_name = keep(sum, name.process_name);
    const uint64_t key[] = {text_key(name.name), text_key(name.process_name)};
    name.thread = id = key_table_intern(&sum->threads, key, sizeof key);
    if (id == sum->names->thread_names.count) {
        VEC_PUSH(&sum->names->thread_names, name);
        VEC_PUSH(&sum->names->timeline.tasks,
                 (struct task){NOBODY, NOBODY, .name = name.name, .process_name = name.process_name});
    }
    return id;
}

static void add_rows(struct tally_sum *sum, row_list *sums, const row_list *rows, id_finder *find)
{
    VEC_EACH (row, rows) {
        uint32_t id = find(sum, row->id);
        for (uint32_t next = sums->count; next <= id; next++)
            VEC_PUSH(sums, (struct row){.id = next});
        cost_add(&sums->items[id].self, row->self);
        cost_add(&sums->items[id].total, row->total);
    }
}

static void add_forms(struct tally_sum *sum, const struct tally *own)
{
    for (uint32_t function = 0; function < own->forms.count; function++) {
        for (size_t form = 0; form < JAVA_HOME_COUNT; form++) {
            const struct row *row = &own->forms.items[function].rows[form];
            if (!row->total.samples)
                continue;
            uint32_t id = find_function(sum, function);
            VEC_EXTEND_TO(&sum->tally.forms, id);
            struct row *total = &sum->tally.forms.items[id].rows[form];
            total->id = find_library(sum, row->id);
            cost_add(&total->self, row->self);
            cost_add(&total->total, row->total);
        }
    }
}

static void add_neighbours(struct tally_sum *sum, struct neighbours *all, const struct neighbours *own)
{
    add_rows(sum, &all->matches, &own->matches, find_function);
    add_rows(sum, &all->rows, &own->rows, find_function);
    cost_add(&all->self, own->self);
    cost_add(&all->total, own->total);
    cost_add(&all->outermost, own->outermost);
}

static bool add_event(struct tally_sum *sum, const struct profile *profile, uint32_t id, struct error *error)
{
    struct profile *names = sum->names;
    struct profile_event event = profile->events.items[id];
    event.name = keep(sum, event.name);
    event.unit = keep(sum, event.unit);
    if (!names->events.count) {
        VEC_PUSH(&names->events, event);
        VEC_PUSH(&names->losses, (struct profile_losses){.events = ALL_EVENTS});
    }
    struct profile_event *known = names->events.items;
    if (known->name != event.name || known->unit != event.unit)
        return FAIL(error, ERROR_INVALID,
                    "%s sampled %s, which cannot be added to the %s of those before it; choose one with -e",
                    profile->name, event.name, known->name);
    known->frequency = known->frequency == event.frequency ? event.frequency : 0;
    known->period = known->period == event.period ? event.period : 0;
    known->kernel &= event.kernel;
    known->is_counted |= event.is_counted;
    VEC_EACH (losses, &profile->losses)
        for (size_t kind = 0; losses->events & EVENT_BIT(id) && kind < LOSS_KIND_COUNT; kind++)
            names->losses.items->count[kind] += losses->count[kind];
    return true;
}

bool tally_sum_add(struct tally_sum *sum, const struct profile *profile, const struct tally *tally,
                   struct error *error)
{
    if (!add_event(sum, profile, tally->event, error))
        return false;
    sum->adding = profile;
    struct tally *all = &sum->tally;
    cost_add(&all->all, tally->all);
    for (size_t ending = 0; ending < ENDING_COUNT; ending++)
        all->endings[ending] += tally->endings[ending];
    all->unsampled += tally->unsampled;
    all->undecided += tally->undecided;
    all->truncated += tally->truncated;
    all->unnamed += tally->unnamed;
    sum->variance += pow(tally->margin * (double)tally->all.weight, 2);
    add_rows(sum, &all->functions, &tally->functions, find_function);
    add_rows(sum, &all->libraries, &tally->libraries, find_library);
    add_rows(sum, &all->unnamed_libraries, &tally->unnamed_libraries, find_library);
    add_rows(sum, &all->threads, &tally->threads, find_thread);
    add_forms(sum, tally);
    add_neighbours(sum, &all->callers, &tally->callers);
    add_neighbours(sum, &all->callees, &tally->callees);
    return true;
}

static void rank(row_list *rows, bool by_total)
{
    *rows = tally_rank(rows->items, rows->count, by_total);
}

const struct tally *tally_sum_finish(struct tally_sum *sum, bool by_total, const struct profile **names)
{
    struct tally *all = &sum->tally;
    rank(&all->functions, by_total);
    rank(&all->libraries, by_total);
    rank(&all->unnamed_libraries, false);
    rank(&all->threads, false);
    rank(&all->callers.matches, by_total);
    rank(&all->callees.matches, by_total);
    rank(&all->callers.rows, true);
    rank(&all->callees.rows, true);
    all->margin = all->all.weight ? sqrt(sum->variance) / (double)all->all.weight : 1;
    *names = sum->names;
    return sum->names->events.count ? all : NULL;
}

void tally_sum_free(struct tally_sum *sum)
{
    tally_free(&sum->tally);
    profile_free(sum->names);
    key_table_free(&sum->libraries);
    key_table_free(&sum->functions);
    key_table_free(&sum->threads);
    free(sum);
}
