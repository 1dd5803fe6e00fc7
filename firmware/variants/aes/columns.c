/* AES on a 32-bit datapath: each step makes one column, with four look-ups and one MixColumn. */
#include "aes.h"
#include <countermeasures.h>

#define COLUMN(a, b, c, d) (lb_jitter(), aes_substitute(aes_sbox, a, b, c, d))

void aes_encrypt_block(const aes_schedule *schedule, uint8_t *block) {
    const uint32_t *key = schedule->words;
    uint32_t s0 = lb_load32(block) ^ key[0], s1 = lb_load32(block + 4) ^ key[1];
    uint32_t s2 = lb_load32(block + 8) ^ key[2], s3 = lb_load32(block + 12) ^ key[3];
    for (unsigned round = schedule->rounds; key += 4, --round;) {
        uint32_t t0 = aes_mix_column(COLUMN(s0, s1, s2, s3)) ^ key[0];
        uint32_t t1 = aes_mix_column(COLUMN(s1, s2, s3, s0)) ^ key[1];
        uint32_t t2 = aes_mix_column(COLUMN(s2, s3, s0, s1)) ^ key[2];
        uint32_t t3 = aes_mix_column(COLUMN(s3, s0, s1, s2)) ^ key[3];
        s0 = t0, s1 = t1, s2 = t2, s3 = t3;
    }
    lb_store32(block, COLUMN(s0, s1, s2, s3) ^ key[0]);
    lb_store32(block + 4, COLUMN(s1, s2, s3, s0) ^ key[1]);
    lb_store32(block + 8, COLUMN(s2, s3, s0, s1) ^ key[2]);
    lb_store32(block + 12, COLUMN(s3, s0, s1, s2) ^ key[3]);
}
