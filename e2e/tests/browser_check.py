"""Drives the registration page and both consoles in headless Chromium, by keyboard, and saves screenshots.

Usage: browser_check.py PATH_TO_BLINDPROP_E2E SCREENSHOT_FOLDER
Needs the package playwright, and chromium on the PATH.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PROGRAMS, SHOTS = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
IRIS = Path(__file__).resolve().parents[2] / "demo/data/iris.csv"
OWNERS = {"north": "North Clinic", "south": "South <b>Laboratory</b> & Sons", "east": "East University Hospital"}


def main(stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

    def run(*arguments):
        return subprocess.check_output([PROGRAMS, *arguments], cwd=folder, text=True).strip()

    def owner(home, *arguments):
        return json.loads(run("blindprop", "--json", "--quiet", "--home", home, *arguments))

    def serve(service, *arguments):
        flags = ["--state-dir", service, "--listen", "127.0.0.1:0", "--log-format", "json", *arguments]
        command = [PROGRAMS, f"blindprop-{service}", "serve", *flags]
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        return json.loads(process.stderr.readline())["url"]

    agent_key, cloud_key = (run(f"blindprop-{name}", "init", "--state-dir", name) for name in ("trust-agent", "cloud"))
    run("blindprop-trust-agent", "trust-cloud", cloud_key, "--state-dir", "trust-agent")
    agent = serve("trust-agent")
    cloud = serve("cloud", "--trust-agent", agent, "--trust-agent-key", agent_key)

    browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
    stack.callback(browser.close)
    page = browser.new_page(viewport={"width": 1200, "height": 720})
    expect.set_options(timeout=120_000)
    requested, script_errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: script_errors.append(error))

    def shoot(name):
        page.screenshot(path=SHOTS / f"{name}.png", full_page=True)

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(30):
            if target.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"the keyboard cannot reach {target}")

    def press(role, name):
        tab_to(page.get_by_role(role, name=name, exact=True))
        with page.expect_navigation():
            page.keyboard.press("Enter")

    def fill(label, text):
        tab_to(page.get_by_label(label))
        page.keyboard.press("Control+a")
        page.keyboard.type(text)

    def sign_in(url, service):
        page.goto(f"{url}/console")
        fill("Administrator's token", (folder / service / "admin-token").read_text().strip())
        shoot("sign-in")
        press("button", "Sign in")

    keys = {home: owner(home, "public-key") for home in OWNERS}
    for home, name in OWNERS.items():
        page.goto(agent)
        fill("Organisation", name)
        fill("Contact", f"data@{home}.example")
        fill("Public key", keys[home]["public_key"][:-1])
        press("button", "Register")
        expect(page.get_by_role("alert")).to_contain_text("not a public key")
        shoot("registration")
        fill("Public key", keys[home]["public_key"])
        press("button", "Register")
        expect(page.get_by_role("main")).to_contain_text(keys[home]["fingerprint"])
        owner(
            home,
            "register",
            "--organisation",
            name,
            "--contact",
            f"data@{home}.example",
            "--trust-agent",
            agent,
            "--cloud",
            cloud,
        )

    sign_in(agent, "trust-agent")
    for verb, home, standing in [
        ("Activate", "north", "active"),
        ("Activate", "south", "active"),
        ("Suspend", "south", "suspended"),
        ("Reinstate", "south", "active"),
        ("Reject", "east", "rejected"),
    ]:
        if verb == "Reinstate":
            shoot("owners")
        press("button", f"{verb} {OWNERS[home]}")
        assert owner(home, "status")["standing"] == standing

    header, *rows = IRIS.read_text().splitlines()
    run("blindprop", "--quiet", "schema", IRIS, "--label", header.split(",")[-1], "--out", "schema.toml")
    owner("north", "study", "create", "Iris", "--schema", "schema.toml", "--member", keys["south"]["fingerprint"])
    for home, own in (("north", rows[::2]), ("south", rows[1::2])):
        (folder / f"{home}.csv").write_text("\n".join([header, *own]))
        owner(home, "upload", "Iris", f"{home}.csv")
    job = owner("north", "propose", "Iris", "--epochs", "1000")["id"]
    owner("north", "approve", job, "--yes")

    sign_in(cloud, "cloud")
    shoot("studies")
    press("link", "Iris")
    expect(page.locator("dt:text('Waiting for') + dd")).to_have_text(OWNERS["south"])
    owner("south", "approve", job, "--yes")
    expect(page.locator("#jobs")).to_contain_text("epoch")
    shoot("study")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 720})
    shoot("study-phone-dark")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    owner("south", "cancel", job)
    expect(page.locator("#jobs .badge")).to_have_text("cancelled")
    press("button", "Sign out")
    expect(page.get_by_role("heading")).to_have_text("Sign in")

    assert all(url.startswith((f"{agent}/", f"{cloud}/")) for url in requested), requested
    assert not script_errors, script_errors


with ExitStack() as cleanup:
    main(cleanup)
print("the pages work")
