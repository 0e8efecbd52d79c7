"""Translating transcripts with a sequence-to-sequence model from the hub."""

from collections.abc import Sequence
from itertools import batched

import torch
import transformers

from espnet2_reina.errors import UserError
from espnet2_reina.files import tidy

# A translation has at most twice its source's tokens, and these.
SPARE_TOKENS = 16


class TextTranslator:
    def __init__(self, name: str, device: torch.device) -> None:
        self._name = name
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        # Neither the repository's code nor a pickle is run.
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self._model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
                name,
                trust_remote_code=False,
                use_safetensors=True,
                dtype=torch.bfloat16 if device.type == "cuda" else torch.float32,
            ).to(device)
        except (OSError, ValueError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"cannot load the text model {name}, which must have safetensors: {cause}") from None

    def prefix(self, src_lang: str, tgt_lang: str) -> str:
        """What asks this model for the direction: T5's task, MADLAD's tag, or nothing for a model of one pair."""
        config = self._model.config
        tasks = getattr(config, "task_specific_params", None) or {}
        if task := tasks.get(f"translation_{src_lang}_to_{tgt_lang}"):
            return task["prefix"]
        if self._tokenizer.convert_tokens_to_ids(tag := f"<2{tgt_lang}>") not in (None, self._tokenizer.unk_token_id):
            return f"{tag} "
        if [getattr(self._tokenizer, f"{side}_lang", None) for side in ("source", "target")] == [src_lang, tgt_lang]:
            return ""
        raise UserError(
            f"{self._name} names no way to translate {src_lang} into {tgt_lang}; "
            "choose another model under text_translation, or give its prefix there"
        )

    @torch.inference_mode()
    def translate(self, texts: Sequence[str], beam: int, batch_size: int) -> list[str]:
        """Each text has its prefix. Those of similar lengths share a batch."""
        translations: dict[str, str] = {}
        for batch in batched(sorted({*texts}, key=lambda text: (len(text), text)), batch_size):
            inputs = self._tokenizer(list(batch), return_tensors="pt", padding=True).to(self._model.device)
            limit = 2 * inputs.input_ids.shape[1] + SPARE_TOKENS
            outputs = self._model.generate(**inputs, num_beams=beam, do_sample=False, max_new_tokens=limit)
            translations.update(
                zip(batch, self._tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True)
            )
        return [tidy(translations[text]) for text in texts]
