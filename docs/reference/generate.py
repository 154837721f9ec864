"""Write the pages of the reference from the code. `make reference` runs this."""

import dataclasses
import inspect
import pkgutil
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from docstring_parser import DocstringStyle, parse

from dpgm.cli import application
from dpgm.cli.flags import ModelFlags
from dpgm.models.catalog import MODELS

NOTICE = "<!-- `make reference` writes this page. To change it, change the docstrings. -->"
HEADINGS = {
    "Arguments": "Argument | Default | Meaning",
    "Options": "Option | Flag | Default | Meaning",
    "Parameters": "Parameter | Meaning",
    "Methods": "Method | What it does",
    "Attributes": "Attribute | Meaning",
}
FAMILIES = {
    "Every estimator": "static dynamic sequence latent generative",
    "The topic models": "static dynamic",
    "The static topic models": "static",
    "The dynamic topic models": "dynamic",
    "The neural models": "sequence latent generative",
    "The models of numbers and images": "latent generative",
}
# Classes that users get back or hand in, and that no module exports.
OTHER_CLASSES = [
    "analysis.effects.answers:Effects",
    "analysis.sweep:Sweep",
    "analysis.stability:Stability",
    "analysis.tree:Tree",
    "models.topics.updating:Update",
    "cli.repeating:Repetition",
    "training.loop:Progress",
    "em.recipe:Start",
]
# Public in name only: the package's own parts call them.
INTERNAL = re.compile(r"_|require_|seems_|starting_at|as_undated|of_|bounded|tractable")


class Row(NamedTuple):
    table: str
    name: str
    cells: tuple[str, ...]
    group: str = ""


def commands():
    summaries, rows = {}, defaultdict(list)
    for model in ("etm", "vae"):  # Between them, they have every reader.
        app = application(ModelFlags(model))
        for name in (name for name in app if not name.startswith("-")):
            every = arguments(app, name)
            of_model = [child for one in every if one.field_info.name == "flags" for child in one.children]
            listed = [one for one in every if one.show and one not in of_model]
            places = [place(one) for one in listed if one.field_info.is_positional]
            text = prose(app[name].help)
            if name == "fit":
                text = text.split("\n")[0] + " It also takes the flags of [its model](estimators.md)."
            summaries[name] = f"`{' '.join(['dpgm', name, *places])}`\n\n{text}"
            for one in listed:
                default = "required" if one.required else shown(one.field_info.default)
                label = place(one) if one.field_info.is_positional else one.name
                cells = f"`{label}`" if label != one.name else flag(one, one.field_info.default), default, meaning(one)
                rows[name].append(Row("Arguments", label, cells, one.parameter.group[0].name))

    def title(row, owners):
        if row.group not in ("Arguments", "Parameters"):
            return row.group if len(owners) > 1 else None
        return "Common arguments" if len(owners) > 3 else None

    opening = "`dpgm COMMAND --help` prints the same. In Python, `dpgm.read_corpus` takes the flags of [Input](#input)"
    opening += " and [Words](#words) as keywords: `--min-df` is `min_df=`."
    return page("Commands", opening, *sections(summaries, rows, title))


def estimators():
    summaries, rows = {}, {}
    for name, entry in MODELS.items():
        summaries[entry.class_name] = f"`--model {name}`. {docstring(entry.estimator).short_description}"
        rows[entry.class_name] = [*options(name), *members(entry.estimator, variants(entry))]
        needs = defaultdict(list)
        for option, settings in entry.options.NEEDS.items():
            wanted = [f"`{other}` is {' or '.join(map(shown, values))}" for other, values in settings.items() if values]
            needs[f"Only if {' and '.join(wanted)}" if wanted else "Never used"].append(f"`{option}`")
        summaries[entry.class_name] += "\n" + "".join(
            f"\n- {when}: {', '.join(names)}." for when, names in needs.items()
        )

    def title(_, owners):
        for name, families in FAMILIES.items():
            if owners == [entry.class_name for entry in MODELS.values() if entry.family in families.split()]:
                return name
        others = [name for name in rows if name not in owners]
        return f"All but {' and '.join(others)}" if len(others) < 3 else ", ".join(owners)

    opening = "Each is made like `dpgm.ETM(n_components, **options)`. What several share stands once, after them all. "
    opening += "An option with no flag is for Python alone, and one with no default is `None`."
    return page("Estimators", opening, *sections(summaries, rows, title))


def functions():
    parts = [part for module in ("dpgm", "dpgm.metrics", "dpgm.analysis") for part in exported(module)]
    parts += ["## Results and arguments", *(entry(pkgutil.resolve_name(f"dpgm.{name}")) for name in OTHER_CLASSES)]
    return page("Functions and classes", "[The estimators](estimators.md) have a page of their own.", *parts)


def inference():
    return page("Inference", "These need the extra `torch`.", *exported("dpgm.inference"))


PAGES = [commands, estimators, functions, inference]


def arguments(app, command):
    return list(app[command].assemble_argument_collection(parse_docstring=True))


def place(argument):
    return argument.field_info.name.upper() + "..." * (argument.field_info.kind == inspect.Parameter.VAR_POSITIONAL)


def flag(argument, default):
    hidden = "--empty-" if default is not False else ("--empty-", "--no-")
    return ", ".join(f"`{name}`" for name in argument.names if not name.startswith(hidden))


def meaning(argument):
    choices = argument.get_choices() or ()
    return (argument.parameter.help or "") + (f" One of {', '.join(map(shown, choices))}." if len(choices) > 1 else "")


def options(model):
    flags = {one.keys[0]: one for one in arguments(application(ModelFlags(model)), "fit") if one.keys}
    declared = MODELS[model].options
    described = {name: text for owner in declared.__mro__[::-1] for names, text in parameters(owner) for name in names}
    for option in dataclasses.fields(declared):
        own = flags.get(option.name)
        name = flag(own, option.default) if own else ""
        text = meaning(own) if own else described[option.name]
        yield Row("Options", option.name, (f"`{option.name}`", name, shown(option.default), text))


def variants(entry):
    """Some methods exist only if a switch is on."""
    switches = [option.name for option in dataclasses.fields(entry.options) if option.default is False]
    return [entry.estimator(), *(entry.estimator(**{switch: True}) for switch in switches)]


def members(kind, instances=()):
    for name in dict.fromkeys(name for owner in kind.__mro__[::-1] for name in vars(owner)):
        member = None if INTERNAL.match(name) else inspect.unwrap(getattr(kind, name))
        if not (inspect.isroutine(member) and str(getattr(member, "__module__", "")).startswith("dpgm")):
            continue
        if not instances or any(hasattr(instance, name) for instance in instances):
            described = [f"`{'`, `'.join(names)}`: {text}" for names, text in parameters(member)]
            yield Row("Methods", name, (f"`{name}{signature(member)}`", " ".join([prose(member.__doc__), *described])))
    seen = set()
    for owner in (owner for owner in kind.__mro__ if owner.__module__.startswith("dpgm")):
        for names, text in parameters(owner, "attribute"):
            if names := [name for name in names if name not in seen or text.startswith("Also")]:
                yield Row("Attributes", "`, `".join(names), (f"`{'`, `'.join(names)}`", text))
                seen.update([] if text.startswith("Also") else names)
    for name, member in inspect.getmembers(kind, lambda member: isinstance(member, property)):
        if (
            name not in seen
            and not INTERNAL.match(name)
            and member.fget.__module__.startswith("dpgm")
            and member.__doc__
        ):
            yield Row("Attributes", name, (f"`{name}`", member.__doc__))


def exported(module_name):
    module = pkgutil.resolve_name(module_name)
    things = [getattr(module, name) for name in sorted(module.__all__, key=str.lower)]
    return [f"## {module_name}", *(entry(thing) for thing in things if callable(thing) and not hasattr(thing, "fit"))]


def entry(thing):
    rows = [Row("Parameters", "", (f"`{'`, `'.join(names)}`", text)) for names, text in parameters(thing)]
    is_made_by_users = inspect.isfunction(getattr(thing, "__init__", None)) and thing.__module__.count(".inference")
    call = signature(thing) if not inspect.isclass(thing) or rows or is_made_by_users else ""
    if inspect.isclass(thing):
        rows += [row for row in members(thing) if row.cells[1]]
    returns = docstring(thing).returns
    parts = [f"`{thing.__name__}{call}`" * bool(call), prose(thing.__doc__), *tables(rows)]
    parts.append(f"Returns: {returns.description or returns.type_name}" if returns else "")
    return "\n\n".join([f"### {thing.__name__}", *filter(None, parts)])


def sections(summaries, rows, title):
    """Give each owner its own rows, and links to those that it shares, which stand once under a `title`."""
    owners = defaultdict(list)
    for owner in rows:
        for row in dict.fromkeys(rows[owner]):
            owners[row].append(owner)
    titled = defaultdict(list)
    for row in sorted(owners, key=lambda row: -len(owners[row])):
        for name in dict.fromkeys(title(row, owners[row]) or owner for owner in owners[row]):
            titled[name].append(row)
    for name in dict.fromkeys([*summaries, *titled]):
        shared = []
        for table in HEADINGS:
            found = {
                other: [row for row in titled[other] if row.table == table and name in owners[row]] for other in titled
            }
            links = [link(other, own) for other, own in found.items() if own and other not in summaries]
            shared += [f"Shared {table.lower()}: {'; '.join(links)}."] * bool(links)
        yield "\n\n".join(filter(None, [f"## {name}", summaries.get(name, "").strip(), *tables(titled[name]), *shared]))


def link(title, rows):
    anchor = re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
    return f"[{title if len(rows) > 7 else ', '.join(f'`{row.name}`' for row in rows)}](#{anchor})"


def tables(rows):
    for table, heading in HEADINGS.items():
        lines = [
            " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in row.cells)
            for row in rows
            if row.table == table
        ]
        if lines:
            yield "\n".join(
                [f"| {heading} |", "|" + "---|" * (heading.count("|") + 1), *(f"| {line} |" for line in lines)]
            )


def docstring(thing):
    return parse(thing.__doc__ or "", DocstringStyle.NUMPYDOC)


def parameters(thing, kind="param"):
    named = [one for one in docstring(thing).params if one.args[0] == kind and one.description]
    return [(one.arg_name.split(", "), one.description) for one in named]


def prose(text):
    """Return a docstring without its examples and lists of names."""
    return "\n\n".join(part for part in inspect.cleandoc(text or "").split("\n\n") if not re.match(r">>>|\w+\n-", part))


def signature(function):
    given = [
        one for one in inspect.signature(function).parameters.values() if one.name != "self" and one.name[0] != "_"
    ]
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in given]))


def shown(value):
    return "" if value is None or value is inspect.Parameter.empty else f"`{value}`"


def page(title, *parts):
    return "\n\n".join([NOTICE, f"# {title}", *parts]) + "\n"


if __name__ == "__main__":
    for write in PAGES:
        Path(__file__).with_name(f"{write.__name__}.md").write_text(write(), "utf-8", newline="\n")
