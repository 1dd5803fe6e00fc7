/* There is no clock. time and clock say so with -1, as the standard has it. */
#ifndef LEAKBENCH_TIME_H
#define LEAKBENCH_TIME_H

#include <sys/types.h>

#define CLOCKS_PER_SEC 100

time_t time(time_t *now);
clock_t clock(void);

#endif
