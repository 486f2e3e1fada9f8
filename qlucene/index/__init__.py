"""The Index: building, opening, searching and reranking, over Lucene and the engine."""
