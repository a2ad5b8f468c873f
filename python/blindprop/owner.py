"""An organisation that works with the two services."""

from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from ._commands import stands_for
from ._inputs import Loans, Name, Named, Path, Table, Tables, Value
from .agents import AgentCommands
from .errors import ApprovalError
from .model import Model
from .results import Result, Review, Schema

Members: TypeAlias = Name | Sequence[Name]


class Owner(AgentCommands, Named):
    """Everything that `blindprop` does with the services. The program and this class can share a home folder.

    It holds only that folder's path: the key is read for each call, and never reaches Python.
    In a list of members or grants, it stands for its fingerprint.
    """

    def _word(self, loans: Loans) -> str:
        return self.fingerprint

    def __repr__(self) -> str:
        return f"Owner({self.home!r})"

    @property
    def fingerprint(self) -> str:
        """By this, others activate and invite you."""
        return str(self._run("status", fingerprint=True).json()["fingerprint"])

    # The account

    @stands_for("register", without=["fingerprint"])
    def register(self, **flags: Value) -> Result:
        return Result(self._run("register", **flags))

    @stands_for("status", without=["fingerprint"])
    def status(self, **flags: Value) -> Result:
        return Result(self._run("status", **flags))

    @stands_for("public-key")
    def public_key(self, **flags: Value) -> Result:
        return Result(self._run("public-key", **flags))

    @stands_for("rotate-key")
    def rotate_key(self, **flags: Value) -> Result:
        return Result(self._run("rotate-key", **flags))

    @stands_for("audit")
    def audit(self, **flags: Value) -> pd.DataFrame:
        return pd.json_normalize(self._run("audit", **flags).json())

    @stands_for("notify")
    def notify(self, url: str | None = None, **flags: Value) -> Result:
        return Result(self._run("notify", url, **flags))

    # Studies

    @stands_for("study create")
    def create_study(self, name: str, *, schema: Schema | Path, **flags: Value) -> Result:
        return Result(self._run("study create", name, schema=schema, **flags))

    @stands_for("study invite")
    def invite(self, study: Name, members: Members, **flags: Value) -> Result:
        return Result(self._run("study invite", study, members, **flags))

    @stands_for("study remove")
    def remove(self, study: Name, member: Name, **flags: Value) -> Result:
        return Result(self._run("study remove", study, member, **flags))

    @stands_for("study leave")
    def leave(self, study: Name, **flags: Value) -> Result:
        return Result(self._run("study leave", study, **flags))

    @stands_for("study list")
    def studies(self, **flags: Value) -> pd.DataFrame:
        return pd.json_normalize(self._run("study list", **flags).json())

    @stands_for("study show")
    def study(self, study: Name, **flags: Value) -> Result:
        return Result(self._run("study show", study, **flags))

    @stands_for("study schema")
    def schema(self, study: Name, **flags: Value) -> Schema:
        return Schema(self._run("study schema", study, **flags).text + "\n")

    @stands_for("ethics")
    def ethics(self, study: Name | None = None, **flags: Value) -> Result:
        """Without `out`, nothing is written, and a notebook shows the page."""
        return Result(self._run("ethics", study, **flags))

    @stands_for("budget")
    def budget(self, study: Name, **flags: Value) -> Result:
        return Result(self._run("budget", study, **flags))

    # Uploads

    @stands_for("check")
    def check(self, data: Table, **flags: Value) -> Result:
        return Result(self._run("check", data, **flags))

    @stands_for("dry-run")
    def dry_run(self, data: Tables, **flags: Value) -> Result:
        return Result(self._run("dry-run", data, **flags))

    @stands_for("upload")
    def upload(self, study: Name, data: Table, **flags: Value) -> Result:
        return Result(self._run("upload", study, data, **flags))

    @stands_for("withdraw")
    def withdraw(self, study: Name, upload: Name | None = None, **flags: Value) -> Result:
        return Result(self._run("withdraw", study, upload, **flags))

    # Jobs

    @stands_for("propose", without=["approve"])
    def propose(self, study: Name, **flags: Value) -> Review:
        """Proposing is not approving: show the review that this returns, and pass it to `approve`."""
        return Review(self._run("propose", study, **flags), self.fingerprint)

    @stands_for("review")
    def review(self, job: Name, **flags: Value) -> Review:
        return Review(self._run("review", job, **flags), self.fingerprint)

    @stands_for("approve", without=["yes"])
    def approve(self, review: Review, **flags: Value) -> Result:
        """It takes your own review once that has been shown, and no name: a name can come to mean another job."""
        return self._approve("approve", review, "review", flags)

    def _approve(self, words: str, review: object, method: str, flags: dict[str, Value]) -> Result:
        if not isinstance(review, Review) or review._reviewer != self.fingerprint:
            raise ApprovalError(f"approving takes your own review; read what `Owner.{method}` returns, and pass that")
        if not review._was_shown:
            raise ApprovalError("the review has not been shown; print or display it, and read it first")
        return Result(self._run(words, review, **{**flags, "yes": True}))

    @stands_for("watch")
    def watch(self, job: Name, **flags: Value) -> Result:
        return Result(self._run("watch", job, **flags))

    @stands_for("cancel")
    def cancel(self, job: Name, **flags: Value) -> Result:
        return Result(self._run("cancel", job, **flags))

    @stands_for("fetch")
    def fetch(self, job: Name, **flags: Value) -> Result:
        """Without `out`, nothing is written."""
        return Result(self._run("fetch", job, **flags))

    # Private prediction

    @stands_for("model publish")
    def publish_model(self, model: Model | Path, **flags: Value) -> Result:
        return Result(self._run("model publish", model, **flags))

    @stands_for("model offer")
    def offer_model(self, job: Name, **flags: Value) -> Result:
        return Result(self._run("model offer", job, **flags))

    @stands_for("model list")
    def models(self, **flags: Value) -> pd.DataFrame:
        return pd.json_normalize(self._run("model list", **flags).json())

    @stands_for("model review")
    def review_model(self, model: Name, **flags: Value) -> Review:
        return Review(self._run("model review", model, **flags), self.fingerprint)

    @stands_for("model approve", without=["yes"])
    def approve_model(self, review: Review, **flags: Value) -> Result:
        """It takes what `review_model` gave you, once that has been shown."""
        return self._approve("model approve", review, "review_model", flags)

    @stands_for("model grant")
    def grant_model(self, model: Name, owners: Members, **flags: Value) -> Result:
        return Result(self._run("model grant", model, owners, **flags))

    @stands_for("model withdraw")
    def withdraw_model(self, model: Name, **flags: Value) -> Result:
        return Result(self._run("model withdraw", model, **flags))

    @stands_for("model unpin")
    def unpin_model(self, name: str, **flags: Value) -> Result:
        return Result(self._run("model unpin", name, **flags))

    @stands_for("query")
    def query(self, model: Name, data: Tables, **flags: Value) -> pd.DataFrame:
        return self._run("query", model, data, **flags).answers(data)

    @stands_for("rank")
    def rank(self, model: Name, data: Tables, **flags: Value) -> Result:
        return Result(self._run("rank", model, data, **flags))
