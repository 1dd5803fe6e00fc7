/* Noise and quantisation for the simulated benches. adc.py mirrors the structure. */
#ifndef ADC_H
#define ADC_H

#include <stdbool.h>
#include <stdint.h>

/* A cycle's pulse of power lasts for at most so many cycles. */
enum { PULSE_CYCLES = 16 };

/* code = zero + gain * (power + sigma * noise), rounded, and clipped to the range 0 to `top`. */
typedef struct {
    const float *quantiles; /* the lower half of the standard normal's, for 16 bits in all */
    /* [pulse_cycles][samples_per_cycle]: what a unit of power adds to the samples of its own cycle,
     * and to those of the next ones. With NULL, a cycle's samples simply equal its power. */
    const float *pulse;
    double sigma, gain, zero;
    int64_t top, samples_per_cycle, pulse_cycles, seed;
    int64_t samples; /* in each trace. That may end within a cycle */
} adc;

/* Turns the power of `cycles` cycles, from `first_cycle` on, into their places in `trace_codes`,
 * which is the whole of trace number `trace`. With a pulse, the cycles before `power` are read
 * too. Returns whether any code is 0 or `top`. */
bool digitise_part(const adc *settings, int64_t trace, int64_t first_cycle, int64_t cycles,
                   const float *power, int16_t *trace_codes);

#endif
