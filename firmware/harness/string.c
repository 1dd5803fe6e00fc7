/* The memory functions that compilers call on their own. Volatile, or they would call themselves.
 * Weak, so that the user's own take their place. */
#include <stdint.h>
#include <string.h>

#define WEAK __attribute__((weak))

/* memcpy under a name that stays ours. The label is the assembler's own, so no report shows it. */
static void *copy_forwards(void *, const void *, size_t) __asm__(".Lcopy_forwards");

static void *copy_forwards(void *to, const void *from, size_t bytes) {
    size_t i = 0;
    if (!(((uintptr_t)to | (uintptr_t)from) & 3))
        for (; i + 4 <= bytes; i += 4)
            *(volatile uint32_t *)((char *)to + i) = *(const uint32_t *)((const char *)from + i);
    for (; i < bytes; i++)
        ((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    return to;
}

WEAK void *memcpy(void *to, const void *from, size_t bytes)
    __attribute__((alias(".Lcopy_forwards")));

WEAK void *memmove(void *to, const void *from, size_t bytes) {
    if ((uintptr_t)to <= (uintptr_t)from)
        return copy_forwards(to, from, bytes);
    while (bytes--)
        ((volatile uint8_t *)to)[bytes] = ((const uint8_t *)from)[bytes];
    return to;
}

WEAK void *memset(void *to, int value, size_t bytes) {
    while (bytes--)
        ((volatile uint8_t *)to)[bytes] = (uint8_t)value;
    return to;
}

WEAK int memcmp(const void *left, const void *right, size_t bytes) {
    for (const uint8_t *a = left, *b = right; bytes--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

/* The Arm run-time ABI's names for the same, with its argument order. */
#define ALIGNED_FORMS(name, parameters)                                                            \
    void name##4 parameters __attribute__((weak, alias(#name)));                                   \
    void name##8 parameters __attribute__((weak, alias(#name)))

WEAK void __aeabi_memcpy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
}
ALIGNED_FORMS(__aeabi_memcpy, (void *, const void *, size_t));

WEAK void __aeabi_memmove(void *to, const void *from, size_t bytes) {
    memmove(to, from, bytes);
}
ALIGNED_FORMS(__aeabi_memmove, (void *, const void *, size_t));

WEAK void __aeabi_memset(void *to, size_t bytes, int value) {
    memset(to, value, bytes);
}
ALIGNED_FORMS(__aeabi_memset, (void *, size_t, int));

WEAK void __aeabi_memclr(void *to, size_t bytes) {
    memset(to, 0, bytes);
}
ALIGNED_FORMS(__aeabi_memclr, (void *, size_t));
