"""Pretrained models, by their names on Hugging Face. Each gives a module and its arguments."""

import torch
import transformers


class FirstOutput(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def pretrained(kind, name, inputs, **options):
    model = getattr(transformers, kind).from_pretrained(name, **options)
    return FirstOutput(model, list(inputs)), tuple(inputs.values())


def tokens(batch, length):
    mask = torch.arange(length) < length - 2 * torch.arange(batch)[:, None]
    return {"input_ids": torch.randint(1000, 30000, (batch, length)), "attention_mask": mask.long()}


PROGRAMS = {
    "DistilBERT for sentiment, 4 by 32 tokens": lambda: pretrained(
        "AutoModelForSequenceClassification",
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        tokens(4, 32),
    ),
    "MPNet, 64 tokens": lambda: pretrained(
        "AutoModel", "sentence-transformers/all-mpnet-base-v2", tokens(1, 64)
    ),
    "Flan-T5 small, 64 tokens to 16": lambda: pretrained(
        "AutoModelForSeq2SeqLM",
        "google/flan-t5-small",
        tokens(1, 64) | {"decoder_input_ids": torch.randint(30000, (1, 16))},
        use_cache=False,
        attn_implementation="eager",  # The default cannot be exported to ONNX.
    ),
    "DINOv2 small": lambda: pretrained(
        "AutoModel", "facebook/dinov2-small", {"pixel_values": torch.randn(1, 3, 224, 224)}
    ),
    "wav2vec 2.0, two seconds": lambda: pretrained(
        "AutoModelForCTC", "facebook/wav2vec2-base-960h", {"input_values": torch.randn(1, 32000)}
    ),
}
