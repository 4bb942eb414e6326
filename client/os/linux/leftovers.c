#include "client/os/linux/leftovers.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/os/ownership.h"
#include "client/os/system.h"
#include "common/base/environment.h"
#include "common/base/io.h"
#include "common/base/text.h"

// The marker of perfd-XXXXXX is .perfd-XXXXXX. It holds NOTHING_TO_KEEP, or a line with the session's id, and
// a second line once that has been announced. A full disk can leave it empty, and the folder then stays.
#define MARKER_PATTERN ".perfd-??????"
#define NOTHING_TO_KEEP "-"

struct leftover {
    int marker;
    const char *marker_path;
    char *state_dir;
    char session[128];
    bool was_announced;
    uid_t owner;
};

const char *leftovers_folder(void)
{
    return system_variable("TMPDIR", android_is_present() ? "/data/local/tmp" : "/tmp");
}

static char *marker_of(const char *state_dir)
{
    return xasprintf("%s/.%s", leftovers_folder(), text_basename(state_dir));
}

int leftovers_mark(const char *state_dir)
{
    char *path = marker_of(state_dir);
    int marker = ownership_make_file(path, PRIVATE_FILE_MODE);
    flock(marker, LOCK_EX);
    io_write_all(marker, NOTHING_TO_KEEP, strlen(NOTHING_TO_KEEP));
    free(path);
    return marker;
}

void leftovers_note_session(int marker, const char *id)
{
    if (ftruncate(marker, 0) == 0 && lseek(marker, 0, SEEK_SET) == 0)
        dprintf(marker, "%s\n", id);
}

// A marker without a folder is deleted. Anybody can make either in /tmp, so only the user's count.
static bool open_leftover(struct leftover *leftover)
{
    struct stat marker, folder;
    leftover->marker = open(leftover->marker_path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (leftover->marker < 0 || fstat(leftover->marker, &marker) < 0 || !S_ISREG(marker.st_mode) ||
        !ownership_is_users(marker.st_uid) || flock(leftover->marker, LOCK_EX | LOCK_NB) < 0)
        return false;
    if (lstat(leftover->state_dir, &folder) < 0) {
        unlink(leftover->marker_path);
        return false;
    }
    leftover->owner = folder.st_uid;
    io_read_all(leftover->marker, leftover->session, sizeof leftover->session - 1);
    leftover->was_announced = text_ends_with(leftover->session, "\n\n");
    leftover->session[strcspn(leftover->session, "\n")] = '\0';
    return folder.st_uid == 0 || folder.st_uid == geteuid();
}

static void visit_leftovers(void (*visit)(const struct leftover *leftover, string_list *notes),
                            string_list *notes)
{
    string_list markers = system_list(leftovers_folder(), MARKER_PATTERN);
    VEC_EACH (path, &markers) {
        struct leftover leftover = {.marker_path = *path,
                                    .state_dir =
                                        xasprintf("%s/%s", leftovers_folder(), text_basename(*path) + 1)};
        if (open_leftover(&leftover))
            visit(&leftover, notes);
        io_close(&leftover.marker);
        free(leftover.state_dir);
    }
    string_list_free(&markers);
}

static bool is_empty_file(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    struct stat status;
    bool is_empty = lstat(path, &status) < 0 || status.st_size == 0;
    free(path);
    return is_empty;
}

// One whose journal still has trace settings to put back stays for a later daemon.
static void delete_if_useless(const struct leftover *leftover, string_list *notes)
{
    (void)notes;
    if (strcmp(leftover->session, NOTHING_TO_KEEP) == 0 && leftover->owner == geteuid() &&
        is_empty_file(leftover->state_dir, "trace-journal") && system_remove_tree(leftover->state_dir))
        unlink(leftover->marker_path);
}

void leftovers_finish(int marker, const char *state_dir, bool keep)
{
    char *path = marker_of(state_dir);
    if (keep)
        io_write_all(marker, "\n", 1); // the caller's error names it
    else if (system_remove_tree(state_dir))
        unlink(path);
    free(path);
    visit_leftovers(delete_if_useless, NULL);
    io_close(&marker);
}

static void describe(const struct leftover *leftover, string_list *notes)
{
    if (!*leftover->session || strcmp(leftover->session, NOTHING_TO_KEEP) == 0)
        return;
    VEC_PUSH(
        notes,
        xasprintf(
            "an earlier 'perfctl record' ended without saving; its recording is %s/recordings/%s.perfd%s. "
            "Move it elsewhere, and delete %s",
            leftover->state_dir, leftover->session, leftover->owner == geteuid() ? "" : ", and is root's",
            leftover->state_dir));
    if (!leftover->was_announced)
        io_write_all(leftover->marker, "\n", 1);
}

static void describe_if_new(const struct leftover *leftover, string_list *notes)
{
    if (!leftover->was_announced)
        describe(leftover, notes);
}

string_list leftovers_describe(bool again)
{
    string_list notes = {0};
    visit_leftovers(again ? describe : describe_if_new, &notes);
    return notes;
}
