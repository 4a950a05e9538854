/* The engine's compile-time sizes and optional stages. `harklet export` sets every value for its model. */
#ifndef KWS_CONFIG_H
#define KWS_CONFIG_H

/* The MFCC front end. */
#define KWS_SAMPLE_RATE 16000 /* Hz */
#define KWS_FRAME 480 /* samples in a frame */
#define KWS_HOP 320 /* samples from one frame to the next */
#define KWS_SPLIT_BAND 1 /* the FFT covers only 0 to 4 kHz */
#define KWS_UPPER_BAND 1 /* the band above 4 kHz is measured as one level */
#define KWS_WINDOW 232 /* length of the FFT's Hamming window */
#define KWS_PREEMPHASIS_Q5 31
#define KWS_FFT_SIZE 256
#define KWS_FFT_BINS 128
#define KWS_FFT_GROUP 64 /* points in each sub-transform after the FFT's first stage */
#define KWS_MELS 20
#define KWS_MEL_BINS 125 /* FFT bins up to the upper edge of the last mel band */
#define KWS_FOLDED_MELS 10 /* half of KWS_MELS, rounded up to an even count */
#define KWS_SUPPRESS_NOISE 1
#define KWS_CEPSTRA 14
#define KWS_LEAD_IN 1 /* frames are delayed by one, so that a speech segment starts with a frame of noise */
#define KWS_FRAME_WIDTH 16 /* values that the encoder receives per frame */
#define KWS_STORES_SPEECH 0 /* features are buffered, and normalized over the whole speech segment */
#define KWS_NORMALIZE_VARIANCE 0

/* The microphone array. */
#define KWS_MICROPHONES 1
#define KWS_STEREO 0
#define KWS_MVDR 0
#define KWS_PHASE_SLOPE_Q20 0 /* phase difference of the microphones, in cycles per FFT bin and direction step */
#define KWS_NOISE_TIMEOUT_FRAMES 100 /* activity that lasts longer is treated as noise */

/* The endpointer. Levels are log2 of magnitudes. */
#define KWS_BLOCK_LENGTH 8 /* samples in 0.5 ms */
#define KWS_MIN_LEVEL_Q8 2130 /* lower levels are raised to this */
#define KWS_NOISY_LEVEL_Q8 3491 /* a noise floor above this is a noisy environment */
#define KWS_START_LEVEL_Q8 2768 /* the first frame gets a hangover only above this level */
#define KWS_START_HANGOVER 30 /* the limit of that hangover, in frames */
#define KWS_MIN_MARGIN_Q8 64 /* the minimum margin of an active frame over the noise floor */
#define KWS_MARGIN_LIMIT_Q8 382 /* the maximum of that margin */
#define KWS_ECHO_RANGE_Q8 1190 /* a level further below the speech peak is reverberation */
#define KWS_FLOOR_RISE_Q8 5 /* the maximum rise of the noise floor per frame, and the decay of the peak */
#define KWS_FLOOR_CHANGE_Q8 510 /* a larger change of the summed noise floors resets the noise estimate */
#define KWS_ONSET_RISE_Q8 383 /* a frame whose summed levels rise by more is never skipped */
#define KWS_UNSKIPPED_FRAMES 50 /* frames after an onset that are never skipped */

/* Noise suppression. Levels are log2 of powers. */
#define KWS_NOISE_START_Q8 510 /* the initial noise estimate is this far below the first frame */
#define KWS_NOISE_RISE_Q8 14 /* the maximum rise of the noise estimate per frame */

/* Level normalization, in units of the cepstral coefficient c0. */
#define KWS_PEAK_DECAY_Q5 13 /* per frame */
#define KWS_ONSET_Q5 659 /* a synthetic lead-in frame is this far below the first frame */
#define KWS_LEVEL_RANGE_Q5 1318 /* the limit of the normalized c0 and of its delta */
#define KWS_TRIM_RANGE_Q5 824 /* buffered speech is trimmed where c0 is further below its peak */

/* The encoder. */
#define KWS_STRIDE 2 /* frames per step, which is one output of the encoder */
#define KWS_LAG 3 /* steps by which the features lag the audio */
#define KWS_LAYERS 6
#define KWS_LAYER_WIDTH 48 /* outputs of the widest layer, padded to a multiple of 4 */
#define KWS_LAYER_INPUTS 64 /* the largest input count of a layer, padded to a multiple of 8 */
#define KWS_HISTORY 880 /* values in all layers' input histories */
#define KWS_WEIGHT_WORDS 3728 /* 32-bit words of weights and row constants */
#define KWS_HAS_RELU 1 /* some layer applies a ReLU to its outputs */
#define KWS_HAS_FILTERS 1 /* some layer has depthwise temporal filters */
#define KWS_FILTER_COUNT 192
#define KWS_UNIT_LENGTH 1 /* each feature vector is L2-normalized */
#define KWS_FEATURES 32
#define KWS_PADDED_FEATURES 32 /* rounded up to a multiple of 8 */

/* What a vocabulary may use. */
#define KWS_LOADABLE 1 /* kws_load can replace the vocabulary */
#define KWS_HAS_ENROLLMENT 1 /* words can be enrolled on the device */
#define KWS_HAS_VARIANCES 1 /* each Gaussian has separate variances */
#define KWS_HAS_COHORT 1 /* scores are normalized over all mixtures */
#define KWS_HAS_SPOTTING 1 /* keywords may start at any step */
#define KWS_HAS_JOINS 1 /* spotted words may follow each other without silence */
#define KWS_HAS_NARROW_TOKENS 0 /* the spotter stores 16-bit scores and 8-bit start steps */
#define KWS_SKIPS_FRAMES 1 /* frames between two steps may be interpolated */
#define KWS_HAS_NODES 1 /* the decoder has graph nodes, for utterances and phrases */
#define KWS_HAS_UTTERANCES 1 /* a whole speech segment is classified as one word or speaker */
#define KWS_HAS_PHRASES 1 /* word sequences are decoded with a grammar */
#define KWS_HAS_WORST_WORD_WEIGHT 1 /* a phrase's worst word has extra weight in its confidence */
#define KWS_HAS_SEMANTICS 1 /* phrases have intents and slots */
#define KWS_HAS_GATE 1 /* a wake-word detector, the gate, may have to fire before each phrase */

/* The capacity for a vocabulary. */
#define KWS_MAX_WORDS 8
#define KWS_MAX_TAGS 0 /* tags of the grammar */
#define KWS_MAX_MIXTURES 64
#define KWS_MAX_STATES 104
#define KWS_MAX_CHAINS 8 /* left-to-right HMMs, each of one pronunciation or of silence */
#define KWS_MAX_NODES 2
#define KWS_MAX_RECORDS 100 /* backtrace entries of the phrase search */
#define KWS_MAX_STORED_STEPS 1 /* of buffered features, with KWS_STORES_SPEECH */
#define KWS_MAX_SLOTS 1 /* named parameters of a phrase's intent */
#define KWS_MAX_GATE_STATES 1 /* HMM states of the wake words */

#endif
