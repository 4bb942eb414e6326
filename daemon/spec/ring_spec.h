// The part of a Spec that makes a ring.
#pragma once

#include "common/base/error.h"
#include "common/base/trigger_kind.h"
#include "daemon/spec/spec_sources.h"

// The labels that a save has beside its ring's.
#define RING_LABEL "ring"
#define TRIGGER_LABEL "trigger"
#define RING_LABELS 2

enum {
    MAX_TRIGGER_RULES = 16
};

bool ring_spec_check(const Perfd__Spec *spec, struct error *error);

// For the time that a save goes on after its trigger.
bool ring_spec_check_after(uint64_t after_ns, struct error *error);

void ring_spec_fill_defaults(Perfd__Spec *spec);

// Adds the sources that its rules need.
void ring_spec_add_sources(const Perfd__Spec *spec, struct source_request *request);

// A frame trigger needs one of these.
#define FRAME_SOURCES (SOURCE_BIT(SOURCE_FRAMES) | SOURCE_BIT(SOURCE_MARKERS))

bool ring_spec_has_rule(const Perfd__Spec *spec, Perfd__TriggerKind kind);

// Whether a marker with this text meets the rule.
bool ring_spec_matches_marker(const Perfd__TriggerRule *rule, const char *text);
