/*
 * The state of each stage. It is all private, and is in the public header only so that the caller can allocate it.
 * A frame is one hop of the front end, and a step is one output of the encoder. A speech segment is a run of frames
 * for which the endpointer's hangover is above 0. A chain is the left-to-right HMM of one pronunciation, and a record
 * is one entry of a phrase's backtrace. A name that ends in _qN has N fractional bits.
 */
#ifndef KWS_STATE_H
#define KWS_STATE_H

#include <stdbool.h>
#include <stdint.h>

#include "config.h"
#include "event.h"

/* One frequency band of the endpointer. Levels are log2 of magnitudes. */
typedef struct {
    int16_t noise_floor_q8;
    int16_t noise_deviation_q8; /* mean absolute deviation of the noise from its floor */
    int16_t peak_q8;            /* of the current speech segment */
} kws_band_t;

typedef struct {
    bool is_initialized;
    bool was_active;           /* the previous frame was active */
    int16_t hangover;          /* frames that remain of the speech segment */
    int16_t recorded_floor_q8; /* the sum of the noise floors when the front end last processed a frame */
#if KWS_SKIPS_FRAMES
    int16_t level_q8;  /* the sum of the last frame's band levels */
    uint8_t onset_age; /* frames since the segment's onset, saturating; 0 before the onset */
    bool can_skip;     /* the last frame may be interpolated, if it lies between two steps */
#endif
    kws_band_t bands[3];
    int32_t hop_sum; /* the sum of the newest hop's samples */
#if KWS_STEREO
    bool is_noise_only; /* the frame counts as speech only because the noise floor is high */
#endif
} kws_endpointer_t;

#if KWS_STEREO
#define KWS_DIRECTIONS_PER_SIDE 8
#define KWS_DIRECTION_COUNT ((2 * KWS_DIRECTIONS_PER_SIDE) + 1)
#define KWS_DIRECTION_LOG_LENGTH 128u
#define KWS_DIRECTION_LOG_INTERVAL 512u /* samples per entry */

/* The estimator of the speaker's direction. */
typedef struct {
    int8_t direction; /* from -KWS_DIRECTIONS_PER_SIDE to KWS_DIRECTIONS_PER_SIDE */
    bool has_noise_estimate;
    int32_t noise_level_q16;                 /* log2 of the noise's magnitude */
    int32_t recent_q14[KWS_DIRECTION_COUNT]; /* mean cross-correlation of the recent frames */
    int32_t noise_q14[KWS_DIRECTION_COUNT];  /* mean cross-correlation of the noise frames */
    uint8_t levels_q1[KWS_FFT_BINS / 2];     /* log2 of the power in each even bin of the last frame */
} kws_steering_t;

#if KWS_MVDR
#define KWS_CANCELLER_TAPS 3

/* The noise covariance of one FFT bin, in units of 2^exponent. An array of two is a real and an imaginary part. */
typedef struct {
    int16_t power;
    int16_t cross[2];
    int16_t exponent;
    int16_t gain_q10; /* the MVDR gain that follows from the covariance */
} kws_noise_bin_t;

/* The adaptive sidelobe canceller of one FFT bin. */
typedef struct {
    int16_t taps_q11[KWS_CANCELLER_TAPS][2];
    int16_t history[KWS_CANCELLER_TAPS - 1][2]; /* the previous differences of the channels */
} kws_canceller_t;

typedef struct {
    int16_t exponent;  /* the cancellers' histories are in units of 2^exponent */
    int16_t direction; /* for which the gains were computed */
    kws_noise_bin_t bins[KWS_FFT_BINS];
    kws_canceller_t cancellers[KWS_FFT_BINS / 2]; /* only for the lower bins, where they help most */
} kws_beamformer_t;

#endif
typedef struct {
    bool is_noise;               /* the current frame updates the noise statistics */
    bool are_statistics_valid;   /* false after a long silence, so that they are reset before their next use */
    int16_t activity_count;      /* +1 for each speech frame and -2 for each other frame, saturating */
    int16_t noise_frame_count;   /* frames in the noise statistics */
    int16_t balance_frame_count; /* frames in `level_fraction_q16` */
    int32_t level_fraction_q16;  /* the first microphone's mean fraction of the summed levels */
    kws_steering_t steering;
#if KWS_MVDR
    kws_beamformer_t beamformer;
#endif
} kws_array_t;

#endif
#define KWS_FRAME_CAPACITY ((KWS_MELS > KWS_FRAME_WIDTH) ? KWS_MELS : KWS_FRAME_WIDTH)

typedef struct {
    int16_t peak_q5; /* of c0 in the current speech segment */
    int16_t last_c0_q5;
    int16_t frame_q5[KWS_FRAME_CAPACITY]; /* the output. While it is computed, this holds the mel bands */
#if KWS_LEAD_IN
    int16_t delayed_q5[KWS_FRAME_WIDTH - 1]; /* the last frame that was analyzed */
#endif
#if KWS_SUPPRESS_NOISE
    int16_t noise_q8[KWS_MELS]; /* log2 of the noise's power in each mel band */
    bool has_noise_estimate;
#endif
    bool has_delayed_frame;
#if KWS_SKIPS_FRAMES
    bool was_skipped; /* the previous frame was not analyzed */
#endif
#if KWS_STEREO
    kws_array_t array;
#endif
} kws_front_end_t;

typedef struct {
    const struct kws_weights *weights;
    int16_t history[KWS_HISTORY]; /* the recent inputs of each layer */
} kws_encoder_t;

/* The head of one path through the graph. */
typedef struct {
    int32_t score_q5;
    uint16_t start;      /* the low 16 bits of the step at which the path entered its word's chain */
    int16_t backpointer; /* the index of that chain or, in a phrase, of the path's newest record */
} kws_token_t;

typedef struct {
    const struct kws_vocabulary *vocabulary;
    uint32_t step; /* steps since the speech segment began */
#if KWS_HAS_NODES
    kws_token_t nodes[KWS_MAX_NODES];
    kws_token_t tokens[KWS_MAX_STATES];
#endif
} kws_decoder_t;

typedef struct {
    kws_handler_t *on_word;
    void *user;
    uint32_t position;      /* samples since kws_init */
    uint32_t segment_start; /* the position of the speech segment's first sample */
    int16_t threshold;
#if KWS_STEREO
    int8_t direction_log[KWS_DIRECTION_LOG_LENGTH]; /* a ring buffer of directions in degrees, indexed by position */
#endif
} kws_reporter_t;

/* The caller's settings for each word. */
typedef struct {
    uint16_t thresholds[KWS_MAX_WORDS]; /* the word's threshold plus 32768, or 0 to use the reporter's */
    bool disabled[KWS_MAX_WORDS];
} kws_settings_t;

#if KWS_HAS_SPOTTING
#if KWS_HAS_NARROW_TOKENS
typedef int16_t kws_score_t;
typedef uint8_t kws_start_t;
#else
typedef int32_t kws_score_t;
typedef uint16_t kws_start_t;
#endif

/* For each state, the score of its best path, and the low bits of the step at which that path began. */
typedef struct {
    kws_score_t scores_q5[KWS_MAX_STATES];
    kws_start_t starts[KWS_MAX_STATES];
} kws_trellis_t;

typedef struct {
    kws_token_t candidate; /* the best finished path that has not been reported */
    uint32_t candidate_step;
#if KWS_HAS_JOINS
    kws_token_t detection; /* the last word that reached its threshold, with or without its trailing silence */
    uint32_t detection_end;
    bool is_detection_pending; /* no event that overlaps it has been reported */
#endif
#if KWS_HAS_ENROLLMENT
    kws_token_t finished; /* the best path that finished at the last step */
#endif
    kws_trellis_t trellis;
} kws_spotter_t;

#endif
#if KWS_HAS_UTTERANCES
typedef struct {
    uint32_t first_step;
    uint16_t step_count;
    uint16_t active_length; /* steps up to the last active one, plus KWS_LAG; 0 if none was active */
    uint32_t unscored_step_count;
#if KWS_STORES_SPEECH
    int16_t features[KWS_MAX_STORED_STEPS][KWS_FEATURES];
#endif
} kws_utterance_t;

#endif
#if KWS_HAS_PHRASES
/* One word or tag in the backtrace of a path. */
typedef struct {
    int16_t previous; /* the index of the record before it */
    int16_t label;    /* a chain's index, or -1 - tag */
    uint16_t start;   /* the low 16 bits of the steps at which the word began and ended */
    uint16_t end;
#if KWS_HAS_WORST_WORD_WEIGHT
    int32_t score_q5; /* the path's score at the word's end */
#endif
} kws_record_t;

typedef struct {
    int32_t best_q5; /* the best token's score at the last step */
    kws_record_t records[KWS_MAX_RECORDS];
    uint8_t active_state_limits[KWS_MAX_CHAINS]; /* a chain's states from this index on are all pruned */
} kws_beam_t;

typedef struct {
    bool is_incomplete;    /* the grammar can't end after the best path's words */
    int32_t silence_steps; /* consecutive steps that the best path has spent in silence */
    uint32_t first_step;
    kws_beam_t beam;
} kws_phrase_t;

#endif
#if KWS_HAS_GATE
/* The gate: the wake-word detector of a phrase model. */
typedef struct {
    kws_token_t candidate; /* the best wake word that has not been reported */
    uint32_t candidate_step;
    kws_token_t tokens[KWS_MAX_GATE_STATES];
} kws_gate_state_t;

/* The time window after a wake word, in which a phrase may start. */
typedef struct {
    void (*on_status)(kws_status_t status, void *user);
    uint32_t start;         /* the position at which the last reported wake word ended */
    uint32_t speech_steps;  /* in the window, since the last status */
    uint32_t silence_steps; /* since the last of those */
    uint16_t length_ms;
    bool is_open;    /* no phrase has been checked against the window */
    bool is_waiting; /* the wake word has been followed by neither a phrase nor KWS_STATUS_TIMEOUT */
} kws_wake_window_t;

#endif
typedef struct {
    kws_reporter_t reporter;
#if KWS_HAS_PHRASES
    kws_phrase_t phrase;
#endif
    kws_decoder_t decoder;
#if KWS_HAS_SPOTTING
    kws_spotter_t spotter;
#endif
#if KWS_HAS_UTTERANCES
    kws_utterance_t utterance;
#endif
#if KWS_HAS_GATE
    kws_gate_state_t gate;
    kws_wake_window_t window;
#endif
    kws_settings_t settings;
} kws_search_t;

#if KWS_LOADABLE
/*
 * The handler may load a pack (a serialized vocabulary) in the middle of a step, so the search switches to it only
 * before the next frame.
 */
typedef struct {
    const struct kws_vocabulary *vocabulary; /* the last that was loaded */
    kws_handler_t *on_word;                  /* the caller's handler. The reporter has another while events are muted */
    bool is_restart_pending;
} kws_loader_t;

#endif
#if KWS_HAS_ENROLLMENT
#define KWS_RECORDING_STEPS 52 /* the capacity for one utterance */
#define KWS_ENROLLED_STATES 7  /* the maximum with which a word of 32 features fits in 512 bytes */
#define KWS_ENROLLED_MIXTURES (KWS_ENROLLED_STATES + 2) /* with the leading and the trailing silence */

/**
 * Your function that stores a pack, one 32-bit word at a time.
 * @param[in] offset  in bytes from the start of the pack; it starts at 0 and increases by 4 with each call
 * @param[in] bytes   the word to store at `offset`
 * @param[in] user    the pointer that you passed to kws_learn or kws_forget
 * @return whether the word was stored; false stops the writing
 */
typedef bool kws_writer_t(uint32_t offset, uint32_t bytes, void *user);

/* The utterance that is being recorded. */
typedef struct {
    bool is_first_segment; /* no audio has been discarded since the recording began */
    int32_t step_count;
    int32_t audio_step_count; /* steps that came from audio and have a level, unlike those of a flush */
    int32_t active_step_count;
    int32_t clipped_sample_count;
    int32_t best_word;      /* the word of the current vocabulary that scores best on the utterance */
    int32_t best_margin_q5; /* that word's score minus its threshold */
} kws_recording_t;

/* Statistics of the accepted utterances. */
typedef struct {
    bool is_any_recognized;   /* one was recognized as the word that is being enrolled */
    bool is_any_uncovered;    /* one was not recognized as that word with KWS_COVERED_MARGIN_Q5 */
    int32_t utterance_count;
    int32_t step_count;
    int32_t similarity_sum_q8; /* of each utterance's mean cosine similarity to those before it */
    int32_t competitor_sum_q5; /* of each utterance's best margin for another word */
} kws_totals_t;

/* The state of the enrollment of one word. You allocate it, and its fields are private. */
typedef struct {
    bool is_single_speaker;
    kws_totals_t totals;
    kws_recording_t recording;
    int32_t word;
    int result;
    int32_t frame_count; /* since the recording began */
    int16_t levels_q5[KWS_RECORDING_STEPS];
    int32_t feature_sums[KWS_ENROLLED_MIXTURES][KWS_FEATURES];
    int8_t features[KWS_RECORDING_STEPS][KWS_FEATURES];
} kws_lesson_t;

#endif
#endif
