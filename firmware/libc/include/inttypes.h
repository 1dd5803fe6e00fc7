/* The formats of printf for the types of stdint.h. */
#ifndef LEAKBENCH_INTTYPES_H
#define LEAKBENCH_INTTYPES_H

#include <stdint.h>

/* A 32-bit integer is an int to clang, and a long to gcc. */
#ifdef __clang__
#define LB_LENGTH32 ""
#else
#define LB_LENGTH32 "l"
#endif

#define PRId8 "d"
#define PRId16 "d"
#define PRId32 LB_LENGTH32 "d"
#define PRId64 "lld"
#define PRIdMAX "lld"
#define PRIdPTR "d"

#define PRIi8 "i"
#define PRIi16 "i"
#define PRIi32 LB_LENGTH32 "i"
#define PRIi64 "lli"
#define PRIiMAX "lli"
#define PRIiPTR "i"

#define PRIo8 "o"
#define PRIo16 "o"
#define PRIo32 LB_LENGTH32 "o"
#define PRIo64 "llo"
#define PRIoMAX "llo"
#define PRIoPTR "o"

#define PRIu8 "u"
#define PRIu16 "u"
#define PRIu32 LB_LENGTH32 "u"
#define PRIu64 "llu"
#define PRIuMAX "llu"
#define PRIuPTR "u"

#define PRIx8 "x"
#define PRIx16 "x"
#define PRIx32 LB_LENGTH32 "x"
#define PRIx64 "llx"
#define PRIxMAX "llx"
#define PRIxPTR "x"

#define PRIX8 "X"
#define PRIX16 "X"
#define PRIX32 LB_LENGTH32 "X"
#define PRIX64 "llX"
#define PRIXMAX "llX"
#define PRIXPTR "X"

#endif
