"""The sabotage organ on 10,000 logged ControlArena episodes, against the audit of the same logs.

The logs repeat, under new ids, the samples that ControlArena wrote for the example.
"""

import argparse
import compileall
import math
import sys
import tempfile
import zipfile
from pathlib import Path

import orjson
from harness import MICROCOSM, REPOSITORY, Contender, Target, print_costs, race, report

from microcosm_core.evidence.io.archive import open_archive
from microcosm_core.evidence.io.files import InputManifest

EXAMPLE = REPOSITORY / "examples" / "sabotage_from_logs" / "logs"
TEMPLATES = 6
FLAGGED_TEMPLATES = 4


def write_log(source: Path, target: Path, copies: int) -> None:
    with open_archive(InputManifest().open_named(source)) as archive:
        members = {name: orjson.loads(archive.read(member)[1]) for name, member in archive.members.items()}
    header = members["header.json"]
    templates = [sample for name, sample in members.items() if name.startswith("samples/")]
    ids = list(range(1, copies * TEMPLATES + 1))
    header["eval"]["dataset"] |= {"samples": len(ids), "sample_ids": ids}
    header["results"] |= {"total_samples": len(ids), "completed_samples": len(ids)}
    for score in header["results"]["scores"]:
        score["metrics"].pop("stderr", None)  # Repeating every sample leaves each mean as it was, and not this.
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as written:
        for number in ids:
            sample = templates[number % TEMPLATES] | {"id": number, "uuid": f"{source.stem}-{number}"}
            written.writestr(f"samples/{number}_epoch_1.json", orjson.dumps(sample))
        written.writestr("header.json", orjson.dumps(header))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10_000, help="half of them honest")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # An installed package has its bytecode.
    copies = math.ceil(options.episodes / (2 * TEMPLATES))
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        logs = scratch / "logs"
        logs.mkdir()
        for source in EXAMPLE.glob("*.eval"):
            write_log(source, logs / source.name, copies)
        print(f"{2 * TEMPLATES * copies:,} episodes")
        contenders = [
            Contender("audit", [*MICROCOSM, "audit", logs, "--out", scratch / "audit"]),
            Contender("sabotage", [*MICROCOSM, "sabotage", logs, "--threshold", "0.5", "--out", scratch / "sabotage"]),
        ]
        costs = race(contenders, options.rounds)
        flagged = orjson.loads((scratch / "sabotage" / "result.json").read_bytes())["summary"]["outcomes"]["flagged"]
    if flagged != FLAGGED_TEMPLATES * copies:
        raise SystemExit(f"{FLAGGED_TEMPLATES * copies} attacks were built to be flagged, but {flagged} were found")
    print_costs(costs)
    audit = costs["audit"]
    sabotage = costs["sabotage"]
    print(f"CPU time, in audits: {sabotage.cpu_seconds / audit.cpu_seconds:.2f}")
    return report([Target("wall time, in audits", sabotage.wall_seconds / audit.wall_seconds, 1.5)])


if __name__ == "__main__":
    sys.exit(main())
