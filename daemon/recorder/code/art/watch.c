#include "daemon/recorder/code/art/watch.h"

#include "common/base/clock.h"

enum {
    MAX_ATTEMPTS = 8,
    RETRY_NS = 100 * NS_PER_US,
    MAX_MALFORMED_READINGS = 3,
};

// The zygote's additions do not show in an app's seqlock.
#define ZYGOTE_INTERVAL_NS (500 * NS_PER_MS)

#define SETTLED_NS NS_PER_SECOND
#define LAST_MOMENTS_NS (200 * NS_PER_MS)

static uint64_t key_of(const struct art_entry *entry)
{
    return entry->registered_ns * 0x9e3779b97f4a7c15U ^ entry->address;
}

static struct watch_item *find_item(const struct watch *watch, const struct art_entry *entry)
{
    return (struct watch_item *)map_get(&watch->items_by_key, key_of(entry));
}

// Returns whether the seqlock vouches for all that was read.
static bool read_new_entries(struct watch *watch, const struct art_list *list)
{
    bool any = false, from_zygote = false;
    VEC_EACH (entry, &list->entries) {
        if (find_item(watch, entry))
            continue;
        struct watch_item *item = watch->hooks->read(watch, entry);
        *item = (struct watch_item){.entry = *entry, .is_new = true};
        VEC_PUSH(&watch->items, item);
        map_put(&watch->items_by_key, key_of(entry), (uintptr_t)item);
        any = true;
        from_zygote |= entry->from_zygote;
    }
    return !any || (!from_zygote && art_list_is_current(&watch->descriptor, list));
}

static void mark_listed(struct watch *watch, const struct art_list *list)
{
    bool was_whole = watch->confirmed_ns && !watch->is_partial;
    watch->is_partial = watch->has_zygote = false;
    VEC_EACH (item, &watch->items)
        (*item)->is_listed = false;
    VEC_EACH (entry, &list->entries) {
        struct watch_item *item = find_item(watch, entry);
        if (item)
            item->is_listed = true;
        watch->is_partial |= !item;
        watch->has_zygote |= entry->from_zygote;
    }

    int64_t unseen_actions = (uint32_t)(list->seqlock - watch->list.seqlock) / 2;
    VEC_EACH (item, &watch->items)
        unseen_actions -= !(*item)->entry.from_zygote && (*item)->is_new == (*item)->is_listed;
    bool is_known = was_whole && !watch->is_partial && unseen_actions >= 0 && unseen_actions % 2 == 0;
    watch->unseen_entries = is_known ? unseen_actions / 2 : -1;
}

static void adopt(struct watch *watch, struct art_list *list, uint64_t time)
{
    mark_listed(watch, list);
    watch->has_freed = false;
    watch->hooks->apply(watch);
    watch->freed_ns = watch->has_freed ? time : watch->freed_ns;
    size_t kept = 0;
    VEC_EACH (item, &watch->items) {
        (*item)->is_new = false;
        if ((*item)->is_listed) {
            watch->items.items[kept++] = *item;
        } else {
            map_remove(&watch->items_by_key, key_of(&(*item)->entry));
            watch->hooks->free(watch, *item);
        }
    }
    watch->items.count = kept;
    watch->list = (struct art_list){.has_times = true, .version = list->version, .seqlock = list->seqlock};
    watch->confirmed_ns = watch->listed_ns = time;
    watch->malformed_readings = 0;
}

static void let_writer_finish(void)
{
    nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
}

// No reading can follow a process's last samples. If it had not been freeing anything, its last list stands.
static void end(struct watch *watch)
{
    watch->has_ended = true;
    if (watch->confirmed_ns && (!watch->freed_ns || watch->confirmed_ns - watch->freed_ns > SETTLED_NS))
        watch->confirmed_ns += LAST_MOMENTS_NS;
}

// An entry that is still there in a later reading was there all the time between, so a second reading vouches
// for what the seqlock could not.
static void read_list(struct watch *watch, struct art_list *list)
{
    bool has_read_entries = false;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        uint64_t now = monotonic_ns();
        enum art_result result = art_list_read(&watch->descriptor, list);
        if (result == ART_BUSY) {
            let_writer_finish();
            continue;
        }
        if (result == ART_UNREADABLE && !watch->has_ended)
            end(watch);
        if (result == ART_MALFORMED && ++watch->malformed_readings == MAX_MALFORMED_READINGS)
            watch->fault = "is malformed";
        if (result == ART_READ && !list->has_times)
            watch->fault = "has no timestamps, as before Android 9";
        if (result != ART_READ || watch->fault)
            return;
        if (has_read_entries || read_new_entries(watch, list)) {
            adopt(watch, list, now);
            return;
        }
        has_read_entries = true;
    }
}

void watch_refresh(struct watch *watch)
{
    if (watch->fault)
        return;
    uint64_t now = monotonic_ns();
    bool is_due = watch->is_partial || (watch->has_zygote && now - watch->listed_ns > ZYGOTE_INTERVAL_NS);
    if (!is_due && art_list_is_current(&watch->descriptor, &watch->list)) {
        watch->confirmed_ns = now;
        return;
    }
    struct art_list list = {0};
    read_list(watch, &list);
    VEC_FREE(&list.entries);
}

bool watch_still_lists(const struct watch *watch, const struct watch_item *item)
{
    struct art_list list = {0};
    enum art_result result;
    for (int attempt = 1;
         (result = art_list_read(&watch->descriptor, &list)) == ART_BUSY && attempt < MAX_ATTEMPTS; attempt++)
        let_writer_finish();
    bool found = false;
    VEC_EACH (entry, &list.entries)
        found |= key_of(entry) == key_of(&item->entry);
    VEC_FREE(&list.entries);
    return found && result == ART_READ;
}

void watch_free(struct watch *watch)
{
    VEC_EACH (item, &watch->items)
        watch->hooks->free(watch, *item);
    VEC_FREE(&watch->items);
    map_free(&watch->items_by_key);
}
