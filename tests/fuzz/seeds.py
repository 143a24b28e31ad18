"""Makes a target's first inputs from the recordings: python3 seeds.py TARGET FOLDER"""

import collections
import json
import lzma
import struct
import sys
import tarfile
from pathlib import Path

RECORDINGS = Path(__file__).resolve().parent.parent / "recordings"
FOREIGN = RECORDINGS.parent / "foreign/recordings"
EZTRACE_MAP = RECORDINGS.parent.parent / "maps/eztrace.toml"
FRAME_BYTES = 24
SEPARATOR = b"<next file>"
# Small inputs let the fuzzer try more of them.
FOREIGN_FILE_BYTES = 2000


def sample(events: bytes, of_each_code: int) -> bytes:
    """The first few records of each code: all that a job says, in a few kilobytes."""
    seen: collections.Counter[int] = collections.Counter()
    kept, at = bytearray(), 0
    while at + FRAME_BYTES <= min(len(events), 2_000_000):
        code, words = divmod(struct.unpack_from("<Q", events, at + 16)[0], 256)
        size = FRAME_BYTES + 8 * max(words - 1, 0)
        seen[code] += 1
        if seen[code] <= of_each_code:
            kept += events[at : at + size]
        at += size
    return bytes(kept)


def tail_state(records: bytes) -> bytes:
    first_time = struct.unpack_from("<Q", records)[0]
    state = {
        **{"host": "node", "pid": 7, "first_time": first_time, "start_time": 1.7e9},
        **{"big_endian": False, "wide": True, "program": "job", "user": "user", "hpc_job": "12"},
        **{"trace": "prof_file_user_0", "job": "gone", "start": 0, "end": len(records)},
        "look": {"monotonic": first_time + 10**11, "wall": 1.7e9 + 100},
    }
    return json.dumps(state).encode() + b"\n"


def archive_files(packed: Path) -> list[bytes]:
    """The anchor, the definitions, and each location's definitions and first events."""
    with tarfile.open(packed) as archive:
        files = {Path(it.name): file.read() for it in archive if (file := archive.extractfile(it))}
    anchor = next(path for path in files if path.suffix == ".otf2")
    parts = [files[anchor], files[anchor.with_suffix(".def")]]
    for events in sorted((path for path in files if path.suffix == ".evt"), key=lambda it: int(it.stem)):
        parts += [files[events.with_suffix(".def")], files[events][:FOREIGN_FILE_BYTES]]
    return parts


def foreign_files(target: str, recording: Path) -> list[bytes]:
    """A recording as this target takes it, or nothing if it is of another format."""
    if recording.name.startswith("otf2"):
        return archive_files(recording / "archive.tar.xz") if target == "otf2" else []
    packed = sorted(path for path in recording.glob("*.xz") if "reference" not in path.name)
    traces = [lzma.decompress(path.read_bytes())[:FOREIGN_FILE_BYTES] for path in packed]
    if recording.name.startswith("rastro"):
        return [b"a 10 node1 20\na 30 node1 45", *traces] if target == "rastro" else []
    event_map = next(recording.glob("map.toml"), EZTRACE_MAP)
    return [event_map.read_bytes(), *traces] if target == "mapped" else []


def main(target: str, folder: str) -> None:
    if target not in ("trace", "tail"):
        for recording in filter(Path.is_dir, FOREIGN.iterdir()):
            if files := foreign_files(target, recording):
                Path(folder, recording.name).write_bytes(SEPARATOR.join(files))
        return
    for path in [*RECORDINGS.glob("*/prof_file_*_0.xz"), *RECORDINGS.glob("damaged/*.xz")]:
        trace = lzma.decompress(path.read_bytes())
        header_bytes = 4 + struct.unpack_from("<Q", trace, 4)[0] + 16
        for of_each_code in (1, 4):
            records = sample(trace[header_bytes:], of_each_code)
            front = trace[:header_bytes] if target == "trace" else tail_state(records)
            Path(folder, f"{path.parent.name}-{path.stem}-{of_each_code}").write_bytes(front + records)


main(*sys.argv[1:])
