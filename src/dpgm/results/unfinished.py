"""The place in a folder of results where a fit keeps its corpus and its checkpoint until the results are whole."""

import shutil
from contextlib import suppress
from pathlib import Path

from dpgm.data import folder as corpus_folder
from dpgm.errors import InputError
from dpgm.results.families import CORPUS_FOLDER
from dpgm.results.record import Step


class Unfinished:
    """A hidden folder with a fit's `checkpoint`, and a note of which fit that is, and another for its corpus.

    Hold the folder of results first.
    """

    def __init__(self, folder: Path) -> None:
        self._results, self._folder = folder, folder / ".dpgm-checkpoint"
        self.checkpoint, self._note = self._folder / "state.dpgm", self._folder / "fit.json"
        self._corpora = [folder / ".dpgm-corpus", folder / ".dpgm-corpus-2"]

    def begin(self, step: Step, *, resume: bool, overwrite: bool) -> bool:
        """Make ready for a fit, and return whether it goes on from a checkpoint.

        One of the same fit is always taken up, since the result is the same. One of another needs `overwrite` to be
        given up. With `resume` it is left for the model, which can say how the two fits differ.
        """
        if self.checkpoint.exists() and (resume or self.is_of(step)):
            self._check_start(step)
            for draft in set(self._folder.iterdir()) - {self.checkpoint, self._note}:
                draft.unlink()
            return True
        if self.checkpoint.exists() and not overwrite:
            raise InputError(
                f"{self._results} holds an unfinished fit with other data or options. To finish that one, run its "
                "command with --resume.\nTo give it up, add --overwrite."
            )
        self.clear()
        try:
            self._folder.mkdir()
            self._note.write_bytes(step.task().encode())
        except OSError as error:
            raise InputError(f"Cannot write to {self._results}: {error.strerror}. The fit was not begun.") from error
        return False

    def is_of(self, step: Step) -> bool:
        return self._note.is_file() and self._note.read_bytes() == step.task().encode()

    def _check_start(self, step: Step) -> None:
        """The model cannot tell where its checkpoint started from."""
        mark = b'"consensus": true'
        if self._note.is_file() and (mark in self._note.read_bytes()) != (mark in step.task().encode()):
            raise InputError(f"The unfinished fit in {self._results} differs in --consensus. Run it as it was begun.")

    def stores(self) -> list[Path]:
        """Return where a corpus may be. A new one goes in the first, which is not that of a stopped fit."""
        own = sorted(self._corpora, key=corpus_folder.is_stored, reverse=not self.checkpoint.exists())
        return [*own, self._results / CORPUS_FOLDER]

    def drop_corpus(self, *, but: Path | None = None) -> None:
        for place in self._corpora:
            if but is None or place.resolve() != but.resolve():
                shutil.rmtree(place, ignore_errors=True)

    def tidy_corpus(self) -> Path | None:
        """After a run that left no checkpoint, keep its corpus only if that took long to read, and return its place."""
        if self.checkpoint.exists():
            return None
        kept = self.stores()[0]
        with suppress(InputError):
            if corpus_folder.is_large(kept):
                self.drop_corpus(but=kept)
                return kept
        self.drop_corpus()
        return None

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
