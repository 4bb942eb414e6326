#include "client/formats/simpleperf_proto/proto_code.h"

#include "client/formats/simpleperf_proto/proto_fields.h"
#include "client/model/java.h"
#include "common/base/text.h"
#include "common/perf_data/stack_roots.h"

struct code_file {
    char *path;
    string_list symbols; // mangled, if the file has those
};

struct known_frame {
    uint32_t id;
    const char *symbol;
    bool in_kernel;
};

struct proto_code {
    struct builder *builder;
    struct id_table file_places;
    VEC(struct code_file) files;
    struct key_table entries; // of call chains, as they are written
    VEC(struct known_frame) frames;
    VEC(struct known_frame) chain; // innermost first
    bool has_forms, has_bytecode, has_unnamed;
};

struct proto_code *proto_code_new(struct builder *builder)
{
    return NEW_WITH(struct proto_code, .builder = builder);
}

// One that is not listed, as in a file that is cut short, goes by its number.
static struct code_file *file_of(struct proto_code *code, uint32_t id)
{
    uint32_t place = id_table_intern(&code->file_places, id, code->files.count);
    if (place == code->files.count)
        VEC_PUSH(&code->files, (struct code_file){.path = xasprintf("unlisted-file-%u", id)});
    return &code->files.items[place];
}

void proto_code_add_file(struct proto_code *code, struct bytes message)
{
    struct code_file *file = file_of(code, wire_find(message, FILE_ID).value);
    free(file->path);
    file->path = proto_copy_text(wire_find(message, FILE_PATH));
    string_list_free(&file->symbols);
    uint32_t wanted = wire_find(message, FILE_MANGLED_SYMBOL).number ? FILE_MANGLED_SYMBOL : FILE_SYMBOL;
    WIRE_EACH (field, message)
        if (field.number == wanted)
            VEC_PUSH(&file->symbols, proto_copy_text(field));
}

// As a perf.data's are called. simpleperf puts a method that the JIT compiled in its dex file.
static uint32_t add_library(struct proto_code *code, const struct code_file *file, uint64_t execution)
{
    const char *path = file->path, *problem = "";
    enum code_kind kind = CODE_FILE;
    bool is_jit_cache = text_starts_with(path, "[JIT ");
    if (is_jit_cache || execution == EXECUTION_JIT) {
        path = is_jit_cache ? path : "[JIT app cache]";
        kind = CODE_GENERATED;
    } else if (execution == EXECUTION_INTERPRETED) {
        kind = CODE_DEX;
    } else if (text_starts_with(path, "[kernel.kallsyms]")) {
        path = "[kernel]";
        problem = file->symbols.count ? "" : "the kernel's functions have no names: the recording holds none";
        kind = CODE_KERNEL;
    } else if (text_ends_with(path, ".ko")) {
        kind = CODE_KERNEL;
    } else if (strcmp(path, "unknown") == 0) {
        path = "[unknown]";
        kind = CODE_UNMAPPED;
    }
    return builder_library(code->builder, path, kind, problem, false);
}

static struct known_frame add_frame(struct proto_code *code, struct bytes entry)
{
    struct wire_field fields[ENTRY_EXECUTION + 1];
    WIRE_SPLIT(entry, fields);
    const struct code_file *file = file_of(code, fields[ENTRY_FILE].value);
    uint32_t place = fields[ENTRY_SYMBOL].value;
    const char *symbol = place < file->symbols.count ? file->symbols.items[place] : "";
    uint64_t address = fields[ENTRY_ADDRESS].value;
    uint32_t id = add_library(code, file, fields[ENTRY_EXECUTION].value);
    const struct profile_library *library = &builder_profile(code->builder)->libraries.items[id];
    code->has_forms |= fields[ENTRY_EXECUTION].number != 0;
    code->has_bytecode |= *symbol && java_home_of(library) == JAVA_BYTECODE;
    code->has_unnamed |= !*symbol && library->kind == CODE_FILE;
    uint32_t function = builder_function(code->builder, id, symbol, address);
    return (struct known_frame){builder_stack_frame(code->builder, function, address), symbol,
                                library->kind == CODE_KERNEL};
}

static enum stack_ending ending_of(const struct proto_code *code, size_t user_frames, struct bytes unwinding)
{
    static const enum stack_ending by_error[] = {[UNWINDING_STACK_TOO_SHORT] = ENDING_COPY_TOO_SMALL,
                                                 [UNWINDING_NO_TABLE] = ENDING_NO_RULE,
                                                 [UNWINDING_BAD_MEMORY] = ENDING_BAD_FRAME,
                                                 [UNWINDING_BAD_MAP] = ENDING_BAD_FRAME,
                                                 [UNWINDING_TOO_DEEP] = ENDING_TOO_DEEP,
                                                 [UNWINDING_REPEATED] = ENDING_BAD_FRAME};
    if (!user_frames)
        return ENDING_WHOLE;
    const struct known_frame *root = &code->chain.items[code->chain.count - 1];
    if (stack_roots_are_named(root->symbol, user_frames > 1 ? root[-1].symbol : ""))
        return ENDING_WHOLE;
    uint64_t cause = wire_find(unwinding, UNWINDING_ERROR).value;
    return cause < COUNT_OF(by_error) && by_error[cause] ? by_error[cause] : ENDING_SIMPLEPERF;
}

struct proto_stack proto_code_stack(struct proto_code *code, struct bytes sample)
{
    struct bytes unwinding = {0};
    bool is_too_deep = false;
    code->chain.count = 0;
    WIRE_EACH (field, sample) {
        unwinding = field.number == SAMPLE_UNWINDING ? field.bytes : unwinding;
        if (field.number != SAMPLE_CHAIN_ENTRY || !field.bytes.next)
            continue;
        if ((is_too_deep = code->chain.count == PROFILE_MAX_DEPTH))
            break;
        uint32_t place = key_table_intern(&code->entries, field.bytes.next, field.bytes.left);
        if (place == code->frames.count) {
            struct known_frame added = add_frame(code, field.bytes);
            VEC_PUSH(&code->frames, added);
        }
        VEC_PUSH(&code->chain, code->frames.items[place]);
    }

    struct proto_stack stack = {EMPTY_STACK};
    for (size_t i = code->chain.count; i-- > 0;)
        stack.id = builder_stack(code->builder, stack.id, code->chain.items[i].id);
    VEC_EACH (frame, &code->chain) {
        if (!stack.site.depth && frame->in_kernel)
            continue;
        if (stack.site.depth < COUNT_OF(stack.site.symbols))
            stack.site.symbols[stack.site.depth] = frame->symbol;
        stack.site.depth++;
    }
    stack.ending = is_too_deep ? ENDING_TOO_DEEP : ending_of(code, stack.site.depth, unwinding);
    stack.site.is_whole = stack.ending == ENDING_WHOLE;
    return stack;
}

void proto_code_finish(struct proto_code *code)
{
    if (code->has_unnamed)
        builder_note(code->builder, NOTE_PLAIN,
                     "the protobuf has no build ids, so to name more code, read the perf.data itself, or "
                     "convert it again with --symdir");
    if (code->has_bytecode && !code->has_forms)
        builder_note(code->builder, NOTE_PLAIN,
                     "it was converted without --show-execution-type, so methods that the JIT compiled may "
                     "show as interpreted");
    VEC_EACH (file, &code->files) {
        free(file->path);
        string_list_free(&file->symbols);
    }
    VEC_FREE(&code->files);
    VEC_FREE(&code->frames);
    VEC_FREE(&code->chain);
    id_table_free(&code->file_places);
    key_table_free(&code->entries);
    free(code);
}
