// The launches of activities as system_server traces them, which is how Android itself times a start-up.
//
//   Android 9        the async slice "launching: PACKAGE"
//   Android 10 to 12 also MetricsLogger's slices, which show the request and how the launch ended
//   Android 13 on    also the async slice "launchingActivity#N", from the request, and as it ends the instant
//                    "launchingActivity#N:RESULT:PACKAGE". Later releases have the type in the result.
#pragma once

#include "client/model/profile.h"

enum startup_type {
    STARTUP_OF_UNKNOWN_TYPE,
    STARTUP_HOT,      // the activity was brought to the front
    STARTUP_RELAUNCH, // the same, but it had to be made again
    STARTUP_WARM,     // a new activity in a living process
    STARTUP_COLD,     // a new process
    STARTUP_TYPE_COUNT,
};

// Empty for the unknown one.
const char *startup_type_name(enum startup_type type);

// In any letter case.
enum startup_type startup_type_named(const char *name, size_t length);

enum launch_outcome {
    LAUNCH_DISPLAYED,
    LAUNCH_UNFINISHED, // its end is not in the recording
    // Android counts none of these as a start-up.
    LAUNCH_SAME_PROCESS, // the app was already showing another activity
    LAUNCH_CANCELED,     // the activity went away before it was drawn
    LAUNCH_FAILED,       // no activity was launched
};

struct system_launch {
    uint64_t start_ns, end_ns;
    const char *package;    // empty if it failed
    const char *trampoline; // another package, whose activity passed the launch on; or empty
    enum startup_type type;
    enum launch_outcome outcome;
    bool start_is_cut; // it began before `start_ns`
};
typedef VEC(struct system_launch) system_launch_list;

struct system_launches {
    system_launch_list list; // in order of start, whatever the filter
    bool traces_hot_starts;  // the slices are those of Android 10 or later
};

// The caller frees the list.
struct system_launches system_launches_find(const struct profile *profile);
