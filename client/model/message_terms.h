// A looper's message in the words and figures that reports and exports give.
#pragma once

#include "client/model/task_terms.h"

struct message {
    const struct turn *turn;
    struct state_times times;
};

struct message message_of_turn(const struct timeline *timeline, const struct turn *turn);

// These have the timeline as their context. The first is of a struct turn: its name, under the title, and its
// thread. The second is of a struct message.
table_columns message_name_columns, message_columns;
