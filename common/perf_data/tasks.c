#include "common/perf_data/tasks.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"

#define KIND(name) PERFD__LIBRARY_KIND__LIBRARY_KIND_##name

enum {
    MAX_MAPPINGS = 16 << 20
};

static void replace_mappings(struct perf_tasks *tasks, struct mapping_tree **place, struct mapping_tree *tree)
{
    mapping_tree_release(&tasks->forest, *place);
    *place = tree;
}

static void add_mapping(struct perf_tasks *tasks, struct mapping_tree **place, struct perf_mapping added)
{
    if (tasks->forest.count < MAX_MAPPINGS)
        mapping_tree_add(&tasks->forest, place, added);
    else
        tasks->dropped++;
}

const struct perf_mapping *perf_tasks_find(struct perf_tasks *tasks, const struct perf_thread *thread,
                                           uint64_t address)
{
    const struct perf_mapping *mapping = mapping_tree_find(thread->process->mappings, address);
    const struct perf_mapping *perf_map = &thread->process->perf_map;
    if ((!mapping || mapping->code->pid) && symbol_table_find(&perf_map->code->symbols, address))
        return perf_map;
    if (mapping && mapping->code->pid && mapping->code->pid != thread->pid && thread->process->generated.code)
        return &thread->process->generated;
    if (!mapping && !tasks->unmapped.code) {
        tasks->unmapped.code = perf_codes_get(tasks->codes, "[unknown]");
        tasks->unmapped.code->kind = KIND(UNMAPPED);
    }
    return mapping ? mapping : &tasks->unmapped;
}

const struct perf_mapping *perf_tasks_find_kernel(struct perf_tasks *tasks, uint64_t address)
{
    // A module without names of its own may have some among the kernel's.
    const struct perf_mapping *module = mapping_tree_find(tasks->kernel, address);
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

static struct perf_code *anonymous_code(struct perf_tasks *tasks, uint32_t pid)
{
    char map_path[32];
    snprintf(map_path, sizeof map_path, "/tmp/perf-%" PRIu32 ".map", pid);
    struct perf_code *code = perf_codes_get(tasks->codes, map_path);
    code->kind = KIND(JIT);
    code->pid = pid;
    return code;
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
    const struct perf_code *named = is_anonymous(path) ? perf_codes_get(tasks->codes, path) : NULL;
    // A memfd with a build id is an ELF file.
    if (!named || named->symbols.symbols.count || named->build_id_size)
        return NULL;
    return process_of(tasks, pid)->generated.code = anonymous_code(tasks, pid);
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
    mapping.code = in_kernel || build_id.left ? NULL : generated_code(tasks, pid, path, protection);
    if (!mapping.code)
        mapping.code = build_id.left ? perf_codes_get_build(tasks->codes, path, build_id)
                                     : perf_codes_get(tasks->codes, path);
    if (!in_kernel) {
        add_mapping(tasks, &process_of(tasks, pid)->mappings, mapping);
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
    if (header.misc & MISC_EXEC) {
        replace_mappings(tasks, &thread->process->mappings, NULL);
        thread->linker_start = 0;
    }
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
    replace_mappings(tasks, &child->process->mappings, mapping_tree_share(parent->process->mappings));
    child->process->name = parent->name;
    if (parent->process->generated.code) {
        child->process->generated.code = anonymous_code(tasks, pid);
        child->process->generated.code->forked_from = parent->process->generated.code;
    }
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
    MAP_EACH (struct perf_process, process, &tasks->processes)
        replace_mappings(tasks, &process->mappings, NULL);
    replace_mappings(tasks, &tasks->kernel, NULL);
    map_free_with_values(&tasks->threads);
    map_free_with_values(&tasks->processes);
}
