"""Prompts and queries as a model's tokens."""

from typing import Any, NamedTuple

from qlucene import limits
from qlucene.errors import QluceneError

PLACEHOLDER = "{document}"

Ids = tuple[int, ...]


class Pair(NamedTuple):
    context: Ids
    target: Ids


class Token(NamedTuple):
    id: int
    start: int
    stop: int
    """Its place in the text. A mark that the model's tokenizer adds takes up none."""


class Tokenizer:
    """Makes a context, which is the prompt with a document in it, and a target, which is a query."""

    def __init__(self, tokenizer: Any, config: Any) -> None:
        if not tokenizer.is_fast or tokenizer.eos_token_id is None:
            raise ValueError("its tokenizer must be a fast one, and have an end mark")
        self._tokenizer, self._causal = tokenizer, not config.is_encoder_decoder
        self._special = {
            number: token.content
            for number, token in tokenizer.added_tokens_decoder.items()
            if token.special and number != tokenizer.unk_token_id
        }
        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._positions = min(positions or limits.NEURAL_TOKENS, limits.NEURAL_TOKENS)
        self._window = min(self._positions, tokenizer.model_max_length)

    def _tokens(self, text: str, marks: bool) -> list[Token]:
        """Text that spells a special token stays text."""
        found = self._tokenizer(
            text.encode(errors="replace").decode(),
            add_special_tokens=marks,
            split_special_tokens=True,
            return_offsets_mapping=True,
            verbose=False,
        )
        tokens, pieces_of = [], self._tokenizer.backend_tokenizer.model.tokenize
        for number, (start, stop) in zip(found["input_ids"], found["offset_mapping"], strict=True):
            if start < stop and (word := self._special.get(number)):
                # T5's vocabulary has them as ordinary pieces too, which `split_special_tokens` leaves whole.
                tokens += [Token(each.id, start, stop) for each in pieces_of(word[0]) + pieces_of(word[1:])]
            else:
                tokens.append(Token(number, start, stop))
        return tokens

    def target(self, prompt: str, query: str) -> list[Token]:
        """The query and the end mark. For a causal model it continues the prompt, after white space."""
        if not self._causal:
            return self._tokens(query, marks=True)
        # Tokenizers treat the start of a text apart, so the query gets a full stop before it for a moment.
        before = "" if prompt[-1].isspace() else ". "
        tokens = self._tokens(before + query, marks=False)[bool(before) :]
        shifted = [Token(id, max(start - len(before), 0), stop - len(before)) for id, start, stop in tokens]
        return [*shifted, Token(self._tokenizer.eos_token_id, 0, 0)]

    def context(self, prompt: str, document: str) -> tuple[Ids, Ids, Ids]:
        """The tokens before the document, its own, and those after it."""
        before, _, after = prompt.partition(PLACEHOLDER)
        tokens = self._tokens(before + document + after, marks=True)
        while self._causal and tokens and tokens[-1] == (self._tokenizer.eos_token_id, 0, 0):
            tokens.pop()  # the text goes on
        ids, first, last = tuple(token.id for token in tokens), len(before), len(before) + len(document)
        own = [place for place, token in enumerate(tokens) if first < token.stop <= last] or [0, -1]
        return ids[: own[0]], ids[own[0] : own[-1] + 1], ids[own[-1] + 1 :]

    def room(self, prompt_tokens: int, target_tokens: int) -> int:
        """How many of a document's tokens fit."""
        room = self._window - prompt_tokens - (target_tokens if self._causal else 0)
        if room < 1 or target_tokens > self._positions:
            raise QluceneError(
                f"the prompt's {prompt_tokens:,} tokens and the query's {target_tokens:,} leave no room for "
                f"a document in a model that reads {self._window:,}; shorten them, or choose another model"
            )
        return room

    def spelling(self, token: Token) -> str:
        return self._tokenizer.convert_ids_to_tokens(token.id)
