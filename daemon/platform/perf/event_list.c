#include "daemon/platform/perf/event_list.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "common/base/vec.h"
#include "daemon/platform/android/stock_policy.h"
#include "daemon/platform/ftrace/tracefs.h"
#include "daemon/platform/perf/event_names.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

typedef VEC(Perfd__KnownEvent *) known_list;

// Names from the kernel's files are listed only if a Spec would take them.
static void add(known_list *list, const char *name, const char *kind, const char *description)
{
    struct event_type type;
    struct perf_event_attr attributes = {0};
    struct error ignored;
    if (!event_parse(name, &type, &ignored) || !text_is_utf8(description))
        return;
    // There are thousands of tracepoints, and each takes many milliseconds to open and close.
    bool is_tracepoint = type.type == PERF_TYPE_TRACEPOINT;
    bool available = is_tracepoint || event_can_be_counted(&type, &attributes);
    bool refused = !available && (errno == EACCES || errno == EPERM);
    Perfd__KnownEvent event = PERFD__KNOWN_EVENT__INIT;
    event.name = type.name;
    event.kind = (char *)kind;
    event.description = (char *)description;
    event.available = available;
    event.kernel = available && !attributes.exclude_kernel;
    event.problem = available ? "" : refused ? "permission refused" : "not on this machine";
    VEC_PUSH(list, message_copy(&event.base));
}

static void add_common(known_list *list)
{
    char name[MAX_EVENT_NAME];
    const char *kind, *alias;
    for (size_t i = 0; event_common_name(i, name, &kind, &alias); i++) {
        char description[64];
        snprintf(description, sizeof description, "%s%s", *alias ? "also " : "", alias);
        add(list, name, kind, description);
    }
}

// A processor's PMU has the raw number of the type, and each of its files says "event=0x11".
static void add_raw_of(known_list *list, const char *pmu)
{
    char text[64], *end, *path = xasprintf(PMU_FOLDER "/%s/events", pmu);
    bool is_processors =
        strcmp(pmu, "cpu") == 0 || io_read_text(text, sizeof text, PMU_FOLDER "/%s/cpus", pmu);
    struct dirent **entries = NULL;
    int count = is_processors ? scandir(path, &entries, NULL, alphasort) : 0;
    for (int i = 0; i < count; free(entries[i++])) {
        if (!io_read_text(text, sizeof text, "%s/%s", path, entries[i]->d_name) ||
            !text_starts_with(text, "event="))
            continue;
        unsigned long number = strtoul(text + strlen("event="), &end, 16);
        char name[32], *description = xasprintf("%s of %s", entries[i]->d_name, pmu);
        snprintf(name, sizeof name, "r%lx", number);
        if (!*end)
            add(list, name, "raw", description);
        free(description);
    }
    free(entries);
    free(path);
}

static void add_raw(known_list *list)
{
    DIR *folder = opendir(PMU_FOLDER);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        add_raw_of(list, entry->d_name);
    if (folder)
        closedir(folder);
}

static bool add_tracepoints(known_list *list, struct error *error)
{
    if (stock_policy_applies())
        return FAIL(error, ERROR_PERMISSION, "a user build does not let shell list the tracepoints");
    const char *folder = tracefs_root(error);
    if (!folder)
        return false;
    char line[MAX_EVENT_NAME + 2];
    snprintf(line, sizeof line, "%s/available_events", folder);
    FILE *file = fopen(line, "re");
    if (!file)
        return FAIL_ERRNO(error, "cannot list the tracepoints in %s", folder);
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        add(list, line, "tracepoint", "");
    }
    fclose(file);
    return true;
}

Perfd__EventList *event_list_probe(void)
{
    known_list known = {0};
    add_common(&known);
    add_raw(&known);
    Perfd__EventList *list = NEW(Perfd__EventList);
    perfd__event_list__init(list);
    struct error error;
    if (!add_tracepoints(&known, &error))
        message_set_string(&list->note, error.message);
    SET_REPEATED(list, events, &known);
    return list;
}
