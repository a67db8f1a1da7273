"""A task's physical trial records, held against the weights in the store, so that each one counts or is named."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from hypersim.errors import InputError
from hypersim.evaluation.inbox import Finished, Inbox, finished_trials, read_inbox, spreadsheet_files
from hypersim.evaluation.records import Source, short_weights
from hypersim.evaluation.sheets import SheetRow
from hypersim.pipeline.project import Project
from hypersim.policy.card import read_card


class PhysicalRecords:
    """The sheets under `trials/<task>`, read once. Any method raises `InputError` if a sheet is unreadable."""

    def __init__(self, project: Project, task: str) -> None:
        self._project = project
        self._task = task

    def finished(self, weights: str) -> Finished:
        """The physical trials of the weights with this checksum."""
        return finished_trials(self._inbox.rows, weights, self._project.study.evaluation.physical_trials)

    @cached_property
    def unattributed(self) -> list[str]:
        """A sentence on each set of records that may be about any policy: unread files, and unknown weights."""
        unknown: dict[str, list[SheetRow]] = defaultdict(list)
        for row in self._rows(Source.PHYSICAL):
            if not any(weights.startswith(row.trial.weights) for weights in self._stored_weights):
                unknown[row.trial.weights].append(row)
        return [*self._inbox.unread, *map(self._describe_unknown, unknown.values()), *self._misplaced()]

    def uncounted(self, reported: Collection[str]) -> list[str]:
        """Sentences that name every record that is in no result, with the reason. It raises nothing.

        Args:
            reported: The checksums of the weights whose results are shown.
        """
        try:
            sentences = [*self.unattributed, *self._left_out(reported)]
        except InputError as error:
            sentences = [f"all physical trials of {self._task}, until this is mended: {error}"]
        # The report keeps these sentences, and an artifact holds no absolute path.
        return ["Not counted: " + sentence.replace(f"{self._project.root}/", "") for sentence in sentences]

    @cached_property
    def _inbox(self) -> Inbox:
        return read_inbox(self._project.trials(self._task))

    @cached_property
    def _stored_weights(self) -> dict[str, str]:
        """The asset's key for the checksum of each of the task's stored checkpoints, stale ones included."""
        return {
            read_card(artifact.folder).checksum: artifact.manifest.asset
            for artifact in self._project.store.artifacts()
            if artifact.manifest.asset.startswith(f"{self._task}/checkpoint/")
        }

    def _rows(self, source: Source) -> list[SheetRow]:
        return [row for row in self._inbox.rows if row.trial.source is source]

    def _describe_unknown(self, rows: list[SheetRow]) -> str:
        typed = rows[0].trial.weights
        starts = {weights[: len(typed)]: weights for weights in self._stored_weights}
        hint = "Correct them, or move the sheet out of trials/."
        if nearest := difflib.get_close_matches(typed, starts, n=1):
            weights = starts[nearest[0]]
            hint = f"Did you mean {short_weights(weights)}, of {self._stored_weights[weights]}?"
        return f"{_describe(rows)}: no stored checkpoint of {self._task} has the weights w{typed}. {hint}"

    def _misplaced(self) -> Iterator[str]:
        """Names the sheets under `trials/` that are in no task's folder."""
        folder = self._project.trials(self._task).parent
        for path in spreadsheet_files(folder):
            task = path.relative_to(folder).parts[0]
            is_task = task in self._project.study.tasks or (self._project.store.root / task).is_dir()
            if not is_task and path.suffix.lower() != ".txt":
                yield f"{path} is in no task's folder, and is not read. Move it to trials/{self._task}/."

    def _left_out(self, reported: Collection[str]) -> Iterator[str]:
        """Names the records of known weights that do not count."""
        if rehearsed := self._rows(Source.STAND_IN):
            yield f"{_describe(rehearsed)}: rehearsals on the stand-in do not count as physical."
        physical = self._rows(Source.PHYSICAL)
        for weights, key in self._stored_weights.items() if physical else ():
            rows = [row for row in physical if weights.startswith(row.trial.weights)]
            if not rows:
                continue
            if weights not in reported:
                yield (
                    f"{_describe(rows)}: {short_weights(weights)} are other weights of {key} than those shown here. "
                    "`hypersim report` reports on stored weights, and `--as-of` on earlier ones."
                )
                continue
            try:
                finished = self.finished(weights)
            except InputError as error:
                yield f"all physical trials of {key}, until this is mended: {error}"
                continue
            if finished.unfinished:
                yield f"the trials of an unfinished condition. {key} has {finished.progress}."


def _describe(rows: list[SheetRow]) -> str:
    more = f" and {len(rows) - 1} more rows" if len(rows) > 1 else ""
    return f"{rows[0].place}{more}"
