#include "common/symbols/homonyms.h"

#include <ctype.h>
#include <string.h>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/symbols/clones.h"

enum {
    // More of one name are the copies of a header's function.
    MAX_CHAIN = 512
};

struct member {
    const struct symbol *symbol;
    struct symbol_stem stem;
    const struct symbol *function; // that it is a part or a copy of, or itself; NULL for the global one
};

typedef VEC(struct member) member_list;

static struct member member_of(const struct symbol *symbol)
{
    return (struct member){symbol, symbol_stem_of(symbol->name, strlen(symbol->name)), NULL};
}

// C++ marks a static function with an L before its name's length, which the demangled name does not show.
static bool is_static_mark(const char *name, size_t place)
{
    return name[place] == 'L' && isdigit((unsigned char)name[place + 1]) && text_starts_with(name, "_Z");
}

// A mangled name that lacks these marks means one function, in however many files it was compiled.
static bool may_be_static(const struct symbol *symbol)
{
    const char *name = symbol->name;
    if (symbol->global || text_starts_with(name, "_R"))
        return false;
    for (const char *mark = name; (mark = strchr(mark, 'L')); mark++)
        if (is_static_mark(name, mark - name))
            return true;
    return !text_starts_with(name, "_Z") || strstr(name, "_GLOBAL__N_");
}

static uint32_t hash_of(struct member member)
{
    const char *name = member.symbol->name, *end = name + member.stem.length, *mark = name;
    while ((mark = memchr(mark, 'L', end - mark)) && !is_static_mark(name, mark - name))
        mark++;
    if (!mark)
        return hash_bytes(0, name, member.stem.length);
    char *plain = xmalloc(member.stem.length);
    size_t size = 0;
    for (size_t i = 0; i < member.stem.length; i++)
        if (!is_static_mark(name, i))
            plain[size++] = name[i];
    uint32_t hash = hash_bytes(0, plain, size);
    free(plain);
    return hash;
}

static bool have_same_name(struct member a, struct member b)
{
    for (size_t i = 0, j = 0;; i++, j++) {
        i += i < a.stem.length && is_static_mark(a.symbol->name, i);
        j += j < b.stem.length && is_static_mark(b.symbol->name, j);
        if (i >= a.stem.length || j >= b.stem.length)
            return i >= a.stem.length && j >= b.stem.length;
        if (a.symbol->name[i] != b.symbol->name[j])
            return false;
    }
}

static void index_names(struct homonyms *homonyms, const struct symbol_table *table)
{
    size_t count = table->symbols.count;
    homonyms->heads = xcalloc(count, sizeof *homonyms->heads);
    homonyms->next = xcalloc(count, sizeof *homonyms->next);
    for (size_t i = count; i-- > 0;) {
        uint32_t *head = &homonyms->heads[hash_of(member_of(&table->symbols.items[i])) % count];
        homonyms->next[i] = *head;
        *head = i + 1;
    }
}

// In the order of their addresses. Empty if there are too many.
static member_list list_members(const struct homonyms *homonyms, const struct symbol_table *table,
                                struct member wanted)
{
    member_list members = {0};
    uint32_t number = homonyms->heads[hash_of(wanted) % table->symbols.count];
    for (size_t steps = 0; number && steps < MAX_CHAIN; number = homonyms->next[number - 1], steps++) {
        struct member member = member_of(&table->symbols.items[number - 1]);
        if (have_same_name(member, wanted))
            VEC_PUSH(&members, member);
    }
    if (number)
        members.count = 0;
    return members;
}

// A clone is always local, whatever its function is. A function may also be left only as clones.
static const struct symbol *function_of_clone(const member_list *members, const struct member *clone)
{
    const struct symbol *in_unit = NULL, *first_clone = NULL, *whole = NULL;
    size_t wholes_in_unit = 0;
    bool has_global = false;
    VEC_EACH (other, members) {
        const struct symbol *symbol = other->symbol;
        size_t length = strlen(symbol->name);
        if (other->stem.is_clone) {
            first_clone = !first_clone && symbol->unit == clone->symbol->unit ? symbol : first_clone;
        } else if (!may_be_static(symbol)) {
            has_global |= strncmp(symbol->name, clone->symbol->name, clone->stem.length) == 0;
        } else if (length > other->stem.length && text_starts_with(clone->symbol->name, symbol->name) &&
                   clone->symbol->name[length] == '.') {
            return symbol;
        } else if (symbol->unit == clone->symbol->unit) {
            in_unit = symbol;
            wholes_in_unit++;
        } else if (!symbol->unit || (clone->stem.is_cold && !whole)) {
            // The linker made it local, and listed it apart from its file.
            whole = symbol;
        }
    }
    if (wholes_in_unit)
        return wholes_in_unit == 1 ? in_unit : first_clone;
    return has_global ? NULL : whole ? whole : first_clone;
}

static const char *file_of(const struct homonyms *homonyms, const struct symbol *function)
{
    return function && function->unit ? text_basename(homonyms->files.items[function->unit - 1]) : "";
}

static char *describe(const struct homonyms *homonyms, const member_list *members,
                      const struct symbol *function)
{
    const char *file = file_of(homonyms, function);
    size_t others = 0, alike = 0, earlier = 0;
    VEC_EACH (member, members) {
        if (member->function == function || (member->function && member->function != member->symbol))
            continue;
        bool is_alike = strcmp(file_of(homonyms, member->function), file) == 0;
        others++;
        alike += is_alike;
        earlier += is_alike && member->function && member->function < function;
    }
    return !others ? NULL : alike ? xasprintf("%s#%zu", file, earlier + 1) : *file ? xstrdup(file) : NULL;
}

char *homonyms_source(struct homonyms *homonyms, const struct symbol_table *table,
                      const struct symbol *symbol)
{
    if (!may_be_static(symbol))
        return NULL;
    if (!homonyms->heads)
        index_names(homonyms, table);
    member_list members = list_members(homonyms, table, member_of(symbol));
    const struct symbol *function = NULL;
    VEC_EACH (member, &members) {
        if (may_be_static(member->symbol))
            member->function = member->stem.is_clone ? function_of_clone(&members, member) : member->symbol;
        function = member->symbol == symbol ? member->function : function;
    }
    char *source = function ? describe(homonyms, &members, function) : NULL;
    VEC_FREE(&members);
    return source;
}

void homonyms_free(struct homonyms *homonyms)
{
    VEC_FREE(&homonyms->files);
    free(homonyms->heads);
    free(homonyms->next);
}
