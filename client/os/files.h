// Files and folders by their names. Failures leave errno set.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/base/vec.h"

enum file_kind {
    FILE_MISSING, // or out of reach
    FILE_REGULAR,
    FILE_FOLDER,
    FILE_OTHER,
};

struct file_status {
    enum file_kind kind;
    uint64_t size, modified_unix_ns;
    uint64_t changed_unix_ns; // of its bytes or its attributes; no program can set it
    uint64_t volume, number;
    bool is_pipe;
    bool is_read_only; // by its mode, which holds for root too
    bool is_for_group; // an administrator has said so, with the setgid bit
};

struct file_status file_status(const char *path);
// A link is FILE_OTHER.
struct file_status file_status_of_link(const char *path);
struct file_status file_status_of_open(int fd);

bool file_is_same(struct file_status a, struct file_status b);

bool file_exists(const char *path);

// Of a folder: whether it can be listed and entered.
bool file_is_readable(const char *path);

// Whether this user lacks the right to write to it.
bool file_refuses_writing(const char *path);

// These open for reading, and return a descriptor or -1. The second follows no link and waits for no pipe.
int file_open(const char *path);
int file_open_untrusted(const char *path);

// A descriptor that outlasts the stream, or -1.
int file_duplicate(FILE *stream);

bool file_is_seekable(int fd);

// Gives `to` the time at which `from` was last written.
bool file_copy_time(int from, int to);

// Of the disk that the file is on, or UINT64_MAX if that is not known.
uint64_t file_free_bytes(int fd);

// Of a path that goes on past a file, as ARCHIVE/MEMBER does: the length of that file's path. Otherwise the
// whole length.
size_t file_path_length(const char *path);

// Reads the whole file, for its size and zlib's CRC-32.
bool file_checksum(int fd, uint64_t *size, uint32_t *crc);

// Appends the names in a folder, but . and .., in no order.
bool file_list_names(const char *folder, string_list *names);

// Replaces what has the name `to`, all at once.
bool file_rename(const char *from, const char *to);

bool file_truncate(FILE *file);
bool file_sync(FILE *file);
void file_remove_folder_if_empty(const char *path);

enum file_lock {
    LOCK_SHARED,
    LOCK_EXCLUSIVE,
    LOCK_EXCLUSIVE_WAITING,
};

// These return a descriptor for file_lock, or -1.
int file_open_folder(const char *path);
int file_open_to_lock(const char *path);

// Keeps other perfctls from locking it until `fd` is closed. errno is EWOULDBLOCK if another has it.
bool file_lock(int fd, enum file_lock lock);
