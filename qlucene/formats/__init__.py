"""Readers and writers of documents, topics, judgments, runs and datasets. No JVM and no Numba."""
