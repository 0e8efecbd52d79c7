"""Start `reina serve`, and speak to it in real time from several clients at once, each with other clips.

Usage: tools/venv/bin/python tools/benchmark_server.py MANIFEST --streams 2,3,4 [--seconds 60] [options of reina serve]

The server may not take bigger chunks here. It keeps up if the backlog of the last third is under a second on average.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from recordings import Recording
from websockets.asyncio.client import connect

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.options import numbers

FRAME_SECONDS = 0.1
MOST_BACKLOG_SECONDS = 1.0


async def speak(address: str, recording: Recording, seconds: int, offset: float) -> list[float]:
    """For each chunk, the time from its last sample to its reply."""
    pcm = (np.resize(recording.audio.samples, seconds * SAMPLE_RATE).clip(-1, 1) * 32767).astype("<i2")
    async with connect(address, proxy=None) as socket:
        began = time.monotonic() + offset

        async def send() -> None:
            await socket.send(json.dumps({"source_lang": recording.language, "live": False}))
            for number, frame in enumerate(np.split(pcm, round(seconds / FRAME_SECONDS)), 1):
                await asyncio.sleep(began + number * FRAME_SECONDS - time.monotonic())
                await socket.send(frame.tobytes())
            await socket.send(json.dumps({"end_of_stream": True}))

        sending, backlog = asyncio.create_task(send()), []
        while "end_of_processing" not in (reply := json.loads(await socket.recv())):
            backlog.append(time.monotonic() - began - reply["heard"])
        await sending
    return backlog


async def measure(address: str, clips: list[Utterance], n_streams: int, seconds: int) -> None:
    languages = sorted({clip.src_lang for clip in clips})
    spoken = [[clip for clip in clips if clip.src_lang == language] for language in languages]
    turns = [divmod(number, len(languages)) for number in range(n_streams)]
    recordings = [Recording(spoken[language][turn * len(spoken[language]) // 3 :]) for turn, language in turns]
    backlogs = await asyncio.gather(*(speak(address, r, seconds, n * 0.37) for n, r in enumerate(recordings)))
    first, last = (max(np.array_split(backlog, 3)[third].mean() for backlog in backlogs) for third in (0, 2))
    print(
        f"{n_streams} streams: {'live' if last < MOST_BACKLOG_SECONDS else 'behind'}; the worst stream's mean backlog "
        f"is {first:.2f} s in the first third and {last:.2f} s in the last; at most {max(map(max, backlogs)):.2f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--streams", type=numbers, required=True)
    parser.add_argument("--seconds", type=int, default=60)
    args, options = parser.parse_known_args()

    clips = read_manifest(args.manifest)
    command = [sys.executable, "-m", "espnet2_reina.bin.reina", "serve", "--port=0", "--max-clients=999", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                print(line, end="", file=sys.stderr)
                if found := re.search(r"ws://\S+", line):
                    for n_streams in args.streams:
                        asyncio.run(measure(found[0], clips, int(n_streams), args.seconds))
                    return
            sys.exit("the server did not start")
        finally:
            server.terminate()


if __name__ == "__main__":
    with one_line_errors("benchmark_server"):
        main()
