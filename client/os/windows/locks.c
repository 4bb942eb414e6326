#include "client/os/windows/locks.h"

#include <inttypes.h>

#include "client/os/files.h"
#include "client/os/windows/win32.h"

enum {
    RETRY_MS = 50
};

struct lock {
    struct file_status file; // FILE_MISSING while this is not in use
    HANDLE object;
};

static SRWLOCK guard = SRWLOCK_INIT;
static VEC(struct lock) locks;

int file_open_to_lock(const char *path)
{
    struct lock lock = {.file = file_status(path)};
    if (lock.file.kind == FILE_MISSING)
        return -1;
    AcquireSRWLockExclusive(&guard);
    size_t i = 0;
    while (i < locks.count && locks.items[i].file.kind != FILE_MISSING)
        i++;
    VEC_EXTEND_TO(&locks, i);
    locks.items[i] = lock;
    ReleaseSRWLockExclusive(&guard);
    return FIRST_LOCK_FD + (int)i;
}

int file_open_folder(const char *path)
{
    enum file_kind kind = file_status(path).kind;
    if (kind == FILE_REGULAR || kind == FILE_OTHER)
        errno = ENOTDIR;
    return kind == FILE_FOLDER ? file_open_to_lock(path) : -1;
}

static void release(struct lock *lock)
{
    if (lock->object)
        CloseHandle(lock->object);
    lock->object = NULL;
}

// Global, so that a service and a user's console exclude each other.
static char *name_of(const struct lock *lock, bool is_shared)
{
    return xasprintf("Global\\perfctl-%" PRIx64 "-%" PRIx64 "-%s", lock->file.volume, lock->file.number,
                     is_shared ? "shared" : "exclusive");
}

// Each side makes its own object before it looks for the other's, so two never both succeed. Another user's
// object cannot be opened, and counts as taken.
static bool try_to_take(struct lock *lock, bool is_shared)
{
    char *own = name_of(lock, is_shared), *others = name_of(lock, !is_shared);
    release(lock);
    lock->object = CreateEventA(NULL, TRUE, FALSE, own);
    bool taken = lock->object && (is_shared || GetLastError() != ERROR_ALREADY_EXISTS);
    HANDLE other = OpenEventA(SYNCHRONIZE, FALSE, others);
    taken = taken && !other && GetLastError() != ERROR_ACCESS_DENIED;
    if (other)
        CloseHandle(other);
    if (!taken)
        release(lock);
    free(own);
    free(others);
    return taken;
}

bool file_lock(int fd, enum file_lock lock)
{
    if (fd < FIRST_LOCK_FD) {
        errno = EBADF;
        return false;
    }
    for (;; Sleep(RETRY_MS)) {
        AcquireSRWLockExclusive(&guard);
        bool taken = try_to_take(&locks.items[fd - FIRST_LOCK_FD], lock == LOCK_SHARED);
        ReleaseSRWLockExclusive(&guard);
        errno = EWOULDBLOCK;
        if (taken || lock != LOCK_EXCLUSIVE_WAITING)
            return taken;
    }
}

void locks_close(int fd)
{
    AcquireSRWLockExclusive(&guard);
    struct lock *lock = &locks.items[fd - FIRST_LOCK_FD];
    release(lock);
    lock->file.kind = FILE_MISSING;
    ReleaseSRWLockExclusive(&guard);
}
