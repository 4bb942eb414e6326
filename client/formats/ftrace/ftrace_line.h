// One line of the text that ftrace prints, taken apart:
//
//     RenderThread-3600  ( 3553) [004] d..2 41287.854747: sched_switch: prev_comm=...
//
// The process in brackets, and the flags, may each be missing. A name may hold spaces, dashes and brackets.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ftrace_line {
    const char *name;  // empty where the kernel had forgotten it
    uint32_t tid, pid; // `pid` is 0 if unknown
    uint32_t cpu;
    bool in_interrupt;
    uint64_t time_ns;
    const char *event;
    char *fields;
};

// Cuts `text` up in place, if it is an event's line.
bool ftrace_line_parse(char *text, struct ftrace_line *line);
