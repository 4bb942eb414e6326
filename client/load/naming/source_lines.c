// libdw's own look-ups do not serve: dwarf_addrdie needs .debug_aranges, which clang leaves out, and
// dwarf_getscopes reads a whole unit for each address.
#include "client/load/naming/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/symbols/debug_sections.h"

enum {
    MAX_NESTING = 128
};

struct extent {
    uint64_t start, end;
    Dwarf_Die entry;
};

typedef VEC(struct extent) extent_list;

struct source_lines {
    const struct elf_image *image;
    struct debug_sections sections;
    char *damage;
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

static void note_damage(struct source_lines *lines, const char *cause)
{
    if (!lines->damage)
        lines->damage =
            xasprintf("the DWARF of %s cannot all be read: %s", elf_image_name(lines->image), cause);
}

static void list_units(struct source_lines *lines, Dwarf *dwarf)
{
    Dwarf_Die entry;
    int status;
    for (Dwarf_CU *unit = NULL;
         (status = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL)) == 0;) {
        if (!entry.addr || dwarf_tag(&entry) == DW_TAG_invalid) {
            note_damage(lines, "one of its units is malformed, or of an unknown version");
            continue;
        }
        add_extents(&lines->units, &entry);
        if (dwarf_hasattr(&entry, DW_AT_dwo_name) || dwarf_hasattr(&entry, DW_AT_GNU_dwo_name))
            note_damage(lines, "inlined functions are described in .dwo files, which are not used");
    }
    if (status < 0)
        note_damage(lines, dwarf_errmsg(-1));
    const char *shared_file;
    const void *id;
    if (dwelf_dwarf_gnu_debugaltlink(dwarf, &shared_file, &id) > 0 && !dwarf_getalt(dwarf))
        note_damage(lines, "the file that dwz made for it was not found");
    VEC_SORT(&lines->units, compare_extents);
}

struct source_lines *source_lines_open(const struct elf_image *image)
{
    if (!(image = elf_image_holder_of(image, ELF_LINES)))
        return NULL;
    struct source_lines *lines = NEW(struct source_lines);
    lines->image = image;
    lines->sections = debug_sections_open(image, DEBUG_LINES);
    if (lines->sections.dwarf)
        list_units(lines, lines->sections.dwarf);
    return lines;
}

const char *source_lines_damage(const struct source_lines *lines)
{
    return lines->sections.damage ? lines->sections.damage : lines->damage;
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

// dwarf_decl_file takes DWARF 5's file 0 for none.
static const char *defining_file(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    return dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &number) == 0 &&
                   dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
                   dwarf_getsrcfiles(&unit, &files, NULL) == 0
               ? dwarf_filesrc(files, number, NULL, NULL)
               : NULL;
}

static void name_place(struct source_place *place, Dwarf_Die *unit, Dwarf_Die *function)
{
    place->symbol = symbol_of(function);
    place->static_in = dwarf_hasattr_integrate(function, DW_AT_external) ? NULL : defining_file(function);
    const char *compiled = text_basename(or_empty(text_of(unit, DW_AT_name)));
    place->is_from_header = place->static_in && strcmp(text_basename(place->static_in), compiled) != 0;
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
    struct source_place place = {"", "", .folder = or_empty(text_of(&unit->entry, DW_AT_comp_dir))};
    const struct extent *function = find_extent(functions_of(lines, &unit->entry), address);
    if (function) {
        Dwarf_Die scope = function->entry;
        name_place(&place, &unit->entry, &scope);
        for (unsigned depth = 0; depth < MAX_NESTING && enter_scope(&scope, address); depth++) {
            if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
                continue;
            read_call_site(&unit->entry, &scope, &place);
            VEC_PUSH(places, place);
            place = (struct source_place){.file = "", .folder = place.folder};
            name_place(&place, &unit->entry, &scope);
        }
    }

    Dwarf_Lines *rows;
    size_t row_count;
    if (dwarf_hasattr(&unit->entry, DW_AT_stmt_list) &&
        dwarf_getsrclines(&unit->entry, &rows, &row_count) != 0)
        note_damage(lines, dwarf_errmsg(-1));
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
    MAP_EACH (extent_list, functions, &lines->functions)
        VEC_FREE(functions);
    map_free_with_values(&lines->functions);
    VEC_FREE(&lines->units);
    debug_sections_close(&lines->sections);
    free(lines->damage);
    free(lines);
}
