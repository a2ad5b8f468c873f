"""A whole consortium on this machine, for learning and for tests."""

import pathlib
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from typing import NoReturn

from . import _native
from ._inputs import Name, Path
from .owner import Owner


class Consortium:
    """The real cloud and trust agent, in this process and on loopback, with an active owner for each organisation.

    One machine then holds every key, so this protects nothing from whoever can read its folder.
    Use it in a `with` statement, or `close` it.
    """

    owners: list[Owner]

    def __init__(self, organisations: Iterable[str] = (), *, folder: Path | None = None, quiet: bool = False) -> None:
        """Without a `folder`, all data is deleted at the close. With one, a later consortium goes on from it."""
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="blindprop-") if folder is None else folder).absolute()
        self.owners, self._quiet = [], quiet
        started: list[_native.Services] = []
        self._close = weakref.finalize(self, _stop, started, self.folder if folder is None else None)
        try:
            self._services = _native.Services(self.folder)
            started.append(self._services)
            for organisation in [organisations] if isinstance(organisations, str) else organisations:
                self.add_owner(organisation)
        except BaseException:
            self.close()
            raise

    @property
    def addresses(self) -> dict[str, str]:
        """The keywords with which `Owner.register` finds the services."""
        return {name: getattr(self._services, name) for name in ("trust_agent", "cloud", "trust_agent_key")}

    def add_owner(self, organisation: str) -> Owner:
        """Registers and activates another owner."""
        owner = Owner(self.folder / f"owner-{len(self.owners) + 1}", quiet=self._quiet)
        owner.register(organisation=organisation, contact="this machine", quiet=True, **self.addresses)
        self.activate(owner)
        self.owners.append(owner)
        return owner

    def activate(self, owner: Name) -> None:
        """Admits an owner who has registered, as the trust agent's administrator would."""
        self._services.activate(owner.fingerprint if isinstance(owner, Owner) else str(owner))

    def close(self) -> None:
        """Stops the services."""
        self._close()

    def __enter__(self) -> "Consortium":  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a consortium runs in this process, so it cannot be copied; its owners can")

    def __repr__(self) -> str:
        return f"<Consortium in {self.folder}, {'running' if self._close.alive else 'closed'}>"


def _stop(started: list[_native.Services], temporary: pathlib.Path | None) -> None:
    for services in started:
        services.stop()
    if temporary:
        shutil.rmtree(temporary, ignore_errors=True)
