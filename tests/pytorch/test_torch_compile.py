"""`torch.compile(..., backend="mlirjit")`."""

import copy

import pytest
from beside_torch import assert_close, torch
from test_exported_models import Cached, Decoder, Delays, Network, tokens

nn = torch.nn
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


def compiled(model, **options):
    return torch.compile(model, backend="mlirjit", fullgraph=True, **options)


@pytest.mark.parametrize("kind", [Decoder, Network])
def test_training_follows_eager_code(kind):
    eager = kind()
    ours = compiled(copy.deepcopy(eager))
    for _ in range(2):
        x = tokens(2, 30) if kind is Decoder else torch.randn(2, 3, 20, 24)
        states = []
        for model in (ours, eager):
            model.zero_grad()
            result = model(x)[0]
            result.square().mean().backward()
            slopes = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
            for parameter in model.parameters():
                parameter.data -= 0.001 * parameter.grad
            states.append([result, slopes, *model.buffers()])
        assert isinstance(states[0][0], torch.Tensor)
        assert_close(*states, tolerance=2e-4)


def test_sizes_that_change_and_gradients_by_an_argument():
    model = nn.TransformerEncoderLayer(16, 2, 24, dropout=0, batch_first=True)
    ours = compiled(model, dynamic=True)
    for shape in ((2, 5), (3, 11)):
        x = torch.randn(*shape, 16, requires_grad=True)
        assert_close(
            *([y := f(x), *torch.autograd.grad(y.sin().sum(), x)] for f in (ours, model)), 1e-4
        )


def test_buffers_change_in_place():
    eager = Cached()
    ours = compiled(copy.deepcopy(eager))
    logs = torch.zeros(2, 3, 2)
    with torch.no_grad():
        for x in torch.randn(3, 1, 1, 16):
            assert_close(ours(x, logs[0, :, 0]), eager(x, logs[1, :, 0]))
    assert_close([logs[0], *ours.buffers()], [logs[1], *eager.buffers()])


def test_a_changed_argument_that_overlaps_another_on_a_later_call():
    def function(a, b):
        a.mul_(2)
        return a + b

    ours, x = compiled(function), torch.arange(8.0)
    assert ours(x[:4], x[4:]).tolist() == [4, 7, 10, 13]
    with pytest.raises(ValueError, match="overlap"):
        ours(x[:4], x[2:6])
    assert x.tolist() == [0, 2, 4, 6, 4, 5, 6, 7]
    torch.compiler.reset()
    y = x.clone()
    assert_close([ours(x[:4], x[2:6]), x], [function(y[:4], y[2:6]), y])


def test_results_keep_their_dtypes_strides_and_aliases():
    def function(x, image):
        return (x.T * 2).bfloat16(), x[1], image.relu(), x.sum() > 0

    x, image = torch.randn(3, 4), torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    found, expected = compiled(function)(x, image), function(x, image)
    assert_close(found, expected)
    assert [y.stride() for y in found] == [y.stride() for y in expected]
    assert found[1].data_ptr() == x[1].data_ptr()


def test_dropout_uses_one_mask_both_ways():
    x = torch.ones(4000, requires_grad=True)
    y = compiled(nn.Dropout(0.25))(x)
    y.sum().backward()
    assert_close(x.grad, y)
    assert 0.2 < (y == 0).float().mean() < 0.3 and y.max().item() == pytest.approx(4 / 3)


def test_an_op_that_is_lacking_is_an_error_and_options_are_checked():
    with pytest.raises(Exception, match="cannot import these ops of PyTorch: special_airy_ai"):
        compiled(lambda x: torch.special.airy_ai(x))(torch.ones(2))
    with pytest.raises(Exception, match=r"options: expected those of mlirjit.compile, got speed"):
        compiled(lambda x: x + 1, options={"speed": 11})(torch.ones(2))
    assert compiled(lambda x: x + 1, options={"opt_level": 0})(torch.ones(1)).item() == 2


def test_a_tensor_that_the_function_makes():
    def function(x):
        return torch.where(x > 0, x, torch.tensor(0.5)) * torch.tensor([1.0, 2, 3, 4, 5])

    x = torch.randn(5, requires_grad=True)
    assert_close(
        *([y := f(x), *torch.autograd.grad(y.sum(), x)] for f in (compiled(function), function))
    )


def test_a_buffers_old_value_outlives_its_change():
    eager, given = Delays(), torch.zeros(2, 40).unbind()
    ours = compiled(copy.deepcopy(eager))
    for x in torch.randn(4, 40):
        assert_close(*([f(x, y), y] for f, y in zip((ours, eager), given, strict=True)))


def test_a_checkpoint_keeps_its_mask():
    def function(x):
        return checkpoint(lambda y: nn.functional.dropout(y.exp()), x, use_reentrant=False)

    x = torch.randn(99, requires_grad=True)
    y = compiled(function)(x)
    assert_close(torch.autograd.grad(y.sum(), x)[0], y)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_optimisers_step_and_sizes_in_a_backward_graph():
    eager = nn.Sequential(nn.GroupNorm(2, 4), nn.Upsample(scale_factor=2), nn.Conv1d(4, 3, 1))
    own = copy.deepcopy(eager)
    images = [torch.randn(2, 4, length) for length in (5, 8)]
    for model, wrap in ((eager, lambda f: f), (own, lambda f: torch.compile(f, backend="mlirjit"))):
        optimiser = torch.optim.AdamW(model.parameters(), foreach=True)
        loss = wrap(lambda x, model=model: nn.functional.mse_loss(y := model(x), y.detach() * 2))
        for x in images:
            loss(x).backward()
            wrap(nn.utils.clip_grad_norm_)(list(model.parameters()), 0.1, foreach=True)
            wrap(optimiser.step)()
    assert_close(list(own.parameters()), list(eager.parameters()))


@pytest.mark.parametrize("mode", ["sum", "mean"])
def test_bags_of_embeddings_are_trained(mode):
    bag = nn.EmbeddingBag(6, 3, mode=mode, padding_idx=1)
    given = torch.tensor([0, 2, 1, 5, 2, 2]), torch.tensor([0, 3, 3])
    slopes = (
        torch.autograd.grad(f(*given).square().sum(), bag.weight) for f in (compiled(bag), bag)
    )
    assert_close(*slopes)


def test_sampling_follows_its_weights():
    weights = torch.tensor([0.1, 0, 0.6, 0.3]).expand(4000, 4)
    picks = compiled(lambda w: torch.multinomial(w, 1))(weights)
    shares = picks.flatten().bincount() / 4000
    assert (shares - weights[0]).abs().max() < 0.03 and shares[1] == 0


def test_a_mode_is_ignored():
    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    assert_close(compiled(model, mode="max-autotune")(x), model(x))
