"""Train one neural network with other organisations, without showing anyone your data.

`dry_run` trains on this machine, `Owner` works with the services, and `Consortium` starts both to try them.
Keywords are the flags of the `blindprop` program, and a data frame may stand wherever a file does.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import errors
from ._native import VERSION as __version__
from .errors import Error

if TYPE_CHECKING:
    from .consortium import Consortium
    from .estimators import Classifier, Regressor
    from .local import check, draft_schema, dry_run, predict
    from .model import Model
    from .owner import Owner
    from .results import Result, Review, Schema

__all__ = [
    "Classifier",
    "Consortium",
    "Error",
    "Model",
    "Owner",
    "Regressor",
    "Result",
    "Review",
    "Schema",
    "__version__",
    "check",
    "draft_schema",
    "dry_run",
    "errors",
    "predict",
]

if not TYPE_CHECKING:
    # Modules load when first used, so that the program starts without pandas and scikit-learn.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in ("results", "model", "local", "owner", "consortium", "estimators"):
                if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
