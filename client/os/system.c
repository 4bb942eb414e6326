#include "client/os/system.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "client/os/files.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/program.h"

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

bool system_remove_tree(const char *path)
{
    return nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0;
}

bool system_name_matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, 0) == 0;
}

bool system_is_folder(const char *path)
{
    return file_status(path).kind == FILE_FOLDER;
}

char *system_path_for(const char *folder, const char *name, const char *suffix)
{
    char *escaped = xcalloc(strlen(name) + 1, sizeof "%XX"), *end = escaped;
    for (const unsigned char *next = (const unsigned char *)name; *next; next++)
        end += sprintf(end, isalnum(*next) || *next == '-' || *next == '_' ? "%c" : "%%%02X", *next);
    char *path = xasprintf("%s/%s%s", folder, escaped, suffix);
    free(escaped);
    return path;
}

bool system_sync_path(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;
    io_close(&fd);
    return synced;
}

void system_allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

struct token system_token(void)
{
    struct token token;
    uint8_t bytes[sizeof token.text / 2];
    // It fails only on a kernel older than any that perfd runs on.
    if (getentropy(bytes, sizeof bytes) < 0)
        abort();
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token.text + 2 * i, 3, "%02x", bytes[i]);
    return token;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// glob would link NSS, for its tildes.
string_list system_list(const char *folder, const char *pattern)
{
    string_list names = {0}, paths = {0};
    file_list_names(folder, &names);
    VEC_EACH (name, &names)
        if (fnmatch(pattern, *name, FNM_PERIOD) == 0)
            VEC_PUSH(&paths, xasprintf("%s/%s", folder, *name));
    string_list_free(&names);
    VEC_SORT(&paths, compare_paths);
    return paths;
}

const char *system_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

char *system_installation_folder(void)
{
    char *self = file_real_path(OWN_BINARY), *folder = self ? file_parent(self) : xstrdup("/nonexistent");
    free(self);
    return folder;
}

bool system_is_this_machine(const char *name, const char *kernel_release)
{
    struct utsname own;
    return uname(&own) == 0 && strcmp(own.release, kernel_release) == 0 &&
           (!name || strcmp(own.nodename, name) == 0);
}

void system_sleep_ms(int ms)
{
    poll(NULL, 0, ms);
}
