#include "client/model/message_terms.h"

struct message message_of_turn(const struct timeline *timeline, const struct turn *turn)
{
    return (struct message){
        turn, task_state_times(&timeline->tasks.items[turn->task], turn->start_ns, turn->end_ns)};
}

void message_name_columns(struct cells *out, const void *row)
{
    const struct turn *turn = row;
    const struct timeline *timeline = out->context;
    COLUMN("name", out->title, UNIT_SUBJECT, SHOWN_AS(NONEMPTY(turn->name), TAKEN(turn_label(turn))));
    FIELD("inferred", UNIT_FLAG, turn->name_inferred);
    COLUMNS_OF(task_columns, "Thread", &timeline->tasks.items[turn->task]);
}

void message_columns(struct cells *out, const void *row)
{
    const struct message *message = row;
    COLUMNS_OF(message_name_columns, out->title, message->turn);
    COLUMN("start_ns", "At", UNIT_TIME, message->turn->start_ns);
    COLUMN("wall_ns", "Wall", UNIT_NS, message->turn->end_ns - message->turn->start_ns);
    COLUMNS_OF(state_columns, NULL, &message->times);
    FIELD("may_be_merged", UNIT_FLAG, message->turn->may_be_merged);
}
