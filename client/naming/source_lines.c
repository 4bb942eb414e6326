// libdw's own look-ups do not serve: dwarf_addrdie needs .debug_aranges, which clang leaves out, and
// dwarf_getscopes reads a whole unit for each address.
#include "client/naming/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/base/map.h"

enum {
    MAX_NESTING = 128
};

struct extent {
    uint64_t start, end;
    Dwarf_Die entry;
};

typedef VEC(struct extent) extent_list;

struct source_lines {
    Elf *elf;
    Dwarf *dwarf;
    extent_list units;
    struct map functions; // an extent_list for each unit that has been asked about, by its offset
};

static void add_extents(extent_list *extents, Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;)
        // Linkers leave the code that they discarded at 0 or 1.
        if (start > 1 && start < end)
            VEC_PUSH(extents, (struct extent){start, end, *entry});
}

static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

static int compare_address(const void *address, const void *element)
{
    const struct extent *extent = element;
    return *(const uint64_t *)address < extent->start ? -1 : *(const uint64_t *)address >= extent->end;
}

static struct extent *find_extent(const extent_list *extents, uint64_t address)
{
    return extents->count
               ? bsearch(&address, extents->items, extents->count, sizeof *extents->items, compare_address)
               : NULL;
}

struct source_lines *source_lines_open(const struct elf_image *image)
{
    struct source_lines *lines = NEW(struct source_lines);
    lines->elf = elf_image_handle(image);
    lines->dwarf = dwarf_begin_elf(lines->elf, DWARF_C_READ, NULL);
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
        if (entry.addr)
            add_extents(&lines->units, &entry);
    VEC_SORT(&lines->units, compare_extents);
    if (lines->units.count)
        return lines;
    source_lines_close(lines);
    return NULL;
}

// Functions may be inside namespaces, classes and other functions.
// NOLINTNEXTLINE(misc-no-recursion)
static void add_functions(extent_list *functions, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die entry;
    if (depth == MAX_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        if (dwarf_tag(&entry) == DW_TAG_subprogram)
            add_extents(functions, &entry);
        add_functions(functions, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static const extent_list *functions_of(struct source_lines *lines, Dwarf_Die *unit)
{
    extent_list *functions = (extent_list *)map_get(&lines->functions, dwarf_dieoffset(unit));
    if (!functions) {
        map_put(&lines->functions, dwarf_dieoffset(unit), (uintptr_t)(functions = NEW(extent_list)));
        add_functions(functions, unit, 0);
        VEC_SORT(functions, compare_extents);
    }
    return functions;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static const char *symbol_of(Dwarf_Die *function)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *symbol = NULL;
    for (size_t i = 0; !symbol && i < COUNT_OF(names); i++)
        symbol = text_of(function, names[i]);
    return or_empty(symbol);
}

// Moves to the block or inlined call in `scope` that holds the address.
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    for (int status = dwarf_child(scope, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

static void read_call_site(Dwarf_Die *unit, Dwarf_Die *call, struct source_place *place)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0) {
        place->file = or_empty(dwarf_filesrc(files, file, NULL, NULL));
        place->line = line;
    }
}

void source_lines_find(struct source_lines *lines, uint64_t address, source_place_list *places)
{
    places->count = 0;
    struct extent *unit = find_extent(&lines->units, address);
    if (!unit)
        return;
    struct source_place place = {"", "", or_empty(text_of(&unit->entry, DW_AT_comp_dir)), 0};
    const struct extent *function = find_extent(functions_of(lines, &unit->entry), address);
    if (function) {
        Dwarf_Die scope = function->entry;
        place.symbol = symbol_of(&scope);
        for (unsigned depth = 0; depth < MAX_NESTING && enter_scope(&scope, address); depth++) {
            if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
                continue;
            read_call_site(&unit->entry, &scope, &place);
            VEC_PUSH(places, place);
            place = (struct source_place){symbol_of(&scope), "", place.folder, 0};
        }
    }

    Dwarf_Line *row = dwarf_getsrc_die(&unit->entry, address);
    int line;
    if (dwarf_lineno(row, &line) == 0) {
        place.file = or_empty(dwarf_linesrc(row, NULL, NULL));
        place.line = line;
    }
    VEC_PUSH(places, place);
}

void source_lines_close(struct source_lines *lines)
{
    if (!lines)
        return;
    size_t cursor = 0;
    for (extent_list *functions; (functions = (extent_list *)map_next(&lines->functions, &cursor));) {
        VEC_FREE(functions);
        free(functions);
    }
    map_free(&lines->functions);
    VEC_FREE(&lines->units);
    dwarf_end(lines->dwarf);
    elf_end(lines->elf);
    free(lines);
}
