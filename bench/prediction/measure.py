"""Measures private prediction with the real programs on loopback, beside TenSEAL and SPU, and prints Markdown.

CPU time is the sum over the client, the cloud and the trust agent. Traffic is every byte between the client and the
cloud, or between the servers, HTTP included. It needs Linux.
Large libraries are left to child processes, since a child's peak memory would count ours.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
HOST = "127.0.0.1"
REPEATS = 5


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


class Relay:
    """Passes connections on to a port, and notes the size of all that they carry."""

    def __init__(self, target: int) -> None:
        self.server, self.target = socket.create_server((HOST, 0)), target
        self.url = f"http://{HOST}:{self.server.getsockname()[1]}"
        self.sizes: list[int] = []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            ends = self.server.accept()[0], socket.create_connection((HOST, self.target))
            for source, sink in [ends, ends[::-1]]:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.carry, args=(source, sink), daemon=True).start()

    def carry(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(1 << 20):
                self.sizes.append(len(chunk))
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)


@dataclass
class Run:
    client_seconds: float
    all_seconds: float
    client_traffic: int
    link_traffic: int
    client_memory: int
    predictions: list[Any]


class Site:
    """Both services and one active owner."""

    def __init__(self, programs: Path, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.owner: list[str | Path] = [programs / "blindprop", "--quiet", "--json", "--home", self.folder / "owner"]
        self.services: list[subprocess.Popen[bytes]] = []

        def command(service: str, *arguments: str) -> list[str | Path]:
            return [programs / f"blindprop-{service}", *arguments, "--state-dir", self.folder / service]

        def serve(service: str, *arguments: str) -> int:
            port = free_port()
            serving = command(service, "serve", "--listen", f"{HOST}:{port}", *arguments)
            self.services.append(stack.enter_context(subprocess.Popen(serving, stderr=subprocess.DEVNULL)))
            stack.callback(self.services[-1].terminate)
            for _ in range(300):
                with suppress(OSError), socket.create_connection((HOST, port)):
                    return port
                time.sleep(0.1)
            raise SystemExit(f"the {service} did not start")

        key = output(*command("trust-agent", "init"))
        output(*command("trust-agent", "trust-cloud", output(*command("cloud", "init"))))
        self.link = Relay(serve("trust-agent"))
        self.to_cloud = Relay(serve("cloud", "--trust-agent", self.link.url, "--trust-agent-key", key))
        agent = ["--trust-agent", f"http://{HOST}:{self.link.target}", "--trust-agent-key", key]
        registered = output(
            *self.owner, "register", "--organisation", "Bench", "--contact", "-", "--cloud", self.to_cloud.url, *agent
        )
        output(*command("trust-agent", "activate", json.loads(registered)["fingerprint"]))

    def service_seconds(self) -> float:
        stats = [Path(f"/proc/{service.pid}/stat").read_text().rpartition(")")[2].split() for service in self.services]
        return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")

    def query(self, model: str, lines: list[str]) -> Run:
        rows, answers = self.folder / "rows.csv", self.folder / "answers.json"
        rows.write_text("\n".join(lines))
        self.to_cloud.sizes.clear()
        self.link.sizes.clear()
        before = self.service_seconds()
        with answers.open("w") as sink:
            _, status, usage = os.wait4(subprocess.Popen([*self.owner, "query", model, rows], stdout=sink).pid, 0)
        if status != 0:
            raise SystemExit("the query failed")
        own = usage.ru_utime + usage.ru_stime
        total, traffic = own + self.service_seconds() - before, (sum(self.to_cloud.sizes), sum(self.link.sizes))
        return Run(own, total, *traffic, usage.ru_maxrss * 1024, json.loads(answers.read_text()))

    def publish(self, models: Path, name: str) -> list[str]:
        """Returns the model's held-out rows."""
        calibration = models / f"{name}-calibration.csv"
        output(*self.owner, "model", "publish", models / f"{name}.onnx", "--calibrate", calibration, "--quota", "9999")
        return (models / f"{name}-held-out.csv").read_text().splitlines()


def print_costs(site: Site, models: Path) -> None:
    print("| Query | CPU s in all | the client's | client's traffic | between the servers | client's memory |")
    print("|---|--:|--:|--:|--:|--:|")
    large, small = site.publish(models, "pytorch"), site.publish(models, "small")
    for what, name, lines, repeats in [
        ("1024-128-32-2, one row, the servers' first query", "pytorch", large[:1], 1),
        ("1024-128-32-2, one row", "pytorch", large[:1], REPEATS),
        ("1024-128-32-2, 32 rows", "pytorch", large[:32], REPEATS),
        ("64-48-10, 64 rows", "small", small[:64], REPEATS),
    ]:
        runs = [site.query(name, lines) for _ in range(repeats)]
        total = statistics.median(run.all_seconds for run in runs)
        client, last = statistics.median(run.client_seconds for run in runs), runs[-1]
        sizes = " | ".join(f"{size / 1e6:.2f} MB" for size in [last.client_traffic, last.link_traffic])
        print(f"| {what} | {total:.2f} | {client:.3f} | {sizes} | {last.client_memory / 1e6:.0f} MB |", flush=True)


def print_peers() -> None:
    print("\n| 1024-128-32-2 | CPU s in all |\n|---|--:|")
    peers = HERE.parent / "peers"
    for what, rows in [("one row", 1), ("32 rows", 32)]:
        spent = output(os.environ["SPU_PYTHON"], peers / "spu_prediction.py", str(rows)).splitlines()[-1]
        print(f"| SPU CHEETAH, {what} | {float(spent):.2f} |", flush=True)
    for ring in ["8192", "4096"]:
        spent = output(sys.executable, peers / "tenseal_prediction.py", ring)
        print(f"| TenSEAL with a ring of {ring}, one row | {float(spent):.2f} |", flush=True)


def print_agreement(site: Site, models: Path) -> None:
    print("\n| Network | same class as onnxruntime | largest gap in a probability | CPU s a row |\n|---|---|---|---|")
    for name in ["pytorch", "scikit-learn"]:
        held_out = models / f"{name}-held-out.csv"
        wanted = json.loads(output(sys.executable, HERE / "reference.py", models / f"{name}.onnx", held_out))
        run = site.query(name, site.publish(models, name))
        pairs = list(zip(run.predictions, wanted, strict=True))
        same = sum(int(ours["prediction"]) == theirs.index(max(theirs)) for ours, theirs in pairs)
        gap = max(abs(ours["probabilities"][str(at)] - p) for ours, theirs in pairs for at, p in enumerate(theirs))
        print(f"| {name} | {same} of {len(pairs)} | {gap:.4f} | {run.all_seconds / len(pairs):.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of Blindprop's programs")
    parser.add_argument("models", type=Path, help="the folder that models.py wrote")
    parser.add_argument("--only", choices=["costs", "peers", "agreement"])
    options = parser.parse_args()
    with ExitStack() as stack:
        site = Site(options.programs, stack)
        if options.only in [None, "costs"]:
            print_costs(site, options.models)
        if options.only in [None, "peers"]:
            print_peers()
        if options.only in [None, "agreement"]:
            print_agreement(site, options.models)


if __name__ == "__main__":
    main()
