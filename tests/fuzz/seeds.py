"""Makes a target's first inputs from the recordings: python3 seeds.py trace|tail FOLDER"""

import collections
import json
import lzma
import struct
import sys
from pathlib import Path

RECORDINGS = Path(__file__).resolve().parent.parent / "recordings"
FRAME_BYTES = 24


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


def main(target: str, folder: str) -> None:
    for path in [*RECORDINGS.glob("*/prof_file_*_0.xz"), *RECORDINGS.glob("damaged/*.xz")]:
        trace = lzma.decompress(path.read_bytes())
        header_bytes = 4 + struct.unpack_from("<Q", trace, 4)[0] + 16
        for of_each_code in (1, 4):
            records = sample(trace[header_bytes:], of_each_code)
            front = trace[:header_bytes] if target == "trace" else tail_state(records)
            Path(folder, f"{path.parent.name}-{path.stem}-{of_each_code}").write_bytes(front + records)


main(*sys.argv[1:])
