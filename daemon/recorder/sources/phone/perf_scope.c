#include "daemon/recorder/sources/phone/perf_scope.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"

// Other processes that are born later pass the filter too.
#define LONGEST_LIFE_NS (300 * NS_PER_SECOND)

enum {
    MAX_RANGES = 80 // the kernel takes a filter of under 4 KiB
};

static void *tell_id(void *id)
{
    *(pid_t *)id = gettid();
    return NULL;
}

// The kernel gives ids out in rising order, until they wrap.
static pid_t newest_id(void)
{
    pid_t id = getpid();
    pthread_t thread;
    if (pthread_create(&thread, NULL, tell_id, &id) == 0)
        pthread_join(thread, NULL);
    return id;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static bool contains(const pid_list *sorted, pid_t id)
{
    return sorted->count && bsearch(&id, sorted->items, sorted->count, sizeof id, compare_ids);
}

static pid_list list_threads(const pid_list *pids)
{
    pid_list all = {0}, tids = {0};
    VEC_EACH (pid, pids) {
        proc_list_threads(*pid, &tids);
        VEC_EACH (tid, &tids)
            VEC_PUSH(&all, *tid);
    }
    VEC_FREE(&tids);
    return all;
}

static void read_online_cpus(char *text, size_t size)
{
    if (!io_read_text(text, size, "/sys/devices/system/cpu/online"))
        *text = '\0';
}

struct perf_scope perf_scope_make(pid_list pids)
{
    struct perf_scope scope = {pids, .first_new = newest_id(), .made_ns = monotonic_ns()};
    scope.tids = list_threads(&pids);
    VEC_PUSH(&scope.tids, getpid());
    VEC_SORT(&scope.pids, compare_ids);
    VEC_SORT(&scope.tids, compare_ids);
    read_online_cpus(scope.cpus, sizeof scope.cpus);
    return scope;
}

bool perf_scope_has_process(const struct perf_scope *scope, pid_t pid)
{
    return contains(&scope->pids, pid);
}

bool perf_scope_fits(const struct perf_scope *scope, const pid_list *pids)
{
    char cpus[sizeof scope->cpus];
    read_online_cpus(cpus, sizeof cpus);
    bool fits = pids->count == scope->pids.count && strcmp(cpus, scope->cpus) == 0 &&
                monotonic_ns() < scope->made_ns + LONGEST_LIFE_NS;
    VEC_EACH (pid, pids)
        fits &= contains(&scope->pids, *pid);
    pid_list tids = list_threads(pids);
    VEC_EACH (tid, &tids)
        fits &= *tid >= scope->first_new || contains(&scope->tids, *tid);
    VEC_FREE(&tids);
    return fits;
}

// Ids that are at most `reach` apart share a range.
static size_t count_ranges(const pid_list *tids, pid_t reach)
{
    size_t count = 1;
    for (size_t i = 1; i < tids->count; i++)
        count += tids->items[i] - tids->items[i - 1] > reach;
    return count;
}

char *perf_scope_filter(const struct perf_scope *scope)
{
    const pid_list *tids = &scope->tids;
    pid_t reach = 1;
    while (count_ranges(tids, reach) > MAX_RANGES)
        reach *= 2;
    char *filter;
    size_t size;
    FILE *text = must_allocate(open_memstream(&filter, &size));
    fprintf(text, "prev_pid>=%d", scope->first_new);
    for (size_t first = 0, last = 0; last < tids->count; last++) {
        if (last + 1 < tids->count && tids->items[last + 1] - tids->items[last] <= reach)
            continue;
        fprintf(text, "||(prev_pid>=%d&&prev_pid<=%d)", tids->items[first], tids->items[last]);
        first = last + 1;
    }
    fclose(text);
    return filter;
}

void perf_scope_free(struct perf_scope *scope)
{
    VEC_FREE(&scope->pids);
    VEC_FREE(&scope->tids);
}
