// What a ring held at one moment. It keeps the files open, so the ring can go on and delete them.
#pragma once

#include <event2/event.h>

#include "common/recording/chunk.h"

struct ring_view;

struct ring_view *ring_view_new(void);

// Adds what the file has from `start` on.
bool ring_view_add_file(struct ring_view *view, const char *path, uint64_t start, struct error *error);

void ring_view_add_copy(struct ring_view *view, const uint8_t *bytes, size_t size);

// What a folder's files have, which is all that is left after a crash. A folder that does not exist is an
// empty ring.
struct ring_view *ring_view_open(const char *folder, struct error *error);

// Puts the first `size` bytes of another file before the chunks.
bool ring_view_prepend(struct ring_view *view, const char *path, uint64_t size, struct error *error);

uint64_t ring_view_size(const struct ring_view *view);

// Reads the files as if they were one.
bool ring_view_read(const struct ring_view *view, uint64_t offset, uint8_t *bytes, size_t size,
                    struct error *error);

// For a disk that has no room for a copy: from now on, each file is read whole and deleted before its chunks
// are given.
void ring_view_consume(struct ring_view *view);

// Leaves `header` as it is if the ring has no chunk.
bool ring_view_first_header(const struct ring_view *view, struct chunk_header *header, struct error *error);

typedef bool chunk_handler(void *context, ProtobufCBinaryData chunk, const struct chunk_header *header,
                           struct error *error);

// Gives the next chunks, until they make about `max_bytes`. What follows a bad chunk in its file is passed
// over, since it is what a crash tore.
bool ring_view_give(struct ring_view *view, uint64_t max_bytes, chunk_handler *take, void *context,
                    bool *more, struct error *error);

// Gives all chunks over the next passes of the loop, then calls `done`, which may close the view.
void ring_view_give_later(struct ring_view *view, struct event_base *loop, chunk_handler *take,
                          void (*done)(void *context, const struct error *failure), void *context);

// Accepts NULL.
void ring_view_close(struct ring_view *view);
