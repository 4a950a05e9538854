/* Compares the names of a pack (a serialized vocabulary) with those of the built-in model. */
#include "pack/names.h"

#include <stddef.h>

#include "arithmetic.h"
#include "tables.h"

/* The flags that compare_names returns. */
#define KWS_NAMES_OVERLAP 1u  /* some name is in both tables */
#define KWS_NAMES_CONFLICT 2u /* some name has two ids, or some id has two names */

/* The offset of name i lies at first_offset + i * stride. All offsets count bytes from `base`. */
typedef struct {
    const uint8_t *base;
    uint32_t first_offset;
    uint32_t stride;
    int32_t count;
    int32_t changed_id; /* has changed_name instead of its stored name, and may be `count` or more */
    const char *changed_name;
} kws_name_table_t;

KWS_INTERNAL KWS_NOINLINE KWS_COLD bool names_are_equal(const char *first, const char *second)
{
    size_t i = 0;
    while ((first[i] == second[i]) && (first[i] != '\0')) {
        i++;
    }
    return first[i] == second[i];
}

/* Returns the empty string for an unused `id`, and for one beyond the table. */
static KWS_NOINLINE KWS_COLD const char *get_name(const kws_name_table_t *table, int32_t id)
{
    if (id == table->changed_id) {
        return table->changed_name;
    }
    if (id >= table->count) {
        return "";
    }
    const void *const offset = &table->base[table->first_offset + ((uint32_t)id * table->stride)];
    const void *const name = &table->base[*(const uint32_t *)offset];
    return name;
}

/* Returns the flags above. Only a name that differs from the built-in name with its id needs a linear search. */
static KWS_NOINLINE KWS_COLD uint32_t compare_names(const kws_name_table_t *built_in, const kws_name_table_t *loaded)
{
    uint32_t flags = 0;
    for (int32_t id = max32(loaded->count - 1, loaded->changed_id); id >= 0; id--) {
        const char *const name = get_name(loaded, id);
        const char *const expected = get_name(built_in, id);
        if (*name == '\0') {
            /* An unused id gives no events. */
        } else if (names_are_equal(name, expected)) {
            flags |= KWS_NAMES_OVERLAP;
        } else {
            flags |= (*expected != '\0') ? KWS_NAMES_CONFLICT : 0u;
            for (int32_t other_id = 0; other_id < built_in->count; other_id++) {
                if (names_are_equal(name, get_name(built_in, other_id))) {
                    flags = KWS_NAMES_OVERLAP | KWS_NAMES_CONFLICT;
                }
            }
        }
    }
    return flags;
}

KWS_INLINE kws_name_table_t get_word_table(const kws_vocabulary_t *vocabulary, int32_t changed_word,
                                           const char *changed_label)
{
    const uint32_t first_offset = vocabulary->entries + (uint32_t)offsetof(kws_entry_t, label);
    return (kws_name_table_t){vocabulary_get_address(vocabulary, 0), first_offset, sizeof(kws_entry_t),
                              vocabulary->word_count, changed_word, changed_label};
}

/* Returns false if the vocabulary shares a label with the built-in one, and some label or id has changed. */
KWS_INTERNAL KWS_NOINLINE KWS_COLD bool names_has_compatible_word_ids(const kws_vocabulary_t *vocabulary,
                                                                      int32_t changed_word, const char *changed_label)
{
    const kws_name_table_t built_in = get_word_table(built_in_vocabulary, KWS_NO_WORD, NULL);
    const kws_name_table_t loaded = get_word_table(vocabulary, changed_word, changed_label);
    return compare_names(&built_in, &loaded) != (KWS_NAMES_OVERLAP | KWS_NAMES_CONFLICT);
}

#if KWS_HAS_PHRASES
/* The last of the `size` bytes is a zero, so a name that starts within them also ends there. */
static KWS_COLD bool are_names_valid(const uint32_t *content, uint32_t size)
{
    const uint32_t capacity = size / (uint32_t)sizeof *content;
    uint32_t end = KWS_NAME_KINDS;
    if ((capacity < end) || (((const uint8_t *)(const void *)content)[size - 1u] != 0u)) {
        return false;
    }
    for (uint32_t kind = 0; kind < KWS_NAME_KINDS; kind++) {
        if (content[kind] > (capacity - end)) {
            return false;
        }
        end += content[kind];
    }
    for (uint32_t i = KWS_NAME_KINDS; i < end; i++) {
        if (content[i] >= size) {
            return false;
        }
    }
    return true;
}

/* Returns the table of one `kind` in the valid `content` of a names section. */
static KWS_COLD kws_name_table_t get_name_table(const uint32_t *content, uint32_t kind)
{
    const uint32_t stride = sizeof *content;
    uint32_t first_index = KWS_NAME_KINDS;
    for (uint32_t earlier = 0; earlier < kind; earlier++) {
        first_index += content[earlier];
    }
    return (kws_name_table_t){(const void *)content, first_index * stride, stride, (int32_t)content[kind], -1, NULL};
}

#endif
KWS_INTERNAL KWS_COLD kws_result_t names_check_section(const kws_vocabulary_t *vocabulary, const kws_section_t *section)
{
#if KWS_HAS_PHRASES
    if (vocabulary->decision == KWS_DECISION_PHRASE) {
        const uint32_t *const content = (const void *)&section[1];
        if (!are_names_valid(content, section->size)) {
            return KWS_PACK_DAMAGED;
        }
        for (uint32_t kind = 0; kind < KWS_NAME_KINDS; kind++) {
            const kws_name_table_t built_in = get_name_table(built_in_names, kind);
            const kws_name_table_t loaded = get_name_table(content, kind);
            if ((compare_names(&built_in, &loaded) & KWS_NAMES_CONFLICT) != 0u) {
                return KWS_PACK_OTHER_NUMBERS;
            }
        }
    }
#else
    (void)section;
#endif
    return names_has_compatible_word_ids(vocabulary, KWS_NO_WORD, NULL) ? KWS_OK : KWS_PACK_OTHER_NUMBERS;
}
