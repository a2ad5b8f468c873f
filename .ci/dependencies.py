"""Fails unless every dependency has a permissive licence and builds with the Rust that the README names."""

import json
import re
import subprocess
import sys

ALLOWED = {
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Zlib",
}


def is_allowed(expression: str) -> bool:
    """Judges an SPDX expression. A licence with an exception counts as another licence.

    >>> [is_allowed(text) for text in ("MIT/GPL-3.0", "(GPL-3.0 OR MIT) AND ISC")]
    [True, True]
    >>> [is_allowed(text) for text in ("", "MIT AND GPL-3.0", "(MIT OR ISC) AND GPL-3.0")]
    [False, False, False]
    """
    while group := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(group[0], "MIT" if is_allowed(group[1]) else "refused")
    choices = re.split(r" OR |/", expression)
    return any(all(licence.strip() in ALLOWED for licence in choice.split(" AND ")) for choice in choices)


def rust_needed(version: str | None) -> list[int]:
    """A manifest's `rust-version`, for comparing.

    >>> rust_needed(None) < rust_needed("1.94.0") == rust_needed("1.94") < rust_needed("1.100")
    True
    """
    return [int(part) for part in (version or "1.0").split(".")[:2]]


def main() -> None:
    packages = json.loads(subprocess.check_output(["cargo", "metadata", "--format-version=1", "--locked"]))["packages"]
    ours = next(package["rust_version"] for package in packages if package["name"] == "blindprop")
    faults = []
    for package in packages:
        if not is_allowed(package["license"] or ""):
            faults.append(f"{package['name']} has the licence {package['license']}")
        if rust_needed(package["rust_version"]) > rust_needed(ours):
            faults.append(f"{package['name']} needs Rust {package['rust_version']}, and we promise {ours}")
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(packages)} packages have permissive licences and build with Rust {ours}")


if __name__ == "__main__":
    main()
