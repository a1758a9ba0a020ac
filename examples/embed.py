"""Embeds sentences with MiniLM, from a saved executable.

The first run downloads the model and builds minilm.mjx, which needs `torch` and `transformers`.
Later runs need only that file and `tokenizers`.
"""

import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import mlirjit as mj

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SAVED = Path("minilm.mjx")
SENTENCES = ["A cat sleeps on the sofa.", "Interest rates rose again.", "The kitten is napping."]


def build() -> None:
    import torch
    from transformers import AutoModel

    class Embedder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = AutoModel.from_pretrained(NAME)

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            tokens = self.encoder(ids, attention_mask=mask).last_hidden_state
            return torch.nn.functional.normalize((tokens * mask[..., None]).sum(1))

    sizes = {0: torch.export.Dim("sentences"), 1: torch.export.Dim("tokens", max=512)}
    example = (torch.ones(2, 9, dtype=torch.long), torch.ones(2, 9, dtype=torch.long))
    exported = torch.export.export(Embedder().eval(), example, dynamic_shapes=(sizes, sizes))
    mj.build(exported).save(SAVED)


def embed(sentences: list[str]) -> np.ndarray:
    tokenizer = Tokenizer.from_pretrained(NAME)
    tokenizer.enable_padding()
    batch = tokenizer.encode_batch(sentences)
    ids, mask = np.array([x.ids for x in batch]), np.array([x.attention_mask for x in batch])
    return mj.load(SAVED).main(ids, mask)


if __name__ == "__main__":
    if not SAVED.exists():
        build()
    first, *others = sys.argv[1:] or SENTENCES
    vectors = embed([first, *others])
    print(f"Similarity to: {first}")
    for sentence, similarity in zip(others, vectors[1:] @ vectors[0], strict=True):
        print(f"{similarity:6.2f}  {sentence}")
