/* Building blocks for protected variants, ours and users' own. */
#ifndef COUNTERMEASURES_H
#define COUNTERMEASURES_H

#include <leakbench.h>

/* With LB_JITTER defined: waits 0 to 15 turns of a loop. Otherwise nothing. */
static inline void lb_jitter(void) {
#ifdef LB_JITTER
    uint32_t turns = lb_random() >> 28;
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n   bcs 1b" : "+l"(turns) : : "cc", "memory");
#endif
}

/* Masked code is cut into passes, each of which touches values that are together independent of
 * every secret. With LB_HARDENED a pass is a real function, and LB_RUN wipes the scratch registers
 * and all three buses after it. Whatever the compiler then does inside a pass, values of two
 * passes never meet. Without it the compiler is free to merge them, and does. */
#ifdef LB_HARDENED
#define LB_PASS __attribute__((noinline)) static void
#define LB_RUN(call)                                                                               \
    do {                                                                                           \
        call;                                                                                      \
        __asm__ volatile(".syntax unified\n"                                                       \
                         "movs r0, #0\n movs r1, #0\n movs r2, #0\n movs r3, #0\n mov r12, r0\n"   \
                         "eors r0, r1\n push {r0}\n pop {r0}" ::                                   \
                             : "r0", "r1", "r2", "r3", "r12", "cc", "memory");                     \
    } while (0)
#else
#define LB_PASS static inline void
#define LB_RUN(call) call
#endif

#endif
