#include "daemon/tracer/tracer_parts.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/platform/ftrace/atrace.h"

enum {
    MAX_OTHERS_APPS = 100
};

bool categories_wanted_by(const struct subscriber *subscriber)
{
    return subscriber->request && (subscriber->request->tags || subscriber->request->app[0]);
}

bool categories_were_changed(const struct categories *categories)
{
    return !journal_is_intact(categories->journal, PLACE_PROPERTIES, ATRACE_TAGS);
}

// Takes over `pattern`.
static void add_pattern(string_list *patterns, char *pattern)
{
    VEC_EACH (known, patterns) {
        if (strcmp(*known, pattern) == 0) {
            free(pattern);
            return;
        }
    }
    VEC_PUSH(patterns, pattern);
}

static bool is_set(const string_list *old, const string_list *patterns, size_t index)
{
    return index < old->count && strcmp(old->items[index], patterns->items[index]) == 0;
}

static bool write_apps(struct categories *categories, const string_list *patterns, struct error *error)
{
    struct journal *journal = categories->journal;
    const char *before;
    if (!patterns->count && !categories->patterns.count)
        return true;
    if (!journal_adopt(journal, PLACE_PROPERTIES, ATRACE_APP_COUNT, &before, error))
        return false;
    size_t others = MIN(strtoul(before, NULL, 10), MAX_OTHERS_APPS);
    char text[64];
    for (size_t i = 0; i < patterns->count; i++) {
        snprintf(text, sizeof text, ATRACE_APP_FORMAT, others + i);
        if (!is_set(&categories->patterns, patterns, i) &&
            !journal_set(journal, PLACE_PROPERTIES, text, patterns->items[i], error))
            return false;
    }
    snprintf(text, sizeof text, "%zu", others + patterns->count);
    return journal_set(journal, PLACE_PROPERTIES, ATRACE_APP_COUNT, text, error);
}

// The tags are adopted first, so that they are also the last to be put back.
static bool write_all(struct categories *categories, uint64_t tags, const string_list *patterns,
                      struct error *error)
{
    const char *before;
    if (!journal_adopt(categories->journal, PLACE_PROPERTIES, ATRACE_TAGS, &before, error))
        return false;
    char text[32];
    snprintf(text, sizeof text, "%#" PRIx64, tags | (uint64_t)strtoull(before, NULL, 0));
    return write_apps(categories, patterns, error) &&
           journal_set(categories->journal, PLACE_PROPERTIES, ATRACE_TAGS, text, error);
}

bool categories_update(struct categories *categories, const subscriber_list *subscribers, struct error *error)
{
    uint64_t tags = 0;
    string_list patterns = {0};
    VEC_EACH (subscriber, subscribers) {
        const Perfd__TraceRequest *request = (*subscriber)->request;
        tags |= request ? request->tags : 0;
        if (request && request->app[0]) {
            add_pattern(&patterns, xstrdup(request->app));
            add_pattern(&patterns, atrace_pattern_for_others(request->app));
        }
    }
    bool updated = true;
    if (tags || patterns.count)
        updated = write_all(categories, tags, &patterns, error);
    else
        journal_restore(categories->journal, PLACE_PROPERTIES);
    string_list_free(&categories->patterns);
    if (updated)
        categories->patterns = patterns;
    else
        string_list_free(&patterns);
    return updated;
}
