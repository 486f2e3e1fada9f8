"""The only code that touches the JVM.

`runtime` starts it, `handles` composes loops that run inside it, and `jobs` runs those on its threads. Each
other module does one task with Lucene or Anserini, and takes and returns Python values where it can.
"""
