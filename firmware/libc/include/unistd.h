/* There is no operating system, so this has only types. */
#ifndef LEAKBENCH_UNISTD_H
#define LEAKBENCH_UNISTD_H

#include <sys/types.h>

#endif
