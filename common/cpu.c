/* Which build of the kernels this CPU can run. native.py lists the builds in this order. */
enum level { PORTABLE, AVX2, AVX512 };

int cpu_level(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    int runs_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("popcnt") && __builtin_cpu_supports("aes") &&
                    __builtin_cpu_supports("pclmul");
    int runs_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (runs_avx2 && runs_avx512)
        return AVX512;
    if (runs_avx2)
        return AVX2;
#endif
    return PORTABLE;
}

/* The simulators' build for AVX-512 needs this too. Only the earliest such CPUs lack it. */
int counts_bits_in_vectors(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx512vpopcntdq") != 0;
#else
    return 0;
#endif
}
