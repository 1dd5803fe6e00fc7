/* The types of POSIX that portable code uses. */
#ifndef LEAKBENCH_SYS_TYPES_H
#define LEAKBENCH_SYS_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef int ssize_t;
typedef long off_t;
typedef long long time_t;
typedef unsigned long clock_t;
typedef uint8_t u_int8_t;
typedef uint16_t u_int16_t;
typedef uint32_t u_int32_t;
typedef uint64_t u_int64_t;

#endif
