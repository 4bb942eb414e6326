#include "daemon/sessions/store/idle_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/map.h"
#include "daemon/platform/linux/log.h"
#include "daemon/sessions/store/ring_view.h"

void byte_list_add(byte_list *list, ProtobufCBinaryData bytes)
{
    if (bytes.len)
        memcpy(VEC_RESERVE(list, bytes.len) + list->count, bytes.data, bytes.len);
    list->count += bytes.len;
}

char *ring_segment_path(const char *folder, uint32_t stream, uint32_t number)
{
    return xasprintf("%s/%04" PRIu32 "-%010" PRIu32, folder, stream, number);
}

bool ring_file_append(const char *path, uint64_t size, ProtobufCBinaryData bytes, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    bool written = (fd >= 0 && (lseek(fd, 0, SEEK_END) == (off_t)size || ftruncate(fd, size) == 0) &&
                    io_write_all(fd, bytes.data, bytes.len)) ||
                   FAIL_ERRNO(error, "cannot write %s", path);
    // If that fails too, whoever reads the file stops at the torn chunk.
    if (!written && fd >= 0 && ftruncate(fd, size) < 0)
        log_error("cannot truncate %s: %s", path, strerror(errno));
    io_close(&fd);
    return written;
}

struct segment_file {
    uint64_t size;
    uint32_t chunks;
};

struct replay {
    const char *folder;
    struct map files; // by stream and segment
    uint64_t end_ns, keep_ns;
};

static struct segment_file *file_of(struct replay *replay, const struct chunk_header *header)
{
    uint64_t key = map_pair(header->stream, header->segment);
    if (!map_get(&replay->files, key))
        map_put(&replay->files, key, (uintptr_t)NEW(struct segment_file));
    return (struct segment_file *)map_get(&replay->files, key);
}

static bool count_filed(void *replay, ProtobufCBinaryData chunk, const struct chunk_header *header,
                        struct error *error)
{
    (void)error;
    struct segment_file *file = file_of(replay, header);
    file->size += chunk.len;
    file->chunks++;
    return true;
}

static bool find_end(void *context, ProtobufCBinaryData chunk, const struct chunk_header *header,
                     struct error *error)
{
    (void)chunk, (void)error;
    struct replay *replay = context;
    replay->end_ns = MAX(replay->end_ns, header->last_ns);
    return true;
}

static bool file_chunk(void *context, ProtobufCBinaryData chunk, const struct chunk_header *header,
                       struct error *error)
{
    struct replay *replay = context;
    struct segment_file *file = file_of(replay, header);
    if (header->sequence != file->chunks ||
        (!file->chunks && header->last_ns + replay->keep_ns < replay->end_ns))
        return true;
    char *path = ring_segment_path(replay->folder, header->stream, header->segment);
    bool filed =
        ring_file_append(path, file->size, chunk, error) && count_filed(replay, chunk, header, error);
    free(path);
    return filed;
}

// Closes `view`, which may be NULL after a failure.
static bool give_all(struct ring_view *view, chunk_handler *take, struct replay *replay, struct error *error)
{
    bool more, given = view && ring_view_give(view, UINT64_MAX, take, replay, &more, error);
    ring_view_close(view);
    return given;
}

static struct ring_view *view_of(const char *path, struct error *error)
{
    struct ring_view *view = ring_view_new();
    if (ring_view_add_file(view, path, 0, error))
        return view;
    ring_view_close(view);
    return NULL;
}

void idle_log_replay(const char *folder, uint64_t keep_ns)
{
    char *path = xasprintf("%s/" IDLE_LOG_NAME, folder);
    struct replay replay = {folder, .keep_ns = keep_ns};
    struct error error;
    if (access(path, F_OK) == 0 && !(give_all(ring_view_open(folder, &error), count_filed, &replay, &error) &&
                                     give_all(view_of(path, &error), find_end, &replay, &error) &&
                                     give_all(view_of(path, &error), file_chunk, &replay, &error)))
        log_error("the last idle moments of a ring are lost: %s", error.message);
    unlink(path);
    map_free_with_values(&replay.files);
    free(path);
}
