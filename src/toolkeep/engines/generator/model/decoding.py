"""Greedy decoding in few forward passes.

Each pass reads, for many requests at once, the tokens that the grammar forces and a draft of what follows.
A drafted token is kept only if greedy decoding would have chosen it, so a draft changes the cost and never
the result. Scoring drafts the expected reply: a right answer then takes one pass.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from llguidance import LLMatcher
from torch import Tensor

from toolkeep.data.example import Example
from toolkeep.engines.generator.model.encoder import Encoder
from toolkeep.engines.generator.model.forward import Memory
from toolkeep.engines.generator.model.grammar import Grammar, Rules
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.packing import Span
from toolkeep.engines.generator.model.processes import processes

Draft = Callable[[list[int]], Sequence[int]]
"""From the tokens written so far, a guess at the next ones."""


@dataclass(frozen=True)
class Job:
    prompt: Sequence[int]
    limit: int
    """The most tokens to write."""
    rules: Rules | None = None
    """None decodes without constraints."""
    draft: Draft | None = None


@dataclass(frozen=True)
class Decoded:
    text: str
    tokens: int
    log_probability: float
    """Of the tokens that the model chose, and of those that the grammar forced against its choice."""
    complete: bool
    """False if the limit cut it off."""


@dataclass(frozen=True)
class _Row:
    """The logits at one position, and what greedy decoding nearly always needs of them."""

    pass_logits: Tensor
    index: int
    best: int
    best_logit: float
    log_sum_exp: float

    @classmethod
    def all_of(cls, logits: Tensor) -> list["_Row"]:
        """Read for the whole pass at once, because each read waits for a GPU."""
        best = logits.argmax(-1)
        tops, totals = logits.gather(-1, best[:, None])[:, 0], logits.logsumexp(-1)
        found = zip(best.tolist(), tops.tolist(), totals.tolist(), strict=True)
        return [cls(logits, index, *own) for index, own in enumerate(found)]

    @property
    def logits(self) -> Tensor:
        return self.pass_logits[self.index]

    def log_probability(self, token: int) -> float:
        return (self.best_logit if token == self.best else self.logits[token].item()) - self.log_sum_exp


class _Writer:
    """One reply being written."""

    def __init__(self, job: Job, matcher: LLMatcher | None, end: int) -> None:
        self.job, self.matcher, self.end = job, matcher, end
        self.written: list[int] = []
        self.log_probability, self.ended = 0.0, False
        self._guessed: list[int] = []
        self._wanted: list[int] = []
        self._unheard: list[int] = []
        """Where in the reply a forced run begins on which the model's opinion is still to be heard."""
        self._take_forced()
        # Only a required call opens with forced tokens. They may hold the tool's name, or be the whole reply.
        self._unheard, self.ended = list(range(len(self.written))), False

    @property
    def done(self) -> bool:
        failed = self.matcher is not None and self.matcher.is_error()
        return self.ended or failed or len(self.written) >= self.job.limit

    def _take_forced(self) -> None:
        if self.matcher is not None:
            self.written += _forced(self.matcher)
            self.ended = self.matcher.is_stopped() and not self.matcher.is_error()

    def plan(self) -> Span:
        """What to read in the next pass. Logits are wanted where there is a choice, or a forced run begins."""
        tokens = [*self.job.prompt, *self.written]
        guess = deque(self.job.draft(self.written) if self.job.draft else ())
        probe = self.matcher.deep_copy() if self.matcher and guess else None
        wanted, self._guessed = (
            [*(len(self.job.prompt) + at - 1 for at in self._unheard), len(tokens) - 1],
            [],
        )
        while guess and (token := guess.popleft()) != self.end:
            if probe is not None and not probe.try_consume_tokens([token]):
                break
            forced = _forced(probe) if probe else []
            too_long = len(tokens) + 1 + len(forced) >= len(self.job.prompt) + self.job.limit
            if too_long or (probe is not None and probe.is_stopped()):
                break
            wanted += [len(tokens)] * bool(forced)
            tokens += [token, *forced]
            wanted.append(len(tokens) - 1)
            self._guessed.append(token)
            if [guess.popleft() for _ in forced if guess] != forced:
                break
        self._wanted = wanted
        return Span(tokens, wanted)

    def advance(self, planned: Sequence[_Row]) -> None:
        """Choose at each planned position, up to the first choice that the draft did not foresee."""
        rows = {at + 1 - len(self.job.prompt): row for at, row in zip(self._wanted, planned, strict=True)}
        for guessed in [*self._guessed, None]:
            while self._unheard:
                forced = self.written[place := self._unheard.pop()]
                if rows[place].best != forced:
                    self.log_probability += rows[place].log_probability(forced)
            row = rows[len(self.written)]
            token = row.best if self._allows(row.best) else self._best_allowed(row.logits)
            self.log_probability += row.log_probability(token)
            if token == self.end:
                self.ended = True
                return
            self.written.append(token)
            if self.matcher is not None:
                self.matcher.consume_token(token)
                chosen = len(self.written)
                self._take_forced()
                self._unheard += [chosen] * (len(self.written) > chosen)
            if token != guessed or self.done:
                return

    def _allows(self, token: int) -> bool:
        if self.matcher is None:
            return True
        return (
            self.matcher.is_accepting() if token == self.end else self.matcher.validate_tokens([token]) == 1
        )

    def _best_allowed(self, logits: Tensor) -> int:
        assert self.matcher is not None
        allowed = torch.frombuffer(bytearray(self.matcher.compute_logit_bias()), dtype=torch.uint8)
        return int(logits.cpu().masked_fill(allowed[: len(logits)] == 0, -math.inf).argmax())


def _forced(matcher: LLMatcher) -> list[int]:
    tokens = matcher.compute_ff_tokens()
    matcher.consume_tokens(tokens)
    return tokens


class Decoder:
    def __init__(self, model: LanguageModel, encoder: Encoder) -> None:
        self.model, self.encoder = model, encoder

    @cached_property
    def grammar(self) -> Grammar:
        return Grammar(self.encoder, self.model.vocabulary_size)

    def limit(self, prompt: Sequence[int]) -> int:
        """Room for a reply that copies the whole request, and a good deal more."""
        return min(self.encoder.max_length - len(prompt), 512 + 2 * len(prompt))

    def decode(self, jobs: Sequence[Job], finished: Callable[[], None] = lambda: None) -> list[Decoded]:
        """Decode all jobs. New ones join as others finish, so that passes stay full."""
        # Inference mode is faster, but FSDP reuses in training the tensors that it gathers here.
        with torch.no_grad() if self.model.sharded else torch.inference_mode():
            return self._decode(jobs, finished)

    def _decode(self, jobs: Sequence[Job], finished: Callable[[], None]) -> list[Decoded]:
        waiting, memory = deque(enumerate(jobs)), Memory()
        active: dict[int, _Writer] = {}
        results: dict[int, Decoded] = {}
        # A sharded model's forward pass is a collective: a process that has finished must keep in step.
        while processes().any(bool(waiting or active)) if self.model.sharded else waiting or active:
            spans = {number: writer.plan() for number, writer in active.items()}
            while waiting and sum(len(span.tokens) for span in spans.values()) < self.model.pass_tokens:
                number, job = waiting.popleft()
                matcher = self.grammar.matcher(job.rules) if job.rules else None
                writer = active[number] = _Writer(job, matcher, self.encoder.end)
                if not writer.done:
                    spans[number] = writer.plan()
            if spans:
                rows = iter(_Row.all_of(self.model.logits(list(spans.values()), memory)))
                for number, span in spans.items():
                    active[number].advance([next(rows) for _ in span.wanted])
            elif self.model.sharded:
                self.model.logits([Span([0], [0])])
            for number in [number for number, writer in active.items() if writer.done]:
                writer = active.pop(number)
                text, count = self.encoder.text(writer.written), len(writer.written) + writer.ended
                results[number] = Decoded(text, count, writer.log_probability, writer.ended)
                finished()
        return [results[number] for number in range(len(jobs))]

    def decode_examples(
        self,
        examples: Sequence[Example],
        *,
        constrained: bool = True,
        direct: bool = False,
        finished: Callable[[], None] = lambda: None,
    ) -> list[Decoded]:
        """What the model writes for each example. The work is divided among the processes."""
        prompts = [self.encoder.prompt(example) for example in examples]
        group, jobs = processes(), []
        # Requests that begin alike go into the same pass, which computes their beginning once.
        mine = sorted(range(len(examples)), key=prompts.__getitem__)[group.rank :: group.size]
        for number in mine:
            expected = self.encoder.tokens(self.encoder.reply(examples[number], direct=direct))
            # A reply several times as long as the right one is wrong however it ends.
            # But one that is cut off gives no call, so where none is right, it must be heard to its end.
            limit = self.limit(prompts[number])
            if expected or not constrained:
                limit = min(limit, 2 * len(expected) + (64 if constrained else 16))
            rules = Rules() if constrained and not direct else None
            jobs.append(Job(prompts[number], limit, rules, _following(expected)))
        decoded = dict(group.gather(list(zip(mine, self.decode(jobs, finished), strict=True))))
        return [decoded[number] for number in range(len(examples))]


def _following(expected: list[int]) -> Draft:
    """Draft the expected reply; after a departure from it, a little of what follows the same last tokens."""

    def draft(written: list[int]) -> list[int]:
        if written == expected[: len(written)]:
            return expected[len(written) :]
        for size in (3, 2, 1):
            for at in range(len(expected), size - 1, -1):
                if expected[at - size : at] == written[-size:]:
                    return expected[at : at + 3 * size]
        return []

    return draft
