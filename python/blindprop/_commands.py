"""Keywords as the program's flags. Both their names and their help come from the program, so a new flag is a keyword."""

import difflib
import inspect
import json
import keyword
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from . import _native
from ._inputs import Loans
from .errors import InputError, KeywordError

Function = TypeVar("Function", bound=Callable[..., object])


@dataclass(frozen=True)
class Flag:
    name: str
    help: str
    default: str
    choices: list[str]
    is_required: bool
    may_stand_alone: bool
    may_repeat: bool
    delimiter: str | None

    @property
    def keyword(self) -> str:
        name = self.name.replace("-", "_")
        return name + "_" * keyword.iskeyword(name)

    def words(self, value: object, loans: Loans) -> list[str]:
        if isinstance(value, (bool, np.bool_)):
            if self.may_stand_alone:
                return [f"--{self.name}"] if value else []
            value = ("yes" if value else "no") if "yes" in self.choices else str(value)
        is_listing = self.delimiter and isinstance(value, str)
        words = str(value).split(self.delimiter) if is_listing else loans.words(value)
        if not words and self.default:
            raise InputError(f"{self.keyword} is empty. {reworded(self.help)}")
        return [f"--{self.name}={word}" for word in (words if self.may_repeat else [",".join(words)])]

    def describe(self) -> str:
        choices = f" [{', '.join(self.choices)}]" if self.choices and not self.may_stand_alone else ""
        default = f" [default: {self.default}]" if self.default else ""
        return f"{self.keyword}\n{textwrap.indent(textwrap.fill(reworded(self.help) + choices + default), '    ')}"


@dataclass(frozen=True)
class Command:
    words: str
    about: str
    flags: dict[str, Flag]

    def flag_words(self, values: Mapping[str, object], loans: Loans) -> list[str]:
        """A keyword that is `None` is left to its default."""
        for name in values.keys() - self.flags.keys():
            near = difflib.get_close_matches(name, self.flags, 1)
            remedy = f"did you mean {near[0]!r}?" if near else f"there are {', '.join(self.flags)}"
            raise KeywordError(f"there is no keyword {name!r}; {remedy}")
        given = ((self.flags[name], value) for name, value in values.items() if value is not None)
        return [word for flag, value in given for word in flag.words(value, loans)]

    def parameters(self, without: Iterable[str]) -> list[inspect.Parameter]:
        left_out, only = set(without), inspect.Parameter.KEYWORD_ONLY
        flags = (flag for flag in self.flags.values() if flag.keyword not in left_out)
        return [
            inspect.Parameter(f.keyword, only, default=inspect.Parameter.empty if f.is_required else None)
            for f in flags
        ]

    def describe(self, parameters: Iterable[inspect.Parameter]) -> str:
        flags = (self.flags[parameter.name].describe() for parameter in parameters)
        return "\n".join(["Other Parameters", "----------------", *flags])


def _read_commands() -> dict[str, Command]:
    commands = {}
    for words, command in json.loads(_native.commands()).items():
        flags = (Flag(**flag) for flag in command["flags"] if flag["name"] not in ("help", "home", "json"))
        commands[words] = Command(words, command["about"], {flag.keyword: flag for flag in flags})
    return commands


COMMANDS = _read_commands()
_FLAGS = {flag.name: flag for command in COMMANDS.values() for flag in command.flags.values()}
COUNTERPARTS: dict[str, str] = {}
"""The function or method that stands for each command."""

# Users' text stands in double quotes and a whole command line in backticks, and both stay as they are.
_MENTION = re.compile(
    r'"(?:[^"\\\n]|\\.)*"|`blindprop ([^`]*)`|blindprop .*|(?<![\w-])--([a-z][a-z0-9-]*)( <\S+>| [\w-]+)?'
)


def reworded(text: str) -> str:
    """The program's words, with keywords for its flags and methods for its commands."""

    def in_python(mention: re.Match[str]) -> str:
        command, flag, after = mention[1], _FLAGS.get(mention[2]), mention[3] or ""
        if command in COUNTERPARTS:
            return f"`{COUNTERPARTS[command]}`"
        if flag is None:
            return mention[0]
        if after.startswith(" <"):
            return flag.keyword
        if flag.may_stand_alone:
            return f"{flag.keyword}=True{after}"
        return f'{flag.keyword}="{after[1:]}"' if after[1:] in flag.choices else f"`{flag.keyword}`{after}"

    return _MENTION.sub(in_python, text)


def stands_for(words: str, without: Iterable[str] = ()) -> Callable[[Function], Function]:
    """Gives a function that passes on its `**flags` the command's keywords and help, for `help` and for completion."""

    def document(function: Function) -> Function:
        command, signature = COMMANDS[words], inspect.signature(function)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        flags = command.parameters([*without, *signature.parameters])
        function.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
        sections = [textwrap.fill(reworded(command.about) + "."), inspect.getdoc(function), command.describe(flags)]
        function.__doc__ = "\n\n".join(filter(None, sections))
        COUNTERPARTS.setdefault(words, "Owner." * ("self" in signature.parameters) + function.__name__)
        return function

    return document
