// Turns rows of letters into padded tensors, with no step on the host.
//
// Row r lies at the positions from r * pitch on, and an unknown base follows it. pack_rows makes
// the packed bases, a scan kernel finds their hits, link_hits lists those by start, tokenize_rows
// gives each row its tokens, and pad_rows writes the tensors.

// It mirrors `Rule` in src/token/mask.rs. Without masking, it is all zeros.
struct Rule {
    u64 key, shortest_tile, tile_lengths, chosen, kept, kept_or_random, ordinary, hides_bases;
    u64 upper_case_label_dropped, lower_case_label_dropped;
};

// It mirrors the struct of this name in src/tensor/parameters.rs.
struct RowParameters {
    PackedBases input;
    // Zeros pad a row of letters.
    const u8* letters;
    u64 letter_pitch;
    // The first letter that is no base; then each row's number of bases, its number of tokens, and
    // the index of its masking. `Facts` in src/tensor/parameters.rs has the same layout.
    u64* facts;
    const u64* hit_count;
    u64* hits;
    u64 hit_capacity;
    // Linked lists of the hits: for each position its first hit, and for each hit the next. Hits are
    // counted from 1, and zero ends a list.
    u32* heads;
    u32* next;
    // For each position, the best hit that covers it, among those that are not yet kept or dropped.
    u64* owners;
    // For each position, `KEPT` plus the kept hit that starts there, or `COVERED`, or else zero.
    u64* marks;
    // Each row's tokens, from the row's first position on.
    u64* tokens;
    // The notes of src/tensor/notes.rs, for each position and beside each token. Null if none are needed.
    u8* base_notes;
    int* token_notes;
    // For each matrix, its token << 8 | its length.
    const u32* motifs;
    const int* class_scores;
    const TrieNode* trie;
    // A tensor that is not wanted is null.
    long long* input_ids;
    long long* attention_mask;
    long long* labels;
    long long* spans;
    signed char* strands;
    float* scores;
    long long* base_ids;
    float* loss_weight;
    Rule rule;
    u32 rows, pitch, packed_words;
    // Zero for BPE.
    u32 k;
    u32 overlap, width, specials;
    float repeat_weight;

    __device__ u64& bases_of(u32 row) const { return facts[1 + row]; }
    __device__ u64& tokens_of(u32 row) const { return facts[1 + rows + row]; }
    __device__ u64 index_of(u32 row) const { return facts[1 + 2 * rows + row]; }
    __device__ Pieces pieces() const { return {input, trie, k}; }
    __device__ u32 motif(u64 hit) const { return __ldg(motifs + matrix_of(hit)); }
};

// The label of a token that is left out of the loss.
constexpr long long IGNORED = -100;
// In `marks`, a base of a kept hit after its first. A hit may be any number from zero on, so
// `KEPT` is added to it there.
constexpr u64 COVERED = 1;
constexpr u64 KEPT = 2;

// The bits of a note, as in src/tensor/notes.rs.
constexpr u32 CODE_BITS = 7, HIDDEN = 1 << 3, LOWER_CASE = 1 << 4, FORWARD = 1 << 5, REVERSE = 1 << 6;
constexpr u32 SCORE_SHIFT = 8;

// The codes for a letter that stands for an unknown base, and for a byte that is no letter of DNA.
constexpr u32 UNKNOWN = 4;
constexpr u32 INVALID = 5;

// As `pack` in src/tensor/rows.rs.
__device__ inline u64 token(u32 id, u32 start, u32 length) { return u64(id) << 40 | u64(length) << 24 | start; }
__device__ inline u32 first_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline u32 all_threads() { return gridDim.x * blockDim.x; }

// 0 to 3 for a base, or else `UNKNOWN` or `INVALID`.
__device__ inline u32 code_of(u32 letter) {
    // A bit for each of B, D, H, K, M, N, R, S, V, W, X and Y.
    constexpr u32 UNKNOWN_LETTERS = 0x1E6348A;
    // The letter's place in the alphabet, in either case.
    u32 place = (letter & 0xDF) - 'A';
    if (place >= 26) return letter == '-' ? UNKNOWN : INVALID;
    if (UNKNOWN_LETTERS >> place & 1) return UNKNOWN;
    constexpr u32 A = 0, C = 'C' - 'A', G = 'G' - 'A', T = 'T' - 'A', U = 'U' - 'A';
    return place == A ? 0 : place == C ? 1 : place == G ? 2 : place == T || place == U ? 3 : INVALID;
}

// Moves each of sixteen bits to twice its place.
__device__ inline u32 spread(u32 bits) {
    bits = (bits | bits << 8) & 0x00FF00FF;
    bits = (bits | bits << 4) & 0x0F0F0F0F;
    bits = (bits | bits << 2) & 0x33333333;
    return (bits | bits << 1) & 0x55555555;
}

// As `SplitMix64::draw` in src/random.rs.
__device__ inline u64 draw(u64 key, u64 counter) {
    u64 z = key + (counter + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ z >> 27) * 0x94D049BB133111EBull;
    return z ^ z >> 31;
}

// Which draws of a sequence's key decide what, as in src/token/mask.rs.
constexpr u64 PHASE_DRAW = 0, TILES_DRAW = 1, TOKENS_DRAW = 2, TILE_LENGTH_DRAW = 5, LABELS_DRAW = 6;

// As `Draws::touches` in src/token/mask.rs: whether any of these bases lies in a chosen tile.
__device__ inline bool touches(const Rule& rule, u64 index, u32 start, u32 end) {
    u64 sequence = draw(rule.key, index);
    u64 length = rule.shortest_tile + ((draw(sequence, TILE_LENGTH_DRAW) >> 32) * rule.tile_lengths >> 32);
    u64 phase = (draw(sequence, PHASE_DRAW) >> 32) * length >> 32;
    u64 tiles = draw(sequence, TILES_DRAW);
    u64 tile = (start + phase) / length;
    while (tile * length < end + phase && draw(tiles, tile) >> 32 >= rule.chosen) ++tile;
    return tile * length < end + phase;
}

extern "C" __global__ void pack_rows(const RowParameters rows) {
    for (u32 position = first_thread(); position < 32 * rows.packed_words; position += all_threads()) {
        u32 row = position / rows.pitch;
        u32 column = position % rows.pitch;
        u32 code = UNKNOWN;
        if (row < rows.rows) {
            const u8* letters = rows.letters + row * rows.letter_pitch;
            u32 letter = column + 1 < rows.pitch ? letters[column] : 0;
            // A row ends at its first zero, and no letter may follow a zero.
            bool may_be_letter = column == 0 || letters[column - 1];
            if (letter) code = may_be_letter ? code_of(letter) : INVALID;
            if (!letter && may_be_letter) atomicMin(&rows.bases_of(row), u64(column));
            if (code == INVALID) atomicMin(rows.facts, u64(position) << 8 | (may_be_letter ? letter : 0));
            if (rows.base_notes) {
                // The host has marked the bases that the caller hides.
                u32 note = rows.base_notes[position] | code | (letter >= 'a' ? LOWER_CASE : 0);
                if (rows.rule.hides_bases && touches(rows.rule, rows.index_of(row), column, column + 1)) note |= HIDDEN;
                rows.base_notes[position] = u8(note);
                if (note & HIDDEN) code = UNKNOWN;
            }
        }
        // The warp collects the lower and the upper bits of its 32 codes. The first lane of each half
        // then interleaves sixteen of each.
        u32 low = __ballot_sync(ALL_LANES, code < UNKNOWN && code & 1);
        u32 high = __ballot_sync(ALL_LANES, code < UNKNOWN && code & 2);
        u32 unknown = __ballot_sync(ALL_LANES, code >= UNKNOWN);
        u32 shift = lane() & 16;
        if (lane() % 16 == 0) {
            const_cast<u32*>(rows.input.bases)[position / 16] = spread(low >> shift & 0xFFFF) | spread(high >> shift & 0xFFFF) << 1;
        }
        if (lane() == 0) const_cast<u32*>(rows.input.unknown)[position / 32] = unknown;
    }
}

extern "C" __global__ void link_hits(const RowParameters rows) {
    u32 count = u32(min(*rows.hit_count, rows.hit_capacity));
    for (u32 hit = first_thread(); hit < count; hit += all_threads()) {
        rows.next[hit] = atomicExch(rows.heads + start_of(rows.hits[hit]), hit + 1);
    }
}

// One row, which a whole block works on. An index `i` counts from the row's first base.
struct Row {
    const RowParameters& rows;
    u32 first, length;

    // Makes a piece that starts at `i` the row's token at this `place`.
    __device__ void put_piece(u32 place, u32 i, u64 piece) const {
        rows.tokens[first + place] = piece;
        if (rows.token_notes) rows.token_notes[first + place] = rows.base_notes[first + i];
    }

    // The same for a hit.
    __device__ void put_hit(u32 place, u32 i, u64 hit) const {
        rows.tokens[first + place] = token(rows.motif(hit) >> 8, i, rows.motif(hit) & 255);
        if (!rows.token_notes) return;
        u32 score = __ldg(rows.class_scores + class_of(hit));
        rows.token_notes[first + place] = int(rows.base_notes[first + i] | (hit & 1 ? REVERSE : FORWARD) | score << SCORE_SHIFT);
    }

    // The k-mer at `i` if it has that much `room`, or else the base.
    __device__ u64 kmer(u32 i, u32 room) const {
        Piece piece = rows.pieces().kmer(first + i, room);
        return token(piece.id, i, piece.length);
    }

    __device__ u64 longest_piece(u32 i) const {
        Piece piece = rows.pieces().longest(first + i);
        return token(piece.id, i, piece.length);
    }

    // Makes the tokens of overlap mode, and returns their number.
    __device__ u32 overlapping() const {
        for (u32 i = threadIdx.x; i < length; i += blockDim.x) {
            u32 best = rows.heads[first + i];
            if (best) put_hit(i, i, rows.hits[best - 1]);
            else put_piece(i, i, longest_piece(i));
        }
        return length;
    }

    // Drops the hits that overlap a kept one. The others claim their bases. Returns whether any did.
    __device__ bool claim() const {
        bool live = false;
        for (u32 at = first + threadIdx.x; at < first + length; at += blockDim.x) {
            for (u32 link = rows.heads[at]; link; link = rows.next[link - 1]) {
                u64 hit = rows.hits[link - 1];
                u64 taken = 0;
                if (hit == NO_HIT) continue;
                u32 end = at + (rows.motif(hit) & 255);
                for (u32 base = at; base < end; ++base) taken |= rows.marks[base];
                if (taken) rows.hits[link - 1] = NO_HIT;
                for (u32 base = at; base < end && !taken; ++base) atomicMin(rows.owners + base, hit);
                live |= !taken;
            }
        }
        return live;
    }

    // A hit that owns all its bases beats every live hit that it overlaps, so taking the hits in
    // priority order would keep it too.
    __device__ void keep_winners() const {
        for (u32 at = first + threadIdx.x; at < first + length; at += blockDim.x) {
            u64 hit = rows.owners[at];
            if (hit == NO_HIT || start_of(hit) != at) continue;
            u32 end = at + (rows.motif(hit) & 255);
            u32 base = at;
            while (base < end && rows.owners[base] == hit) ++base;
            if (base < end) continue;
            rows.marks[at] = KEPT + hit;
            while (--base > at) rows.marks[base] = COVERED;
        }
    }

    __device__ bool is_free(u32 i) const { return i < length && !rows.marks[first + i] && rows.input.is_known(first + i); }

    // The thread at the start of each run of free bases cuts it into k-mers.
    // The tokens go where the owners were.
    __device__ void fill_gaps() const {
        for (u32 i = threadIdx.x; i < length; i += blockDim.x) {
            if (!rows.input.is_known(first + i)) rows.owners[first + i] = token(UNK, i, 1);
            if (!is_free(i) || is_free(i - 1)) continue;
            u32 end = i;
            while (is_free(end)) ++end;
            for (u32 at = i; at < end; at += end - at < rows.k ? 1 : rows.k) rows.owners[first + at] = kmer(at, end - at);
        }
    }

    // Makes the tokens of non-overlap mode, and returns their number. Each round keeps some hits and
    // drops those that they overlap, until no hit is left.
    __device__ u32 tiled() const {
        for (u32 i = threadIdx.x; i < length; i += blockDim.x) rows.marks[first + i] = 0;
        for (u32 live = 1; live;) {
            for (u32 i = threadIdx.x; i < length; i += blockDim.x) rows.owners[first + i] = NO_HIT;
            __syncthreads();
            block_sum_before(claim(), live);
            keep_winners();
            __syncthreads();
        }
        fill_gaps();
        u32 count = 0;
        // The tokens are gathered in order. Every thread takes every step, since the steps have barriers.
        for (u32 i = threadIdx.x; i - threadIdx.x < length; i += blockDim.x) {
            __syncthreads();
            u64 mark = i < length ? rows.marks[first + i] : 0;
            u64 piece = i < length ? rows.owners[first + i] : NO_HIT;
            u32 total;
            u32 before = block_sum_before(mark >= KEPT || piece != NO_HIT, total);
            if (mark >= KEPT) put_hit(count + before, i, mark - KEPT);
            else if (piece != NO_HIT) put_piece(count + before, i, piece);
            count += total;
        }
        return count;
    }
};

extern "C" __global__ void tokenize_rows(const RowParameters rows) {
    for (u32 index = blockIdx.x; index < rows.rows; index += gridDim.x) {
        const Row row{rows, index * rows.pitch, u32(rows.bases_of(index))};
        u32 count = rows.overlap ? row.overlapping() : row.tiled();
        if (threadIdx.x == 0) rows.tokens_of(index) = count;
    }
}

// As `Draws::mask` in src/token/mask.rs. Returns whether the token is masked, and changes its id.
__device__ inline bool mask(const Rule& rule, u64 index, u32 start, u32 end, u32 place, u32& id) {
    if (!touches(rule, index, start, end)) return false;
    u64 fate = draw(draw(draw(rule.key, index), TOKENS_DRAW), place);
    if (fate >> 32 >= rule.kept) id = fate >> 32 < rule.kept_or_random ? FIRST_BASE + u32(u32(fate) * rule.ordinary >> 32) : MASK;
    return true;
}

extern "C" __global__ void pad_rows(const RowParameters rows) {
    for (u32 cell = first_thread(); cell < rows.rows * rows.width; cell += all_threads()) {
        u32 row = cell / rows.width;
        u32 column = cell % rows.width;
        // For [CLS] this wraps round, and so is past every token.
        u32 place = column - rows.specials;
        u32 count = min(u32(rows.tokens_of(row)), rows.width - 2 * rows.specials);
        u32 id = PAD;
        u32 start = 0;
        u32 end = 0;
        int note = 0;
        long long label = IGNORED;
        if (place < count) {
            u64 found = rows.tokens[row * rows.pitch + place];
            id = u32(found >> 40);
            start = u32(found) & 0xFFFFFF;
            end = start + (u32(found >> 24) & 0xFFFF);
            if (rows.token_notes) note = rows.token_notes[row * rows.pitch + place];
            if ((note & (HIDDEN | UNKNOWN)) == HIDDEN) {
                id = MASK;
                label = FIRST_BASE + (note & CODE_BITS);
            } else if (rows.rule.shortest_tile && !rows.rule.hides_bases && id >= FIRST_BASE) {
                if (mask(rows.rule, rows.index_of(row), start, end, place, id)) label = found >> 40;
            }
        } else if (rows.specials) {
            id = column == 0 ? CLS : place == count ? SEP : PAD;
        }
        rows.input_ids[cell] = id;
        rows.attention_mask[cell] = column < count + 2 * rows.specials;
        rows.spans[2 * cell] = start;
        rows.spans[2 * cell + 1] = end;
        bool is_masked = label != IGNORED;
        float weight = note & LOWER_CASE ? rows.repeat_weight : 1.0f;
        // As `Padded::drop_labels` in src/tensor/rows.rs.
        if (is_masked && (rows.rule.upper_case_label_dropped || rows.rule.lower_case_label_dropped)) {
            u64 labels = draw(draw(rows.rule.key, rows.index_of(row)), LABELS_DRAW);
            u64 dropped = note & LOWER_CASE ? rows.rule.lower_case_label_dropped : rows.rule.upper_case_label_dropped;
            if (draw(labels, start) >> 32 < dropped) label = IGNORED;
            else weight = 1.0f;
        }
        if (rows.labels) rows.labels[cell] = label;
        if (rows.loss_weight) rows.loss_weight[cell] = weight;
        // A masked token shows nothing of its note.
        if (rows.strands) rows.strands[cell] = is_masked ? 0 : bool(note & FORWARD) - bool(note & REVERSE);
        if (rows.scores) rows.scores[cell] = is_masked ? 0.0f : float(note >> SCORE_SHIFT) / 100.0f;
        if (rows.base_ids) rows.base_ids[cell] = is_masked ? MASK : place >= count ? id : note & UNKNOWN ? UNK : FIRST_BASE + (note & CODE_BITS);
    }
}
