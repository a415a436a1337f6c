"""A detector that is a program of its own: `submit --command`."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from shutil import which

from smadbench.engine.repeating import without_folders
from smadbench.errors import UserError
from smadbench.evaluation.scores import Direction
from smadbench.leaderboard.test_list import TestList, read_listed_scores
from smadbench.progress import say

_PLACES = {"{images}": "images.txt", "{scores}": "scores.csv", "{folder}": ""}
_SHELL_SYNTAX = {"|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_GRACE_SECONDS = 5


class Program:
    def __init__(self, command: str, higher: Direction, time_limit: float | None) -> None:
        self._higher, self._time_limit = higher, time_limit
        try:
            self.words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError as error:
            raise UserError(f"--command: {str(error).lower()}.") from None
        if syntax := _SHELL_SYNTAX.intersection(self.words):
            raise UserError(
                f"--command has {min(syntax)}, but no shell is involved. Put that in a script."
            )
        if "{folder}" not in command and not ("{images}" in command and "{scores}" in command):
            raise UserError(
                "--command needs {images}, the list to read, and {scores}, the table to write."
            )
        if not which(Path(self.words[0]).expanduser()):
            raise UserError(f"--command: there is no program {self.words[0]} that can be run.")

    @property
    def shown(self) -> str:
        """The command without this machine's folders."""
        words = map(without_folders, self.words)
        return " ".join(
            w if re.fullmatch(r"[\w@%+=:,./{}-]+", w) else shlex.quote(w) for w in words
        )

    def scores(self, listed: TestList, condition: str) -> tuple[dict[str, float], float]:
        """Runs it on every test image. Returns the scores by name, and its seconds."""
        names = listed.names([condition])
        with tempfile.TemporaryDirectory(prefix="smadbench-", ignore_cleanup_errors=True) as made:
            folder = Path(made).resolve()
            files = listed.write_images(folder / "images", names)
            images, scores = (folder / _PLACES[place] for place in ("{images}", "{scores}"))
            lines = ("\t".join(map(str, row)) + "\n" for row in files)
            images.write_text("".join(lines), encoding="utf-8")
            say(f"Running {self.words[0]} on {len(names):,} images: {condition or 'clean'}")
            started = time.perf_counter()
            problem = self._run([_filled(word, folder) for word in self.words])
            seconds = time.perf_counter() - started
            if problem or not scores.is_file():
                problem = problem or "wrote nothing at {scores}"
                raise UserError(f"The program {problem}, so nothing is ranked.")
            try:
                return read_listed_scores(scores, names, self._higher), seconds
            except UserError as error:
                problem = str(error).replace(str(scores), "The program's {scores}")
                raise UserError(f"{problem} Nothing is ranked.") from None

    def _run(self, words: list[str]) -> str:
        """Empty if it succeeded. Its output goes to standard error, as ours may be JSON."""
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=2,
                env=os.environ | {"PYTHONUNBUFFERED": "1"},
                start_new_session=True,
            )
        except OSError as error:
            return f"could not be started ({error.strerror})"
        try:
            status = process.wait(self._time_limit)
        except subprocess.TimeoutExpired:
            return f"was stopped at the time limit of {self._time_limit:g} s"
        finally:
            _stop(process)
        if status < 0:
            return f"was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}" if status else ""


def _filled(word: str, folder: Path) -> str:
    word = str(Path.home()) + word[1:] if word.startswith("~/") else word
    places = "|".join(map(re.escape, _PLACES))
    return re.sub(places, lambda place: str(folder / _PLACES[place[0]]), word)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With all that it started. It is asked first, so that `docker run` can stop its container."""
    if sys.platform == "win32":
        process.kill()
        return
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
