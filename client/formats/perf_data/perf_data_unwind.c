// Unwinds the raw stacks of a perf.data.
#include "client/formats/perf_data/perf_data_code.h"
#include "common/base/text.h"
#include "common/unwind/walk.h"

struct walk {
    struct replay *replay;
    struct code_names *names;
};

static struct replay_frame frame_at(struct replay *replay, uint64_t address)
{
    return (struct replay_frame){perf_tasks_find(&replay->tasks, replay->item.thread, address), address};
}

static const struct unwind_rule *add_frame(void *context, const struct unwind_cursor *cursor,
                                           bool is_innermost)
{
    struct walk *walk = context;
    struct replay_item *item = &walk->replay->item;
    struct replay_frame frame = frame_at(walk->replay, unwind_address(cursor));
    if (frame.mapping == &walk->replay->tasks.unmapped && !is_innermost)
        return NULL;
    item->frames[item->frame_count++] = frame;
    return code_names_rule(walk->names, frame);
}

static bool share_mapping(void *context, uint64_t address, uint64_t other)
{
    struct replay *replay = ((struct walk *)context)->replay;
    return frame_at(replay, address).mapping == frame_at(replay, other).mapping;
}

// Only a dex file that simpleperf listed has names. The method goes in as the interpreter's caller.
static void add_dex_frame(void *context, uint64_t dex_pc)
{
    struct replay *replay = ((struct walk *)context)->replay;
    struct replay_frame frame = frame_at(replay, dex_pc);
    if (frame.mapping->code->type == FILE_TYPE_DEX)
        replay->item.frames[replay->item.frame_count++] = frame;
}

// The architecture whose numbers the registers have. A 32-bit simpleperf asks an arm64 kernel for ARM's.
static const struct arch *recorder_arch(const char *name, uint64_t mask)
{
    if (strcmp(name, "x86_64") == 0)
        return &arch_x86_64;
    if (strcmp(name, "aarch64") != 0 && !text_starts_with(name, "arm"))
        return NULL;
    return mask >> arch_arm64.pc & 1 ? &arch_arm64 : &arch_arm;
}

// Recorders ask for other registers than perfd does. Those that are missing read as 0.
static const struct arch *read_registers(const struct replay *replay, uint64_t registers[MAX_REGISTERS])
{
    const struct perf_data_sample *sample = &replay->item.sample;
    uint64_t present = replay->data->events.items[replay->item.event].attributes.sample_regs_user;
    const struct arch *recorder = recorder_arch(replay->data->architecture, present);
    if (!recorder)
        return NULL;
    uint64_t wanted = arch_perf_register_mask(recorder), sampled[MAX_REGISTERS];
    struct bytes values = sample->registers;
    for (size_t count = 0; wanted; wanted >>= 1, present >>= 1) {
        uint64_t value = present & 1 ? bytes_u64(&values) : 0;
        if (wanted & 1)
            sampled[count++] = value;
    }
    return arch_read_perf_registers(recorder, sample->is_32_bit, sampled, registers);
}

void perf_data_unwind(struct replay *replay, struct code_names *names)
{
    static const struct walk_hooks hooks = {
        .add_frame = add_frame, .share_mapping = share_mapping, .add_dex_frame = add_dex_frame};
    struct replay_item *item = &replay->item;
    struct unwind_cursor cursor;
    const struct arch *arch = read_registers(replay, cursor.registers);
    if (arch) {
        unwind_begin(&cursor, arch, item->sample.stack.next, item->sample.stack.left);
        enum step_result result = unwind_walk(&cursor, &hooks, &(struct walk){replay, names},
                                              REPLAY_MAX_FRAMES - item->frame_count);
        item->end = unwind_stack_end(&cursor, result, item->sample.stack_fills_copy);
    }
    if (item->frame_count == 0)
        item->frames[item->frame_count++] = frame_at(replay, item->sample.ip);
}

void perf_data_check_root(struct replay *replay, struct code_names *names)
{
    struct replay_item *item = &replay->item;
    struct replay_frame root = item->frames[item->frame_count - 1];
    if (!*replay_embedded_name(root) && code_names_rule(names, root)->kind == RULE_OUTERMOST)
        item->end = PERFD__STACK_END__STACK_END_WHOLE;
}
