"""Small neural networks. An LSTM's gates are in the order input, forget, output, candidate."""

import math

import jax
import jax.numpy as jnp
import numpy as np

import mlirjit as mj
from problems.problem import Problem


def sigmoid(x):
    return 1.0 / (1.0 + np.exp(-x))


def lstm_arrays(parameters, inputs, targets):
    w, u, bias, readout = parameters
    n = len(readout)
    h, c = np.zeros(n), np.zeros(n)
    loss = 0.0
    for t in range(len(inputs)):
        z = w @ inputs[t] + u @ h + bias
        c = sigmoid(z[n : 2 * n]) * c + sigmoid(z[:n]) * np.tanh(z[3 * n :])
        h = sigmoid(z[2 * n : 3 * n]) * np.tanh(c)
        loss += (readout @ h - targets[t]) ** 2
    return loss / len(inputs)


def lstm_loops(parameters, inputs, targets):
    w, u, bias, readout = parameters
    n = len(readout)
    h, c, z = np.zeros(n), np.zeros(n), np.empty(4 * n)
    loss = 0.0
    for t in range(len(inputs)):
        for i in range(4 * n):
            total = bias[i]
            for j in range(inputs.shape[1]):
                total += w[i, j] * inputs[t, j]
            for j in range(n):
                total += u[i, j] * h[j]
            z[i] = total
        prediction = 0.0
        for i in range(n):
            c[i] = sigmoid(z[n + i]) * c[i] + sigmoid(z[i]) * math.tanh(z[3 * n + i])
            h[i] = sigmoid(z[2 * n + i]) * math.tanh(c[i])
            prediction += readout[i] * h[i]
        loss += (prediction - targets[t]) ** 2
    return loss / len(inputs)


def cell_jax(z, c):
    admit, keep, show = jax.nn.sigmoid(z[:3])
    c = keep * c + admit * jnp.tanh(z[3])
    return show * jnp.tanh(c), c


def lstm_jax(parameters, inputs, targets):
    w, u, bias, readout = parameters

    def step(state, drive):
        h, c = state
        h, c = cell_jax((drive + u @ h).reshape(4, -1), c)
        return (h, c), h

    zeros = jnp.zeros_like(readout)
    _, hidden = jax.lax.scan(step, (zeros, zeros), inputs @ w.T + bias)
    return jnp.mean((hidden @ readout - targets) ** 2)


def lstm_arguments(rng, steps=200, hidden=32, features=16):
    shapes = (4 * hidden, features), (4 * hidden, hidden), 4 * hidden, hidden
    parameters = tuple(0.2 * rng.normal(size=shape) for shape in shapes)
    return parameters, rng.normal(size=(steps, features)), rng.normal(size=steps)


def diagonal_arrays(parameters, sequence):
    """The cross-entropy of each next symbol, from stacked LSTMs whose matrices are diagonal."""
    w, u, bias, scale, shift = parameters
    layers, _, n = w.shape
    h, c = np.zeros((layers, n)), np.zeros((layers, n))
    loss = 0.0
    for t in range(len(sequence) - 1):
        x = sequence[t]
        for k in range(layers):
            z = w[k] * x + u[k] * h[k] + bias[k]
            c[k] = sigmoid(z[1]) * c[k] + sigmoid(z[0]) * np.tanh(z[3])
            h[k] = sigmoid(z[2]) * np.tanh(c[k])
            x = h[k]
        logits = scale * x + shift
        loss -= np.sum(sequence[t + 1] * (logits - np.log(np.sum(np.exp(logits)))))
    return loss / (len(sequence) - 1)


def diagonal_loops(parameters, sequence):
    w, u, bias, scale, shift = parameters
    layers, _, n = w.shape
    h, c, logits = np.zeros((layers, n)), np.zeros((layers, n)), np.empty(n)
    loss = 0.0
    for t in range(len(sequence) - 1):
        total = 0.0
        for i in range(n):
            x = sequence[t, i]
            for k in range(layers):
                admit = sigmoid(w[k, 0, i] * x + u[k, 0, i] * h[k, i] + bias[k, 0, i])
                keep = sigmoid(w[k, 1, i] * x + u[k, 1, i] * h[k, i] + bias[k, 1, i])
                show = sigmoid(w[k, 2, i] * x + u[k, 2, i] * h[k, i] + bias[k, 2, i])
                candidate = math.tanh(w[k, 3, i] * x + u[k, 3, i] * h[k, i] + bias[k, 3, i])
                c[k, i] = keep * c[k, i] + admit * candidate
                x = show * math.tanh(c[k, i])
                h[k, i] = x
            logits[i] = scale[i] * x + shift[i]
            total += math.exp(logits[i])
        normaliser = math.log(total)
        for i in range(n):
            loss -= sequence[t + 1, i] * (logits[i] - normaliser)
    return loss / (len(sequence) - 1)


def diagonal_jax(parameters, sequence):
    w, u, bias, scale, shift = parameters

    def layer(x, w, u, bias):
        def step(state, drive):
            h, c = state
            h, c = cell_jax(drive + u * h, c)
            return (h, c), h

        zeros = jnp.zeros_like(scale)
        return jax.lax.scan(step, (zeros, zeros), w * x[:, None] + bias)[1]

    x = sequence[:-1]
    for k in range(len(w)):
        x = layer(x, w[k], u[k], bias[k])
    return -jnp.sum(sequence[1:] * jax.nn.log_softmax(scale * x + shift)) / len(x)


def diagonal_arguments(rng, steps=1024, hidden=14, layers=2):
    gates = layers, 4, hidden
    shapes = gates, gates, gates, hidden, hidden
    parameters = tuple(0.5 * rng.normal(size=shape) for shape in shapes)
    return parameters, np.eye(hidden)[rng.integers(hidden, size=steps + 1)]


def mlp_arrays(parameters, x, y):
    w1, b1, w2, b2, readout = parameters
    hidden = np.tanh(w2 @ np.tanh(w1 @ x + b1) + b2)
    return 0.5 * (readout @ hidden - y) ** 2


def dense_loops(w, bias, x):
    out = np.empty(len(bias))
    for i in range(len(bias)):
        total = bias[i]
        for j in range(len(x)):
            total += w[i, j] * x[j]
        out[i] = math.tanh(total)
    return out


def mlp_loops(parameters, x, y):
    w1, b1, w2, b2, readout = parameters
    hidden = dense_loops(w2, b2, dense_loops(w1, b1, x))
    prediction = 0.0
    for i in range(len(hidden)):
        prediction += readout[i] * hidden[i]
    return 0.5 * (prediction - y) ** 2


def mlp_jax(parameters, x, y):
    w1, b1, w2, b2, readout = parameters
    hidden = jnp.tanh(w2 @ jnp.tanh(w1 @ x + b1) + b2)
    return 0.5 * (readout @ hidden - y) ** 2


def per_example_arrays(parameters, x, y):
    return mj.vmap(mj.grad(mlp_arrays), in_axes=(None, 0, 0))(parameters, x, y)


def per_example_loops(parameters, x, y):
    w1, b1, w2, b2, readout = parameters
    n = len(x)
    dw1, db1 = np.empty((n, *w1.shape)), np.empty((n, len(b1)))
    dw2, db2 = np.empty((n, *w2.shape)), np.empty((n, len(b2)))
    dreadout = np.empty((n, len(readout)))
    for i in range(n):
        dw1[i], db1[i], dw2[i], db2[i], dreadout[i] = mj.grad(mlp_loops)(parameters, x[i], y[i])
    return dw1, db1, dw2, db2, dreadout


def per_example_jax(parameters, x, y):
    return jax.vmap(jax.grad(mlp_jax), in_axes=(None, 0, 0))(parameters, x, y)


def per_example_arguments(rng, examples=256, hidden=32, features=16):
    shapes = (hidden, features), hidden, (hidden, hidden), hidden, hidden
    parameters = tuple(0.2 * rng.normal(size=shape) for shape in shapes)
    return parameters, rng.normal(size=(examples, features)), rng.normal(size=examples)


PROBLEMS = {
    "lstm": Problem(
        "gradient", {"arrays": lstm_arrays, "loops": lstm_loops}, lstm_jax, lstm_arguments
    ),
    "lstm_diagonal": Problem(
        "gradient",
        {"arrays": diagonal_arrays, "loops": diagonal_loops},
        diagonal_jax,
        diagonal_arguments,
    ),
    "per_example_gradients": Problem(
        "whole",
        {"arrays": per_example_arrays, "loops": per_example_loops},
        per_example_jax,
        per_example_arguments,
    ),
}
