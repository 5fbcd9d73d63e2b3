"""Where each stored example goes, under a router that lacks it and the reader's judgement of its rivals."""

import hashlib
import math
from collections.abc import Callable, Mapping

import numpy as np

from toolkeep.data.example import NO_CALL, Example
from toolkeep.engines.base import Query
from toolkeep.engines.slots import Utterance
from toolkeep.engines.tagger import fit
from toolkeep.engines.tagger.cases import Case, Cases
from toolkeep.engines.tagger.files import Array, pack
from toolkeep.engines.tagger.interpreter import TaggerInterpreter
from toolkeep.engines.tagger.ridge import Solved
from toolkeep.engines.tagger.router import Candidate, Route, Routing, shortlist


def held_out_routes(
    interpreter: TaggerInterpreter,
    classes: Mapping[str, Cases],
    solved: Solved,
    utterance: Callable[[str, str], Utterance],
    digests: Mapping[str, str],
    earlier: Mapping[str, Array],
) -> bytes:
    """`utterance` gives a class's case by its key. `digests` change when a tool or its examples do.

    The reader's judgements are kept with the routes, so the next update reads only pairs that are new.
    """
    offer, router = interpreter.offer(Query(Example(""))), interpreter.router
    names = list(dict.fromkeys([*classes, *offer.names, NO_CALL]))
    known = dict(zip(earlier.get("pairs", np.zeros(0)).tolist(), earlier.get("odds", ()), strict=True))
    judged: dict[int, np.float32] = {}
    declined = router.arrays["declined"]

    def odds(name: str, owner: str, case: Case, meaning: Array) -> float:
        if name == owner:
            return math.exp(case.fit)
        key = int.from_bytes(hashlib.blake2b(f"{case.key} {digests[name]}".encode(), digest_size=8).digest())
        if key not in known:
            known[key] = np.float32(interpreter.odds(offer.tools[name], utterance(owner, case.key), meaning))
        return float(judged.setdefault(key, known[key]))

    def choose(candidates: list[Candidate], owner: str, case: Case, meaning: Array) -> tuple[str, float]:
        """For its own tool, the chance is what the route leaves of the case's confidence."""
        first, alone = candidates[0], 1 / (1 + math.exp(-case.fit))
        if all(one.veto > 0.5 for one in candidates):
            return first.vetoed_by, first.veto
        if len(candidates) == 1 and first.name == owner:
            return owner, 1 - first.veto
        own = {one.name: {"asks": one.prior * odds(one.name, owner, case, meaning)} for one in candidates}
        chances = fit.chances(own, {one.name: one.veto for one in candidates})  # type: ignore[arg-type]
        name, none = (
            max(chances, key=lambda name: chances[name]["asks"]),
            1 - sum(c["asks"] for c in chances.values()),
        )
        if chances[name]["asks"] >= none:
            return name, min(1.0, chances[name]["asks"] / (alone if name == owner else 1))
        return (owner, 1.0) if owner in chances and alone < 0.5 else (NO_CALL, none)

    chosen: list[tuple[int, float]] = []
    nearest, numbers = [], {name: at for at, name in enumerate(names)}
    for owner, own in classes.items():
        meanings = own.requests[:, : declined.shape[1]].astype(np.float32)
        near = (
            np.zeros((len(meanings), len(offer.names)))
            if offer.meanings is None
            else meanings @ offer.meanings.T
        )
        others = meanings @ declined.T
        others[(others > 0.998) & (owner == NO_CALL)] = 0
        for case, meaning, cosines, close in zip(
            own.index.cases, meanings, near, others.max(1, initial=0).tolist(), strict=True
        ):
            rivals, shares = solved.rivals[len(chosen)].tolist(), solved.shares[len(chosen)].tolist()
            route = Route({names[at]: share for at, share in zip(rivals, shares, strict=True)}, close)
            name, chance = owner, 1.0
            if offer.names and case.fold >= 0:
                candidates = shortlist(route, cosines, offer.names, offer.places, router.sizes)
                name, chance = choose(candidates, owner, case, meaning)
            chosen.append((numbers[name], chance))
            nearest.append(close)
    arrays: dict[str, Array] = {
        "choices": np.array([number for number, _ in chosen], np.int32),
        "chances": np.array([chance for _, chance in chosen], np.float16),
        "rivals": solved.rivals.astype(np.int32),
        "shares": solved.shares.astype(np.float16),
        "declined": np.array(nearest, np.float16),
        "pairs": np.array(list(judged), np.uint64),
        "odds": np.array(list(judged.values()), np.float32),
    }
    return pack(Routing(classes=names), arrays)
