#include "common/symbols/elf_symbols.h"

#include "common/symbols/homonyms.h"

struct elf_symbols {
    const struct elf_image *image;
    VEC(Elf *) handles; // they hold the names
    struct symbol_table table;
    struct homonyms homonyms;
    uint32_t unit; // of the local symbols that are being read
    char *damage;
};

static void note_damage(struct elf_symbols *symbols, const char *cause)
{
    if (!symbols->damage)
        symbols->damage = xasprintf("%s is a malformed ELF file: its symbols cannot be read (%s)",
                                    elf_image_name(symbols->image), cause);
}

static void add_symbol(struct elf_symbols *symbols, Elf *elf, size_t strings, const GElf_Sym *entry)
{
    int type = GELF_ST_TYPE(entry->st_info);
    if (type == STT_FILE) {
        const char *file = elf_strptr(elf, strings, entry->st_name);
        VEC_PUSH(&symbols->homonyms.files, file ? file : "");
        symbols->unit = file && *file ? symbols->homonyms.files.count : 0;
    }
    bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if ((!function && type != STT_NOTYPE) || entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE)
        return;

    // Bit 0 of a 32-bit ARM function's address marks Thumb code.
    bool thumb = function && elf_image_header(symbols->image)->e_machine == EM_ARM;
    struct symbol symbol = {.address = entry->st_value & ~(uint64_t)thumb,
                            .size = MIN(entry->st_size, UINT32_MAX),
                            .open_ended = entry->st_size == 0,
                            .global = GELF_ST_BIND(entry->st_info) != STB_LOCAL};
    if (!symbol.global && GELF_ST_VISIBILITY(entry->st_other) == STV_DEFAULT)
        symbol.unit = symbols->unit;
    if (!function || symbol.open_ended) {
        GElf_Shdr section;
        if (!gelf_getshdr(elf_getscn(elf, entry->st_shndx), &section) || !(section.sh_flags & SHF_EXECINSTR))
            return;
        if (symbol.open_ended)
            symbol.size = MIN(section.sh_addr + section.sh_size - symbol.address, UINT32_MAX);
    }

    symbol.name = elf_strptr(elf, strings, entry->st_name);
    if (!symbol.name)
        note_damage(symbols, elf_errmsg(-1));
    // ARM's $x, $t and $d say what kind of bytes follow, and name nothing.
    else if (function || (symbol.name[0] && symbol.name[0] != '$'))
        VEC_PUSH(&symbols->table.symbols, symbol);
}

Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    Elf_Scn *section = elf_nextscn(elf, NULL);
    while (section && !(gelf_getshdr(section, header) && header->sh_type == type))
        section = elf_nextscn(elf, section);
    return section;
}

// Returns whether the image, which may be NULL, has a readable table of this type.
static bool add_table(struct elf_symbols *symbols, const struct elf_image *image, GElf_Word type)
{
    Elf *elf = image ? elf_image_handle(image) : NULL;
    VEC_PUSH(&symbols->handles, elf);
    GElf_Shdr header;
    Elf_Scn *section = elf_section_of_type(elf, type, &header);
    if (!section)
        return false;

    Elf_Data *data = elf_getdata(section, NULL);
    if (!data) {
        note_damage(symbols, elf_errmsg(-1));
        return false;
    }
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++)
        add_symbol(symbols, elf, header.sh_link, &entry);
    return true;
}

// It has only the functions that .dynsym lacks.
static void add_mini_debug_info(struct elf_symbols *symbols)
{
    const char *damage;
    const struct elf_image *mini = elf_image_mini_debug_info(symbols->image, &damage);
    if (damage && !symbols->damage)
        symbols->damage = xstrdup(damage);
    add_table(symbols, mini, SHT_SYMTAB);
}

struct elf_symbols *elf_symbols_load(const struct elf_image *image)
{
    struct elf_symbols *symbols = NEW(struct elf_symbols);
    symbols->image = image;
    add_table(symbols, image, SHT_DYNSYM);
    if (!add_table(symbols, image, SHT_SYMTAB) &&
        !add_table(symbols, elf_image_debug_file(image), SHT_SYMTAB))
        add_mini_debug_info(symbols);
    symbol_table_finish(&symbols->table);
    return symbols;
}

const char *elf_symbols_damage(const struct elf_symbols *symbols)
{
    return symbols->damage;
}

struct symbol elf_symbols_find(const struct elf_symbols *symbols, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(&symbols->table, address);
    if (symbol && !symbol->open_ended)
        return *symbol;

    struct address_range plt;
    if (elf_image_find_plt(symbols->image, address, &plt))
        return (struct symbol){.address = plt.start, .name = "[plt]"};

    // A symbol without a size must not lend its name to the stripped functions that follow it.
    uint64_t start;
    bool has_start = elf_image_function_start(symbols->image, address, &start);
    if (symbol && (!has_start || start <= symbol->address))
        return *symbol;
    return (struct symbol){.address = has_start ? start : address, .name = ""};
}

char *elf_symbols_source(struct elf_symbols *symbols, struct symbol function)
{
    const struct symbol *symbol = symbol_table_find(&symbols->table, function.address);
    return symbol && symbol->name == function.name
               ? homonyms_source(&symbols->homonyms, &symbols->table, symbol)
               : NULL;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
    if (!symbols)
        return;
    symbol_table_free(&symbols->table);
    VEC_EACH (elf, &symbols->handles)
        elf_end(*elf);
    VEC_FREE(&symbols->handles);
    homonyms_free(&symbols->homonyms);
    free(symbols->damage);
    free(symbols);
}
