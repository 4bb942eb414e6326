#include "common/perf_data/tasks.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"

#define KIND(name) PERFD__LIBRARY_KIND__LIBRARY_KIND_##name

enum {
    MAX_MAPPINGS_OF_PROCESS = 256 << 10,
    MAX_MAPPINGS = 16 << 20,
};

typedef VEC(struct perf_mapping) mapping_list;

// A child shares its parent's until either changes it.
struct perf_space {
    size_t users;
    // The mappings are apart, and on two stacks whose tops meet where the last one was added. The next is
    // usually near it: the kernel maps downwards, and a JIT compiler upwards.
    mapping_list high, low;
    size_t recent;
};

static size_t count_of(const struct perf_space *space)
{
    return space->high.count + space->low.count;
}

// Counting from the highest.
static const struct perf_mapping *mapping_at(const struct perf_space *space, size_t place)
{
    return place < space->high.count ? &space->high.items[place]
                                     : &space->low.items[count_of(space) - 1 - place];
}

static void leave_space(struct perf_tasks *tasks, struct perf_space **place)
{
    struct perf_space *space = *place;
    *place = NULL;
    if (!space || --space->users > 0)
        return;
    tasks->mapping_count -= count_of(space);
    VEC_FREE(&space->high);
    VEC_FREE(&space->low);
    free(space);
}

static struct perf_space *own_space(struct perf_tasks *tasks, struct perf_space **place)
{
    struct perf_space *shared = *place;
    if (shared && shared->users == 1)
        return shared;
    struct perf_space *space = NEW(struct perf_space);
    space->users = 1;
    if (shared) {
        for (size_t i = 0; i < count_of(shared); i++)
            VEC_PUSH(&space->high, *mapping_at(shared, i));
        tasks->mapping_count += count_of(space);
        shared->users--;
    }
    return *place = space;
}

static size_t count_starting_above(const struct perf_space *space, uint64_t address)
{
    size_t count = 0;
    for (size_t unsure = count_of(space); unsure > 0;) {
        size_t half = unsure / 2;
        bool above = mapping_at(space, count + half)->start > address;
        count += above ? half + 1 : 0;
        unsure = above ? unsure - half - 1 : half;
    }
    return count;
}

static void move_tops(mapping_list *from, mapping_list *to, size_t count)
{
    VEC_RESERVE(to, count);
    while (count-- > 0)
        to->items[to->count++] = from->items[--from->count];
}

static void add_mapping(struct perf_tasks *tasks, struct perf_space **place, struct perf_mapping added)
{
    if (tasks->mapping_count > MAX_MAPPINGS || (*place && count_of(*place) > MAX_MAPPINGS_OF_PROCESS)) {
        tasks->dropped++;
        return;
    }
    struct perf_space *space = own_space(tasks, place);
    mapping_list *high = &space->high, *low = &space->low;
    size_t higher = count_starting_above(space, added.end - 1), old_count = count_of(space);
    if (higher < high->count)
        move_tops(high, low, high->count - higher);
    else if (higher > high->count)
        move_tops(low, high, higher - high->count);

    // What it covers goes, but for the ends that stick out.
    struct perf_mapping covered = added;
    while (low->count && low->items[low->count - 1].end > added.start) {
        covered = low->items[--low->count];
        if (covered.end > added.end)
            VEC_PUSH(high, (struct perf_mapping){added.end, covered.end,
                                                 covered.offset + added.end - covered.start, covered.code});
    }
    VEC_PUSH(high, added);
    if (covered.start < added.start)
        VEC_PUSH(low, (struct perf_mapping){covered.start, added.start, covered.offset, covered.code});
    tasks->mapping_count += count_of(space) - old_count;
}

static const struct perf_mapping *find_mapping(struct perf_space *space, uint64_t address)
{
    if (!space)
        return NULL;
    const struct perf_mapping *found =
        space->recent < count_of(space) ? mapping_at(space, space->recent) : NULL;
    if (found && address >= found->start && address < found->end)
        return found;
    space->recent = count_starting_above(space, address);
    found = space->recent < count_of(space) ? mapping_at(space, space->recent) : NULL;
    return found && address < found->end ? found : NULL;
}

const struct perf_mapping *perf_tasks_find(struct perf_tasks *tasks, const struct perf_thread *thread,
                                           uint64_t address)
{
    const struct perf_mapping *mapping = find_mapping(thread->process->space, address);
    const struct perf_mapping *perf_map = &thread->process->perf_map;
    if ((!mapping || mapping->code->pid) && symbol_table_find(&perf_map->code->symbols, address))
        return perf_map;
    if (!mapping && !tasks->unmapped.code) {
        tasks->unmapped.code = perf_codes_get(tasks->codes, "[unknown]");
        tasks->unmapped.code->kind = KIND(UNMAPPED);
    }
    return mapping ? mapping : &tasks->unmapped;
}

const struct perf_mapping *perf_tasks_find_kernel(struct perf_tasks *tasks, uint64_t address)
{
    // A module without names of its own may have some among the kernel's.
    const struct perf_mapping *module = find_mapping(tasks->kernel, address);
    if (module && symbol_table_find(&module->code->symbols, perf_mapping_address(module, address)))
        return module;
    if (!tasks->whole_kernel.code)
        tasks->whole_kernel.code = perf_codes_get(tasks->codes, KERNEL_MAPPING_NAME);
    return &tasks->whole_kernel;
}

static struct perf_process *process_of(struct perf_tasks *tasks, uint32_t pid)
{
    struct perf_process *process = (struct perf_process *)map_get(&tasks->processes, pid);
    if (!process) {
        process = NEW(struct perf_process);
        process->name = pid ? "[unknown]" : "swapper";
        char name[32];
        snprintf(name, sizeof name, "perf-%" PRIu32 ".map", pid);
        process->perf_map.code = perf_codes_get(tasks->codes, name);
        map_put(&tasks->processes, pid, (uintptr_t)process);
    }
    return process;
}

struct perf_thread *perf_tasks_thread(struct perf_tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct perf_thread *thread = (struct perf_thread *)map_get(&tasks->threads, map_pair(pid, tid));
    if (!thread) {
        struct perf_process *process = process_of(tasks, pid);
        thread = NEW(struct perf_thread);
        *thread = (struct perf_thread){.pid = pid, .tid = tid, .name = process->name, .process = process};
        map_put(&tasks->threads, map_pair(pid, tid), (uintptr_t)thread);
    }
    return thread;
}

static bool is_anonymous(const char *path)
{
    return !*path || strcmp(path, "//anon") == 0 || text_starts_with(path, "/memfd:") ||
           text_starts_with(path, "[anon") || strcmp(path, "[heap]") == 0 || strcmp(path, "[stack]") == 0;
}

// NULL for a file.
static struct perf_code *generated_code(struct perf_tasks *tasks, uint32_t pid, const char *path,
                                        uint32_t protection)
{
    if (protection & PROTECTION_JIT_SYMBOLS) {
        struct perf_code *method = perf_codes_get(tasks->codes, path);
        method->label = strstr(path, "jit_zygote_cache") ? "[JIT zygote cache]" : "[JIT app cache]";
        method->kind = KIND(ART_JIT);
        return method;
    }
    // simpleperf knows a dex file in memory by that memory's name.
    if (!is_anonymous(path) || perf_codes_get(tasks->codes, path)->symbols.symbols.count)
        return NULL;
    char map_path[32];
    snprintf(map_path, sizeof map_path, "/tmp/perf-%" PRIu32 ".map", pid);
    struct perf_code *code = perf_codes_get(tasks->codes, map_path);
    code->kind = KIND(JIT);
    code->pid = pid;
    return code;
}

static bool apply_mapping(struct perf_tasks *tasks, struct perf_data_record_header header, struct bytes body)
{
    uint32_t pid = bytes_u64(&body), protection = 0;
    struct perf_mapping mapping = {.start = bytes_u64(&body)};
    uint64_t size = bytes_u64(&body);
    mapping.end = mapping.start + MIN(size, UINT64_MAX - mapping.start);
    mapping.offset = bytes_u64(&body);
    struct bytes build_id = {0};
    if (header.type == RECORD_MMAP2) {
        struct bytes identity = bytes_take(&body, 24);
        uint8_t id_size = bytes_u32(&identity);
        if (header.misc & MISC_MAPPING_BUILD_ID)
            build_id = bytes_take(&identity, id_size);
        protection = bytes_u64(&body);
    }
    const char *path = bytes_string(&body);
    if (!body.next || mapping.end == mapping.start)
        return body.next;

    // A 32-bit process has another vDSO under the same name. Linux perf lists its build id under this one.
    if (strcmp(path, "[vdso]") == 0 && mapping.start <= UINT32_MAX &&
        !perf_codes_get(tasks->codes, path)->listed)
        path = "[vdso32]";
    bool in_kernel = (header.misc & MISC_MODE) == MISC_KERNEL;
    mapping.code = in_kernel ? NULL : generated_code(tasks, pid, path, protection);
    if (!mapping.code)
        mapping.code = build_id.left ? perf_codes_get_build(tasks->codes, path, build_id)
                                     : perf_codes_get(tasks->codes, path);
    if (!in_kernel) {
        add_mapping(tasks, &process_of(tasks, pid)->space, mapping);
    } else if (text_starts_with(path, KERNEL_MAPPING_NAME)) {
        tasks->kernel_text = mapping.start;
    } else {
        mapping.code->kind = KIND(KERNEL);
        add_mapping(tasks, &tasks->kernel, mapping);
    }
    return true;
}

static bool apply_name(struct perf_tasks *tasks, struct perf_data_record_header header, struct bytes body)
{
    uint32_t pid = bytes_u32(&body), tid = bytes_u32(&body);
    const char *name = bytes_string(&body);
    if (!body.next)
        return false;
    struct perf_thread *thread = perf_tasks_thread(tasks, pid, tid);
    thread->name = name;
    thread->mark = 0;
    // A thread that calls exec takes over the id of its process's first.
    thread->has_exited &= !(header.misc & MISC_EXEC);
    if (pid == tid)
        thread->process->name = name;
    if (header.misc & MISC_EXEC)
        leave_space(tasks, &thread->process->space);
    return true;
}

static bool apply_fork(struct perf_tasks *tasks, struct perf_data_record_header header, struct bytes body,
                       uint64_t time_ns)
{
    uint32_t pid = bytes_u32(&body), parent_pid = bytes_u32(&body);
    uint32_t tid = bytes_u32(&body), parent_tid = bytes_u32(&body);
    if (!body.next)
        return false;
    const struct perf_thread *parent = perf_tasks_thread(tasks, parent_pid, parent_tid);
    struct perf_thread *child = perf_tasks_thread(tasks, pid, tid);
    child->name = parent->name;
    child->born_ns = time_ns;
    child->mark = 0;
    child->has_exited = false;
    // A fork with no time is made up, for a process that was there already and whose own mappings are listed.
    if (pid == parent_pid || !time_ns || header.misc & MISC_EXEC)
        return true;
    struct perf_space *inherited = parent->process->space;
    if (inherited)
        inherited->users++;
    leave_space(tasks, &child->process->space);
    child->process->name = parent->name;
    child->process->space = inherited;
    return true;
}

void perf_tasks_apply(struct perf_tasks *tasks, const uint8_t *record, uint64_t time_ns)
{
    struct perf_data_record_header header;
    struct bytes body = perf_data_record_open(record, &header);
    bool whole = header.type == RECORD_FORK   ? apply_fork(tasks, header, body, time_ns)
                 : header.type == RECORD_COMM ? apply_name(tasks, header, body)
                                              : apply_mapping(tasks, header, body);
    tasks->dropped += !whole;
    tasks->changes++;
}

void perf_tasks_free(struct perf_tasks *tasks)
{
    size_t cursor = 0;
    for (uintptr_t thread; (thread = map_next(&tasks->threads, &cursor));)
        free((void *)thread);
    cursor = 0;
    for (struct perf_process *process;
         (process = (struct perf_process *)map_next(&tasks->processes, &cursor));) {
        leave_space(tasks, &process->space);
        free(process);
    }
    leave_space(tasks, &tasks->kernel);
    map_free(&tasks->threads);
    map_free(&tasks->processes);
}
