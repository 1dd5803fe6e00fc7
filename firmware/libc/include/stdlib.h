/* docs/building.md describes the heap, and where rand gets its numbers. */
#ifndef LEAKBENCH_STDLIB_H
#define LEAKBENCH_STDLIB_H

#include <alloca.h>
#include <stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 0x7fffffff

void *malloc(size_t bytes);
void *calloc(size_t count, size_t size);
void *realloc(void *memory, size_t bytes);
void free(void *memory);

__attribute__((noreturn)) void abort(void);
__attribute__((noreturn)) void exit(int status);

int rand(void);
void srand(unsigned seed);

int abs(int value);
long labs(long value);
long long llabs(long long value);
int atoi(const char *text);
long strtol(const char *text, char **end, int base);
unsigned long strtoul(const char *text, char **end, int base);

#endif
