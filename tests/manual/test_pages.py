"""What can be checked without running a page: its links, names and flags, and that the reference is fresh."""

import ast
import functools
import pkgutil
import re
import runpy
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

import dpgm
from dpgm.cli import application
from dpgm.cli.flags import ModelFlags
from dpgm.models import catalog, options

ROOT = Path(__file__).parents[2]
GENERATOR = runpy.run_path(str(ROOT / "docs/reference/generate.py"))
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]


@pytest.mark.parametrize("write", GENERATOR["PAGES"], ids=lambda write: write.__name__)
def test_the_reference_is_fresh(write):
    if write.__name__ == "inference":
        pytest.importorskip("torch")
    stored = (ROOT / f"docs/reference/{write.__name__}.md").read_text("utf-8")
    assert stored.splitlines() == write().splitlines(), "Run: make reference"


def links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`.*?`", "", page.prose)):
        yield (page.path.parent / (file or page.path.name)).resolve(), anchor


def test_the_links_lead_somewhere(page, page_at):
    for target, anchor in links(page):
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", page_at(target).prose, re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target


def test_every_page_is_listed(page_at):
    listed = {target for name in ("README.md", "docs/benchmarks.md") for target, _ in links(page_at(name))}
    assert set(ROOT.resolve().glob("docs/**/*.md")) <= listed


def flags_in(words):
    return {flag for word in words for flag in re.findall(r"(?<![\w-])--[a-z][\w-]*", word)}


def check_dpgm(arguments):
    model = ModelFlags.asked_for(arguments[1:] if arguments[0] == "fit" else [])
    application(model).parse_args(arguments, print_error=False, exit_on_error=False)


def check_script(script, arguments):
    """A script's flags may be declared by a neighbour that it imports, or be passed on to dpgm."""
    source = script.read_text("utf-8")
    imported = [script.with_stem(name) for name in re.findall(r"^(?:from|import) (\w+)", source, re.MULTILINE)]
    source += "".join(file.read_text("utf-8") for file in imported if file.exists())
    for flag in flags_in(arguments) - (known_flags() if "parse_known_args" in source else set()):
        assert f'"{flag}"' in source or f'"{flag.replace("--no-", "--")}"' in source, f"{script.name} lacks {flag}"


def test_the_commands_exist_and_have_their_flags(page):
    for words in (example for kind, example in page.examples() if kind == "command"):
        words = words[words.index("|") + 1 :] if "|" in words else words
        match [word for word in words if not re.match("[A-Z_]+=", word)]:
            case ["dpgm", *arguments]:
                check_dpgm(arguments)
            case ["torchrun", *arguments]:
                check_dpgm(arguments[arguments.index("dpgm") + 1 :])
                if find_spec("torch"):
                    pkgutil.resolve_name("torch.distributed.run:parse_args")(arguments)
            case ["python" | "PYTHON", "-m", "venv", _] | ["source", ".venv/bin/activate"]:
                pass
            case ["python" | "PYTHON", script, *arguments]:
                check_script(ROOT / script, arguments)
            case ["pytest", *arguments]:
                assert all((ROOT / path).exists() for path in arguments if path.startswith("tests"))
            case ["make", target, *_]:
                assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")
            case ["pip", "install", package]:
                assert set(re.findall(r"\w+", "".join(re.findall(r"\[.*\]", package)))) <= set(EXTRAS)
            case _:
                pytest.fail(f"Nothing checks this command: {words}")


@functools.cache
def known_flags():
    parsers = [application(ModelFlags(model)) for model in catalog.MODELS]
    commands = [(parser, "fit") for parser in parsers] + [(parsers[0], name) for name in parsers[0] if name[0] != "-"]
    return {"--help"} | {name for pair in commands for one in GENERATOR["arguments"](*pair) for name in one.names}


def test_the_flags_and_calls_in_the_prose_exist(page):
    quoted = re.findall("`(.*?)`", page.prose)
    if "benchmarks" not in page.path.relative_to(ROOT).as_posix():
        assert flags_in(code for code in quoted if code.startswith(("--", "dpgm "))) <= known_flags()
    names = {name for code in quoted for name in re.findall(r"(?<![\w./])dpgm(?:\.\w+)+", code)}
    for name in names - {"dpgm.header", "dpgm.crc32"}:  # Those two are keys in a stored file.
        if find_spec("torch") or not re.search("inference|neural", name):
            pkgutil.resolve_name(name)
    for call in (re.fullmatch(r"(?:dpgm\.)?(\w+)\(\w+=.*\)", code) for code in quoted):
        if call and catalog.estimator(call[1]) and ")." not in call[0]:
            given = {one.arg: one.value for one in ast.parse(call[0], mode="eval").body.keywords}
            assert given.keys() <= getattr(dpgm, call[1])().get_params().keys()
            plain = {name: node.value for name, node in given.items() if isinstance(node, ast.Constant)}
            options.check(getattr(dpgm, call[1])(**plain))
