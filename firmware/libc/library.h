/* What the library's sources share. */
#ifndef LIBRARY_H
#define LIBRARY_H

#include <leakbench_stop.h>

/* Every name is weak, so that the user's own definition takes its place. */
#define WEAK __attribute__((weak))

#endif
