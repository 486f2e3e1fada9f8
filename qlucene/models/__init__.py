"""Formulas and parameters. Nothing here touches the JVM or a file."""

from qlucene.models.base import RM3, ExactModel, Model, Statistics
from qlucene.models.baselines import BM25, TfIdf
from qlucene.models.lucene import LuceneBM25, LuceneDirichlet, LuceneJelinekMercer, LuceneModel
from qlucene.models.smoothing import (
    AbsoluteDiscount,
    Dirichlet,
    JelinekMercer,
    LanguageModel,
    MaximumLikelihood,
    TwoStage,
)
from qlucene.models.spec import MODELS, parse_model

__all__ = [
    "BM25",
    "MODELS",
    "RM3",
    "AbsoluteDiscount",
    "Dirichlet",
    "ExactModel",
    "JelinekMercer",
    "LanguageModel",
    "LuceneBM25",
    "LuceneDirichlet",
    "LuceneJelinekMercer",
    "LuceneModel",
    "MaximumLikelihood",
    "Model",
    "Statistics",
    "TfIdf",
    "TwoStage",
    "parse_model",
]
