// The report's heap section: who allocated, who retained, and what keeps growing.
#include <math.h>

#include "client/analysis/heap_sites.h"
#include "client/report/sections/section.h"
#include "common/base/text.h"

enum {
    STEPS_IN_TEXT = 10,
    STEPS_IN_JSON = 100,
};

struct heap_facts {
    struct heap_sites sites;
    VEC(struct heap_site) by_retained, by_allocated;
};

static int compare_allocated(const void *left, const void *right)
{
    const struct heap_site *a = left, *b = right;
    return a->allocated.bytes != b->allocated.bytes
               ? COMPARE(b->allocated.bytes, a->allocated.bytes)
               : COMPARE(map_pair(a->pid, a->stack), map_pair(b->pid, b->stack));
}

// What keeps growing comes first.
static int compare_retained(const void *left, const void *right)
{
    const struct heap_site *a = left, *b = right;
    bool grows[] = {a->trend == HEAP_GROWING, b->trend == HEAP_GROWING};
    return grows[0] != grows[1]                     ? COMPARE(grows[1], grows[0])
           : a->retained.bytes != b->retained.bytes ? COMPARE(b->retained.bytes, a->retained.bytes)
                                                    : compare_allocated(left, right);
}

static void append_amount(char **text, const struct heap_amount *amount, const char *word)
{
    text_append(text, "%s%s %s (+/- %s)", *text ? ", " : "",
                format_size((uint64_t)fmin(amount->bytes, 0x1p62)).text, word,
                format_size((uint64_t)fmin(heap_margin(amount), 0x1p62)).text);
}

static char *headline(const struct heap_facts *facts)
{
    char *text = NULL;
    append_amount(&text, &facts->sites.all.allocated, "allocated");
    if (facts->sites.all.is_java)
        return text;
    append_amount(&text, &facts->sites.all.retained, "retained");
    size_t growing = 0;
    VEC_EACH (site, &facts->by_retained)
        growing += site->trend == HEAP_GROWING;
    if (!growing)
        return text;
    char *first = profile_describe_stack(facts->sites.profile, facts->by_retained.items->stack, 2);
    text_append(&text, "; " COUNTED " kept growing, as a leak does%s %s", COUNT_OF_NOUN(growing, "stack"),
                growing > 1 ? ", above all" : ":", first);
    free(first);
    return text;
}

static char *over_time_text(const struct heap_sites *sites)
{
    series points = heap_sites_over_time(sites, 0, NOBODY, STEPS_IN_TEXT);
    char *text = xstrdup("Live after each tenth of the time:");
    VEC_EACH (point, &points)
        text_append(&text, "%s %s", point == points.items ? "" : ",", format_size(point->value).text);
    VEC_FREE(&points);
    return text;
}

static json_t *over_time_json(const struct heap_sites *sites)
{
    series points = heap_sites_over_time(sites, 0, NOBODY, STEPS_IN_JSON);
    json_t *pairs = json_array();
    VEC_EACH (point, &points)
        json_array_append_new(pairs,
                              json_pack("[I,I]", (json_int_t)point->time_ns, (json_int_t)point->value));
    VEC_FREE(&points);
    return pairs;
}

static bool has_retained(const void *site, const void *context)
{
    (void)context;
    return ((const struct heap_site *)site)->retained.samples;
}

static void contents(struct cells *out, const void *gathered)
{
    const struct heap_facts *facts = gathered;
    const struct heap_sites *sites = &facts->sites;
    FIELDS_OF(heap_amount_columns, &sites->all);
    PARAGRAPH(KNOWN_IF(!sites->all.is_java, TAKEN(over_time_text(sites))));
    FIELD("over_time", UNIT_JSON, KNOWN_IF(!sites->all.is_java, over_time_json(sites)));
    TABLE(
        NULL, "Retained by",
        ROWS(&facts->by_retained, heap_site_columns, sites->profile, .in_full = true, .where = has_retained));
    TABLE("stacks", "Allocated by", ROWS(&facts->by_allocated, heap_site_columns, sites->profile));
}

void heap_section(const struct profile *profile, struct section_output *output)
{
    struct heap_facts facts = {.sites = heap_sites_find(profile)};
    VEC_EACH (site, &facts.sites.list)
        if (site->allocated.samples) {
            VEC_PUSH(&facts.by_retained, *site);
            VEC_PUSH(&facts.by_allocated, *site);
        }
    VEC_SORT(&facts.by_retained, compare_retained);
    VEC_SORT(&facts.by_allocated, compare_allocated);
    if (facts.by_allocated.count)
        section_write(output, headline(&facts), contents, &facts);
    VEC_FREE(&facts.by_retained);
    VEC_FREE(&facts.by_allocated);
    heap_sites_free(&facts.sites);
}
