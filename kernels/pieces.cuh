// Pieces: the tokens that spell their bases.

// The fixed ids of src/token/vocabulary.rs.
constexpr u32 PAD = 0, UNK = 1, CLS = 2, SEP = 3, MASK = 4, FIRST_BASE = 5, FIRST_PIECE = 9;

// A node of the trie of BPE pieces. src/scan/ids.rs describes it.
struct TrieNode {
    u32 children[4];
    u32 id;
};

struct Piece {
    u32 id, length;
};

// Finds the pieces of packed bases.
struct Pieces {
    PackedBases input;
    const TrieNode* trie;
    // Zero for BPE.
    u32 k;

    // The k-mer at `position` if it has that much `room`, or else the base.
    __device__ Piece kmer(u32 position, u32 room) const {
        u32 length = room < k ? 1 : k;
        u32 word = 0;
        u32 bases = input.sixteen(position);
        for (u32 j = 0; j < length; ++j, bases >>= 2) word = word << 2 | (bases & 3);
        return {(length == 1 ? FIRST_BASE : FIRST_PIECE) + word, length};
    }

    __device__ Piece longest(u32 position) const {
        if (!input.is_known(position)) return {UNK, 1};
        if (k) return kmer(position, input.known_run(position));
        Piece longest{};
        for (u32 end = position, node = 0; input.is_known(end); ++end) {
            node = __ldg(&trie[node].children[input.sixteen(end) & 3]);
            if (!node) break;
            if (u32 id = __ldg(&trie[node].id)) longest = {id, end + 1 - position};
        }
        return longest;
    }
};
