/* From reset to main. image.ld defines the addresses. */
#include <stdint.h>

typedef void (*constructor)(void);

extern uint32_t lb_data_image[], lb_data_start[], lb_data_end[], lb_bss_start[], lb_bss_end[];
extern uint32_t lb_other_image[], lb_other_start[], lb_other_end[];
extern uint32_t lb_ccm_image[], lb_ccm_start[], lb_ccm_end[];
extern uint32_t lb_stack_top[];
extern const constructor lb_constructors_start[], lb_constructors_end[];

__attribute__((always_inline)) static inline void copy(volatile uint32_t *word, uint32_t *end,
                                                       const uint32_t *from) {
    while (word < end)
        *word++ = *from++;
}

/* What only some variants need lies after all other code, whose addresses show in the traces. */
#define AT_THE_END __attribute__((section(".lb_start"), used))

AT_THE_END static void set_up_variant(void) {
#ifdef __ARM_FP
    *(volatile uint32_t *)0xE000ED88 |= 15 << 20; /* CPACR: turn the FPU on */
    __asm__ volatile("dsb\n isb" : : : "memory");
#endif
    copy(lb_other_start, lb_other_end, lb_other_image);
    copy(lb_ccm_start, lb_ccm_end, lb_ccm_image);
    for (const constructor *each = lb_constructors_start; each < lb_constructors_end; each++)
        (*each)();
}

/* It has no stack frame, so main starts as deep as if lb_reset had called it. */
AT_THE_END __attribute__((naked, noinline)) void lb_start(void) {
    __asm__("bl set_up_variant\n bl main");
}

void lb_reset(void) {
    const uint32_t *from = lb_data_image;
    for (volatile uint32_t *word = lb_data_start; word < lb_data_end;)
        *word++ = *from++;
    for (volatile uint32_t *word = lb_bss_start; word < lb_bss_end;)
        *word++ = 0;
    lb_start();
}

static void halt(void) {
    for (;;) {
    }
}

/* No interrupt is ever enabled, so the table ends with the faults. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[6])(void);
} vectors = {lb_stack_top, {lb_reset, halt, halt, halt, halt, halt}};
