"""What the commands say of seed words."""

from typing import Any

from dpgm.cli.display import Narrator

_VERDICTS = {"yes": "took hold", "partly": "took hold in part", "no": "did not take hold"}


def announce(model: Any, narrator: Narrator) -> None:
    """Say what became of each list of seed words."""
    for row in as_json(model).get("seeds", []):
        if row["topic"] is not None:
            narrator.say(f"  Seed list {row['list']!r} (topic {row['topic']}) {_VERDICTS[row['took_hold']]}")
            for status, words in row["words"].items():
                narrator.say(f"    {status.capitalize()}: {', '.join(words)}")


def as_json(model: Any) -> dict[str, Any]:
    from dpgm.models.topics import seeding

    lists = seeding.by_list(model.seed_table()) if hasattr(model, "seed_table") else []
    return {"seeds": lists} if lists else {}
