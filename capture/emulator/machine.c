/* The emulator's hot path: Unicorn hooks for the leakage model, the UART and the trigger.
 * native.py mirrors the structures; Unicorn's functions arrive as pointers, so nothing is linked.
 */
#include <stdint.h>
#include <string.h>

enum { NO_REGISTER = 255, IMMEDIATE = 254, SP = 13, PC = 15, IDLE_POLLS = 8 };
enum { TERM_REGISTER, TERM_OPERAND_A, TERM_OPERAND_B, TERM_BUS_DISTANCE, TERM_BUS_WEIGHT, TERMS };
enum { ALU, MULTIPLY, DIVIDE, LOAD, STORE, BRANCH, STALL, KINDS };
enum { RUNNING, IDLE, HUNG, FAULT, REFUSED, OVERFLOW, STUCK };

typedef struct {
    uint32_t immediate;
    uint8_t size; /* 0 until decoded */
    uint8_t kind, operand_a, operand_b;
    uint8_t cycles;   /* without a pipeline refill, an overlap or a division's iterations */
    uint8_t overlaps; /* a single load or store, which can hide a cycle behind a load */
    uint8_t results, written[3];
    uint8_t transfers, transfer_bytes, moved[16];
} instruction;

typedef struct {
    void *engine;
    int (*read_register)(void *, int, void *);
    int (*start)(void *, uint64_t, uint64_t, uint64_t, size_t);
    int (*stop)(void *);
    int (*restore_context)(void *, void *);
    int (*decode)(uint32_t address);
    int64_t (*peripheral)(uint32_t address, uint32_t value, int is_write);
    int32_t register_ids[16];
    instruction *code; /* one for each halfword of flash */
    uint32_t flash_start, flash_bytes, ram_bytes;
    float weights[TERMS], constants[KINDS];

    /* Registers served here while the peripheral model says that they work; 0 otherwise. */
    uint32_t uart_status, uart_receive, uart_transmit, status_idle, status_received;
    uint32_t raise_address, raise_mask, lower_address, lower_mask;
    int32_t trigger_pin;

    const uint8_t *input;
    uint8_t *output;
    int64_t input_left, output_used, output_limit;

    /* Cycles past the capacity are counted, not stored. terms and addresses are optional. */
    float *power;
    uint8_t *terms;
    uint32_t *addresses;
    int64_t *window_ends;
    int64_t capacity, cycles, windows, window_limit;

    int64_t budget;
    int32_t state, error, polls, recording;
    uint32_t pc, lowest_sp, entry_sp;

    const instruction *pending;
    uint32_t registers[16], bus_a, bus_b, bus_data, just_loaded;
} machine;

static inline int weight(uint32_t value) {
    return __builtin_popcount(value);
}

static inline uint32_t fetch(machine *m, int number) {
    uint32_t value;
    m->read_register(m->engine, m->register_ids[number], &value);
    return value;
}

static inline int overwrite(machine *m, int number) {
    uint32_t before = m->registers[number];
    return weight(before ^ (m->registers[number] = fetch(m, number)));
}

static inline void emit(machine *m, int kind, int written, int a, int b, int distance, int ones) {
    int64_t cycle = m->cycles++;
    if (cycle >= m->capacity)
        return;
    const float *w = m->weights;
    m->power[cycle] =
        m->constants[kind] + w[0] * written + w[1] * a + w[2] * b + w[3] * distance + w[4] * ones;
    if (m->terms) {
        uint8_t values[TERMS] = {written, a, b, distance, ones};
        memcpy(m->terms + TERMS * cycle, values, TERMS);
        m->addresses[cycle] = m->pc;
    }
}

static inline void stall(machine *m, int cycles) {
    while (cycles-- > 0)
        emit(m, STALL, 0, 0, 0, 0, 0);
}

static inline int drive(machine *m, uint32_t *bus, const instruction *op, int operand) {
    if (operand == NO_REGISTER)
        return 0;
    uint32_t before = *bus;
    *bus = operand == IMMEDIATE ? op->immediate : m->registers[operand];
    return weight(before ^ *bus);
}

static const instruction *look_up(machine *m, uint32_t address) {
    uint32_t offset = address - m->flash_start;
    if (offset >= m->flash_bytes)
        return 0;
    const instruction *op = m->code + offset / 2;
    return op->size || m->decode(address) ? op : 0;
}

/* Emits the cycles of the instruction that has just run, now that its results can be read. */
static void retire(machine *m, const instruction *op, uint32_t next) {
    m->registers[PC] = m->pc + 4;
    int a = drive(m, &m->bus_a, op, op->operand_a), b = drive(m, &m->bus_b, op, op->operand_b);
    int cycles = op->cycles, jumps = op->kind == BRANCH;
    if (op->overlaps && m->just_loaded && !(m->just_loaded >> (op->operand_a & 31) & 1) &&
        !(m->just_loaded >> (op->operand_b & 31) & 1))
        cycles = 1;
    m->just_loaded = op->overlaps && op->kind == LOAD ? 1u << op->moved[0] : 0;
    if (op->kind == DIVIDE) { /* stops early: 2 to 12 cycles, by the quotient's length */
        int bits = __builtin_clz(m->bus_b | 1) - __builtin_clz(m->bus_a | 1);
        cycles = bits < 0 ? 2 : 4 + (bits + 1) / 4;
    }
    uint32_t stored[16];
    if (op->kind == STORE)
        for (int i = 0; i < op->transfers; i++)
            stored[i] = m->registers[op->moved[i]];
    int written = 0;
    for (int i = 0; i < op->results; i++)
        written += overwrite(m, op->written[i]);

    for (; cycles > op->transfers; cycles--, written = a = b = 0)
        emit(m, op->kind, written, a, b, 0, 0);
    for (int i = 0; i < op->transfers; i++, written = a = b = 0) {
        int number = op->moved[i];
        jumps |= number == PC;
        if (op->kind == LOAD && number != PC)
            written += overwrite(m, number);
        uint32_t data = op->kind == STORE ? stored[i] : number == PC ? next : m->registers[number];
        data &= 0xFFFFFFFFu >> (32 - 8 * op->transfer_bytes);
        emit(m, op->kind, written, a, b, weight(data ^ m->bus_data), weight(data));
        m->bus_data = data;
    }
    if (m->registers[SP] < m->lowest_sp)
        m->lowest_sp = m->registers[SP];

    if (jumps) {
        /* A conditional branch that falls through costs no refill. */
        if (next != m->pc + op->size || op->results)
            stall(m, 2);
        return;
    }
    /* Unicorn hides the instructions that an IT block skips; each still takes its cycle. */
    for (int skipped = 0; skipped < 4 && (m->pc += op->size) != next; skipped++) {
        if (!(op = look_up(m, m->pc)))
            return;
        stall(m, 1);
    }
}

static void halt(machine *m, int state) {
    if (m->state == RUNNING)
        m->state = state;
    m->stop(m->engine);
}

static void move_trigger(machine *m) {
    if ((m->recording = m->trigger_pin)) {
        for (int number = 0; number < PC; number++)
            m->registers[number] = fetch(m, number);
        m->bus_a = m->bus_b = m->bus_data = m->just_loaded = 0;
        m->lowest_sp = m->entry_sp = m->registers[SP];
    } else {
        if (m->windows < m->window_limit)
            m->window_ends[m->windows] = m->cycles;
        m->windows++;
    }
}

void on_instruction(void *engine, uint64_t address, uint32_t size, machine *m) {
    (void)engine, (void)size;
    if (m->pending)
        retire(m, m->pending, address);
    m->pending = 0;
    m->pc = address;
    if (m->recording != m->trigger_pin)
        move_trigger(m);
    if (m->recording && !(m->pending = look_up(m, address)))
        halt(m, REFUSED);
    /* Stopping here, not in the memory hooks, leaves the core between two instructions. */
    if (m->polls > IDLE_POLLS)
        halt(m, m->recording ? STUCK : IDLE);
    else if (--m->budget < 0)
        halt(m, HUNG);
}

enum { PERIPHERALS = 0x40000000 };

static uint32_t ask_model(machine *m, uint32_t address, uint32_t value, int is_write) {
    int64_t answer = m->peripheral(address, value, is_write);
    if (answer < 0)
        halt(m, REFUSED);
    return answer;
}

uint64_t on_read(void *engine, uint64_t offset, unsigned size, machine *m) {
    (void)engine, (void)size;
    uint32_t address = PERIPHERALS + offset;
    if (address == m->uart_status) {
        m->polls += !m->input_left;
        return m->input_left ? m->status_received : m->status_idle;
    }
    if (address != m->uart_receive)
        return ask_model(m, address, 0, 0);
    return m->input_left ? (m->input_left--, *m->input++) : 0;
}

void on_write(void *engine, uint64_t offset, unsigned size, uint64_t value, machine *m) {
    (void)engine, (void)size;
    uint32_t address = PERIPHERALS + offset;
    m->polls = 0;
    if (address == m->uart_transmit) {
        if (m->output_used < m->output_limit)
            m->output[m->output_used++] = value;
        else
            halt(m, OVERFLOW);
    } else if (address == m->raise_address && value == m->raise_mask) {
        m->trigger_pin = 1;
    } else if (address == m->lower_address && value == m->lower_mask) {
        m->trigger_pin = 0;
    } else {
        ask_model(m, address, value, 1);
    }
}

/* Runs from m->pc until the firmware has read its input and waits for more. */
int run(machine *m, int64_t budget) {
    m->state = RUNNING;
    m->budget = budget;
    m->polls = 0;
    m->output_used = m->cycles = m->windows = 0;
    m->pending = 0;
    m->error = m->start(m->engine, m->pc | 1, 0, 0, 0);
    if (m->state == RUNNING)
        m->state = FAULT;
    return m->state;
}

/* One request for each trace. With a snapshot, each starts from it, so that no trace depends on
 * the one before. Returns how many succeeded; counts has (reply bytes, windows, cycles) for each.
 */
int run_many(machine *m, int64_t budget, int64_t traces, const uint8_t *requests,
             int64_t request_bytes, int64_t *counts, void *context, uint8_t *ram,
             const uint8_t *saved_ram, int64_t saved_pc) {
    for (int trace = 0; trace < traces; trace++, counts += 3) {
        if (context) {
            m->restore_context(m->engine, context);
            memcpy(ram, saved_ram, m->ram_bytes);
            m->pc = saved_pc;
        }
        m->input = requests + trace * request_bytes;
        m->input_left = request_bytes;
        if (run(m, budget) != IDLE)
            return trace;
        counts[0] = m->output_used, counts[1] = m->windows, counts[2] = m->cycles;
        for (int64_t cycle = m->cycles; cycle < m->capacity; cycle++)
            m->power[cycle] = m->constants[STALL];
        m->output += m->output_limit;
        m->power += m->capacity;
        if (m->terms)
            m->terms += TERMS * m->capacity, m->addresses += m->capacity;
    }
    return traces;
}
