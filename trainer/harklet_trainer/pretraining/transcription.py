"""Model-labelled transcripts of English speech from Whisper. Only this step needs PyTorch and transformers."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

WHISPER_MODEL = "openai/whisper-small"
WINDOW_SAMPLES, MAX_TOKENS = 480_000, 64
MIN_WORD_COUNT = 2
"""A clip of one word is probably from Common Voice's collection of digits and commands, which must remain unseen."""


class Transcriber:
    """Greedy decoding of whole batches with a transformers `model` and `processor`. It is faster than `generate`."""

    def __init__(self, model: Any, processor: Any, suppressed_tokens: Sequence[int]) -> None:
        self._model, self._processor = model, processor
        get_ids = processor.tokenizer.convert_tokens_to_ids
        self._prompt = get_ids(["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"])
        self._end = get_ids("<|endoftext|>")
        self._suppressed = torch.tensor([token for token in suppressed_tokens if token < self._end]).to(model.device)
        self._mel_filters = torch.tensor(processor.feature_extractor.mel_filters).float().to(model.device)

    def _compute_log_mel(self, clips: Sequence[NDArray[np.int16]]) -> Any:
        batch = np.zeros((len(clips), max(map(len, clips))), np.int16)
        for row, clip in zip(batch, clips, strict=True):
            row[: len(clip)] = clip
        audio = torch.as_tensor(batch, device=self._model.device) / 32768
        audio = torch.nn.functional.pad(audio, (0, WINDOW_SAMPLES - audio.shape[1]))
        window = torch.hann_window(400, device=audio.device)
        power = torch.stft(audio, 400, 160, window=window, return_complex=True)[..., :-1].abs().square()
        log_mel = (self._mel_filters.T @ power).clamp(min=1e-10).log10()
        return ((torch.maximum(log_mel, log_mel.amax((1, 2), keepdim=True) - 8) + 4) / 4).to(self._model.dtype)

    def transcribe_clips(self, clips: Sequence[NDArray[np.int16]]) -> list[str]:
        """Return the text of each 16 kHz clip. It is empty if it has too few words, or if decoding doesn't end."""
        with torch.inference_mode():
            encoded = self._model.model.encoder(self._compute_log_mel(clips))
            tokens = torch.tensor(self._prompt, device=self._model.device).expand(len(clips), -1)
            is_done = torch.zeros_like(tokens[:, :1], dtype=torch.bool)
            outputs: list[Any] = []
            cache = None
            while len(outputs) < MAX_TOKENS and is_done.float().mean() < 0.985:
                step = self._model(
                    encoder_outputs=encoded, decoder_input_ids=tokens, past_key_values=cache, use_cache=True
                )
                logits, cache = step.logits[:, -1, : self._end + 1], step.past_key_values
                best = logits.index_fill(1, self._suppressed, -1e4).argmax(-1, keepdim=True)
                tokens = torch.where(is_done, self._end, best)
                is_done |= tokens == self._end
                outputs.append(tokens)
            finished = torch.where(is_done, torch.cat(outputs, 1), self._end).tolist()
        words = [text.split() for text in self._processor.batch_decode(finished, skip_special_tokens=True)]
        return [" ".join(text) if len(text) >= MIN_WORD_COUNT else "" for text in words]


@cache
def load_transcriber() -> Transcriber:
    """Return WHISPER_MODEL from the model hub, on a GPU if there is one."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER_MODEL).eval()
    processor = transformers.AutoProcessor.from_pretrained(WHISPER_MODEL)
    model = model.half().cuda() if torch.cuda.is_available() else model
    return Transcriber(model, processor, model.generation_config.suppress_tokens)
