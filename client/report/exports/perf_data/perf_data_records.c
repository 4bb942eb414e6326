// The records of an exported perf.data: only the kernel's own kinds, in time order, with each name and
// mapping before the first sample that needs it. Each process is given its own mappings, since Perfetto
// follows no forks.

#include "client/model/sample_index.h"
#include "client/report/exports/perf_data/perf_data_writer.h"

enum {
    // What a record's 16-bit size leaves room for.
    MAX_CHAIN = 8000,
    FLUSH_BYTES = 256 << 10,
    // As Linux numbers them, whatever this host does.
    LINUX_MAP_PRIVATE = 2,
    LINUX_PROT_READ_EXEC = 5,
};

struct record_writer {
    const struct perf_export *export;
    FILE *out;
    byte_list bytes;
    uint64_t flushed;
    size_t record_start;
    struct map thread_of_id; // by pid and tid: the place of the name that it has now, plus 1
    struct map mapped;       // by pid and region

    // The sample in hand.
    size_t row;
    const struct task *thread;
};

static void begin_record(struct record_writer *writer, enum perf_data_record_type type, uint16_t misc)
{
    writer->record_start = writer->bytes.count;
    put_bytes(&writer->bytes, &(struct perf_data_record_header){type, misc, 0},
              sizeof(struct perf_data_record_header));
}

static void put_stamp(struct record_writer *writer)
{
    const struct profile_samples *samples = &writer->export->profile->samples;
    put_u64(&writer->bytes, map_pair(writer->thread->tid, writer->thread->pid));
    put_u64(&writer->bytes, samples->time_ns[writer->row]);
    put_u64(&writer->bytes, EXPORTED_EVENT_ID);
    put_u64(&writer->bytes, samples->cpu[writer->row]);
}

static void end_record(struct record_writer *writer)
{
    struct perf_data_record_header *header = (void *)(writer->bytes.items + writer->record_start);
    header->size = writer->bytes.count - writer->record_start;
}

static void flush(struct record_writer *writer)
{
    if (writer->out && writer->bytes.count)
        fwrite(writer->bytes.items, 1, writer->bytes.count, writer->out);
    writer->flushed += writer->bytes.count;
    writer->bytes.count = 0;
}

// Linux perf reads no more than PATH_MAX of a path, and a record must fit its size.
static void put_text(struct record_writer *writer, const char *text)
{
    char *start = xstrndup(text, 4095);
    put_padded(&writer->bytes, start, sizeof(uint64_t));
    free(start);
}

static void put_name(struct record_writer *writer, uint32_t tid, const char *name)
{
    begin_record(writer, RECORD_COMM, 0);
    put_u64(&writer->bytes, map_pair(tid, writer->thread->pid));
    put_text(writer, name);
    put_stamp(writer);
    end_record(writer);
}

static void name_thread(struct record_writer *writer, uint32_t id)
{
    const struct task *thread = writer->thread;
    const struct thread_name *name = &writer->export->profile->thread_names.items[id];
    uint64_t key = map_pair(thread->pid, thread->tid), main_key = map_pair(thread->pid, thread->pid);
    if (map_get(&writer->thread_of_id, key) == (uintptr_t)id + 1)
        return;
    if (key != main_key && !map_get(&writer->thread_of_id, main_key)) {
        put_name(writer, thread->pid, name->process_name);
        map_put(&writer->thread_of_id, main_key, UINTPTR_MAX);
    }
    put_name(writer, thread->tid, name->name);
    map_put(&writer->thread_of_id, key, (uintptr_t)id + 1);
}

static void map_region(struct record_writer *writer, uint32_t number)
{
    const struct layout_region *region = &writer->export->layout.regions[number];
    bool is_kernel = region->library->kind == CODE_KERNEL;
    uint32_t pid = is_kernel ? UINT32_MAX : writer->thread->pid;
    if (region->library->kind == CODE_UNMAPPED || map_get(&writer->mapped, map_pair(pid, number)))
        return;
    map_put(&writer->mapped, map_pair(pid, number), true);

    begin_record(writer, is_kernel ? RECORD_MMAP : RECORD_MMAP2, is_kernel ? MISC_KERNEL : MISC_USER);
    put_u64(&writer->bytes, map_pair(is_kernel ? 0 : pid, pid));
    put_u64(&writer->bytes, region->start);
    put_u64(&writer->bytes, region->size);
    // For the kernel, Linux perf would take an offset for the address of _text, and move every name by it.
    put_u64(&writer->bytes, is_kernel ? 0 : region->offset);
    if (!is_kernel) {
        put_bytes(&writer->bytes, (char[24]){0}, 24); // the device and the inode
        put_u64(&writer->bytes, map_pair(LINUX_MAP_PRIVATE, LINUX_PROT_READ_EXEC));
    }
    put_text(writer, is_kernel ? KERNEL_MAPPING_NAME "_text" : region->library->path);
    put_stamp(writer);
    end_record(writer);
}

static void put_sample(struct record_writer *writer)
{
    const struct profile *profile = writer->export->profile;
    const struct address_layout *layout = &writer->export->layout;
    uint64_t chain[MAX_CHAIN + 1], context = 0;
    size_t length = 0;
    uint32_t region = UINT32_MAX;
    for (uint32_t stack = profile->samples.stack[writer->row]; stack != EMPTY_STACK && length < MAX_CHAIN;
         stack = profile->stacks.items[stack].caller) {
        struct placed_stack_frame frame = layout->stack_frames[profile->stacks.items[stack].frame];
        if (frame.region != region)
            map_region(writer, region = frame.region);
        uint64_t own_context = region == layout->region_count - 1 ? CONTEXT_KERNEL : CONTEXT_USER;
        if (own_context != context)
            chain[length++] = context = own_context;
        chain[length++] = frame.address;
    }

    begin_record(writer, RECORD_SAMPLE, length && chain[0] == CONTEXT_KERNEL ? MISC_KERNEL : MISC_USER);
    put_u64(&writer->bytes, length ? chain[1] : 0);
    put_stamp(writer);
    put_u64(&writer->bytes, profile->samples.weight[writer->row]);
    put_u64(&writer->bytes, length);
    put_bytes(&writer->bytes, chain, length * sizeof *chain);
    end_record(writer);
}

static void put_losses(struct record_writer *writer)
{
    uint64_t lost = profile_lost_samples(writer->export->profile, writer->export->event);
    if (!lost || !writer->thread)
        return;
    begin_record(writer, RECORD_LOST, 0);
    put_u64(&writer->bytes, EXPORTED_EVENT_ID);
    put_u64(&writer->bytes, lost);
    put_stamp(writer);
    end_record(writer);
}

uint64_t perf_export_records(const struct perf_export *export, FILE *out)
{
    const struct profile_samples *samples = &export->profile->samples;
    sample_list order = samples_by_time(export->profile, export->event);

    struct record_writer writer = {.export = export, .out = out};
    VEC_EACH (next, &order) {
        writer.row = next->row;
        writer.thread = &export->profile->timeline.tasks.items[samples->thread[next->row]];
        name_thread(&writer, samples->thread_name[next->row]);
        put_sample(&writer);
        if (writer.bytes.count >= FLUSH_BYTES)
            flush(&writer);
    }
    put_losses(&writer);
    // No records at all would mean that the file was never finished.
    if (!order.count) {
        begin_record(&writer, RECORD_FINISHED_ROUND, 0);
        end_record(&writer);
    }
    flush(&writer);
    VEC_FREE(&order);
    VEC_FREE(&writer.bytes);
    map_free(&writer.thread_of_id);
    map_free(&writer.mapped);
    return writer.flushed;
}
