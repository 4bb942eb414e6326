#include "daemon/sessions/store/ring_view.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/vec.h"
#include "daemon/platform/linux/timer.h"

// About a millisecond of copying, after which clients and recorders are served.
enum {
    BYTES_A_PASS = 256 << 10
};

struct part {
    char *path;
    int fd;
    uint64_t start, size;
    uint8_t *bytes; // all of it, if it has no file or that has been consumed
};

struct ring_view {
    VEC(struct part) parts;
    bool consumes;
    // Of the next chunk to give.
    size_t place;
    uint64_t offset;

    struct event *next_pass;
    chunk_handler *take;
    void (*done)(void *context, const struct error *failure);
    void *context;
};

struct ring_view *ring_view_new(void)
{
    return NEW(struct ring_view);
}

bool ring_view_add_file(struct ring_view *view, const char *path, uint64_t start, struct error *error)
{
    struct part part = {xstrdup(path), open(path, O_RDONLY | O_CLOEXEC), .start = start};
    struct stat status;
    bool opened = (part.fd >= 0 && fstat(part.fd, &status) == 0) || FAIL_ERRNO(error, "cannot open %s", path);
    part.size = opened ? status.st_size - MIN((uint64_t)status.st_size, start) : 0;
    VEC_PUSH(&view->parts, part);
    return opened;
}

void ring_view_add_copy(struct ring_view *view, const uint8_t *bytes, size_t size)
{
    if (size)
        VEC_PUSH(&view->parts, (struct part){.fd = -1, .size = size, .bytes = xmemdup(bytes, size)});
}

struct ring_view *ring_view_open(const char *folder, struct error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    bool opened = count >= 0 || errno == ENOENT || FAIL_ERRNO(error, "cannot read %s", folder);
    struct ring_view *view = ring_view_new();
    for (int i = 0; i < count; i++) {
        char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        if (opened && entries[i]->d_name[0] != '.')
            opened = ring_view_add_file(view, path, 0, error);
        free(path);
        free(entries[i]);
    }
    free(entries);
    if (opened)
        return view;
    ring_view_close(view);
    return NULL;
}

bool ring_view_prepend(struct ring_view *view, const char *path, uint64_t size, struct error *error)
{
    if (!ring_view_add_file(view, path, 0, error))
        return false;
    struct part *parts = view->parts.items, first = parts[view->parts.count - 1];
    memmove(parts + 1, parts, (view->parts.count - 1) * sizeof *parts);
    first.size = size;
    parts[0] = first;
    return true;
}

uint64_t ring_view_size(const struct ring_view *view)
{
    uint64_t size = 0;
    VEC_EACH (part, &view->parts)
        size += part->size;
    return size;
}

static bool read_part(const struct part *part, uint64_t offset, uint8_t *bytes, size_t size,
                      struct error *error)
{
    if (part->bytes) {
        memcpy(bytes, part->bytes + offset, size);
        return true;
    }
    ssize_t count = io_read_at(part->fd, bytes, size, part->start + offset);
    if (count < 0)
        return FAIL_ERRNO(error, "cannot read %s", part->path);
    return (size_t)count == size ||
           FAIL(error, ERROR_IO, "%s has been cut short since perfd wrote it", part->path);
}

bool ring_view_read(const struct ring_view *view, uint64_t offset, uint8_t *bytes, size_t size,
                    struct error *error)
{
    VEC_EACH (part, &view->parts) {
        size_t count = offset < part->size ? MIN(size, part->size - offset) : 0;
        if (count && !read_part(part, offset, bytes, count, error))
            return false;
        offset -= MIN(offset, part->size);
        bytes += count;
        size -= count;
    }
    return true;
}

void ring_view_consume(struct ring_view *view)
{
    view->consumes = true;
}

static bool consume(struct part *part, struct error *error)
{
    uint8_t *bytes = xmalloc(part->size + 1);
    bool read = read_part(part, 0, bytes, part->size, error);
    part->bytes = bytes;
    if (read) {
        io_close(&part->fd);
        unlink(part->path);
    }
    return read;
}

// Leaves `chunk` empty if the part has no further good one. The caller frees it.
static bool read_chunk(const struct part *part, uint64_t offset, ProtobufCBinaryData *chunk,
                       struct chunk_header *header, struct error *error)
{
    uint8_t head[CHUNK_HEADER_SIZE];
    if (part->size - offset < sizeof head)
        return true;
    if (!read_part(part, offset, head, sizeof head, error))
        return false;
    if (!chunk_header_read(head, header) || part->size - offset - sizeof head < header->payload_size)
        return true;
    size_t size = sizeof head + header->payload_size;
    chunk->data = xmalloc(size);
    if (!read_part(part, offset, chunk->data, size, error))
        return false;
    chunk->len = chunk_verify(chunk->data, size, header) ? size : 0;
    return true;
}

bool ring_view_first_header(const struct ring_view *view, struct chunk_header *header, struct error *error)
{
    VEC_EACH (part, &view->parts) {
        ProtobufCBinaryData chunk = {0};
        struct chunk_header first;
        bool read = read_chunk(part, 0, &chunk, &first, error);
        free(chunk.data);
        if (chunk.len)
            *header = first;
        if (!read || chunk.len)
            return read;
    }
    return true;
}

bool ring_view_give(struct ring_view *view, uint64_t max_bytes, chunk_handler *take, void *context,
                    bool *more, struct error *error)
{
    for (uint64_t given = 0; view->place < view->parts.count && given < max_bytes;) {
        struct part *part = &view->parts.items[view->place];
        ProtobufCBinaryData chunk = {0};
        struct chunk_header header;
        bool taken = (!view->consumes || part->bytes || consume(part, error)) &&
                     read_chunk(part, view->offset, &chunk, &header, error) &&
                     (!chunk.len || take(context, chunk, &header, error));
        free(chunk.data);
        if (!taken)
            return false;
        given += chunk.len;
        view->offset += chunk.len;
        if (!chunk.len) {
            io_close(&part->fd);
            free(part->bytes);
            part->bytes = NULL;
            view->place++;
            view->offset = 0;
        }
    }
    *more = view->place < view->parts.count;
    return true;
}

static void on_next_pass(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct ring_view *view = context;
    struct error error;
    bool more;
    if (!ring_view_give(view, BYTES_A_PASS, view->take, view->context, &more, &error))
        view->done(view->context, &error);
    else if (more)
        timer_set(view->next_pass, 0);
    else
        view->done(view->context, NULL);
}

void ring_view_give_later(struct ring_view *view, struct event_base *loop, chunk_handler *take,
                          void (*done)(void *context, const struct error *failure), void *context)
{
    view->take = take;
    view->done = done;
    view->context = context;
    view->next_pass = evtimer_new(loop, on_next_pass, view);
    timer_set(view->next_pass, 0);
}

void ring_view_close(struct ring_view *view)
{
    if (!view)
        return;
    if (view->next_pass)
        event_free(view->next_pass);
    VEC_EACH (part, &view->parts) {
        io_close(&part->fd);
        free(part->bytes);
        free(part->path);
    }
    VEC_FREE(&view->parts);
    free(view);
}
