/* It has no guard, since each inclusion looks at NDEBUG again. */
#include <leakbench_stop.h>

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) ((condition) ? (void)0 : LB_STOP(LB_FAILED_ASSERTION))
#endif

#ifndef static_assert
#define static_assert _Static_assert
#endif
