"""Records in markup: TREC's SGML documents and topics, Web-track XML and HTML pages."""

import html
import re
from collections.abc import Iterator, Sequence

from qlucene.formats.fields import QUERIES, TOPIC_IDS, Record, find_keys
from qlucene.formats.files import File

_TAG = re.compile(r"<(/?)([A-Za-z][\w.:-]*+)(?:\s[^<>]*+)?/?>")
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->|<!\[CDATA\[|\]\]>", re.DOTALL)
_ENTITY = re.compile(r"&#?\w{1,32};")
_TIPSTER_ENTITIES = {"&hyph;": "-", "&blank;": " "}
_BOOKKEEPING = ("docno", "docid", "docoldno", "fileid", "profile", "parent")
_ID_ATTRIBUTE = re.compile(
    r"""\s(?:id|docno|num|number|no|qid|(?:topic|query)[-_]?id)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""",
    re.IGNORECASE,
)
_TOPIC_LABELS = {
    "num": "number",
    "title": "topic",
    "desc": "description",
    "narr": "narrative",
    "smry": "summary",
    "dom": "domain",
    "con": r"concepts?(\(s\))?",
    "def": r"definitions?(\(s\))?",
}
_TOPIC_TAGS = {*_TOPIC_LABELS, "query", "question", "description", "narrative", "subtopic", "text"}
_TOPIC_RECORD = re.compile(r"<(doc|top|topic|query|question|row)[\s>]", re.IGNORECASE)
_INLINE = frozenset(
    "a abbr acronym b bdi bdo big cite code dfn em font i kbd label mark q s samp small span strike strong "  # noqa: SIM905
    "sub sup time tt u var wbr".split()
)


def _text_in(elements: re.Pattern[str], body: str) -> str:
    return _sgml_text("\n".join(found[2] for found in elements.finditer(body)))


def trec_documents(
    file: File, tags: Sequence[str] = (), apart: Sequence[str] = ()
) -> Iterator[tuple[int, Record]]:
    """`<DOC>` records. The text is that of `tags`, or else all but the bookkeeping and the crawl header."""
    wanted, fields = _elements(tags or _BOOKKEEPING), {tag: _elements([tag]) for tag in apart}
    docnos, crawl_header = _elements(["docno"]), re.compile("</dochdr>", re.IGNORECASE)
    for line, attributes, body in _records(file, "doc"):
        docno = found[2] if (found := docnos.search(body)) else _id_attribute(attributes)
        if docno is None:
            raise file.error(line, "this <DOC> has no <DOCNO>...</DOCNO>")
        if tags:
            text = _text_in(wanted, body)
        elif page := crawl_header.search(body):
            text = html_text(body[page.end() :])
        else:
            text = _sgml_text(wanted.sub(" ", body))
        own = {tag: _text_in(elements, body) for tag, elements in fields.items()}
        yield line, {**own, "id": docno, "contents" if apart else "text": text}


def topic_tag(file: File) -> str | None:
    """The name of the elements that are topics, if this is markup that holds any."""
    starts_with_tag = not file.is_parquet and re.match(r"(\s*+#.*+)*+\s*+<", file.head)
    found = starts_with_tag and _TOPIC_RECORD.search(_COMMENT.sub("", file.head))
    return found[1] if found and found[1].lower() != "doc" else None


def trec_topics(file: File, element: str) -> Iterator[tuple[int, Record]]:
    """Records whose fields, closed or not, go by the names of their tags. Text in no field is `text`."""
    for line, attributes, body in _records(file, element):
        body = _COMMENT.sub("", body)
        fields: dict[str, list[str]] = {}
        name, start = "", 0
        for tag in _TAG.finditer(body + "\n<end>"):
            found = re.sub(r"^[a-z]{1,2}-", "", tag[2].lower())  # CLEF's <EN-title>
            opens_line = not body[max(tag.start() - 9, 0) : tag.start()].rpartition("\n")[2].strip()
            between = not name and not body[start : tag.start()].strip()
            if found == name or found in _TOPIC_TAGS or opens_line or between or tag.start() > len(body):
                text = _unescaped(body[start : tag.start()]).strip()
                if label := _TOPIC_LABELS.get(name):
                    text = re.sub(rf"(?i)^{label}\s*:", "", text)
                fields.setdefault(name, []).append(text)
                name, start = "" if tag[1] else found, tag.end()
        record = {name: "\n".join(texts) for name, texts in fields.items()}
        loose, ids = record.pop("").strip(), find_keys(record, ("num", *TOPIC_IDS, "id", "identifier", "no"))
        qid = (record.pop(ids[0]) if ids else None) or _id_attribute(attributes)
        if loose and not find_keys(record, QUERIES):
            record["text"] = loose
        yield line, {**record, "id": qid}


def html_text(page: str) -> str:
    """The words that a browser shows, with the title, as Anserini takes them through Jsoup."""
    from lxml import etree

    parser = etree.HTMLParser(target=_Words(), encoding="utf-8", huge_tree=True)
    return etree.fromstring(page.encode(errors="replace") + b" ", parser)


class _Words:
    """Collects text from lxml's events. An inline tag does not part words."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.hidden = False

    def start(self, tag: str, attributes: object) -> None:
        self.end(tag)
        self.hidden = tag in ("script", "style")

    def end(self, tag: str) -> None:
        self.hidden = False
        if tag not in _INLINE:
            self.pieces.append(" ")

    def data(self, text: str) -> None:
        if not self.hidden:
            self.pieces.append(text)

    def close(self) -> str:
        return " ".join("".join(self.pieces).split())


def _records(file: File, name: str) -> Iterator[tuple[int, str, str]]:
    """The line, attributes and content of each element of this name."""
    opening = re.compile(rf"<({name})(\s[^<>]*+)?>", re.IGNORECASE)
    closing = re.compile(rf"</{name}\s{{0,9}}>", re.IGNORECASE)
    text, line = "", 1
    for block in file.blocks():
        searched, start = max(len(text) - 20, 0), 0
        text += block
        for end in closing.finditer(text, searched):
            tag = opening.search(text, start, end.start())
            first = line + text.count("\n", start, (tag or end).start())
            if not tag:
                raise file.error(first, f"{end[0]} closes nothing; the start of its record is missing")
            if opening.search(text, tag.end(), end.start()):
                raise file.error(first, f"this <{tag[1]}> is not closed before the next")
            yield first, tag[2] or "", text[tag.end() : end.start()]
            line, start = line + text.count("\n", start, end.end()), end.end()
        text = text[start:]
        file.check_size(line, len(text))
    if tag := opening.search(text):
        line += text.count("\n", 0, tag.start())
        raise file.error(line, f"this <{tag[1]}> is not closed; is the file cut short?")


def _elements(names: Sequence[str]) -> re.Pattern[str]:
    choice = "|".join(map(re.escape, names))
    return re.compile(rf"<({choice})(?:\s[^<>]*+)?>((?:[^<]++|<(?!/?\1[\s>]))*+)</\1\s*>", re.IGNORECASE)


def _id_attribute(attributes: str) -> str | None:
    found = _ID_ATTRIBUTE.search(attributes)
    return _unescaped("".join(found.groups(""))) if found else None


def _sgml_text(body: str) -> str:
    return _unescaped(_TAG.sub(" ", _COMMENT.sub(" ", body))).strip()


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda found: _TIPSTER_ENTITIES.get(found[0]) or html.unescape(found[0]), text)
