#include "daemon/sessions/store/ring_store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/vec.h"
#include "daemon/platform/linux/log.h"

// A little less than the time between a recorder's chunks.
#define SYNC_INTERVAL_NS (800 * NS_PER_MS)

struct stored_segment {
    uint32_t stream, number;
    bool is_last; // of its stream
    uint64_t end_ns;
    struct ring_contents contents;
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
    uint64_t synced_ns;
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
        if (sync->name_too || strcmp(entry->d_name, "..") != 0)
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
    if (store->syncing || now - store->synced_ns < SYNC_INTERVAL_NS)
        return;
    store->syncing = NEW(struct sync_job);
    *store->syncing = (struct sync_job){{.run = run_sync, .finish = finish_sync},
                                        store,
                                        xstrdup(store->folder),
                                        .name_too = !store->synced_ns};
    store->synced_ns = now;
    worker_submit(store->syncer, &store->syncing->job);
}

// ---- Segments ----

static char *path_of(const struct ring_store *store, uint32_t stream, uint32_t number)
{
    return xasprintf("%s/%04" PRIu32 "-%010" PRIu32, store->folder, stream, number);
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
        char *path = path_of(store, segment->stream, segment->number);
        unlink(path);
        free(path);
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

static bool append_to_file(const char *path, uint64_t size, ProtobufCBinaryData chunk, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    bool written =
        (fd >= 0 && io_write_all(fd, chunk.data, chunk.len)) || FAIL_ERRNO(error, "cannot write %s", path);
    // If that fails too, whoever reads the file stops at the torn chunk.
    if (!written && fd >= 0 && ftruncate(fd, size) < 0)
        log_error("cannot truncate %s: %s", path, strerror(errno));
    io_close(&fd);
    return written;
}

bool ring_store_append(struct ring_store *store, ProtobufCBinaryData chunk, const struct chunk_header *header,
                       struct error *error)
{
    if (!store->segments.count && mkdir(store->folder, 0700) < 0 && errno != EEXIST)
        return FAIL_ERRNO(error, "cannot create %s", store->folder);
    // Each of the daemon's chunks stands alone, so they are filed by their time.
    bool is_own = header->stream == DAEMON_STREAM;
    uint32_t number = is_own ? header->first_ns / store->spec->segment_ns : header->segment;
    struct stored_segment *segment = NULL;
    VEC_EACH (known, &store->segments)
        segment = known->stream == header->stream && known->number == number ? known : segment;

    char *path = path_of(store, header->stream, number);
    bool written = append_to_file(path, segment ? segment->contents.bytes : 0, chunk, error);
    free(path);
    if (!written)
        return false;
    if (!segment) {
        // A chunk's first time is that of its oldest event, which may be from before the segment.
        struct stored_segment *last = is_own ? NULL : last_of(store, header->stream);
        uint64_t start_ns = last ? last->end_ns : header->first_ns;
        if (last)
            last->is_last = false;
        VEC_PUSH(&store->segments,
                 (struct stored_segment){header->stream, number, true, .contents.start_ns = start_ns});
        segment = &store->segments.items[store->segments.count - 1];
    }
    segment->end_ns = header->last_ns;
    segment->contents.bytes += chunk.len;
    segment->contents.samples += header->samples;
    segment->contents.lost += header->lost;
    sync_when_due(store);
    return true;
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
        if (entry->d_name[0] != '.')
            unlinkat(dirfd(files), entry->d_name, 0);
    closedir(files);
    rmdir(folder);
}
