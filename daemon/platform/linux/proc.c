#include "daemon/platform/linux/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

static void list_numbers(const char *path, pid_list *ids)
{
    ids->count = 0;
    DIR *directory = opendir(path);
    if (!directory)
        return;
    uint64_t id;
    for (struct dirent *entry; (entry = readdir(directory));)
        if (text_to_number(entry->d_name, INT_MAX, &id))
            VEC_PUSH(ids, id);
    closedir(directory);
}

void proc_list_processes(pid_list *pids)
{
    list_numbers("/proc", pids);
}

void proc_list_threads(pid_t pid, pid_list *tids)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    list_numbers(path, tids);
}

bool proc_task_is_gone(pid_t tid)
{
    errno = 0;
    return getpriority(PRIO_PROCESS, tid) == -1 && errno == ESRCH;
}

bool proc_hides_processes(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return false;
    bool hides = false;
    char text[PATH_MAX];
    for (struct mntent mount; getmntent_r(mounts, &mount, text, sizeof text);)
        if (strcmp(mount.mnt_dir, "/proc") == 0)
            hides = hasmntopt(&mount, "hidepid");
    endmntent(mounts);
    return hides;
}

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    // As proc(5) numbers them.
    enum {
        STATE = 3,
        PARENT = 4,
        FLAGS = 9,
        MINOR_FAULTS = 10,
        MAJOR_FAULTS = 12,
        PRIORITY = 18,
        THREADS = 20,
        START = 22
    };
    enum {
        PF_EXITING = 4,
        PF_FORKNOEXEC = 0x40,
        REAL_TIME_PRIORITIES = 100
    };
    char text[1024];
    if (!io_read_text(text, sizeof text, tid ? "/proc/%d/task/%d/stat" : "/proc/%d/stat", pid, tid))
        return false;
    // The name may hold brackets and spaces itself.
    char *name = strchr(text, '('), *field = strrchr(text, ')');
    if (!name || !field || !field[1] || !field[2])
        return false;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(field - name - 1), name + 1);
    field += strlen(") ");
    stat->state = *field++;
    long long numbers[START + 1];
    for (int i = STATE + 1; i <= START; i++)
        numbers[i] = strtoll(field, &field, 10);
    stat->exiting = numbers[FLAGS] & PF_EXITING;
    stat->is_plain_fork = numbers[FLAGS] & PF_FORKNOEXEC;
    stat->start_boot_ns = numbers[START] * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    stat->parent = numbers[PARENT];
    stat->priority = (int16_t)numbers[PRIORITY] + REAL_TIME_PRIORITIES;
    stat->thread_count = numbers[THREADS];
    stat->minor_faults = numbers[MINOR_FAULTS];
    stat->major_faults = numbers[MAJOR_FAULTS];
    return true;
}

// The number in a column of a line such as "Uid:\t0\t0\t0\t0", or in its last column if there are fewer.
static long status_number(const char *text, const char *heading, int column, long absent)
{
    char *cursor = strstr(text, heading);
    if (!cursor)
        return absent;
    cursor += strlen(heading);
    long number = absent;
    for (int i = 0; i <= column && *cursor == '\t' && isdigit((unsigned char)cursor[1]); i++)
        number = (long)strtoul(cursor, &cursor, 10);
    return number;
}

bool proc_read_status(pid_t tid, struct proc_status *status)
{
    char text[4096];
    if (!io_read_text(text, sizeof text, "/proc/%d/status", tid))
        return false;
    status->pid = status_number(text, "\nTgid:", 0, tid);
    status->own_pid = status_number(text, "\nNStgid:", INT_MAX - 1, status->pid);
    status->uid = status_number(text, "\nUid:", 0, -1);
    status->effective_uid = status_number(text, "\nUid:", 1, -1);
    return true;
}

bool proc_read_argv0(pid_t pid, char *text, size_t size)
{
    return io_read_text(text, size, "/proc/%d/cmdline", pid);
}

static bool path_has_name(const char *path, const char *name)
{
    return strcmp(path, name) == 0 || strcmp(text_basename(path), name) == 0;
}

bool proc_has_name(pid_t pid, const char *name)
{
    struct proc_stat stat;
    char text[PATH_MAX], link[32];
    if (proc_read_stat(pid, pid, &stat) && strcmp(stat.name, name) == 0)
        return true;
    if (proc_read_argv0(pid, text, sizeof text) && path_has_name(text, name))
        return true;
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    ssize_t length = readlink(link, text, sizeof text - 1);
    text[MAX(length, 0)] = '\0';
    return path_has_name(text, name);
}

bool proc_read_mappings(pid_t pid, pid_t tid, enum proc_mapping_filter filter,
                        void (*visit)(const struct proc_mapping *mapping, void *context), void *context)
{
    char line[PATH_MAX + 128];
    snprintf(line, sizeof line, "/proc/%d/task/%d/maps", pid, tid);
    FILE *file = fopen(line, "re");
    if (!file)
        return false;

    // start-end rwxp offset major:minor inode path
    while (fgets(line, sizeof line, file)) {
        const char *rights = strchr(line, ' ');
        if (!rights || strnlen(rights, 4) < 4 || (filter == CODE_MAPPINGS && rights[3] != 'x'))
            continue;
        struct proc_mapping mapping;
        unsigned major, minor;
        int path = 0;
        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping.start,
                   &mapping.end, &mapping.offset, &major, &minor, &mapping.inode, &path) == 6) {
            mapping.device = makedev(major, minor);
            mapping.path = line + path;
            visit(&mapping, context);
        }
    }
    fclose(file);
    return true;
}
