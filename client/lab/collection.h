// A folder that `collect` fills: recordings, and an index of sessions and devices. docs/lab.md has
// the layout and the schema. Any number may read it while its one collector writes, from any of its threads.
#pragma once

#include "client/lab/stored_file.h"
#include "common/base/vec.h"
#include "proto/perfd.pb-c.h"

struct collection;

bool collection_exists(const char *folder);

// Makes what is missing, and keeps other collectors out. An index of a later version is refused untouched.
struct collection *collection_open_to_write(const char *folder, struct error *error);

struct collection *collection_open_to_read(const char *folder, struct error *error);

// Accepts NULL.
void collection_close(struct collection *collection);

const char *collection_folder(const struct collection *collection);

// ---- Sessions

// A device can be attached twice, by USB and by TCP. False means that another thread has the session.
bool collection_claim(struct collection *collection, const char *id);
void collection_release(struct collection *collection, const char *id);

// `*has_it` is whether the index lists the session, and its file, if it had one, is still there. It is an
// error if another session has its id.
bool collection_find(struct collection *collection, const Perfd__Session *session, bool *has_it,
                     struct error *error);

struct arrival {
    const Perfd__Session *session;
    struct stored_file file; // of 0 bytes if it has no recording
};

// Returns once all are in the index, and it and their files' names are on disk.
bool collection_add(struct collection *collection, const char *serial, const struct arrival *arrivals,
                    size_t count, struct error *error);

// A session must pass each test that is set.
struct session_choice {
    string_list labels; // KEY=VALUE
    const char *app, *serial, *model;
    uint64_t since_unix_ns, until_unix_ns;
};

struct indexed_session {
    const char *id, *state, *reason;
    bool was_evicted;
    struct stored_file file;
};

// Visits them in order of start.
bool collection_select(struct collection *collection, const struct session_choice *choice,
                       void (*visit)(const struct indexed_session *session, void *context), void *context,
                       struct error *error);

// ---- Devices

// How a device was set up when it was last seen. The pointers are its own, and NULL for one never seen.
struct device_setup {
    char *instance; // tells one run of its daemon from the next
    bool is_pushed, is_root;
    bool is_lost; // the device no longer has these, and they have not all been put back
    Perfd__ScheduleList *schedules;
    Perfd__Quota *quota;
};

bool collection_read_setup(struct collection *collection, const char *serial, struct device_setup *setup,
                           struct error *error);
bool collection_write_setup(struct collection *collection, const char *serial,
                            const struct device_setup *setup, struct error *error);
void device_setup_free(struct device_setup *setup);

// Notes that the device has just had all its sessions collected.
bool collection_mark_complete(struct collection *collection, const char *serial, struct error *error);

bool collection_list_devices(struct collection *collection,
                             void (*visit)(const char *serial, uint64_t completed_unix_ns, void *context),
                             void *context, struct error *error);
