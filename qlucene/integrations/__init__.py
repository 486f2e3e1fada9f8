"""qlucene inside Pyserini scripts."""
