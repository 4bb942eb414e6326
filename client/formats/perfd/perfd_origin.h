// What a .perfd file says of its session and its device, and of the sources that were left out.
#pragma once

#include "client/load/builder.h"

void perfd_origin_read_opening(struct builder *builder, const Perfd__Opening *opening);
void perfd_origin_read_notes(struct builder *builder, const Perfd__Chunk *payload);
