/* xoshiro128++ (Blackman and Vigna, 2019). A zero seed stays zero, which is --rng off. */
#include "session.h"
#include <string.h>

/* Not zero, so that a host that never seeds still gets a masked cipher. */
static uint32_t state[4] = {0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344};

void random_seed(const uint8_t *seed, size_t bytes) {
    if (bytes < sizeof state)
        memset(state, 0, sizeof state);
    memcpy(state, seed, bytes < sizeof state ? bytes : sizeof state);
}

uint32_t lb_random(void) {
    uint32_t a = state[0], b = state[1], c = state[2] ^ a, d = state[3] ^ b;
    uint32_t result = lb_rotate_left(a + state[3], 7) + a;
    state[0] = a ^ d;
    state[1] = b ^ c;
    state[2] = c ^ b << 9;
    state[3] = lb_rotate_left(d, 11);
    return result;
}
