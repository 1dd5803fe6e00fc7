/* The one table of what a power model can weigh. Python reads both lists from the library, and a
 * model names their entries.
 *
 *     power of a cycle = constant of its kind + sum of weight * (set bits in the term's word)
 */
#ifndef TERMS_H
#define TERMS_H

#define EACH_TERM(TERM)                                                                            \
    TERM(REGISTER)     /* the bits that change in a register that is written */                    \
    TERM(OPERAND_A)    /* those that change on the first operand bus */                            \
    TERM(OPERAND_B)    /* and on the second */                                                     \
    TERM(BUS_DISTANCE) /* those that change on the data bus of loads and stores */                 \
    TERM(BUS_WEIGHT)   /* the value on that bus */

/* What the core does in a cycle. */
#define EACH_KIND(KIND)                                                                            \
    KIND(ALU) KIND(MULTIPLY) KIND(DIVIDE) KIND(LOAD) KIND(STORE) KIND(BRANCH) KIND(STALL)

#define NUMBER_TERM(name) TERM_##name,
enum { EACH_TERM(NUMBER_TERM) TERMS };

#define NUMBER_KIND(name) KIND_##name,
enum { EACH_KIND(NUMBER_KIND) KINDS };

#endif
