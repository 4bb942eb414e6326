#include "client/analysis/explain/code.h"

#include <string.h>

#include "common/base/text.h"

// From the furthest from the program to the program itself.
enum layer {
    LAYER_UNREAD,
    LAYER_LABEL, // a recorder's remark, such as "[no stack]"
    LAYER_KERNEL,
    LAYER_RUNTIME,
    LAYER_UNNAMED, // of the framework or the program: an address says less than any caller's name
    LAYER_FRAMEWORK,
    LAYER_OWN,
};

// clang-format off
static text_patterns runtime_libraries = {
    "libc.so*", "libc-2.*", "libm.so*", "libdl.so*", "libpthread*", "librt.so*", "ld-*", "linker", "linker64",
    "libc++*", "libstdc++*", "libgcc_s*", "libasan*", "libart*", "libopenjdk*", "libjvm.so", "[vdso]", NULL};

// A static program has the C library inside it. C reserves the names that start with an underscore.
static text_patterns runtime_functions = {
    "_*", "std::*", "art::*", "art_*", "nterp_*", "Nterp*", "ExecuteNterp*", "operator new*", "operator delete*",
    "pthread_*", "sem_*", "futex_*", "epoll_*", "clock_*", "sched_yield", "start_thread", "thread_start", "clone",
    "clone3", "syscall", "ioctl", "poll", "ppoll", "select", "pselect", "sleep", "usleep", "nanosleep", "read",
    "write", "pread", "pread64", "pwrite", "pwrite64", "open", "open64", "openat", "close", "fsync", "fdatasync",
    "recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg", "fread", "fwrite", "mmap", "mmap64", "munmap",
    "malloc", "calloc", "realloc", "free", "memcpy", "memmove", "memset", "memcmp", "strlen", "strcmp", NULL};

static text_patterns framework_functions = {
    "android.*", "androidx.*", "com.android.internal.*", "dalvik.*", "java.*", "javax.*", "jdk.*", "kotlin.*",
    "kotlinx.*", "libcore.*", "sun.*", "android::*", NULL};

static text_patterns framework_folders = {
    "/system/framework/*", "/system_ext/framework/*", "/apex/*", "/data/misc/apexdata/*", NULL};

// The libraries in these are the platform's. A program in one is still its own.
static text_patterns library_folders = {
    "/system/lib*", "/system_ext/lib*", "/vendor/lib*", "/product/lib*", "/odm/lib*", "/lib*", "/usr/lib*", NULL};

// Without the underscores, and the other prefixes that glibc gives its inner names.
static const struct {
    enum wait_clue clue;
    const char *const *names;
} clue_names[] = {
    {CLUE_LOCK, (text_patterns){"pthread_mutex_lock*", "pthread_mutex_timedlock", "pthread_mutex_clocklock",
                           "pthread_rwlock_*", "lll_lock_wait*", "NonPI::MutexLock*", "art::Mutex::ExclusiveLock*",
                           "art::ReaderWriterMutex::*", "art::Monitor::Lock*", "art::Monitor::MonitorEnter*",
                           "java.util.concurrent.locks.Reentrant*", "futex_lock_pi", "mutex_lock*", "rwsem_down_*",
                           "flock", "fcntl_setlk", NULL}},
    {CLUE_DISK, (text_patterns){"io_schedule*", "blk_io_schedule", "submit_bio_wait", "folio_wait_bit*",
                           "wait_on_page_bit*", "iomap_dio_rw", "jbd2_log_wait_commit", "fsync", "fdatasync", NULL}},
    {CLUE_SLEEP, (text_patterns){"sleep", "usleep", "nanosleep", "clock_nanosleep*", "do_nanosleep", "hrtimer_nanosleep",
                            "java.lang.Thread.sleep", "android.os.SystemClock.sleep", NULL}},
    {CLUE_BINDER, (text_patterns){"android::IPCThreadState::waitForResponse*", "android.os.BinderProxy.transact*",
                             "android::hardware::IPCThreadState::waitForResponse*", NULL}},
    {CLUE_POLL, (text_patterns){"epoll_wait", "epoll_pwait*", "do_epoll_wait", "ep_poll", NULL}},
    {CLUE_PREEMPTED, (text_patterns){"[preempted]", NULL}},
};
// clang-format on

static enum layer library_layer(const struct profile_library *library)
{
    if (library->kind == CODE_KERNEL)
        return LAYER_KERNEL;
    if (library->kind == CODE_UNMAPPED || text_matches_any(runtime_libraries, library->base_name))
        return LAYER_RUNTIME;
    bool shared = strstr(library->base_name, ".so");
    return text_matches_any(framework_folders, library->path) ||
                   (shared && text_matches_any(library_folders, library->path))
               ? LAYER_FRAMEWORK
               : LAYER_OWN;
}

// A function template's name comes after its return type.
static const char *without_return_type(const char *name)
{
    const char *space = name + strcspn(name, " <(");
    return *space == ' ' && !text_starts_with(name, "operator") ? space + 1 : name;
}

static enum layer function_layer(const struct profile *profile, const struct profile_function *function,
                                 enum layer library)
{
    if (function->named && function->name[0] == '[')
        return LAYER_LABEL;
    const char *name = without_return_type(function->name);
    // The zygote's own main is under everything that an app does.
    bool zygote = text_starts_with(profile->libraries.items[function->library].base_name, "app_process");
    if (text_matches_any(runtime_functions, name) ||
        (zygote && (!function->named || strcmp(name, "main") == 0)))
        return MIN(library, LAYER_RUNTIME);
    if (!function->named)
        return MIN(library, LAYER_UNNAMED);
    return text_matches_any(framework_functions, name) ? MIN(library, LAYER_FRAMEWORK) : library;
}

static uint8_t function_clues(const char *name)
{
    name += strspn(name, "_");
    if (text_starts_with(name, "GI_") || text_starts_with(name, "libc_"))
        name += strcspn(name, "_");
    name += strspn(name, "_");
    uint8_t clues = strstr(name, "$Stub$Proxy.") ? CLUE_BINDER : 0;
    for (size_t i = 0; i < COUNT_OF(clue_names); i++)
        clues |= text_matches_any(clue_names[i].names, name) ? clue_names[i].clue : 0;
    return clues;
}

struct stack_meaning *code_read_stacks(const struct profile *profile)
{
    uint8_t *libraries = xcalloc(profile->libraries.count + 1, 1);
    for (size_t i = 0; i < profile->libraries.count; i++)
        libraries[i] = library_layer(&profile->libraries.items[i]);
    struct stack_meaning *alone = xcalloc(profile->functions.count + 1, sizeof *alone);
    struct stack_meaning *stacks = xcalloc(profile->stacks.count + 1, sizeof *stacks);
    stacks[EMPTY_STACK] = (struct stack_meaning){.function = NOBODY, .call = NOBODY};

    for (uint32_t stack = EMPTY_STACK + 1; stack < profile->stacks.count; stack++) {
        uint32_t id = profile_function_of(profile, stack);
        const struct profile_function *function = &profile->functions.items[id];
        struct stack_meaning *inner = &alone[id], *meaning = &stacks[stack];
        if (inner->layer == LAYER_UNREAD) {
            enum layer layer = function_layer(profile, function, libraries[function->home]);
            *inner = (struct stack_meaning){id, NOBODY, layer,
                                            layer == LAYER_OWN ? 0 : function_clues(function->name),
                                            layer == LAYER_OWN};
        }
        *meaning = stacks[profile->stacks.items[stack].caller];
        uint8_t clues = inner->layer == LAYER_OWN ? 0 : meaning->clues | inner->clues;
        bool is_code = inner->layer != LAYER_LABEL;
        if (is_code && inner->layer >= meaning->layer)
            *meaning = *inner;
        else if (is_code && meaning->call == NOBODY && function->named)
            meaning->call = id;
        meaning->clues = clues;
    }
    // Where this is innermost, as in a method trace. What it calls back is no poll.
    for (uint32_t stack = EMPTY_STACK + 1; stack < profile->stacks.count; stack++)
        if (strcmp(profile->functions.items[profile_function_of(profile, stack)].name,
                   "android.os.MessageQueue.nativePollOnce") == 0)
            stacks[stack].clues |= CLUE_POLL;
    free(alone);
    free(libraries);
    return stacks;
}
