// ART's lists and dex files, read from memory that the tests lay out.
#include <stdio.h>

#include "common/base/clock.h"
#include "common/symbols/dex_file.h"
#include "daemon/recorder/code/art/jit_methods.h"
#include "tests/unit/unit.h"
#include "tests/workloads/art_jit.h"

#define BASE 0x10000U

static uint8_t memory[4096];

static bool read_laid_out(__attribute__((unused)) void *context, uint64_t address, void *bytes, size_t size)
{
    if (address < BASE || address - BASE > sizeof memory || size > sizeof memory - (address - BASE))
        return false;
    memcpy(bytes, memory + (address - BASE), size);
    return true;
}

static const struct memory_reader laid_out = {read_laid_out, NULL};

static void put(size_t offset, uint64_t value, size_t size)
{
    memcpy(memory + offset, &value, size);
}

// The offsets are those that simpleperf asserts.
struct layout {
    unsigned machine;
    size_t word, first, magic, seqlock, symfile, size, time, entry_seqlock;
};

static const struct layout layouts[] = {
    {EM_AARCH64, 8, 16, 24, 44, 16, 24, 32, 40},
    {EM_ARM, 4, 12, 16, 36, 8, 16, 24, 32},
    {EM_386, 4, 12, 16, 36, 8, 12, 20, 28},
};

// An app's entry at 0x100, the two empty ones, and the zygote's.
static struct art_descriptor lay_out_list(const struct layout *layout, const char *magic)
{
    uint64_t tag = layout->word == 8 ? UINT64_C(0xb4) << 56 : 0;
    memset(memory, 0, sizeof memory);
    put(0, 1, 4);
    put(layout->first, tag | (BASE + 0x100), layout->word);
    memcpy(memory + layout->magic, magic, 8);
    put(layout->seqlock, 6, 4);
    for (size_t entry = 0x100; entry <= 0x400; entry += 0x100) {
        put(entry, entry < 0x400 ? tag | (BASE + entry + 0x100) : 0, layout->word);
        put(entry + layout->symfile, entry * 16, layout->word);
        put(entry + layout->size, entry % 0x300 == 0x100 ? entry * 2 : 0, 8);
        put(entry + layout->time, entry << 28, 8);
    }
    return (struct art_descriptor){&laid_out, BASE, layout->machine};
}

UNIT_TEST(each_layout_of_a_list_is_read)
{
    struct art_list list = {0};
    for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        for (int version = 1; version <= 2; version++) {
            struct art_descriptor descriptor = lay_out_list(layout, version == 1 ? "Android1" : "Android2");
            assert_int_equal(art_list_read(&descriptor, &list), ART_READ);
            assert_int_equal(list.entries.count, 2);
            const struct art_entry *entries = list.entries.items;
            assert_true(entries[0].symfile == 0x1000 && entries[0].size == 0x200 && !entries[0].from_zygote);
            assert_true(entries[1].registered_ns == UINT64_C(0x400) << 28);
            assert_int_equal(entries[1].from_zygote, version == 2);
            assert_true(art_list_is_current(&descriptor, &list));

            put(0x400 + layout->entry_seqlock, 1, 4);
            assert_int_equal(art_list_read(&descriptor, &list), version == 2 ? ART_BUSY : ART_READ);
            put(layout->seqlock, 7, 4);
            assert_false(art_list_is_current(&descriptor, &list));
            assert_int_equal(art_list_read(&descriptor, &list), ART_BUSY);
        }
    }
    VEC_FREE(&list.entries);
}

UNIT_TEST(a_list_with_a_loop_or_a_wild_pointer_is_malformed)
{
    struct art_list list = {0};
    const uint64_t pointers[] = {BASE + 0x200, 8};
    for (size_t i = 0; i < COUNT_OF(pointers); i++) {
        struct art_descriptor descriptor = lay_out_list(layouts, "Android2");
        put(0x400, pointers[i], 8);
        assert_int_equal(art_list_read(&descriptor, &list), ART_MALFORMED);
        assert_in_range(list.entries.count, 0, 8);
    }
    VEC_FREE(&list.entries);
}

enum dex_form {
    STANDARD,
    COMPACT,
    CONTAINER,
};

enum {
    HEADER = 0x20,
    CODE = 0x300,
    SHARED_CODE = 0x340,
};

// a.B.go has 8 bytes of bytecode at CODE, and a.B.x and a.B.y share 4 at SHARED_CODE.
static void lay_out_dex(enum dex_form form)
{
    size_t tables = form == CONTAINER ? 0 : HEADER, data = form == COMPACT ? 0x200 : tables;
    size_t code_header = form == COMPACT ? 4 : 16;
    memset(memory, 0, sizeof memory);
    memcpy(memory + HEADER, form == COMPACT ? "cdex001" : form == CONTAINER ? "dex\n041" : "dex\n039", 8);
    const uint32_t fields[][2] = {
        {0x20, form == COMPACT ? 0x180 : 0x400},
        {0x28, 0x12345678},
        {0x38, 4},
        {0x3c, 0x100 - tables},
        {0x40, 1},
        {0x44, 0x120 - tables},
        {0x58, 3},
        {0x5c, 0x130 - tables},
        {0x60, 1},
        {0x64, 0x150 - tables},
        {0x68, 0x200},
        {0x6c, 0x200 - HEADER},
        {0x70, 0x420},
        {0x74, HEADER},
        {0x84, 0x200},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        put(HEADER + fields[i][0], fields[i][1], 4);
    const char strings[][8] = {"\5La/B;", "\2go", "\1x", "\1y"};
    memcpy(memory + 0x210, strings, sizeof strings);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        put(0x100 + 4 * i, 0x210 + 8 * i - data, 4);

    put(0x150 + 24, 0x240 - data, 4);
    put(0x240 + 2, 3, 1);
    for (size_t i = 0; i < 3; i++) {
        size_t item = (i ? SHARED_CODE : CODE) - code_header - data;
        const uint8_t member[] = {i > 0, 1, item | 0x80, item >> 7};
        memcpy(memory + 0x244 + 4 * i, member, sizeof member);
        put(0x130 + 8 * i + 4, i + 1, 4);
    }
    if (form == COMPACT) {
        // One code unit in the item, and three before it.
        put(CODE - 2, 1 << 5 | 1 << 4, 2);
        put(CODE - 6, 3, 2);
        put(SHARED_CODE - 2, 2 << 5, 2);
    } else {
        put(CODE - 4, 4, 4);
        put(SHARED_CODE - 4, 2, 4);
    }
}

UNIT_TEST(each_form_of_dex_file_names_its_bytecode_and_nothing_else)
{
    for (enum dex_form form = STANDARD; form <= CONTAINER; form++) {
        lay_out_dex(form);
        struct dex_place place;
        struct error error;
        assert_true(dex_locate(&laid_out, BASE + HEADER, &place));
        assert_in_range(BASE + CODE, place.code_start, place.code_end);
        struct dex_file *dex = dex_file_copy(&laid_out, &place, "x.dex", &error);
        assert_non_null(dex);
        for (uint64_t offset = HEADER; offset < 0x400; offset++)
            assert_string_equal(dex_file_find(dex, BASE + offset - place.start).name,
                                offset - CODE < 8          ? "a.B.go"
                                : offset - SHARED_CODE < 4 ? "[DEDUPED] a.B.?"
                                                           : "");
        dex_file_close(dex);
    }
}

// On the heap and no larger than it is said to be, for the sanitizer.
UNIT_TEST(a_dex_file_that_is_cut_or_damaged_is_refused_or_read_within_its_bounds)
{
    uint64_t seed = 1;
    size_t refused = 0;
    for (int round = 0; round < 6000; round++) {
        lay_out_dex(round % 3);
        bool is_cut = round % 4 == 0;
        size_t size = is_cut ? 1 + unit_random(&seed) % SHARED_CODE : 0x420;
        for (int i = 0; !is_cut && i < 12; i++)
            memory[HEADER + 8 + unit_random(&seed) % SHARED_CODE] = unit_random(&seed);
        uint8_t *bytes = xmemdup(memory, size);
        struct error error;
        struct dex_file *dex = dex_file_open(bytes, size, HEADER, "x.dex", &error);
        assert_true(dex ? !is_cut : strstr(error.message, "x.dex is a malformed dex file: ") != NULL);
        for (uint64_t offset = 0; dex && offset < size; offset += 4)
            assert_true(dex_file_find(dex, offset).address <= offset);
        refused += !dex;
        dex_file_close(dex);
        free(bytes);
    }
    assert_in_range(refused, 2000, 5500);
}

static bool has_exited;

static bool read_own(__attribute__((unused)) void *context, uint64_t address, void *bytes, size_t size)
{
    memcpy(bytes, (void *)(uintptr_t)address, size);
    return !has_exited;
}

static struct jit_descriptor list;
static struct jit_methods *methods;

static const struct method first = {0x1000, 32, 8, "a.A.first"}, usurper = {0x1000, 32, 8, "a.A.usurper"},
                           second = {0x1040, 32, 8, "a.A.second"};

static void begin_list(void)
{
    static const struct memory_reader own = {read_own, NULL};
    has_exited = false;
    list = (struct jit_descriptor){.version = 1, .magic = "Android2"};
    methods = jit_methods_new((struct art_descriptor){&own, (uintptr_t)&list, EM_X86_64});
}

static void end_list(void)
{
    jit_methods_free(methods);
    while (list.first)
        withdraw(&list, list.first);
}

// A time that is neither that of the last change nor that of the next.
static uint64_t sample_time(void)
{
    uint64_t time = monotonic_ns() + 2;
    while (monotonic_ns() <= time)
        ;
    return time;
}

static const char *name_at(const struct method *method, uint64_t time)
{
    const struct jit_method *found = jit_methods_find(methods, method->address + 1, time);
    return found ? found->name : "";
}

UNIT_TEST(packing_keeps_the_names_of_samples_from_before_it)
{
    begin_list();
    struct jit_entry *old = publish(&list, &first, 1, false);
    jit_methods_refresh(methods);
    struct jit_entry *unseen = publish(&list, &second, 1, false);
    uint64_t time = sample_time();
    publish(&list, (struct method[]){first, second}, 2, true);
    withdraw(&list, old);
    withdraw(&list, unseen);
    assert_string_equal(name_at(&first, time), "");
    jit_methods_refresh(methods);
    assert_string_equal(name_at(&first, time), first.name);
    assert_string_equal(name_at(&second, time), second.name);
    end_list();
}

UNIT_TEST(the_last_list_of_a_process_stands_unless_it_was_freeing_code)
{
    for (int is_freeing = 0; is_freeing < 2; is_freeing++) {
        begin_list();
        publish(&list, &first, 1, false);
        struct jit_entry *other = publish(&list, &second, 1, false);
        jit_methods_refresh(methods);
        if (is_freeing)
            withdraw(&list, other);
        jit_methods_refresh(methods);
        uint64_t time = jit_methods_watch(methods)->confirmed_ns + 1;
        has_exited = true;
        jit_methods_refresh(methods);
        assert_string_equal(name_at(&first, time), is_freeing ? "" : first.name);
        assert_string_equal(name_at(&first, time + NS_PER_SECOND), "");
        end_list();
    }
}

UNIT_TEST(android_10_still_lists_code_that_it_has_overwritten)
{
    begin_list();
    list.magic[7] = '1';
    static uint32_t cache[] = {0, 32, 0}; // the header's two words, and then the code
    struct method old = {(uintptr_t)&cache[2], 32, 8, "a.A.old"};
    publish(&list, &old, 1, false);
    for (int is_overwritten = 0; is_overwritten < 2; is_overwritten++) {
        cache[1] += is_overwritten;
        uint64_t time = sample_time();
        jit_methods_refresh(methods);
        struct jit_method *found = jit_methods_find(methods, old.address, time);
        assert_non_null(found);
        assert_int_equal(jit_methods_is_intact(methods, found), !is_overwritten);
    }
    end_list();
}

UNIT_TEST(a_method_that_came_and_went_unseen_gets_no_other_name)
{
    for (size_t packed = 0; packed < 2; packed++) {
        begin_list();
        struct jit_entry *entry = publish(&list, &first, 1, false);
        jit_methods_refresh(methods);
        withdraw(&list, entry);
        entry = publish(&list, &usurper, 1, false);
        uint64_t time = sample_time();
        withdraw(&list, entry);
        entry = publish(&list, &first, 1, false);
        if (packed) {
            struct jit_entry *other = publish(&list, &second, 1, false);
            publish(&list, (struct method[]){first, second}, 2, false);
            withdraw(&list, entry);
            withdraw(&list, other);
        }
        uint64_t later = sample_time();
        jit_methods_refresh(methods);
        assert_string_equal(name_at(&first, time), "");
        assert_string_equal(name_at(&first, later), first.name);
        end_list();
    }
}

UNIT_TEST(a_list_that_stays_locked_confirms_nothing)
{
    begin_list();
    publish(&list, &first, 1, false);
    jit_methods_refresh(methods);
    list.seqlock++;
    uint64_t time = sample_time();
    jit_methods_refresh(methods);
    assert_string_equal(name_at(&first, time), "");
    list.seqlock++;
    end_list();
}

UNIT_MAIN(cmocka_unit_test(each_layout_of_a_list_is_read),
          cmocka_unit_test(a_list_with_a_loop_or_a_wild_pointer_is_malformed),
          cmocka_unit_test(each_form_of_dex_file_names_its_bytecode_and_nothing_else),
          cmocka_unit_test(a_dex_file_that_is_cut_or_damaged_is_refused_or_read_within_its_bounds),
          cmocka_unit_test(packing_keeps_the_names_of_samples_from_before_it),
          cmocka_unit_test(the_last_list_of_a_process_stands_unless_it_was_freeing_code),
          cmocka_unit_test(android_10_still_lists_code_that_it_has_overwritten),
          cmocka_unit_test(a_method_that_came_and_went_unseen_gets_no_other_name),
          cmocka_unit_test(a_list_that_stays_locked_confirms_nothing))
