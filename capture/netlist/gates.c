/* A bit-sliced, zero-delay gate simulator that counts weighted toggles. simulator.py mirrors the
 * job. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX2__)
#define BYTES 32
#else
#define BYTES 16
#endif
typedef uint32_t lanes __attribute__((vector_size(BYTES)));
typedef lanes given __attribute__((aligned(1)));

enum { NOT, NAND, NOR, AND, OR, XOR, XNOR, MUX, PLANES = 32, WORDS = BYTES / 4 };
enum { FINISHED, NO_MEMORY, NEVER_DONE, UNEVEN_STREAM };

typedef struct {
    int32_t kind, out, a, b, select; /* a register is a MUX from its own output, by its enable */
} cell;

typedef struct {
    int64_t nets, gates, registers, inputs, results, stream_bits, stream_words, weight_bits;
    int64_t rst, start, done, take, last;
    const cell *cells; /* the gates in order of evaluation, then the registers */
    const uint8_t *initial;
    const int32_t *input_nets, *result_nets, *stream_in, *stream_out;
    const int32_t *counted, *counted_ends; /* for each bit of the weights, its nets, in eights */
    int64_t capacity, limit;
} job;

int64_t lane_count(void) {
    return 8 * BYTES;
}

static int any(lanes x) {
    uint32_t all = 0;
    for (int i = 0; i < WORDS; i++)
        all |= x[i];
    return all != 0;
}

static void settle(const job *j, lanes *v) {
#define RUN(value, formula)                                                                        \
    for (; c < end && c->kind == value; c++)                                                       \
        v[c->out] = formula;
    for (const cell *c = j->cells, *end = c + j->gates; c < end;) {
        RUN(NOT, ~v[c->a])
        RUN(NAND, ~(v[c->a] & v[c->b]))
        RUN(NOR, ~(v[c->a] | v[c->b]))
        RUN(AND, v[c->a] & v[c->b])
        RUN(OR, v[c->a] | v[c->b])
        RUN(XOR, v[c->a] ^ v[c->b])
        RUN(XNOR, ~(v[c->a] ^ v[c->b]))
        RUN(MUX, v[c->a] ^ (v[c->select] & (v[c->a] ^ v[c->b])))
    }
}

/* Starts the next clock's values from this one's. */
static void clock_edge(const job *j, const lanes *now, lanes *next) {
    for (const cell *c = j->cells + j->gates; c < j->cells + j->gates + j->registers; c++)
        next[c->out] = now[c->out] ^ (now[c->select] & (now[c->out] ^ now[c->b]));
}

static inline lanes full_add(lanes *sum, lanes a, lanes b) {
    lanes half = *sum ^ a, carry = (*sum & a) | (half & b);
    *sum = half ^ b;
    return carry;
}

/* Adds up the toggles in counters that stand upright, a plane for each bit, then lays them flat. */
static void count(const job *j, const lanes *x, const lanes *y, float *power) {
    lanes planes[PLANES] = {0};
    int top = j->weight_bits + 33 - __builtin_clz(j->nets);
    top = top < PLANES ? top : PLANES;
    for (int64_t bit = 0, at = 0; bit < j->weight_bits; bit++) {
        lanes ones = planes[bit], twos = planes[bit + 1], fours = planes[bit + 2];
        for (; at < j->counted_ends[bit]; at += 8) {
            const int32_t *n = j->counted + at;
#define PAIR(i) full_add(&ones, x[n[i]] ^ y[n[i]], x[n[i + 1]] ^ y[n[i + 1]])
            lanes a = PAIR(0), b = PAIR(2), low = full_add(&twos, a, b);
            a = PAIR(4), b = PAIR(6);
            lanes carry = full_add(&fours, low, full_add(&twos, a, b));
            for (int p = bit + 3; p < top; p++)
                carry &= ~(planes[p] ^= carry);
        }
        planes[bit] = ones, planes[bit + 1] = twos, planes[bit + 2] = fours;
    }
    for (int lane = 0; lane < 32; lane++) {
        lanes total = {0};
        for (int p = 0; p < top; p++)
            total |= (planes[p] >> lane & 1) << p;
        for (int word = 0; word < WORDS; word++)
            power[(32 * word + lane) * j->capacity] = total[word];
    }
}

static void drive(const job *j, lanes *v, const given *stream, int64_t word) {
    for (int64_t i = 0; i < j->stream_bits; i++)
        v[j->stream_in[i]] = word < j->stream_words ? stream[word * j->stream_bits + i] : v[0];
    v[j->last] = v[word == j->stream_words - 1];
}

/* One operation from reset in every lane. power is [lane][capacity]; clocks is [lane]. */
int simulate(const job *j, const given *inputs, const given *stream, given *results,
             given *stream_out, float *power, uint32_t *clocks) {
    lanes *memory = aligned_alloc(BYTES, 2 * j->nets * BYTES), *now = memory, *next = now + j->nets;
    lanes none = {0}, running = ~none, *swap;
    int status = FINISHED;
    if (!memory)
        return NO_MEMORY;
    for (int64_t net = 0; net < j->nets; net++)
        now[net] = j->initial[net] ? ~none : none;
    for (int64_t i = 0; i < j->inputs; i++)
        now[j->input_nets[i]] = inputs[i];
    drive(j, now, stream, 0);
    memcpy(next, now, j->nets * BYTES);
    /* Clock -2 settles under reset, and clock -1 with start high; neither is recorded. */
    for (int64_t clock = -2, word = 0; !status && any(running); clock++) {
        if (clock > -2)
            clock_edge(j, now, next);
        if (clock > 0 && any(now[j->take])) {
            status = any(~now[j->take]) ? UNEVEN_STREAM : status;
            for (int64_t i = 0; word < j->stream_words && i < j->stream_bits; i++)
                stream_out[word * j->stream_bits + i] = now[j->stream_out[i]];
            word++;
        }
        drive(j, next, stream, word);
        next[j->rst] = now[clock == -2], next[j->start] = now[clock == -1];
        settle(j, next);
        if (clock >= 0 && clock < j->capacity)
            count(j, now, next, power + clock);
        swap = now, now = next, next = swap;
        lanes ending = clock < 0 ? none : running & now[j->done];
        if (any(ending)) {
            for (int64_t i = 0; i < j->results; i++)
                results[i] |= ending & now[j->result_nets[i]];
            for (int lane = 0; lane < 8 * BYTES; lane++)
                clocks[lane] += (ending[lane / 32] >> lane % 32 & 1) * (clock + 1);
            running &= ~ending;
        }
        status = clock > j->limit ? NEVER_DONE : status;
    }
    free(memory);
    return status;
}
