"""The C functions of each pipeline stage, by which the profiler attributes instructions to stages."""

STAGE_FUNCTIONS = {
    "stream": ("harness_feed", "kws_feed", "kws_flush", "input_append_samples", "process_frame", "decode_frame"),
    "endpointing": ("measure_band_levels", "endpointer_process_frame"),
    "window": ("window_prepare_frame", "window_measure_upper_band"),
    "FFT": ("run_first_fft_stage", "run_radix4_stage", "split_real_bins"),
    "beam": (
        "array_compute_powers",
        "balance_channels",
        "correlate_channels",
        "steering_update_direction",
        "beamformer_update_gains",
        "beamformer_combine_channels",
    ),
    "mel and log": ("apply_mel_filters",),
    "denoising": ("denoise_attenuate_bands",),
    "DCT": ("apply_dct",),
    "layers": ("push_history", "encoder_run_step"),
    "scores": ("scorer_begin_step", "scorer_evaluate_gaussian_q5", "scorer_evaluate_mixture_q5"),
    "decoding": (
        "search_run_step",
        "search_end_segment",
        "viterbi_run_step",
        "trellis_run_step",
        "advance_chain",
        "phrase_run_step",
    ),
}
"""The keys are those of `Cost.stages`. An unlisted function is charged to the stage of its caller."""
