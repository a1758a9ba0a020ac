# Recent results of recipes. Equal strings have one cell and a cell's object does not change, so
# the same words give the same result, until a collection lets cells be used again.

cdef enum:
    MEMO_TEXTS = 64
    MEMO_BITS = 12
    MEMO_WORDS = 4
    # A call that evaluates fewer is not worth the memory.
    MEMO_AFTER = 32

cdef struct Remembered:
    const char *text
    int64_t given[MEMO_WORDS]
    int64_t result

cdef struct Memo:
    # How many words each recipe takes, by its text.
    const char *texts[MEMO_TEXTS]
    int counts[MEMO_TEXTS]
    Remembered entries[1 << MEMO_BITS]


cdef inline uint64_t mixed(uint64_t bits) noexcept nogil:
    return bits * 0x9E3779B97F4A7C15ULL


cdef inline size_t place_of_text(const char *text) noexcept nogil:
    return (mixed(<uintptr_t>text) >> 32) % MEMO_TEXTS


cdef inline Remembered *entry_for(Memo *memo, const char *text, const int64_t *given,
                                  int count) noexcept nogil:
    cdef uint64_t bits = mixed(<uintptr_t>text)
    for i in range(count):
        bits = mixed(bits ^ (bits >> 32) ^ <uint64_t>given[i])
    return &memo.entries[bits >> (64 - MEMO_BITS)]


cdef bint recall(Memo *memo, const char *text, const int64_t *given,
                 int64_t *result) noexcept nogil:
    if memo == NULL or memo.texts[place_of_text(text)] != text:
        return False
    cdef int count = memo.counts[place_of_text(text)]
    cdef Remembered *entry = entry_for(memo, text, given, count)
    for i in range(count):
        if entry.given[i] != given[i]:
            return False
    if entry.text == text:
        result[0] = entry.result
    return entry.text == text


cdef void remember(Memo **memo, const char *text, const int64_t *given, int count,
                   int64_t result) noexcept:
    if count > MEMO_WORDS:
        return
    if memo[0] == NULL:
        memo[0] = <Memo *>calloc(1, sizeof(Memo))
    if memo[0] == NULL:
        return
    memo[0].texts[place_of_text(text)], memo[0].counts[place_of_text(text)] = text, count
    cdef Remembered *entry = entry_for(memo[0], text, given, count)
    entry.text, entry.result = text, result
    memcpy(entry.given, given, count * sizeof(int64_t))
