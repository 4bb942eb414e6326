// Follows one of ART's lists, and keeps something for each of its entries. What is kept was read while the
// entry was in the list, so it is never a part of one entry and a part of its successor.
#pragma once

#include "common/base/map.h"
#include "common/symbols/art_descriptor.h"

// Make this the first member of what is kept.
struct watch_item {
    struct art_entry entry;
    bool is_listed; // in the last reading
    bool is_new;    // and not in the one before
};

struct watch;

struct watch_hooks {
    // Never NULL: what cannot be read is kept too, so that it is not tried again.
    struct watch_item *(*read)(struct watch *watch, const struct art_entry *entry);
    // The list has changed. Items that are no longer listed are freed after it.
    void (*apply)(struct watch *watch);
    void (*free)(struct watch *watch, struct watch_item *item);
};

// Set the first two members, and zero the rest.
struct watch {
    struct art_descriptor descriptor;
    const struct watch_hooks *hooks;

    VEC(struct watch_item *) items;
    // When the list was last seen to be as `items` says. During `apply`, that is still the time before.
    uint64_t confirmed_ns;
    // During `apply`: how many entries came and went between the two readings, or -1 if that is not known.
    int64_t unseen_entries;
    bool has_freed;    // for `apply` to set, if something has gone whose address may be used again
    const char *fault; // why it is no longer followed, in words that follow the list's name

    struct map items_by_key;
    struct art_list list;
    uint64_t listed_ns, freed_ns;
    bool is_partial, has_zygote, has_ended;
    unsigned malformed_readings;
};

// Reads the process's memory, and may sleep for a moment.
void watch_refresh(struct watch *watch);

// Whether the item's entry is in the list now, and so has been since the last reading.
bool watch_still_lists(const struct watch *watch, const struct watch_item *item);

void watch_free(struct watch *watch);
