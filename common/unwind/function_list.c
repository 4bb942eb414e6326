#include "common/unwind/function_list.h"

#include "common/unwind/section.h"

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct address_range *)a)->start, ((const struct address_range *)b)->start);
}

function_list function_list_read(Elf *elf)
{
    struct section section = section_named(elf, ".eh_frame");
    function_list functions = {0};
    for (struct bytes rest = section.bytes; rest.left;) {
        struct bytes entry = bytes_counted(&rest);
        // A common entry has 0 here. A function's goes on with its distance from this place, and its size.
        if (!bytes_u32(&entry))
            continue;
        uint64_t start = section.address + (entry.next - section.bytes.next);
        start += (int32_t)bytes_u32(&entry);
        VEC_PUSH(&functions, (struct address_range){start, start + bytes_u32(&entry)});
    }
    VEC_SORT(&functions, by_start);
    return functions;
}

static int place_of(const void *key, const void *item)
{
    const struct address_range *function = item;
    uint64_t address = *(const uint64_t *)key;
    return address < function->start ? -1 : address >= function->end;
}

bool function_list_find_start(const function_list *functions, uint64_t address, uint64_t *start)
{
    const struct address_range *found =
        functions->count ? bsearch(&address, functions->items, functions->count, sizeof *found, place_of)
                         : NULL;
    *start = found ? found->start : 0;
    return found;
}
