"""The policies, one module each."""

from functools import cache

from espnet2_reina.errors import UserError
from espnet2_reina.plugins import with_plugins
from espnet2_reina.streaming.policies.alignatt import AlignAtt
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.policies.dig_sst import DigSst
from espnet2_reina.streaming.policies.edatt import EdAtt
from espnet2_reina.streaming.policies.local_agreement import LocalAgreement
from espnet2_reina.streaming.policies.offline import Offline
from espnet2_reina.streaming.policies.reina import Reina
from espnet2_reina.streaming.policies.wait_k import WaitK

BUILT_IN = {
    "reina": Reina,
    "edatt": EdAtt,
    "alignatt": AlignAtt,
    "local-agreement": LocalAgreement,
    "wait-k": WaitK,
    "dig-sst": DigSst,
    "offline": Offline,
}


@cache
def policy_class(name: str) -> type[AbsPolicy]:
    policies = with_plugins("policy", BUILT_IN)
    if name not in policies:
        raise UserError(f"there is no policy {name!r}; choose from {', '.join(policies)}")
    return policies[name]
