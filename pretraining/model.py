"""The reader in torch: a sentence encoder's lower layers, frozen, under a trained copy of its upper ones."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from toolkeep.engines.tagger.reader.inputs import ACTS, ROLES, SHAPES

BASE = "sentence-transformers/all-MiniLM-L12-v2"
SHARED_LAYERS, WIDTH, HEADS = 6, 384, 12
_HIDDEN = 192


class Block(NamedTuple):
    """Tokens that attend to one another, and perhaps first to those of an earlier block."""

    mask: Tensor
    """It is added to the attention's scores."""
    shared: int | None = None


class Layer(nn.Module):
    def __init__(self, bert: nn.Module) -> None:
        super().__init__()
        parts = (bert.attention.self.query, bert.attention.self.key, bert.attention.self.value)
        self.attend = nn.Linear(WIDTH, 3 * WIDTH)
        self.attend.weight.data = torch.cat([part.weight.data for part in parts])
        self.attend.bias.data = torch.cat([part.bias.data for part in parts])
        self.mix, self.mixed = bert.attention.output.dense, bert.attention.output.LayerNorm
        self.up, self.down, self.done = bert.intermediate.dense, bert.output.dense, bert.output.LayerNorm

    def project(self, states: Tensor) -> Tensor:
        """Queries, keys and values, each by head and token."""
        return self.attend(states).reshape(-1, 3, HEADS, WIDTH // HEADS).permute(1, 2, 0, 3)

    def finish(self, states: Tensor, attended: Tensor) -> Tensor:
        states = self.mixed(states + self.mix(attended.transpose(0, 1).reshape(-1, WIDTH)))
        return self.done(states + self.down(functional.gelu(self.up(states))))

    def forward(self, states: Tensor, blocks: list[Block]) -> Tensor:
        """The blocks lie end to end."""
        parts, attended = self.project(states).float().split([len(block.mask) for block in blocks], 2), []
        for part, (mask, shared) in zip(parts, blocks, strict=True):
            keys, values = (
                part[1:] if shared is None else torch.cat([parts[shared][1:], part[1:]], 2)
            ).unbind()
            # On a CPU, this is faster than torch's fused attention, and than bfloat16 with its many shapes.
            with torch.autocast("cpu", enabled=False):
                scores = torch.baddbmm(mask, part[0], keys.mT, alpha=(WIDTH // HEADS) ** -0.5)
                attended.append(scores.softmax(-1) @ values)
        return self.finish(states, torch.cat(attended, 1))


class Trunk(nn.Module):
    """What the sentence encoder and the reader share."""

    def __init__(self, bert: nn.Module) -> None:
        super().__init__()
        embeddings = bert.embeddings
        self.tokens, self.norm = embeddings.word_embeddings, embeddings.LayerNorm
        places = embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0]
        self.places = nn.Embedding.from_pretrained(places.detach())
        self.layers = nn.ModuleList(map(Layer, bert.encoder.layer[:SHARED_LAYERS]))

    def embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.norm(self.tokens(ids) + self.places(positions))


class Scores(NamedTuple):
    """Logits for each row. Those of a tag are against the word's having none."""

    begins: Tensor
    """For each marker: that its argument's value begins here."""
    goes_on: Tensor
    chooses: Tensor
    """For each marker: that this word speaks for its choice."""
    roles: Tensor
    opens: Tensor
    """That a further request begins here."""
    hidden: Tensor


class Reader(nn.Module):
    def __init__(self, bert: nn.Module) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(copy.deepcopy(one)) for one in bert.encoder.layer[SHARED_LAYERS:])
        self.shapes, self.row_shapes = (nn.Linear(SHAPES, WIDTH, bias=False) for _ in range(2))
        self.norm = nn.LayerNorm(WIDTH)
        self.queries, self.markers = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.hidden, self.words = nn.Linear(WIDTH, _HIDDEN), nn.Linear(_HIDDEN, 3 + len(ROLES) + 1)
        self.acts = nn.Sequential(
            nn.Linear(3 * WIDTH + _HIDDEN, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, len(ACTS))
        )
        # At first a word scores by how like a description it is, which the base model already knows.
        self.queries.weight.data = torch.eye(WIDTH).repeat(3, 1)
        self.markers.weight.data = torch.eye(WIDTH)
        for weight in (self.shapes.weight, self.row_shapes.weight, self.queries.bias, self.markers.bias):
            nn.init.zeros_(weight)
        self.words.bias.data = torch.tensor([-5.0, -5, -7, 3, 0, 0, 0, -4])

    def rows(self, states: Tensor, pool: Tensor, row_shapes: Tensor) -> Tensor:
        return self.norm(pool @ states + self.row_shapes(row_shapes))

    def score(self, rows: Tensor, markers: Tensor) -> Scores:
        hidden = functional.gelu(self.hidden(rows))
        own = self.words(hidden)
        products = self.queries(rows).reshape(-1, 3, WIDTH) @ self.markers(markers).T / (2 * WIDTH**0.5)
        tags = products + own[:, :3, None]
        return Scores(tags[:, 0], tags[:, 1], tags[:, 2], own[:, 3:-1], own[:, -1], hidden)

    def summary(self, rows: Tensor, hidden: Tensor, in_request: Tensor, tool: Tensor) -> Tensor:
        """What one text's act is judged from."""
        mean = (in_request[:, None] * rows).sum(0) / in_request.sum().clamp(min=1)
        return torch.cat([rows[0], mean, mean * tool, (in_request[:, None] * hidden).amax(0)])


def load() -> tuple[Trunk, nn.ModuleList, Reader]:
    """The shared layers, the sentence encoder's own, and an untrained reader."""
    bert = AutoModel.from_pretrained(BASE)
    reader = Reader(bert)
    upper = nn.ModuleList(map(Layer, bert.encoder.layer[SHARED_LAYERS:]))
    return Trunk(bert).requires_grad_(False), upper.requires_grad_(False), reader
