"""Files that are one document each: text, Markdown, HTML, TEI, e-mail, Word, OpenDocument, RTF and PDF."""

import io
import re
from collections.abc import Callable
from contextlib import closing
from importlib import import_module
from types import ModuleType

from dpgm.data.sources import limits
from dpgm.data.sources.content import Content, damaged
from dpgm.data.sources.markup import read_html, read_opendocument, read_xml, strip_markup
from dpgm.data.sources.table import tidy
from dpgm.errors import InputError

MARKUP_START = r"(?i)\s*<(!doctype html|html|\?xml|TEI)\b"
_WORD_XML = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


class MissingExtraError(InputError):
    """A library of an extra is not installed. The fault is not the file's, so it stops the run."""


def read_document(content: Content) -> dict[str, str]:
    """Return a file's "text", and whatever else it says of itself, such as its "title"."""
    if (read := _reader(content)) is not _read_text:
        content.whole(3, "Split it into parts.")
    fields = read(content)
    if len(fields["text"]) > limits.DOCUMENT_CHARACTERS:
        raise limits.long_document(content.name)
    return {name: tidy(value) for name, value in fields.items()}


def _reader(content: Content) -> Callable[[Content], dict[str, str]]:
    if content.starts_with(b"%PDF-"):
        return _read_pdf
    if content.suffix in READERS:
        return READERS[content.suffix]
    if content.starts_with(b"PK\x03\x04"):
        return _read_word
    if start := re.match(MARKUP_START, content.head()):
        return read_html if "html" in start[0].lower() else read_xml
    return _read_text


def _read_text(content: Content) -> dict[str, str]:
    text = content.open().read(limits.DOCUMENT_CHARACTERS + 1 if content.is_mapped else -1)
    if len(text) > limits.DOCUMENT_CHARACTERS:
        raise limits.long_document(content.name)
    return {"text": strip_markup(text)}


def _read_markdown(content: Content) -> dict[str, str]:
    """Leave out the front matter and the targets of links. The other marks are punctuation, and count as none."""
    text, fields = _read_text(content)["text"], {}
    if front := re.match(r"--- *\n(\w+:.*?)\n--- *\n", text, re.S):
        fields = {name: value.strip("\"' ") for name, value in re.findall(r"^(\w+): +(.+)", front[1], re.M)}
        text = text[front.end() :]
    return {**fields, "text": re.sub(r"!?\[([^\[\]]*+)\]\([^()]*+\)", r"\1", text)}


def _read_mail(content: Content) -> dict[str, str]:
    from email import message_from_bytes, policy

    try:
        message = message_from_bytes(content.data, policy=policy.default)
        body = message.get_body(("plain", "html"))
        fields = {name: str(message[name]) for name in ("subject", "from", "date") if name in message}
        return {**fields, "text": strip_markup(body.get_content()) if body else ""}
    except Exception as error:  # an unknown character set, or a header that the parser trips over
        raise damaged(content.name, error) from error


def _extra(module: str, content: Content) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        remedy = "Install the extra [documents] with: pip install pypdfium2 python-docx striprtf"
        raise MissingExtraError(f"Reading {content.name} needs another library. {remedy}") from None


def _read_word(content: Content) -> dict[str, str]:
    docx = _extra("docx", content)
    content.open_zip()
    try:
        body = docx.Document(io.BytesIO(content.data)).element.body
    except Exception as error:  # python-docx passes on whatever zipfile and lxml raise
        raise damaged(content.name, error) from error
    # Document.paragraphs would miss tables, text boxes and tracked insertions.
    for copy in list(body.iter("{*}Fallback", _WORD_XML + "moveFrom")):
        copy.clear()
    parts = body.iter(_WORD_XML + "p", _WORD_XML + "r")
    return {"text": "".join("\n\n" if part.tag.endswith("}p") else part.text for part in parts)}


def _read_rtf(content: Content) -> dict[str, str]:
    striprtf = _extra("striprtf.striprtf", content)
    try:
        return {"text": striprtf.rtf_to_text(content.open().read(), errors="replace")}
    except (LookupError, ValueError) as error:
        raise damaged(content.name, error) from error


def _read_pdf(content: Content) -> dict[str, str]:
    pdfium = _extra("pypdfium2", content)
    pages, length = [], 0
    try:
        with closing(pdfium.PdfDocument(content.data)) as pdf:
            for page in pdf:
                with closing(page):
                    pages.append(page.get_textpage().get_text_bounded())
                if (length := length + len(pages[-1])) > limits.DOCUMENT_CHARACTERS:
                    raise limits.long_document(content.name)
    except pdfium.PdfiumError as error:
        raise damaged(content.name, error) from error
    if not any(map(str.strip, pages)):
        raise InputError(f"{content.name} has no text, only images. Run it through OCR first.")
    return {"text": re.sub("[\x02\ufffe]", "", "\n\n".join(pages))}  # PDFium's marks for a hyphen at a line's end


def _refuse(content: Content) -> dict[str, str]:
    raise InputError(f"{content.name} is in a format that dpgm does not read. Save it as .docx or plain text.")


READERS: dict[str, Callable[[Content], dict[str, str]]] = {
    **dict.fromkeys([".md", ".markdown"], _read_markdown),
    **dict.fromkeys([".html", ".htm", ".xhtml"], read_html),
    **dict.fromkeys([".xml", ".tei"], read_xml),
    **dict.fromkeys([".doc", ".epub", ".pages"], _refuse),
    ".eml": _read_mail,
    ".docx": _read_word,
    ".odt": read_opendocument,
    ".rtf": _read_rtf,
    ".pdf": _read_pdf,
}
