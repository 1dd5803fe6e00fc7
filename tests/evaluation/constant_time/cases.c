/* Small operations for the constant-time check. The length of the associated data chooses one, as
 * lengths are neither secret nor followed. test_constant_time.py reads their names from this file.
 */
#include <leakbench.h>
#include <string.h>

#define CASE(name) __attribute__((noinline)) static void name(lb_job *job)
#define APART __attribute__((noinline))
/* Runs these instructions with a word of the key in r0, a public word in r1 and `words` in r2. */
#define RUN(text)                                                                                  \
    __asm__ volatile(".syntax unified; ldr r0, [%0]; ldr r1, [%1]; mov r2, %2; movs r3, #0;" text  \
                     :                                                                             \
                     : "r"(key), "r"(job->data), "r"(words)                                        \
                     : "r0", "r1", "r2", "r3", "r12", "cc", "memory")

static _Alignas(4) uint8_t key[16];
static volatile uint32_t words[8], sink, is_odd, is_match, left_behind;
static volatile uint8_t table[256];
static uint32_t masked, mask;

/* Passes the key on by a branch alone. */
APART static void note_parity(void) {
    if (key[0] & 1)
        __asm__ volatile("str %1, [%0]" : : "r"(&is_odd), "r"(1) : "memory");
    else
        __asm__ volatile("nop; str %1, [%0]" : : "r"(&is_odd), "r"(0) : "memory");
}

void lb_set_key(const uint8_t *bytes, size_t size) {
    memcpy(key, bytes, sizeof key);
    note_parity();
    words[7] = 8; /* after the ways have met */
}

void lb_prepare(lb_job *job) {
    mask = lb_random();
    masked = lb_load32(key) ^ mask;
    is_match = 0;
    if (lb_load32(key) == lb_load32(job->data))
        __asm__ volatile("nop; str %1, [%0]" : : "r"(&is_match), "r"(1) : "memory");
}

APART static void work(void) {
    sink = 1;
}

APART void look_up_aside(void) {
    sink = table[key[0]];
}

APART __attribute__((section(".ramfunc"))) static void look_up_from_ram(void) {
    sink = table[key[0]];
}

static volatile uint32_t *bit_of(volatile void *byte, int bit) {
    return (volatile uint32_t *)(0x22000000 + ((uintptr_t)byte - 0x20000000) * 32 + 4 * bit);
}

APART uint32_t fetch_aside(void) {
    return key[0];
}

/* Constant in time. */

CASE(logic) {
    RUN("eors r0, r1; lsls r0, r0, r1; ror r1, r1, r0; muls r0, r1; umull r0, r1, r0, r1");
}
CASE(selection) {
    RUN("cmp r0, r1; ite eq; moveq r3, #1; movne r3, #0; str r3, [r2]");
}
CASE(carry_kept) {
    RUN("cmp r3, #1; eors r0, r1; bcs 1f; nop; 1:");
}
CASE(cleared) {
    RUN("eors r0, r0; ldr r0, [r2, r0]");
}
CASE(overwritten_in_a_block) {
    RUN("cmp r3, #0; ite eq; moveq r0, #0; movne r0, #4; ldr r0, [r2, r0]");
}
CASE(skipped_in_a_block) {
    RUN("cmp r3, #0; it ne; movne r3, r0; ldr r0, [r2, r3]");
}
CASE(copied_beside) {
    RUN("str r3, [r2]; strb r0, [r2]; ldr r0, [r2]; str r0, [r2, #4]; ldrb r0, [r2, #5]; cbz r0, "
        "1f;"
        "nop; 1:");
}
CASE(public_table) {
    sink = table[job->data[0]] ^ key[0];
}
CASE(public_branch) {
    if (job->data[3] == 0x42)
        work();
    sink = key[0];
}
CASE(random_delay) {
    for (uint32_t turns = lb_random() & 7; turns; turns--)
        work();
    sink = key[lb_random() & 15];
}
CASE(count_from_the_key_schedule) {
    for (uint32_t turns = words[7]; turns; turns--)
        sink = key[0];
}
CASE(behind_a_counter) {
    static volatile uint32_t calls;
    if (++calls == 1000000)
        look_up_aside();
    sink = key[0];
}
CASE(selected_by_a_public_word) {
    RUN("and r0, #4; cmp r1, #0x42; it eq; moveq r3, r0; ldr r3, [r2, r3]");
}
CASE(marked) {
    sink = key[1];
    LB_PUBLIC_BEGIN();
    sink = table[key[0]];
    LB_PUBLIC_END();
}

CASE(marked_branch) {
    sink = key[1];
    LB_PUBLIC_BEGIN();
    if (lb_load32(key) == lb_load32(job->data))
        work();
    else
        sink = 3;
    LB_PUBLIC_END(); /* which gcc copies into both ways */
}

/* Not so. */

CASE(whole_word) {
    RUN("cmp r0, r1; bne 1f; nop; 1:");
}
CASE(balanced) {
    RUN("cmp r0, #0; bmi 1f; b 2f; 1: nop; nop; 2:");
}
CASE(flags_of_a_move) {
    RUN("movs r3, r0; bne 1f; nop; 1:");
}
CASE(carry_past_logic) {
    RUN("cmp r0, r1; movs r3, #1; bcs 1f; nop; 1:");
}
CASE(carry_added) {
    RUN("cmp r0, r1; adc r3, r3, #0; cbz r3, 1f; nop; 1:");
}
CASE(flags_saved) {
    RUN("cmp r0, r1; mrs r12, apsr; cmp r3, #0; msr apsr_nzcvq, r12; bne 1f; nop; 1:");
}
CASE(not_moved) {
    RUN("cmp r0, r1; it eq; moveq r3, #1; cbz r3, 1f; nop; 1:");
}
CASE(bytes_selected) {
    RUN("mov r12, #1; usub8 r0, r0, r1; sel r3, r3, r12; cbz r3, 1f; nop; 1:");
}
CASE(table_branch) {
    RUN("and r0, #1; tbb [pc, r0]; .byte 1, 2; nop; nop");
}
CASE(through_a_register) {
    RUN("and r0, #0; adr r3, 1f; add r3, r0; orr r3, #1; bx r3; .align 2; 1:");
}
CASE(through_the_stack) {
    RUN("and r0, #0; adr r3, 1f; add r3, r0; orr r3, #1; push {r3}; pop {pc}; .align 2; 1:");
}
CASE(unaligned) {
    RUN("str r3, [r2]; str r3, [r2, #4]; str r0, [r2, #1]; ldrb r3, [r2, #4]; cbz r3, 1f; nop; 1:");
}
CASE(second_of_a_pair) {
    RUN("strd r3, r0, [r2]; ldm r2!, {r1, r3}; cbz r3, 1f; nop; 1:");
}
CASE(written_back) {
    RUN("cmp r0, r1; it eq; ldreq r3, [r2], #4; ldr r3, [r2]");
}
CASE(conditional_load) {
    RUN("cmp r0, r1; it eq; ldreq r3, [r2]");
}
CASE(conditional_store) {
    RUN("cmp r0, r1; it eq; streq r3, [r2]");
}
CASE(division) {
    RUN("movs r3, #1; udiv r0, r3, r0");
}
CASE(read_by_bit_band) {
    words[0] = key[0];
    sink = table[*bit_of(words, 3)];
}
CASE(written_by_bit_band) {
    words[0] = 0;
    *bit_of(words, 3) = key[0];
    *bit_of(words, 4) = 1;
    sink = table[words[0]];
}
CASE(through_ccm) {
    __attribute__((section(".ccmram"))) static volatile uint8_t held;
    held = key[0];
    sink = table[held];
}
CASE(code_in_ram) {
    look_up_from_ram();
}
CASE(secret_index) {
    sink = table[key[5]];
}
CASE(shuffled_index) {
    sink = table[key[lb_random() & 15]];
}
CASE(masked_index) {
    sink = table[masked & 0xFF];
}
CASE(library_comparison) {
    sink = memcmp(key, job->data, words[7]);
}
CASE(behind_two_public_bytes) {
    if (job->data[3] == 0x42) {
        work();
        if (job->nonce[0] & 2)
            sink = table[key[0]];
    }
    sink = key[0];
}
CASE(selected_by_a_public_byte) {
    RUN("and r0, #4; uxtb r1, r1; cmp r1, #0x42; it eq; moveq r3, r0; ldr r3, [r2, r3]");
}
CASE(fetched_by_a_public_index) {
    table[0x42] = key[0];
    sink = words[table[job->data[0]] & 1];
    table[0x42] = 0;
}
CASE(behind_a_rare_mask) {
    if ((lb_random() & 63) == 17) {
        work();
        sink = table[key[0]];
    }
    sink = key[0];
}
CASE(flag_from_the_key_schedule) {
    sink = table[is_odd];
}
CASE(flag_from_a_rare_match) {
    sink = table[is_match] ^ key[0];
}
CASE(left_by_the_last_request) {
    sink = table[left_behind];
    left_behind = key[0];
}
CASE(calls_look_up) {
    look_up_aside();
    sink = key[1];
}
CASE(uses_what_was_fetched) {
    sink = table[fetch_aside()];
}
CASE(steered_from_a_label) {
    RUN("cmp r0, r1; deciding: bne 1f; decided: nop; 1:");
}

/* Not to be told. */

CASE(no_secret) {
    sink = job->data[0];
}
CASE(behind_a_public_word) {
    if (lb_load32(job->data) == 0xC0FFEE11)
        look_up_aside();
    sink = key[0];
}
CASE(jumps_over_its_end) {
    sink = key[0];
    RUN("lb_public_begin_here: b 1f; lb_public_end_here: nop; 1:");
    sink = table[key[0]];
}
CASE(faults_on_zeros) {
    sink = key[0];
    if (lb_load32(job->data) == 0)
        __builtin_trap();
}
CASE(long_loop) {
    for (int turn = 0; turn < 20000; turn++)
        sink = key[0];
}

/* For decryption: the right tag is the key, and each compares that with the tag it was sent. */

static const uint8_t *sent(lb_job *job) {
    return job->data + job->data_bytes;
}
APART static uint32_t difference(lb_job *job) {
    uint32_t sum = 0;
    for (int i = 0; i < 16; i++)
        sum |= key[i] ^ sent(job)[i];
    return sum;
}
CASE(branch_on_the_verdict) {
    if (difference(job))
        work();
}
CASE(store_on_the_verdict) {
    __asm__ volatile("cmp %0, #0; it ne; strne %0, [%1]"
                     :
                     : "r"(difference(job)), "r"(&sink)
                     : "cc");
}
CASE(early_exit) {
    sink = memcmp(key, sent(job), 2 * words[7]);
}
CASE(early_exit_by_halves) {
    if (lb_load32(key) == lb_load32(sent(job)) && !difference(job))
        work();
}
CASE(branch_on_half_of_the_difference) {
    if (difference(job) & 0x0F)
        work();
}
CASE(branch_on_a_key_byte_too) {
    volatile uint32_t refuses = difference(job) | (key[0] == 0x42);
    if (refuses)
        work();
}
CASE(branch_on_the_padding_too) {
    volatile uint32_t refuses = difference(job) | ((key[3] ^ job->data[3]) == 0x80);
    if (refuses)
        work();
}
CASE(leak_after_accepting) {
    if (!difference(job))
        look_up_aside();
}

static void (*const cases[])(lb_job *) = {CASES};

void lb_encrypt(lb_job *job) {
    cases[job->associated_bytes](job);
}

void lb_decrypt(lb_job *job) {
    cases[job->associated_bytes](job);
}

void lb_finish(lb_job *job) {
    memcpy(job->tag, key, 16);
}
