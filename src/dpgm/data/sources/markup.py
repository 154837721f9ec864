"""The text of HTML, TEI and OpenDocument files, and of cells in which some HTML was left."""

import html
import re
from html.entities import html5
from typing import Any

from dpgm.data.sources import limits
from dpgm.data.sources.content import Content, damaged, read_member

# Elements that may stand inside a word. Any other one separates words.
_INLINE = frozenset(
    "a abbr b big code em font i ins mark s small span strike strong sub sup tt u wbr "  # noqa: SIM905
    "add c choice corr damage ex expan g hi orig reg seg sic supplied unclear".split()
)
_UNCLOSED = frozenset({"br", "hr", "img", "p", "li", "wbr"})
_TAG = re.compile(
    r"""</?([a-zA-Z][\w:-]*+)((?>\s++[\w:-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++))?)*+\s*+/?)>"""
)
_END_TAG = re.compile(r"</([a-zA-Z][\w:-]*+)\s*+>")
_HIDDEN = re.compile(r"<(script|style)\b[^<>]*+>.*?(</\1\s*>|\Z)|<!--.*?(-->|\Z)|<!doctype [^<>]*+(>)", re.I | re.S)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z]\w{1,30});")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def strip_markup(text: str) -> str:
    """Remove the tags and decode the entities in a cell, which may as well be plain text with <, > and &.

    An HTML parser would swallow the rest of "if a<b then". So a tag goes only if it is plainly one: it is
    closed somewhere, has a quoted attribute, or is one of the few that are seldom closed, such as <br>.
    """
    if "<" in text:
        closed = _UNCLOSED.union(name.lower() for name in _END_TAG.findall(text))

        def replace(tag: re.Match[str]) -> str:
            name, rest = tag[1].lower(), tag[2].strip()
            is_tag = (name in closed and (not rest or "=" in rest)) or rest == "/" or re.search("=[\"']", rest)
            return tag[0] if not is_tag else "" if name in _INLINE else "\n"

        text = _HIDDEN.sub(lambda found: " " if any(found.groups()[1:]) else found[0], text)
        text = _TAG.sub(replace, text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: _unescape(entity[0]), text)
    return _COLOUR.sub("", text) if "\x1b" in text else text


def _unescape(entity: str) -> str:
    # html.unescape alone would read "&notes;" as "¬es;".
    return html.unescape(entity) if entity[1] == "#" else html5.get(entity[1:], entity)


def read_html(content: Content) -> dict[str, str]:
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(content.open().read().encode(), parser)
    if any("depth" in error.message for error in parser.error_log):
        raise limits.too_deep(content.name, limits.MARKUP_DEPTH)
    if root is None:
        return {"text": ""}
    title = root.findtext("head/title")
    etree.strip_elements(root, "head", "script", "style", "template", "noscript", "nav", "svg", with_tail=False)
    return {"text": _flow(root), **({"title": title} if title else {})}


def _parse_xml(content: Content) -> Any:
    from lxml import etree

    # Entities are not expanded, so a file can neither swell nor draw in other files.
    parser = etree.XMLParser(
        encoding="utf-8", huge_tree=True, resolve_entities=False, remove_comments=True, remove_pis=True
    )
    try:
        return etree.fromstring(content.open().read().lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        if "depth" in str(error):
            raise limits.too_deep(content.name, limits.MARKUP_DEPTH) from None
        raise damaged(content.name, error) from error


def read_opendocument(content: Content) -> dict[str, str]:
    from lxml import etree

    member = Content(content.name, read_member(content.open_zip(), "content.xml", content.name), content.job)
    member.encoding = "utf-8"
    root = _parse_xml(member)
    for space in root.iter("{*}s"):
        space.text = " "
    etree.strip_elements(root, "{*}tracked-changes", "{*}annotation", "{*}note", with_tail=False)
    return {"text": _flow(root)}


def read_xml(content: Content) -> dict[str, str]:
    """Read any XML's text; from TEI, the edited reading without the header, which gives title, author and date."""
    from lxml import etree

    root = _parse_xml(content)
    fields: dict[str, str] = {}
    if (header := root.find("{*}teiHeader")) is not None:
        paths = {
            "title": ["titleStmt//{*}title"],
            "author": ["titleStmt//{*}author"],
            "date": ["creation//{*}date", "correspAction//{*}date", "sourceDesc//{*}date"],
        }
        for name, choices in paths.items():
            for found in (element for path in choices for element in header.iterfind(".//{*}" + path)):
                fields.setdefault(name, found.get("when") or " ".join("".join(found.itertext()).split()))
        for choice in list(root.iter("{*}choice")):
            for old in [child for child in choice if _name(child) in ("sic", "orig", "abbr")][: len(choice) - 1]:
                choice.remove(old)
        etree.strip_elements(root, "{*}teiHeader", "{*}fw", "{*}del", with_tail=False)
    return {"text": _flow(root), **fields}


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _flow(root: Any) -> str:
    """Return the text under an element, with a blank line between paragraphs."""
    from lxml import etree

    pieces: list[str] = []
    joins = False
    for event, element in etree.iterwalk(root, events=("start", "end")):
        name, text = _name(element), (element.text if event == "start" else element.tail) or ""
        if element.tag is etree.Entity:
            text = _unescape(text) if event == "start" else text
        elif element.get("break") == "no":  # TEI's mark of a word that goes on in the next line
            pieces[-1:], joins = ["".join(pieces[-1:]).rstrip().rstrip("-¬\xad")], True
        elif name not in _INLINE:
            pieces.append("\n" if re.fullmatch(r"p|div\d?|h\d?|head|lg|sp|blockquote", name) else " ")
            pieces.append("\n" if name in ("br", "lb", "l", "li", "tr") and event == "start" else "")
        if text := text.lstrip() if joins else text:
            pieces.append(text.replace("\n", " "))  # the source's own line ends are only spaces
            joins = False
    lines = (" ".join(line.split()) for line in "".join(pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
