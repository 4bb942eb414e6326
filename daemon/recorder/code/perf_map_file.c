#include "daemon/recorder/code/perf_map_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/linux/proc.h"

// A process's start is known to a clock tick, and a file's time can be as coarse.
#define STALE_MAP_MARGIN_NS (50 * NS_PER_MS)

static void learn_owner(struct perf_map_file *source)
{
    source->knows_owner = true;
    source->own_pid = source->pid;
    source->uid = geteuid();
    struct proc_status status;
    struct proc_stat stat;
    if (!proc_read_status(source->pid, &status) || !proc_read_stat(source->pid, source->pid, &stat))
        return;
    uint64_t age = clock_ns(CLOCK_BOOTTIME) - stat.start_boot_ns, now = monotonic_ns();
    source->own_pid = status.own_pid;
    source->uid = status.effective_uid;
    source->started_ns = now - MIN(age, now);
    source->started_unix_ns = unix_ns() - age;
    source->forked_from = stat.is_plain_fork ? stat.parent : 0;
}

// Anyone can write to /tmp, and pids are used again.
static const char *objection_to(int fd, const struct perf_map_file *source)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return "it is not a regular file";
    if (status.st_uid != source->uid && status.st_uid != 0)
        return "it belongs to another user than the process does";
    if (timespec_ns(status.st_mtim) + STALE_MAP_MARGIN_NS < source->started_unix_ns)
        return "it is older than the process";
    return NULL;
}

// As the process sees it, and as this one does.
struct paths {
    char inner[64], outer[32];
};

static struct paths paths_of(const struct perf_map_file *source)
{
    struct paths paths;
    snprintf(paths.inner, sizeof paths.inner, "/proc/%d/root/tmp/perf-%d.map", source->pid, source->own_pid);
    snprintf(paths.outer, sizeof paths.outer, "/tmp/perf-%d.map", source->pid);
    return paths;
}

// Keeps the file that it has, unless another is found.
static void open_file(struct perf_map_file *source)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
    struct paths paths = paths_of(source);
    int fd = open(paths.inner, flags);
    if (fd < 0)
        fd = open(paths.outer, flags);
    source->refusal = fd < 0 && errno != ENOENT ? errno : 0;
    source->objection = fd < 0 ? NULL : objection_to(fd, source);
    if (source->objection)
        io_close(&fd);
    if (fd < 0)
        return;
    perf_map_file_close(source);
    source->file = must_allocate(fdopen(fd, "r"));
    source->size = -1;
}

// The file's time is that of the timer tick before its last write. It is used only where it agrees with the
// looks, since the wall clock can be set and some file systems keep whole seconds.
static void narrow_by_file_time(struct jit_reading *reading, const struct stat *status)
{
    struct timespec tick;
    uint64_t now_unix_ns = unix_ns(), now = monotonic_ns(), written_unix_ns = timespec_ns(status->st_mtim);
    if (!status->st_mtim.tv_nsec || written_unix_ns > now_unix_ns ||
        clock_getres(CLOCK_REALTIME_COARSE, &tick) < 0)
        return;
    // A tick can come late.
    uint64_t first_ns = now - MIN(now_unix_ns - written_unix_ns, now),
             last_ns = first_ns + 2 * timespec_ns(tick);
    if (last_ns < reading->earliest_ns)
        return;
    reading->last_line_ns = MIN(first_ns, reading->latest_ns);
    reading->latest_ns = MIN(last_ns, reading->latest_ns);
}

static bool is_as_read(const struct perf_map_file *source, const struct stat *status)
{
    return status->st_size == source->size && timespec_ns(status->st_mtim) == source->modified_unix_ns;
}

bool perf_map_file_is_unchanged(struct perf_map_file *source)
{
    uint64_t now = monotonic_ns();
    struct stat status;
    if (source->file && (fstat(fileno(source->file), &status) < 0 || !is_as_read(source, &status)))
        return false;
    if (!source->file || status.st_nlink == 0) {
        struct paths paths = paths_of(source);
        if (lstat(paths.inner, &status) == 0 || lstat(paths.outer, &status) == 0)
            return false;
    }
    source->looked_ns = now;
    return true;
}

void perf_map_file_look(struct perf_map_file *source, struct jit_map *lines, bool last_chance)
{
    if (!source->knows_owner)
        learn_owner(source);
    struct jit_reading reading = {.earliest_ns = source->looked_ns, .last_chance = last_chance};
    source->looked_ns = monotonic_ns();
    struct stat status;
    // Some runtimes write a new file and rename it.
    if (!source->file || (fstat(fileno(source->file), &status) == 0 && status.st_nlink == 0))
        open_file(source);
    if (!source->file || fstat(fileno(source->file), &status) < 0)
        return;
    if (is_as_read(source, &status) && !last_chance)
        return;
    source->size = reading.size = status.st_size;
    source->modified_unix_ns = timespec_ns(status.st_mtim);
    reading.latest_ns = monotonic_ns();
    narrow_by_file_time(&reading, &status);
    jit_map_update(lines, source->file, reading);
}

void perf_map_file_close(struct perf_map_file *source)
{
    if (source->file)
        fclose(source->file);
    source->file = NULL;
}
