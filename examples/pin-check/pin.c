/* Two ways to compare a guess with a stored PIN. Each returns 1 if they are equal, and else 0. */
#include <stdint.h>

enum { PIN_DIGITS = 6 };

/* It stops at the first wrong digit, so its time tells how many digits were right. An attacker
 * then needs at most 60 guesses, and not a million. */
uint8_t pin_check_early_exit(const uint8_t *pin, const uint8_t *guess) {
    for (int i = 0; i < PIN_DIGITS; i++)
        if (pin[i] != guess[i])
            return 0;
    return 1;
}

/* It looks at every digit, and makes its answer with no branch. */
uint8_t pin_check_constant_time(const uint8_t *pin, const uint8_t *guess) {
    uint32_t difference = 0;
    for (int i = 0; i < PIN_DIGITS; i++)
        difference |= pin[i] ^ guess[i];
    /* Hides that it fits a byte, or the compiler would see a comparison below, and might branch. */
    __asm__("" : "+r"(difference));
    return (difference - 1) >> 31; /* only 0 borrows */
}
