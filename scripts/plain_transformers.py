"""Neural query likelihood as a user of transformers would write it: the benchmark's peer, and the tests'."""

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

IGNORED = -100  # the label that transformers and torch leave out of a loss


class Plain:
    def __init__(self, name: str) -> None:
        self.seq2seq = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
        loader = transformers.AutoModelForSeq2SeqLM if self.seq2seq else transformers.AutoModelForCausalLM
        self.model = loader.from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def _example(self, query: str, document: str) -> tuple[list[int], list[int]]:
        """The input and its labels. The document is cut to fit."""
        tokenizer, end = self.tokenizer, [self.tokenizer.eos_token_id]
        start, rest, target = tokenizer(
            [f"Passage: {document}", " Please write a question based on this passage.", f" {query}"],
            add_special_tokens=False,
            verbose=False,
        )["input_ids"]
        rest += end if self.seq2seq else target + end
        ids = start[: tokenizer.model_max_length - len(rest)] + rest
        return ids, [IGNORED] * (0 if self.seq2seq else len(ids) - len(target) - 1) + target + end

    @torch.inference_mode()
    def scores(self, pairs: list[tuple[str, str]], batch: int = 1) -> list[float]:
        """For each query and document, in batches of the order given."""
        scores = []
        for first in range(0, len(pairs), batch):
            inputs, targets = zip(
                *(self._example(*pair) for pair in pairs[first : first + batch]), strict=True
            )
            ids, mask, labels = (
                pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=padding)
                for rows, padding in (
                    (inputs, 0),
                    ([[1] * len(row) for row in inputs], 0),
                    (targets, IGNORED),
                )
            )
            if self.seq2seq:
                logits = self.model(input_ids=ids, attention_mask=mask, labels=labels).logits
            else:
                logits, labels = self.model(input_ids=ids, attention_mask=mask).logits[:, :-1], labels[:, 1:]
            for rows, own in zip(logits, labels, strict=True):
                scores.append(-torch.nn.functional.cross_entropy(rows, own, reduction="sum").item())
        return scores
