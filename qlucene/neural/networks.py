"""Seq2seq and causal models in transformers. Each reads a context once for all its targets."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence
from transformers.activations import NewGELUActivation
from transformers.modeling_outputs import BaseModelOutput

from qlucene.neural.tokens import Ids, Pair, Tokenizer

CONTEXT_TOKENS = {"cpu": 512, "cuda": 8192}
"""In one batch of the encoder. A CPU is fastest while the batch fits its caches."""
TARGET_TOKENS, MOST_TARGETS = 512, 16
"""In one batch of targets. Each token takes a row of logits, and each target a copy of its context."""
TOLERANCE = 1e-3

_Item = TypeVar("_Item")
Scored = dict[Pair, NDArray[np.float64]]
"""The log-probability of each token of the target."""


def _batches(items: Sequence[_Item], length: Callable[[_Item], int], tokens: int) -> Iterator[list[_Item]]:
    """Items of similar lengths, up to about so many tokens with their padding."""
    waiting = sorted(items, key=length, reverse=True)
    while waiting:
        size = min(max(tokens // length(waiting[0]), 1), MOST_TARGETS)
        yield waiting[:size]
        del waiting[:size]


def _target_batches(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    return _batches(pairs, lambda pair: len(pair.target), TARGET_TOKENS)


class Network(ABC):
    """Padding always follows the real tokens, so that it changes none of their positions."""

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer

    @abstractmethod
    def scored(self, pairs: Sequence[Pair]) -> Iterator[Scored]:
        """The pairs, a batch at a time. They should have few contexts, which are held in memory."""

    def _padded(self, rows: Sequence[Ids]) -> torch.Tensor:
        return pad_sequence(list(map(torch.tensor, rows)), batch_first=True).to(self.model.device)

    def _mask(self, rows: Sequence[Ids]) -> torch.Tensor:
        return self._padded([(1,) * len(row) for row in rows])

    def _read(self, pairs: Sequence[Pair], logits: torch.Tensor) -> Scored:
        scored = {}
        for pair, rows in zip(pairs, logits, strict=True):
            chosen = rows[: len(pair.target)].log_softmax(-1).gather(-1, self._padded([pair.target]).T)
            scored[pair] = chosen[:, 0].cpu().numpy().astype(float)
        return scored

    def check(self) -> None:
        """Refuse a model whose scores depend on the batch, or on later tokens as a masked model's do."""
        ids = tuple(token.id for token in self.tokenizer.target(".", "one two three four five six"))
        pairs = [Pair(ids[:4], ids[4:]), Pair(ids[:4], ids[1:3]), Pair(ids[:2], ids[2:])]
        together = {pair: values for batch in self.scored(pairs) for pair, values in batch.items()}
        for pair in pairs:
            (alone,) = self.scored([start := Pair(pair.context, pair.target[:2])])
            if not np.allclose(alone[start], together[pair][:2], rtol=0, atol=TOLERANCE):
                raise ValueError("it does not predict each token from those before it alone")


class Seq2Seq(Network):
    @torch.inference_mode()
    def scored(self, pairs: Sequence[Pair]) -> Iterator[Scored]:
        contexts, states = list(dict.fromkeys(pair.context for pair in pairs)), dict[Ids, torch.Tensor]()
        for rows in _batches(contexts, len, CONTEXT_TOKENS[self.model.device.type]):
            encoded = self.model.get_encoder()(input_ids=self._padded(rows), attention_mask=self._mask(rows))
            states |= {row: each[: len(row)] for row, each in zip(rows, encoded[0], strict=True)}
        for batch in _target_batches(pairs):
            rows, labels = [pair.context for pair in batch], self._padded([pair.target for pair in batch])
            labels[self._mask([pair.target for pair in batch]) == 0] = self.model.config.pad_token_id
            output = self.model(
                encoder_outputs=BaseModelOutput(
                    pad_sequence([states[row] for row in rows], batch_first=True)
                ),
                attention_mask=self._mask(rows),
                decoder_input_ids=self.model.prepare_decoder_input_ids_from_labels(labels),
                use_cache=False,
            )
            yield self._read(batch, output.logits)


class Causal(Network):
    def _logits(self, context: Ids, targets: Sequence[Ids]) -> torch.Tensor:
        if len(targets) == 1:
            whole, length = self._padded([context + targets[0][:-1]]), len(targets[0])
            return self.model(input_ids=whole, use_cache=False, logits_to_keep=length).logits[:, -length:]
        # The context's last token predicts a target's first, so it goes with the targets.
        cache = self.model(input_ids=self._padded([context[:-1]]), use_cache=True, logits_to_keep=1).cache
        if cache is None:
            raise ValueError("it does not predict each token from those before it alone")
        cache.reorder_cache(torch.zeros(len(targets), dtype=torch.long, device=self.model.device))
        rows = self._padded([context[-1:] + target[:-1] for target in targets])
        return self.model(input_ids=rows, cache=cache, use_cache=True).logits

    @torch.inference_mode()
    def scored(self, pairs: Sequence[Pair]) -> Iterator[Scored]:
        by_context: dict[Ids, list[Pair]] = {}
        for pair in pairs:
            by_context.setdefault(pair.context, []).append(pair)
        for context, own in by_context.items():
            for batch in _target_batches(own):
                yield self._read(batch, self._logits(context, [pair.target for pair in batch]))


def _fuse_gelu(model: torch.nn.Module) -> None:
    """transformers computes T5's and GPT-2's activation in eight steps, and torch the same in one."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, NewGELUActivation):
                setattr(parent, name, torch.nn.GELU(approximate="tanh"))


@contextmanager
def _quiet() -> Iterator[None]:
    """Without transformers' notes on loading, and with its bars only on a terminal."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@_quiet()
def open_network(source: str, revision: str, offline: bool) -> Network:
    """In float32, on a GPU if there is one. No code that comes with a model is run."""
    options: dict[str, Any] = {"revision": revision, "local_files_only": offline, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(source, **options)
    tokenizer = Tokenizer(transformers.AutoTokenizer.from_pretrained(source, **options), config)
    seq2seq = config.is_encoder_decoder
    loader = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
    model, loading = loader.from_pretrained(source, dtype=torch.float32, output_loading_info=True, **options)
    if missing := sorted(loading["missing_keys"]):
        raise ValueError(f"it lacks weights of a language model, such as {missing[0]}")
    _fuse_gelu(model)
    model.eval().to("cuda" if torch.cuda.is_available() else "cpu")
    network = (Seq2Seq if seq2seq else Causal)(model, tokenizer)
    network.check()
    return network
