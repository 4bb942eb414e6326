// A made-up address space for a profile's frames, such that perf.data's readers arrive at the same functions:
// simpleperf and Perfetto through embedded symbols, and Linux perf through offsets in the real files.
#include "client/report/exports/perf_data/perf_data_writer.h"
#include "common/base/message.h"
#include "common/base/text.h"

// Above any real process's addresses, which generated code keeps.
#define FIRST_REGION (UINT64_C(1) << 48)
#define REGION_SIZE (UINT64_C(1) << 33)
#define MAX_FILE_SIZE (REGION_SIZE / 2)
#define PAGE UINT64_C(4096)

// Where a frame is to be, in its region.
struct location {
    uint32_t region, frame, function;
    bool is_spare; // it has no offset of its own, and gets one where no real code is
    uint64_t offset;
};

typedef VEC(struct location) location_list;

// Linux perf names generated code from this file, by the process's own addresses.
static bool is_perf_map(const struct profile_library *library)
{
    return library->kind == CODE_GENERATED && text_starts_with(library->path, "/tmp/perf-");
}

static struct location location_of(const struct profile *profile, uint32_t frame)
{
    const struct stack_frame *site = &profile->stack_frames.items[frame];
    uint32_t home = profile->functions.items[site->function].library;
    const struct profile_library *library = &profile->libraries.items[home];
    uint64_t offset = site->address - library->address_bias;
    // A module's frame may have an address in its own file.
    bool is_real = library->kind == CODE_KERNEL
                       ? offset > INT32_MAX && offset < UINT64_MAX - (UINT64_C(1) << 28)
                   : is_perf_map(library) ? offset < FIRST_REGION - REGION_SIZE
                                          : library->kind == CODE_FILE && offset < MAX_FILE_SIZE;
    return (struct location){library->kind == CODE_KERNEL ? profile->libraries.count : home, frame,
                             site->function, !is_real, is_real ? offset : 0};
}

static location_list used_locations(const struct profile *profile, uint32_t event)
{
    bool *stack_used = xcalloc(profile->stacks.count, sizeof(bool));
    bool *frame_used = xcalloc(profile->stack_frames.count + 1, sizeof(bool));
    for (size_t row = 0; row < profile->samples.count; row++)
        stack_used[profile->samples.stack[row]] |= profile->samples.event[row] == event;
    location_list locations = {0};
    for (size_t id = profile->stacks.count; --id != EMPTY_STACK;) {
        struct profile_stack stack = profile->stacks.items[id];
        if (!stack_used[id])
            continue;
        if (!frame_used[stack.frame])
            VEC_PUSH(&locations, location_of(profile, stack.frame));
        stack_used[stack.caller] = frame_used[stack.frame] = true;
    }
    free(stack_used);
    free(frame_used);
    return locations;
}

static int compare_locations(const void *left, const void *right)
{
    const struct location *a = left, *b = right;
    if (a->region != b->region || a->is_spare != b->is_spare)
        return COMPARE(map_pair(a->region, a->is_spare), map_pair(b->region, b->is_spare));
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->frame, b->frame);
}

// Inlined functions, and code that replaced other code, share addresses. The first to have one keeps it.
static void resolve_collisions(location_list *locations)
{
    VEC_SORT(locations, compare_locations);
    struct location first = {.is_spare = true};
    VEC_EACH (location, locations) {
        if (first.is_spare || first.region != location->region || first.offset != location->offset)
            first = *location;
        if (location->is_spare || location->function != first.function)
            *location = (struct location){location->region, location->frame, location->function, true,
                                          location->function};
    }
    VEC_SORT(locations, compare_locations);
}

static Simpleperf__File *list_symbols(const struct profile *profile, const struct profile_library *library,
                                      const struct location *locations, size_t count)
{
    Simpleperf__Symbol *symbols = xcalloc(count, sizeof *symbols), *last = NULL;
    VEC(Simpleperf__Symbol *) list = {0};
    // Not for a module that stands for the whole kernel.
    uint64_t bias = library->kind == CODE_FILE ? library->address_bias : 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_function *function = &profile->functions.items[locations[i].function];
        uint64_t address = locations[i].offset + bias;
        if (!function->named)
            continue;
        if (!last || locations[i].function != locations[i - 1].function ||
            address - last->address >= INT32_MAX) {
            simpleperf__symbol__init(last = &symbols[i]);
            last->address = address;
            last->name = (char *)function->name;
            VEC_PUSH(&list, last);
        }
        last->size = address - last->address + 1;
    }

    Simpleperf__File file = SIMPLEPERF__FILE__INIT;
    Simpleperf__Placement placement = SIMPLEPERF__PLACEMENT__INIT;
    bool is_kernel = library->kind == CODE_KERNEL;
    file.path = is_kernel ? KERNEL_MAPPING_NAME : (char *)library->path;
    file.type = is_kernel ? FILE_TYPE_KERNEL : FILE_TYPE_ELF;
    file.first_address = bias;
    file.elf = is_kernel ? NULL : &placement;
    SET_REPEATED(&file, symbols, &list);
    Simpleperf__File *copy = message_copy(&file.base);
    VEC_FREE(&list);
    free(symbols);
    return copy;
}

static void place_region(struct address_layout *layout, const struct profile *profile,
                         struct location *locations, size_t count)
{
    const struct profile_library *library =
        &profile->libraries.items[profile->functions.items[locations->function].library];
    bool keeps_addresses = library->kind == CODE_KERNEL || is_perf_map(library);
    uint64_t next_spare = library->kind == CODE_KERNEL ? UINT64_MAX - UINT32_MAX : MAX_FILE_SIZE;
    for (size_t i = 0; i < count; i++) {
        if (locations[i].is_spare)
            locations[i].offset = next_spare++;
        else if (keeps_addresses)
            next_spare = locations[i].offset + (UINT64_C(1) << 20);
    }

    struct layout_region *region = &layout->regions[locations->region];
    region->library = library;
    region->offset = locations->offset / PAGE * PAGE;
    region->size = (locations[count - 1].offset - region->offset) / PAGE * PAGE + PAGE;
    region->start = region->offset + (keeps_addresses ? 0 : FIRST_REGION + locations->region * REGION_SIZE);
    region->file = list_symbols(profile, library, locations, count);
    for (size_t i = 0; i < count; i++)
        layout->stack_frames[locations[i].frame] = (struct placed_stack_frame){
            region->start - region->offset + locations[i].offset, locations->region};
}

struct address_layout address_layout_new(const struct profile *profile, uint32_t event)
{
    struct address_layout layout = {.region_count = profile->libraries.count + 1};
    layout.regions = xcalloc(layout.region_count, sizeof *layout.regions);
    layout.stack_frames = xcalloc(profile->stack_frames.count + 1, sizeof *layout.stack_frames);
    location_list locations = used_locations(profile, event);
    resolve_collisions(&locations);
    for (size_t first = 0, end = 0; first < locations.count; first = end) {
        while (end < locations.count && locations.items[end].region == locations.items[first].region)
            end++;
        place_region(&layout, profile, locations.items + first, end - first);
    }
    VEC_FREE(&locations);
    return layout;
}

void address_layout_free(struct address_layout *layout)
{
    for (size_t i = 0; i < layout->region_count; i++)
        message_free(layout->regions[i].file);
    free(layout->regions);
    free(layout->stack_frames);
}
