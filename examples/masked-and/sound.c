/* z = x & y for 32-bit words in two Boolean shares, with one random word r:
 *
 *     z[0] = (r ^ x[0] & y[0]) ^ x[0] & y[1]
 *     z[1] = (r ^ x[1] & y[1]) ^ x[1] & y[0]
 *
 * The order matters: r goes in first, so every partial sum is uniform. The formula alone is not
 * enough, since a core combines values that follow each other in a register or on a bus. So each
 * product is a pass of its own, and LB_RUN wipes what it leaves behind.
 */
#define LB_HARDENED
#include <countermeasures.h>

/* It sees one share of x and one of y. */
LB_PASS add_product(uint32_t *sum, const uint32_t *addend, const uint32_t *x, const uint32_t *y) {
    *sum = *addend ^ (*x & *y);
}

/* x and y must be shared independently, and z must not overlap them. */
void masked_and(uint32_t z[2], const uint32_t x[2], const uint32_t y[2], const uint32_t *r) {
    LB_RUN(add_product(&z[0], r, &x[0], &y[0]));
    LB_RUN(add_product(&z[0], &z[0], &x[0], &y[1]));
    LB_RUN(add_product(&z[1], r, &x[1], &y[1]));
    LB_RUN(add_product(&z[1], &z[1], &x[1], &y[0]));
}
