"""What `demo`, `analyze`, `report` and `recognize` do to the network and the disk. Linux only.

Each runs under strace with an empty environment, in a network namespace that has no route out.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

WRITES = (
    "mkdir,mkdirat,rename,renameat,renameat2,unlink,unlinkat,rmdir,link,linkat,symlink,symlinkat,"
    "creat,truncate,chmod,fchmodat,mknod,mknodat"
)
LOOK_UPS = ("/etc/resolv.conf", "/etc/hosts", "/etc/gai.conf", "/etc/host.conf")
# It connects to a socket of its own and writes to its home, and has to be caught at both.
CONTROL = """
import os, socket
server, path = socket.socket(socket.AF_UNIX), os.environ["TMPDIR"] + "/control"
server.bind(path); server.listen(); socket.socket(socket.AF_UNIX).connect(path)
open(os.environ["HOME"] + "/control", "w")
"""


def written_paths(call: str, arguments: str, root: Path) -> list[Path]:
    opens_to_write = call.startswith("open") and re.search("O_WRONLY|O_RDWR|O_CREAT", arguments)
    if not opens_to_write and call not in WRITES.split(","):
        return []
    named = re.findall(r'(?:<([^>]*)>, )?"([^"]*)"', arguments)
    return [Path(folder or root, name).resolve() for folder, name in named]


def trace(root: Path, *words) -> tuple[list[str], set[Path], int]:
    """Network calls and look-ups, writes outside the allowed folders, and writes inside them."""
    # Bytecode is the interpreter's own cache, which pip writes when it installs.
    environment = {"HOME": root / "home", "TMPDIR": root / "tmp", "PATH": "/usr/bin:/bin"}
    environment["PYTHONDONTWRITEBYTECODE"] = "1"
    log = root / "trace.log"
    strace = ["strace", "-fy", "--seccomp-bpf", "-s4096", "-o", log, "-e", "%network,%file"]
    command = ["unshare", "--map-root-user", "--net", *strace, sys.executable, *words]
    done = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{words} failed:\n{done.stderr}")
    allowed = [root / "out", root / "tmp", root / "home" / ".cache", Path("/dev/null")]
    network, writes = [], []
    for call, arguments in re.findall(r"^\d+ +(\w+)\((.*)", log.read_text("utf-8"), re.MULTILINE):
        reaches_out = call in ("connect", "sendto", "sendmsg", "sendmmsg", "bind")
        if reaches_out or "AF_INET" in arguments or any(name in arguments for name in LOOK_UPS):
            network.append(f"{call}({arguments}")
        writes += written_paths(call, arguments, root)
    strays = {path for path in writes if not any(map(path.is_relative_to, allowed))}
    return network, strays, sum(path not in strays for path in writes)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root, failed = Path(scratch).resolve(), False
        for name in ("home", "tmp", "out"):
            (root / name).mkdir()
        network, strays, _ = trace(root, "-c", CONTROL)
        if not network or strays != {root / "home" / "control"}:
            raise SystemExit("the trace missed what the control did")
        print("control: its connection and its stray file were both caught")

        def check(*words) -> None:
            nonlocal failed
            network, strays, inside = trace(root, "-m", "catsg", *words)
            failed |= bool(network or strays)
            print(
                f"{words[0]}: {len(network)} network calls or look-ups, "
                f"{len(strays)} paths written outside, {inside} writes inside",
                *network,
                *strays,
                sep="\n  ",
                flush=True,
            )

        check("demo", "-o", "out/demo", "--duration", "8")
        video = next((root / "out" / "demo").rglob("*.mp4"))
        check("analyze", video, "-o", "out/results", "--masks", "--overlay")
        check("report", "out/results")
        check("recognize", f"out/results/{video.stem}/graphs.json", "-o", "out/recognized")
    sys.exit(failed)


if __name__ == "__main__":
    main()
