/* An older home of malloc. */
#ifndef LEAKBENCH_MALLOC_H
#define LEAKBENCH_MALLOC_H

#include <stdlib.h>

#endif
