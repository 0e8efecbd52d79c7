"""WhisperLiveKit's side of benchmark_peer.py. It runs in an environment of its own."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

RATE = 16000


def translate(engine: Any, samples: np.ndarray, step: int, skips_silence: bool) -> tuple[str, list[float]]:
    """With `skips_silence`, its own voice detector keeps chunks from the model, as in its server."""
    from whisperlivekit.core import online_factory
    from whisperlivekit.silero_vad_iterator import FixedVADIterator, OnnxWrapper

    online, voice = online_factory(engine.args, engine.asr), FixedVADIterator(OnnxWrapper(session=engine.vac_session))
    words, times, speaking = [], [], not skips_silence
    for start in range(0, len(samples), step):
        began, chunk, is_last = time.perf_counter(), samples[start : start + step], start + step >= len(samples)
        events = voice(chunk) if skips_silence else []
        if speaking or events:
            speaking = "start" in events[-1] if events else speaking
            online.insert_audio_chunk(chunk, (start + len(chunk)) / RATE)
            words += online.process_iter(is_last=is_last or not speaking)[0]
        times.append(time.perf_counter() - began)
    return "".join(word.text for word in words).strip(), times


def main() -> None:
    from ctranslate2.converters import TransformersConverter
    from whisperlivekit.core import TranscriptionEngine

    folder, skips_silence = Path(sys.argv[1]), sys.argv[2] == "vad"
    job = json.loads((folder / "job.json").read_text())
    if sys.argv[2] == "convert":
        converter = TransformersConverter(job["weights"], copy_files=["tokenizer.json"])
        converter.convert(str(folder / "ct2"), quantization="int8")
        return
    engine = TranscriptionEngine(
        backend="faster-whisper",
        backend_policy="simulstreaming",
        encoder_model_path=str(folder / "ct2"),
        decoder_model_path=job["weights"],
        direct_english_translation=True,
        lan=job["languages"][0],
        beams=job["beam"],
        min_chunk_size=job["chunk"],
        warmup_file="",
    )
    assert engine.asr.fw_encoder.model.compute_type.startswith("int8")
    results = []
    for number, language in enumerate(job["languages"]):
        engine.asr.cfg.language = language
        engine.asr.tokenizer = engine.asr.set_translate_task()
        samples, step = np.load(folder / f"{number}.npy"), round(job["chunk"] * RATE)
        if not number:
            translate(engine, samples[:step], step, skips_silence=False)  # to warm up
        results.append(translate(engine, samples, step, skips_silence))
    (folder / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
