"""Fill a template, with its styles and scripts inlined under a policy that allows nothing else."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from dpgm import __version__
from dpgm.errors import counted
from dpgm.report import provenance, text

_HERE = Path(__file__).parent


def render(template: str, styles: list[str], scripts: list[str], *, model: Any, title: str, **context: Any) -> str:
    """`styles` and `scripts` name the files of assets/ that follow page.css and page.js."""
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=text.percent, counted=counted, figure=text.figure, to_json=text.to_json)
    style, script = _inline(styles, ".css"), _inline(scripts, ".js")
    # The browser runs this style and this script alone, and fetches nothing.
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    return environment.get_template(template).render(
        style=style,
        script=script,
        policy=policy,
        title=text.clip(title, 200),
        model=model,
        model_name=type(model).__name__,
        settings=provenance.settings(model),
        version=__version__,
        **context,
    )


def _inline(names: list[str], suffix: str) -> Markup:
    return Markup("\n".join((_HERE / "assets" / (name + suffix)).read_text("utf-8") for name in ["page", *names]))


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
