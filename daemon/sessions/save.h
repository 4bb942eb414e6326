// A session that is saved from a ring. It has no recorders: it copies the ring's past, and then takes the
// ring's chunks until each stream has come to the save's end.
#pragma once

#include "daemon/sessions/session.h"
#include "daemon/sessions/store/ring_view.h"

struct save;

// A ring's saves that still need its chunks.
typedef VEC(struct save *) save_list;

// A save leaves room for its ring, in the quota and on the disk, so that it is the save that runs out. This
// makes room for a new save.
bool save_admit(const struct session *ring, struct error *error);

// Takes over `info`, which has its trigger, and `past`. The new session is in the catalogue, and the host has
// been given it.
struct session *save_start(struct session *ring, save_list *saves, Perfd__Session *info,
                           const struct request_key *key, struct ring_view *past, struct error *error);

void saves_feed(save_list *saves, ProtobufCBinaryData chunk, const struct chunk_header *header);

// The ring has no more chunks.
void saves_end(save_list *saves);
