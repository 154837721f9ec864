"""Vectors from a pretrained text encoder. Only its safetensors weights are read, and none of its own code is run."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from dpgm.devices import choose_device, watching_memory
from dpgm.errors import InputError
from dpgm.parallel import Workers, slices

_TOKENS_IN_BATCH, _TOKENS_ON_A_GPU = 1024, 8192
# A text is cut to this many characters a token before it is tokenised, which is far more than tokens have.
_CHARACTERS_PER_TOKEN = 16
_TEXTS_AT_ONCE = 20_000
# torch's threads and the library's logging belong to the process, so encoders in different threads take turns.
_TURN = threading.RLock()


class Encoder:
    """A transformer in a folder, as Hugging Face's libraries save it."""

    def __init__(self, folder: Path, name: str, device: str = "cpu") -> None:
        self._device = choose_device(device)
        safely: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        # Where the processor has this type it is about twice as fast, and hardly moves a vector.
        has_bfloat16 = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_bf16")
        dtype = torch.bfloat16 if has_bfloat16 and self._device.type == "cpu" else torch.float32
        # Left to the model's own settings, the attention could be code from the hub.
        weights: dict[str, Any] = {"use_safetensors": True, "attn_implementation": "eager", "dtype": dtype}
        try:
            with _alone():
                self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
                self._network, loaded = transformers.AutoModel.from_pretrained(
                    folder, output_loading_info=True, **weights, **safely
                )
            pooling = folder / "1_Pooling" / "config.json"
            settings = json.loads(pooling.read_bytes()) if pooling.is_file() else {}
        except Exception as error:  # The library has no error of its own.
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            raise InputError(
                f"Cannot load the encoder {name} ({cause}).\n"
                "It needs config.json, a tokenizer and safetensors weights, and no code of its own."
            ) from error
        # The library would go on with random weights, or with a tokenizer that knows no word.
        if any("pooler" not in key for key in loaded["missing_keys"]):
            raise InputError(f"The encoder {name} lacks some of its weights. Copy or download it again.")
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise InputError(f"The encoder {name} lacks its tokenizer. Copy or download it again.")
        if self._network.main_input_name != "input_ids":
            raise InputError(f"{name} is not an encoder of texts. Name a model for sentence embeddings.")
        if self._network.config.is_encoder_decoder:
            self._network = self._network.get_encoder()
        with watching_memory(self._device):
            self._network.to(self._device)
        self._uses_first_token = bool(settings.get("pooling_mode_cls_token")) or settings.get("pooling_mode") == "cls"

    def encode(self, texts: Sequence[str], max_tokens: int, workers: Workers) -> np.ndarray:
        """Return a vector for the opening of each text: zeros if the encoder knows under half of its tokens."""
        limit = min(max_tokens, getattr(self._network.config, "max_position_embeddings", max_tokens + 2) - 2)
        with _alone(), watching_memory(self._device):
            return np.vstack([self._encode(texts[part], limit, workers) for part in slices(len(texts), _TEXTS_AT_ONCE)])

    def _encode(self, texts: Sequence[str], max_tokens: int, workers: Workers) -> np.ndarray:
        openings = [text[: _CHARACTERS_PER_TOKEN * max_tokens].encode(errors="replace").decode() for text in texts]
        tokens = self._tokenizer(openings, truncation=True, max_length=max_tokens)["input_ids"]
        lengths = np.array([len(ids) for ids in tokens])
        unknown = np.array([ids.count(self._tokenizer.unk_token_id) for ids in tokens])
        is_known = 2 * unknown < lengths - self._tokenizer.num_special_tokens_to_add()

        # Texts of one length need no padding. The batches depend on the texts alone, and each runs on one thread.
        batches, is_gpu = [], self._device.type != "cpu"
        n_tokens = _TOKENS_ON_A_GPU if is_gpu else _TOKENS_IN_BATCH
        for length in np.unique(lengths[is_known]).tolist():
            rows = np.flatnonzero(is_known & (lengths == length))
            batches += [rows[part] for part in slices(len(rows), max(1, n_tokens // length))]
        vectors = np.zeros((len(texts), self._network.config.hidden_size), np.float32)

        def run(rows: np.ndarray) -> None:
            ids = torch.tensor([tokens[row] for row in rows.tolist()], device=self._device)
            with torch.inference_mode():
                states = self._network(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state.float()
                vectors[rows] = (states[:, 0] if self._uses_first_token else states.mean(dim=1)).cpu().numpy()

        list((map if is_gpu else workers.map)(run, batches))
        return vectors


@contextmanager
def _alone() -> Iterator[None]:
    """Hold torch to one thread for each of ours, and the library to silence."""
    log = transformers.logging
    with _TURN:
        n_threads, verbosity, has_bars = torch.get_num_threads(), log.get_verbosity(), log.is_progress_bar_enabled()
        torch.set_num_threads(1)
        log.set_verbosity_error()
        log.disable_progress_bar()
        try:
            yield
        finally:
            torch.set_num_threads(n_threads)
            log.set_verbosity(verbosity)
            if has_bars:
                log.enable_progress_bar()
