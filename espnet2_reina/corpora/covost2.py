"""CoVoST 2: translations of Common Voice 4."""

from collections.abc import Iterator

from espnet2_reina.corpora.common_voice import INTO_ENGLISH, OnCommonVoice, with_region
from espnet2_reina.corpora.native import Part
from espnet2_reina.corpora.reading import lines, records
from espnet2_reina.corpora.source import Source
from espnet2_reina.tables import unescaped

URL = "https://dl.fbaipublicfiles.com/covost/{}.tar.gz"
FROM_ENGLISH = "ar|ca|cy|de|et|fa|id|ja|lv|mn|sl|sv|ta|tr|zh"
# Splits such as dev_covost and test_dup belong to no set.
SPLITS = {"train": "train", "train_covost": "train", "dev": "dev", "test": "test"}


class CoVoST2(OnCommonVoice):
    covers = (
        f"({INTO_ENGLISH})-en|en-({FROM_ENGLISH})",
        f"{INTO_ENGLISH} into English, and English into {FROM_ENGLISH}".replace("|", ", "),
    )

    def translations(self, source: Source, part: Part) -> Iterator[tuple[str, str] | str]:
        name = f"covost_v2.{with_region(part.src)}_{with_region(part.tgt)}.tsv"
        table = source.member(name, URL.format(name))
        for row in records(lines(table), table, ("path", "translation", "split")):
            if SPLITS.get(row["split"]) == part.split:
                is_placeholder = part.is_training and row["translation"].strip("[] ") in ("REMOVE", "TO REMOVE", "")
                yield (
                    "a placeholder for a translation"
                    if is_placeholder
                    else (row["path"], unescaped(row["translation"]))
                )
