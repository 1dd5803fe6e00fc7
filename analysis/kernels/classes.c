/* Sums of traces by a byte's value, and from them CPA's sums for all 256 guesses.
 *
 * A block of rows is packed, one tile of columns at a time, so that it stays in cache. Its rows
 * are added class by class in registers. A model T[class ^ guess] is an XOR-convolution of those
 * sums, so two Walsh-Hadamard transforms give every guess. */
#include "classes.h"

enum { PANEL = 256 / TILE, BLOCK = 10240, BITS = 8, AHEAD = 16, RUN = 16 };

typedef struct {
    floats half[2];
} tile_row;

/* One block's rows in order of class, for one target. */
typedef struct {
    uint16_t *order, *ends;
    const double *soon; /* the sums that these will be added to, if they are now */
    int fresh;          /* whether they replace the output, or add to it */
} buckets;

/* Fetched a class at a time, so that they arrive while the rows are being added. */
INLINE void fetch_sums(buckets by, int c) {
    if (by.soon)
        UNROLL for (int i = 0; i < TILE; i += 8) __builtin_prefetch(by.soon + c * TILE + i, 1, 2);
}

INLINE void put(buckets by, tile_row *out, floats low, floats high) {
    __builtin_prefetch(out + 4, 1), __builtin_prefetch(out[4].half + 1, 1);
    *out =
        by.fresh ? (tile_row){{low, high}} : (tile_row){{out->half[0] + low, out->half[1] + high}};
}

int64_t tile_columns(void) {
    return TILE;
}

INLINE int bias_of(int kind) {
    return kind == INT8 ? 128 : kind == INT16 ? 32768 : 0;
}

/* Integer samples go two to a word, made unsigned: column i below, column i + LANES above. */
INLINE void pack_tile(const job *j, int kind, const char *row, int64_t column, void *out) {
    if (kind < FLOAT32) {
        uint32_t *restrict packed = out;
        for (int i = 0; i < LANES; i++)
            packed[i] = (uint32_t)(integer_at(row, kind, i) + bias_of(kind)) |
                        (uint32_t)(integer_at(row, kind, i + LANES) + bias_of(kind)) << 16;
    } else {
        float *restrict packed = out;
        for (int i = 0; i < TILE; i++)
            packed[i] = (sample_at(row, kind, i) - j->reference[column + i]) * j->scale;
    }
}

INLINE void pack(const job *j, int kind, int64_t first, int rows, int64_t tile, int tiles,
                 char *out, size_t tile_bytes) {
    const size_t size = kind < INT16 ? 1 : kind < FLOAT32 ? 2 : kind == FLOAT32 ? 4 : 8;
    const size_t packed = kind < FLOAT32 ? sizeof(words) : sizeof(tile_row);
    for (int r = 0; r < rows; r++) {
        const char *row = j->traces + (first + r) * j->stride;
        for (int t = 0; t < tiles; t++) {
            int64_t column = (tile + t) * TILE;
            const char *samples = row + column * size;
            char padded[TILE * 8];
            for (size_t line = 0; line < TILE * size; line += 64)
                __builtin_prefetch(samples + line + AHEAD * j->stride, 0, 2);
            if (column + TILE > j->columns) {
                memset(padded, 0, sizeof padded);
                samples = memcpy(padded, samples, (j->columns - column) * size);
            }
            pack_tile(j, kind, samples, column, out + t * tile_bytes + r * packed);
        }
    }
}

INLINE tile_row unpack(const void *block, int row, int integer, const ints *zero) {
    if (!integer)
        return ((const tile_row *)block)[row];
    words pair = ((const words *)block)[row];
    return (tile_row){{__builtin_convertvector((ints)(pair & 0xFFFF) - zero[0], floats),
                       __builtin_convertvector((ints)(pair >> 16) - zero[1], floats)}};
}

INLINE void widen_into(double *restrict out, const floats *values) {
    for (int i = 0; i < LANES; i++)
        out[i] += ((const float *)values)[i];
}

/* For integers, returns how many rows can be added before their sum may leave 16 bits. */
INLINE int add_totals(const void *block, int rows, int integer, const ints *zero, double *totals) {
    ints sizes = {0};
    for (int start = 0; start < rows; start += 32) { /* short runs keep float32 accurate */
        floats sums[4] = {0};
        for (int r = start; r < start + 32 && r < rows; r++) {
            tile_row x = unpack(block, r, integer, zero);
            for (int h = 0; h < 2; h++)
                sums[h] += x.half[h], sums[2 + h] += x.half[h] * x.half[h];
            for (int h = 0; integer && h < 2; h++) {
                ints value = (ints)(((const words *)block)[r] >> 16 * h & 0xFFFF) - zero[h];
                sizes |= value ^ value >> 31;
            }
        }
        for (int i = 0; i < 4; i++)
            widen_into(totals + i * LANES, sums + i);
    }
    int bound = 0;
    for (int i = 0; i < LANES; i++)
        bound |= sizes[i];
    return 32767 / (bound + 1);
}

static void sum_integers(const words *block, buckets by, const ints *zero, int narrow,
                         tile_row *out) {
    for (int c = 0, at = 0; c < 256; c++) {
        words all = {0}, high = {0};
        fetch_sums(by, c);
        int count = by.ends[c] - at;
        if (count <= narrow) { /* as with most ADCs: both halves' sums fit one word */
            all -= (uint32_t)count * ((words)zero[0] + ((words)zero[1] << 16));
            const uint16_t *row = by.order + at, *end = by.order + (at = by.ends[c]);
            for (; row + 8 <= end; row += 8)
                UNROLL for (int i = 0; i < 8; i++) * (i & 1 ? &all : &high) += block[row[i]];
            for (all += high; row < end; row++)
                all += block[*row];
            ints low = (ints)(all << 16) >> 16;
            put(by, out + c, __builtin_convertvector(low, floats),
                __builtin_convertvector((ints)(all - (words)low) >> 16, floats));
            continue;
        }
        for (; at + 4 <= by.ends[c]; at += 4) {
            const uint16_t *rows = by.order + at;
            words w = block[rows[0]], x = block[rows[1]], y = block[rows[2]], z = block[rows[3]];
            all += (w + x) + (y + z);
            high += ((w >> 16) + (x >> 16)) + ((y >> 16) + (z >> 16));
        }
        for (; at < by.ends[c]; at++)
            all += block[by.order[at]], high += block[by.order[at]] >> 16;
        put(by, out + c,
            __builtin_convertvector((ints)(all - (high << 16)) - count * zero[0], floats),
            __builtin_convertvector((ints)high - count * zero[1], floats));
    }
}

static void sum_floats(const tile_row *block, buckets by, tile_row *out) {
    for (int c = 0, at = 0; c < 256; c++) {
        tile_row sum = {0};
        fetch_sums(by, c);
        for (; at + 2 <= by.ends[c]; at += 2)
            for (int h = 0; h < 2; h++)
                sum.half[h] += block[by.order[at]].half[h] + block[by.order[at + 1]].half[h];
        for (; at < by.ends[c]; at++)
            for (int h = 0; h < 2; h++)
                sum.half[h] += block[by.order[at]].half[h];
        put(by, out + c, sum.half[0], sum.half[1]);
    }
}

INLINE void sum_signed(const void *block, buckets by, const uint8_t *others, int integer,
                       const ints *zero, const float (*signs)[BITS], tile_row *out) {
    for (int c = 0, at = 0; c < 256; c++) {
        floats low[BITS] = {0}, high[BITS] = {0};
        fetch_sums(by, c);
        for (; at < by.ends[c]; at++) {
            __builtin_prefetch((const words *)block + by.order[at + AHEAD] * (2 - integer));
            tile_row x = unpack(block, by.order[at], integer, zero);
            const float *sign = signs[others[by.order[at]]];
            UNROLL for (int p = 0; p < BITS; p++) {
                low[p] += sign[p] * x.half[0], high[p] += sign[p] * x.half[1];
            }
        }
        UNROLL for (int p = 0; p < BITS; p++) out[256 * p + c] = (tile_row){{low[p], high[p]}};
    }
}

INLINE void butterflies(floats *v) {
    UNROLL for (int step = 1; step < 16; step *= 2) {
        UNROLL for (int i = 0; i < 16; i++) if (!(i & step)) {
            floats a = v[i], b = v[i + step];
            v[i] = a + b, v[i + step] = a - b;
        }
    }
}

/* Transforms along one nibble of the index: stride 1 is the low one, 16 the high one. */
INLINE void transform(tile_row *rows, int stride) {
    for (int group = 0; group < 16; group++)
        for (int h = 0; h < 2; h++) {
            tile_row *base = rows + group * (16 / stride);
            floats v[16];
            UNROLL for (int i = 0; i < 16; i++) v[i] = base[i * stride].half[h];
            butterflies(v);
            UNROLL for (int i = 0; i < 16; i++) base[i * stride].half[h] = v[i];
        }
}

static void convolve(tile_row *work, int planes, const float *spectra) {
    for (int p = 0; p < planes; p++) {
        transform(work + 256 * p, 1);
        for (int low = 0; low < 16; low++)
            for (int h = 0; h < 2; h++) {
                floats v[16];
                UNROLL for (int i = 0; i < 16; i++) v[i] = work[256 * p + 16 * i + low].half[h];
                butterflies(v);
                UNROLL for (int i = 0; i < 16; i++) v[i] *= spectra[256 * p + 16 * i + low];
                if (p)
                    UNROLL for (int i = 0; i < 16; i++) v[i] += work[16 * i + low].half[h];
                if (p == planes - 1)
                    butterflies(v);
                UNROLL for (int i = 0; i < 16; i++) work[16 * i + low].half[h] = v[i];
            }
    }
    transform(work, 1);
}

static void score(const double *restrict sums, const double *guess_sums, const double *mean,
                  const double *factor, float *peaks) {
    for (int g = 0; g < 256; g++, sums += TILE) {
        int32_t top; /* floats that are not negative order as integers do */
        memcpy(&top, peaks + g, 4);
        _Pragma("GCC unroll 1") for (int i = 0; i < TILE; i++) {
            union {
                float value;
                int32_t bits;
            } size = {fabsf((float)((sums[i] - guess_sums[g] * mean[i]) * factor[i]))};
            top = size.bits > top ? size.bits : top;
        }
        memcpy(peaks + g, &top, 4);
    }
}

static void sort_rows(const uint8_t *classes, int rows, buckets by) {
    uint16_t counts[256] = {0};
    for (int r = 0; r < rows; r++)
        counts[classes[r]]++;
    for (int c = 0, at = 0; c < 256; at += counts[c++])
        by.ends[c] = at;
    for (int r = 0; r < rows; r++)
        by.order[by.ends[classes[r]]++] = r;
}

typedef struct {
    int64_t first, rows, segment, last; /* last: whether it ends its segment */
    int64_t run_first, ends_run; /* a run of blocks is summed in float32, and transformed once */
    uint16_t *ends;
} block_plan;

/* A run of one block needs no sums kept, so all targets can share one place in the cache. */
INLINE int alone(const block_plan *b) {
    return b->first == b->run_first && b->ends_run;
}

static void add_tile(const job *j, const block_plan *b, int64_t tile, const void *block,
                     uint16_t *order, tile_row *scratch, const float (*signs)[BITS], float *peaks) {
    int integer = j->kind < FLOAT32, planes = j->others ? BITS : 1;
    double *totals = j->totals + tile * 2 * TILE, mean[TILE], factor[TILE];
    ints zero[2] = {0};
    for (int i = 0; integer && i < TILE; i++)
        zero[i / LANES][i % LANES] = j->reference[tile * TILE + i] + bias_of(j->kind);
    int narrow = integer ? add_totals(block, b->rows, 1, zero, totals)
                         : add_totals(block, b->rows, 0, zero, totals);
    if (j->guess_sums && b->last)
        standardise(totals, j->rows_before + b->first + b->rows, j->columns - tile * TILE, mean,
                    factor);
    for (int64_t t = 0; t < j->targets; t++) {
        double *sums = j->sums + (tile * j->targets + t) * 256 * TILE;
        buckets by = {order + t * j->rows + b->first, b->ends + 256 * t, b->ends_run ? sums : NULL,
                      b->first == b->run_first};
        tile_row *work = scratch + (alone(b) ? 0 : 256 * t);
        if (j->others && integer)
            sum_signed(block, by, j->others + t * j->rows + b->first, 1, zero, signs, work);
        else if (j->others)
            sum_signed(block, by, j->others + t * j->rows + b->first, 0, zero, signs, work);
        else
            integer ? sum_integers(block, by, zero, narrow, work) : sum_floats(block, by, work);
        if (!b->ends_run)
            continue;
        if (j->spectra)
            convolve(work, planes, j->spectra + t * planes * 256);
        const float *added = (const float *)work;
        if (j->rows_before + b->run_first)
            for (int i = 0; i < 256 * TILE; i++)
                sums[i] += added[i];
        else
            for (int i = 0; i < 256 * TILE; i++)
                sums[i] = added[i];
        if (j->guess_sums && b->last) {
            int64_t at = (b->segment * j->targets + t) * 256;
            score(sums, j->guess_sums + at, mean, factor, peaks + at);
        }
    }
}

/* Adds the job's rows for these tiles. peaks is [segment][target][256]. Returns 0 without memory.
 */
int accumulate(const job *j, int64_t first_tile, int64_t stop_tile, float *peaks) {
    int64_t limit = j->kind < FLOAT32 ? BLOCK : BLOCK / 2, count = 0;
    int64_t most = j->rows / limit + j->segments;
    size_t tile_bytes = (BLOCK + 1) * sizeof(words); /* odd, to spread over the cache's sets */
    block_plan *plan = malloc(most * sizeof *plan);
    uint16_t *order = malloc(2 * j->targets * (j->rows + 256 * most));
    char *panel = aligned_alloc(64, (PANEL * tile_bytes + 63) / 64 * 64);
    int64_t run = j->others ? 1 : RUN;
    int64_t widest = stop_tile - first_tile < PANEL ? stop_tile - first_tile : PANEL;
    int64_t waiting = run > 1 && j->rows > limit ? 256 * j->targets : 0; /* a tile's run so far */
    tile_row *work = aligned_alloc(64, (BITS * 256 + widest * waiting) * sizeof *work);
    int ready = plan && order && panel && work;
    float signs[256][BITS];
    for (int i = 0; i < 256 * BITS; i++)
        signs[i / BITS][i % BITS] = i / BITS >> i % BITS & 1 ? -1 : 1;

    for (int64_t segment = 0, first = 0; ready && segment < j->segments; segment++)
        for (int64_t left; (left = j->ends[segment] - first) > 0; count++) {
            int64_t pieces = (left + limit - 1) / limit, rows = (left + pieces - 1) / pieces;
            uint16_t *ends = order + j->targets * (j->rows + 256 * count);
            int64_t run_first =
                count && !plan[count - 1].ends_run ? plan[count - 1].run_first : first;
            plan[count] = (block_plan){
                first, rows, segment, pieces == 1, run_first, (pieces - 1) % run == 0, ends};
            for (int64_t t = 0; t < j->targets; t++)
                sort_rows(j->classes + t * j->rows + first, rows,
                          (buckets){order + t * j->rows + first, ends + 256 * t, NULL, 0});
            first += rows;
        }
    for (int64_t tile = first_tile; tile < stop_tile; tile += PANEL) {
        int tiles = stop_tile - tile < PANEL ? stop_tile - tile : PANEL;
        for (const block_plan *b = plan; b < plan + count; b++) {
            FOR_KIND(j->kind, pack(j, KIND, b->first, b->rows, tile, tiles, panel, tile_bytes));
            for (int t = 0; t < tiles; t++) {
                tile_row *own = work + (alone(b) ? 0 : t * waiting);
                add_tile(j, b, tile + t, panel + t * tile_bytes, order, own, signs, peaks);
            }
        }
    }
    free(plan), free(order), free(panel), free(work);
    return ready;
}
