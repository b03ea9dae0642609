"""The embedding model: finding it, fetching it once, and running it with ONNX Runtime."""

import io
import os
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec import Struct

from recall_tui.core.errors import RecallError
from recall_tui.search.documents import StageProgress
from recall_tui.store.home import Home, offline
from recall_tui.store.settings import Settings

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MOST_TOKENS = 256

_failed_downloads: set[str] = set()


class Model(Struct, frozen=True, dict=True):
    """A sentence encoder on disk. It is loaded when first used."""

    folder: Path
    weights: Path

    @cached_property
    def key(self) -> str:
        """Tells this model's vectors from another's."""
        return f"{self.folder.name}:{self.weights.stat().st_size}"

    def embed(self, texts: Sequence[str]) -> list[bytes]:
        """Signed bytes for each text, of which only the direction means anything."""
        import numpy as np  # slow to load, and a search by words does without it

        try:
            vectors = np.stack([self._embed(text) for text in texts])
        except Exception as error:  # Neither library has an error type of its own to catch.
            reason = str(error).partition("\n")[0]
            raise RecallError(
                f"the embedding model in {self.folder} does not run ({reason}); "
                "delete it to fetch it again, or name another in the setting embeddingModel"
            ) from error
        peaks = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-9)
        return [row.tobytes() for row in np.asarray(np.rint(vectors * 127 / peaks), np.int8)]

    def _embed(self, text: str) -> Any:
        import numpy as np

        # One text at a time: on a CPU batches gain nothing, and with quantised weights they would
        # make a text's vector depend on its companions.
        tokenizer, session = self._runtime
        tokens = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        output = session.run(None, {node.name: inputs[node.name] for node in session.get_inputs()})
        return np.atleast_2d(output[0][0]).mean(axis=0)

    @cached_property
    def _runtime(self) -> tuple[Any, Any]:
        # ONNX Runtime reports its use to Microsoft unless told not to before it starts.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        tokenizer = Tokenizer.from_file(str(self.folder / _TOKENIZER))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MOST_TOKENS)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Half the cores, so that the agent and the screen keep theirs.
        options.intra_op_num_threads = max(1, min(4, (os.cpu_count() or 1) // 2))
        return tokenizer.compile(), onnxruntime.InferenceSession(
            self.weights, options, providers=["CPUExecutionProvider"]
        )


def chosen_model(home: Home, settings: Settings) -> Model | None:
    """The embedding model, if it is wanted, on disk and can be run."""
    name, usable = settings.embedding_model or DEFAULT_MODEL, settings.semantic and has_runtime()
    return local_model(name, home.cache / "models") if usable else None


def fetched_model(home: Home, settings: Settings, progress: StageProgress) -> Model:
    """The chosen model, which is downloaded if need be. A failed download is not tried again."""
    if model := chosen_model(home, settings):
        return model
    name = settings.embedding_model or DEFAULT_MODEL
    if not has_runtime():
        raise RecallError(
            "ONNX Runtime is not installed; if it has a build for this system, "
            "`pip install onnxruntime` adds it"
        )
    if offline():
        raise RecallError(
            f"the model {name} is not here and RECALL_OFFLINE is set; "
            "unset it, or name a folder in the setting embeddingModel"
        )
    if name in _failed_downloads:
        raise RecallError(f"{name} could not be downloaded; `recall-tui index --all` tries again")
    try:
        return download_model(name, home.cache / "models", progress)
    except RecallError:
        _failed_downloads.add(name)
        raise


def has_runtime() -> bool:
    """ONNX Runtime is not installed on systems that it has no build for."""
    return find_spec("onnxruntime") is not None


def local_model(name: str, downloads: Path) -> Model | None:
    """The model in the folder `name`, or the one of that name fetched earlier. Uses no network."""
    for folder in (Path(name).expanduser(), _download_folder(name, downloads)):
        for weights in _WEIGHTS:
            if (folder / weights).is_file() and (folder / _TOKENIZER).is_file():
                return _shared(folder, folder / weights)
    return None


def download_model(name: str, downloads: Path, progress: StageProgress) -> Model:
    """Fetch a model from Hugging Face. A file appears under its name only when it is whole."""
    if not _HUB_NAME.fullmatch(name):
        raise RecallError(
            f"{name} is neither a Hugging Face model nor a folder with {_TOKENIZER} and "
            "model.onnx; correct the setting embeddingModel"
        )
    folder = _download_folder(name, downloads)
    try:
        downloads.mkdir(mode=0o700, parents=True, exist_ok=True)
        return _shared(folder, _fetch(name, folder, progress))
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        raise RecallError(
            f"could not download {name} ({type(error).__name__}); "
            "check the name and the network, or name a folder that holds the model"
        ) from error


def _fetch(name: str, folder: Path, progress: StageProgress) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import logging

    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from tqdm import tqdm

    class Reporter(tqdm):  # type: ignore[misc]
        def __init__(self, *_: object, total: int | None = None, **__: object) -> None:
            super().__init__(total=total, file=io.StringIO())

        def display(self, *_: object, **__: object) -> None:
            progress("download", int(self.n), int(self.total or 0))

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(name, file, local_dir=folder, tqdm_class=Reporter))

    # Its warnings would be drawn over the screen.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    fetch(_TOKENIZER)
    try:
        return fetch(_WEIGHTS[0])
    except RemoteEntryNotFoundError:
        return fetch(_WEIGHTS[1])


def _download_folder(name: str, downloads: Path) -> Path:
    return downloads / re.sub(r"[^\w-]", "-", name)


@lru_cache(maxsize=2)
def _shared(folder: Path, weights: Path) -> Model:
    return Model(folder, weights)
