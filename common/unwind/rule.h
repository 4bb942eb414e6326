// How to get from one code address to its caller: a row of a call-frame table, in a form that is quick to
// apply.
#pragma once

#include <elfutils/libdw.h>

#include "common/unwind/arch.h"

enum rule_kind {
    RULE_NONE,      // no table covers the address
    RULE_OFFSETS,   // the frame is at an offset from a register, and registers at offsets from the frame
    RULE_INDIRECT,  // the same, from a word that a register points near: ART's interpreter, realigned stacks
    RULE_INFERRED,  // as RULE_OFFSETS, but read from the instructions of code without a table
    RULE_GENERAL,   // anything else, such as expressions: evaluated from `frame` each time
    RULE_OUTERMOST, // the thread's first function
    RULE_OTHER_STACK,   // Go's runtime has left its caller's stack, to which only the frame pointer leads
    RULE_SIGNAL_RETURN, // a trampoline: the registers are at `cfa_offset` from the stack pointer
};

enum {
    MAX_SAVED_REGISTERS = 12
};

struct unwind_rule {
    uint8_t kind;
    uint8_t cfa_register;
    uint8_t saved_count;
    int32_t cfa_offset;
    union {
        struct {
            int16_t offsets[MAX_SAVED_REGISTERS]; // from the CFA, in words
            uint8_t registers[MAX_SAVED_REGISTERS];
        } saved;
        Dwarf_Frame *frame; // owned
    };
    int16_t cfa_slot; // for RULE_INDIRECT: that word's distance from the register, in bytes
    // ART's tables say which register of its interpreter points into the dex file.
    bool has_dex_pc;
    uint8_t dex_register;
    int16_t dex_offset;
};

extern const struct unwind_rule rule_none;

// Takes over `frame`.
struct unwind_rule rule_from_frame(const struct arch *arch, Dwarf_Frame *frame);

// The rule at a function's first instruction, which also holds throughout a call stub.
struct unwind_rule rule_at_entry(const struct arch *arch);

// Whether a RULE_OFFSETS rule has the register on the stack, and if so at how many words from the CFA.
static inline bool rule_saves(const struct unwind_rule *rule, unsigned number, int16_t *words)
{
    // From the end, where the return address and the frame pointer are.
    for (unsigned i = rule->saved_count; i-- > 0;) {
        if (rule->saved.registers[i] == number) {
            *words = rule->saved.offsets[i];
            return true;
        }
    }
    return false;
}

// Notes a register that is saved so many bytes from the CFA. Returns false if the rule cannot hold that.
bool rule_add_saved(struct unwind_rule *rule, const struct arch *arch, int number, int64_t offset);

void rule_free(struct unwind_rule *rule);
