// The folder that one daemon keeps everything in:
//
//     lock              held while a daemon runs
//     catalog.db        the sessions
//     recordings/       ID.perfd for each, and the folder ID.ring for a ring that is running
//     trash/            a recording that is being deleted
//     reserve           room that is given up so that the catalogue can say that the disk is full
//     trace-journal     the kernel's trace settings that are to be put back
#pragma once

#include <stdint.h>

#include "common/base/error.h"

struct state_dir;

// Creates it if need be. Fails if another daemon has it.
struct state_dir *state_dir_open(const char *path, struct error *error);

// Accepts NULL.
void state_dir_close(struct state_dir *dir);

// Absolute.
const char *state_dir_path(const struct state_dir *dir);

// Whether it belongs to this process's user.
bool state_dir_is_own(const struct state_dir *dir);

// The caller frees these.
char *state_dir_catalog_path(const struct state_dir *dir);
char *state_dir_recording_path(const struct state_dir *dir, const char *id);
char *state_dir_ring_path(const struct state_dir *dir, const char *id);
// With an empty id, the folder itself.
char *state_dir_trash_path(const struct state_dir *dir, const char *id);

// The recordings folder, for fsync. It stays the state_dir's.
int state_dir_recordings_fd(const struct state_dir *dir);

// A new descriptor, for reading and writing; or -1.
int state_dir_open_journal(const struct state_dir *dir, struct error *error);

uint64_t state_dir_free_bytes(const struct state_dir *dir);

// The size of its file system, or UINT64_MAX if that has none, as ramfs does.
uint64_t state_dir_disk_bytes(const struct state_dir *dir);

// Whether so much more can be written without filling the disk.
bool state_dir_has_room(const struct state_dir *dir, uint64_t bytes);

// Takes as much of the reserve as there is room for, and fails if that is not all of it.
bool state_dir_take_reserve(struct state_dir *dir, struct error *error);
bool state_dir_release_reserve(struct state_dir *dir);
