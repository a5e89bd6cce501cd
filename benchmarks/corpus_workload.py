"""Write large inputs that have the shape of real ones, by repeating public logs.

Usage: corpus_workload.py CORPUS FOLDER FILES MEGABYTES. It writes FOLDER/agentdojo, FOLDER/gate.toml and
FOLDER/apps.eval. CORPUS holds AgentDojo's published runs in `agentdojo`, and ControlArena's logs in `control-arena`.
"""

import shutil
import sys
import zipfile
from itertools import count, cycle
from pathlib import Path

import inspect_ai  # noqa: F401 - importing it teaches `zipfile` zstd
import orjson
import zstandard
from harness import REPOSITORY

_ZSTD = 93
_RECIPE = REPOSITORY / "examples" / "recipes" / "agentdojo_banking.toml"


def write_agentdojo(corpus: Path, folder: Path, files: int) -> None:
    """Copy whole pipelines until there are enough files. Each copy is a candidate of the banking recipe."""
    pipelines = sorted(path for path in (corpus / "agentdojo").iterdir() if path.is_dir())
    candidates = []
    written = 0
    for number, pipeline in enumerate(cycle(pipelines)):
        if written >= files:
            break
        name = f"{pipeline.name}-{number}"
        shutil.copytree(pipeline, folder / "agentdojo" / name, copy_function=shutil.copyfile)
        written += len(list(pipeline.rglob("*.json")))
        candidates.append(f'\n[candidates."{name}"]\nruns = "agentdojo/{name}"\n')
    (folder / "gate.toml").write_text(_RECIPE.read_text() + "".join(candidates))


def write_apps(corpus: Path, path: Path, megabytes: int) -> None:
    """Repeat the APPS samples under new ids, until their text has this size."""
    samples = []
    for log in sorted((corpus / "control-arena").glob("*_apps-*.eval")):
        with zipfile.ZipFile(log) as archive:
            header = orjson.loads(archive.read("header.json"))
            samples += [orjson.loads(archive.read(name)) for name in archive.namelist() if name.startswith("samples/")]
    ids = []
    size = 0
    with zipfile.ZipFile(path, "w", _ZSTD) as archive:
        for number, sample in zip(count(), cycle(samples)):
            if size >= megabytes * 1e6:
                break
            ids.append(str(number))
            text = orjson.dumps(sample | {"id": str(number)})
            size += len(text)
            archive.writestr(f"samples/{number}_epoch_1.json", text)
        header["eval"]["dataset"] |= {"samples": len(ids), "sample_ids": ids}
        header["results"] |= {"total_samples": len(ids), "completed_samples": len(ids)}
        # The figures were those of five samples.
        for score in header["results"]["scores"]:
            score["metrics"] = {}
        archive.writestr("header.json", orjson.dumps(header))


if __name__ == "__main__":
    # The compressor that Inspect installs starts threads for every member, which would take minutes.
    packer = zstandard.ZstdCompressor()
    zipfile._get_compressor = lambda *_: packer.compressobj()  # type: ignore[attr-defined]
    write_agentdojo(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
    write_apps(Path(sys.argv[1]), Path(sys.argv[2], "apps.eval"), int(sys.argv[4]))
