// How a loader of any format fills in a profile. Equal things get the same id however often they are added,
// and symbols become names. Strings are copied. Ids passed in must
// have come from the same builder: checking a file is the loader's job.
#pragma once

#include "client/load/load_options.h"
#include "client/model/profile.h"
#include "client/model/trace_log.h"
#include "client/text/units.h"

struct builder;

// The recording runs from `start_ns` to `end_ns`. What `options` points at must last as long as the builder.
struct builder *builder_new(const char *name, const struct load_options *options, uint64_t start_ns,
                            uint64_t end_ns);

// For the loader to fill in what needs no id, with strings from builder_text: the origin, facts of a library,
// and a start and end that are known only later.
struct profile *builder_profile(struct builder *builder);

const char *builder_text(struct builder *builder, const char *text);

// Events with the same name are one. Returns false if there would be too many.
bool builder_event(struct builder *builder, struct profile_event event, uint32_t *id);

// With `is_unread`, it is apart from a file of the same path that was read, as in another container, whose
// samples this problem does not touch.
uint32_t builder_library(struct builder *builder, const char *path, enum code_kind kind, const char *problem,
                         bool is_unread);

void builder_build_id(struct builder *builder, uint32_t library, const uint8_t *id, size_t size);

// `id` may be empty.
void builder_map_id(struct builder *builder, uint32_t library, const char *id);

// Says that some of a library's stack frames have offsets in its file for addresses, which no symbol file can
// name.
void builder_lacks_addresses(struct builder *builder, uint32_t library);

// `symbol` is as the library spells it, or empty. `address` is where the function starts.
uint32_t builder_function(struct builder *builder, uint32_t library, const char *symbol, uint64_t address);

// The same for one that `source` tells from others of its name, unless that is NULL or empty.
uint32_t builder_static_function(struct builder *builder, uint32_t library, const char *symbol,
                                 const char *source, uint64_t address);

uint32_t builder_stack_frame(struct builder *builder, uint32_t function, uint64_t address);

// For stacks that perfctl has shown before. Their names are taken as they are, a Java method's frame may have
// run in another library than its function's.
uint32_t builder_shown_function(struct builder *builder, uint32_t library, const char *name, bool named);
uint32_t builder_stack_frame_in(struct builder *builder, uint32_t library, uint32_t function,
                                uint64_t address);

// After this no more of ART's frames are hidden, and no process's name is inferred but those that are given.
void builder_keep_names(struct builder *builder);
void builder_inferred_name(struct builder *builder, uint32_t pid, const char *name);

uint32_t builder_stack(struct builder *builder, uint32_t caller, uint32_t frame);

// For a sample's `thread`. Only the ids, the names and the birth are read.
uint32_t builder_thread(struct builder *builder, struct task thread);

// Clues to the names that the recording lacks: a package that is installed, and whose a process is.
void builder_package(struct builder *builder, const char *name, uint32_t uid);
void builder_process_owner(struct builder *builder, uint32_t pid, uint32_t uid);

void builder_sample(struct builder *builder, const struct sample *sample);

// For what a heap needs beyond its samples.
struct heap_builder *builder_heap(struct builder *builder);

// The stack that a sample of this one is shown with.
uint32_t builder_shown_stack(struct builder *builder, uint32_t stack);

// `is_shared` if the kernel's count has programs that are not the target, which spoils all of it.
void builder_unsampled(struct builder *builder, struct unsampled_stretch stretch, bool is_shared);

// Adds to `losses`, which the loader keeps until it knows their events.
void builder_count_loss(const struct builder *builder, struct profile_losses *losses, enum loss_kind kind,
                        uint64_t count, uint64_t first_ns, uint64_t last_ns);

// Takes over their list. Losses of no known event count against all.
void builder_losses(struct builder *builder, struct profile_losses *losses);

enum note_kind {
    NOTE_PLAIN,
    NOTE_PROBLEM,
    NOTE_CAVEAT, // every command shows it: a part of the file was skipped, or a symbol file was not used
};

__attribute__((format(printf, 3, 4))) void builder_note(struct builder *builder, enum note_kind kind,
                                                        const char *format, ...);

// Trace events may come in any order. Those of one time keep theirs. The recording's end moves to the latest.
void builder_trace_event(struct builder *builder, const struct trace_event *event);

// Says that `sources` were recorded, until `end_ns` at least. Samples and trace events imply their own.
void builder_sources(struct builder *builder, source_set sources, uint64_t end_ns);

// Says that the trace events are of a session. They then tell which tasks are targets, where otherwise all
// are, and those outside this time are of the recorder's own starting and stopping. 0 is no bound.
void builder_session(struct builder *builder, uint64_t start_ns, uint64_t end_ns);

// Frees the builder. Nothing of the profile is selected yet. Without `is_read` there is none, and `error`
// stays as the loader set it.
struct profile *builder_finish(struct builder *builder, bool is_read, struct error *error);
