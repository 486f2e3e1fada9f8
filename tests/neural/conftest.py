"""The slow tests here need the `neural` extra, and some of them the Hugging Face Hub."""

import functools
import logging

import pytest

import qlucene
from qlucene.formats.datasets.loading import SAMPLE


@pytest.fixture(autouse=True)
def no_kept_scores(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("QLUCENE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "qlucene")


@pytest.fixture(scope="session")
def transformers():
    pytest.importorskip("torch").set_num_threads(1)
    return pytest.importorskip("transformers")


@pytest.fixture(scope="session")
def plain(transformers):
    from scripts.plain_transformers import Plain

    return functools.cache(Plain)


@pytest.fixture(scope="session")
def tiny(transformers, tmp_path_factory):
    """`tiny(kind)`: the folder of a small model with random weights, which reads 96 tokens."""
    import tokenizers
    import torch

    words = tokenizers.ByteLevelBPETokenizer()
    texts = [document.text for document in qlucene.read_documents(SAMPLE / "corpus.jsonl")]
    words.train_from_iterator(texts, vocab_size=1000, special_tokens=["<pad>", "</s>"], show_progress=False)
    shared = {"vocab_size": 1000, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1}
    layers = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    layers |= {"initializer_range": 0.3}
    sizes = {
        "t5": {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2},
        "bart": {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "init_std": 0.3},
        "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 96, "initializer_range": 0.3},
        "mistral": layers | {"num_key_value_heads": 1, "sliding_window": 8},
        "bert": layers,
    }

    @functools.cache
    def make(kind, seed=0):
        torch.manual_seed(seed)
        config = transformers.AutoConfig.for_model(kind, decoder_start_token_id=0, **shared, **sizes[kind])
        backend = tokenizers.Tokenizer.from_str(words.to_str())
        loader = transformers.AutoModelForMaskedLM if kind == "bert" else transformers.AutoModelForCausalLM
        if config.is_encoder_decoder:
            loader = transformers.AutoModelForSeq2SeqLM
            backend.normalizer = tokenizers.normalizers.Strip(left=False)
            backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
            backend.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
        folder = tmp_path_factory.mktemp(kind)
        loader.from_config(config).save_pretrained(folder)
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=backend, eos_token="</s>", pad_token="<pad>", model_max_length=96
        ).save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture
def computed(monkeypatch):
    """Every query and document that goes to a network."""
    from qlucene.neural.likelihood import Likelihood

    seen, original = [], Likelihood._computed

    def counting(self, group):
        for batch in original(self, group):
            seen.extend(batch)
            yield batch

    monkeypatch.setattr(Likelihood, "_computed", counting)
    return seen
