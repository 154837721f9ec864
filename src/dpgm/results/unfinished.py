"""The place in a folder of results where a fit keeps its checkpoint until the results are whole."""

import shutil
from pathlib import Path

from dpgm.errors import InputError
from dpgm.results.record import Step


class Unfinished:
    """A hidden folder with a fit's `checkpoint`, and a note of which fit that is. Hold the folder of results first."""

    def __init__(self, folder: Path) -> None:
        self._results, self._folder = folder, folder / ".dpgm-checkpoint"
        self.checkpoint, self._note = self._folder / "state.dpgm", self._folder / "fit.json"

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

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
