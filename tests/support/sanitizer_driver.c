/* Runs the emulator's engine by itself, so that it can be built with the sanitizers.
 *
 *     driver random FOLDER DEVICES   runs random bytes as firmware, and prints how the runs ended
 *     driver image FOLDER            serves the requests in a folder, and writes the replies there
 *
 * Each array has an allocation of its own and of its exact size, so that any overrun shows.
 */
#include "emulator/arm/instruction.h"
#include "emulator/lanes/terms.h"
#include <stdio.h>

enum { FLASH_START = 0x08000000, RAM_START = 0x20000000, PORTS_START = 0x40000000 };
enum { WORD_BYTES = 4, SPARE_FLASH_BYTES = 8, QUANTILES = 1 << 15, OUTCOMES = OUTCOME_ASLEEP + 1 };
enum { RUNS_PER_DEVICE = 100, SERVES_PER_RUN = 3, MOST_STEPS = 400, MOST_CYCLES = 600 };

static const float CONSTANTS[KINDS] = {8, 9, 10, 11, 12, 13, 14};
static const float QUANTILE_TABLE[QUANTILES];

static uint64_t random_state = 1;

/* The top of a linear congruential generator, with Knuth's constants. */
static uint32_t random_word(void) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return random_state >> 32;
}

static uint32_t below(uint32_t limit) {
    return (uint64_t)random_word() * limit >> 32;
}

static bool one_in(uint32_t count) {
    return below(count) == 0;
}

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        abort();
    return memory;
}

static FILE *open_in(const char *folder, const char *name, const char *mode) {
    char path[FILENAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, mode);
    if (!file)
        abort();
    return file;
}

typedef struct {
    void *data;
    size_t bytes;
} content;

static content read_file(const char *folder, const char *name) {
    FILE *file = open_in(folder, name, "rb");
    fseek(file, 0, SEEK_END);
    size_t bytes = ftell(file);
    rewind(file);
    void *data = zeroed(bytes, 1);
    if (fread(data, 1, bytes, file) != bytes)
        abort();
    fclose(file);
    return (content){data, bytes};
}

static bool keeps_everything;

/* Every term, or by chance only some, as the core leaves out the work for the others. */
static float *random_weights(void) {
    bool weighs_all = keeps_everything || one_in(2);
    float *weights = zeroed(TERMS, sizeof *weights);
    for (int term = 0; term < TERMS; term++)
        weights[term] = weighs_all || one_in(4);
    return weights;
}

static timing random_timing(void) {
    timing cycles;
    cycles.refill_cycles = below(3);
    cycles.unaligned_target_cycles = below(2);
    cycles.load_cycles = below(2);
    cycles.addresses_first = below(2);
    return cycles;
}

/* An array for a job, or NULL if by chance the job is to go without. */
static void *optional(size_t count, size_t size) {
    return keeps_everything || !one_in(3) ? zeroed(count, size) : NULL;
}

/* Gives a job room to record MOST_LANES requests. */
static void add_recording(job *work, adc *converter, int64_t cycles) {
    *converter = (adc){.quantiles = QUANTILE_TABLE, .sigma = 1, .gain = 6, .top = 1023};
    converter->samples_per_cycle = 1 + below(3);
    converter->seed = random_word();
    converter->samples = cycles * converter->samples_per_cycle;
    if (cycles > 0) /* a trace may end within its last cycle */
        converter->samples -= below(converter->samples_per_cycle);
    int pulse_cycles = 1 + below(PULSE_CYCLES);
    converter->pulse = optional(pulse_cycles * converter->samples_per_cycle, sizeof(float));
    converter->pulse_cycles = converter->pulse ? pulse_cycles : 0;
    work->adc = converter;
    work->capacity = cycles;
    work->first_trace = random_word();
    work->window_limit = below(3);
    work->word_cycles = 1 + below(4);
    work->window_ends = optional(MOST_LANES * work->window_limit, sizeof(int64_t));
    work->power = optional(MOST_LANES * cycles, sizeof(float));
    work->codes = optional(MOST_LANES * converter->samples, sizeof(int16_t));
    work->addresses = optional(MOST_LANES * cycles, sizeof(uint32_t));
    work->words = optional(MOST_LANES * work->word_cycles * TERMS, sizeof(uint64_t));
    int32_t *slots = zeroed(cycles, sizeof *slots);
    for (int cycle = 0; cycle < cycles; cycle++)
        slots[cycle] = (int32_t)below(work->word_cycles + 1) - 1;
    work->slots = slots;
}

static void free_job(const job *work) {
    free((void *)work->requests);
    free(work->replies);
    free(work->counts);
    free(work->window_ends);
    free(work->power);
    free(work->codes);
    free((void *)work->adc->pulse);
    free(work->addresses);
    free(work->words);
    free((void *)work->slots);
}

/* Random bytes as firmware. */

static const wiring RANDOM_WIRING = {
    .serves_uart = 1,
    .serves_trigger = 1,
    .uart_status = PORTS_START,
    .uart_receive = PORTS_START + 4,
    .uart_transmit = PORTS_START + 8,
    .status_received = 1,
    .raise_address = PORTS_START + 12,
    .lower_address = PORTS_START + 16,
};

/* It seldom fails, so that runs get far. A write moves the trigger at random. */
static int64_t random_peripheral(uint32_t address, uint32_t value, int is_write, int trigger,
                                 int by_all) {
    (void)address, (void)value, (void)trigger, (void)by_all;
    if (one_in(2000))
        return -1;
    return is_write ? below(2) : random_word();
}

static int random_observer(uint32_t address, int trigger, int64_t cycles, int64_t reply_bytes) {
    (void)address, (void)trigger, (void)cycles, (void)reply_bytes;
    return !one_in(1000);
}

/* Words that each begin with an instruction. They bring in those that chance would seldom give. */
static content vocabulary;

static uint32_t random_halfwords(bool uses_vocabulary) {
    const uint32_t *words = vocabulary.data;
    if (uses_vocabulary && one_in(2))
        return words[below(vocabulary.bytes / WORD_BYTES)];
    return random_word();
}

/* Plain random bytes soon end a run. So most code is sifted: it has no instruction that the core
 * lacks, and fewer of those that tend to fault. */
static void fill_with_code(uint8_t *code, uint32_t bytes, int set) {
    bool is_sifted = !one_in(4);
    uint32_t rarity_of_faults = 1 << below(8);
    for (uint32_t place = 0; place < bytes;) {
        uint32_t halfwords = random_halfwords(is_sifted);
        instruction op = {.size = 4};
        if (is_sifted && !arm_decode(set, 0, halfwords, &op))
            continue;
        bool may_fault = op.options & (JUMPS | MUST_BE_ALIGNED);
        if (is_sifted && may_fault && !one_in(rarity_of_faults))
            continue;
        for (int byte = 0; byte < op.size && place < bytes; byte++)
            code[place++] = halfwords >> 8 * byte;
    }
}

/* An address within some memory, or else at one of its ends, on either side. */
static uint32_t address_near(uint32_t start, uint32_t bytes) {
    if (!one_in(4))
        return start + below(bytes);
    uint32_t end = one_in(2) ? start : start + bytes;
    return end + below(16) - 8;
}

static uint32_t random_register(const device *chip) {
    static const uint32_t edges[] = {0, 1, 32, 0x7F800000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF};
    uint32_t alignment = one_in(4) ? UINT32_MAX : ~3u;
    switch (below(8)) {
    case 0:
        return random_word();
    case 1:
        return edges[below(sizeof edges / sizeof *edges)];
    case 2:
        return below(64) & alignment;
    case 3:
        return address_near(FLASH_START, chip->flash_bytes);
    case 4:
        return PORTS_START + WORD_BYTES * below(5);
    default:
        return address_near(RAM_START, chip->ram_bytes) & alignment;
    }
}

static void randomise_registers(const device *chip, uint32_t *start, uint32_t *drift) {
    for (int number = 0; number < STATE_REGISTERS; number++) {
        start[number] = random_register(chip);
        drift[number] = one_in(4) ? random_word() : WORD_BYTES * below(2);
    }
    if (one_in(4))
        start[PC] = address_near(RAM_START, chip->ram_bytes) & ~1u;
    else
        start[PC] = address_near(FLASH_START, chip->flash_bytes) & ~1u;
    drift[PC] = one_in(8) ? 2 : 0;
    start[CONTEXT] = one_in(8) ? random_word() : 0;
    drift[CONTEXT] = one_in(16) ? 1 : 0;
}

static void choose_rows(int64_t rows[MOST_LANES]) {
    int lanes = one_in(4) ? 1 : 1 + (int)below(MOST_LANES);
    for (int lane = 0; lane < MOST_LANES; lane++)
        rows[lane] = lane < lanes ? MOST_LANES - 1 - lane : -1;
    for (int lane = 0; lane < MOST_LANES && !one_in(16); lane++) {
        int other = below(MOST_LANES);
        int64_t held = rows[lane];
        rows[lane] = rows[other];
        rows[other] = held;
    }
}

typedef struct {
    int64_t outcomes[OUTCOMES];
    int64_t cycles;
} tally;

static void serve_randomly(engine *e, tally *sums) {
    job work = {.request_bytes = below(3), .reply_limit = below(4), .budget = below(MOST_STEPS)};
    adc converter;
    work.requests = zeroed(MOST_LANES, work.request_bytes);
    work.replies = optional(MOST_LANES, work.reply_limit);
    work.counts = optional(MOST_LANES, sizeof *work.counts);
    add_recording(&work, &converter, below(MOST_CYCLES));
    work.ignores_trigger = one_in(2);
    work.stops_early = one_in(2);
    if (one_in(8))
        work.observe = random_observer;

    int64_t rows[MOST_LANES];
    choose_rows(rows);
    sums->outcomes[engine_serve(e, &work, rows)]++;
    for (int row = 0; work.counts && row < MOST_LANES; row++)
        sums->cycles += work.counts[row][COUNT_CYCLES];
    free_job(&work);
}

static void run_random_device(tally *sums) {
    int set = one_in(3) ? ARMV6_M : ARMV7E_M;
    uint32_t flash_bytes = 1024 << below(3);
    uint32_t ram_bytes = 256 << below(4);
    uint8_t *flash = zeroed(flash_bytes + SPARE_FLASH_BYTES, 1);
    fill_with_code(flash, flash_bytes, set);
    float *weights = random_weights();
    timing cycles = random_timing();
    device chip = {
        .core = arm_core(set),
        .flash = flash,
        .weights = weights,
        .constants = CONSTANTS,
        .timing = &cycles,
        .wiring = &RANDOM_WIRING,
        .peripheral = random_peripheral,
        .flash_start = FLASH_START,
        .flash_bytes = flash_bytes,
        .ram_start = RAM_START,
        .ram_bytes = ram_bytes,
    };
    engine *e = engine_new(&chip);

    size_t state_words = STATE_REGISTERS + ram_bytes / WORD_BYTES;
    uint32_t *start = zeroed(state_words, WORD_BYTES);
    uint32_t *drift = zeroed(state_words, WORD_BYTES);
    uint32_t *copy = zeroed(state_words, WORD_BYTES);
    fill_with_code((uint8_t *)(start + STATE_REGISTERS), ram_bytes, set);
    for (size_t word = STATE_REGISTERS; word < state_words; word++)
        drift[word] = one_in(8) ? random_word() : 0;

    for (int run = 0; run < RUNS_PER_DEVICE; run++) {
        randomise_registers(&chip, start, drift);
        uint32_t skipped[MOST_LANES];
        uint32_t states = 1 << below(7);
        for (int lane = 0; lane < MOST_LANES; lane++)
            skipped[lane] = lane % states;
        engine_fork(e, start, drift, skipped);
        for (int serve = below(SERVES_PER_RUN); serve >= 0; serve--) {
            serve_randomly(e, sums);
            if (one_in(4))
                engine_begin(e);
        }
        engine_peek(e, below(MOST_LANES), 0, state_words, copy);
        memcpy(copy, start, state_words * WORD_BYTES);
        engine_join(e, 1 + below(MOST_LANES), copy);
    }
    engine_free(e);
    free(weights);
    free(flash);
    free(start);
    free(drift);
    free(copy);
}

static int run_random_devices(const char *folder, int count) {
    vocabulary = read_file(folder, "vocabulary");
    tally sums = {0};
    for (int number = 0; number < count; number++)
        run_random_device(&sums);
    printf("%lld", (long long)sums.cycles);
    for (int outcome = 0; outcome < OUTCOMES; outcome++)
        printf(" %lld", (long long)sums.outcomes[outcome]);
    printf("\n");
    free(vocabulary.data);
    return EXIT_SUCCESS;
}

/* A real image, for a Cortex-M4 that has already booted. */

enum { IMAGE_REPLY_LIMIT = 64, IMAGE_CYCLES = 3000, IMAGE_BUDGET = 20000000 };

static int64_t quiet_peripheral(uint32_t address, uint32_t value, int is_write, int trigger,
                                int by_all) {
    (void)address, (void)value, (void)by_all;
    return is_write ? trigger : 0;
}

static int run_image(const char *folder) {
    keeps_everything = true;
    content flash = read_file(folder, "flash");
    content state = read_file(folder, "state");
    content wires = read_file(folder, "wiring");
    content requests = read_file(folder, "requests");
    float *weights = random_weights();
    timing cycles = random_timing();
    device chip = {
        .core = arm_core(ARMV7E_M),
        .flash = flash.data,
        .weights = weights,
        .constants = CONSTANTS,
        .timing = &cycles,
        .wiring = wires.data,
        .peripheral = quiet_peripheral,
        .flash_start = FLASH_START,
        .flash_bytes = flash.bytes - SPARE_FLASH_BYTES,
        .ram_start = RAM_START,
        .ram_bytes = state.bytes - STATE_REGISTERS * WORD_BYTES,
    };
    job work = {
        .requests = requests.data,
        .request_bytes = requests.bytes / MOST_LANES,
        .replies = zeroed(MOST_LANES, IMAGE_REPLY_LIMIT),
        .reply_limit = IMAGE_REPLY_LIMIT,
        .counts = zeroed(MOST_LANES, sizeof *work.counts),
        .budget = IMAGE_BUDGET,
    };
    adc converter;
    add_recording(&work, &converter, IMAGE_CYCLES);

    uint32_t skipped[MOST_LANES] = {0};
    int64_t rows[MOST_LANES];
    for (int lane = 0; lane < MOST_LANES; lane++)
        rows[lane] = lane;
    engine *e = engine_new(&chip);
    engine_fork(e, state.data, state.data, skipped);
    int outcome = engine_serve(e, &work, rows);

    FILE *replies = open_in(folder, "replies", "wb");
    fwrite(work.replies, IMAGE_REPLY_LIMIT, MOST_LANES, replies);
    fclose(replies);
    engine_free(e);
    free(weights);
    free_job(&work);
    free(flash.data);
    free(state.data);
    free(wires.data);
    return outcome == OUTCOME_IDLE ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int count, char **arguments) {
    if (count == 3 && strcmp(arguments[1], "image") == 0)
        return run_image(arguments[2]);
    if (count != 4)
        return EXIT_FAILURE;
    return run_random_devices(arguments[2], atoi(arguments[3]));
}
