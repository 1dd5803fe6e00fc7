/* The gadget of sound.c with a classic flaw: the random word goes in last.
 *
 *     z[0] = (x[0] & y[0] ^ x[0] & y[1]) ^ r
 *     z[1] = (x[1] & y[1] ^ x[1] & y[0]) ^ r
 *
 * The result is the same. But the first bracket is x[0] & y, whose mean weight is half that of the
 * unmasked y. No wiping can hide that.
 */
#define LB_HARDENED
#include <countermeasures.h>

LB_PASS multiply(uint32_t *product, const uint32_t *x, const uint32_t *y) {
    *product = *x & *y;
}

LB_PASS add_up(uint32_t *sum, const uint32_t products[2], const uint32_t *r) {
    *sum = (products[0] ^ products[1]) ^ *r; /* the flaw */
}

void masked_and(uint32_t z[2], const uint32_t x[2], const uint32_t y[2], const uint32_t *r) {
    uint32_t products[2][2];
    LB_RUN(multiply(&products[0][0], &x[0], &y[0]));
    LB_RUN(multiply(&products[0][1], &x[0], &y[1]));
    LB_RUN(multiply(&products[1][0], &x[1], &y[1]));
    LB_RUN(multiply(&products[1][1], &x[1], &y[0]));
    LB_RUN(add_up(&z[0], products[0], r));
    LB_RUN(add_up(&z[1], products[1], r));
}
