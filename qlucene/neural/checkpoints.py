"""Which weights a model's name stands for, and their loading."""

import hashlib
import os
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import xxhash

from qlucene.errors import QluceneError, optional_module
from qlucene.storage import file_states, note_input

if TYPE_CHECKING:
    from qlucene.neural.networks import Network

EXTRA = "neural"
_CONFIG = "config.json"


class Checkpoint(NamedTuple):
    source: str
    """A folder, or a name on the Hugging Face Hub."""
    revision: str
    """A checksum of the folder's files, or the Hub's commit."""
    offline: bool = False


def find_checkpoint(name: str, working_folder: Path = Path()) -> Checkpoint:
    """`name` is a folder or else a name on the Hub, where `NAME@REVISION` chooses a commit, tag or branch."""
    optional_module("transformers", EXTRA)
    optional_module("torch", EXTRA)
    if not os.path.isdir(folder := working_folder / os.path.expanduser(name)):
        return _on_hub(name)
    if not (folder / _CONFIG).is_file():
        raise QluceneError(f"neural: the folder {name} has no {_CONFIG}; name one that save_pretrained wrote")
    note_input(folder)
    return _in_folder(folder.resolve(), tuple(file_states(sorted(folder.resolve().iterdir())).items()))


@cache
def _in_folder(folder: Path, states: tuple[tuple[Path, object], ...]) -> Checkpoint:
    digest: Any = xxhash.xxh3_128()
    for file, _ in states:
        digest.update(os.fsencode(f"\0{file.name}\0"))
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return Checkpoint(str(folder), digest.hexdigest())


@cache
def _on_hub(name: str) -> Checkpoint:
    """Asked once, so that a process keeps to one revision. With no network, it is the one last fetched."""
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    repository, _, wanted = name.partition("@")
    revision, offline = wanted or None, False
    try:  # one request; left to themselves, the downloads would each retry for half a minute
        get_hf_file_metadata(hf_hub_url(repository, _CONFIG, revision=revision))
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        raise QluceneError(
            f"neural: {name!r} is no folder, and {constants.ENDPOINT} gave no model of that name; check its "
            f"spelling and, for a gated model, `hf auth login` ({_first_line(error)})"
        ) from error
    except (errors.HTTPError, errors.OfflineModeIsEnabled):
        offline = True
    try:
        config = hf_hub_download(repository, _CONFIG, revision=revision, local_files_only=offline)
    except errors.LocalEntryNotFoundError as error:
        raise QluceneError(
            f"neural: {name} is no folder and has not been downloaded, and {constants.ENDPOINT} cannot be "
            "reached; connect and unset HF_HUB_OFFLINE, or give a model's folder as model=FOLDER"
        ) from error
    return Checkpoint(repository, Path(config).parent.name, offline)  # a commit names its folder in the cache


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@lru_cache(maxsize=1)
def load(checkpoint: Checkpoint) -> "Network":
    """The last network stays in memory."""
    from qlucene.neural.networks import open_network

    try:
        return open_network(*checkpoint)
    except Exception as error:  # transformers raises many kinds, for missing, damaged and unsuitable files
        raise QluceneError(f"neural: cannot use {checkpoint.source}: {_first_line(error)}") from error
