#include "daemon/recorder/sampling/frame_list.h"

#include "daemon/recorder/code/art/runtime.h"
#include "daemon/recorder/code/perf_map.h"

static struct binary *binary_of(struct frame_list *list, const struct mapping *mapping)
{
    return module_binary(mapping->module, list->loader, list->thread->tid, mapping->start, mapping->end);
}

// NULL if the process has no ART, or with `waiting` set if libart.so is being loaded.
static struct art_runtime *runtime_of(struct frame_list *list)
{
    struct process *process = list->thread->process;
    if (process->art || !process->space.art_start)
        return process->art;
    const struct mapping *mapping = address_space_find(&process->space, process->space.art_start);
    if (!mapping || !module_is_art(mapping->module))
        return NULL;
    struct binary *library = binary_of(list, mapping);
    list->waiting |= !library;
    return process->art = library ? art_runtime_new(process->pid, library, mapping) : NULL;
}

static const struct unwind_rule *add_java_frame(struct frame_list *list, art_finder *find, uint64_t address)
{
    struct art_query query = {list->loader, list->thread->tid, list->time, address};
    struct art_frame frame = find(list->thread->process->art, &query);
    list->waiting |= !frame.binary;
    if (frame.binary)
        list->items[list->count++] = (struct frame){frame.binary, frame.address};
    return frame.rule;
}

static const struct unwind_rule *add_generated_frame(struct frame_list *list, uint64_t address)
{
    if (runtime_of(list))
        return add_java_frame(list, art_runtime_find_code, address);
    struct binary *binary =
        perf_map_find(tasks_generated_code(list->thread->process), list->loader, list->time, &address);
    list->waiting |= !binary;
    if (!binary)
        return NULL;
    list->items[list->count++] = (struct frame){binary, address};
    return &rule_none;
}

const struct unwind_rule *frame_list_add(struct frame_list *list, uint64_t address, bool is_innermost)
{
    const struct mapping *mapping = address_space_find(&list->thread->process->space, address);
    if (!mapping && !is_innermost)
        return NULL;
    if (mapping && !mapping->module)
        return add_generated_frame(list, address);
    struct binary *binary = mapping ? binary_of(list, mapping) : list->unmapped;
    if (!binary) {
        list->waiting = true;
        return NULL;
    }
    // Only the loader can tell what a memfd holds.
    if (binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_JIT)
        return add_generated_frame(list, address);

    struct frame *frame = &list->items[list->count++];
    *frame = (struct frame){binary, mapping ? address - mapping->start + mapping->offset : address};
    if (binary->table) {
        const struct unwind_site *site = unwind_table_find(binary->table, frame->address);
        frame->address += site->bias;
        return &site->rule;
    }
    if (binary->image)
        elf_image_address(binary->image, frame->address, &frame->address);
    return &rule_none;
}

void frame_list_add_dex(void *context, uint64_t dex_pc)
{
    struct frame_list *list = context;
    // A place of its own, just outside its interpreter's frame.
    list->stack_pointers[list->count] = list->stack_pointers[list->count - 1] + 1;
    if (runtime_of(list))
        add_java_frame(list, art_runtime_find_bytecode, dex_pc);
}

bool frame_list_share_mapping(void *list, uint64_t address, uint64_t other)
{
    struct address_space *space = &((struct frame_list *)list)->thread->process->space;
    return address_space_find(space, address) == address_space_find(space, other);
}
