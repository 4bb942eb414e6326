#include "daemon/tracer/journal.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "common/base/vec.h"
#include "daemon/platform/ftrace/atrace.h"
#include "daemon/platform/ftrace/ftrace.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/tracer/tracer.pb-c.h"

// Then the maker's pid. Its entry has no name.
#define OWN_INSTANCE "perfd-"

enum {
    MAX_JOURNAL_SIZE = 1 << 20
};

struct journal {
    int fd;
    char boot_id[64];
    VEC(Perfd__JournalEntry *) entries;
};

static bool is_properties(const char *place)
{
    return strcmp(place, PLACE_PROPERTIES) == 0;
}

char *journal_folder_of(const char *place, struct error *error)
{
    const char *root = tracefs_root(error);
    if (!root)
        return NULL;
    return strcmp(place, PLACE_TOP_LEVEL) == 0 ? xstrdup(root) : xasprintf("%s/%s", root, place);
}

// Reads the setting into `value`, or writes `new_value` if that is given.
static bool access_setting(const char *place, const char *name, const char *new_value,
                           char value[TRACEFS_VALUE_SIZE], struct error *error)
{
    if (is_properties(place))
        return new_value ? atrace_set(name, new_value, error) : atrace_get(name, value, error);
    char *folder = journal_folder_of(place, error);
    if (!folder)
        return false;
    bool done = (new_value ? tracefs_write(folder, name, new_value) : tracefs_read(folder, name, value)) ||
                FAIL_ERRNO(error, "cannot %s %s/%s", new_value ? "write" : "read", folder, name);
    free(folder);
    return done;
}

// Nothing is synced: the page cache outlives a crash, and the settings do not outlive a power cut.
static bool save(const struct journal *journal, struct error *error)
{
    Perfd__Journal message = PERFD__JOURNAL__INIT;
    message.boot_id = (char *)journal->boot_id;
    SET_REPEATED(&message, entries, &journal->entries);
    bool saved = message.n_entries == 0
                     ? ftruncate(journal->fd, 0) == 0
                     : lseek(journal->fd, 0, SEEK_SET) == 0 && message_write(journal->fd, &message.base);
    return saved || FAIL_ERRNO(error, "cannot write the journal of trace settings");
}

static bool matches(const Perfd__JournalEntry *entry, const char *place, const char *name)
{
    return strcmp(entry->place, place) == 0 && (!name || strcmp(entry->name, name) == 0);
}

static Perfd__JournalEntry *find(const struct journal *journal, const char *place, const char *name)
{
    VEC_EACH (entry, &journal->entries)
        if (matches(*entry, place, name))
            return *entry;
    return NULL;
}

static Perfd__JournalEntry *add(struct journal *journal, const char *place, const char *name, char *before)
{
    Perfd__JournalEntry entry = PERFD__JOURNAL_ENTRY__INIT;
    entry.place = (char *)place;
    entry.name = (char *)name;
    entry.before = entry.after = before;
    VEC_PUSH(&journal->entries, message_copy(&entry.base));
    return journal->entries.items[journal->entries.count - 1];
}

static Perfd__JournalEntry *adopt(struct journal *journal, const char *place, const char *name,
                                  struct error *error)
{
    Perfd__JournalEntry *entry = find(journal, place, name);
    char before[TRACEFS_VALUE_SIZE];
    return entry || !access_setting(place, name, NULL, before, error) ? entry
                                                                      : add(journal, place, name, before);
}

bool journal_adopt(struct journal *journal, const char *place, const char *name, const char **before,
                   struct error *error)
{
    const Perfd__JournalEntry *entry = adopt(journal, place, name, error);
    if (entry)
        *before = entry->before;
    return entry;
}

bool journal_set(struct journal *journal, const char *place, const char *name, const char *value,
                 struct error *error)
{
    Perfd__JournalEntry *entry = adopt(journal, place, name, error);
    if (!entry)
        return false;
    char after[TRACEFS_VALUE_SIZE];
    snprintf(after, sizeof after, "%s", entry->after);
    message_set_string(&entry->after, "");
    bool set = save(journal, error) && access_setting(place, name, value, NULL, error);
    if (set && is_properties(place))
        snprintf(after, sizeof after, "%s", value);
    else if (set) // the kernel rounds a size
        set = access_setting(place, name, NULL, after, error);
    message_set_string(&entry->after, after);
    return set && save(journal, error);
}

// The kernel refuses to remove one that is being read.
static void remove_orphaned_instances(const char *root)
{
    char *path = xasprintf("%s/instances", root);
    DIR *instances = opendir(path);
    free(path);
    if (!instances)
        return;
    for (const struct dirent *entry; (entry = readdir(instances));) {
        pid_t maker = text_starts_with(entry->d_name, OWN_INSTANCE)
                          ? (pid_t)strtol(entry->d_name + strlen(OWN_INSTANCE), NULL, 10)
                          : 0;
        if (maker > 0 && proc_task_is_gone(maker))
            unlinkat(dirfd(instances), entry->d_name, AT_REMOVEDIR);
    }
    closedir(instances);
}

char *journal_make_instance(struct journal *journal, const char *purpose, struct error *error)
{
    const char *root = tracefs_root(error);
    if (!root)
        return NULL;
    // A private daemon's journal goes with its folder.
    remove_orphaned_instances(root);
    char *place = xasprintf("instances/" OWN_INSTANCE "%d-%s", getpid(), purpose);
    char *folder = xasprintf("%s/%s", root, place);
    add(journal, place, "", "");
    bool made =
        save(journal, error) && (mkdir(folder, 0700) == 0 || FAIL_ERRNO(error, "cannot make %s", folder));
    free(folder);
    if (made)
        return place;
    journal_restore(journal, place);
    free(place);
    return NULL;
}

static bool is_as_left(const Perfd__JournalEntry *entry)
{
    char value[TRACEFS_VALUE_SIZE];
    struct error ignored;
    return !entry->name[0] || !entry->after[0] ||
           (access_setting(entry->place, entry->name, NULL, value, &ignored) &&
            strcmp(value, entry->after) == 0);
}

bool journal_is_intact(const struct journal *journal, const char *place, const char *name)
{
    VEC_EACH (entry, &journal->entries)
        if (matches(*entry, place, name) && !is_as_left(*entry))
            return false;
    return true;
}

static void undo(struct journal *journal, Perfd__JournalEntry *entry)
{
    struct error ignored; // nothing more could be done about it
    // The tags are written even if they stay the same, which makes processes read the apps again.
    bool changed =
        strcmp(entry->before, entry->after) != 0 || !entry->after[0] || strcmp(entry->name, ATRACE_TAGS) == 0;
    if (!entry->name[0]) {
        char *folder = journal_folder_of(entry->place, &ignored);
        if (folder)
            rmdir(folder);
        free(folder);
    } else if (changed && is_as_left(entry)) {
        // After a kill during the write, the old value must not be taken for another tracer's doing.
        message_set_string(&entry->after, "");
        save(journal, &ignored);
        access_setting(entry->place, entry->name, entry->before, NULL, &ignored);
    }
}

static void forget(struct journal *journal, const char *place, const char *name, bool undoing)
{
    for (size_t i = journal->entries.count; i-- > 0;) {
        Perfd__JournalEntry **slot = &journal->entries.items[i];
        if (!matches(*slot, place, name))
            continue;
        if (undoing)
            undo(journal, *slot);
        message_free(*slot);
        memmove(slot, slot + 1, (--journal->entries.count - i) * sizeof *slot);
        struct error ignored; // the file only shrinks
        save(journal, &ignored);
    }
}

void journal_put_back(struct journal *journal, const char *place, const char *name)
{
    forget(journal, place, name, true);
}

static bool is_run_by_another(const struct journal *journal, const char *place)
{
    char on[TRACEFS_VALUE_SIZE];
    struct error ignored;
    return !is_properties(place) && !find(journal, place, "") && !journal_is_intact(journal, place, NULL) &&
           access_setting(place, "tracing_on", NULL, on, &ignored) && strcmp(on, "1") == 0;
}

void journal_restore(struct journal *journal, const char *place)
{
    forget(journal, place, NULL, !is_run_by_another(journal, place));
}

// The state directory may be another user's, who must not get to choose what is written where.
static bool could_be_own(const Perfd__JournalEntry *entry)
{
    if (is_properties(entry->place))
        return text_starts_with(entry->name, ATRACE_PROPERTIES);
    if (!entry->name[0])
        return text_starts_with(entry->place, "instances/" OWN_INSTANCE) &&
               !strchr(entry->place + strlen("instances/"), '/');
    return (matches(entry, PLACE_TOP_LEVEL, NULL) || matches(entry, FTRACE_INIT_INSTANCE, NULL)) &&
           ftrace_is_own_setting(entry->name);
}

struct journal *journal_open(int fd)
{
    struct journal *journal = NEW(struct journal);
    journal->fd = fd;
    io_read_text(journal->boot_id, sizeof journal->boot_id, "/proc/sys/kernel/random/boot_id");
    flock(fd, LOCK_EX);

    struct error ignored; // it is empty unless there was a crash
    Perfd__Journal *left = message_read(fd, &perfd__journal__descriptor, MAX_JOURNAL_SIZE, &ignored);
    for (size_t i = 0; left && strcmp(left->boot_id, journal->boot_id) == 0 && i < left->n_entries; i++)
        if (could_be_own(left->entries[i]))
            VEC_PUSH(&journal->entries, message_copy(&left->entries[i]->base));
    message_free(left);
    while (journal->entries.count) {
        char *place = xstrdup(journal->entries.items[journal->entries.count - 1]->place);
        journal_restore(journal, place);
        free(place);
    }
    save(journal, &ignored);
    return journal;
}

void journal_close(struct journal *journal)
{
    FREE_MESSAGES(&journal->entries);
    close(journal->fd);
    free(journal);
}
