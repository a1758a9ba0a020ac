"""Whole programs, as JAX's users write them. Each maker returns a function and its arguments."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

PROGRAMS = {}


def program(make):
    PROGRAMS[make.__name__] = make
    return make


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def weights(rng, *shape):
    return normal(rng, *shape) / np.float32(np.sqrt(np.prod(shape[:-1])))


def layer_norm(x, scale):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * scale


def language_model(parameters, tokens, heads=4):
    x = parameters["embedding"][tokens]
    batch, length, width = x.shape
    mask = jnp.tril(jnp.ones((length, length), bool))
    for layer in parameters["layers"]:
        q, k, v = jnp.split(layer_norm(x, layer["first"]) @ layer["qkv"], 3, -1)
        q, k, v = (y.reshape(batch, length, heads, -1) for y in (q, k, v))
        scores = jnp.einsum("bihd,bjhd->bhij", q, k) / np.float32(np.sqrt(width // heads))
        mixed = jnp.einsum("bhij,bjhd->bihd", jax.nn.softmax(jnp.where(mask, scores, -1e9)), v)
        x += mixed.reshape(x.shape) @ layer["out"]
        x += jax.nn.gelu(layer_norm(x, layer["second"]) @ layer["up"]) @ layer["down"]
    return x @ parameters["embedding"].T


def model_arguments(rng, width=256, words=1000):
    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    layers = [
        {name: weights(rng, m * width, n * width) for name, (m, n) in shapes.items()}
        | {name: 1 + normal(rng, width) / 10 for name in ("first", "second")}
        for _ in range(4)
    ]
    tokens = rng.integers(0, words, (4, 128), np.int32)
    return {"embedding": weights(rng, words, width), "layers": layers}, tokens


@program
def transformer(rng):
    return language_model, model_arguments(rng)


@program
def transformer_training(rng):
    def loss(parameters, tokens):
        chances = jax.nn.log_softmax(language_model(parameters, tokens))
        return -jnp.take_along_axis(chances, jnp.roll(tokens, -1, 1)[..., None], -1).mean()

    def step(parameters, tokens):
        value, slopes = jax.value_and_grad(loss)(parameters, tokens)
        return value, jax.tree.map(lambda p, slope: p - 0.01 * slope, parameters, slopes)

    return step, model_arguments(rng)


def lstm(rng, batch, width=128):
    def run(w, bias, inputs):
        def step(state, x):
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h], -1) @ w + bias, 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(step, (jnp.zeros((batch, width)),) * 2, inputs)[1]

    inputs = normal(rng, 200, batch, width)
    return run, (weights(rng, 2 * width, 4 * width), normal(rng, 4 * width), inputs)


@program
def lstm_batch_1(rng):
    return lstm(rng, 1)


@program
def lstm_batch_8(rng):
    return lstm(rng, 8)


@program
def cnn(rng):
    def run(kernels, dense, x):
        for kernel in kernels:
            layout = ("NHWC", "HWIO", "NHWC")
            x = jax.nn.relu(lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, layout))
            x = lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return jax.nn.log_softmax(x.mean((1, 2)) @ dense)

    kernels = [weights(rng, 3, 3, m, n) for m, n in ((3, 32), (32, 64), (64, 128))]
    return run, (kernels, weights(rng, 128, 10), normal(rng, 16, 32, 32, 3))


@program
def particles(rng, cells=64):
    """Particles in cells: they deposit their charge on a grid, and feel its slope."""

    def run(x, v):
        def step(_, state):
            x, v = state
            i, j = (jnp.floor(x * cells).astype(int) % cells).T
            density = jnp.zeros((cells, cells)).at[i, j].add(1.0)
            slopes = [jnp.roll(density, 1, axis) - jnp.roll(density, -1, axis) for axis in (0, 1)]
            v += 2.0**-10 * jnp.stack([slope[i, j] for slope in slopes], -1)
            return (x + 2.0**-7 * v) % 1, v

        return lax.fori_loop(0, 20, step, (x, v))

    return run, (rng.random((50_000, 2), np.float32), normal(rng, 50_000, 2))


@program
def sampling(rng):
    def run(seed, logits):
        a, b, c = jax.random.split(jax.random.wrap_key_data(seed), 3)
        paths = jax.random.normal(a, (2000, 100)).sum(1)
        return paths, jax.random.uniform(b, (100_000,)), jax.random.categorical(c, logits)

    return run, (np.uint32([0, 1]), normal(rng, 256, 500))


@program
def sort(rng):
    return lambda x, rows: (jnp.sort(x), jnp.argsort(rows)), (
        normal(rng, 50_000),
        normal(rng, 100, 300),
    )


@program
def cumsum(rng):
    return lambda x, rows: (jnp.cumsum(x), jnp.cumsum(rows, 0)), (
        normal(rng, 500_000),
        normal(rng, 500, 700),
    )


@program
def fft(rng):
    def run(image, kernel):
        return jnp.fft.irfft2(jnp.fft.rfft2(image) * jnp.fft.rfft2(kernel))

    return run, (normal(rng, 512, 512), normal(rng, 512, 512))


@program
def solve(rng):
    return jnp.linalg.solve, (
        normal(rng, 300, 300) + 40 * np.eye(300, dtype="f"),
        normal(rng, 300, 20),
    )
