"""Exact ranking on a snapshot of the index. Nothing here touches the JVM."""
