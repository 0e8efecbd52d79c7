"""The policies, one module each."""

from functools import cache

from espnet2_reina.errors import UserError
from espnet2_reina.plugins import with_plugins
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.policies.edatt import EdAtt
from espnet2_reina.streaming.policies.offline import Offline
from espnet2_reina.streaming.policies.reina import Reina


@cache
def policy_class(name: str) -> type[AbsPolicy]:
    policies = with_plugins("policy", {"reina": Reina, "edatt": EdAtt, "offline": Offline})
    if name not in policies:
        raise UserError(f"there is no policy {name!r}; choose from {', '.join(policies)}")
    return policies[name]
