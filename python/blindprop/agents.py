"""The part of `Owner` that is `blindprop elm`."""

from collections.abc import Iterable

import pandas as pd

from ._commands import stands_for
from ._inputs import Path, Table, Tables, Value
from ._running import Runner
from .results import Result


class AgentCommands(Runner):
    """Split agents for small devices. An agent, its pads and its credentials are files, to be copied to the device."""

    @stands_for("elm train")
    def train_agent(self, data: Tables, *, out: Path, **flags: Value) -> Result:
        return Result(self._run("elm train", data, out=out, **flags))

    @stands_for("elm show")
    def show_agent(self, agent: Path, **flags: Value) -> Result:
        return Result(self._run("elm show", agent=agent, **flags))

    @stands_for("elm pads")
    def make_pads(self, agent: Path, **flags: Value) -> Result:
        return Result(self._run("elm pads", agent=agent, **flags))

    @stands_for("elm classify")
    def classify(self, agent: Path, data: Table, **flags: Value) -> pd.DataFrame:
        return self._run("elm classify", data, agent=agent, **flags).answers(data)

    @stands_for("elm issue")
    def issue_credential(self, agent: Path, *, name: str, out: Path, **flags: Value) -> Result:
        return Result(self._run("elm issue", agent=agent, name=name, out=out, **flags))

    @stands_for("elm credentials")
    def credentials(self, **flags: Value) -> pd.DataFrame:
        return pd.json_normalize(self._run("elm credentials", **flags).json())

    @stands_for("elm revoke")
    def revoke_credential(self, name: str, **flags: Value) -> Result:
        return Result(self._run("elm revoke", name, **flags))

    @stands_for("elm collector")
    def make_collector(self, agent: Path, *, out: Path, **flags: Value) -> Result:
        return Result(self._run("elm collector", agent=agent, out=out, **flags))

    @stands_for("elm send")
    def send(self, collector: Path, data: Table | None = None, **flags: Value) -> Result:
        return Result(self._run("elm send", data, collector=collector, **flags))

    @stands_for("elm receive")
    def receive(self, agent: Path, **flags: Value) -> pd.DataFrame:
        """With `out`, the file gets a line of JSON for each row, and the frame only counts the letters."""
        return self._run("elm receive", agent=agent, **flags).answers()

    @stands_for("elm acknowledge")
    def acknowledge(self, agent: Path, letters: str | Iterable[str], **flags: Value) -> Result:
        return Result(self._run("elm acknowledge", letters, agent=agent, **flags))
