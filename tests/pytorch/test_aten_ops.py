"""Each op of Core ATen, beside PyTorch's own kernel."""

import math

import pytest
from beside_torch import assert_close, exported, leaves, matches_torch, torch

import mlirjit as mj

aten = torch.ops.aten
_random = torch.Generator().manual_seed(0)


def floats(*shape):
    return torch.randn(shape, generator=_random)


def integers(high, *shape):
    return torch.randint(high, shape, generator=_random)


X, Y, ROW, CUBE = floats(3, 4), floats(3, 4), floats(4), floats(2, 3, 4)
EDGES = torch.tensor([-math.inf, -2.5, -1, -0.5, -0.0, 0, 0.25, 0.5, 1, 1.5, 9, math.inf, math.nan])
WHOLE, DIVISORS = integers(40, 3, 4) - 20, torch.tensor([-7, -2, 3, 5])
IMAGE, VOLUME, CHANNEL = floats(2, 4, 7, 6), floats(1, 2, 5, 6, 7), floats(4)
INDEX, MASK, TIES = integers(3, 3, 4), X > 0, integers(3, 5, 6).float()
TIES[1, 2] = TIES[1, 4] = math.nan
KERNEL, NORMALIZED = floats(6, 2, 3, 2), aten.native_layer_norm(CUBE, [4], ROW, ROW, 1e-5)
GROUPED = aten.native_group_norm(IMAGE, CHANNEL, CHANNEL, 2, 4, 42, 2, 1e-5)
POOLED = aten.max_pool2d_with_indices(IMAGE, [3, 3], [2, 2], [1, 1], [1, 1], True)
UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor isinf isnan log
    log10 log1p log2 logical_not neg reciprocal relu round rsqrt sigmoid sign sin sinh sqrt tan tanh
    trunc alias clone elu hardtanh leaky_relu any nonzero"""
BINARY = "add sub mul div eq ne ge gt le lt fmod remainder"

# For each overload, its arguments. A dict at the end has those that go by name.
CASES = {
    **{f"{name}.default": [(EDGES,)] for name in UNARY.split()},
    **{f"{name}.Tensor": [(EDGES, EDGES[:, None]), (WHOLE, DIVISORS)] for name in BINARY.split()},
    **{f"{name}.Scalar": [(EDGES, 0.5), (WHOLE, -3), (WHOLE, 2.5)] for name in BINARY.split()},
    **{
        f"bitwise_{name}.Tensor": [(WHOLE, DIVISORS), (MASK, Y > 0)]
        for name in ("and", "or", "xor")
    },
    **{f"bitwise_{name}.Scalar": [(WHOLE.to(torch.uint8), 6)] for name in ("and", "or", "xor")},
    **{f"logical_{name}.default": [(INDEX, ROW.relu())] for name in ("and", "or", "xor")},
    **{f"{name}.default": [(EDGES, EDGES[:, None])] for name in ("maximum", "minimum", "atan2")},
    **{f"{name}.default": [(TIES, [1]), (WHOLE, [], True)] for name in ("amax", "amin")},
    **{f"{name}.default": [(TIES, 1), (WHOLE,), (TIES, 0, True)] for name in ("argmax", "argmin")},
    **{f"{name}.dim": [(TIES, 1), (WHOLE, 0, True)] for name in ("max", "min")},
    **{f"{name}.default": [(CUBE, 1, False)] for name in ("_softmax", "_log_softmax")},
    "_adaptive_avg_pool2d.default": [(IMAGE, [3, 2]), (IMAGE, [1, 9])],
    "_adaptive_avg_pool2d_backward.default": [(floats(2, 4, 3, 4), IMAGE)],
    "_adaptive_avg_pool3d.default": [(VOLUME, [2, 3, 4])],
    "_cdist_forward.default": [(CUBE, floats(2, 5, 4), p, None) for p in (0.0, 2.0, 3.0, math.inf)],
    "_embedding_bag.default": [
        (X, torch.tensor([0, 2, 1, 1, 0]), torch.tensor([0, 2, 2]), False, mode)
        for mode in range(3)
    ],
    "_fft_c2r.default": [(torch.fft.rfft2(X), [0, 1], 2, 4)],
    "_fft_r2c.default": [(CUBE, [1], 1, True), (CUBE, [0, 2], 0, False)],
    "_local_scalar_dense.default": [(torch.tensor(7),), (torch.tensor([2.5]),)],
    "_native_batch_norm_legit.default": [
        (IMAGE, CHANNEL, CHANNEL, floats(4), floats(4).abs(), True, 0.1, 1e-5)
    ],
    "_native_batch_norm_legit.no_stats": [(IMAGE, CHANNEL, None, True, 0.1, 1e-5)],
    "_native_batch_norm_legit_no_training.default": [
        (IMAGE, CHANNEL, floats(4), floats(4), floats(4).abs(), 0.1, 1e-5)
    ],
    "_pdist_forward.default": [(floats(9, 3),)],
    "_to_copy.default": [(X * 50, {"dtype": d}) for d in (torch.int8, torch.bool, torch.bfloat16)],
    "adaptive_avg_pool1d.default": [(CUBE, [3])],
    "addmm.default": [(ROW[:3], X, Y.T), (floats(3, 3), X, Y.T, {"beta": 0.5, "alpha": 2})],
    "any.dim": [(MASK, 1)],
    "any.dims": [(MASK, [0, 1], True), (MASK, [])],
    "arange.start_step": [(1, 9, 3), (0.5, -2, -0.75)],
    "as_strided.default": [(X, [2, 3], [3, 2], 1)],
    "avg_pool1d.default": [(CUBE, [3], [2], [1], True, False)],
    "avg_pool2d.default": [(IMAGE, [3, 2], [2, 2], [1, 0], True, pad) for pad in (False, True)]
    + [(IMAGE, [99999, 99999], [], [2, 0], True)],
    "avg_pool2d_backward.default": [(POOLED[0], IMAGE, [3, 3], [2, 2], [1, 1], True, False, None)],
    "avg_pool3d.default": [(VOLUME, [2, 2, 3], [], [0, 1, 1], False, True, 5)],
    "bitwise_not.default": [(WHOLE,), (MASK,)],
    "bmm.default": [(CUBE, floats(2, 4, 5))],
    "cat.default": [([X, WHOLE, torch.empty(0)], -1)],
    "clamp.default": [(EDGES, -1, 0.5), (WHOLE, None, 2.5)],
    "clamp.Tensor": [(X, Y, ROW)],
    "col2im.default": [(floats(2, 8, 12), [4, 5], [2, 2], [1, 1], [0, 0], [1, 1])],
    "constant_pad_nd.default": [(CUBE, [2, -1, 0, 3], 1.5)],
    "convolution.default": [
        (IMAGE, KERNEL, floats(6), [2, 1], [1, 2], [1, 2], False, [0, 0], 2),
        (IMAGE, floats(4, 3, 3, 2), None, [2, 3], [1, 0], [1, 2], True, [1, 2], 2),
        (VOLUME, floats(9, 2, 2, 3, 1), None, [1], [1], [1], False, [0], 1),
    ],
    "convolution_backward.default": [
        (
            floats(2, 6, 4, 4),
            IMAGE,
            KERNEL,
            [6],
            [2, 1],
            [1, 0],
            [1, 2],
            False,
            [0, 0],
            2,
            [True] * 3,
        )
    ],
    "copy.default": [(X, DIVISORS)],
    "cumsum.default": [(CUBE, 1), (MASK, -1)],
    "diagonal.default": [(CUBE, -1, 2, 0)],
    "div.Scalar_mode": [(WHOLE, -3, {"rounding_mode": mode}) for mode in ("floor", "trunc")],
    "div.Tensor_mode": [(EDGES, EDGES[:, None], {"rounding_mode": "floor"})],
    "embedding.default": [(X, INDEX)],
    "embedding_dense_backward.default": [(floats(3, 4, 2), INDEX, 5, 1, True)],
    "empty.memory_format": [([0, 3],)],
    "empty_strided.default": [([0, 3], [3, 1])],
    "expand.default": [(ROW[:, None], [2, -1, 3])],
    "fill.Scalar": [(WHOLE, 3)],
    "flip.default": [(CUBE, [0, -1])],
    "full.default": [([2, 3], 1.5)],
    "full_like.default": [(MASK, True)],
    "gather.default": [(X, 0, INDEX[:2, :3])],
    "gelu.default": [(X,), (X, {"approximate": "tanh"})],
    "grid_sampler_2d.default": [
        (IMAGE, floats(2, 3, 5, 2), mode, mode, False) for mode in range(3)
    ],
    "index.Tensor": [(CUBE, [None, INDEX - 3]), (CUBE, [INDEX % 2, None, INDEX[0]]), (X, [MASK])],
    "index_put.default": [
        (CUBE, [None, torch.tensor([2, -3])], ROW),
        (X, [INDEX, INDEX.flip(0)], Y, True),
        (X, [MASK], floats(int(MASK.sum()))),
    ],
    "index_select.default": [(CUBE, 1, INDEX[0])],
    "masked_scatter.default": [(X, MASK, CUBE)],
    "max_pool2d_with_indices.default": [(TIES[None], [2, 3], [2, 1], [1, 1], [2, 1], True)],
    "max_pool2d_with_indices_backward.default": [
        (POOLED[0], IMAGE, [3, 3], [2, 2], [1, 1], [1, 1], True, POOLED[1])
    ],
    "max_pool3d_with_indices.default": [(VOLUME, [2, 2, 3])],
    "mean.default": [(X,)],
    "mean.dim": [(CUBE, [0, -1], True)],
    "mm.default": [(X, Y.T), (WHOLE, WHOLE.T)],
    "native_dropout.default": [(X, 0.5, False)],
    "native_group_norm.default": [(IMAGE, CHANNEL, None, 2, 4, 42, 2, 1e-5)],
    "native_group_norm_backward.default": [
        (IMAGE.flip(0), IMAGE, *GROUPED[1:], CHANNEL, 2, 4, 42, 2, [True] * 3)
    ],
    "native_layer_norm.default": [(CUBE + 100, [3, 4], X, Y, 1e-5)],
    "native_layer_norm_backward.default": [
        (CUBE.flip(0), CUBE, [4], *NORMALIZED[1:], ROW, ROW, [True] * 3)
    ],
    "permute.default": [(CUBE, [2, 0, 1])],
    "pow.Scalar": [(2.5, X)],
    "pow.Tensor_Scalar": [*((EDGES, power) for power in (2, 0.5, -0.5, 0, 1.7)), (WHOLE, 4)],
    "pow.Tensor_Tensor": [(X.abs(), Y), (WHOLE, INDEX - 1)],
    "prod.default": [(X,)],
    "prod.dim_int": [(WHOLE, 0)],
    "reflection_pad1d.default": [(CUBE, [3, 1])],
    "reflection_pad2d.default": [(IMAGE, [2, -1, 0, 3])],
    "reflection_pad3d.default": [(VOLUME, [1, 2, 3, 0, 1, 1])],
    "repeat.default": [(X, [2, 1, 3])],
    "replication_pad2d.default": [(IMAGE, [2, -1, 0, 9])],
    "replication_pad3d.default": [(VOLUME, [1, 2, 3, 0, 1, 1])],
    "scalar_tensor.default": [(2.5,)],
    "scatter.src": [(X, 1, X.argsort(1)[:2, :3], Y)],
    "scatter.value": [(X, 0, INDEX, 7)],
    "scatter_add.default": [(X, 0, INDEX, Y)],
    "scatter_reduce.two": [
        (X, 0, INDEX, Y, how, {"include_self": how == "prod"}) for how in ("prod", "mean", "amin")
    ],
    "select.int": [(CUBE, 1, -2)],
    "select_scatter.default": [(X, ROW, 0, -1)],
    "slice.Tensor": [(CUBE, 2, -3, 99, 2), (CUBE, 0, 5, 1)],
    "slice_scatter.default": [(X, Y[:, :2], 1, 1, None, 2)],
    "sort.default": [(TIES, 1), (TIES, 0, True)],
    "split_with_sizes.default": [(CUBE, [1, 0, 3], -1)],
    "squeeze.dim": [(X[:1], 0), (X, 0)],
    "squeeze.dims": [(CUBE[:1, :, :1], [0, 2])],
    "sum.dim_IntList": [(CUBE, [0, 2]), (MASK, None), (X.bfloat16(), [1], True)],
    "sym_is_contiguous.default": [(X,)],
    "sym_numel.default": [(X,)],
    "sym_size.int": [(X, 1)],
    "sym_storage_offset.default": [(X,)],
    "sym_stride.int": [(X, 0)],
    "topk.default": [(CUBE, 2, 1), (X, 3, -1, False), (EDGES[4:].flip(0), 4)],
    "unsqueeze.default": [(X, -2)],
    "upsample_bilinear2d.vec": [(IMAGE, [9, 4], True, None), (IMAGE, None, False, [1.5, 2.0])],
    "upsample_nearest2d.vec": [(IMAGE, [9, 4], None), (IMAGE, None, [1.5, 2.0])],
    "var.correction": [(CUBE, [1], {"correction": 2})],
    "var.dim": [(CUBE, [0, 2], False)],
    "view.default": [(CUBE, [4, -1])],
    "where.self": [(MASK, ROW, WHOLE)],
}
# Others that models use, and that PyTorch does not decompose.
CASES |= {
    **{f"{name}.default": [(TIES, 1)] for name in ("cummax", "cummin", "logcumsumexp")},
    "_weight_int8pack_mm.default": [
        (floats(3, 32), (integers(200, 16, 32) - 100).char(), floats(16))
    ],
    "_weight_norm_interface_backward.default": [
        (X, Y, X[:, :1] * 2, Y.norm(dim=1, keepdim=True), 0)
    ],
    "adaptive_max_pool2d.default": [(IMAGE, [3, 4])],
    "as_strided_scatter.default": [(X, Y[:2, :2], [2, 2], [5, 2], 1)],
    "bucketize.Tensor": [(EDGES, EDGES[2:9], {"right": right}) for right in (False, True)],
    "diagonal_scatter.default": [(CUBE, Y[:, :2], -1, 2, 0)],
    "digamma.default": [(EDGES[:-2],)],
    "linspace.default": [(4.3, -3, 50, {"dtype": torch.int64}), (0.5, 2, 1), (0, 1, 7)],
    "special_zeta.default": [(INDEX + 1.0, DIVISORS)],
    "_upsample_bicubic2d_aa.default": [(IMAGE, [3, 11], False)],
    "_upsample_bilinear2d_aa.default": [(IMAGE, [3, 11], False), (IMAGE, [4, 2], True)],
    "kthvalue.default": [(CUBE, 2, 1)],
    "masked_scatter_backward.default": [(X, MASK, [2, 7])],
    "median.dim": [(CUBE, 2), (EDGES, 0)],
    "histc.default": [(X, 5, -1, 1)],
    "masked_select.default": [(X, MASK)],
    "put.default": [(X, INDEX - 2, Y, True)],
    "repeat_interleave.Tensor": [(INDEX[1],)],
    "replication_pad2d_backward.default": [(floats(2, 4, 10, 7), IMAGE, [2, -1, 0, 3])],
    "searchsorted.Tensor": [(X.sort().values, Y)],
}
RANDOM = {"rand.default": [3, 4], "randn.default": [30], "randperm.default": 9}


def overload(name):
    packet, _, own = name.partition(".")
    return getattr(getattr(aten, packet), own)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore:a BatchNorm")
def test_an_op(name):
    given, structure = torch.utils._pytree.tree_flatten(CASES[name])
    places = [i for i, leaf in enumerate(given) if isinstance(leaf, torch.Tensor)]

    def run_all(*tensors):
        own = dict(zip(places, tensors, strict=True))
        results = []
        for case in structure.unflatten([own.get(i, leaf) for i, leaf in enumerate(given)]):
            named = case[-1] if isinstance(case[-1], dict) else {}
            result = overload(name)(*case[: len(case) - bool(named)], **named)
            # The other results of a bag are private to its backward op.
            results.append(result[0] if "bag" in name else result)
        return leaves(results)

    matches_torch(run_all, *(given[i].clone() for i in places), tolerance=1e-4)


@pytest.mark.parametrize("name", RANDOM)
def test_random_numbers_are_those_of_eager_code(name):
    def draw(x):
        return overload(name)(RANDOM[name]) + x

    torch.compiler.reset()
    results = []
    for function in (torch.compile(draw, backend="mlirjit", fullgraph=True), draw):
        torch.manual_seed(3)
        results.append([function(torch.tensor(1)) for _ in range(2)])
    assert_close(*results)


def test_nearly_all_of_core_aten_is_compared():
    names = (
        n.removeprefix("aten::") for n in torch._C._dispatch_get_all_op_names() if "aten::" in n
    )
    names = [name if "." in name else f"{name}.default" for name in names]
    core = {name for name in names if torch.Tag.core in overload(name).tags}
    # These two write to an argument, which no graph that PyTorch hands over does.
    assert core - {*CASES, *RANDOM} == {"atan2.out", "resize_.default"}


@pytest.mark.parametrize("edges", [[0.1, 0.2, 0.3, 0.7], [1, 2**24, 2**24 + 1, 2**24 + 2]])
def test_a_number_is_searched_for_in_the_dtype_of_the_edges(edges):
    def search(edges, value):
        numbers = (0.1, 0.3, 0.7, 2.0**24 + 1, value)
        return [torch.bucketize(x, edges, right=right) for x in numbers for right in (False, True)]

    matches_torch(search, torch.tensor(edges), torch.tensor(0.7, dtype=torch.float64))


def test_a_factor_with_no_axes_is_not_rounded_to_a_small_float():
    x, scale = torch.tensor([0.001, -0.25]).half(), torch.tensor(1e5)
    matches_torch(lambda x, scale: (x * scale, x * 1e3 / scale, scale * x[:1] > 0), x, scale)


def test_a_conversion_to_float8_saturates_as_in_eager_code():
    x = torch.tensor([-math.inf, -500, 3.7, 464, 1e9, math.nan])
    matches_torch(lambda x: x.to(torch.float8_e4m3fn).float(), x)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_a_filter_leaves_an_axis_alone_if_its_size_stays(mode):
    def resize(x):
        return torch.nn.functional.interpolate(x, None, (0.7, 1.1), mode, antialias=True)

    matches_torch(resize, floats(1, 2, 5, 6))


@pytest.mark.parametrize(("mode", "rank"), [("linear", 1), ("bilinear", 2), ("trilinear", 3)])
def test_interpolation_leaves_an_axis_alone_if_its_size_stays(mode, rank):
    x = floats(1, 2, *(5, 20, 3)[:rank])
    matches_torch(lambda x: torch.nn.functional.interpolate(x, None, 1.15, mode), x)


def test_a_constant_result_of_zero_stays_a_float():
    _, zero = mj.compile(exported(lambda x: (x, 0.0), floats(1))).main(floats(1))
    assert type(zero) is float


@pytest.mark.parametrize("offsets", [[0, 3, 1], [1, 2, 3]])
def test_bags_out_of_order_are_refused(offsets):
    given = torch.arange(4), torch.eye(4), torch.arange(3)
    module = matches_torch(torch.nn.functional.embedding_bag, *given)
    with pytest.raises(ValueError, match="start at 0, and never decrease"):
        module.main(*given[:2], torch.tensor(offsets))
