/* SUPERCOP's source of randomness. Its bytes come from lb_random. */
#ifndef LEAKBENCH_RANDOMBYTES_H
#define LEAKBENCH_RANDOMBYTES_H

void randombytes(unsigned char *to, unsigned long long bytes);

#endif
