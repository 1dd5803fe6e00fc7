/* From reset to main. */
#include <stdint.h>

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

void reset(void) {
    const uint32_t *from = data_image;
    for (volatile uint32_t *word = data_start; word < data_end;)
        *word++ = *from++;
    for (volatile uint32_t *word = bss_start; word < bss_end;)
        *word++ = 0;
    main();
}

static void halt(void) {
    for (;;) {
    }
}

/* No interrupt is ever enabled, so the table ends with the faults. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[6])(void);
} vectors = {stack_top, {reset, halt, halt, halt, halt, halt}};
