#include "client/analysis/explain/slice_names.h"

#include <ctype.h>
#include <string.h>

#include "client/model/platform_slices.h"
#include "common/base/text.h"

#define MONITOR_PREFIX "monitor contention with owner "
#define LOCK_PREFIX "Lock contention on "
#define OWNER_ID " (owner tid: "

struct slice_name {
    const char *label, *lock;
    const char *owner_name; // NULL but for a monitor
    uint32_t owner_id;
    enum activity activity;
    bool is_section;
};

enum {
    STEM_BYTES = 256,
    SHORTEST_ID = 6,
    UUID_GROUP = 4,
};

const char *slice_names_keep(struct slice_names *names, const char *text, size_t length)
{
    return key_table_text(&names->texts, key_table_intern(&names->texts, text, length));
}

static enum activity read_activity(const char *name)
{
    if (text_ends_with(name, " GC") || text_starts_with(name, "GC: ") || strstr(name, "WaitForGcToComplete"))
        return ACTIVITY_GARBAGE_COLLECTION;
    if ((name[0] == 'L' && text_ends_with(name, ";") && !strchr(name, ' ')) ||
        text_starts_with(name, "VerifyClass ") || text_starts_with(name, "OpenDexFilesFromOat"))
        return ACTIVITY_CLASS_LOADING;
    if (text_starts_with(name, "JIT compiling") || text_starts_with(name, "Compiling baseline") ||
        text_starts_with(name, "Compiling optimized") || text_starts_with(name, "Compiling OSR"))
        return ACTIVITY_JIT;
    if (strcmp(name, "Compose:recompose") == 0 || strcmp(name, "Recomposer:recompose") == 0)
        return ACTIVITY_RECOMPOSITION;
    return ACTIVITY_NONE;
}

static size_t without_blanks(const char *name, size_t length)
{
    while (length && name[length - 1] == ' ')
        length--;
    return length;
}

// Up to the first later word that is a number, or that gives a value: "DrawFrames 1234", "deliver id=0x12".
static size_t label_length(const char *name)
{
    for (const char *word = name; (word = strchr(word, ' '));) {
        size_t length = strcspn(++word, " ");
        if (length && ((strspn(word, "0123456789-.") == length && strcspn(word, "0123456789") < length) ||
                       memchr(word, '=', length)))
            return without_blanks(name, word - name);
    }
    return strlen(name);
}

// The length of the hash code or id that starts here, in hexadecimal without "0x"; or 0.
static size_t id_length(const char *name, size_t place)
{
    if (place && isalnum((unsigned char)name[place - 1]))
        return 0;
    const char *word = name + place;
    size_t length = strspn(word, "0123456789abcdef"), letters = strspn(word, "abcdef");
    bool is_in_uuid = length == UUID_GROUP && place && word[-1] == '-' && word[length] == '-';
    bool is_id =
        (length >= SHORTEST_ID || is_in_uuid) && letters < length && !isalnum((unsigned char)word[length]);
    return is_id ? length : 0;
}

// Returns its length. `stem` has room for STEM_BYTES.
static size_t write_stem(char *stem, const char *name, size_t length)
{
    size_t size = 0;
    for (size_t i = 0; i < length && size < STEM_BYTES;) {
        size_t id = id_length(name, i);
        bool is_number = id || isdigit((unsigned char)name[i]);
        bool is_hex = is_number && (name[i + 1] == 'x' || (i && name[i - 1] == '@'));
        stem[size++] = is_number ? 'N' : name[i];
        i += id ? id : is_number ? strspn(name + i, is_hex ? "0123456789abcdefx" : "0123456789") : 1;
    }
    return size;
}

const char *slice_names_stem(struct slice_names *names, const char *name)
{
    char stem[STEM_BYTES];
    return slice_names_keep(names, stem, write_stem(stem, name, strlen(name)));
}

static bool has_digit(const char *name, size_t length)
{
    return strcspn(name, "0123456789") < length && length < STEM_BYTES;
}

// Every slice's name is among the profile's texts, which are far fewer.
static void gather_stems(struct slice_names *names)
{
    const struct key_table *texts = &names->profile->strings;
    for (uint32_t id = 0; id < texts->keys.count; id++) {
        const char *text = key_table_text(texts, id);
        size_t length = label_length(text);
        char stem[STEM_BYTES];
        if (!has_digit(text, length))
            continue;
        uint32_t place = key_table_intern(&names->stems, stem, write_stem(stem, text, length));
        if (place == names->first_labels.count)
            VEC_PUSH(&names->first_labels, text);
        const char **first = &names->first_labels.items[place];
        if (*first && (label_length(*first) != length || memcmp(*first, text, length) != 0))
            *first = NULL;
    }
}

// "load#1" and "load#2" are both "load#N". A number that never changes, as in "sha256", is part of the name.
static const char *label_of(struct slice_names *names, const char *name)
{
    size_t length = label_length(name);
    if (!has_digit(name, length))
        return slice_names_keep(names, name, length);
    if (!names->first_labels.count)
        gather_stems(names);
    char stem[STEM_BYTES];
    size_t size = write_stem(stem, name, length);
    uint32_t place = key_table_intern(&names->stems, stem, size);
    bool varies = place < names->first_labels.count && !names->first_labels.items[place];
    return slice_names_keep(names, varies ? stem : name, varies ? size : length);
}

// "monitor contention with owner NAME (ID) at TYPE CLASS.METHOD(ARGUMENTS)(FILE:LINE) waiters=..."
static void read_monitor(struct slice_names *names, const char *owner, struct slice_name *result)
{
    const char *place = strstr(owner, ") at "), *end = place ? place : strchr(owner, ')');
    const char *id = end ? end : owner;
    while (id > owner && *id != '(')
        id--;
    result->owner_id = id > owner ? strtoul(id + 1, NULL, 10) : 0;
    result->owner_name =
        slice_names_keep(names, owner, id > owner ? MIN(id - 1 - owner, KERNEL_THREAD_NAME_MAX) : 0);

    const char *method = place ? place + strlen(") at ") : "";
    size_t type = strcspn(method, " (");
    method += method[type] == ' ' ? type + 1 : 0;
    char *lock = *method ? xasprintf("the monitor taken in %.*s", (int)strcspn(method, "("), method)
                         : xstrdup("a monitor");
    result->lock = slice_names_keep(names, lock, strlen(lock));
    free(lock);
}

static struct slice_name read_name(struct slice_names *names, const char *name)
{
    uint32_t id = id_table_intern(&names->ids, (uintptr_t)name, names->names.count);
    if (id < names->names.count)
        return names->names.items[id];

    struct slice_name result = {.label = label_of(names, name), .activity = read_activity(name)};
    result.is_section = !result.activity && !slice_name_is_platforms(name);
    if (text_starts_with(name, MONITOR_PREFIX)) {
        read_monitor(names, name + strlen(MONITOR_PREFIX), &result);
    } else if (text_starts_with(name, LOCK_PREFIX)) {
        const char *lock = name + strlen(LOCK_PREFIX), *owner = strstr(lock, OWNER_ID);
        result.lock = slice_names_keep(names, lock, owner ? (size_t)(owner - lock) : strlen(lock));
        result.owner_id = owner ? strtoul(owner + strlen(OWNER_ID), NULL, 10) : 0;
    }
    VEC_PUSH(&names->names, result);
    return result;
}

bool slice_names_is_work(struct slice_names *names, const struct task *task, const struct slice *slice)
{
    if (thread_name_is_platforms(task->name))
        return read_activity(slice->name) == ACTIVITY_GARBAGE_COLLECTION;
    struct slice_name name = read_name(names, slice->name);
    return name.is_section || name.lock || name.activity == ACTIVITY_GARBAGE_COLLECTION;
}

struct slice_subject slice_names_subject(struct slice_names *names, const char *name)
{
    struct slice_name read = read_name(names, name);
    const char *label = read.lock                                      ? "[lock contention]"
                        : read.activity == ACTIVITY_GARBAGE_COLLECTION ? "[garbage collection]"
                        : read.activity == ACTIVITY_CLASS_LOADING      ? "[class loading]"
                        : read.activity == ACTIVITY_JIT                ? "[JIT compilation]"
                                                                       : read.label;
    return (struct slice_subject){label, read.is_section};
}

static uint64_t name_key(struct slice_names *names, uint32_t pid, const char *name)
{
    return map_pair(pid, key_table_intern(&names->texts, name, strnlen(name, KERNEL_THREAD_NAME_MAX)));
}

// Some releases give ART's own number for the owner, rather than its tid. Then its name finds it.
static uint32_t find_owner(struct slice_names *names, const struct timeline *timeline, uint32_t pid,
                           const struct slice_name *lock)
{
    bool indexed = names->task_of_id.count;
    for (uint32_t i = 0; !indexed && i < timeline->tasks.count; i++) {
        const struct task *task = &timeline->tasks.items[i];
        uint64_t key = name_key(names, task->pid, task->pid == task->tid ? "main" : task->name);
        map_put(&names->task_of_id, map_pair(task->pid, task->tid), i + 1);
        // A name that two threads have finds neither.
        map_put(&names->task_of_name, key, map_get(&names->task_of_name, key) ? NOBODY : i + 1);
    }
    uintptr_t owner = lock->owner_id ? map_get(&names->task_of_id, map_pair(pid, lock->owner_id)) : 0;
    if (!owner && lock->owner_name && *lock->owner_name)
        owner = map_get(&names->task_of_name, name_key(names, pid, lock->owner_name));
    return owner && owner != NOBODY ? owner - 1 : NOBODY;
}

struct slice_meaning slice_names_read(struct slice_names *names, const struct task *task, uint32_t slice)
{
    struct slice_meaning meaning = {.section = "", .placed = NOBODY, .owner = NOBODY};
    bool may_have_sections = slice != NOBODY && !thread_name_is_platforms(task->name);
    for (; slice != NOBODY && !meaning.activity; slice = task->slices.items[slice].parent) {
        struct slice_name name = read_name(names, task->slices.items[slice].name);
        bool is_section = name.is_section && may_have_sections && !*meaning.section;
        if (name.activity || is_section || (!name.lock && !meaning.label))
            meaning.placed = slice;
        meaning.activity = name.activity;
        meaning.section = is_section ? name.label : meaning.section;
        if (!name.lock && !meaning.label)
            meaning.label = name.label;
        if (!name.lock || meaning.label)
            continue;
        // A monitor has two slices, one inside the other, of which its own says more.
        if (!meaning.lock || name.owner_name)
            meaning.lock = name.lock;
        if (meaning.owner == NOBODY)
            meaning.owner = find_owner(names, &names->profile->timeline, task->pid, &name);
    }
    meaning.label = meaning.label ? meaning.label : "";
    return meaning;
}

void slice_names_free(struct slice_names *names)
{
    id_table_free(&names->ids);
    VEC_FREE(&names->names);
    key_table_free(&names->texts);
    key_table_free(&names->stems);
    VEC_FREE(&names->first_labels);
    map_free(&names->task_of_id);
    map_free(&names->task_of_name);
}
