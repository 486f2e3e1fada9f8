"""Formulas and parameters. Nothing here touches the JVM or an index's files."""

from qlucene.models.base import Addition, ExactModel, Model, Statistics
from qlucene.models.baselines import BM25, TfIdf
from qlucene.models.catalogue import named_classes
from qlucene.models.feedback import RM3
from qlucene.models.lucene import LuceneBM25, LuceneDirichlet, LuceneJelinekMercer, LuceneModel
from qlucene.models.smoothing import (
    AbsoluteDiscount,
    Dirichlet,
    JelinekMercer,
    LanguageModel,
    MaximumLikelihood,
    TwoStage,
)
from qlucene.models.spud import SPUD

MODELS = named_classes(__name__, Model)

__all__ = [
    "BM25",
    "MODELS",
    "RM3",
    "SPUD",
    "AbsoluteDiscount",
    "Addition",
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
]
