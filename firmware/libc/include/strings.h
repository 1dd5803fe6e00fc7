/* The older BSD names. */
#ifndef LEAKBENCH_STRINGS_H
#define LEAKBENCH_STRINGS_H

#include <stddef.h>

int bcmp(const void *left, const void *right, size_t bytes);
void bcopy(const void *from, void *to, size_t bytes);
void bzero(void *memory, size_t bytes);
void explicit_bzero(void *memory, size_t bytes);

#endif
