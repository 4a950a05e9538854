/*
 * The results of the functions that can fail. Their values are the same in every release.
 * A pack is a serialized vocabulary, for kws_load. A take is one utterance that kws_take records for enrollment.
 */
#ifndef KWS_RESULTS_H
#define KWS_RESULTS_H

typedef enum {
    KWS_OK = 0,
    KWS_PACK_MISALIGNED = 1,      /* the pack's address is not a multiple of 4 */
    KWS_PACK_CUT_SHORT = 2,       /* the pack is longer than the size that was passed */
    KWS_PACK_DAMAGED = 3,         /* the data is corrupt or is not a pack, such as erased flash */
    KWS_PACK_TOO_NEW = 4,         /* the pack's format needs a newer engine */
    KWS_PACK_OTHER_ENCODER = 5,   /* the pack was made for another encoder */
    KWS_PACK_OTHER_KIND = 6,      /* the pack needs a stage that the engine lacks, such as phrases */
    KWS_NO_ROOM = 7,              /* one of the engine's limits is exceeded, such as KWS_MAX_WORDS */
    KWS_LISTENING = 8,            /* the recording has not ended yet */
    KWS_TAKE_SILENT = 9,          /* the recording has no word */
    KWS_TAKE_CLIPPED = 10,        /* too many of its samples are at full scale */
    KWS_TAKE_TOO_LONG = 11,       /* its word is longer than the buffer */
    KWS_TAKE_UNLIKE = 12,         /* its word differs too much from the earlier utterances */
    KWS_NO_TAKES = 13,            /* no utterance has been accepted */
    KWS_SOUNDS_LIKE_ANOTHER = 14, /* the utterances are recognized as another word of the vocabulary */
    KWS_BAD_WORD = 15,            /* the word's index is out of range, or its label is empty */
    KWS_WRITE_FAILED = 16,        /* the write callback returned false */
    KWS_PACK_OTHER_NUMBERS = 17   /* the pack changes the index of a built-in word, tag, intent, slot or value */
} kws_result_t;

#endif
