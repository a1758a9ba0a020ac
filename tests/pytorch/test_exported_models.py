"""Whole models from `torch.export`, with random weights."""

import copy
import ctypes
import io
import pickle
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from beside_torch import assert_close, exported, matches_torch, torch
from helpers import run_python, runnable_targets, tool

import mlirjit as mj
from mlirjit._cli.main import main

nn, F, Dim = torch.nn, torch.nn.functional, torch.export.Dim


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


class Block(nn.Module):
    """A decoder's layer, whose four heads of queries share two of keys."""

    def __init__(self):
        super().__init__()
        self.norm, self.mix, self.out = nn.RMSNorm(64), nn.Linear(64, 128), nn.Linear(64, 64, False)
        self.wide = nn.Sequential(
            nn.LayerNorm(64), nn.Linear(64, 100), nn.GELU(), nn.Linear(100, 64)
        )

    def forward(self, x):
        heads = self.mix(self.norm(x)).unflatten(-1, (8, 16)).transpose(1, 2).split([4, 2, 2], 1)
        seen = F.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True)
        x = x + self.out(seen.transpose(1, 2).flatten(2))
        return x + self.wide(x)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(301, 64), nn.Embedding(400, 64)
        self.blocks = nn.Sequential(Block(), Block(), Block())

    def forward(self, ids):
        x = self.blocks(self.words(ids) + self.places(torch.arange(ids.shape[1])))
        return F.linear(x, self.words.weight)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(self.layer(3, 24, 5, 2), nn.MaxPool2d(3, 2, 1))
        self.inverted = nn.Sequential(
            self.layer(24, 72, 1), self.layer(72, 72, 3, groups=72), self.layer(72, 24, 1)
        )
        self.grouped, self.plain = self.layer(24, 32, 3, groups=2), self.layer(24, 16, 3)
        self.gate, self.head = nn.Conv2d(48, 48, 1), nn.Linear(48, 10)

    @staticmethod
    def layer(inputs, outputs, taps, stride=1, groups=1):
        norm = nn.BatchNorm2d(outputs)
        for statistic in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
            statistic.uniform_(0.5, 1.5)
        convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, groups=groups)
        return nn.Sequential(convolution, norm, nn.Hardswish())

    def forward(self, x):
        x = self.stem(x)
        x = x + self.inverted(x)
        x = torch.cat([self.grouped(x), self.plain(x)], 1)
        x = x * self.gate(x.mean((2, 3), keepdim=True)).sigmoid()
        return self.head(F.adaptive_avg_pool2d(x, 1).flatten(1)), x


def tokens(*shape):
    return torch.randint(301, shape)


def test_a_transformer_takes_any_batch_and_length():
    sizes = ({0: Dim("batch"), 1: Dim("length", max=400)},)
    others = [(tokens(*shape),) for shape in ((1, 1), (1, 7), (3, 140), (1, 400))]
    module = matches_torch(Decoder().eval(), tokens(2, 9), dynamic=sizes, others=others)
    with pytest.raises(
        ValueError, match="dimension 1 of ids is 401, but was exported for at most 400"
    ):
        module.main(tokens(1, 401))
    with pytest.raises(IndexError, match=r"test_exported_models.py:\d+.*index 301 is out of"):
        module.main(torch.tensor([[3, 301]]))


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float64", 1e-12), ("bfloat16", 0.03), ("float16", 0.004)]
)
def test_other_precisions(dtype, tolerance):
    dtype = getattr(torch, dtype)
    matches_torch(Decoder().eval().to(dtype), tokens(2, 50), tolerance=tolerance)
    matches_torch(
        Network().eval().to(dtype), torch.randn(1, 3, 30, 41, dtype=dtype), tolerance=tolerance
    )


def test_an_encoder_with_a_mask():
    layer = nn.TransformerEncoderLayer(32, 4, 48, batch_first=True).eval()
    x, hidden = torch.randn(2, 70, 32), torch.arange(70) >= torch.tensor([[70], [41]])
    program = torch.export.export(layer, (x,), {"src_key_padding_mask": hidden})
    found = mj.compile(program).main(x, src_key_padding_mask=hidden)
    assert_close(found, layer(x, src_key_padding_mask=hidden))


@pytest.mark.parametrize("axes", [(), (0,), (0, 2, 3)])
def test_a_convolutional_network(axes):
    other = [n + 5 * (axis in axes) for axis, n in enumerate((2, 3, 33, 40))]
    sizes = (dict.fromkeys(axes, Dim.DYNAMIC),)
    matches_torch(
        Network().eval(), torch.randn(2, 3, 33, 40), dynamic=sizes, others=[(torch.randn(other),)]
    )


@pytest.mark.filterwarnings("ignore:The tensor attributes")
def test_recurrent_layers_and_control_flow():
    matches_torch(nn.LSTM(5, 16, bidirectional=True).eval(), torch.randn(4, 2, 5))

    def halve(x):
        x = torch.cond(x.sum() > 0, torch.exp, torch.abs, (x,))
        return torch.while_loop(lambda y: y.max() > 1, lambda y: (y / 2,), (x * 9,))

    matches_torch(halve, torch.ones(5), others=[(-torch.rand(5),)])


def test_what_was_assumed_of_the_arguments_is_checked():
    count = Dim("count")
    sizes = ({0: count}, {0: 2 * count + 1}, None)
    module = matches_torch(
        lambda x, y, n: x * n + y[1::2], torch.ones(3), torch.ones(7), 4, dynamic=sizes
    )
    with pytest.raises(ValueError, match="is 8, but must be 9"):
        module.main(torch.ones(4), torch.ones(8), 4)
    with pytest.raises(ValueError, match="is 5, but must be 4"):
        module.main(torch.ones(4), torch.ones(9), 5)
    program = exported(
        lambda x: x * (2 if x.shape[0] % 3 else 5), torch.ones(4), dynamic=({0: Dim.AUTO},)
    )
    torch.export.save(program, saved := io.BytesIO())
    for each in (program, torch.export.load(io.BytesIO(saved.getvalue()))):
        assert mj.compile(each).main(torch.ones(5)).tolist() == [2] * 5
        with pytest.raises(ValueError, match="was exported for"):
            mj.compile(each).main(torch.ones(6))


def test_the_weights_are_a_snapshot():
    model, x = Decoder().eval(), tokens(1, 5)
    program, expected = exported(model, x), model(x).detach()
    module, executable = mj.compile(program), mj.build(program)
    for parameter in model.parameters():
        parameter.data.mul_(2)
    for each in (module, mj.load(executable), pickle.loads(pickle.dumps(module))):
        assert_close(each.main(x), expected)
    assert_close(mj.compile(program).main(x), model(x))


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(16, 16)
        self.register_buffer("keys", torch.zeros(1, 6, 16))
        self.register_buffer("values", torch.randn(1, 6, 16))
        self.register_buffer("count", torch.tensor([0]))

    def forward(self, x, log):
        self.keys.index_copy_(1, self.count, self.project(x))
        self.values[:, self.count] = x
        self.count += 1
        log[1:].add_(x.sum())
        return F.scaled_dot_product_attention(
            x, self.keys, self.values, torch.arange(6)[None] < self.count
        ), self.keys


def test_buffers_and_arguments_that_the_model_changes():
    model, ours, theirs = Cached(), torch.zeros(3), torch.zeros(3)
    module = mj.compile(exported(model, torch.randn(1, 1, 16), torch.zeros(3)))
    history = []
    for step in range(6):
        x = torch.randn(1, 1, 16)
        with torch.no_grad():
            history.append((module.main(x, ours), copy.deepcopy(model(x, theirs))))
        module = pickle.loads(pickle.dumps(module)) if step == 2 else module
    for found, expected in history:
        assert_close(found, expected)
    assert_close([ours, module.symbols["values"]], [theirs, model.values])
    with pytest.raises(IndexError, match="index 6 is out of bounds"):
        module.main(x, ours)


class Delays(nn.Module):
    def __init__(self):
        super().__init__()
        for name in ("a", "b", "c"):
            self.register_buffer(name, torch.randn(40))

    def forward(self, x, y):
        old, edited = (self.a * 1, self.b[:7].clone(), y.clone()), self.c.clone()
        edited[0] = 9
        self.c.copy_(self.b)
        self.b.copy_(old[0])
        self.a.copy_(y)
        y.copy_(x)
        return *old, edited


def test_a_buffers_old_value_outlives_its_change():
    model, ours, theirs = Delays(), torch.zeros(40), torch.zeros(40)
    main = mj.compile(exported(model, torch.ones(40), torch.ones(40))).main
    for x in torch.randn(5, 40):
        assert_close([main(x, ours), ours], [model(x, theirs), theirs])
    with pytest.raises(ValueError, match="is written, and shares memory with %x"):
        main(ours, ours)


def test_sizes_of_zero_and_one():
    matches_torch(
        lambda x: (x[x > 0].cumsum(0), x[x > 0].nonzero()),
        torch.ones(3),
        others=[(-torch.ones(3),)],
    )
    module = matches_torch(torch.squeeze, torch.ones(2, 1, 3), dynamic=({0: Dim.AUTO},))
    with pytest.raises(ValueError, match="squeeze was traced"):
        module.main(torch.ones(1, 1, 3))


def test_a_computed_size_of_one_is_broadcast():
    def biased(x):
        bias = torch.arange(64.0).view(1, 64)
        bias = bias[max(0, 1 - x.shape[0]) :, max(0, 64 - x.shape[1]) :]
        return x + bias, bias * x, torch.where(bias > 50, bias, x)

    dynamic = ({0: Dim.AUTO, 1: Dim.AUTO},)
    matches_torch(biased, torch.randn(5, 24), dynamic=dynamic, others=[(torch.randn(3, 37),)])


def test_a_saved_model_runs_on_each_target_without_pytorch(tmp_path):
    model, x = Network().eval(), torch.randn(1, 3, 20, 20)
    executable = mj.build(exported(model, x), targets=["host", "x86-64", "x86-64-v3", "portable"])
    executable.save(tmp_path / "model.mjx")
    np.savez(tmp_path / "data", x=x, y=model(x)[0].detach())
    run_python(f"""
        import sys
        sys.modules["torch"] = None
        import numpy as np, mlirjit as mj
        data = np.load("{tmp_path}/data.npz")
        for target in {runnable_targets(executable)}:
            found = mj.load("{tmp_path}/model.mjx", target=target).main(data["x"])[0]
            np.testing.assert_allclose(found, data["y"], atol=1e-5)""")


def test_a_saved_program_becomes_a_library_for_c(tmp_path):
    model, x = nn.Sequential(nn.Linear(3, 40), nn.Tanh(), nn.Linear(40, 1)), torch.ones(3)
    torch.export.save(exported(model, x), tmp_path / "k.pt2")
    assert_close(mj.compile(str(tmp_path / "k.pt2")).main(x), model(x))
    assert main(["build", str(tmp_path / "k.pt2"), "-o", str(tmp_path / "libk.so")]) == 0
    code = """#include "k.h"
        #include <stdio.h>
        int main(void) {
          mlirjit_1d_float32 x = mlirjit_1d_float32_of((float[]){1, 1, 1}, 3), y;
          return k_main(&x, &y) || printf("%f", y.data[y.offset]) < 0;
        }"""
    command = [tool("cc"), "-xc", "-", "-xnone", tmp_path / "libk.so", "-o", tmp_path / "run"]
    subprocess.run(command, input=code, text=True, cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "run", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert float(printed) == pytest.approx(model(x).item(), abs=1e-5)


def test_an_imported_model_has_a_gradient():
    model = nn.Sequential(nn.Conv1d(4, 16, 3, padding=1), nn.Tanh(), nn.Flatten(), nn.Linear(80, 9))
    x = torch.randn(2, 4, 5, requires_grad=True)
    model(x).square().sum().backward()
    imported = mj.compile(exported(model, x.detach())).main
    assert_close(mj.grad(lambda x: (imported(x) ** 2).sum())(x.detach().numpy()), x.grad)


def test_an_error_lists_every_op_that_is_lacking():
    class Odd(nn.Module):
        def forward(self, x):
            y = torch.special.airy_ai(x) + torch.rand(3)
            return torch.special.bessel_y0(y)

    with pytest.raises(mj.CompileError) as caught:
        mj.compile(exported(Odd(), torch.ones(3)))
    assert caught.value.file == __file__
    assert all(name in str(caught.value) for name in ("airy_ai", "bessel_y0", "rand.default"))
    with pytest.raises(TypeError, match=r"torch.export.export\(model"):
        mj.compile(nn.ReLU())


def each_form(program):
    """Its Module as compiled, from a .pt2 file, as saved and loaded, and as pickled."""
    torch.export.save(program, saved := io.BytesIO())
    module = mj.compile(program)
    yield from (module, mj.compile(saved.getvalue()), mj.load(bytes(mj.build(program))))
    yield pickle.loads(pickle.dumps(module))


class Difference(nn.Module):
    def forward(self, X, x, y):
        return X * (x - y)


def test_what_was_exported_by_keyword_is_keyword_only(tmp_path, capsys):
    a, x, y = (np.float32([n, n]) for n in (2, 5, 1))
    named = {"y": torch.tensor(y), "x": torch.tensor(x)}
    program = torch.export.export(Difference(), (torch.tensor(a),), named)
    for module in each_form(program):
        assert module.main(a, x=x, y=y).tolist() == [8, 8]
        assert "main(x_, *, y, x)" in repr(module.main)
        for wrong in (lambda f: f(a, x, y), lambda f: f(a, x, x=y)):
            with pytest.raises(TypeError, match="y, x by keyword only"):
                wrong(module.main)
    f = module.main
    with pytest.raises(TypeError, match=r"\*\*batch"):
        f(named)
    with pytest.raises(mj.CompileError, match="by keyword only"):
        mj.jit(lambda a, x, y: f(a, x, y))(a, x, y)
    assert mj.grad(lambda a, x, y: f(a, x=x, y=y).sum(), 1)(a, x, y).tolist() == [2, 2]
    mj.build(program).save(path := str(tmp_path / "m.mjx"))
    np.savez(tmp_path / "in.npz", x=x, y=y)
    assert main(["inspect", path]) == 0
    assert "main(x_, *, y, x)" in capsys.readouterr().out
    for rest in (["x=[5,5]", "y=[1,1]"], [str(tmp_path / "in.npz")]):
        assert main(["run", path, "[2,2]", *rest]) == 0
        assert capsys.readouterr().out.count("8") == 2
    assert main(["run", path, "[2,2]", "[5,5]", "[1,1]"]) == 1


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("n", torch.zeros(200_000, dtype=torch.int32))

    def forward(self, x, step):
        self.n += x * step
        return self.n.sum()


def test_calls_that_change_buffers_take_turns():
    x = np.ones(200_000, np.int32)
    sizes = {"x": None, "step": Dim.DYNAMIC}
    program = torch.export.export(Counter(), (torch.tensor(x),), {"step": 3}, dynamic_shapes=sizes)
    calls = [module.main for module in each_form(program)]
    calls.append(mj.load(mj.build({"count": mj.compile(program).main})).count)
    inner = mj.compile(program).main
    calls.append(mj.jit(lambda x, step: inner(x, step=step)))
    calls.append(mj.load(mj.build({"count": calls[-1].specialize(x, 1)})).count)
    for call in calls:
        assert call(x, step=0) == 0
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda _, call=call: int(call(x, step=1)), range(400))
        assert sorted(sums) == [len(x) * n for n in range(1, 401)]
    # Other Modules are still entered directly.
    assert mj.compile(exported(torch.neg, torch.ones(2))).main._entry


class Tally(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("n", torch.zeros(200_000, dtype=torch.float64))

    def forward(self, x):
        self.n += 1
        return (self.n * x).sum()


def test_derivatives_take_turns_with_other_calls():
    x = np.ones(200_000)
    module = mj.compile(torch.export.export(Tally(), (torch.tensor(x),)))
    both = mj.value_and_grad(module.main)
    calls = [module.main, lambda x: both(x)[0], lambda x: mj.vjp(module.main, x)[0]]
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda i: calls[i % 3 and 1 + (i < 9)](x), range(300)))
    assert sorted(sums) == [len(x) * n for n in range(1, 301)]
    with pytest.raises(ValueError):
        both(x[:5])
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(module.main, x).result(60) == len(x) * 301


@pytest.mark.parametrize("is_plain", [False, True])
def test_callers_in_c_take_turns(tmp_path, is_plain):
    program = torch.export.export(Tally(), (torch.ones((), dtype=torch.float64),))
    path = tmp_path / "k.so"
    if is_plain:
        mj.write_object(mj.compile(program), tmp_path / "k.o")
        subprocess.run([tool("cc"), "-shared", "-o", path, tmp_path / "k.o"], check=True)
    else:
        torch.export.save(program, tmp_path / "k.pt2")
        assert main(["build", str(tmp_path / "k.pt2"), "-o", str(path)]) == 0
    library, one = ctypes.CDLL(path), mj.MemRef(np.ones(()))

    def call(_):
        if is_plain:
            library.main(*map(ctypes.c_int64, one._as_parameter_))
        else:
            library.k_main(one, None)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(2000)))
    counts = (ctypes.c_double * 200_000).in_dll(library, "n" if is_plain else "k_n")
    assert set(counts) == {2000}


def test_signed_arguments_refuse_unsigned_data():
    program = exported(
        lambda x, n: x.float() * n, torch.ones(1, dtype=torch.int8), 3, dynamic=(None, Dim.DYNAMIC)
    )
    for module in each_form(program):
        assert module.main(np.int8([-56]), 2) == -112
        with pytest.raises(TypeError, match=r"expected dtype int8 .* got uint8"):
            module.main(np.uint8([200]), 2)
        with pytest.raises(OverflowError):
            module.main(np.int8([1]), 2**63)
    f = module.main
    assert mj.jit(lambda x, n: f(x, n))(np.int8([-56]), 2) == -112


def test_a_declared_minimum_is_enforced():
    def doubled(size):
        program = exported(
            lambda x: x * 2 if x.shape[0] > 1 else x, torch.ones(6), dynamic=({0: size},)
        )
        return mj.compile(program).main

    for least in (1, 2):
        f = doubled(Dim("b", min=least))
        assert f(torch.ones(2)).tolist() == [2, 2]
        with pytest.raises(ValueError, match=f"exported for at least {least}") as caught:
            f(torch.ones(least - 1))
        assert "mlirjit.require" not in str(caught.value)
    for size in (Dim("b"), Dim.AUTO, Dim.DYNAMIC):
        assert doubled(size)(torch.ones(0)).shape == (0,)


def test_training_mode_is_pointed_out():
    x = torch.randn(4, 3)
    with pytest.warns(UserWarning, match=r"model.eval\(\)") as caught:
        mj.compile(exported(nn.BatchNorm1d(3), x))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error", category=UserWarning):
        matches_torch(nn.BatchNorm1d(3).eval(), x)
        matches_torch(nn.BatchNorm1d(3, track_running_stats=False).eval(), x)
    with pytest.raises(mj.CompileError, match=r"model.eval\(\)"):
        mj.compile(exported(nn.Dropout(), x))


def test_ops_with_effects_are_listed():
    with pytest.raises(mj.CompileError, match=r"linalg_inv_ex.*linalg_cholesky_ex") as caught:
        mj.compile(exported(lambda x: x.inverse() + torch.linalg.cholesky(x), torch.eye(3)))
    assert "with_effects" not in str(caught.value)


class Sharing(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.register_buffer("whole", torch.zeros(4))
        self.register_buffer("part", self.whole[:size])

    def forward(self, x):
        self.part.add_(x)
        return self.whole * 1


class Unregistered(nn.Module):
    def __init__(self):
        super().__init__()
        self.n = torch.zeros(1)

    def forward(self, x):
        return self.n.add_(x) * 1


def test_strict_export_is_suggested_only_where_it_may_help():
    for model, strict in ((Sharing(2), True), (Sharing(2), False), (Unregistered(), False)):
        with pytest.raises(mj.CompileError) as caught:
            mj.compile(torch.export.export(model, (torch.ones(1),), strict=strict))
        assert "strict=True" not in str(caught.value)
        assert ("slice it in forward" in str(caught.value)) == isinstance(model, Sharing)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_file_that_is_damaged_or_no_exported_program(capfd):
    model, files = nn.Linear(3, 40), [io.BytesIO() for _ in range(3)]
    torch.export.save(exported(model, torch.ones(3)), files[0])
    torch.save(model.state_dict(), files[1])
    torch.jit.save(torch.jit.script(model), files[2])
    whole, state, script = (file.getvalue() for file in files)
    flipped = bytearray(whole)
    flipped[whole.index(model.weight.detach().numpy().tobytes()) + 3] ^= 1
    causes = {"CRC": flipped, "truncated": whole[:3000], "state dict": state, "TorchScript": script}
    for cause, content in causes.items():
        with pytest.raises(mj.CompileError, match=cause):
            mj.compile(content)
    assert "Traceback" not in capfd.readouterr().err
    with pytest.raises(mj.LoadError, match=r"mlirjit\.compile"):
        mj.load(whole)


def test_each_part_of_a_compound_assumption_is_checked():
    def model(x, y):
        torch._check((x.shape[0] == y.shape[0]) | (x.shape[0] > 6))
        return x.sum() + y.sum() if (x.shape[0] % 2 == 0) & (y.shape[0] % 3 == 0) else x.sum()

    ones, sizes = torch.ones, ({0: Dim.AUTO},) * 2
    module = matches_torch(model, ones(8), ones(9), dynamic=sizes, others=[(ones(6), ones(6))])
    for a, b in [(7, 9), (8, 7), (4, 9)]:
        with pytest.raises(ValueError, match="was exported for"):
            module.main(ones(a), ones(b))


def test_weights_that_differ_only_by_a_lazy_sign_are_not_tied():
    model, z = nn.Linear(8, 1), torch.randn(8, dtype=torch.complex64)
    model.register_buffer("plus", z.imag)
    model.register_buffer("minus", z.conj().imag)
    model.forward = lambda x: model.plus * x + 2 * model.minus
    matches_torch(model, torch.ones(8))
