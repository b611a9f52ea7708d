"""A sentence model, run here through ONNX. Its files are data: no code comes with them."""

import json
import os
import re
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from vault_tools.core.errors import VaultError, warn
from vault_tools.core.wording import one_line
from vault_tools.storage.files import digest_of, read_bytes

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_VARIABLE = "VAULT_TOOLS_EMBEDDINGS"
_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
# Such a name is never a folder, which the vault that one is standing in could supply.
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MODEL_FILES = (
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
)
_TOKENIZER_FILE, _POOLING_FILE = "tokenizer.json", "1_Pooling/config.json"
# A model that finds these alike, as E5 and BGE do, would make every note a hit.
_UNRELATED, _MOST_ALIKE = ("The invoice is due on Friday.", "Penguins huddle to keep warm."), 0.4
# Small sentence models are trained on no more.
_MOST_TOKENS = 256
MOST_CHARS = 8 * _MOST_TOKENS


class Embedder:
    def __init__(self, model: Path, tokenizer: Path, pooling: Path | None) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        weights, options = read_bytes(model, limit=None), onnxruntime.SessionOptions()
        # One short text is too little work to share, and idle threads would spin.
        options.intra_op_num_threads = 1
        self.identity = digest_of(weights)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(tokenizer).compile()
        self._truncation = Truncation(_MOST_TOKENS)
        if pooling and not json.loads(read_bytes(pooling)).get("pooling_mode_mean_tokens", True):
            raise ValueError("it does not pool by the mean of its tokens")
        one, other = map(self, _UNRELATED)
        if (cosine := one @ other) > _MOST_ALIKE:
            raise ValueError(f"it gives unrelated texts a cosine of {cosine:.2f}")
        self.width = len(one)

    def __call__(self, text: str) -> "NDArray[np.float32]":
        """Of length 1. Texts go singly: in a batch, a quantised model lets them sway each other."""
        import numpy as np

        text = text[:MOST_CHARS].encode(errors="replace").decode()
        ids = np.array(
            [self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids]
        )
        ids = ids.astype(np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector = output.mean(axis=0) if output.ndim > 1 else output
        return np.asarray(vector / (np.linalg.norm(vector) or 1), np.float32)


@cache
def embedder_for(name: str) -> Embedder | None:
    """`name` is a folder or a model on Hugging Face. None without the `semantic` extra."""
    if not all(map(find_spec, _LIBRARIES)):
        warn(
            f"{_VARIABLE} is set, but only words are matched without the semantic extra; "
            'run `pip install ".[semantic]"` in a clone'
        )
        return None
    try:
        if _HUB_NAME.fullmatch(name):
            # The network is used only if the hub's own cache lacks the model.
            files = _files(partial(_from_hub, name, True)) or _files(
                partial(_from_hub, name, False)
            )
        else:
            folder = Path(os.path.expanduser(name))
            files = _files(lambda file: folder / file if (folder / file).is_file() else None)
        if not files:
            raise FileNotFoundError(f"it has no ONNX file, or no {_TOKENIZER_FILE}")
        return Embedder(*files)
    except Exception as error:  # The libraries share no narrower class.
        raise VaultError(
            f"cannot use the model {name}: {one_line(str(error), 200)}; set {_VARIABLE} to a name "
            f"such as Xenova/all-MiniLM-L6-v2, or to the full path of a folder with "
            f"{_TOKENIZER_FILE} and model.onnx, or unset it"
        ) from error


def _files(find: Callable[[str], Path | None]) -> tuple[Path, Path, Path | None] | None:
    model = next(filter(None, map(find, _MODEL_FILES)), None)
    tokenizer = model and find(_TOKENIZER_FILE)
    return (model, tokenizer, find(_POOLING_FILE)) if model and tokenizer else None


def _from_hub(name: str, offline: bool, file: str) -> Path | None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(hf_hub_download(name, file, local_files_only=offline))
    except EntryNotFoundError as error:
        # A mirror's plain 404 comes as the cause of an error about the connection.
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if offline or getattr(response, "status_code", None) == 404:
            return None
        raise
