// Keeps atrace's properties at what the subscribers want between them, on top of what was there before.
#pragma once

#include "daemon/tracer/journal.h"
#include "daemon/tracer/subscriber.h"

// Starts zeroed, but for the journal.
struct categories {
    struct journal *journal;
    string_list patterns; // of the apps' processes
};

bool categories_wanted_by(const struct subscriber *subscriber);

// Whether somebody else has set the tags since they were last updated.
bool categories_were_changed(const struct categories *categories);

// If nobody wants any, the properties are put back as they were.
bool categories_update(struct categories *categories, const subscriber_list *subscribers,
                       struct error *error);
