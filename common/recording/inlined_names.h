// How the name of a place in ART's JIT code tells what was inlined.
//
//     a.B.outer > a.B.middle > a.B.inner    the place is in inner, which is inlined in middle, and that in
//     outer a.B.outer + a.B.middle, a.B.inner     it is somewhere in outer, which has at least these inlined
#pragma once

#define INLINED_CALL " > "
#define INLINED_SOMEWHERE " + "
