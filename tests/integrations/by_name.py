"""Run by test_prebuilt.py: `qlucene` commands against a stand-in for Pyserini's hosts.

Takes the stand-in's address, then the commands. Pyserini has its catalogue in its code up to 2.3. From 2.4
it fetches it, on import too, so every address is first turned into a path on the stand-in.
"""

import json
import sys
import urllib.request

import qlucene
from qlucene.cli import main

server, *commands = sys.argv[1:]
urlopen = urllib.request.urlopen


def on_loopback(address, *arguments, **options):
    return urlopen(server + getattr(address, "full_url", address).partition("://")[2], *arguments, **options)


urllib.request.urlopen = on_loopback
qlucene.start_jvm()

from pyserini.prebuilt_index_info import TF_INDEX_INFO  # noqa: E402

if isinstance(TF_INDEX_INFO, dict):
    TF_INDEX_INFO.update({entry["name"]: entry for entry in json.load(urlopen(server + "inverted.json"))})

for command in commands:
    sys.argv = ["qlucene", *command.split()]
    try:
        main()
    except SystemExit as end:
        print(f"[{end.code}]", flush=True)
print(qlucene.Searcher.from_prebuilt_index("msmarco-v1-passage").model)
