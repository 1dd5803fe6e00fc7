/* The one table of what a power model can weigh. Python reads it from the library, and a model
 * names its entries. docs/simulation.md explains each.
 *
 *     power of a cycle = constant of its kind + sum of weight * (set bits in a term's word)
 *
 * A core reports a word in one cycle. It draws power in that cycle, or in those after it.
 */
#ifndef TERMS_H
#define TERMS_H

enum { NOW = 1 << 0, NEXT = 1 << 1, AFTER_NEXT = 1 << 2 };

// clang-format off
#define EACH_TERM(TERM) \
    TERM(REGISTER,        NOW)               /* a register that is written, against its old value */ \
    TERM(REGISTER_LATE,   NEXT)              /* the same word */ \
    TERM(OPERAND_A,       NOW)               /* the first operand, against the last */ \
    TERM(OPERAND_B,       NOW)               /* the second */ \
    TERM(RESULT,          NOW)               /* a result, against the last result or address */ \
    TERM(RESULT_WEIGHT,   NOW | NEXT)        /* the result itself */ \
    TERM(SHIFTER,         NOW)               /* a shifted operand, against the last */ \
    TERM(ADDRESS,         NOW | NEXT)        /* an address, against the last */ \
    TERM(BUS_DISTANCE,    NOW)               /* a value loaded or stored, against the last */ \
    TERM(BUS_WEIGHT,      NOW)               /* that value itself */ \
    TERM(LOADED,          NEXT)              /* a loaded value, against the last loaded */ \
    TERM(LOADED_WEIGHT,   AFTER_NEXT)        /* that value itself */ \
    TERM(WORD_READ,       NEXT)              /* the whole word around it, against the last word */ \
    TERM(WORD_READ_LATE,  AFTER_NEXT)        /* the same word */ \
    TERM(STORED,          NEXT)              /* a stored value, against the last stored */ \
    TERM(STORE_BUS,       NEXT | AFTER_NEXT) /* that value, repeated to fill a word */ \
    TERM(CELL,            NEXT | AFTER_NEXT) /* that value, against what the memory held */ \
    TERM(WORD_WRITTEN,    AFTER_NEXT)        /* the whole word around it, against RAM's last */ \
    TERM(STORE_OPERAND,   NOW)               /* OPERAND_B, if stored values pass that way too */ \
    TERM(DISCARDED,       NOW)               /* both operands, if those behind a jump are read */ \
    TERM(MISREAD_A,       NOW)               /* OPERAND_A, if an instruction is first misread */ \
    TERM(MISREAD_B,       NOW)               /* the same for OPERAND_B */ \
    TERM(ADJACENT_BITS,   NOW)               /* each bit of a result or word, against the next */ \
    TERM(ADJACENT_BYTES,  NOW)               /* each of its bytes, against the others */
// clang-format on

/* What the core does in a cycle. */
#define EACH_KIND(KIND)                                                                            \
    KIND(ALU) KIND(MULTIPLY) KIND(DIVIDE) KIND(LOAD) KIND(STORE) KIND(BRANCH) KIND(STALL)

#define NUMBER_TERM(name, cycles) TERM_##name,
enum { EACH_TERM(NUMBER_TERM) TERMS };

#define CYCLES_OF_TERM(name, cycles) cycles,
static const unsigned char TERM_CYCLES[TERMS] = {EACH_TERM(CYCLES_OF_TERM)};

#define NUMBER_KIND(name) KIND_##name,
enum { EACH_KIND(NUMBER_KIND) KINDS };

#endif
