/* A placeholder. An export generates this file, with a constant for each word, tag, intent, slot and value. */
#ifndef KWS_LABELS_H
#define KWS_LABELS_H

#define KWS_MODEL_HASH ""
#define KWS_ENCODER_HASH ""
#define KWS_GENERATOR_VERSION ""
#define KWS_WORD_COUNT 1
#define KWS_TAG_COUNT 0
#define KWS_INTENT_COUNT 0
#define KWS_SLOT_COUNT 0
#define KWS_VALUE_COUNT 0

#endif
