"""Install from a wheel and from a git URL into empty environments, and analyze a video there.

Also check that the base install resolves to wheels alone for Windows and macOS.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from catsg.simulator.dataset import simulate

ROOT = Path(__file__).parents[1]
PLATFORMS = ("x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-apple-darwin")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def run(*words, check=True, **environment):
            variables = os.environ | environment
            return subprocess.run(
                words, cwd=folder, check=check, capture_output=True, env=variables
            )

        simulate(folder / "data", 1, seed=0, duration_s=4)
        video = next(folder.glob("data/videos/*"))
        run("uv", "build", "--wheel", ROOT, "-o", folder)
        wheel = next(folder.glob("*.whl"))
        for name, source in {"wheel": wheel, "git": f"git+{ROOT.as_uri()}"}.items():
            run("uv", "venv", name)
            run("uv", "pip", "install", "-p", name, source)
            run(folder / name / "bin/catsg", "analyze", video, "-o", f"{name}-out")
            results = len(list(folder.glob(f"{name}-out/*/summary.json")))
            torch = run("uv", "pip", "show", "-p", name, "torch", check=False).returncode == 0
            print(f"{name}: {results} result, PyTorch {'installed' if torch else 'not installed'}")
        print(f"The wheel has {wheel.stat().st_size / 1e6:.0f} MB")
        for platform in PLATFORMS:
            words = (
                "--python-platform",
                platform,
                "--only-binary",
                ":all:",
                ROOT / "pyproject.toml",
            )
            status = run(
                "uv", "pip", "compile", *words, check=False, MACOSX_DEPLOYMENT_TARGET="14.0"
            )
            print(
                f"{platform}: {'does not resolve' if status.returncode else 'resolves to wheels'}"
            )


if __name__ == "__main__":
    main()
