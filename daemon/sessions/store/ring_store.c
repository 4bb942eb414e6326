#include "daemon/sessions/store/ring_store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/map.h"
#include "daemon/platform/linux/log.h"
#include "daemon/sessions/store/idle_log.h"

// A little less than the time between a recorder's chunks.
#define SYNC_INTERVAL_NS (800 * NS_PER_MS)
// A target is taken to be at work this long after a chunk that showed it so.
#define WORKING_NS (2 * NS_PER_SECOND)

enum {
    // Past this, whole chunks go to the files.
    MAX_HELD_BYTES = 32 << 20,
    MAX_UNFILED_BYTES = 256 << 10,
    // The idle log may have this much of segments that are gone.
    SPARE_LOG_BYTES = 64 << 10,
};

struct stored_segment {
    uint32_t stream, number;
    bool is_last; // of its stream
    uint64_t end_ns;
    struct ring_contents contents;
    // What is stored of it is its file, and then what the idle log has.
    uint64_t file_size;
    byte_list unfiled;
    // Its first chunks, for which the first so many stored bytes are the crash copies.
    byte_list held;
    uint64_t copies_size;
};

struct sync_job {
    struct job job;
    struct ring_store *store; // NULL once that has been freed
    char *folder;
    bool name_too;
    int failure; // an errno
};

struct ring_store {
    char *folder;
    const Perfd__Spec *spec;
    VEC(struct stored_segment) segments;
    struct worker *syncer;
    struct sync_job *syncing;
    uint64_t synced_ns, worked_ns;
    bool needs_sync;
    uint64_t log_size, unfiled_size, held_size;
};

struct ring_store *ring_store_new(char *folder, const Perfd__Spec *spec, struct worker *syncer)
{
    return NEW_WITH(struct ring_store, .folder = folder, .spec = spec, .syncer = syncer);
}

const char *ring_store_folder(const struct ring_store *store)
{
    return store->folder;
}

// ---- Syncing ----

// A file that has gone meanwhile needs none.
static void sync_entry(struct sync_job *sync, DIR *folder, const char *name)
{
    int fd = openat(dirfd(folder), name, O_RDONLY | O_CLOEXEC);
    if (fd < 0 ? errno != ENOENT : fdatasync(fd) < 0)
        sync->failure = errno;
    io_close(&fd);
}

static void run_sync(struct job *job)
{
    struct sync_job *sync = (struct sync_job *)job;
    DIR *folder = opendir(sync->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, IDLE_LOG_NAME) != 0 && (sync->name_too || strcmp(entry->d_name, "..") != 0))
            sync_entry(sync, folder, entry->d_name);
    closedir(folder);
}

static void finish_sync(struct job *job)
{
    struct sync_job *sync = (struct sync_job *)job;
    if (sync->failure)
        log_error("cannot put %s on disk: %s", sync->folder, strerror(sync->failure));
    if (sync->store)
        sync->store->syncing = NULL;
    free(sync->folder);
    free(sync);
}

static void sync_when_due(struct ring_store *store)
{
    uint64_t now = monotonic_ns();
    if (!store->needs_sync || store->syncing || now - store->synced_ns < SYNC_INTERVAL_NS)
        return;
    store->syncing = NEW(struct sync_job);
    *store->syncing = (struct sync_job){{.run = run_sync, .finish = finish_sync},
                                        store,
                                        xstrdup(store->folder),
                                        .name_too = !store->synced_ns};
    store->synced_ns = now;
    store->needs_sync = false;
    worker_submit(store->syncer, &store->syncing->job);
}

// ---- Segments ----

static char *path_of(const struct ring_store *store, const struct stored_segment *segment)
{
    return ring_segment_path(store->folder, segment->stream, segment->number);
}

static void free_segment(struct ring_store *store, struct stored_segment *segment)
{
    store->unfiled_size -= segment->unfiled.count;
    store->held_size -= segment->held.count;
    VEC_FREE(&segment->unfiled);
    VEC_FREE(&segment->held);
}

static bool is_needed(const struct stored_segment *segment, uint64_t from_ns)
{
    return segment->end_ns > from_ns || (segment->is_last && segment->stream != DAEMON_STREAM);
}

// The time that all streams have come to, unless one is more than a segment behind.
static uint64_t common_end_ns(const struct ring_store *store)
{
    uint64_t earliest_ns = UINT64_MAX, latest_ns = 0;
    VEC_EACH (segment, &store->segments) {
        if (!segment->is_last || segment->stream == DAEMON_STREAM)
            continue;
        earliest_ns = MIN(earliest_ns, segment->end_ns);
        latest_ns = MAX(latest_ns, MIN(segment->end_ns, monotonic_ns()));
    }
    return MIN(latest_ns, MAX(earliest_ns, latest_ns - MIN(latest_ns, store->spec->segment_ns)));
}

// Recorders begin segments just after each multiple of their length. All streams keep theirs from one such
// time on, so that they begin together; but a recorder that has fallen far behind holds no other's back.
void ring_store_trim(struct ring_store *store)
{
    uint64_t now_ns = common_end_ns(store);
    uint64_t ring_ns = store->spec->ring_ns, segment_ns = store->spec->segment_ns;
    uint64_t from_ns = now_ns - MIN(now_ns, ring_ns), start_ns = from_ns;
    VEC_EACH (segment, &store->segments)
        if (is_needed(segment, from_ns))
            start_ns = MIN(start_ns, segment->contents.start_ns);
    start_ns = MAX(start_ns, from_ns - MIN(from_ns, segment_ns)) / segment_ns * segment_ns;

    size_t kept = 0;
    VEC_EACH (segment, &store->segments) {
        if (is_needed(segment, from_ns) || segment->contents.start_ns >= start_ns) {
            store->segments.items[kept++] = *segment;
            continue;
        }
        char *path = path_of(store, segment);
        unlink(path);
        free(path);
        free_segment(store, segment);
    }
    store->segments.count = kept;
}

static struct stored_segment *last_of(const struct ring_store *store, uint32_t stream)
{
    VEC_EACH (segment, &store->segments)
        if (segment->stream == stream && segment->is_last)
            return segment;
    return NULL;
}

// ---- Writing ----

static ProtobufCBinaryData bytes_of(const byte_list *list)
{
    return (ProtobufCBinaryData){list->count, list->items};
}

static bool append_to_file(struct ring_store *store, struct stored_segment *segment,
                           ProtobufCBinaryData bytes, struct error *error)
{
    char *path = path_of(store, segment);
    bool written = ring_file_append(path, segment->file_size, bytes, error);
    free(path);
    segment->file_size += written ? bytes.len : 0;
    return written;
}

static bool append_to_log(struct ring_store *store, ProtobufCBinaryData bytes, struct error *error)
{
    char *path = xasprintf("%s/" IDLE_LOG_NAME, store->folder);
    bool written = ring_file_append(path, store->log_size, bytes, error);
    free(path);
    store->log_size += written ? bytes.len : 0;
    return written;
}

// With only what the files still lack.
static bool rewrite_log(struct ring_store *store, struct error *error)
{
    byte_list all = {0};
    VEC_EACH (segment, &store->segments)
        byte_list_add(&all, bytes_of(&segment->unfiled));
    store->log_size = 0;
    bool written = append_to_log(store, bytes_of(&all), error);
    VEC_FREE(&all);
    return written;
}

bool ring_store_file_all(struct ring_store *store, struct error *error)
{
    VEC_EACH (segment, &store->segments) {
        if (segment->unfiled.count && !append_to_file(store, segment, bytes_of(&segment->unfiled), error))
            return false;
        store->unfiled_size -= segment->unfiled.count;
        VEC_FREE(&segment->unfiled);
    }
    return !store->log_size || rewrite_log(store, error);
}

static bool store_bytes(struct ring_store *store, struct stored_segment *segment, ProtobufCBinaryData bytes,
                        bool is_idle, struct error *error)
{
    uint64_t now = monotonic_ns();
    store->worked_ns = is_idle ? store->worked_ns : now;
    store->needs_sync |= !is_idle;
    if (now < store->worked_ns + WORKING_NS || store->unfiled_size + bytes.len > MAX_UNFILED_BYTES)
        return ring_store_file_all(store, error) && append_to_file(store, segment, bytes, error);
    if ((store->log_size > 2 * store->unfiled_size + SPARE_LOG_BYTES && !rewrite_log(store, error)) ||
        !append_to_log(store, bytes, error))
        return false;
    byte_list_add(&segment->unfiled, bytes);
    store->unfiled_size += bytes.len;
    return true;
}

bool ring_store_append(struct ring_store *store, const Perfd__RecorderChunk *chunk,
                       const struct chunk_header *header, struct error *error)
{
    if (!store->segments.count && mkdir(store->folder, 0700) < 0 && errno != EEXIST)
        return FAIL_ERRNO(error, "cannot create %s", store->folder);
    // Each of the daemon's chunks stands alone, so they are filed by their time.
    bool is_own = header->stream == DAEMON_STREAM;
    struct stored_segment fresh = {header->stream,
                                   is_own ? header->first_ns / store->spec->segment_ns : header->segment,
                                   .is_last = true},
                          *segment = &fresh;
    VEC_EACH (known, &store->segments)
        segment = known->stream == fresh.stream && known->number == fresh.number ? known : segment;

    bool holds = chunk->crash_copy.len && segment->held.count == segment->contents.bytes &&
                 store->held_size + chunk->whole.len <= MAX_HELD_BYTES;
    if (!store_bytes(store, segment, holds ? chunk->crash_copy : chunk->whole, chunk->is_idle, error))
        return false;
    if (holds) {
        byte_list_add(&segment->held, chunk->whole);
        store->held_size += chunk->whole.len;
        segment->copies_size += chunk->crash_copy.len;
    }
    segment->end_ns = header->last_ns;
    segment->contents.bytes += chunk->whole.len;
    segment->contents.samples += header->samples;
    segment->contents.lost += header->lost;
    if (segment == &fresh) {
        // A chunk's first time is that of its oldest event, which may be from before the segment.
        struct stored_segment *last = is_own ? NULL : last_of(store, header->stream);
        fresh.contents.start_ns = last ? last->end_ns : header->first_ns;
        if (last)
            last->is_last = false;
        VEC_PUSH(&store->segments, fresh);
    }
    sync_when_due(store);
    return true;
}

// ---- Reading ----

static int compare_segments(const void *left, const void *right)
{
    const struct stored_segment *a = left, *b = right;
    return COMPARE(map_pair(a->stream, a->number), map_pair(b->stream, b->number));
}

static bool add_to_view(const struct ring_store *store, const struct stored_segment *segment,
                        struct ring_view *view, struct error *error)
{
    ring_view_add_copy(view, segment->held.items, segment->held.count);
    char *path = path_of(store, segment);
    bool added = !segment->file_size || ring_view_add_file(view, path, segment->copies_size, error);
    free(path);
    size_t copies = segment->copies_size - MIN(segment->copies_size, segment->file_size);
    if (segment->unfiled.count > copies)
        ring_view_add_copy(view, segment->unfiled.items + copies, segment->unfiled.count - copies);
    return added;
}

struct ring_view *ring_store_view(struct ring_store *store, struct error *error)
{
    struct ring_view *view = ring_view_new();
    VEC_SORT(&store->segments, compare_segments);
    VEC_EACH (segment, &store->segments) {
        if (!add_to_view(store, segment, view, error)) {
            ring_view_close(view);
            return NULL;
        }
    }
    return view;
}

struct ring_contents ring_store_contents(const struct ring_store *store)
{
    struct ring_contents all = {.start_ns = UINT64_MAX};
    VEC_EACH (segment, &store->segments) {
        all.bytes += segment->contents.bytes;
        all.samples += segment->contents.samples;
        all.lost += segment->contents.lost;
        if (segment->stream != DAEMON_STREAM)
            all.start_ns = MIN(all.start_ns, segment->contents.start_ns);
    }
    return all;
}

void ring_store_free(struct ring_store *store)
{
    if (!store)
        return;
    if (store->syncing)
        store->syncing->store = NULL;
    VEC_EACH (segment, &store->segments)
        free_segment(store, segment);
    VEC_FREE(&store->segments);
    free(store->folder);
    free(store);
}

void ring_store_delete(const char *folder)
{
    DIR *files = opendir(folder);
    if (!files)
        return;
    for (const struct dirent *entry; (entry = readdir(files));)
        if (entry->d_name[0] != '.' || strcmp(entry->d_name, IDLE_LOG_NAME) == 0)
            unlinkat(dirfd(files), entry->d_name, 0);
    closedir(files);
    rmdir(folder);
}
