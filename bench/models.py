"""Pretrained models, by their names on Hugging Face. Each gives a module, its arguments, and which
of their sizes are dynamic."""

import functools

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from torch.export import Dim

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GPT2 = "distilbert/distilgpt2"


class Encoder(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask):
        return self.model(ids, attention_mask=mask).last_hidden_state


class Logits(nn.Module):
    def __init__(self, model, **options):
        super().__init__()
        self.model, self.options = model, options

    def forward(self, x):
        return self.model(x, **self.options).logits


class Decoder(nn.Module):
    """One more token, from each layer's keys and values so far. It returns those too."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, token, past):
        cache = transformers.DynamicCache(config=self.model.config)
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(token, past_key_values=cache).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


class MobileNetV2(nn.Module):
    """Built from the names and shapes of timm's weights, since timm itself needs torchvision."""

    def __init__(self, name):
        super().__init__()
        weights = load_file(hf_hub_download(name, "model.safetensors"))

        def layer(conv, norm, stride=1, activation=nn.ReLU6):
            outputs, inputs, taps, _ = weights[f"{conv}.weight"].shape
            groups = outputs if inputs == 1 else 1
            parts = {
                conv: nn.Conv2d(
                    inputs * groups, outputs, taps, stride, taps // 2, 1, groups, False
                ),
                norm: nn.BatchNorm2d(outputs),
            }
            for prefix, part in parts.items():
                part.load_state_dict({key: weights[f"{prefix}.{key}"] for key in part.state_dict()})
            return nn.Sequential(*parts.values(), activation())

        self.stem, self.head = layer("conv_stem", "bn1", 2), layer("conv_head", "bn2")
        self.blocks = nn.ModuleList()
        for block in sorted({key[: len("blocks.0.0")] for key in weights if "blocks" in key}):
            convs = ["pw", "dw", "pwl"] if f"{block}.conv_pwl.weight" in weights else ["dw", "pw"]
            stride = 2 if block[-3:] in ("1.0", "2.0", "3.0", "5.0") else 1
            layers = [
                layer(
                    f"{block}.conv_{conv}",
                    f"{block}.bn{number}",
                    stride if conv == "dw" else 1,
                    nn.Identity if conv == convs[-1] else nn.ReLU6,
                )
                for number, conv in enumerate(convs, 1)
            ]
            self.blocks.append(nn.Sequential(*layers))
        self.classifier = nn.Linear(1280, 1000)
        self.classifier.load_state_dict({k: weights[f"classifier.{k}"] for k in ("weight", "bias")})

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            y = block(x)
            x = x + y if x.shape == y.shape else y
        return self.classifier(self.head(x).mean((2, 3)))


def minilm(batch, length, dtype=torch.float32, is_dynamic=False):
    model = Encoder(transformers.AutoModel.from_pretrained(MINILM, dtype=dtype))
    ids = torch.randint(1000, 30000, (batch, length))
    mask = (torch.arange(length) < length - 3 * torch.arange(1, batch + 1)[:, None]).long()
    sizes = {0: Dim("batch"), 1: Dim("length", max=512)}
    return model, (ids, mask), (sizes, sizes) if is_dynamic else None


def prompt():
    model = Logits(transformers.AutoModelForCausalLM.from_pretrained(GPT2), use_cache=False)
    return model, (torch.randint(50000, (1, 64)),), None


def decoding():
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2).eval()
    cache = model(torch.randint(50000, (1, 64))).past_key_values
    past = [x.detach().contiguous() for layer in cache.layers for x in (layer.keys, layer.values)]
    length = {2: Dim("past", max=1023)}
    return Decoder(model), (torch.tensor([[42]]), past), (None, [length] * len(past))


def classifier(name, load):
    return load(name), (torch.randn(1, 3, 224, 224),), None


def from_transformers(name):
    return Logits(transformers.AutoModelForImageClassification.from_pretrained(name))


MODELS = {
    "MiniLM, 128 tokens": functools.partial(minilm, 1, 128),
    "MiniLM, dynamic, 8 by 40 tokens": functools.partial(minilm, 8, 40, is_dynamic=True),
    "MiniLM, bf16, 128 tokens": functools.partial(minilm, 1, 128, torch.bfloat16),
    "distilgpt2, a prompt of 64 tokens": prompt,
    "distilgpt2, a token after 64": decoding,
    "ResNet-50": functools.partial(classifier, "microsoft/resnet-50", from_transformers),
    "MobileNetV2": functools.partial(classifier, "timm/mobilenetv2_100.ra_in1k", MobileNetV2),
}
