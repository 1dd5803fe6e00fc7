/* An older name of string.h. */
#ifndef LEAKBENCH_MEMORY_H
#define LEAKBENCH_MEMORY_H

#include <string.h>

#endif
